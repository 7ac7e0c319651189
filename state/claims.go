package state

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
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

// A heldMap is a job's map, while some of its daemons may yet move ranks.
type heldMap struct {
	news  *api.Map
	notes []string
	// awaited has the shares that have not said where their ranks are.
	awaited map[*share]bool
}

// bound takes in where a share's ranks run. moved is nil if that is as planned.
func (m *Machine) bound(s *share, moved []wire.Binding) {
	if s == nil {
		return
	}
	j := s.job
	if len(moved) == len(s.placement) {
		s.rebind(moved)
		m.roomChanged = true
	}
	held := j.heldMap
	if held == nil || !held.awaited[s] {
		return
	}
	delete(held.awaited, s)
	for local, rank := range s.Ranks() {
		held.news.Ranks[rank].CPUs = s.placement[local].CPUs
	}
	if len(held.awaited) == 0 {
		j.heldMap = nil
		m.tellPlacement(j, held.news, held.notes)
		m.out.sendJob(j, &wire.Proceed{Job: j.id})
	}
}

// holdMap puts off a job's map until its daemons have claimed their cores, and reports
// whether it had to.
func (j *job) holdMap(news *api.Map, notes []string) bool {
	movable := func(set []wire.Binding) bool { return slices.ContainsFunc(set, wire.Binding.Movable) }
	if news == nil || !slices.ContainsFunc(j.launch.Layout.Bindings, movable) {
		return false
	}
	j.launch.AwaitProceed = true
	j.heldMap = &heldMap{news: news, notes: notes, awaited: make(map[*share]bool, len(j.shares))}
	for _, s := range j.shares {
		j.heldMap.awaited[s] = true
	}
	return true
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
}
