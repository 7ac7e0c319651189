package place

import "github.com/goprte/goprte/internal/resource/topo"

// A key says where a rank was placed, for numbering.
type key struct {
	node, object int32 // positions in the app's order
	round        int32
}

// number puts the app's ranks, which are in the order placed, in the order of
// --rank-by. Each order is a few stable counting sorts, the least significant first.
func (a *app) number() {
	keys := a.keys
	if len(keys) < 2 {
		return
	}
	order := make([]int32, len(keys))
	for i := range order {
		order[i] = int32(i)
	}
	inBlocks := a.spec.PerNode > 0 && a.spec.Policy.over(a.req.Apps[0].Policy).rank == rankDefault
	if a.rankLevel != topo.Machine && !inBlocks {
		permute(a.Ranks[a.first:], a.numberByObject(order))
		return
	}
	rank := a.rank
	block := int32(1)
	if inBlocks {
		rank, block = rankNode, int32(a.spec.PerNode)
	}
	if rank == rankFill || rank == rankSpan {
		order = sortBy(order, func(i int32) int32 { return keys[i].object })
	}
	order = sortBy(order, func(i int32) int32 { return keys[i].node })
	if rank == rankNode || rank == rankSpan {
		var nth int32 // on its node, or on its object
		for at, i := range order[1:] {
			prev := keys[order[at]]
			nth++
			if prev.node != keys[i].node || rank == rankSpan && prev.object != keys[i].object {
				nth = 0
			}
			keys[i].round = nth / block
		}
		order = sortBy(order, func(i int32) int32 { return keys[i].round })
	}
	permute(a.Ranks[a.first:], order)
}

func sortBy(items []int32, key func(int32) int32) []int32 {
	most := int32(0)
	sorted := true
	for _, i := range items {
		k := key(i)
		sorted = sorted && k >= most
		most = max(most, k)
	}
	if sorted {
		return items
	}
	starts := make([]int32, most+2)
	for _, i := range items {
		starts[key(i)+1]++
	}
	for k := range most {
		starts[k+1] += starts[k]
	}
	out := make([]int32, len(items))
	for _, i := range items {
		k := key(i)
		out[starts[k]] = i
		starts[k]++
	}
	return out
}

// permute moves ranks[order[i]] to ranks[i] in place, using order up.
func permute(ranks []Rank, order []int32) {
	for start := range order {
		if int(order[start]) == start {
			continue
		}
		first := ranks[start]
		at := start
		for from := int(order[at]); from != start; at, from = from, int(order[from]) {
			ranks[at], order[at] = ranks[from], int32(at)
		}
		ranks[at], order[at] = first, int32(at)
	}
}
