package state

import (
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/session"
)

// An addition grows the DVM by those of its hosts that are not up, and then gives all
// their new counts of slots.
type addition struct {
	hosts []hostfile.Host
	// acquired is the resource manager's job that they come from, if any.
	acquired string
	// nodes has one for each host, once the addition has started.
	nodes []*node
	by    requester
}

func (a *addition) names() []string {
	names := make([]string, len(a.hosts))
	for i, h := range a.hosts {
		names[i] = h.Name
	}
	return names
}

// A requester is who waits for new nodes. It is a *reservationClaim, or one of the
// types below.
type requester interface{ requester() }

type (
	// A growCall is a tool's request to grow.
	growCall struct{ call *call }
	// A growingJob has asked for hosts. They go into the first of its targets, if any.
	growingJob struct {
		job     *job
		targets []*session.Reservation
	}
)

func (growCall) requester()          {}
func (growingJob) requester()        {}
func (*reservationClaim) requester() {}

func (m *Machine) grow(c *call, change api.Change) *api.Error {
	hosts, err := m.pool.additions(change)
	switch {
	case err != nil:
		return err
	case change.Nodes < 0 || change.Nodes > 0 && len(hosts) > 0:
		return api.Errorf(api.CodeInvalid, "give either hosts or a positive number of nodes")
	case change.Nodes > 0:
		if err := m.pool.vetCount(change.Nodes); err != nil {
			return err
		}
		m.out.acceptChange(c)
		m.addByCount(c, change.Nodes, growCall{c})
	default:
		m.out.acceptChange(c)
		m.addHosts(&addition{hosts: hosts, by: growCall{c}})
	}
	return nil
}

func (m *Machine) addHosts(a *addition) {
	m.changes.GrowthRequested()
	m.attempt(a)
}

func (m *Machine) startAddition(a *addition) {
	var wanted []*node
	seen := map[*node]bool{}
	for _, h := range a.hosts {
		n := m.pool.nodeFor(h, a.acquired)
		a.nodes = append(a.nodes, n)
		if n.phase != up && !seen[n] {
			seen[n] = true
			wanted = append(wanted, n)
		}
	}
	m.startGrowth(newGrowth(wanted, a))
}

func (m *Machine) additionEnded(a *addition, c *change) {
	m.changes.GrowthEnded()
	if c.Failure() == nil {
		for i, n := range a.nodes {
			n.recount(a.hosts[i])
		}
	}
	m.answerRequester(a.by, c.Nodes(), c.Failure())
}

// answerRequester ends a request for nodes, with those that were started or the failure.
func (m *Machine) answerRequester(by requester, started []*node, err *api.Error) {
	event := m.out.announce(err)
	switch by := by.(type) {
	case growCall:
		m.out.finish(by.call, event)
	case *reservationClaim:
		m.finishClaim(by, started, err)
	case growingJob:
		if err == nil && len(by.targets) > 0 {
			err = m.assignNodes(by.targets[0], nil, started)
		}
		if err != nil {
			m.fail(by.job, err)
		} else {
			m.enqueue(by.job)
		}
	}
}
