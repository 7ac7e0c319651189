package queue

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// A line is the jobs of one shape. The first waits, but some behind it may not.
type line[J Job, N comparable] struct {
	turn
	jobs     []J
	estimate Estimate[N]
	// overtaken counts the later jobs that started before the first, while it isPatient.
	overtaken int
	// wanted and watched are the nodes by which the Queue finds it.
	wanted, watched []N
}

// isPatient reports whether being overtaken once more could yet make a difference to the line.
func (l *line[J, N]) isPatient() bool {
	return l.estimate.Nodes == nil || l.overtaken < l.estimate.Ranks
}

// A turn is the place of a line's first job in the whole queue.
type turn struct {
	priority int
	arrival  uint32
	shape    string
}

func (t turn) compare(u turn) int {
	if order := cmp.Or(cmp.Compare(u.priority, t.priority), cmp.Compare(t.arrival, u.arrival)); order != 0 {
		return order
	}
	return strings.Compare(t.shape, u.shape)
}

// inTurn is a set of lines, in the order of their turns.
type inTurn[J Job, N comparable] []*line[J, N]

func (set inTurn[J, N]) search(t turn) (int, bool) {
	return slices.BinarySearchFunc(set, t, func(l *line[J, N], t turn) int { return l.compare(t) })
}

// after returns the first line that comes after a turn, or the very first if that is nil.
func (set inTurn[J, N]) after(t *turn) *line[J, N] {
	i := 0
	if t != nil {
		i = sort.Search(len(set), func(i int) bool { return set[i].compare(*t) > 0 })
	}
	if i == len(set) {
		return nil
	}
	return set[i]
}

func (set *inTurn[J, N]) add(l *line[J, N]) {
	if i, found := set.search(l.turn); !found {
		*set = slices.Insert(*set, i, l)
	}
}

func (set *inTurn[J, N]) remove(l *line[J, N]) {
	switch i, found := set.search(l.turn); {
	case found && i == 0: // as each does in a Round of sleepers, which must not take a copy each
		(*set)[0] = nil
		*set = (*set)[1:]
	case found:
		*set = slices.Delete(*set, i, i+1)
	}
}

// byNode lists lines under nodes.
type byNode[J Job, N comparable] map[N][]*line[J, N]

// move lists a line under the nodes of to, in place of those of from.
func (index byNode[J, N]) move(l *line[J, N], from, to []N) {
	if slices.Equal(from, to) {
		return
	}
	for _, n := range from {
		index[n] = slices.DeleteFunc(index[n], func(other *line[J, N]) bool { return other == l })
		if len(index[n]) == 0 {
			delete(index, n)
		}
	}
	for _, n := range to {
		index[n] = append(index[n], l)
	}
}
