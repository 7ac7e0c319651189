package daemontree

import (
	"slices"

	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/timers"
)

// A Phase is a daemon's place in its life cycle.
type Phase string

// The values of Phase.
const (
	Expected Phase = "expected" // it has not reported
	Attached Phase = "attached" // it is linked to its parent
	Orphaned Phase = "orphaned" // its parent is gone, and it has yet to join the new one
	Gone     Phase = "gone"
)

// A trigger is what moves a daemon from one phase to the next.
type trigger string

const (
	reported   trigger = "reported"
	reparented trigger = "reparented"
	rejoined   trigger = "rejoined"
	lost       trigger = "lost" // it died, fell silent, never came or was told to go
)

// lifeCycle has every change of phase. Any other trigger leaves a daemon as it is:
// messages from daemons come late and twice, so that is no fault.
var lifeCycle = [...]struct {
	from Phase
	on   trigger
	to   Phase
}{
	{Expected, reported, Attached},
	{Attached, reparented, Orphaned},
	{Orphaned, rejoined, Attached},

	{Expected, lost, Gone},
	{Attached, lost, Gone},
	{Orphaned, lost, Gone},
}

// A Daemon is the controller's record of one, on a node N.
type Daemon[N Node] struct {
	wire.Identity
	// Node is the zero N for the root when its host is not in the pool.
	Node N
	// Addresses are where its children dial it.
	Addresses []string
	// RejoinTimeout is for the caller, to bound the time that it is Orphaned.
	RejoinTimeout *timers.Timer

	phase    Phase
	parent   *Daemon[N]
	children []*Daemon[N]

	// launch is set while it is Expected. login is the id of the plan under which
	// its parent last logged in to its node.
	launch *Launch[N]
	login  uint32
	// claimed is set once a process that dialled in has been given its identity.
	claimed bool
	join    *pendingJoin[N]
	// dismissed is set once it has been told to exit.
	dismissed bool
}

// move reports whether the trigger changed the daemon's phase.
func (d *Daemon[N]) move(on trigger) bool {
	for _, t := range lifeCycle {
		if t.from == d.phase && t.on == on {
			d.phase = t.to
			return true
		}
	}
	return false
}

// Phase returns its phase.
func (d *Daemon[N]) Phase() Phase { return d.phase }

// Parent returns the parent that it has or is to join, or nil for the root.
func (d *Daemon[N]) Parent() *Daemon[N] { return d.parent }

// Children lists those whose Parent it is. A list that was returned stays as it is.
func (d *Daemon[N]) Children() []*Daemon[N] { return d.children }

// Launch returns the launch that expects it, or nil.
func (d *Daemon[N]) Launch() *Launch[N] { return d.launch }

// Rejoin takes an orphan's word that it is linked to a parent. It reports false if that
// is stale news.
func (d *Daemon[N]) Rejoin(parent wire.Vpid) bool {
	return d.parent != nil && d.parent.Vpid == parent && d.move(rejoined)
}

// Dismiss reports whether to tell the daemon to exit now, which is once, and only
// while it is linked.
func (d *Daemon[N]) Dismiss() bool {
	if d.phase != Attached || d.dismissed {
		return false
	}
	d.dismissed = true
	return true
}

func (d *Daemon[N]) setParent(parent *Daemon[N]) {
	if d.parent != nil {
		d.parent.removeChild(d)
	}
	d.parent = parent
	d.login = 0
	parent.children = append(parent.children, d)
}

func (d *Daemon[N]) removeChild(child *Daemon[N]) {
	if i := slices.Index(d.children, child); i >= 0 {
		d.children = slices.Concat(d.children[:i], d.children[i+1:])
	}
}
