package state

import (
	"encoding/binary"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
)

// lay turns a fit into a job's shares and the message that launches them.
func (m *Machine) lay(j *job, f *fit) *run {
	spec := *j.spec
	spec.Apps, spec.AddHosts, spec.Activate = slices.Clone(spec.Apps), api.Hosts{}, api.Hosts{}
	if len(spec.ExecAgent) == 0 && j.host == nil {
		spec.ExecAgent = m.ExecAgent
	}
	for i := range spec.Apps {
		spec.Apps[i].Procs, spec.Apps[i].Hosts, spec.Apps[i].MapFile = 0, api.Hosts{}, api.File{}
		spec.Apps[i].Env = slices.Concat(m.Env, spec.Apps[i].Env)
	}
	launch := &wire.Launch{Job: j.id, Namespace: j.name, Parent: j.parent, Spec: &spec}
	for _, n := range f.nodes {
		launch.Universe += n.slots()
	}

	used := f.used()
	layout := &launch.Layout
	layout.Size, layout.Shares = len(f.Ranks), make([]wire.Share, len(used))
	r := &run{
		launch: launch, byVpid: make(map[wire.Vpid]*share, len(used)), began: m.now,
		unstarted: len(used), occupied: len(used), undone: len(used),
	}
	byNode, counts := make([]*share, len(f.nodes)), make([]int, len(f.nodes))
	for _, seat := range f.Ranks {
		counts[seat.Node]++
	}
	for rank, seat := range f.Ranks {
		s := byNode[seat.Node]
		if s == nil {
			n := f.nodes[seat.Node]
			s = &share{Share: &layout.Shares[len(r.shares)], job: j, node: n, seats: make([]place.Rank, 0, counts[seat.Node])}
			s.Node, s.Vpid = n.Name, n.daemon.Vpid
			byNode[seat.Node], r.byVpid[s.Vpid], r.shares = s, s, append(r.shares, s)
		}
		s.Add(rank)
		s.seats = append(s.seats, seat)
		spec.Apps[seat.App].Procs++
	}
	for _, i := range f.Oversubscribed {
		if byNode[i] != nil {
			byNode[i].Oversubscribed = true
		}
	}
	seatings := map[string]int{}
	for _, s := range r.shares {
		s.Seating = seating(layout, seatings, s.seats)
	}
	launch.Universe = max(launch.Universe, layout.Size)
	launch.Window = min(max(totalWindow/len(used), leastWindow), mostWindow)
	return r
}

// seating returns the index in the layout of one node's seats, adding them if no
// other node has the same. known finds seatings by their content.
func seating(layout *wire.Layout, known map[string]int, ranks []place.Rank) int {
	var key []byte
	plain := true
	for _, r := range ranks {
		plain = plain && r.CPUs == nil && r.Devices == nil
		key = binary.AppendUvarint(key, uint64(len(r.CPUs)))
		for _, word := range r.CPUs {
			key = binary.AppendUvarint(key, word)
		}
		for _, d := range r.Devices {
			key = append(append(key, d.OSName...), ',')
		}
		key = append(key, 0)
	}
	if plain {
		key, ranks = nil, nil
	}
	if i, seen := known[string(key)]; seen {
		return i
	}
	seats := make([]wire.Seat, len(ranks))
	for i, r := range ranks {
		seats[i] = wire.Seat{CPUs: r.CPUs, Devices: osNames(r.Devices)}
	}
	known[string(key)], layout.Seatings = len(layout.Seatings), append(layout.Seatings, seats)
	return len(layout.Seatings) - 1
}

func osNames(devices []topo.Device) (names []string) {
	for _, d := range devices {
		names = append(names, d.OSName)
	}
	return names
}

// occupy counts a share against its node, and gives it the lowest node ranks
// that are free.
func (s *share) occupy() {
	n, count, at := s.node, s.Count(), 0
	for ; at < len(n.shares) && n.shares[at].FirstNodeRank < s.FirstNodeRank+count; at++ {
		s.FirstNodeRank = n.shares[at].FirstNodeRank + n.shares[at].Count()
	}
	n.shares = slices.Insert(n.shares, at, s)
	if s.job.host != nil {
		return
	}
	s.slots = count
	n.used += count
	for _, seat := range s.seats {
		n.load.Add(seat)
	}
}

// leave undoes occupy. A share's slots stay taken until its whole job has ended,
// since a nested DVM may use them after the job's own ranks there have exited.
func (s *share) leave() {
	n := s.node
	i := slices.Index(n.shares, s)
	if i < 0 {
		return
	}
	n.shares = slices.Delete(n.shares, i, i+1)
	s.freeSlots()
}

func (s *share) freeSlots() {
	if s.slots == 0 {
		return
	}
	s.node.used -= s.slots
	s.slots = 0
	for _, seat := range s.seats {
		s.node.load.Remove(seat)
	}
}

// describe returns a fit as tools see it.
func (f *fit) describe(j *job) *api.Map {
	described := &api.Map{Job: j.name, Nodes: make([]api.MapNode, len(f.nodes)), Ranks: make([]api.MapRank, len(f.Ranks))}
	topologies := map[*topo.Topology]int{}
	for i, n := range f.nodes {
		described.Nodes[i] = api.MapNode{Name: n.Name, Slots: n.slots(), MaxSlots: n.MaxSlots, Used: n.used}
		if !j.spec.WantTopologies || n.topology == nil {
			continue
		}
		if _, seen := topologies[n.topology]; !seen {
			topologies[n.topology] = len(described.Topologies)
			described.Topologies = append(described.Topologies, n.topology.Encode())
		}
		described.Nodes[i].Topology = topologies[n.topology]
	}
	for i, r := range f.Ranks {
		described.Ranks[i] = api.MapRank{App: r.App, Node: r.Node, CPUs: r.CPUs, Devices: osNames(r.Devices)}
	}
	return described
}
