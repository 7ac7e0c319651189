package place

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// prepare checks that a node has what the policy speaks of.
func (a *app) prepare(s *nodeState) error {
	needsTopology := a.pe > 0 || a.peList != nil || a.by == byRankfile || a.by == byDevice || len(a.seqCPUs) > 0 ||
		a.ppr > 0 && a.level != topo.Machine || a.bind.to == toObject && !a.bind.ifSupported
	switch {
	case s.Topo == nil && needsTopology:
		return noRoom("the hardware of %s is not known; describe it with --topology", s.Name)
	case s.Topo == nil:
		return nil
	case a.smtError != nil && s.Topo.Threads() > s.Topo.Cores():
		return a.smtError
	case a.by == byObject && len(s.Topo.Objects(a.level)) == 0 &&
		(!a.bind.ifSupported || a.bind.level != a.level || a.ppr > 0):
		return noRoom("%s has no %s to map to or bind to; --display topo shows what it has", s.Name, a.level)
	case a.bind.to == toObject && len(s.Topo.Objects(a.bind.level)) == 0 && !a.bind.ifSupported:
		return noRoom("%s has no %s to bind to; add the qualifier if-supported to run unbound there", s.Name, a.bind.level)
	case len(s.Topo.Objects(a.rankLevel)) == 0 && (a.by != byObject || a.level != a.rankLevel):
		return noRoom("%s has no %s to rank by; --display topo shows what it has", s.Name, a.rankLevel)
	}
	s.wide = a.pe > 1 && !slices.ContainsFunc(s.Topo.Objects(topo.Package), func(o topo.Object) bool {
		return cpusIn(s.Topo, &o, a.cpu()) >= a.pe
	})
	switch {
	case a.by == byDevice:
		return a.groupDevices(s)
	case a.peList != nil:
		return a.checkPEList(s)
	}
	return nil
}

// binds reports whether the app's ranks get CPUs at s.
func (a *app) binds(s *nodeState) bool {
	switch {
	case s.Topo == nil || a.bind.to == toNone:
		return false
	case a.orte && a.by == bySeq && !s.Local && a.bindsByDefault(): // ORTE binds a sequence only on its own node
		return false
	case a.bind.to == toObject:
		return len(s.Topo.Objects(a.bind.level)) > 0
	}
	return !s.overloaded || !a.bindsByDefault()
}

// take places one rank at s, on the next object that has room, and reports
// whether it could. With again, devices may be given out a second time.
func (a *app) take(s *nodeState, again bool) bool {
	objects := 1
	switch {
	case a.err != nil:
		return false
	case a.peList != nil:
		return a.takeListed(s)
	case a.by == byDevice:
		return a.takeDevices(s, again)
	case a.by == byObject && s.Topo != nil:
		objects = max(1, len(s.Topo.Objects(a.level)))
	}
	if a.orte {
		s.cursor = s.ranks // one round of the objects for all apps
	}
	object := s.cursor % objects
	if !a.binds(s) {
		s.cursor++
		return a.commit(s, object, Rank{})
	}
	if a.takeAsORTE(s, object) {
		return true
	}
	best := cpuChoice{cost: impossible}
	for i := 0; i < objects && best.cost != 0; i++ {
		next := (s.cursor + i) % objects
		if o := a.bestCPUIn(s, a.mapped(s, next)); o.cost < best.cost {
			best, object = o, next
		}
	}
	s.cursor = object + 1
	return a.accept(s, object, best)
}

// takeOn places one rank on a given object or group of devices.
func (a *app) takeOn(s *nodeState, object int) bool {
	switch {
	case a.peList != nil:
		return a.takeListed(s)
	case !a.binds(s):
		return a.commit(s, object, Rank{})
	}
	return a.takeAsORTE(s, object) || a.accept(s, object, a.bestCPUIn(s, a.mapped(s, object)))
}

// mapped returns the object of a given index that ranks are mapped to.
func (a *app) mapped(s *nodeState, object int) *topo.Object {
	switch a.by {
	case byObject:
		return &s.Topo.Objects(a.level)[object]
	case byDevice:
		return s.groups[object].locality
	}
	return &s.Topo.Objects(topo.Machine)[0]
}

