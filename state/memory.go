package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/place"
)

// ranksInMemory returns how many more ranks of an offer the node's memory holds, or -1 if
// memory does not count.
func (n *node) ranksInMemory(offer *nodeOffer) int {
	if offer.memPerRank == 0 || n.memory == 0 {
		return -1
	}
	free := n.memory
	if !offer.idle {
		free -= n.memoryUsed
	}
	return int(max(free, 0) / offer.memPerRank)
}

// overMemory refuses a placement that gives a node more ranks than its memory holds, as a
// rankfile may.
func overMemory(offer *nodeOffer, placed *place.Map) *api.Error {
	if offer.memPerRank == 0 {
		return nil
	}
	counts := map[int]int{}
	for _, r := range placed.Ranks {
		counts[r.Node]++
	}
	for _, i := range slices.Sorted(maps.Keys(counts)) {
		n := offer.nodes[i]
		if room := n.ranksInMemory(offer); room >= 0 && counts[i] > room {
			return api.Errorf(api.CodeNoRoom, "%d ranks would run on one node; %s", counts[i], n.memoryRoom(offer))
		}
	}
	return nil
}

// lackOfMemory adds to a refusal a node whose slots its memory cannot fill, if there is one.
func lackOfMemory(offer *nodeOffer) string {
	if offer.terse {
		return ""
	}
	for _, n := range offer.nodes {
		if room := n.ranksInMemory(offer); room >= 0 && room < n.slots() {
			return "\n" + n.memoryRoom(offer)
		}
	}
	return ""
}

func (n *node) memoryRoom(offer *nodeOffer) string {
	const format = "node %s has %d MiB of memory, which leaves room for %d ranks at a --mem-per-rank of %d MiB"
	return fmt.Sprintf(format, n.Name, n.memory>>20, n.ranksInMemory(offer), offer.memPerRank>>20)
}
