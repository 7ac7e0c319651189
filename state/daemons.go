package state

import (
	"log/slog"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/daemontree"
)

// A daemon is the controller's record of one.
type daemon = daemontree.Daemon[*node]

func (m *Machine) reported(d *daemon, report *wire.Report) {
	if d.Node != nil {
		m.pool.learn(d.Node, report)
	}
	d.Addresses = report.Addresses
	l := d.Launch()
	if !m.tree.Report(d) {
		return
	}
	if l.Done() {
		m.timers.Stop(l.Timeout)
	} else if len(d.Children()) > 0 {
		m.boundLaunch(l)
	}
	m.connect(d.Children())
	m.nodeReported(d.Node)
}

// connect sets about linking daemons to the parents that they have been given.
func (m *Machine) connect(daemons []*daemon) {
	var sought []*daemon
	for _, d := range daemons {
		if m.Settings.Starter.LogsIn() || m.Settings.Adopts() && d.Phase() == daemontree.Orphaned {
			sought = append(sought, d)
		} else {
			m.out.answerJoin(d.Admit(m.Settings))
		}
	}
	for _, batch := range daemontree.Logins(sought, m.next) {
		m.out.send(batch.To, batch.Message)
	}
}

// reparent gives daemons a new parent, because theirs is gone or cannot reach them.
func (m *Machine) reparent(parent *daemon, daemons []*daemon) {
	for _, d := range daemons {
		if orphaned := m.tree.Reparent(d, parent, m.Settings.Starter.LogsIn()); orphaned {
			d.RejoinTimeout = m.after(m.Settings.AdoptionTimeout(), rejoinTimeout{d})
		}
		m.out.route(d)
	}
	m.connect(daemons)
}

func (m *Machine) rejoined(d *daemon, parent wire.Vpid) {
	if d.Rejoin(parent) {
		m.out.logf(slog.LevelInfo, "the daemon on %s has rejoined under daemon %d", d.Node.Name, parent)
		m.orphanSettled(d)
		m.depart(d.Node)
	}
}

// orphanSettled ends the waits for a daemon to rejoin, since it has or never will.
func (m *Machine) orphanSettled(d *daemon) {
	m.timers.Stop(d.RejoinTimeout)
	for _, c := range m.changes.OrphanSettled(d.Identity) {
		m.progress(c)
	}
}

// lose takes a daemon out of the DVM for good, whether it died, fell silent, never
// came or was told to go. Its children are handed to its parent.
func (m *Machine) lose(d *daemon, cause string) {
	l := d.Launch()
	if !m.tree.Remove(d) {
		return
	}
	if l != nil && l.Done() {
		m.timers.Stop(l.Timeout)
	}
	parent := d.Parent()
	n := d.Node
	m.out.answerJoin(d.Refuse(cause))
	m.out.send(parent.Vpid, &wire.DropChild{Child: d.Identity})

	for _, t := range m.tools.where(func(t *tool) bool { return t.daemon == d.Vpid }) {
		m.toolGone(t)
	}
	orphans := d.Children()
	m.reparent(parent, orphans)
	m.out.do(Forget{Vpid: d.Vpid})
	m.applyEffects(m.board.DaemonGone(d.Vpid))
	for _, orphan := range orphans {
		if n.departure != nil && orphan.Phase() == daemontree.Orphaned {
			m.changes.AwaitOrphan(n.departure, orphan.Identity)
		}
	}
	m.nodeGone(n, cause)
	m.orphanSettled(d)
	m.depart(parent.Node)
}

// retryInterval is the time between tries to start the daemon of a node that is
// expected back.
const retryInterval = 2 * time.Second

// nodeGone deals with a node whose daemon is gone: its jobs lose their ranks
// there, and the change that it was part of goes on without it.
func (m *Machine) nodeGone(n *node, cause string) {
	was, growth, departure := n.phase, n.growth, n.departure
	m.pool.detach(n)
	if was == up {
		m.await(n)
	}
	for _, s := range slices.Clone(n.shares) {
		m.shareLost(s, cause)
	}
	m.jobs.dropKeptSlots(n)
	if was == leaving {
		m.pool.left(n, departure != nil && departure.Failure() != nil)
	} else if retry := m.pool.wentDown(n, cause, was == up, m.now); retry {
		m.timers.Stop(n.retry)
		n.retry = m.after(retryInterval, retryTimeout{n})
	}
	if n.transient {
		m.pool.remove(n)
	}
	if growth != nil {
		m.growthLost(growth, n, was, cause)
	}
	m.progress(departure)
}
