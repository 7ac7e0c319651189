package daemontree

import (
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/state/internal/timers"
)

// A Launch is a plan that is being carried out.
type Launch[N Node] struct {
	Plan plm.Plan
	// Daemons has one for each of the plan's targets.
	Daemons []*Daemon[N]
	// Timeout is for the caller, to bound the wait for their reports.
	Timeout *timers.Timer

	// byName finds the daemons by their nodes' names in lower case.
	byName map[string]*Daemon[N]
	// unheard counts those that have neither reported nor been lost.
	unheard int
}

// Plan gives each node a new daemon, under the shallowest parent that has fewer than
// radix children.
func (t *Tree[N]) Plan(id uint32, nodes []N, radix int) *Launch[N] {
	l := &Launch[N]{Plan: plm.Plan{ID: id}, unheard: len(nodes), byName: map[string]*Daemon[N]{}}
	parents := t.openParents(radix, len(nodes))
	for _, n := range nodes {
		target := n.Target()
		if target.Vpid == 0 {
			t.lastVpid++
			target.Vpid = t.lastVpid
		}
		d := &Daemon[N]{Node: n, launch: l, phase: Expected}
		d.Identity = wire.Identity{Vpid: target.Vpid, Incarnation: t.nextIncarnation()}
		t.daemons[d.Vpid] = d
		l.byName[strings.ToLower(target.Node)] = d
		l.Daemons = append(l.Daemons, d)
		l.Plan.Targets = append(l.Plan.Targets, target)

		// A new daemon is open too, so there always is one.
		parents = append(parents, d)
		parent := parents[0]
		if parent == d {
			parent = t.root
		} else if len(parent.children)+1 >= radix {
			parents = parents[1:]
		}
		d.setParent(parent)
	}
	t.launches[id] = l
	return l
}

// openParents lists at most limit daemons that can take another child, shallowest first.
// Those that a change is at work on are left out, so that changes fail apart.
func (t *Tree[N]) openParents(radix, limit int) (open []*Daemon[N]) {
	for families := [][]*Daemon[N]{{t.root}}; len(families) > 0; families = families[1:] {
		for _, d := range families[0] {
			if len(open) == limit {
				return open
			}
			if d != t.root && (d.phase != Attached || !d.Node.Steady()) {
				continue
			}
			if len(d.children) < radix {
				open = append(open, d)
			}
			families = append(families, d.children)
		}
	}
	return open
}

// leaveLaunch notes that one more of a launch's daemons has reported or was lost.
func (t *Tree[N]) leaveLaunch(d *Daemon[N]) {
	l := d.launch
	d.launch = nil
	l.unheard--
	if l.Done() {
		delete(t.launches, l.Plan.ID)
	}
}

// Done reports whether each of its daemons has reported or was lost.
func (l *Launch[N]) Done() bool { return l.unheard == 0 }

// Late lists the daemons that could have reported and have not. Those that wait for a
// parent's login are not to blame.
func (l *Launch[N]) Late() []*Daemon[N] {
	return slices.DeleteFunc(slices.Clone(l.Daemons), func(d *Daemon[N]) bool {
		return d.phase != Expected || d.parent.phase == Expected
	})
}

// ParentsLoggingIn lists the daemons that have logins of this launch under way.
func (l *Launch[N]) ParentsLoggingIn() (parents []wire.Vpid) {
	for _, d := range l.Daemons {
		if d.phase == Expected && d.login != 0 {
			parents = append(parents, d.parent.Vpid)
		}
	}
	slices.Sort(parents)
	return slices.Compact(parents)
}

// A LoginBatch is a message to send.
type LoginBatch struct {
	To      wire.Vpid
	Message *wire.StartDaemons
}

// Logins has the parent of each of the daemons log in to its node, if that parent has
// reported. An Expected daemon is then started, and an orphan rejoined. The orphans
// share an id, for which newID is called at most once.
func Logins[N Node](daemons []*Daemon[N], newID func() uint64) (batches []LoginBatch) {
	type key struct {
		parent *Daemon[N]
		login  uint32
	}
	messages := map[key]*wire.StartDaemons{}
	var rejoinID uint32
	for _, d := range daemons {
		if d.phase == Attached || d.phase == Gone || d.parent.phase == Expected {
			continue
		}
		if d.phase == Expected {
			d.login = d.launch.Plan.ID
		} else {
			if rejoinID == 0 {
				rejoinID = uint32(newID())
			}
			d.login = rejoinID
		}
		start := messages[key{d.parent, d.login}]
		if start == nil {
			start = &wire.StartDaemons{Launch: d.login, Rejoin: d.phase == Orphaned}
			messages[key{d.parent, d.login}] = start
			batches = append(batches, LoginBatch{d.parent.Vpid, start})
		}
		target := d.Node.Target()
		login := wire.Login{Daemon: d.Identity, Node: target.Node, User: target.User, Port: target.Port}
		if d.phase == Orphaned {
			login.Addresses = d.Addresses
		}
		start.Logins = append(start.Logins, login)
	}
	return batches
}

// Failed lists the daemons for which a report of failure still holds. With logins it
// must come from the parent that was last told to log in.
func (t *Tree[N]) Failed(from *Daemon[N], f *wire.LaunchFailed, logins bool) (failed []*Daemon[N]) {
	for _, vpid := range f.Vpids {
		d := t.daemons[vpid]
		if d == nil || d.phase == Attached {
			continue
		}
		current := d.launch != nil && d.launch.Plan.ID == f.Launch
		if logins || d.phase == Orphaned {
			current = d.parent == from && d.login == f.Launch
		}
		if current {
			failed = append(failed, d)
		}
	}
	return failed
}
