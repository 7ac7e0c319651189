package state

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/goprte/goprte/internal/transport/wire"
)

// A forest is the DVM's daemons: one tree, and the orphans that are joining it.
type forest struct {
	self *daemon
	// selfReport is kept for when the controller's node is added to the pool.
	selfReport *wire.Report
	daemons    map[wire.Vpid]*daemon
	launches   map[uint32]*launch
	// lastVpid and incarnations only grow.
	lastVpid     wire.Vpid
	incarnations uint32
}

type daemonPhase uint8

const (
	expected daemonPhase = iota // it has not reported
	attached                    // it is linked to its parent
	orphaned                    // its parent is gone, and it has yet to join the new one
	gone
)

// A daemon is the controller's record of one.
type daemon struct {
	wire.Identity
	phase daemonPhase
	// node is nil only for the controller's, when its host is not in the pool.
	node     *node
	parent   *daemon
	children []*daemon
	// addresses are where its children dial it.
	addresses []string

	// launch is set while it is expected. login is the id of the plan under which
	// its parent last logged in to its node.
	launch *launch
	login  uint32
	// claimed is set once a process that dialled in has been given its identity.
	claimed bool
	caller  *caller
	// dismissed is set once it has been told to exit.
	dismissed bool

	// While it is an orphan, patience bounds the wait and awaited lists the
	// changes that are not done until it has a parent again.
	patience *timer
	awaited  []*change
}

func (m *Machine) adopt(parent, d *daemon) {
	if d.parent != nil {
		d.parent.children = without(d.parent.children, d)
	}
	d.parent, d.login, parent.children = parent, 0, append(parent.children, d)
	m.do(Route{Daemon: d.Identity, Parent: parent.Vpid})
}

func (m *Machine) reported(d *daemon, report *wire.Report) {
	if d.node != nil {
		m.learn(d.node, report)
	}
	if d.addresses = report.Addresses; d.phase != expected {
		return
	}
	d.phase = attached
	if len(d.children) > 0 {
		m.boundLaunch(d.launch)
	}
	m.heardOf(d)
	m.connect(d.children)
	m.nodeReported(d.node)
}

// connect sets about linking daemons to the parents that they have been given.
func (m *Machine) connect(daemons []*daemon) {
	if m.Settings.Starter.LogsIn() {
		m.logIn(daemons)
		return
	}
	for _, d := range daemons {
		m.admit(d)
	}
}

// rehome gives daemons a new parent, because theirs is gone or cannot reach them.
func (m *Machine) rehome(parent *daemon, daemons []*daemon) {
	for _, d := range daemons {
		switch {
		case d.phase == attached:
			d.phase = orphaned
			patience := m.Settings.AdoptionTimeout()
			d.patience = m.after(patience, func() {
				m.lose(d, fmt.Sprintf("its daemon did not rejoin within %v of losing its parent", patience))
			})
		case d.phase == expected && m.Settings.Starter.LogsIn():
			// The old parent may have started a process, which must not be heard.
			m.incarnations++
			d.Incarnation = m.incarnations
		}
		m.adopt(parent, d)
	}
	m.connect(daemons)
}

func (m *Machine) rejoined(d *daemon, parent wire.Vpid) {
	if d.phase == orphaned && d.parent.Vpid == parent {
		d.phase = attached
		m.logf(slog.LevelInfo, "the daemon on %s has rejoined under daemon %d", d.node.Name, parent)
		m.endOrphanhood(d)
		m.depart(d.node)
	}
}

func (m *Machine) endOrphanhood(d *daemon) {
	d.patience.stop()
	awaited := d.awaited
	d.awaited = nil
	for _, c := range awaited {
		m.progress(c)
	}
}

func (m *Machine) childLost(parent *daemon, lost *wire.ChildLost) {
	if d := m.daemons[lost.Child.Vpid]; d != nil && d.Identity == lost.Child && d.parent == parent {
		m.lose(d, lost.Reason)
	}
}

// lose takes a daemon out of the DVM for good, whether it died, fell silent, never
// came or was told to go. Its children are handed to its parent.
func (m *Machine) lose(d *daemon, cause string) {
	if d.phase == gone {
		return
	}
	if d.phase == expected {
		m.heardOf(d)
	}
	d.phase = gone
	parent, n := d.parent, d.node
	m.turnAway(d, cause)
	m.send(parent.Vpid, &wire.DropChild{Child: d.Identity})
	parent.children = without(parent.children, d)
	delete(m.daemons, d.Vpid)

	for _, t := range m.toolsWhere(func(t *tool) bool { return t.daemon == d.Vpid }) {
		m.toolGone(t)
	}
	orphans := slices.Clone(d.children)
	m.rehome(parent, orphans)
	m.do(Forget{Vpid: d.Vpid})
	for _, orphan := range orphans {
		if c := n.departure; c != nil && orphan.phase == orphaned {
			c.waiting++
			orphan.awaited = append(orphan.awaited, c)
		}
	}
	m.vacate(n, cause)
	m.endOrphanhood(d)
	m.depart(parent.node)
}

// depart takes a leaving node one step further, if it can go one. Its daemon is
// told to exit once its jobs have ended and those of its children that also leave
// have left, which spares those a needless adoption.
func (m *Machine) depart(n *node) {
	if n == nil || n.phase != leaving || len(n.shares) > 0 {
		return
	}
	d := n.daemon
	switch {
	case d == nil || d == m.self:
		m.vacate(n, "")
	case slices.ContainsFunc(d.children, func(child *daemon) bool { return child.node.phase == leaving }):
	case d.phase == expected:
		m.lose(d, "it is no longer wanted")
	case d.phase == attached && !d.dismissed:
		d.dismissed = true
		m.send(d.Vpid, &wire.Dismiss{})
	}
}
