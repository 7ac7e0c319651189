package state

import (
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/changes"
)

// A change is one growth or one shrink, with what it was made for.
type change struct {
	changes.Change[*node]
	launch *launch
	// purpose is nil for the return of a node that nobody waits for.
	purpose purpose
}

// A purpose says what follows the end of a change. It is a formation, an *addition or
// a *removal.
type purpose interface{ purpose() }

func (formation) purpose() {}
func (*addition) purpose() {}
func (*removal) purpose()  {}

func newGrowth(nodes []*node, p purpose) *change {
	return &change{Change: changes.Growth(nodes), purpose: p}
}

// progress notes that one thing that c waits for has happened. c may be nil.
func (m *Machine) progress(c *change) {
	if c == nil || !c.Step() {
		return
	}
	if c.Failure() == nil {
		for _, n := range c.Nodes() {
			m.giveUpOn(n)
			m.pool.commit(n)
		}
	}
	m.pool.changed = true
	switch p := c.purpose.(type) {
	case formation:
		m.formationEnded(p, c)
	case *addition:
		m.additionEnded(p, c)
	case *removal:
		p.answer(&m.out)
	}
}

// startGrowth starts the daemons of c's nodes, which are inactive or down.
func (m *Machine) startGrowth(c *change) {
	var remote []*node
	for _, n := range c.Nodes() {
		n.growth = c
		m.timers.Stop(n.retry)
		m.pool.move(n, planned)
		if (!n.Local || m.LaunchLocal) && m.Mode != OnPaper {
			remote = append(remote, n)
			continue
		}
		if m.Mode != OnPaper {
			n.daemon = m.tree.Root()
			n.daemon.Node = n
		}
		m.pool.learn(n, m.pool.localReport)
		m.nodeReported(n)
	}
	if len(remote) > 0 {
		c.launch = m.startLaunch(remote)
	}
	m.progress(c)
}

func (m *Machine) nodeReported(n *node) {
	if n.phase == leaving {
		m.depart(n)
		return
	}
	m.pool.move(n, reported)
	n.growth.Reported(n.Name)
	m.progress(n.growth)
}

// growthLost rolls a growth back, because it has lost n in the phase was.
func (m *Machine) growthLost(c *change, n *node, was nodePhase, cause string) {
	if m.Configured && !m.formed && c.purpose != nil {
		c.Drop(n, was == joined) // A configured inventory forms with whatever comes.
		m.progress(c)
		return
	}
	others := c.Fail(n, n.Name, cause)
	if c.launch != nil {
		m.abandon(c.launch)
	}
	m.dismiss(c, others, "") // None has been up, so none has a job.
	m.progress(c)
}

// dismiss makes nodes leave, as part of c. why completes "node NAME " for their jobs.
func (m *Machine) dismiss(c *change, nodes []*node, why string) {
	for _, n := range nodes {
		c.Expect()
		n.growth = nil
		n.departure = c
		if c.Failure() == nil { // It is not wanted back.
			m.giveUpOn(n)
		}
		m.timers.Stop(n.retry)
		m.pool.move(n, dismissed)
	}
	for _, n := range nodes {
		for _, s := range slices.Clone(n.shares) {
			m.evict(s, why)
		}
	}
	for _, n := range nodes {
		m.depart(n)
	}
}

// A formation is the growth that brings up the first pool.
type formation struct{ began time.Time }

func (m *Machine) form(local *wire.Report) {
	m.pool.localReport = local
	m.tree.Root().Addresses = local.Addresses
	wanted := m.pool.addFirst(m.Nodes)
	m.Nodes = nil
	if m.Configured {
		m.tree.ReserveVpids(max(m.tree.LastVpid(), wire.Vpid(m.pool.nextRank)))
	}
	m.recallDrains()
	m.changes.GrowthRequested()
	m.startGrowth(newGrowth(wanted, formation{began: m.now}))
}

func (m *Machine) formationEnded(f formation, c *change) {
	m.changes.GrowthEnded()
	m.failure = c.Failure()
	m.out.announce(m.failure)
	if m.failure != nil {
		m.suspend()
		return
	}
	m.formed = true
	m.out.record.events = slices.DeleteFunc(m.out.record.events, func(e *api.Event) bool {
		return e.Type == api.EventNodeUp || e.Type == api.EventDVMReady // They are no news, and may be many.
	})
	m.Status.Phases = []api.Phase{
		{Name: "prepare", Duration: f.began.Sub(m.Status.Started)},
		{Name: "start daemons", Duration: m.now.Sub(f.began), Slowest: c.Slowest()},
	}
}
