package cmdline

import (
	"math"
	"strconv"
	"strings"
)

func (p *parser) after(names string) {
	for name := range strings.SplitSeq(names, ",") {
		p.cmd.Job.After = add(p.cmd.Job.After, p.text(name))
	}
	p.cmd.Job.Queue = true
}

func (p *parser) priority(value string) {
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		p.failf("%q is not a whole number", value)
	}
	p.cmd.Job.Priority = int(n)
}

// size reads a number of bytes, in units of 1024. It wants a unit, since Slurm would take a bare
// number for MiB and others for bytes.
func (p *parser) size(value string) int64 {
	text := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(value), "B"), "I")
	digits := strings.TrimRight(text, "KMGT")
	n, err := strconv.ParseFloat(digits, 64)
	if err == nil && len(text) == len(digits)+1 {
		n *= math.Pow(1024, float64(1+strings.Index("KMGT", text[len(digits):])))
	} else if n != 0 || err != nil {
		n = -1
	}
	if !(n >= 0 && n < 1<<56) {
		p.failf("%q is not a size such as 512M or 4G", value)
		return 0
	}
	return int64(math.Ceil(n))
}
