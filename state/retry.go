package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/session"
	"github.com/goprte/goprte/state/internal/fileclaims"
)

// Each attempt of a job is a job of its own, with a fresh id, that takes the last one's
// place as head of their group. Followers, and requests that give an earlier id, go to it.

const (
	// A task's first retry waits firstPause, and each later one twice as long.
	firstPause   = 50 * time.Millisecond
	longestPause = 5 * time.Second
	// attemptsKept is how many earlier attempts a result lists.
	attemptsKept = 100
)

// A retry is what a group needs to run its head again.
type retry struct {
	*submission
	// first is the first attempt. The rest keep its place in the queue.
	first *job
	// by asked for it, and ancestors is the lineage of the job that did, if any.
	by        session.Requester
	ancestors session.Lineage
	// claims keeps what its attempts wrote to files from being emptied by the next.
	claims *fileclaims.Group

	// attempt counts from 1, and left is how many more there may be.
	attempt, left int
	earlier       []api.Attempt
	// lastErr is the failure of the attempt before this one.
	lastErr *api.Error

	// blamed are the nodes on which attempts have failed, latest last, and shunned those
	// of them that this one keeps off.
	blamed, shunned []*node
	strikes         []strike
	// former are the nodes of the last attempt. kept are its shares whose slots stay taken
	// for the next.
	former []*node
	kept   []*share
}

// allowRetries gives a new job's group what it needs to run again, if it may.
func (j *job) allowRetries(by session.Requester) {
	if j.spec.Retries > 0 {
		j.group.retry = &retry{
			submission: j.submission, first: j, by: by, ancestors: j.lineage, claims: j.files.Join(),
			attempt: 1, left: j.spec.Retries,
		}
	}
}

// retries returns the retry of a job that has, or has had, any left.
func (j *job) retries() *retry {
	if j.group == nil || j != j.group.head {
		return nil
	}
	return j.group.retry
}

// isRetry reports whether the job is a second or later attempt.
func (j *job) isRetry() bool { return j.retries() != nil && j.retries().attempt > 1 }

// mayRunAgain reports whether a failure of the job would be followed by another attempt.
func (j *job) mayRunAgain() bool { return j.retries() != nil && j.retries().left > 0 }

// keepsItsPlace reports whether a failed job's slots are to stay taken for its next attempt.
func (j *job) keepsItsPlace() bool { return j.err != nil && j.mayRunAgain() && !j.spec.Task }

// noMoreAttempts is for a job that its user has stopped.
func (j *job) noMoreAttempts() {
	if r := j.retries(); r != nil {
		r.left = 0
	}
}

// worthRetrying reports whether a group that has just ended is to run again. A refusal
// is no attempt, and would only be repeated. A job on the controller's host runs again only
// if it was lost with that.
func (m *Machine) worthRetrying(g *jobGroup) bool {
	if !g.head.mayRunAgain() || g.err == nil || g.head.result.Started.IsZero() || m.closing {
		return false
	}
	return g.err.Code == api.CodeNodeLost || g.err.Code != api.CodeStopped && !g.retry.spec.OnController
}

// remember notes how an attempt that has ended was placed, so that the next is alike.
func (r *retry) remember(j *job) {
	r.former = r.former[:0]
	for _, s := range j.shares {
		r.former = append(r.former, s.node)
	}
	for i := range r.request.Apps {
		r.request.Apps[i].Procs = j.launch.Spec.Apps[i].Procs
	}
}

// giveUpPlace frees the slots that were kept for the job.
func (m *Machine) giveUpPlace(j *job) {
	if r := j.retries(); r != nil && r.kept != nil {
		for _, s := range r.kept {
			s.freeSlots()
		}
		r.kept = nil
		m.roomChanged = true
	}
}

// dropKeptSlots frees the slots that retries keep on a node which has gone.
func (t *jobTable) dropKeptSlots(n *node) {
	if n.used == 0 {
		return
	}
	for _, j := range t.live {
		r := j.group.retry
		if r == nil {
			continue
		}
		if i := slices.IndexFunc(r.kept, func(s *share) bool { return s.node == n }); i >= 0 {
			r.kept[i].freeSlots()
			r.kept = without(r.kept, r.kept[i])
		}
	}
}

// runAgain gives a group that has failed a new head.
func (m *Machine) runAgain(g *jobGroup) {
	r, last := g.retry, g.head
	m.blameNode(r, g.err)
	r.earlier = append(r.earlier[max(len(r.earlier)+1-attemptsKept, 0):], api.Attempt{
		Job: last.name, Nodes: last.result.Nodes, Node: g.err.Node, Exit: g.err.Status, Error: g.err.Message,
	})
	r.lastErr = g.err
	r.attempt++
	r.left--
	r.rewindInput()

	m.noteEnded(last)
	j := &job{state: api.JobWaiting, submission: r.submission, parent: last.parent, group: g, files: r.claims.Join()}
	m.enter(j, r.by, r.ancestors)
	const format = "attempt %d of %d has failed, and job %s is the next: %s"
	m.out.raise(last, api.Event{
		Type: api.EventJobRetried, Next: j.name, Node: g.err.Node,
		Message: fmt.Sprintf(format, r.attempt-1, r.spec.Retries+1, j.name, g.err.Message),
	})
	last.superseded = true
	if last != r.first {
		m.jobs.retire(last)
	}
	*g = jobGroup{
		head: j, live: []*job{j}, separate: g.separate, flow: g.flow, retry: r, dependents: g.dependents,
		stallLimit: g.stallLimit,
	}
	for _, f := range g.flow.Followers() {
		if f.Call.followed == last {
			f.Call.followed, f.Job = j, j.id
		}
	}
	if !r.spec.Task {
		m.enqueue(j)
		return
	}
	m.wait(j, "its next attempt")
	m.after(min(firstPause<<min(r.attempt-2, 16), longestPause), pauseTimeout{j})
}

