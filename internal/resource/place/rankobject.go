package place

import (
	"slices"

	"github.com/goprte/goprte/internal/resource/topo"
)

// roundObjects reorders one node's ranks for --rank-by an object, and sets their rounds.
// The node's objects of that level take turns, each taking the earliest rank that is
// mapped to something that it overlaps. With fill, each takes all of those at once.
func (a *app) roundObjects(ranks []int32) {
	s := a.states[a.Ranks[a.first+int(ranks[0])].Node]
	if s.Topo == nil {
		return
	}
	waiting := map[int32][]int32{} // by mapped object, in the order placed
	for _, i := range ranks {
		waiting[a.keys[i].object] = append(waiting[a.keys[i].object], i)
	}
	// For each object that takes turns, the mapped objects that it overlaps.
	takers := make([][]int32, len(s.Topo.Objects(a.rankLevel)))
	for _, i := range ranks {
		object := a.keys[i].object
		if waiting[object][0] != i {
			continue
		}
		overlapping := s.overlapping(a.mapped(s, int(object)), a.rankLevel)
		for _, taker := range overlapping {
			takers[taker] = append(takers[taker], object)
		}
		if len(overlapping) == 0 { // A cache may be missing from part of a node.
			takers = append(takers, []int32{object})
		}
	}
	ranks = ranks[:0]
	for round := int32(0); len(takers) > 0; round++ {
		takers = slices.DeleteFunc(takers, func(objects []int32) bool {
			for {
				i, ok := takeEarliest(waiting, objects)
				if !ok {
					return true
				}
				a.keys[i].round = round
				ranks = append(ranks, i)
				if a.rank != rankFill {
					return false
				}
			}
		})
	}
}

// overlapping lists the logical indexes of a level's objects that share a CPU with o.
func (s *nodeState) overlapping(o *topo.Object, level topo.Level) (indexes []int) {
	for _, thread := range s.Topo.Objects(topo.Thread)[o.First:o.End] {
		if i := s.Topo.IndexOf(level, thread.ID); i >= 0 {
			indexes = append(indexes, i)
		}
	}
	return slices.Compact(indexes)
}

// takeEarliest removes the first rank to have been placed on any of the objects.
func takeEarliest(waiting map[int32][]int32, objects []int32) (rank int32, ok bool) {
	var from int32
	for _, object := range objects {
		if queue := waiting[object]; len(queue) > 0 && (!ok || queue[0] < rank) {
			rank, from, ok = queue[0], object, true
		}
	}
	if ok {
		waiting[from] = waiting[from][1:]
	}
	return rank, ok
}

// numberByObject returns order, which is the ranks as placed, in the order of --rank-by an object.
func (a *app) numberByObject(order []int32) []int32 {
	order = sortBy(order, func(i int32) int32 { return a.keys[i].node })
	for first := 0; first < len(order); {
		end := first + 1
		for end < len(order) && a.keys[order[end]].node == a.keys[order[first]].node {
			end++
		}
		a.roundObjects(order[first:end])
		first = end
	}
	if a.rank == rankSpan {
		order = sortBy(order, func(i int32) int32 { return a.keys[i].round })
	}
	return order
}