// patternObjects lists what ppr fills at s, those that other jobs use last.
func (a *app) patternObjects(s *nodeState) []int {
	n := 1
	switch {
	case a.err != nil:
		return nil
	case a.by == byDevice:
		if n = len(s.groups); n == 0 {
			a.obstacle = func() string { return a.deviceShortage(s) }
		}
	case s.Topo != nil:
		n = len(s.Topo.Objects(a.level))
	}
	objects := make([]int, n)
	for i := range objects {
		objects[i] = i
	}
	if a.by == byObject && n > 1 && !s.Load.idle() && a.wanted() < n*a.ppr {
		load := func(i int) int32 { return s.Load.on(a.mapped(s, i).CPUs).held }
		slices.SortStableFunc(objects, func(i, k int) int { return cmp.Compare(load(i), load(k)) })
	}
	return objects
}

// A cost orders the places that a rank could go to. Its fields, from the one
// that matters most, count: this job's ranks on the CPU; those on the object to
// be bound to, once it is full; other jobs' ranks on the CPU; and whether other
// jobs may run on that object at all.
type cost uint64

const (
	ownShift     = 42
	objectShift  = 22
	foreignShift = 1
	fieldMax     = 1<<20 - 1

	impossible cost = math.MaxUint64
)

func field(n int32, shift int) cost { return cost(min(n, fieldMax)) << shift }

func (c cost) overloads() bool { return c>>objectShift != 0 }
func (c cost) shares() bool    { return c>>foreignShift&fieldMax != 0 }

// A cpuChoice is the best place for a rank within one object.
type cpuChoice struct {
	cost       cost
	cpus, held cpuset.Set
}

// price returns the cost of one CPU.
func (s *nodeState) price(cpu *topo.Object) (c cost) {
	if s.held != nil {
		c = field(slices.Max(s.held[cpu.First:cpu.End]), ownShift)
	}
	if !s.Load.idle() {
		load := s.Load.on(cpu.CPUs)
		c |= field(load.held, foreignShift) | cost(min(load.bound, 1))
	}
	return c
}

// target returns the level that the app binds to, when that is not a number of CPUs.
func (a *app) target() topo.Level {
	switch {
	case a.bind.to == toObject:
		return a.bind.level
	case a.by == byDevice:
		return topo.Machine // which, within the locality, is all of it
	case a.by == byObject && a.level != topo.Machine && (a.ppr == 0 || !a.orte):
		return a.level
	case a.by == bySeq && !a.orte || a.small():
		return a.cpu()
	}
	return topo.NUMA
}

// bestCPUIn finds the cheapest CPU within an object, and the object around it to bind to.
func (a *app) bestCPUIn(s *nodeState, within *topo.Object) cpuChoice {
	if a.pe > 0 {
		return a.bestCPUsIn(s, within)
	}
	best := cpuChoice{cost: impossible}
	level := a.target()
	cpuLevel := a.cpu()
	first := within.First
	if s.full < within.End && a.bind.limit == 0 {
		first = max(first, s.full) // what is passed over costs more than the thread at s.full
	}
	for first < within.End && best.cost != 0 {
		target := s.Topo.Above(level, first)
		if target == nil {
			first++
			continue
		}
		if target.End-target.First > within.End-within.First && !a.orte {
			target = within
		}
		var surcharge cost
		if !s.Load.idle() && s.Load.on(target.CPUs).bound > 0 {
			surcharge = 1
		}
		ranks := int32(-1) // counted only if it matters
		for first < target.End && best.cost != 0 {
			cpu := s.Topo.Above(cpuLevel, first)
			c := s.price(cpu) | surcharge
			if c.overloads() || a.bind.limit > 0 {
				if ranks < 0 {
					ranks = s.ranksOn(target, cpuLevel)
				}
				if c.overloads() || int(ranks) >= a.bind.limit {
					c |= field(ranks, objectShift)
				}
			}
			if c < best.cost {
				best = cpuChoice{c, target.CPUs, cpu.CPUs}
			}
			first = cpu.End
		}
	}
	return best
}

