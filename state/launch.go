package state

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
)

// A launch is a plan that is being carried out.
type launch struct {
	plan plm.Plan
	// daemons has one for each of the plan's targets, and byName finds them by
	// their nodes' names in lower case.
	daemons []*daemon
	byName  map[string]*daemon
	// unheard counts those that have neither reported nor been lost.
	unheard int
	timeout *timer
}

// plan gives each node a daemon with an identity that was never used before, and
// a parent. The launch that it returns has not begun.
func (m *Machine) plan(nodes []*node) *launch {
	l := &launch{plan: plm.Plan{ID: uint32(m.next())}, unheard: len(nodes), byName: map[string]*daemon{}}
	parents := m.openParents()
	for _, n := range nodes {
		m.incarnations++
		d := &daemon{node: n, launch: l, phase: expected}
		if d.Incarnation = m.incarnations; m.expectedBack(n) {
			d.Vpid = wire.Vpid(n.rank + 1)
		} else {
			m.lastVpid++
			d.Vpid = m.lastVpid
		}
		n.daemon, m.daemons[d.Vpid], l.byName[strings.ToLower(n.Name)] = d, d, d
		l.daemons, l.plan.Targets = append(l.daemons, d), append(l.plan.Targets, d.target())

		// A new daemon is open too, so there always is one.
		parents = append(parents, d)
		parent := parents[0]
		if parent == d {
			parent = m.self
		} else if len(parent.children)+1 >= m.Radix {
			parents = parents[1:]
		}
		m.adopt(parent, d)
	}
	m.launches[l.plan.ID] = l
	return l
}

// openParents lists the daemons that can take another child, shallowest first.
// Those that a change is at work on are left out, so that changes fail apart.
func (m *Machine) openParents() (open []*daemon) {
	for level := []*daemon{m.self}; len(level) > 0; level = level[1:] {
		d := level[0]
		if d != m.self && (d.phase != attached || d.node.phase != up || d.node.changing) {
			continue
		}
		if len(d.children) < m.Radix {
			open = append(open, d)
		}
		level = append(level, d.children...)
	}
	return open
}

func (d *daemon) target() plm.Target {
	return plm.Target{Node: d.node.Name, Vpid: d.Vpid, User: d.node.User, Port: d.node.Port, Allocation: d.node.Job}
}

// begin starts a launch. Under a login launcher only the daemons whose parents
// are there start now, and each of the rest when its parent reports.
func (m *Machine) begin(l *launch) {
	m.logf(slog.LevelInfo, "launch %d starts %d daemons from vpid %d", l.plan.ID, l.plan.Count(), l.plan.FirstVpid())
	m.boundLaunch(l)
	switch {
	case m.Settings.Starter.LogsIn():
		m.logIn(l.daemons)
	case m.Mode == Launched:
		m.do(Launch{Plan: l.plan})
	}
}

// boundLaunch gives up on a launch that makes no progress for too long.
func (m *Machine) boundLaunch(l *launch) {
	l.timeout.stop()
	l.timeout = m.after(m.LaunchTimeout, func() {
		// Those that wait for a parent's login are not to blame, and get their turn.
		late := slices.DeleteFunc(slices.Clone(l.daemons), func(d *daemon) bool {
			return d.phase != expected || d.parent.phase == expected
		})
		m.boundLaunch(l)
		for _, d := range late {
			m.lose(d, fmt.Sprintf("its daemon did not report within %v", m.LaunchTimeout))
		}
	})
}

// heardOf notes that one more of a launch's daemons has reported or was lost.
func (m *Machine) heardOf(d *daemon) {
	l := d.launch
	if d.launch, l.unheard = nil, l.unheard-1; l.unheard == 0 {
		l.timeout.stop()
		delete(m.launches, l.plan.ID)
	}
}

// logIn has the parent of each of the daemons log in to its node, if that parent
// has reported. An expected daemon is then started, and an orphan rejoined.
func (m *Machine) logIn(daemons []*daemon) {
	type batch struct {
		parent *daemon
		login  uint32
	}
	var order []batch
	messages := map[batch]*wire.StartDaemons{}
	rejoin := uint32(0)
	for _, d := range daemons {
		if d.phase == attached || d.phase == gone || d.parent.phase == expected {
			continue
		}
		if d.phase == expected {
			d.login = d.launch.plan.ID
		} else if d.login = rejoin; rejoin == 0 {
			rejoin = uint32(m.next())
			d.login = rejoin
		}
		b := batch{d.parent, d.login}
		if messages[b] == nil {
			messages[b], order = &wire.StartDaemons{Launch: d.login, Rejoin: d.phase == orphaned}, append(order, b)
		}
		start := messages[b]
		start.Logins = append(start.Logins, wire.Login{Daemon: d.Identity, Node: d.node.Name, User: d.node.User, Port: d.node.Port})
	}
	for _, b := range order {
		m.send(b.parent.Vpid, messages[b])
	}
}

