package state

import (
	"net/netip"
	"slices"
)

// masterAddress picks the address of rank 0's node by which the job's other nodes are likeliest
// to reach it. networks has each node's addresses with their prefixes, rank 0's first.
//
// That is the one on a network with the most of them, and then the earliest. One that another
// node has too is a private bridge, such as Docker's, and comes last.
func masterAddress(networks [][]netip.Prefix) string {
	best, bestScore := "127.0.0.1", -1
	if len(networks) == 1 {
		return best
	}
	for _, ours := range networks[0] {
		score := 1
		for _, theirs := range networks[1:] {
			if slices.ContainsFunc(theirs, func(p netip.Prefix) bool { return p.Addr() == ours.Addr() }) {
				score = 0
				break
			}
			if slices.ContainsFunc(theirs, func(p netip.Prefix) bool { return ours.Contains(p.Addr()) }) {
				score++
			}
		}
		if score > bestScore {
			best, bestScore = ours.Addr().String(), score
		}
	}
	return best
}

// parseNetworks leaves out what is no prefix.
func parseNetworks(texts []string) (prefixes []netip.Prefix) {
	for _, text := range texts {
		if p, err := netip.ParsePrefix(text); err == nil {
			prefixes = append(prefixes, p)
		}
	}
	return prefixes
}
