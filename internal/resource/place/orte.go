package place

import (
	"cmp"
	"math"
	"slices"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// This file holds the rules of ORTE, Open MPI 4's runtime, where they are not PRRTE's.
// Where ORTE would refuse a job, or other jobs are on a node, PRRTE's rules take over.

// AsORTE returns p with the defaults and the ways of choosing CPUs of Open MPI 4.
func (p Policy) AsORTE() Policy {
	p.orte = true
	return p
}

// withORTEDefaults fills in the defaults that do not depend on the job's size.
func (p Policy) withORTEDefaults() Policy {
	if p.by == byDefault && p.span {
		p.by, p.level = byObject, topo.Package
	}
	p.span = p.span && p.by != bySlot
	switch {
	case p.rank != rankDefault:
	case p.by == byNode:
		p.rank = rankNode
	case p.by == byObject && p.ppr == 0:
		p.rank, p.rankLevel = rankSlot, p.level
	case p.by == byDevice:
		p.rank = rankFill
	default:
		p.rank = rankSlot
	}
	if p.peList != nil && p.pe == 0 {
		p.bind.to = toDefault // the list is the binding, whatever --bind-to says
	}
	return p
}

// settleAsORTE chooses the default mapping, and the size of an app that states none.
func (a *app) settleAsORTE() {
	sizedBySlots := a.perNode > 0 && a.ppr == 0 || a.span || a.ppr > 0 && a.level > topo.Package && a.by == byObject
	if a.spec.Procs == 0 && sizedBySlots {
		a.slotsInAll = 0
		for _, p := range a.candidates() {
			n := a.nodes.At(p.node)
			a.slotsInAll += max(0, min(slotsOf(&n, a.cpu())-n.Used, p.cap))
		}
	}
	if a.by != byDefault {
		return
	}
	a.by, a.level = byObject, topo.NUMA
	if a.small() && a.pe <= 1 {
		a.level = a.cpu()
	}
	for _, p := range a.candidates() {
		if t := a.nodes.At(p.node).Topo; t != nil && a.pe > cpusIn(t, &t.Objects(a.level)[0], a.cpu()) {
			a.by = bySlot
		}
		break
	}
}

// cpusIn counts the objects of level cpu within o.
func cpusIn(t *topo.Topology, o *topo.Object, cpu topo.Level) int {
	threads := t.Objects(topo.Thread)
	return t.IndexOf(cpu, threads[o.End-1].ID) - t.IndexOf(cpu, threads[o.First].ID) + 1
}

// takeAsORTE places a rank that is mapped to a given object, and reports whether ORTE's
// choice of CPUs was to be had.
func (a *app) takeAsORTE(s *nodeState, object int) bool {
	if !a.orte || !s.Load.idle() || a.by == byDevice {
		return false
	}
	within := a.mapped(s, object)
	choice := cpuChoice{cost: impossible}
	if a.pe > 0 {
		choice = a.nextCPUs(s, within)
	} else if target := a.leastBound(s, within, a.target()); target != nil {
		choice = a.bestCPUIn(s, target)
	}
	if choice.cost == impossible || choice.cost.overloads() && !a.bind.overload {
		return false
	}
	return a.accept(s, object, choice)
}

// leastBound returns the first object of a level with the fewest of the job's ranks,
// among those that overlap within. It is nil if none does.
func (a *app) leastBound(s *nodeState, within *topo.Object, level topo.Level) (best *topo.Object) {
	fewest := int32(math.MaxInt32)
	for first := within.First; first < within.End && fewest > 0; {
		o := s.Topo.Above(level, first)
		if o == nil {
			first++
			continue
		}
		if ranks := s.ranksOn(o, a.cpu()); ranks < fewest {
			best, fewest = o, ranks
		}
		first = o.End
	}
	return best
}

// nextCPUs returns PE consecutive CPUs, from the least used of an object. They may run on
// into the next object, or the next package.
func (a *app) nextCPUs(s *nodeState, within *topo.Object) cpuChoice {
	if a.pe > cpusIn(s.Topo, within, a.cpu()) {
		return cpuChoice{cost: impossible}
	}
	var choice cpuChoice
	cpus := a.scratch[:0]
	for first := a.leastBound(s, within, a.cpu()).First; len(cpus) < a.pe; {
		if first == s.Topo.Threads() {
			return cpuChoice{cost: impossible}
		}
		cpu := s.Topo.Above(a.cpu(), first)
		choice.cost = max(choice.cost, s.price(cpu))
		cpus = append(cpus, pricedCPU{Object: cpu})
		first = cpu.End
	}
	a.scratch = cpus
	choice.cpus = a.union(s.Topo, cpus)
	choice.held = choice.cpus
	return choice
}

// mapAsORTE deals the ranks of the mappings whose shares ORTE works out beforehand. It
// leaves to the slots whatever it does not place. A share may be more than a node's
// slots, so long as all the nodes have enough between them.
func (a *app) mapAsORTE() {
	if a.perNode == 0 && !a.span && a.by != byNode || a.wanted() == unlimited {
		return
	}
	var states []*nodeState
	room := 0
	mayExceed := false
	for order, p := range a.candidates() {
		s := a.visit(order, p)
		if s.Used > 0 && a.perNode == 0 {
			return
		}
		if s.room() > 0 || a.mayExceed(&s.Node) {
			states = append(states, s)
		}
		room += s.room()
		mayExceed = mayExceed || a.mayExceed(&s.Node)
	}
	switch exceeds := a.wanted() > room; {
	case a.err != nil || exceeds && !mayExceed:
	case a.perNode > 0:
		a.dealCounts(states)
	case a.by == byNode:
		a.dealEvenly(states, exceeds)
	default:
		a.dealToObjects(states)
	}
}

// give places up to n ranks at s, and reports whether it placed any.
func (a *app) give(s *nodeState, n int) bool {
	before := s.count
	for range min(n, a.wanted()) {
		if !a.take(s, a.shared) {
			break
		}
	}
	return s.count > before
}

// dealCounts gives each node its -npernode. ORTE does not take that for a limit: it goes
// round again or, by slot, fills the nodes.
func (a *app) dealCounts(states []*nodeState) {
	for again := true; again && len(states) > 0 && a.wanted() > 0; again = a.by != bySlot {
		states = keep(states, func(s *nodeState) bool {
			if s.Used > 0 && !a.mayExceed(&s.Node) {
				return a.give(s, min(a.countAt(s), s.room()))
			}
			return a.give(s, a.countAt(s))
		})
	}
}

// dealEvenly divides what is left among the nodes, the first getting any remainder, until
// nothing is. With exceeds, it takes no notice of slots.
func (a *app) dealEvenly(states []*nodeState, exceeds bool) {
	for len(states) > 0 && a.wanted() > 0 {
		each := max(1, a.wanted()/len(states))
		extra := a.wanted() - each*len(states)
		states = keep(states, func(s *nodeState) bool {
			share := each
			if extra > 0 && (exceeds || s.room() > 0) {
				share++
				extra--
			}
			if !exceeds {
				share = min(share, s.room())
			}
			return a.give(s, share)
		})
	}
}

// dealToObjects is SPAN: every object of every node gets as many ranks, and the first
// ones get any remainder.
func (a *app) dealToObjects(states []*nodeState) {
	total := 0
	for _, s := range states {
		total += s.objects(a.level)
	}
	each := a.wanted() / max(total, 1)
	extra := a.wanted() - each*total
	for _, s := range states {
		more := min(extra, s.objects(a.level))
		extra -= more
		a.give(s, each*s.objects(a.level)+more)
	}
}

// objects counts those of a level. A node whose hardware is not known counts as one.
func (s *nodeState) objects(level topo.Level) int {
	if s.Topo == nil {
		return 1
	}
	return cmp.Or(len(s.Topo.Objects(level)), 1)
}

// takeListedAsORTE binds a rank to the whole list of CPUs, however many ranks share it,
// or with ordered to the next hardware thread of the list by the system's numbers.
func (a *app) takeListedAsORTE(s *nodeState) bool {
	cpus := s.Topo.Objects(a.cpu())
	choice := cpuChoice{cpus: s.listed, held: cpus[a.peList[s.ranks%len(a.peList)]].CPUs}
	if a.ordered {
		if s.ranks >= s.listed.Count() && !a.bind.overload {
			return a.listFull(s)
		}
		nth := slices.Collect(s.listed.All())[s.ranks%s.listed.Count()]
		choice.cpus = cpuset.Of(nth)
		choice.held = choice.cpus
	}
	return a.accept(s, 0, choice)
}
