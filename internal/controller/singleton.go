package controller

import (
	"slices"

	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/ras"
)

// seatSingleton gives this host a slot for the program that has started the DVM, so
// that all that the user has named or was granted are left for what it spawns. A host
// that is not among those runs nothing else.
func (s *setup) seatSingleton(nodes []ras.Node) []ras.Node {
	local := slices.IndexFunc(nodes, func(n ras.Node) bool { return n.Local })
	switch {
	case local < 0:
		nodes = s.findLocal(append(nodes, ras.Node{Host: hostfile.Host{Name: s.host, Slots: 1, MaxSlots: 1}}))
		local = len(nodes) - 1
	case nodes[local].Inactive:
		nodes[local].Inactive = false
		nodes[local].Slots = 1
		nodes[local].MaxSlots = 1
	default:
		nodes[local].ExtraSlots = 1
	}
	// libpmix finds its neighbours by the node's name. Were the program not to find those
	// that it spawns, they would wait for it in shared memory, and it for them elsewhere.
	if s.OwnNode != "" {
		n := &nodes[local]
		n.Aliases = append(slices.Clip(n.Aliases), n.Name)
		n.Name = s.OwnNode
	}
	return nodes
}