// ranksOn counts this job's ranks that are counted against CPUs of an object.
func (s *nodeState) ranksOn(o *topo.Object, cpu topo.Level) (n int32) {
	for i := o.First; i < o.End && s.held != nil; i = s.Topo.Above(cpu, i).End {
		n += s.held[i]
	}
	return n
}

type pricedCPU struct {
	*topo.Object
	cost cost
}

// A run is consecutive threads of a topology, by logical index.
type run struct {
	topology   *topo.Topology
	first, end int
}

// bestCPUsIn finds the cheapest PE CPUs that are within an object and within one package,
// unless none can hold that many or they may straddle.
func (a *app) bestCPUsIn(s *nodeState, within *topo.Object) cpuChoice {
	best := a.bestCPUsInOne(s, within, topo.Package)
	if (s.wide || a.straddle) && best.cost != 0 {
		if across := a.bestCPUsInOne(s, within, topo.Machine); across.cost < best.cost {
			return across
		}
	}
	return best
}

// bestCPUsInOne finds the cheapest PE CPUs that are within an object and within one of a level.
func (a *app) bestCPUsInOne(s *nodeState, within *topo.Object, level topo.Level) cpuChoice {
	best := cpuChoice{cost: impossible}
	cpuLevel := a.cpu()
	for first := within.First; first < within.End && best.cost != 0; {
		end := min(within.End, s.Topo.Above(level, first).End)
		cpus := a.scratch[:0]
		free := 0
		for first < end && free < a.pe {
			cpu := s.Topo.Above(cpuLevel, first)
			c := s.price(cpu)
			if c == 0 {
				free++
			}
			cpus = append(cpus, pricedCPU{cpu, c})
			first = cpu.End
		}
		first = end
		a.scratch = cpus
		if len(cpus) < a.pe {
			continue
		}
		if free == a.pe {
			cpus = slices.DeleteFunc(cpus, func(c pricedCPU) bool { return c.cost != 0 })
		} else {
			slices.SortStableFunc(cpus, func(c, d pricedCPU) int { return cmp.Compare(c.cost, d.cost) })
		}
		if c := cpus[a.pe-1].cost; c < best.cost {
			set := a.union(s.Topo, cpus[:a.pe])
			best = cpuChoice{c, set, set}
		}
	}
	return best
}

// union joins CPUs. Like nodes get the same runs of them, so those are made only once.
func (j *job) union(t *topo.Topology, cpus []pricedCPU) cpuset.Set {
	r := run{t, cpus[0].First, cpus[0].First}
	for _, c := range cpus {
		if c.First != r.end {
			r = run{}
			break
		}
		r.end = c.End
	}
	set := j.runs[r]
	if set != nil {
		return set
	}
	for _, c := range cpus {
		set = set.Union(c.CPUs)
	}
	if r.topology != nil {
		if j.runs == nil {
			j.runs = map[run]cpuset.Set{}
		}
		j.runs[r] = set
	}
	return set
}

// accept takes a choice of CPUs if the policy allows what it costs.
func (a *app) accept(s *nodeState, object int, o cpuChoice) bool {
	switch {
	case o.cost == impossible:
		a.obstacle = func() string { return a.tooSmall(s) }
		return false
	case a.pe > 0 && a.avoidSharing && o.cost.shares():
		a.obstacle = func() string {
			return fmt.Sprintf("other jobs hold the %ss of %s that PE=%d needs", a.cpu(), s.Name, a.pe)
		}
		return false
	case !o.cost.overloads() || a.bind.overload:
	case a.bind.to == toDefault && a.by == byDevice && a.pe == 0: // staying near the device matters more
	case a.mayUnbind(s):
		s.overloaded = true
	default:
		a.obstacle = func() string { return a.outOfCPUs(s) }
		return false
	}
	return a.commit(s, object, Rank{CPUs: o.cpus, Held: o.held})
}

// mayUnbind reports whether a node that is out of CPUs takes a rank all the
// same, at the price of its default bindings.
func (a *app) mayUnbind(s *nodeState) bool {
	switch {
	case !a.bindsByDefault():
		return false
	case a.pe > 0: // the next node's CPUs come first
		return a.oversubscribe == yes && (a.excess || a.ppr > 0)
	case a.ppr > 0 && a.level != topo.Machine && !a.orte: // the pattern itself overfills an object
		return a.mayExceed(&s.Node)
	}
	return true
}

