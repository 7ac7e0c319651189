package state

import (
	"cmp"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/session"
)

// A reservationClaim is a call that opens or extends a reservation, and waits for nodes.
type reservationClaim struct {
	call        *call
	reservation *session.Reservation
	claim       api.Claim
	sources     nodeSources
	// opens is set if the reservation is new, and so ends if the claim fails.
	opens bool
}

// nodeSources says where the nodes of a claim will come from.
type nodeSources struct {
	// taken are in the default pool. The rest are brought in: hosts by name, or
	// count others.
	taken []*node
	hosts []hostfile.Host
	count int
}

// vetClaim decides which nodes a claim gets. own is the reservation that it
// extends, or nil.
func (p *nodePool) vetClaim(claim api.Claim, own *session.Reservation) (s nodeSources, err *api.Error) {
	if claim.Nodes < 0 || claim.Time < 0 || claim.Warn < 0 || claim.Nodes > 0 && !claim.Hosts.Empty() {
		return s, api.Errorf(api.CodeInvalid, "give either hosts or a number of nodes, and no negative number or time")
	}
	if claim.Nodes > 0 {
		return p.pickNodes(claim.Nodes)
	}
	hosts, err := p.additions(api.Change{Hosts: claim.Hosts})
	if err != nil {
		return s, err
	}
	for _, host := range hosts {
		n, found := p.Find(host.Name)
		switch {
		case found && n.Excluded:
			return s, api.Errorf(api.CodeNoRoom, "node %s is excluded", n.Name).WithNode(n.Name)
		case found && p.book.Holder(n.Name) != nil && p.book.Holder(n.Name) != own:
			holder := p.book.Holder(n.Name)
			return s, api.Errorf(api.CodeNoRoom, "node %s is in reservation %s", n.Name, holder.ID).WithNode(n.Name)
		case !found || n.phase != up:
			s.hosts = append(s.hosts, host)
		case own == nil || p.book.Home(n.Name) != own:
			s.taken = append(s.taken, n)
		}
	}
	return s, nil
}

// pickNodes finds that many nodes for a reservation, in the default pool if it can.
func (p *nodePool) pickNodes(wanted int) (s nodeSources, err *api.Error) {
	free := slices.DeleteFunc(slices.Clone(p.All()), func(n *node) bool {
		return !n.usable() || p.book.Home(n.Name) != nil
	})
	// The idlest go first, and among those the last, which leaves the first
	// nodes to the jobs that fill the pool in order.
	slices.Reverse(free)
	slices.SortStableFunc(free, func(a, b *node) int { return cmp.Compare(a.used, b.used) })
	s.taken = free[:min(len(free), wanted)]
	slices.SortFunc(s.taken, func(a, b *node) int { return cmp.Compare(a.rank, b.rank) })
	s.count = wanted - len(s.taken)
	if s.count > 0 && p.vetCount(s.count) != nil {
		const format = "%d nodes were asked for, but the default pool has %d; name hosts to bring in"
		return s, api.Errorf(api.CodeNoRoom, format, wanted, len(free)+len(p.spare()))
	}
	return s, nil
}

// reservationOwner returns who would own a reservation that a tool asks for.
func (t *jobTable) reservationOwner(by *tool, claim api.Claim) (string, *api.Error) {
	switch {
	case claim.Owner != "" && !by.User:
		return "", api.Errorf(api.CodeNoPermission, "no permission: only a tool of the user's may name another owner")
	case claim.Owner == "" && by.User:
		return by.Name, nil
	}
	name := cmp.Or(claim.Owner, by.Name)
	j := t.findLive(name)
	if j == nil {
		return "", api.Errorf(api.CodeNotFound, "job %s, which would own the reservation, is not running", name)
	}
	return j.name, nil
}

