package state

import (
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
)

// A ticket is a request for nodes that waits at the resource manager.
type ticket struct {
	timeout *timer
	then    func([]*node, *api.Error)
}

// acquireLimit bounds the wait in the resource manager's queue.
const acquireLimit = time.Hour

// spare lists the nodes that could be activated.
func (m *Machine) spare() []*node {
	return slices.DeleteFunc(slices.Clone(m.pool.All()), func(n *node) bool {
		return n.phase != inactive || n.Excluded || m.Mode == BySite
	})
}

func (m *Machine) vetMore(count int) *api.Error {
	if spare := len(m.spare()); !m.CanAcquire && spare < count {
		return api.Errorf(api.CodeNoRoom, "%d more nodes are needed, but the pool has %d inactive and no resource manager "+
			"to ask; name hosts to bring in", count, spare)
	}
	return nil
}

// getMore brings in count nodes for c: from the resource manager if it can be
// asked, and otherwise the pool's inactive ones.
func (m *Machine) getMore(c *call, count int, then func([]*node, *api.Error)) {
	if !m.CanAcquire {
		var hosts []hostfile.Host
		for _, n := range m.spare()[:count] {
			hosts = append(hosts, hostfile.Host{Name: n.Name})
		}
		m.bringIn(hosts, "", then)
		return
	}
	number := m.next()
	withdraw := func(err *api.Error) {
		if t := m.tickets[number]; t != nil {
			delete(m.tickets, number)
			t.timeout.stop()
			m.do(Withdraw{Ticket: number})
			then(nil, err)
		}
	}
	c.cancelled = func() { withdraw(api.Errorf(api.CodeStopped, "the request for nodes was withdrawn")) }
	m.tickets[number] = &ticket{then: then, timeout: m.after(acquireLimit, func() {
		withdraw(api.Errorf(api.CodeTimeout, "the resource manager did not grant %d nodes within %v", count, acquireLimit))
	})}
	m.do(AcquireNodes{Ticket: number, Count: count})
}

func (m *Machine) granted(g Granted) {
	t := m.tickets[g.Ticket]
	delete(m.tickets, g.Ticket)
	var hosts []hostfile.Host
	var clash *node
	if g.Err == nil {
		for _, grant := range g.Allocation.Nodes {
			hosts = append(hosts, hostfile.Host{Name: grant.Name, Slots: grant.Slots})
			if n, found := m.pool.Find(grant.Name); found {
				clash = n
			}
		}
	}
	if t == nil || clash != nil {
		for _, h := range hosts {
			m.do(ReleaseNode{Allocation: g.Allocation.ID, Node: h.Name})
		}
	}
	if t == nil {
		return
	}
	switch t.timeout.stop(); {
	case g.Err != nil:
		t.then(nil, api.Errorf(api.CodeNoRoom, "cannot get more nodes: %v", g.Err))
	case clash != nil:
		t.then(nil, api.Errorf(api.CodeNoRoom, "the resource manager granted %s, which this DVM has already", clash.Name))
	default:
		m.bringIn(hosts, g.Allocation.ID, t.then)
	}
}
