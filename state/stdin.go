package state

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// An input is one write to a job's standard input. One at a time is with the
// daemons, and its call is answered when all have taken it, which is what keeps
// a fast writer from outrunning the ranks.
type input struct {
	// call is nil for what an earlier attempt took.
	call    *call
	message *wire.Stdin
	// takers are the shares that have yet to take it. It is nil until sent.
	takers map[*share]bool
	open   bool
}

func errNoReader() *api.Error { return api.Errorf(api.CodeStopped, "no rank reads the job's input") }

// writeStdin serves a write to the job's input. j is nil if it is not live.
func (j *job) writeStdin(out *outbox, c *call, r *wire.WriteStdin) *api.Error {
	if j == nil || j.spec.Stdin == api.StdinNone || j.spec.Input != nil {
		return errNoReader()
	}
	j.input = append(j.input, &input{call: c, message: &wire.Stdin{Data: r.Data, EOF: r.EOF}})
	j.feedInput(out)
	return nil
}

// giveInput gives an attempt the input that its spec holds, if any.
func (s *submission) giveInput() {
	if s.spec.Input == nil {
		return
	}
	s.input = nil
	for piece := range slices.Chunk(s.spec.Input, 256<<10) {
		s.input = append(s.input, &input{message: &wire.Stdin{Data: piece}})
	}
	s.endInput()
}

// endInput is for a job that nobody will write to any more.
func (s *submission) endInput() {
	if s.spec.Stdin != api.StdinNone {
		s.input = append(s.input, &input{message: &wire.Stdin{EOF: true}})
	}
}

// feedInput answers the writes that are done, and sends the next.
func (j *job) feedInput(out *outbox) {
	for j.run != nil && len(j.input) > 0 {
		in := j.input[0]
		if in.takers == nil {
			in.send(out, j)
		}
		if len(in.takers) > 0 || !in.open && j.mayRunAgain() { // The next attempt may read it.
			return
		}
		j.input = j.input[1:]
		switch {
		case in.call == nil:
		case in.open:
			out.finish(in.call, nil)
		default:
			out.refuse(in.call, errNoReader())
		}
		if j.mayRunAgain() && j.spec.Input == nil {
			j.keepInput(out, in)
		}
	}
}

// replayLimit is how much input is kept for a job's next attempt.
const replayLimit = 16 << 20

// keepInput keeps a write that was taken. A job that has read more than can be kept is not run
// again, since it would get only a part of its input.
func (j *job) keepInput(out *outbox, in *input) {
	j.fed = append(j.fed, &input{message: in.message})
	j.fedBytes += len(in.message.Data)
	if j.fedBytes > replayLimit {
		j.fed = nil
		j.noMoreAttempts()
		out.raise(j, api.Event{Type: api.EventNote, Message: "warning: the job will not be retried, since it has read " +
			"over 16 MiB of standard input, which is more than is kept; have it read a file"})
	}
}

// rewindInput has the next attempt read from the beginning.
func (s *submission) rewindInput() {
	for _, in := range s.input {
		in.takers, in.open = nil, false
	}
	s.input = append(s.fed, s.input...)
	s.fed, s.fedBytes = nil, 0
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
	out.do(Send{To: to, Message: &wire.Stdin{Job: j.id, Data: in.message.Data, EOF: in.message.EOF}})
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

func (s *submission) closeInput(out *outbox) {
	for _, in := range s.input {
		if in.call != nil {
			out.refuse(in.call, errNoReader())
		}
	}
	s.input = nil
}
