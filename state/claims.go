package state

import (
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/transport/wire"
)

// Daemons claim their ranks' cores against the user's other runs, of which a controller
// knows nothing, and move the ranks whose CPUs nobody chose. Waiting for that would cost
// each launch a round trip, so a job waits only if its map is to be shown.

// A claimRule is how a node's daemon is to claim the cores of a job's ranks.
type claimRule struct {
	// openings has one for each app, or none if no rank may move.
	openings []place.Opening
	// leeway has the CPUs to which ranks may move, or none if nothing is claimed.
	leeway []uint64
}

// openings says which of a job's apps leave their CPUs to us.
func (j *job) openings(f *fit) []place.Opening {
	if f.dictated {
		return nil
	}
	openings := make([]place.Opening, len(j.request.Apps))
	for i := range openings {
		openings[i] = j.request.Opening(i)
	}
	return openings
}

// leeway returns the CPUs among which a node's ranks claim theirs. It is nil if they
// claim none, as where the hardware is only described.
func (c *Config) leeway(n *node) []uint64 {
	if !c.ClaimCores || c.Settings.SysfsRoot != "" || n.Assumed != nil || n.topology == nil {
		return nil
	}
	return n.topology.CPUs()
}

func (rule claimRule) binding(r place.Rank) wire.Binding {
	b := wire.Binding{CPUs: r.CPUs}
	if rule.leeway == nil || r.Held == nil {
		return b
	}
	b.Held = r.Held
	if rule.openings != nil && rule.openings[r.App].Open {
		b.Leeway = rule.leeway
		b.CountsThreads = rule.openings[r.App].Threads
	}
	return b
}

// rebind counts a share's ranks against the CPUs that its daemon gave them.
func (s *share) rebind(bindings []wire.Binding) {
	counted := s.slots > 0
	for i := range s.placement {
		rank := &s.placement[i]
		if counted {
			s.node.load.Remove(*rank)
		}
		rank.CPUs, rank.Held = bindings[i].CPUs, bindings[i].Held
		if counted {
			s.node.load.Add(*rank)
		}
	}
	s.node.useChanged()
}