// blameNode has the next attempt avoid the node on which a failure happened, if that is known.
func (m *Machine) blameNode(r *retry, err *api.Error) {
	n, found := m.pool.Find(err.Node)
	if !found && len(r.former) == 1 {
		n, found = r.former[0], true
	}
	if !found || err.Code == api.CodeNodeLost { // One that comes back is as good as any.
		return
	}
	r.blamed = append(without(r.blamed, n), n)
	if r.spec.Task {
		others := slices.DeleteFunc(r.strikes, func(s strike) bool { return s.node == n })
		r.strikes = append(others, strike{n, n.successes, err.Message})
	}
}

// lastAttemptEnded completes the result of a group that had retries, and lets go of them.
func (m *Machine) lastAttemptEnded(g *jobGroup) {
	r, j := g.retry, g.head
	result := *j.result // The original may be on its way to a tool.
	result.Submitted = r.first.accepted
	result.Attempts = r.attempt
	result.Earlier = r.earlier
	neverRan := result.Started.IsZero() && r.attempt > 1 && g.err != nil
	if neverRan {
		result.Attempts--
	}
	if neverRan && g.err.Code != api.CodeStopped && g.err.Code != api.CodeDVMLost {
		// It was refused, so the status is that of the attempt before.
		failure := *r.lastErr
		failure.Message += "; it was not run again: " + g.err.Message
		g.err = &failure
		result.Exit, result.Err = failure.Status, g.err
		result.Nodes = r.earlier[len(r.earlier)-1].Nodes
		result.Earlier = r.earlier[:len(r.earlier)-1]
	}
	j.result = &result
	m.giveUpPlace(j)
	r.closeInput(&m.out)
	m.files.Leave(r.claims)
	if j != r.first {
		m.jobs.retire(r.first)
	}
	m.jobs.retire(j)
	g.retry = nil
}

// describeAttempt tells daemons which attempt a job is, or is joined to.
func (g *jobGroup) describeAttempt(l *wire.Launch) {
	if r := g.retry; r != nil && r.attempt > 1 {
		l.Retried = r.attempt - 1
		l.FirstAttempt = r.first.name
	}
}

// shun chooses the blamed nodes that a retry keeps off: all, or else the latest, or none.
// A task waits for other nodes if they could hold it, and a single job takes them only if
// they are free and leave it as many.
func (p *placer) shun(j *job) {
	r := j.retries()
	for _, r.shunned = range [][]*node{r.blamed, r.blamed[max(len(r.blamed)-1, 0):]} {
		if len(r.shunned) == 0 {
			return
		} else if j.spec.Task {
			if _, err := p.fitIdle(j, usableNow); err == nil {
				return
			}
		} else if f, err := p.fitNow(j, false); err == nil && len(f.used()) >= len(r.former) {
			return
		}
	}
	r.shunned = nil
}

// arrange orders the nodes that a retry is offered. Its good nodes have the places that they
// had, the idlest others stand in for those that are gone or shunned, and the rest follow.
func (r *retry) arrange(offered []*node) []*node {
	offered = slices.DeleteFunc(offered, func(n *node) bool { return slices.Contains(r.shunned, n) })
	if r.spec.Task {
		return offered
	}
	var wasFormer, isOffered map[*node]bool
	others := slices.DeleteFunc(slices.Clone(offered), func(n *node) bool { return member(&wasFormer, r.former, n) })
	slices.SortStableFunc(others, func(a, b *node) int { return cmp.Compare(a.used, b.used) })
	var arranged []*node
	for _, n := range r.former {
		if member(&isOffered, offered, n) {
			arranged = append(arranged, n)
		} else if len(others) > 0 {
			arranged = append(arranged, others[0])
			others = others[1:]
		}
	}
	return append(arranged, others...)
}

// withStandIns does for the hosts that a retry names what arrange does for its offer: a
// later one that it did not use changes places with each of its own that it cannot have.
func (p *placer) withStandIns(r *retry, hosts []hostfile.Entry, offer *nodeOffer) []hostfile.Entry {
	hosts = slices.Clone(hosts)
	var wasFormer map[*node]bool
	var vacant []int
	for i, e := range hosts {
		n, found := p.pool.Find(e.Name)
		if !found || e.Exclude || e.Relative != hostfile.Named {
			continue
		}
		switch former := member(&wasFormer, r.former, n); {
		case former && !offer.offers(n):
			vacant = append(vacant, i)
		case !former && offer.offers(n) && len(vacant) > 0:
			hosts[i], hosts[vacant[0]] = hosts[vacant[0]], e
			vacant = vacant[1:]
		}
	}
	return hosts
}
