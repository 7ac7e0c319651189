package state

import (
	"slices"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// occupy counts a share against its node, and gives it the lowest node ranks
// that are free.
func (s *share) occupy() {
	n := s.node
	count := s.Count()
	at := 0
	for ; at < len(n.shares) && n.shares[at].FirstNodeRank < s.FirstNodeRank+count; at++ {
		s.FirstNodeRank = n.shares[at].FirstNodeRank + n.shares[at].Count()
	}
	n.shares = slices.Insert(n.shares, at, s)
	if s.job.outer != nil {
		return
	}
	for _, rank := range s.placement {
		if s.takesSlot(rank) {
			s.slots++
			n.load.Add(rank)
		}
	}
	n.used += s.slots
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
	for _, rank := range s.placement {
		if s.takesSlot(rank) {
			s.node.load.Remove(rank)
		}
	}
}

// holdings returns all the CPUs and devices of a share. The CPUs are nil if any
// of its ranks is unbound.
func (s *share) holdings() (cpus cpuset.Set, devices []topo.Device) {
	bound := len(s.placement) == s.Count()
	for _, rank := range s.placement {
		cpus = cpus.Union(rank.CPUs)
		bound = bound && rank.CPUs != nil
		for _, d := range rank.Devices {
			if !slices.ContainsFunc(devices, func(have topo.Device) bool { return have.OSName == d.OSName }) {
				devices = append(devices, d)
			}
		}
	}
	if !bound {
		cpus = nil
	}
	return cpus, devices
}

// rankNumbers lists the share's ranks.
func (s *share) rankNumbers() (ranks []int) {
	for _, rank := range s.Ranks() {
		ranks = append(ranks, rank)
	}
	return ranks
}
