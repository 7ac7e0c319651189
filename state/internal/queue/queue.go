// Package queue holds the jobs that wait for nodes, and says which to try next.
//
// It keeps one line for each shape of request. When the first of a line does not
// fit, none behind it would, so what it costs to start a job does not depend on how
// many wait.
//
// Jobs start in order of priority and then of arrival, except that one that fits may overtake those that
// do not (backfill). A job that has been overtaken as many times as it has ranks
// claims the nodes that it would have if they were idle, and no later job in the
// queue gets those until it has started. Against jobs of a lower priority it claims
// them at once.
package queue

import (
	"cmp"
	"iter"
	"slices"
)

// A Job is what waits. It leaves the queue by ceasing to be Waiting, for good.
type Job interface {
	Waiting() bool
	// Arrival is unique, and greater for a later job.
	Arrival() uint32
	// Priority is greater for a job that is to start sooner. It is part of its shape.
	Priority() int
}

// An Estimate says where the jobs of one line would go if the nodes were idle. The
// caller fills it in, and the Queue keeps it with the line.
type Estimate[N any] struct {
	// Nodes is nil if that is not known, or if they would not fit.
	Nodes []N
	Ranks int
	// Epoch is the version of the nodes for which it was made.
	Epoch uint64
	// Distant says that some of the nodes are absent, so that claiming the rest is of no use.
	Distant bool
}

// A Queue holds jobs J that wait for nodes N. The zero Queue is empty.
type Queue[J Job, N comparable] struct {
	lines map[string]*line[J, N]
	// blocked are the lines whose first jobs did not start in the latest Round.
	blocked []*line[J, N]
}

// A line is the jobs of one shape. It may still hold some that no longer wait.
type line[J Job, N comparable] struct {
	shape    string
	jobs     []J
	estimate Estimate[N]
	// overtaken counts the later jobs that started before the first.
	overtaken int
}

// prune drops jobs from the front until one waits, and reports whether one does.
func (l *line[J, N]) prune() bool {
	for len(l.jobs) > 0 && !l.jobs[0].Waiting() {
		clear(l.jobs[:1])
		l.jobs = l.jobs[1:]
		l.overtaken = 0
	}
	return len(l.jobs) > 0
}

// Empty reports whether no job was left by the latest Round, or has come since.
func (q *Queue[J, N]) Empty() bool { return len(q.lines) == 0 }

// Add puts a job behind the earlier ones of its shape. It reports whether that began a new
// line, which then needs a Round.
func (q *Queue[J, N]) Add(shape string, job J) (newLine bool) {
	l, known := q.lines[shape]
	if !known {
		if q.lines == nil {
			q.lines = map[string]*line[J, N]{}
		}
		l = &line[J, N]{shape: shape}
		q.lines[shape] = l
	}
	at := len(l.jobs)
	for at > 0 && l.jobs[at-1].Arrival() > job.Arrival() {
		at--
	}
	l.jobs = slices.Insert(l.jobs, at, job)
	return !known
}

// First returns the first job of that shape that waits.
func (q *Queue[J, N]) First(shape string) (job J, found bool) {
	if l := q.lines[shape]; l != nil && l.prune() {
		return l.jobs[0], true
	}
	return job, false
}

// Claimed returns the nodes that are kept from a job of that priority: during a Round for
// those before the job in hand, and after it for all. It is nil if there are none.
func (q *Queue[J, N]) Claimed(priority int) (claimed map[N]bool) {
	for _, l := range q.blocked {
		if !l.prune() || l.estimate.Distant {
			continue
		}
		if ahead := l.jobs[0].Priority(); ahead < priority || ahead == priority && l.overtaken < l.estimate.Ranks {
			continue
		}
		for _, n := range l.estimate.Nodes {
			if claimed == nil {
				claimed = map[N]bool{}
			}
			claimed[n] = true
		}
	}
	return claimed
}

// Overtake notes that a job of that priority was given nodes ahead of those that are blocked.
func (q *Queue[J, N]) Overtake(priority int) {
	for _, l := range q.blocked {
		if l.prune() && l.jobs[0].Priority() >= priority {
			l.overtaken++
		}
	}
}

// Round yields the jobs to try, in their order, each with its line's Estimate.
// One that still waits afterwards blocks its line for the rest of the round. The
// caller may meanwhile end any job or Add one, but must not begin another Round.
func (q *Queue[J, N]) Round() iter.Seq2[J, *Estimate[N]] {
	return func(yield func(J, *Estimate[N]) bool) {
		q.blocked = q.blocked[:0]
		var open []*line[J, N]
		for _, l := range q.lines {
			open = q.reopen(open, l)
		}
		for len(open) > 0 {
			l := open[0]
			open = open[1:]
			job := l.jobs[0]
			if job.Waiting() && !yield(job, &l.estimate) {
				return
			}
			if job.Waiting() {
				q.blocked = append(q.blocked, l)
			} else {
				open = q.reopen(open, l)
			}
		}
	}
}

// reopen inserts a line into open by its first job's turn, or deletes it if no job
// of it waits.
func (q *Queue[J, N]) reopen(open []*line[J, N], l *line[J, N]) []*line[J, N] {
	if !l.prune() {
		delete(q.lines, l.shape)
		return open
	}
	i, _ := slices.BinarySearchFunc(open, l.jobs[0], func(other *line[J, N], job J) int {
		first := other.jobs[0]
		return cmp.Or(cmp.Compare(job.Priority(), first.Priority()), cmp.Compare(first.Arrival(), job.Arrival()))
	})
	return slices.Insert(open, i, l)
}
