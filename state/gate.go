package state

import (
	"net/netip"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A gate keeps a job's ranks from starting until all its daemons have said where they are
// to run. It costs a round trip, so a job has one only if its map is to be shown while daemons
// may yet move ranks, or if its ranks must be told where to meet.
type gate struct {
	// news is the map, or nil.
	news  *api.Map
	notes []string
	// awaited has the index of each share that has yet to say.
	awaited map[*share]int
	// networks has each share's addresses, and port is the one that rank 0's daemon chose.
	networks [][]string
	port     int
}

// closeGate gives a job a gate if it needs one, and reports whether it did.
func (j *job) closeGate(news *api.Map, notes []string) bool {
	movable := func(set []wire.Binding) bool { return slices.ContainsFunc(set, wire.Binding.Movable) }
	if !j.launch.ForTorch() && (news == nil || !slices.ContainsFunc(j.launch.Layout.Bindings, movable)) {
		return false
	}
	j.launch.AwaitProceed = true
	j.gate = &gate{news: news, notes: notes, awaited: map[*share]int{}, networks: make([][]string, len(j.shares))}
	for i, s := range j.shares {
		j.gate.awaited[s] = i
	}
	return true
}

// bound takes in where a share's ranks run.
func (m *Machine) bound(s *share, report *wire.Bound) {
	if s == nil {
		return
	}
	j, g := s.job, s.job.gate
	if len(report.Moved) == len(s.placement) {
		s.rebind(report.Moved)
		m.roomChanged = true
	}
	if g == nil || !g.pass(s, report) {
		return
	}
	j.gate = nil
	m.tellPlacement(j, g.news, g.notes)
	proceed := &wire.Proceed{Job: j.id}
	if j.launch.ForTorch() {
		networks := make([][]netip.Prefix, len(g.networks))
		for i, texts := range g.networks {
			networks[i] = parseNetworks(texts)
		}
		proceed.Address, proceed.Port = masterAddress(networks), g.port
	}
	m.out.sendJob(j, proceed)
}

// pass takes a share's report, and reports whether it was the last.
func (g *gate) pass(s *share, report *wire.Bound) bool {
	i, awaited := g.awaited[s]
	if !awaited {
		return false
	}
	delete(g.awaited, s)
	g.networks[i] = report.Networks
	g.port = max(g.port, report.Port)
	if g.news != nil {
		for local, rank := range s.Ranks() {
			g.news.Ranks[rank].CPUs = s.placement[local].CPUs
		}
	}
	return len(g.awaited) == 0
}
