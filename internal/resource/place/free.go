package place

import (
	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// A Need is what a rank whose CPUs nobody chose asks of its node.
type Need struct {
	// Count is a number of cores, or with Threads of hardware threads.
	Count   int
	Threads bool
	// Within is where they must lie.
	Within cpuset.Set
	// Around, if set, is the level of the objects around them that the rank is bound to.
	// Otherwise it is bound to just those CPUs.
	Around *topo.Level
}

func (n *Need) level() topo.Level {
	if n.Threads {
		return topo.Thread
	}
	return topo.Core
}

// NeedOf returns what would do as well as the CPUs that a rank has.
func NeedOf(t *topo.Topology, r Rank, within cpuset.Set, threads bool) Need {
	need := Need{Threads: threads, Within: within}
	need.Count = t.Touched(need.level(), r.Held).Count()
	if r.CPUs.Equal(r.Held) {
		return need
	}
	need.Around = new(topo.Machine)
	for level := topo.Package; level <= topo.Core; level++ {
		i := t.IndexOf(level, r.CPUs.First())
		if i >= 0 && t.Objects(level)[i].CPUs.Contains(r.CPUs) {
			*need.Around = level
		}
	}
	return need
}

// FindFree gives each need CPUs of its own, on cores of which no thread is busy. The
// ranks that it returns have only CPUs and Held. It returns nil unless all can be met.
func FindFree(t *topo.Topology, busy cpuset.Set, needs []Need) []Rank {
	free := t.CPUs()
	for _, core := range t.Objects(topo.Core) {
		if core.CPUs.Intersects(busy) {
			free = free.Without(core.CPUs)
		}
	}
	ranks := make([]Rank, len(needs))
	for i, need := range needs {
		held := need.find(t, free.Intersect(need.Within))
		if held == nil {
			return nil
		}
		free = free.Without(held)
		ranks[i] = Rank{CPUs: need.binding(t, held), Held: held}
	}
	return ranks
}

// find takes the first free CPUs that share their memory, else their package, else any.
func (n *Need) find(t *topo.Topology, free cpuset.Set) cpuset.Set {
	for _, level := range [...]topo.Level{topo.NUMA, topo.Package, topo.Machine} {
		for _, o := range t.Objects(level) {
			var found cpuset.Set
			for first, count := o.First, 0; first < o.End; {
				cpu := t.Above(n.level(), first)
				first = cpu.End
				if !free.Intersects(cpu.CPUs) {
					continue
				}
				found = found.Union(cpu.CPUs.Intersect(free))
				count++
				if count == n.Count {
					return found
				}
			}
		}
	}
	return nil
}

func (n *Need) binding(t *topo.Topology, held cpuset.Set) cpuset.Set {
	if n.Around == nil {
		return held
	}
	cpus := held
	for i := range t.Touched(*n.Around, held).All() {
		cpus = cpus.Union(t.Objects(*n.Around)[i].CPUs)
	}
	return cpus.Intersect(n.Within)
}

// An Opening says how far an app leaves the choice of its CPUs to us.
type Opening struct {
	// Open is set if neither it nor any default names a mapping or a binding.
	Open bool
	// Threads is set if it counts hardware threads as CPUs.
	Threads bool
}

// Opening returns that of one of the request's apps.
func (r *Request) Opening(app int) Opening {
	p := r.Apps[app].Policy.over(r.Apps[0].Policy).over(r.Default)
	mapped := r.Deal != nil || p.by != byDefault || p.pe > 0 || p.peList != nil || p.span
	return Opening{Open: !mapped && p.bindsByDefault() && p.bind.limit == 0, Threads: p.CountsThreads()}
}
