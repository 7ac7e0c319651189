package state

import (
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/ras"
	"github.com/goprte/goprte/state/internal/timers"
)

// A nodePhase is a node's place in its life cycle.
type nodePhase string

const (
	inactive nodePhase = "inactive" // it has no daemon, and none is wanted
	starting nodePhase = "starting" // its daemon is planned and has not reported
	joined   nodePhase = "joined"   // it waits for the rest of its growth
	up       nodePhase = "up"       // the only phase in which it is given jobs
	leaving  nodePhase = "leaving"  // its jobs, and then its daemon, are ending
	down     nodePhase = "down"     // its daemon was lost, or never came
)

// A nodeTrigger is what moves a node from one phase to the next.
type nodeTrigger string

const (
	planned   nodeTrigger = "planned"
	reported  nodeTrigger = "reported"
	committed nodeTrigger = "committed"
	dismissed nodeTrigger = "dismissed" // by a shrink, or by a growth that failed
	vanished  nodeTrigger = "vanished"  // its daemon is gone, for whatever reason
)

var nodeLifeCycle = [...]struct {
	from nodePhase
	on   nodeTrigger
	to   nodePhase
}{
	{inactive, planned, starting},
	{down, planned, starting},
	{starting, reported, joined},
	{joined, committed, up},

	{starting, dismissed, leaving},
	{joined, dismissed, leaving},
	{up, dismissed, leaving},
	{down, dismissed, leaving},
	{inactive, dismissed, leaving},
	{leaving, vanished, inactive},

	{starting, vanished, down},
	{joined, vanished, down},
	{up, vanished, down},
}

// A node is a member of the pool.
type node struct {
	ras.Node
	// position is its place in pool, as of the last roster.
	pool     *nodePool
	position int
	phase    nodePhase
	// daemon is set from starting to leaving, except on paper.
	daemon *daemon
	// growth is the one that it is part of, while it is starting or joined, and
	// departure the change that waits for it to have left.
	growth, departure *change
	// permanent nodes were in the first pool, and stay in it when they leave.
	// transient ones are forgotten once they have no daemon.
	permanent, transient bool
	// acquired is the resource manager's job to give the node back to, if any.
	acquired string
	// rank is its number in R.
	rank int
	// fixedVpid is its daemon's in a configured inventory, and otherwise 0.
	fixedVpid wire.Vpid
	// drained is why it takes no jobs, and fault why it is down.
	drained, fault string
	retry          *timers.Timer
	health
	listing

	// stored is its reference in the pool's store, and topology what jobs are
	// placed on.
	stored, topology *topo.Topology
	devices          []topo.Device
	// gpusFound counts those too that grant, or R, has kept out of devices.
	gpusFound int
	grant     topo.Grant
	withheld  string
	// unsurveyed is set while its devices are unknown, and surveying once its
	// daemon has been asked for them.
	unsurveyed, surveying bool
	used                  int
	load                  place.Load
	// memory is 0 until it is surveyed. memoryUsed is what jobs have asked for.
	memory, memoryUsed int64
	// shares are those of the jobs on it, by their first node ranks.
	shares []*share

	features features.State
	// heldFor is the job that waits for features here or on its other nodes.
	// While its own are being changed, want is what they must come to, and bootBy
	// when it must be back from a reboot.
	heldFor  *job
	changing bool
	want     []string
	bootBy   time.Time
}

// settled reports whether no change is at work on the node.
func (n *node) settled() bool { return n.phase == inactive || n.phase == up || n.phase == down }

// usable reports whether the node takes jobs.
func (n *node) usable() bool { return n.phase == up && n.drained == "" && !n.Excluded && !n.changing }

// expectedBack reports whether the node belongs to a configured inventory, whose
// nodes have fixed vpids and join whenever they come.
func (n *node) expectedBack() bool { return n.fixedVpid != 0 }

// Target is for daemontree.Node.
func (n *node) Target() plm.Target {
	return plm.Target{Node: n.Name, Vpid: n.fixedVpid, User: n.User, Port: n.Port, Allocation: n.Job}
}

// Steady is for daemontree.Node.
func (n *node) Steady() bool { return n.phase == up && !n.changing }

func (n *node) state() (state api.NodeState, reason string) {
	switch {
	case n.Excluded:
		return api.NodeExcluded, ""
	case n.phase == up && n.drained != "":
		return api.NodeDrained, n.drained
	case n.phase == up:
		return api.NodeUp, ""
	case n.fault != "" && n.phase != leaving:
		return api.NodeDown, n.fault
	case n.phase == inactive:
		return api.NodeInactive, ""
	}
	return api.NodeInactive, string(n.phase)
}

// slots is the node's number of slots, or 0 if that is not known yet.
func (n *node) slots() int {
	if n.Slots == 0 && n.topology != nil {
		return n.topology.Cores() + n.ExtraSlots
	}
	return n.Slots + n.ExtraSlots
}

func (n *node) recount(h hostfile.Host) {
	if h.Slots > 0 && !h.Bare {
		n.Slots = h.Slots
		n.Soft = false
	}
	if h.Adjust != 0 {
		n.Slots = max(1, n.slots()-n.ExtraSlots+h.Adjust)
		n.Soft = false
	}
	if h.MaxSlots > 0 {
		n.MaxSlots = h.MaxSlots
	}
}

func (n *node) properties() []string {
	if n.Promise == nil {
		return nil
	}
	return n.Promise.Properties
}

func (n *node) allFeatures() []string {
	all := slices.Concat(n.properties(), n.features.Active)
	slices.Sort(all)
	return slices.Compact(all)
}
