package state

import (
	"fmt"
	"syscall"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/output"
)

// follow makes the call a follower of a job. owner says that it started the job.
func (c *call) follow(j *job, wantsOutput, owner bool) {
	c.followed = j
	c.follower = &output.Follower[*call]{
		Call: c, Job: j.id, AllJobs: j == j.group.head,
		Output: wantsOutput, Owner: owner,
	}
	j.group.flow.Add(c.follower)
}

func (m *Machine) follow(c *call, r *wire.Follow) *api.Error {
	j, err := m.jobs.find(r.Job)
	if err != nil {
		return err
	}
	j = j.latest()
	flow := &j.group.flow
	m.out.notify(c, &wire.Accepted{Job: j.name})
	c.follow(j, r.Output, false)
	if r.Output && flow.Dropped() > 0 {
		note := fmt.Sprintf("%d bytes of earlier output were not kept; --output file=NAME keeps all", flow.Dropped())
		m.out.notify(c, &api.Event{Type: api.EventNote, Time: m.now, Job: j.name, Message: note})
	}
	for _, piece := range flow.Replay(c.follower) {
		m.out.notify(c, piece)
	}
	if len(j.affected()) == 0 {
		flow.Remove(c.follower)
		m.allWait.collected(j.group)
		m.out.finish(c, j.result)
	}
	return nil
}

// unfollow deals with a follower that has given up. An owner takes its job along.
func (m *Machine) unfollow(c *call) {
	j := c.followed
	j.group.flow.Remove(c.follower)
	m.out.giveCredit(j.group)
	if c.follower.Owner {
		cause := api.Errorf(api.CodeStopped, "the tool that started the job has gone")
		m.halt(j, cause.WithStatus(api.StatusSignalBase+int(syscall.SIGTERM)))
	}
}

// consumed notes that the call's tool has read that much output.
func (c *call) consumed(out *outbox, cost int) {
	if c.follower != nil {
		c.follower.Consumed(cost)
		out.giveCredit(c.followed.group)
	}
}

// forwardOutput passes a piece of the share's output to those who follow its job.
func (s *share) forwardOutput(out *outbox, o *wire.Output) {
	group := s.job.group
	piece, creditDue := group.flow.Accept(&s.sender, o)
	for c := range group.flow.Readers(piece) {
		out.notify(c, piece)
	}
	if creditDue {
		out.giveCredit(group)
	}
}
