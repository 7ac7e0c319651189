package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/session"
)

// A haul is where the nodes of a claim will come from.
type haul struct {
	// taken are in the default pool. The rest are brought in: hosts by name, or
	// more by number.
	taken []*node
	hosts []hostfile.Host
	more  int
}

// vetClaim decides which nodes a claim gets. own is the reservation that it
// extends, or nil.
func (m *Machine) vetClaim(claim api.Claim, own *session.Reservation) (h haul, err *api.Error) {
	if claim.Nodes < 0 || claim.Time < 0 || claim.Warn < 0 || claim.Nodes > 0 && !claim.Hosts.Empty() {
		return h, api.Errorf(api.CodeInvalid, "give either hosts or a number of nodes, and no negative number or time")
	}
	hosts, err := m.additions(api.Change{Hosts: claim.Hosts})
	if err != nil {
		return h, err
	}
	for _, host := range hosts {
		n, found := m.pool.Find(host.Name)
		switch {
		case found && n.Excluded:
			return h, api.Errorf(api.CodeNoRoom, "node %s is excluded", n.Name)
		case found && m.book.Holder(n.Name) != nil && m.book.Holder(n.Name) != own:
			return h, api.Errorf(api.CodeNoRoom, "node %s is in reservation %s", n.Name, m.book.Holder(n.Name).ID)
		case !found || n.phase != up:
			h.hosts = append(h.hosts, host)
		case own == nil || m.book.Home(n.Name) != own:
			h.taken = append(h.taken, n)
		}
	}
	if claim.Nodes == 0 {
		return h, nil
	}
	free := slices.DeleteFunc(slices.Clone(m.pool.All()), func(n *node) bool { return !n.usable() || m.book.Home(n.Name) != nil })
	// The idlest go first, and among those the last, which leaves the first
	// nodes to the jobs that fill the pool in order.
	slices.Reverse(free)
	slices.SortStableFunc(free, func(a, b *node) int { return cmp.Compare(a.used, b.used) })
	h.taken = free[:min(len(free), claim.Nodes)]
	slices.SortFunc(h.taken, func(a, b *node) int { return cmp.Compare(a.rank, b.rank) })
	if h.more = claim.Nodes - len(h.taken); h.more > 0 && m.vetMore(h.more) != nil {
		return h, api.Errorf(api.CodeNoRoom, "%d nodes were asked for, but the default pool has %d; name hosts to bring in",
			claim.Nodes, len(free)+len(m.spare()))
	}
	return h, nil
}

func (m *Machine) reserve(c *call, claim api.Claim) *api.Error {
	owner := c.tool.Name
	switch {
	case claim.Owner != "" && !c.tool.User:
		return api.Errorf(api.CodeNoPermission, "no permission: only a tool of the user's may name another owner")
	case claim.Owner != "" || !c.tool.User:
		j := m.live(cmp.Or(claim.Owner, owner))
		if j == nil {
			return api.Errorf(api.CodeNotFound, "job %s, which would own the reservation, is not running", cmp.Or(claim.Owner, owner))
		}
		owner = j.name
	}
	if claim.Nodes == 0 && claim.Hosts.Empty() {
		return api.Errorf(api.CodeInvalid, "a reservation needs hosts or a number of nodes")
	}
	h, err := m.vetClaim(claim, nil)
	if err != nil {
		return err
	}
	r, err := m.book.Open(owner, claim)
	if err != nil {
		return err
	}
	m.gather(c, r, h, func(err *api.Error) {
		if err != nil {
			m.book.Close(r)
			return
		}
		m.emit(api.Event{Type: api.EventReserved, Reservation: r.ID})
		m.limit(r, claim)
	})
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
	h, err := m.vetClaim(claim, r)
	if err != nil {
		return err
	}
	m.gather(c, r, h, func(err *api.Error) {
		if err == nil {
			m.limit(r, claim)
		}
	})
	return nil
}