func (a *app) tooSmall(s *nodeState) string {
	switch {
	case a.pe == 0:
		return fmt.Sprintf("a %s of %s has no %s to bind to", a.level, s.Name, a.target())
	case a.by == byDevice:
		return fmt.Sprintf("fewer than PE=%d %ss are local to a device of %s; lower PE", a.pe, a.cpu(), s.Name)
	case a.by == byObject && a.level != topo.Machine:
		return fmt.Sprintf("a %s of %s has fewer than PE=%d %ss; lower PE, or map by a larger object or by slot",
			a.level, s.Name, a.pe, a.cpu())
	}
	return fmt.Sprintf("%s has fewer than PE=%d %ss; lower PE, or use --bind-to none in its place", s.Name, a.pe, a.cpu())
}

func (a *app) outOfCPUs(s *nodeState) string {
	has := plural(len(s.Topo.Objects(a.cpu())), a.cpu().String())
	switch {
	case a.bind.limit > 0:
		return fmt.Sprintf("every %s of %s is full or at limit=%d; raise the limit or add overload-allowed",
			a.target(), s.Name, a.bind.limit)
	case a.pe > 0:
		return fmt.Sprintf("%s (%s) has no PE=%d free ones left where a rank is mapped; "+
			"lower PE or -n, or add --bind-to %s:overload-allowed", s.Name, has, a.pe, a.cpu())
	}
	return fmt.Sprintf("%s (%s) has no free one left where a rank is mapped; "+
		"use --bind-to %s:overload-allowed or --bind-to none", s.Name, has, a.target())
}

// commit adds a rank at s, unless the node is at its hard limit.
func (a *app) commit(s *nodeState, object int, r Rank) bool {
	if s.count >= s.most || s.MaxSlots > 0 && s.Used+s.ranks >= s.MaxSlots {
		a.obstacle = func() string {
			return fmt.Sprintf("%s is at its max_slots=%d, which not even --oversubscribe passes",
				s.Name, min(s.most, cmp.Or(s.MaxSlots, unlimited)))
		}
		return false
	}
	if len(a.Ranks) == MaxRanks {
		a.err = tooLarge()
		return false
	}
	r.App, r.Node = a.index, s.index
	if a.by == byDevice {
		r.Devices = s.groups[object].devices
	}
	s.count++
	s.add(r, 1)
	a.Ranks = append(a.Ranks, r)
	a.keys = append(a.keys, key{node: int32(s.order), object: int32(object)})
	return true
}

// removeRanks takes back the app's ranks at s, which are the last that it placed.
func (a *app) removeRanks(s *nodeState) {
	kept := len(a.Ranks) - s.count
	for _, r := range a.Ranks[kept:] {
		s.add(r, -1)
	}
	a.Ranks = a.Ranks[:kept]
	a.keys = a.keys[:kept-a.first]
	s.count = 0
	s.full = 0
}

func (s *nodeState) add(r Rank, n int32) {
	s.ranks += int(n)
	for i := range r.Devices {
		if s.devices == nil {
			s.devices = map[string]int32{}
		}
		s.devices[r.Devices[i].OSName] += n
	}
	if r.Held == nil {
		return
	}
	if s.held == nil {
		s.held = make([]int32, s.Topo.Threads())
	}
	for c := range r.Held.All() {
		s.held[s.Topo.IndexOf(topo.Thread, c)] += n
	}
	for s.full < len(s.held) && s.held[s.full] > 0 {
		s.full++
	}
}

// takeLine places the rank of a rankfile's line.
func (a *app) takeLine(s *nodeState, line *rankLine) bool {
	if a.err != nil {
		return false
	}
	var cpus cpuset.Set
	if cpus, a.err = line.cpusOn(&s.Node, a.cpu()); a.err != nil {
		return false
	}
	if !a.binds(s) {
		cpus = nil
	}
	return a.commit(s, 0, Rank{CPUs: cpus, Held: cpus})
}
