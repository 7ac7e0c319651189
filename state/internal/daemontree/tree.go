// Package daemontree is the shape of a DVM's tree: which daemons there are, who is
// whose parent, which launches are under way, and who a daemon that dials in is.
// The life cycle of a daemon is the table in daemon.go.
//
// An identity, which is a vpid and an incarnation, is never given twice.
package daemontree

import (
	"maps"
	"slices"

	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
)

// A Node is where a daemon runs.
type Node interface {
	// Target says how to start a daemon there. Its Vpid is 0 unless the node has a
	// fixed one.
	Target() plm.Target
	// Steady reports whether its daemon is expected to stay, and so may get children.
	Steady() bool
}

// A Tree holds a DVM's daemons, on nodes N.
type Tree[N Node] struct {
	root     *Daemon[N]
	daemons  map[wire.Vpid]*Daemon[N]
	launches map[uint32]*Launch[N]
	// lastVpid and incarnations only grow.
	lastVpid     wire.Vpid
	incarnations uint32
}

// New returns a Tree that has only the controller's daemon.
func New[N Node]() *Tree[N] {
	root := &Daemon[N]{phase: Attached}
	return &Tree[N]{
		root:     root,
		daemons:  map[wire.Vpid]*Daemon[N]{0: root},
		launches: map[uint32]*Launch[N]{},
	}
}

// Root returns the controller's daemon.
func (t *Tree[N]) Root() *Daemon[N] { return t.root }

// Find returns the daemon that holds a vpid, or nil.
func (t *Tree[N]) Find(vpid wire.Vpid) *Daemon[N] { return t.daemons[vpid] }

// FindExactly returns the daemon of that identity, or nil if it is Gone.
func (t *Tree[N]) FindExactly(id wire.Identity) *Daemon[N] {
	if d := t.daemons[id.Vpid]; d != nil && d.Identity == id {
		return d
	}
	return nil
}

// All lists the daemons but the root, by vpid.
func (t *Tree[N]) All() (daemons []*Daemon[N]) {
	for _, vpid := range slices.Sorted(maps.Keys(t.daemons))[1:] {
		daemons = append(daemons, t.daemons[vpid])
	}
	return daemons
}

// LastVpid returns the highest that has been given or reserved.
func (t *Tree[N]) LastVpid() wire.Vpid { return t.lastVpid }

// Launches lists those that are under way, by id.
func (t *Tree[N]) Launches() (launches []*Launch[N]) {
	for _, id := range slices.Sorted(maps.Keys(t.launches)) {
		launches = append(launches, t.launches[id])
	}
	return launches
}

// ReserveVpids keeps the vpids up to last for nodes that have fixed ones. It must
// come before the first Plan.
func (t *Tree[N]) ReserveVpids(last wire.Vpid) { t.lastVpid = last }

// BeginEpoch keeps the identities from those of a DVM that the same journal had in an earlier
// epoch, whose daemons may still wait with the same fixed vpids. It must come before the first Plan.
func (t *Tree[N]) BeginEpoch(epoch uint32) { t.incarnations = epoch << 20 }

// Report notes a daemon's report, and says whether it was the one that its launch
// waited for.
func (t *Tree[N]) Report(d *Daemon[N]) (first bool) {
	if !d.move(reported) {
		return false
	}
	t.leaveLaunch(d)
	return true
}

// Reparent gives a daemon a new parent, and reports whether that has made it an orphan.
// With logins, the old parent may have started a process for a daemon that is still
// Expected. That must not be heard, so the daemon gets a new incarnation.
func (t *Tree[N]) Reparent(d, parent *Daemon[N], logins bool) (orphaned bool) {
	if d.phase == Expected && logins {
		d.Incarnation = t.nextIncarnation()
	}
	d.setParent(parent)
	return d.move(reparented)
}

// Remove takes a daemon out for good, and reports false if it was Gone already. It
// keeps its Parent, and its Children until the caller has reparented them.
func (t *Tree[N]) Remove(d *Daemon[N]) bool {
	if !d.move(lost) {
		return false
	}
	if d.launch != nil {
		t.leaveLaunch(d)
	}
	d.parent.removeChild(d)
	delete(t.daemons, d.Vpid)
	return true
}

func (t *Tree[N]) nextIncarnation() uint32 {
	t.incarnations++
	return t.incarnations
}
