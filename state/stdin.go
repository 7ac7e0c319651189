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

// writeStdin serves a write to the job's input. j is nil if it is not live.
func (j *job) writeStdin(out *outbox, c *call, r *wire.WriteStdin) *api.Error {
	if j == nil || j.spec.Stdin == api.StdinNone {
		return errNoReader()
	}
	j.input = append(j.input, &input{call: c, message: &wire.Stdin{Job: j.id, Data: r.Data, EOF: r.EOF}})
	j.feedInput(out)
	return nil
}

// feedInput answers the writes that are done, and sends the next.
func (j *job) feedInput(out *outbox) {
	for j.run != nil && len(j.input) > 0 {
		in := j.input[0]
		if in.takers == nil {
			in.send(out, j)
		}
		if len(in.takers) > 0 {
			return
		}
		j.input = j.input[1:]
		if in.open {
			out.finish(in.call, nil)
		} else {
			out.refuse(in.call, errNoReader())
		}
	}
}

// send passes the write to the daemons that have ranks which read it.
func (in *input) send(out *outbox, j *job) {
	in.takers = map[*share]bool{}
	var to []wire.Vpid
	for _, s := range j.shares {
		if _, has := s.Local(j.spec.StdinRank); !s.done && (has || j.spec.Stdin == api.StdinAll) {
			in.takers[s] = true
			to = append(to, s.Vpid)
		}
	}
	out.do(Send{To: to, Message: in.message})
}

// stdinTaken notes that the share is done with the current write. s may be nil.
func (s *share) stdinTaken(out *outbox, open bool) {
	if s == nil || len(s.job.input) == 0 {
		return
	}
	in := s.job.input[0]
	delete(in.takers, s)
	in.open = in.open || open
	s.job.feedInput(out)
}

func (j *job) closeInput(out *outbox) {
	for _, in := range j.input {
		out.refuse(in.call, errNoReader())
	}
	j.input = nil
}
