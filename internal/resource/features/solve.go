package features

import (
	"cmp"
	"slices"
)

// A solver picks the nodes that meet a term's quotas. One node counts towards
// several quotas unless their features exclude each other, and then this is a
// matching problem: taking the best node for one quota can leave another short.
// So a quota that runs out of nodes takes one from a quota that has a spare.
type solver struct {
	*Constraint
	term  term
	nodes []Node
	able  [][]int // for each quota, the nodes that could serve it, best first
	roles [][]int // for each node, the quotas that it serves
}

// solve returns the nodes on which t can hold, if there are enough.
func (c *Constraint) solve(t term, nodes []Node) (Alternative, bool) {
	s := solver{Constraint: c, term: t, nodes: nodes, roles: make([][]int, len(nodes))}
	s.rankNodes()
	for q, quota := range t.quotas {
		if len(s.able[q]) < quota.count {
			return Alternative{}, false
		}
		for short := quota.count - s.assignFree(q, quota.count); short > 0; short-- {
			if !s.reassign(q, make([]bool, len(nodes))) {
				return Alternative{}, false
			}
		}
	}
	var required, others []Choice
	for n, roles := range s.roles {
		choice, ok := s.serve(n, roles...)
		if !ok {
			continue
		}
		choice.counts = s.counts(n, choice)
		if len(roles) > 0 {
			required = append(required, choice)
		} else {
			others = append(others, choice)
		}
	}
	slices.SortStableFunc(required, c.compare)
	slices.SortStableFunc(others, c.compare)
	a := Alternative{Nodes: append(required, others...), Required: len(required), quotas: t.quotas}
	return a, len(a.Nodes) > 0
}

// serve is what it takes for node n to serve all of the given quotas.
func (s *solver) serve(n int, quotas ...int) (Choice, bool) {
	all := slices.Clip(s.term.all)
	for _, q := range quotas {
		all = append(all, s.term.quotas[q].all...)
	}
	if len(quotas) > 1 { // Compile has ruled out conflicts within one
		if _, _, found := s.conflictIn(all); found {
			return Choice{}, false
		}
	}
	choice, err := s.fit(all, &s.nodes[n])
	return choice, err == nil
}

// rankNodes fills in able. Between equals it prefers the node that serves more
// quotas, so that a small job needs few nodes.
func (s *solver) rankNodes() {
	s.able = make([][]int, len(s.term.quotas))
	choices := make([][]Choice, len(s.able))
	uses := make([]int, len(s.nodes))
	for q := range s.able {
		choices[q] = make([]Choice, len(s.nodes))
		for n := range s.nodes {
			if choice, ok := s.serve(n, q); ok {
				s.able[q] = append(s.able[q], n)
				choices[q][n] = choice
				uses[n]++
			}
		}
	}
	for q, able := range s.able {
		slices.SortStableFunc(able, func(a, b int) int {
			return cmp.Or(s.compare(choices[q][a], choices[q][b]), uses[b]-uses[a])
		})
	}
}

// assignFree gives quota q up to want more nodes without taking any from another,
// and returns how many it found.
func (s *solver) assignFree(q, want int) (found int) {
	for _, n := range s.able[q] {
		if found == want {
			break
		}
		if slices.Contains(s.roles[n], q) {
			continue
		}
		roles := append(slices.Clip(s.roles[n]), q)
		if _, ok := s.serve(n, roles...); ok {
			s.roles[n] = roles
			found++
		}
	}
	return found
}

// reassign gives quota q one node whose present quotas can all find another.
func (s *solver) reassign(q int, tried []bool) bool {
	for _, n := range s.able[q] {
		if tried[n] || slices.Contains(s.roles[n], q) {
			continue
		}
		tried[n] = true
		before := slices.Clone(s.roles)
		s.roles[n] = []int{q}
		leftShort := func(old int) bool { return s.assignFree(old, 1) == 0 && !s.reassign(old, tried) }
		if !slices.ContainsFunc(before[n], leftShort) {
			return true
		}
		s.roles = before
	}
	return false
}

// counts lists the quotas that hold on node n once choice is carried out: its
// roles, and any that it meets anyway. A change may undo features that nobody
// asked to keep, so on a node that changes only those in Want are relied on.
func (s *solver) counts(n int, choice Choice) []int {
	after := s.nodes[n]
	after.Idle = false
	if len(choice.Set) > 0 {
		after.Active = choice.Want
	}
	var quotas []int
	for q, quota := range s.term.quotas {
		if _, err := s.fit(quota.all, &after); err == nil {
			quotas = append(quotas, q)
		}
	}
	return quotas
}
