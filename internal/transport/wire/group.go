package wire

import (
	"maps"
	"slices"
)

// A Group is a PMIx group: a name that its members have for themselves. Others may use
// the same name for a group of their own.
type Group struct {
	// ID tells it from every other group that the DVM has had.
	ID   uint64
	Name string
	// Members are in the group's order, so a job may come up more than once.
	Members []Members
	// ShowsID says that the members asked for the ID, as their context id.
	ShowsID bool
	// Watched says that they asked to hear of members that fail.
	Watched bool
}

// GroupTerms are what those who construct a group ask of it.
type GroupTerms struct {
	Name string
	// Added are members that not every caller knows of. If AddedCall is set they make
	// a call of their own, for which the board summons them. If not, they are only told.
	Added     []Members
	AddedCall bool
	// Order lists members in the order that they are to have. Disputed says that
	// callers gave different ones.
	Order    []Members
	Disputed bool
	// Tolerant lets the group form without Lost, the members that ended before they called.
	Tolerant bool
	Lost     []Members
	// These are the Group's.
	ShowsID, Watched bool
}

// Merge adds what another caller asks.
func (t *GroupTerms) Merge(other *GroupTerms) {
	t.Name = other.Name
	t.Added = Canonical(slices.Concat(t.Added, other.Added))
	t.Lost = Canonical(slices.Concat(t.Lost, other.Lost))
	if len(t.Order) == 0 {
		t.Order = other.Order
	}
	same := func(a, b Members) bool { return a.Job == b.Job && slices.Equal(a.Ranks, b.Ranks) }
	differs := len(other.Order) > 0 && !slices.EqualFunc(t.Order, other.Order, same)
	t.Disputed = t.Disputed || other.Disputed || differs
	t.AddedCall = t.AddedCall || other.AddedCall
	t.Tolerant = t.Tolerant || other.Tolerant
	t.ShowsID = t.ShowsID || other.ShowsID
	t.Watched = t.Watched || other.Watched
}

// Groups whose members do not all know each other. They learn that from a Summons, and
// then construct the group as any other.
type (
	// An Enrolment is from one of the Leaders ranks that bootstrap a group.
	Enrolment struct {
		Name    string
		From    Proc
		Leaders int
		// Members are those that it knows of.
		Members []Members
		// Withdrawn takes back From's enrolment.
		Withdrawn bool
	}
	// A Summons tells Members that they are to construct a group, or why they cannot.
	Summons struct {
		Name    string
		Members []Members
		Outcome Outcome
	}
)

func (*Enrolment) exchange() {}
func (*Summons) exchange()   {}

// Canonical returns the same members with each job once, and everything sorted.
func Canonical(members []Members) []Members {
	ranks, whole := map[string][]int{}, map[string]bool{}
	for _, m := range members {
		ranks[m.Job] = append(ranks[m.Job], m.Ranks...)
		whole[m.Job] = whole[m.Job] || len(m.Ranks) == 0
	}
	var out []Members
	for _, job := range slices.Sorted(maps.Keys(ranks)) {
		m := Members{Job: job}
		if !whole[job] {
			slices.Sort(ranks[job])
			m.Ranks = slices.Compact(ranks[job])
		}
		out = append(out, m)
	}
	return out
}

// AppendMember adds a rank to the end of a list whose order matters.
func AppendMember(list []Members, p Proc) []Members {
	if n := len(list); n > 0 && list[n-1].Job == p.Job {
		if ranks := list[n-1].Ranks; len(ranks) > 0 && ranks[len(ranks)-1] < p.Rank {
			list[n-1].Ranks = append(ranks, p.Rank)
			return list
		}
	}
	return append(list, p.Alone())
}

// Alone returns the Members that are p and no other.
func (p Proc) Alone() Members { return Members{Job: p.Job, Ranks: []int{p.Rank}} }

// Among reports whether any of list holds p.
func (p Proc) Among(list []Members) bool {
	return slices.ContainsFunc(list, func(m Members) bool { return m.Job == p.Job && m.Has(p.Rank) })
}

// Each returns the ranks one by one, given the size of their job.
func (m Members) Each(size int) []int {
	if len(m.Ranks) > 0 {
		return m.Ranks
	}
	ranks := make([]int, size)
	for i := range ranks {
		ranks[i] = i
	}
	return ranks
}
