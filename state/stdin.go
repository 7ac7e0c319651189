package state

import (
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// An input is one write to a job's standard input. One at a time is with the
// daemons, and its call is answered when all have taken it, which is what keeps
// a fast writer from outrunning the ranks.
type input struct {
	call    *call
	message *wire.Stdin
	// takers are the shares that have yet to take it. It is nil until sent.
	takers map[*share]bool
	open   bool
}

func errNoReader() *api.Error { return api.Errorf(api.CodeStopped, "no rank reads the job's input") }

func (m *Machine) writeStdin(c *call, r *wire.WriteStdin) *api.Error {
	j := m.live(r.Job)
	if j == nil || j.spec.Stdin == api.StdinNone {
		return errNoReader()
	}
	j.input = append(j.input, &input{call: c, message: &wire.Stdin{Job: j.id, Data: r.Data, EOF: r.EOF}})
	m.feedInput(j)
	return nil
}

// feedInput answers the writes that are done, and sends the next.
func (m *Machine) feedInput(j *job) {
	for j.run != nil && len(j.input) > 0 {
		in := j.input[0]
		if in.takers == nil {
			in.takers = map[*share]bool{}
			var to []wire.Vpid
			for _, s := range j.shares {
				if _, has := s.Local(j.spec.StdinRank); !s.done && (has || j.spec.Stdin == api.StdinAll) {
					in.takers[s], to = true, append(to, s.Vpid)
				}
			}
			m.do(Send{To: to, Message: in.message})
		}
		if len(in.takers) > 0 {
			return
		}
		if j.input = j.input[1:]; in.open {
			m.finish(in.call, nil)
		} else {
			m.refuse(in.call, errNoReader())
		}
	}
}

func (m *Machine) stdinTaken(s *share, open bool) {
	if s == nil || len(s.job.input) == 0 {
		return
	}
	in := s.job.input[0]
	delete(in.takers, s)
	in.open = in.open || open
	m.feedInput(s.job)
}

func (m *Machine) closeInput(j *job) {
	for _, in := range j.input {
		m.refuse(in.call, errNoReader())
	}
	j.input = nil
}
