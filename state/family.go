package state

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// Flow control of output, in units of wire.Output.Cost. A daemon may send a
// window's worth, and is given more only while every follower keeps up. So a slow
// reader slows the job's ranks, and no one else's.
const (
	// totalWindow is shared among a job's daemons, within these bounds each.
	totalWindow = 16 << 20
	leastWindow = 32 << 10
	mostWindow  = 2 << 20
	// followerWindow is how much one follower may have unread.
	followerWindow = 2 << 20
	// tailLength is how much output is kept while no tool that owns the job reads it.
	tailLength = 256 << 10
)

// A family is a job and those that are Joined to it. They share their output and
// their fate.
type family struct {
	head *job
	live []*job
	// separate keeps the others' failures from being the head's.
	separate bool
	// err is the first failure that counts.
	err *api.Error
	// blamed is the latest failure of a rank that has failed a job, and blame its weight.
	blamed    *api.Error
	blame     wire.Blame
	followers []*follower
	// starved are the shares that are owed credit while a follower lags.
	starved []*share

	tail []*wire.Output
	// tailCost is the tail's, and dropped counts the bytes that came before it.
	tailCost, dropped int
}

// A follower is a call that follows a job. That of a head sees its whole family.
type follower struct {
	call *call
	job  *job
	// output says that it wants that, and owns that it is the tool that started the job.
	output, owns bool
	unread       int
}

func (f *follower) sees(id wire.JobID) bool { return f.job.id == id || f.job == f.job.family.head }

func (f *follower) wants(o *wire.Output) bool { return f.output && f.sees(o.Job) }

func (m *Machine) addFollower(c *call, j *job, output, owns bool) {
	c.follower = &follower{call: c, job: j, output: output, owns: owns}
	j.family.followers = append(j.family.followers, c.follower)
	c.cancelled = func() {
		j.family.followers = without(j.family.followers, c.follower)
		if m.giveCredit(j.family); owns {
			m.halt(j, api.Errorf(api.CodeStopped, "the tool that started the job has gone").WithStatus(api.StatusSignalBase+int(syscall.SIGTERM)))
		}
	}
}

func (m *Machine) follow(c *call, r *wire.Follow) *api.Error {
	j, err := m.find(r.Job)
	if err != nil {
		return err
	}
	f := j.family
	m.notify(c, &wire.Accepted{Job: j.name})
	m.addFollower(c, j, r.Output, false)
	if r.Output && f.dropped > 0 {
		m.notify(c, &api.Event{
			Type: api.EventNote, Time: m.now, Job: j.name,
			Message: fmt.Sprintf("%d bytes of earlier output were not kept; --output file=NAME keeps all", f.dropped),
		})
	}
	for _, o := range f.tail {
		m.pass(c.follower, o)
	}
	if len(j.kin()) == 0 {
		f.followers = without(f.followers, c.follower)
		m.finish(c, j.result)
	}
	return nil
}

// tell sends news of a job to those who follow it.
func (m *Machine) tell(j *job, news wire.Message) {
	for _, f := range j.family.followers {
		if f.sees(j.id) {
			m.notify(f.call, news)
		}
	}
}

// conclude sends the results that are due now that j has ended.
func (m *Machine) conclude(j *job) {
	f := j.family
	if f.live = without(f.live, j); j.counts() {
		f.err = cmp.Or(f.err, j.err)
	}
	if len(f.live) == 0 && f.err != nil {
		result := *f.head.result
		result.Exit, result.Err, f.head.result = f.err.Status, f.err, &result
	}
	f.starved = slices.DeleteFunc(f.starved, func(s *share) bool { return s.job == j })
	for _, follower := range f.followers {
		if len(follower.job.kin()) == 0 {
			f.followers = without(f.followers, follower)
			m.finish(follower.call, follower.job.result)
		}
	}
	m.giveCredit(f)
}

func (m *Machine) output(d *daemon, o *wire.Output) {
	s := m.shareOf(o.Job, d)
	if s == nil {
		return
	}
	f, read := s.job.family, false
	if f.soleReader(o) {
		read = m.pass(f.followers[0], o)
	} else {
		o = o.Shared()
		for _, follower := range f.followers {
			read = m.pass(follower, o) && follower.owns || read
		}
	}
	// The tail is always the latest output, with no gap: a guest may attach again.
	if read {
		f.trim(0)
		f.dropped += len(o.Data)
	} else {
		f.tail, f.tailCost = append(f.tail, o), f.tailCost+o.Cost()
		f.trim(max(tailLength, o.Cost()))
	}
	// Credit goes back in lumps. A daemon stops only when it is owed a whole window.
	if s.owed += o.Cost(); s.owed >= s.job.launch.Window/4 && !s.starved {
		s.starved, f.starved = true, append(f.starved, s)
		m.giveCredit(f)
	}
}

// soleReader reports whether a piece of output is for the first follower alone, and
// need not be kept.
func (f *family) soleReader(o *wire.Output) bool {
	if len(f.followers) == 0 || !f.followers[0].owns || !f.followers[0].wants(o) {
		return false
	}
	return !slices.ContainsFunc(f.followers[1:], func(other *follower) bool { return other.wants(o) })
}

// pass sends output to a follower, if it wants that.
func (m *Machine) pass(f *follower, o *wire.Output) bool {
	if !f.wants(o) {
		return false
	}
	f.unread += o.Cost()
	m.notify(f.call, o)
	return true
}

func (f *family) trim(limit int) {
	for f.tailCost > limit {
		f.tailCost, f.dropped = f.tailCost-f.tail[0].Cost(), f.dropped+len(f.tail[0].Data)
		f.tail[0], f.tail = nil, f.tail[1:]
	}
}

func (m *Machine) consumed(f *follower, cost int) {
	if f != nil {
		f.unread = max(0, f.unread-cost)
		m.giveCredit(f.job.family)
	}
}

func (m *Machine) giveCredit(f *family) {
	if slices.ContainsFunc(f.followers, func(f *follower) bool { return f.unread > followerWindow }) {
		return
	}
	for _, s := range f.starved {
		if !s.done {
			m.send(s.Vpid, &wire.Credit{Job: s.job.id, Cost: s.owed})
		}
		s.owed, s.starved = 0, false
	}
	f.starved = nil
}
