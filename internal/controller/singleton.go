package controller

import (
	"slices"

	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/ras"
)

// seatSingleton gives this host a slot for the program that has started the DVM, so
// that all that the user has named or was granted are left for what it spawns.
func (s *setup) seatSingleton(nodes []ras.Node) []ras.Node {
	local := slices.IndexFunc(nodes, func(n ras.Node) bool { return n.Local })
	switch {
	case local < 0:
		return s.findLocal(append(nodes, ras.Node{Host: hostfile.Host{Name: s.host, Slots: 1}}))
	case nodes[local].Inactive:
		nodes[local].Inactive = false
		nodes[local].Slots = 1
	default:
		nodes[local].ExtraSlots = 1
	}
	return nodes
}
