package state

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/fact"
	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/ras"
	"github.com/goprte/goprte/session"
	"github.com/goprte/goprte/state/internal/queue"
)

// A nodePool is a DVM's nodes and what is known of them. It moves them through their
// life cycle and tells of that, but starts and stops nothing: it only sets changed, for
// the Machine to follow up.
type nodePool struct {
	ras.Pool[*node]
	config *Config
	out    *outbox
	book   *session.Book
	// waiting is told when a node's use changes.
	waiting *queue.Queue[*job, *node]

	topologies topo.Store
	// localReport is that of the controller's daemon, kept for when its node is added.
	localReport *wire.Report
	// nextRank is the rank in R of the next node to join.
	nextRank int
	// changed is set by whatever may alter the nodes that a job is offered, or let deferred work go
	// on, until nextEpoch. epoch counts those times.
	changed bool
	epoch   uint64
	rosters rosters
	// touched are the nodes whose state has changed, until the inventory has seen them.
	touched []*node
	// unasked and asked have the nodes whose devices are unknown, and may have others.
	unasked, asked []*node
}

func (p *nodePool) nextEpoch() {
	p.changed = false
	p.epoch++
	p.rosters = rosters{}
}

// touch notes that a node's state has changed. The reports of new nodes, which may be thousands,
// concern no job before they are all up.
func (p *nodePool) touch(n *node) {
	p.touched = append(p.touched, n)
	isNew := n.phase == joined && !n.expectedBack() && n.absence == nil && !n.changing
	p.changed = p.changed || !isNew
}

func (p *nodePool) move(n *node, on nodeTrigger) {
	for _, t := range nodeLifeCycle {
		if t.from == n.phase && t.on == on {
			n.phase = t.to
			p.touch(n)
			return
		}
	}
	p.out.logf(slog.LevelError, "node %s cannot be %s while %s", n.Name, on, n.phase)
}

func (p *nodePool) add(known ras.Node) *node {
	n := &node{Node: known, pool: p, phase: inactive, rank: p.nextRank}
	if n.Promise != nil {
		n.rank = n.Promise.Rank
		if p.config.Configured {
			n.fixedVpid = wire.Vpid(n.rank + 1)
		}
	}
	p.nextRank = max(p.nextRank, n.rank+1)
	p.Add(n, &n.Node)
	return n
}

// addFirst adds the nodes of the first pool, and returns those to start daemons on.
func (p *nodePool) addFirst(first []ras.Node) (wanted []*node) {
	for _, known := range first {
		n := p.add(known)
		n.permanent = true
		if p.config.Mode == BySite {
			n.phase = down
			n.fault = "its daemon has not reported"
		} else if !n.Inactive {
			wanted = append(wanted, n)
		}
	}
	return wanted
}

// nodeFor returns the node that h names, adding it to the pool if it is new.
func (p *nodePool) nodeFor(h hostfile.Host, acquired string) *node {
	n, found := p.Find(h.Name)
	if !found {
		known := ras.Node{Host: h, Job: acquired}
		isHost := func(name string) bool { return strings.EqualFold(name, h.Name) }
		if slices.ContainsFunc(p.config.LocalNames, isHost) {
			known.Local = true
			known.Aliases = p.config.LocalNames
		}
		n = p.add(known)
		n.transient = true
		n.acquired = acquired
	}
	if h.User != "" || h.Port != 0 {
		n.User, n.Port = h.User, h.Port
	}
	return n
}

func (p *nodePool) remove(n *node) {
	p.Remove(n, &n.Node)
	p.book.Drop(n.Name)
	if n.acquired != "" {
		p.out.do(ReleaseNode{Allocation: n.acquired, Node: n.Name})
	}
}

// settled reports whether no change is at work on any of the named nodes.
func (p *nodePool) settled(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		n, found := p.Find(name)
		return found && !n.settled()
	})
}

// commit puts a node up, because its whole growth has reported.
func (p *nodePool) commit(n *node) {
	n.growth = nil
	n.transient = false
	n.fault = ""
	p.move(n, committed)
	p.expectSurvey(n)
	p.out.emit(api.Event{Type: api.EventNodeUp, Node: n.Name})
	p.featuresSet(n, n.features, "") // It may be back from a reboot.
}

// detach parts a node from its daemon, which is gone, and from its changes.
func (p *nodePool) detach(n *node) {
	if n.daemon != nil {
		n.daemon.Node = nil
	}
	p.topologies.Release(n.stored)
	n.daemon, n.growth, n.departure, n.stored = nil, nil, nil, nil
	p.move(n, vanished)
}

