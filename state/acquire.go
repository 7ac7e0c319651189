package state

import (
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/state/internal/timers"
)

// A ticket is a request for nodes that waits at the resource manager.
type ticket struct {
	number uint64
	count  int
	by     requester
	timer  *timers.Timer
}

// acquireLimit bounds the wait in the resource manager's queue.
const acquireLimit = time.Hour

// addByCount brings in count nodes for c: from the resource manager if it can be
// asked, and otherwise the pool's inactive ones.
func (m *Machine) addByCount(c *call, count int, by requester) {
	if !m.CanAcquire {
		var hosts []hostfile.Host
		for _, n := range m.pool.spare()[:count] {
			hosts = append(hosts, hostfile.Host{Name: n.Name})
		}
		m.addHosts(&addition{hosts: hosts, by: by})
		return
	}
	t := &ticket{number: m.next(), count: count, by: by}
	t.timer = m.after(acquireLimit, ticketTimeout{t})
	m.tickets[t.number] = t
	c.ticket = t
	m.out.do(AcquireNodes{Ticket: t.number, Count: count})
}

// withdraw gives a ticket up, unless it has been answered.
func (m *Machine) withdraw(t *ticket, why *api.Error) {
	if m.tickets[t.number] == nil {
		return
	}
	delete(m.tickets, t.number)
	m.timers.Stop(t.timer)
	m.out.do(Withdraw{Ticket: t.number})
	m.answerRequester(t.by, nil, why)
}

func (m *Machine) granted(g Granted) {
	t := m.tickets[g.Ticket]
	delete(m.tickets, g.Ticket)
	hosts, err := m.pool.vetGrant(g)
	if t == nil || err != nil {
		for _, h := range hosts {
			m.out.do(ReleaseNode{Allocation: g.Allocation.ID, Node: h.Name})
		}
	}
	if t == nil {
		return
	}
	m.timers.Stop(t.timer)
	if err != nil {
		m.answerRequester(t.by, nil, err)
		return
	}
	m.addHosts(&addition{hosts: hosts, acquired: g.Allocation.ID, by: t.by})
}

// vetGrant returns the hosts that were granted, even if it also says why they are of no use.
func (p *nodePool) vetGrant(g Granted) (hosts []hostfile.Host, err *api.Error) {
	if g.Err != nil {
		return nil, api.Errorf(api.CodeNoRoom, "cannot get more nodes: %v", g.Err)
	}
	for _, grant := range g.Allocation.Nodes {
		hosts = append(hosts, hostfile.Host{Name: grant.Name, Slots: grant.Slots})
		if n, found := p.Find(grant.Name); found {
			err = api.Errorf(api.CodeNoRoom, "the resource manager granted %s, which this DVM has already", n.Name)
		}
	}
	return hosts, err
}

// spare lists the nodes that could be activated.
func (p *nodePool) spare() []*node {
	return slices.DeleteFunc(slices.Clone(p.All()), func(n *node) bool {
		return n.phase != inactive || n.Excluded || p.config.Mode == BySite
	})
}

// vetCount says why that many nodes cannot be brought in, if they cannot.
func (p *nodePool) vetCount(count int) *api.Error {
	if spare := len(p.spare()); !p.config.CanAcquire && spare < count {
		return api.Errorf(api.CodeNoRoom, "%d more nodes are needed, but the pool has %d inactive and no resource manager "+
			"to ask; name hosts to bring in", count, spare)
	}
	return nil
}