// abandon stops the launcher's work on a launch that has failed.
func (m *Machine) abandon(l *launch) {
	if !m.Settings.Starter.LogsIn() {
		m.do(Abandon{Launch: l.plan.ID})
		return
	}
	var parents []wire.Vpid
	for _, d := range l.daemons {
		if d.phase == expected && d.login != 0 {
			parents = append(parents, d.parent.Vpid)
		}
	}
	slices.Sort(parents)
	m.do(Send{To: slices.Compact(parents), Message: &wire.Abandon{Launch: l.plan.ID}})
}

func (m *Machine) launchFailed(from *daemon, f *wire.LaunchFailed) {
	var failed []*daemon
	var names []string
	for _, vpid := range f.Vpids {
		d := m.daemons[vpid]
		switch {
		case d == nil || d.phase == attached:
		case m.Settings.Starter.LogsIn() && d.parent == from && d.login == f.Launch,
			!m.Settings.Starter.LogsIn() && d.launch != nil && d.launch.plan.ID == f.Launch:
			failed, names = append(failed, d), append(names, d.node.Name)
		}
	}
	if from != m.self {
		// Nodes often cannot log in to one another where the controller can.
		m.logf(slog.LevelInfo, "%s handed back the launch of %s: %s", from.node.Name, strings.Join(names, ","), f.Reason)
		m.rehome(m.self, failed)
		return
	}
	for _, d := range failed {
		if growth := d.node.growth; growth != nil && growth.blamed == nil {
			growth.blamed = names
		}
	}
	for _, d := range failed {
		m.lose(d, f.Reason)
	}
}

// knock decides about a daemon that has dialled another.
func (m *Machine) knock(at *daemon, k *wire.Knock) {
	d, refusal := m.identify(k.Join)
	if d == nil {
		m.logf(slog.LevelWarn, "refused a daemon on %q: %s", k.Join.Node, refusal)
		m.send(at.Vpid, &wire.Admit{Caller: k.Caller, Refusal: refusal})
		return
	}
	m.turnAway(d, "it has dialled again")
	d.caller = &caller{at: at, number: k.Caller, lost: k.Join.Lost}
	m.admit(d)
}

// identify finds the daemon that a Join is from, or says why there is none.
func (m *Machine) identify(join wire.Join) (*daemon, string) {
	if join.Identity.Vpid != 0 {
		if d := m.daemons[join.Identity.Vpid]; d != nil && d.Identity == join.Identity {
			return d, ""
		}
		return nil, "the controller has given it up for lost"
	}
	n, known := m.pool.Find(join.Node)
	if join.Launch == 0 && m.Mode == BySite {
		switch {
		case !known:
			return nil, "the controller's resource file has no such node"
		case n.daemon != nil:
			return nil, fmt.Sprintf("vpid %d is held by a live daemon", n.daemon.Vpid)
		case !n.settled() || m.closing:
			return nil, "the node is leaving the DVM"
		}
		m.startGrowth(&change{nodes: []*node{n}, background: true})
		n.daemon.claimed = true
		return n.daemon, ""
	}

	l := m.launches[join.Launch]
	if l == nil {
		return nil, fmt.Sprintf("launch %d is not under way", join.Launch)
	}
	var d *daemon
	if known {
		d = l.byName[strings.ToLower(n.Name)]
	} else if join.Index >= 0 && join.Index < len(l.daemons) {
		d = l.daemons[join.Index]
	}
	switch {
	case d == nil || d.phase == gone:
		return nil, fmt.Sprintf("launch %d expects no daemon on such a node", join.Launch)
	case d.claimed:
		return nil, fmt.Sprintf("vpid %d is held by a live daemon", d.Vpid)
	}
	d.claimed = true
	return d, ""
}

// A caller is a daemon's connection that waits, at another daemon, to be told
// where to go.
type caller struct {
	at     *daemon
	number uint64
	// lost is the parent that it has lost, if any.
	lost *wire.Vpid
}

// admit answers a waiting daemon, once it has a parent that it can reach.
func (m *Machine) admit(d *daemon) {
	c, parent := d.caller, d.parent
	if c == nil || parent.phase == expected || c.lost != nil && *c.lost == parent.Vpid {
		return
	}
	welcome := &wire.Welcome{Identity: d.Identity, Node: d.node.Name, Parent: parent.Vpid, Settings: m.Settings}
	if c.at != parent {
		welcome.Addresses = parent.addresses
	}
	d.caller = nil
	m.send(c.at.Vpid, &wire.Admit{Caller: c.number, Welcome: welcome})
}

func (m *Machine) turnAway(d *daemon, reason string) {
	if c := d.caller; c != nil {
		d.caller = nil
		m.send(c.at.Vpid, &wire.Admit{Caller: c.number, Refusal: reason})
	}
}