func (m *Machine) reserve(c *call, claim api.Claim) *api.Error {
	owner, err := m.jobs.reservationOwner(c.tool, claim)
	if err != nil {
		return err
	}
	if claim.Nodes == 0 && claim.Hosts.Empty() {
		return api.Errorf(api.CodeInvalid, "a reservation needs hosts or a number of nodes")
	}
	sources, err := m.pool.vetClaim(claim, nil)
	if err != nil {
		return err
	}
	r, err := m.book.Open(owner, claim)
	if err != nil {
		return err
	}
	m.startClaim(&reservationClaim{call: c, reservation: r, claim: claim, sources: sources, opens: true})
	return nil
}

func (m *Machine) extend(c *call, target api.Target, claim api.Claim) *api.Error {
	r, err := m.book.Find(c.tool.Requester, target)
	if err != nil {
		return err
	}
	if claim.Nodes == 0 && claim.Hosts.Empty() && claim.Time == 0 {
		return api.Errorf(api.CodeInvalid, "an extension needs hosts, a number of nodes or a time")
	}
	sources, err := m.pool.vetClaim(claim, r)
	if err != nil {
		return err
	}
	m.startClaim(&reservationClaim{call: c, reservation: r, claim: claim, sources: sources})
	return nil
}

// startClaim sets about giving a reservation all the nodes of a claim, or none.
func (m *Machine) startClaim(c *reservationClaim) {
	for _, n := range c.sources.taken {
		m.book.Add(c.reservation, n.Name, false)
	}
	m.pool.changed = true
	switch {
	case c.sources.count > 0:
		m.addByCount(c.call, c.sources.count, c)
	case len(c.sources.hosts) > 0:
		m.addHosts(&addition{hosts: c.sources.hosts, by: c})
	default:
		m.finishClaim(c, nil, nil)
	}
}

// finishClaim answers a claim, given the nodes that were brought in for it or the failure.
func (m *Machine) finishClaim(c *reservationClaim, brought []*node, err *api.Error) {
	r := c.reservation
	m.pool.changed = true
	if err == nil {
		err = m.assignNodes(r, c.sources.hosts, brought)
	}
	if err != nil {
		c.undo(m.book)
		m.out.refuse(c.call, err)
		return
	}
	if c.opens {
		m.out.emit(api.Event{Type: api.EventReserved, Reservation: r.ID})
	}
	m.addTime(r, c.claim)
	m.out.finish(c.call, new(r.Describe()))
}

// undo gives back what a claim that has failed took.
func (c *reservationClaim) undo(book *session.Book) {
	for _, n := range c.sources.taken {
		if book.Home(n.Name) == c.reservation {
			book.Drop(n.Name)
		}
	}
	if c.opens {
		book.Close(c.reservation)
	}
}

// assignNodes gives r the nodes that a growth brought for it, and any others of hosts,
// which another growth brought first. If it cannot have them all, the former
// leave again.
func (m *Machine) assignNodes(r *session.Reservation, hosts []hostfile.Host, brought []*node) (err *api.Error) {
	nodes := slices.Clone(brought)
	for _, h := range hosts {
		if n, found := m.pool.Find(h.Name); found && !slices.Contains(brought, n) {
			nodes = append(nodes, n)
		}
	}
	for _, n := range nodes {
		if other := m.book.Holder(n.Name); other != nil && other != r {
			err = api.Errorf(api.CodeNoRoom, "node %s went to reservation %s meanwhile", n.Name, other.ID).WithNode(n.Name)
		}
	}
	if !m.book.Live(r) {
		err = api.Errorf(api.CodeNotFound, "reservation %s ended while its nodes were starting", r.ID)
	}
	var unwanted []string
	for i, n := range nodes {
		if err == nil && m.book.Home(n.Name) != r {
			m.book.Add(r, n.Name, i < len(brought))
		} else if err != nil && i < len(brought) && m.book.Home(n.Name) == nil {
			unwanted = append(unwanted, n.Name)
		}
	}
	m.attempt(&removal{names: unwanted, why: "was brought in for a reservation that failed"})
	return err
}
