package place

import (
	"bytes"
	"strings"

	"github.com/goprte/goprte/internal/resource/hostfile"
)

// A sequence is the file of "--map-by seq": a hostfile in which a name may be followed
// by the CPUs of that line's rank, written as in a rankfile.
type sequence struct {
	// hosts is the file less its CPUs, with every line where it was.
	hosts []byte
	cpus  map[int][]slotSpec // by line
}

func splitSequence(name string, data []byte) (sequence, error) {
	lines, err := hostfile.Lines(name, data)
	if err != nil {
		return sequence{}, err
	}
	seq := sequence{cpus: map[int][]slotSpec{}}
	number := 1
	for _, line := range lines {
		text := line.Text
		if host, list, _ := strings.Cut(text, " "); list != "" && !strings.HasSuffix(host, ",") {
			// Anything else is for the hostfile's parser to accept or refuse.
			if slots, err := parseSlots(list); err == nil {
				seq.cpus[line.Number] = slots
				text = host
			}
		}
		seq.hosts = append(seq.hosts, bytes.Repeat([]byte{'\n'}, line.Number-number)...)
		seq.hosts = append(seq.hosts, text...)
		number = line.Number
	}
	return seq, nil
}

// SequenceHosts returns the hostfile that is left of a sequence file without its lists of
// CPUs. It returns nil if the file has no such list.
func SequenceHosts(name string, data []byte) []byte {
	if seq, _ := splitSequence(name, data); len(seq.cpus) > 0 {
		return seq.hosts
	}
	return nil
}

func (p *Policy) parseSequence(data []byte) error {
	seq, err := splitSequence(p.file, data)
	if err == nil {
		p.seqCPUs = seq.cpus
		p.seq, err = hostfile.Parse(p.file, seq.hosts)
	}
	return err
}

// takeInSequence places the rank of one line.
func (a *app) takeInSequence(s *nodeState, host *hostEntry) bool {
	slots := a.seqCPUs[host.Line]
	if slots == nil {
		return a.take(s, false)
	}
	return a.takeLine(s, &rankLine{host: *host, slots: slots})
}
