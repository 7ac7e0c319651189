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
	if s.job.outer == nil {
		s.takeSlots()
	}
}

func (s *share) takeSlots() {
	for _, rank := range s.placement {
		if s.takesSlot(rank) {
			s.slots++
			s.node.load.Add(rank)
		}
	}
	s.node.used += s.slots
	s.node.memoryUsed += int64(s.slots) * s.spec.MemPerRank
	s.node.useChanged()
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
	s.node.memoryUsed -= int64(s.slots) * s.spec.MemPerRank
	s.slots = 0
	for _, rank := range s.placement {
		if s.takesSlot(rank) {
			s.node.load.Remove(rank)
		}
	}
	s.node.useChanged()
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

// coresHeld counts the cores that were kept for a share's ranks. Unbound ones count for
// one each, as far as the node has them.
func (s *share) coresHeld() int {
	var held cpuset.Set
	for _, rank := range s.placement {
		held = held.Union(rank.Held)
	}
	switch t := s.node.topology; {
	case t == nil:
		return s.Count()
	case held.Count() == 0:
		return min(s.Count(), t.Cores())
	default:
		return t.Touched(topo.Core, held).Count()
	}
}

// rankNumbers lists the share's ranks.
func (s *share) rankNumbers() (ranks []int) {
	for _, rank := range s.Ranks() {
		ranks = append(ranks, rank)
	}
	return ranks
}
