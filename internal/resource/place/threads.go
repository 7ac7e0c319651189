package place

import (
	"maps"
	"slices"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// Widen gives the bound ranks of threaded programs a CPU for each thread, if their apps
// leave that open. threads has a count for each app. On a node that has too few free
// CPUs, all ranks of such apps are unbound. No rank changes its node.
func (m *Map) Widen(req *Request, threads []int, nodes Nodes) {
	openings := make([]Opening, len(req.Apps))
	for i := range openings {
		openings[i] = req.Opening(i)
	}
	byNode := map[int][]*Rank{}
	for i := range m.Ranks {
		if r := &m.Ranks[i]; r.CPUs != nil {
			byNode[r.Node] = append(byNode[r.Node], r)
		}
	}
	tooNarrow := func(r *Rank) bool { return openings[r.App].Open && threads[r.App] > 1 }
	var last widening
	for _, i := range slices.Sorted(maps.Keys(byNode)) {
		ranks := byNode[i]
		if !slices.ContainsFunc(ranks, tooNarrow) {
			continue
		}
		n := nodes.At(i)
		w := widening{topology: n.Topo, busy: n.Load.held()}
		var open []*Rank
		for _, r := range ranks {
			if openings[r.App].Open {
				open = append(open, r)
				w.apps = append(w.apps, r.App)
			} else {
				w.busy = w.busy.Union(r.Held)
			}
		}
		if !w.equals(&last) {
			w.find(open, openings, threads)
			last = w
		}
		for k, r := range open {
			r.CPUs, r.Held = nil, nil
			if last.found != nil {
				r.CPUs, r.Held = last.found[k].CPUs, last.found[k].Held
			}
		}
	}
}

// A widening is Widen's work on one node. Like nodes share one.
type widening struct {
	topology *topo.Topology
	busy     cpuset.Set
	// apps has the app of each rank that is to get CPUs, and found what they get.
	apps  []int
	found []Rank
}

func (w *widening) equals(other *widening) bool {
	return w.topology == other.topology && w.busy.Equal(other.busy) && slices.Equal(w.apps, other.apps)
}

func (w *widening) find(ranks []*Rank, openings []Opening, threads []int) {
	needs := make([]Need, len(ranks))
	for i, r := range ranks {
		needs[i] = NeedOf(w.topology, *r, w.topology.CPUs(), openings[r.App].Threads)
		needs[i].Count = max(needs[i].Count, threads[r.App])
	}
	w.found = FindFree(w.topology, w.busy, needs)
}

// held returns the CPUs that any rank is counted against.
func (l *Load) held() cpuset.Set {
	if l.idle() {
		return nil
	}
	var cpus []int
	for c, load := range l.cpus {
		if load.held > 0 {
			cpus = append(cpus, c)
		}
	}
	return cpuset.Of(cpus...)
}