// left tidies up after a node that was told to leave. That is no news if its growth
// was rolled back.
func (p *nodePool) left(n *node, rolledBack bool) {
	p.book.Drop(n.Name)
	p.abandonFeatures(n, "it left the DVM")
	n.fault = ""
	if !rolledBack {
		p.out.emit(api.Event{Type: api.EventNodeLeft, Node: n.Name})
	}
}

// wentDown records why a node has no daemon, and reports whether to try to start another.
func (p *nodePool) wentDown(n *node, cause string, wasUp bool, now time.Time) (retry bool) {
	rebooting := now.Before(n.bootBy)
	if rebooting {
		n.fault = "it is rebooting to change its features"
	} else {
		n.fault = cause
		p.abandonFeatures(n, cause)
	}
	if wasUp {
		p.out.emit(api.Event{Type: api.EventNodeDown, Node: n.Name, Message: n.fault})
		if p.config.Settings.Purpose == wire.Persistent && !rebooting {
			p.out.logf(slog.LevelWarn, "lost node %s: %s", n.Name, cause)
		}
	}
	return p.config.Mode == Launched && (rebooting || n.expectedBack() || p.config.Rejoin > 0 && n.absence != nil)
}

// learn takes in what a node's daemon found. A later report replaces an earlier.
func (p *nodePool) learn(n *node, report *wire.Report) {
	stored, err := p.topologies.Intern(report.Topology)
	p.topologies.Release(n.stored)
	n.stored, n.topology = stored, stored
	n.features = report.Features
	if n.phase != starting { // It is otherwise about to be moved.
		p.touch(n)
	}
	if report.Host != "" {
		p.Alias(n, &n.Node, report.Host)
	}
	if report.Described && stored != nil {
		n.Assumed, n.AssumedDevices = stored, report.Devices
	}
	if n.Assumed != nil {
		n.topology = n.Assumed
		if n.daemon != nil {
			p.out.send(n.daemon.Vpid, &wire.Assume{Devices: n.AssumedDevices})
		}
	}
	n.grant = report.Grant
	n.memory = report.Memory
	n.setDevices(report.Devices)
	n.unsurveyed = report.Unsurveyed && n.Assumed == nil
	n.surveying = false
	p.expectSurvey(n)
	switch {
	case report.Fault != "":
		p.drainNode(n, report.Fault)
	case n.topology == nil:
		p.drainNode(n, "its topology cannot be read: "+err.Error())
	case n.Promise != nil:
		p.verify(n)
	}
	if n.Slots == 0 && n.topology != nil {
		n.Slots = p.config.slotsOf(n.topology)
	}
}

// verify drains a node that has less than R promises, and confines one that has
// more to the cores that were promised.
func (p *nodePool) verify(n *node) {
	promise := *n.Promise
	gpus := n.gpusFound
	if n.OnlyGPUs != nil || !p.config.Configured && gpus == len(promise.GPUs) {
		// R keeps the numbers of the whole node, but we are left with only our own GPUs.
		promise.GPUs = idset.First(len(promise.GPUs))
		gpus = len(n.gpus())
	}
	if err := promise.Verify(n.topology.Cores(), gpus); err != nil {
		p.drainNode(n, err.Error())
		return
	}
	if cores := n.topology.Objects(topo.Core); p.config.Configured && len(n.Promise.Cores) < len(cores) {
		var promised cpuset.Set
		for _, core := range n.Promise.Cores {
			if core < len(cores) {
				promised = promised.Union(cores[core].CPUs)
			}
		}
		n.topology = n.topology.Restrict(promised)
	}
}

func (p *nodePool) drainNode(n *node, reason string) {
	n.drained = reason
	n.sick = false
	p.touch(n)
	p.out.note(fact.Fact{Drained: &fact.Drained{Node: n.Name, Reason: reason}})
	p.out.emit(api.Event{Type: api.EventNodeDrained, Node: n.Name, Message: reason})
}

func (p *nodePool) undrainNode(n *node, reason string) {
	n.drained = ""
	n.sick = false
	n.strikes = 0
	p.touch(n)
	p.out.note(fact.Fact{Drained: &fact.Drained{Node: n.Name}})
	p.out.emit(api.Event{Type: api.EventNodeUndrained, Node: n.Name, Message: reason})
}

// drain serves a request to drain nodes, or to undo that.
func (p *nodePool) drain(c *call, r *wire.Drain) *api.Error {
	nodes, err := p.named(r.Hosts)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.Excluded {
			return api.Errorf(api.CodeInvalid, "node %s is excluded, and runs no jobs in any case", n.Name).WithNode(n.Name)
		}
	}
	for _, n := range nodes {
		switch {
		case !r.Undo && r.Reason == "":
			p.drainNode(n, "drained on request")
		case !r.Undo:
			p.drainNode(n, r.Reason)
		case n.drained != "":
			p.undrainNode(n, "")
		}
	}
	p.out.finish(c, nil)
	return nil
}
