package place

import "fmt"

// checkPEList finds the CPUs of pe-list at s.
func (a *app) checkPEList(s *nodeState) error {
	cpus := s.Topo.Objects(a.cpu())
	for _, i := range a.peList {
		if i >= len(cpus) {
			return noRoom("pe-list names %s %d, but the last on %s is %d", a.cpu(), i, s.Name, len(cpus)-1)
		}
		s.listed = s.listed.Union(cpus[i].CPUs)
	}
	return nil
}

// takeListed places a rank on the next CPUs of pe-list. The apps of a job share the list.
func (a *app) takeListed(s *nodeState) bool {
	if a.orte && a.pe == 0 {
		return a.takeListedAsORTE(s)
	}
	width := max(a.pe, 1)
	cpus := s.Topo.Objects(a.cpu())
	chunks := len(a.peList) / width
	if chunks == 0 || s.count >= chunks && !a.bind.overload {
		return a.listFull(s)
	}
	best := cpuChoice{cost: impossible}
	for chunk := 0; chunk < chunks && best.cost != 0; chunk++ {
		var o cpuChoice
		for _, i := range a.peList[chunk*width:][:width] {
			o.cost = max(o.cost, s.price(&cpus[i]))
			o.held = o.held.Union(cpus[i].CPUs)
		}
		if o.cost < best.cost {
			best = o
		}
	}
	switch {
	case !a.binds(s):
		return a.commit(s, 0, Rank{})
	case best.cost.overloads() && !a.bind.overload:
		return a.listFull(s)
	case a.ordered || a.pe > 0:
		best.cpus = best.held
	default:
		best.cpus = s.listed
	}
	return a.accept(s, 0, best)
}

func (a *app) listFull(s *nodeState) bool {
	a.obstacle = func() string {
		return fmt.Sprintf("the %s of pe-list on %s are used up; list more, or add --bind-to %s:overload-allowed",
			plural(len(a.peList), "CPU"), s.Name, a.cpu())
	}
	return false
}
