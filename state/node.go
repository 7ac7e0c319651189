package state

import (
	"log/slog"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/ras"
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
	phase nodePhase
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
	// drained is why it takes no jobs, and fault why it is down.
	drained, fault string
	retry          *timer

	// stored is its reference in the Machine's store, and topology what jobs are
	// placed on.
	stored, topology *topo.Topology
	devices          []topo.Device
	// unsurveyed is set while its devices are unknown, and surveying once its
	// daemon has been asked for them.
	unsurveyed, surveying bool
	used                  int
	load                  place.Load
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

func (m *Machine) moveNode(n *node, on nodeTrigger) {
	for _, t := range nodeLifeCycle {
		if t.from == n.phase && t.on == on {
			n.phase, m.nodesChanged = t.to, true
			return
		}
	}
	m.logf(slog.LevelError, "node %s cannot be %s while %s", n.Name, on, n.phase)
}

func (m *Machine) addNode(known ras.Node) *node {
	n := &node{Node: known, phase: inactive, rank: m.nextRank}
	if n.Promise != nil {
		n.rank = n.Promise.Rank
	}
	m.nextRank = max(m.nextRank, n.rank+1)
	m.pool.Add(n, &n.Node)
	return n
}

func (m *Machine) removeNode(n *node) {
	m.pool.Remove(n, &n.Node)
	m.book.Drop(n.Name)
	if n.acquired != "" {
		m.do(ReleaseNode{Allocation: n.acquired, Node: n.Name})
	}
}

// settled reports whether no change is at work on the node.
func (n *node) settled() bool { return n.phase == inactive || n.phase == up || n.phase == down }

// usable reports whether the node takes jobs.
func (n *node) usable() bool { return n.phase == up && n.drained == "" && !n.Excluded && !n.changing }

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
		return n.topology.Cores()
	}
	return n.Slots
}

func (n *node) properties() []string {
	if n.Promise == nil {
		return nil
	}
	return n.Promise.Properties
}

// learn takes in what a node's daemon found. A later report replaces an earlier.
func (m *Machine) learn(n *node, report *wire.Report) {
	stored, err := m.topologies.Intern(report.Topology)
	m.topologies.Release(n.stored)
	n.stored, n.topology, n.features, m.nodesChanged = stored, stored, report.Features, true
	if n.Assumed != nil {
		if n.topology = n.Assumed; n.daemon != nil {
			m.send(n.daemon.Vpid, &wire.Assume{Devices: n.AssumedDevices})
		}
	}
	m.setDevices(n, report.Devices)
	n.unsurveyed, n.surveying = report.Unsurveyed && n.Assumed == nil, false
	switch {
	case report.Fault != "":
		m.drainNode(n, report.Fault)
	case n.topology == nil:
		m.drainNode(n, "its topology cannot be read: "+err.Error())
	case n.Promise != nil:
		m.verify(n)
	}
	if n.Slots == 0 && n.topology != nil && m.SlotsOf != nil {
		n.Slots = m.SlotsOf(n.topology)
	}
}

// verify drains a node that has less than R promises, and confines one that has
// more to the cores that were promised.
func (m *Machine) verify(n *node) {
	promise := *n.Promise
	if n.OnlyGPUs != nil {
		// R keeps the parent's numbers, but the node is left with only these GPUs.
		promise.GPUs = idset.First(len(promise.GPUs))
	}
	if err := promise.Verify(n.topology.Cores(), len(n.gpus())); err != nil {
		m.drainNode(n, err.Error())
		return
	}
	if cores := n.topology.Objects(topo.Core); m.Configured && len(n.Promise.Cores) < len(cores) {
		var promised cpuset.Set
		for _, core := range n.Promise.Cores {
			if core < len(cores) {
				promised = promised.Union(cores[core].CPUs)
			}
		}
		n.topology = n.topology.Restrict(promised)
	}
}

func (m *Machine) drainNode(n *node, reason string) {
	n.drained, m.nodesChanged = reason, true
	m.emit(api.Event{Type: api.EventNodeDrained, Node: n.Name, Message: reason})
}

func (m *Machine) drain(c *call, r *wire.Drain) *api.Error {
	nodes, err := m.named(r.Hosts)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.Excluded {
			return api.Errorf(api.CodeInvalid, "node %s is excluded, and runs no jobs in any case", n.Name)
		}
	}
	for _, n := range nodes {
		switch {
		case !r.Undo && r.Reason == "":
			m.drainNode(n, "drained on request")
		case !r.Undo:
			m.drainNode(n, r.Reason)
		case n.drained != "":
			n.drained, m.nodesChanged = "", true
			m.emit(api.Event{Type: api.EventNodeUndrained, Node: n.Name})
		}
	}
	m.finish(c, nil)
	return nil
}

// vacate deals with a node whose daemon is gone: its jobs lose their ranks
// there, and the change that it was part of goes on without it.
func (m *Machine) vacate(n *node, cause string) {
	was, growth, departure := n.phase, n.growth, n.departure
	if n.daemon != nil {
		n.daemon.node = nil
	}
	m.topologies.Release(n.stored)
	n.daemon, n.growth, n.departure, n.stored = nil, nil, nil, nil
	m.moveNode(n, vanished)
	for _, s := range slices.Clone(n.shares) {
		m.shareLost(s, cause)
	}
	if was == leaving {
		m.book.Drop(n.Name)
		m.abandonFeatures(n, "it left the DVM")
		if n.fault = ""; departure == nil || departure.failure == nil {
			m.emit(api.Event{Type: api.EventNodeLeft, Node: n.Name})
		}
	} else {
		m.nodeDown(n, cause, was == up)
	}
	if n.transient {
		m.removeNode(n)
	}
	if growth != nil {
		m.growthLost(growth, n, was, cause)
	}
	m.progress(departure)
}

// retryInterval is the time between tries to start the daemon of a node that is
// expected back.
const retryInterval = 2 * time.Second

func (m *Machine) nodeDown(n *node, cause string, wasUp bool) {
	rebooting := m.now.Before(n.bootBy)
	if n.fault = cause; rebooting {
		n.fault = "it is rebooting to change its features"
	} else {
		m.abandonFeatures(n, cause)
	}
	if wasUp {
		m.emit(api.Event{Type: api.EventNodeDown, Node: n.Name, Message: n.fault})
	}
	if m.Mode == Launched && (rebooting || m.expectedBack(n)) {
		n.retry.stop()
		n.retry = m.after(retryInterval, func() {
			if n.phase == down && !m.closing {
				m.startGrowth(&change{nodes: []*node{n}, background: true})
			}
		})
	}
}

// expectedBack reports whether a node belongs to a configured inventory, whose
// nodes have fixed vpids and join whenever they come.
func (m *Machine) expectedBack(n *node) bool { return m.Configured && n.Promise != nil }