// gather gives r all the nodes of a haul or none, calls then, and answers c.
func (m *Machine) gather(c *call, r *session.Reservation, h haul, then func(*api.Error)) {
	for _, n := range h.taken {
		m.book.Add(r, n.Name, false)
	}
	m.nodesChanged = true
	done := func(brought []*node, err *api.Error) {
		if err == nil {
			err = m.enlist(r, h.hosts, brought)
		}
		for _, n := range h.taken {
			if err != nil && m.book.Home(n.Name) == r {
				m.book.Drop(n.Name)
			}
		}
		if then(err); err != nil {
			m.refuse(c, err)
			return
		}
		info := r.Describe()
		m.finish(c, &info)
	}
	grown := func(brought []*node, err *api.Error) {
		m.announce(err)
		done(brought, err)
	}
	switch {
	case h.more > 0:
		m.getMore(c, h.more, grown)
	case len(h.hosts) > 0:
		m.bringIn(h.hosts, "", grown)
	default:
		done(nil, nil)
	}
}

// enlist gives r the nodes that a growth brought for it, and any others of hosts,
// which another growth brought first. If it cannot have them all, the former
// leave again.
func (m *Machine) enlist(r *session.Reservation, hosts []hostfile.Host, brought []*node) (err *api.Error) {
	nodes := slices.Clone(brought)
	for _, h := range hosts {
		if n, found := m.pool.Find(h.Name); found && !slices.Contains(brought, n) {
			nodes = append(nodes, n)
		}
	}
	for _, n := range nodes {
		if other := m.book.Holder(n.Name); other != nil && other != r {
			err = api.Errorf(api.CodeNoRoom, "node %s went to reservation %s meanwhile", n.Name, other.ID)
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
	m.takeOut(unwanted, "was brought in for a reservation that failed", func() {})
	return err
}

// limit gives r the claim's time, on top of any that it has left. Its timers
// are not stopped when that changes again; they see for themselves.
func (m *Machine) limit(r *session.Reservation, claim api.Claim) {
	if claim.Time == 0 {
		return
	}
	if r.Expires.IsZero() {
		r.Expires = m.now
	}
	expires := r.Expires.Add(claim.Time)
	r.Expires, r.Warn = expires, cmp.Or(claim.Warn, r.Warn)
	current := func() bool { return m.book.Live(r) && r.Expires.Equal(expires) }
	if r.Warn > 0 {
		m.timers.add(expires.Add(-r.Warn), func() {
			if current() {
				m.warn(r, fmt.Sprintf("reservation %s expires in %v", r.ID, expires.Sub(m.now).Round(1e8)))
			}
		})
	}
	m.timers.add(expires, func() {
		if current() {
			m.endReservation(r, true, "expired", func() {})
		}
	})
}

func (m *Machine) warn(r *session.Reservation, message string) {
	event := m.emit(api.Event{Type: api.EventReservationWarning, Reservation: r.ID, Message: message})
	for _, j := range m.liveJobs() {
		if slices.Contains(j.targets, r) {
			m.tell(j, event)
		}
	}
}

func (m *Machine) release(c *call, target api.Target) *api.Error {
	r, err := m.book.Find(c.tool.Requester, target)
	if err == nil {
		m.endReservation(r, true, "was released", func() { m.finish(c, nil) })
	}
	return err
}

// expire ends reservations whose owners have ended, as their inheritance says.
func (m *Machine) expire(due []*session.Reservation) {
	for _, r := range due {
		if m.book.Live(r) {
			m.endReservation(r, r.Inherit == api.InheritNone || r.Inherit == api.InheritChild, "ended with its owner", func() {})
		}
	}
}

// endReservation returns r's nodes to the default pool, except that with release
// those that it brought in leave the DVM. then is called once they have.
func (m *Machine) endReservation(r *session.Reservation, release bool, why string, then func()) {
	m.book.Close(r)
	m.nodesChanged = true
	m.emit(api.Event{Type: api.EventReservationEnded, Reservation: r.ID, Message: "it " + why})
	leavers := slices.DeleteFunc(r.Nodes(), func(name string) bool { return !release || !r.Brought(name) })
	m.takeOut(leavers, fmt.Sprintf("left the DVM when reservation %s %s", r.ID, why), then)
}
