package state

import (
	"log/slog"
	"strings"

	"github.com/goprte/goprte/internal/fact"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/daemontree"
)

// A launch is a plan that is being carried out.
type launch = daemontree.Launch[*node]

// startLaunch gives each node a daemon, and starts them. Under a login launcher only
// those whose parents are there start now, and each of the rest when its parent reports.
func (m *Machine) startLaunch(nodes []*node) *launch {
	l := m.tree.Plan(uint32(m.next()), nodes, m.Radix)
	for _, d := range l.Daemons {
		d.Node.daemon = d
		m.out.route(d)
	}
	m.out.logf(slog.LevelInfo, "launch %d starts %d daemons from vpid %d", l.Plan.ID, l.Plan.Count(), l.Plan.FirstVpid())
	m.out.note(fact.Fact{Numbers: &fact.Numbers{Vpid: m.tree.LastVpid()}})
	m.boundLaunch(l)
	switch {
	case m.Settings.Starter.LogsIn():
		m.connect(l.Daemons)
	case m.Mode == Launched:
		m.out.do(Launch{Plan: l.Plan})
	}
	return l
}

// boundLaunch gives a launch its full time to make progress, from now.
func (m *Machine) boundLaunch(l *launch) {
	m.timers.Stop(l.Timeout)
	l.Timeout = m.after(m.LaunchTimeout, launchTimeout{l})
}

// abandon stops the launcher's work on a launch that has failed.
func (m *Machine) abandon(l *launch) {
	if m.Settings.Starter.LogsIn() {
		m.out.do(Send{To: l.ParentsLoggingIn(), Message: &wire.Abandon{Launch: l.Plan.ID}})
	} else {
		m.out.do(Abandon{Launch: l.Plan.ID})
	}
}

func (m *Machine) launchFailed(from *daemon, f *wire.LaunchFailed) {
	failed := m.tree.Failed(from, f, m.Settings.Starter.LogsIn())
	var names []string
	for _, d := range failed {
		names = append(names, d.Node.Name)
	}
	if from != m.tree.Root() {
		// Nodes often cannot log in to one another where the controller can.
		m.out.logf(slog.LevelInfo, "%s handed back the launch of %s: %s", from.Node.Name, strings.Join(names, ","), f.Reason)
		m.reparent(m.tree.Root(), failed)
		m.depart(from.Node) // It may have waited only for these to leave.
		return
	}
	for _, d := range failed {
		if growth := d.Node.growth; growth != nil {
			growth.Blame(names)
		}
	}
	for _, d := range failed {
		m.lose(d, f.Reason)
	}
}

// dialled decides about a daemon that has dialled another.
func (m *Machine) dialled(at *daemon, k *wire.JoinRequest) {
	d, refusal := m.identify(k.Join)
	if d == nil {
		m.out.logf(slog.LevelWarn, "refused a daemon on %q: %s", k.Join.Node, refusal)
		m.out.send(at.Vpid, &wire.Admit{Caller: k.Caller, Refusal: refusal})
		return
	}
	m.out.answerJoin(d.Dialled(at, k))
	m.out.answerJoin(d.Admit(m.Settings))
}

// identify finds the daemon that a Join is from, or says why there is none.
func (m *Machine) identify(join wire.Join) (d *daemon, refusal string) {
	if join.Identity.Vpid != 0 {
		if d := m.tree.FindExactly(join.Identity); d != nil {
			return d, ""
		}
		return nil, "the controller has given it up for lost"
	}
	n, known := m.pool.Find(join.Node)
	if join.Launch != 0 || m.Mode != BySite {
		name := ""
		if known {
			name = n.Name
		}
		return m.tree.Claim(join.Launch, name, join.Index)
	}
	switch {
	case !known:
		return nil, "the controller's resource file has no such node"
	case n.daemon != nil:
		return nil, n.daemon.Taken()
	case !n.settled() || m.closing:
		return nil, "the node is leaving the DVM"
	}
	m.startGrowth(newGrowth([]*node{n}, nil))
	return n.daemon.Claim()
}
