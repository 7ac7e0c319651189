// Package queue holds the jobs that wait for nodes, and says which to try next.
//
// It keeps one line for each shape of request. When the first of a line does not
// fit, none behind it would. A line that only certain nodes can help sleeps until one
// of those is stirred, and one that needs a free slot is passed over while there is none.
// So what it costs to start a job does not depend on how many wait.
//
// Jobs start in order of priority and then of arrival, except that one that fits may overtake those that
// do not (backfill). A job that has been overtaken as many times as it has ranks
// claims the nodes that it would have if they were idle, and no later job in the
// queue gets those until it has started. Against jobs of a lower priority it claims
// them at once.
package queue

import (
	"iter"
	"maps"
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
// caller fills it in, and the Queue keeps it with the line. Its slices must not be changed in place.
type Estimate[N any] struct {
	// Nodes is nil if that is not known, or if they would not fit.
	Nodes []N
	Ranks int
	// Only, unless nil, has all the nodes whose use decides whether they fit.
	Only []N
	// NeedsSlot says that they cannot start while the caller of Round has no slot free.
	NeedsSlot bool
	// Epoch is the version of the nodes for which it was made.
	Epoch uint64
	// Distant says that some of the nodes are absent, so that claiming the rest is of no use.
	Distant bool
}

// A Queue holds jobs J that wait for nodes N. The zero Queue is empty.
type Queue[J Job, N comparable] struct {
	lines map[string]*line[J, N]
	// awake are the lines that a Round tries, and dozing those that it tries while a slot is free.
	awake, dozing inTurn[J, N]
	// patient are the blocked lines that have yet to be overtaken enough to claim their nodes.
	patient inTurn[J, N]
	// wanting finds lines by their estimates' Nodes, and watching by their Only.
	wanting, watching byNode[J, N]
	// inHand is the turn of the job that a Round has yielded, or nil.
	inHand *turn
}

// Empty reports whether no job waits.
func (q *Queue[J, N]) Empty() bool { return len(q.lines) == 0 }

// Add puts a job behind the earlier ones of its shape. It reports whether that began a new
// line, which then needs a Round.
func (q *Queue[J, N]) Add(shape string, job J) (newLine bool) {
	l, known := q.lines[shape]
	if !known {
		if q.lines == nil {
			q.lines, q.wanting, q.watching = map[string]*line[J, N]{}, byNode[J, N]{}, byNode[J, N]{}
		}
		l = &line[J, N]{turn: turn{shape: shape}}
		q.lines[shape] = l
	}
	at := len(l.jobs)
	for at > 0 && l.jobs[at-1].Arrival() > job.Arrival() {
		at--
	}
	l.jobs = slices.Insert(l.jobs, at, job)
	if at == 0 {
		q.newFirst(l)
	}
	return !known
}

// Left must be told when a job of that shape has ceased to wait, unless a Round has just yielded it.
func (q *Queue[J, N]) Left(shape string) {
	l := q.lines[shape]
	if l == nil || l.jobs[0].Waiting() {
		return
	}
	for len(l.jobs) > 0 && !l.jobs[0].Waiting() {
		clear(l.jobs[:1])
		l.jobs = l.jobs[1:]
	}
	l.overtaken = 0
	q.newFirst(l)
}

// newFirst gives a line the turn of its first job, or ends it if it has none.
func (q *Queue[J, N]) newFirst(l *line[J, N]) {
	q.Stir(l.wanted...) // Its claims may have lapsed.
	q.awake.remove(l)
	q.dozing.remove(l)
	q.patient.remove(l)
	if len(l.jobs) == 0 {
		l.estimate = Estimate[N]{}
		q.index(l)
		delete(q.lines, l.shape)
		return
	}
	l.priority, l.arrival = l.jobs[0].Priority(), l.jobs[0].Arrival()
	q.awake.add(l)
}

// index has a line found by the nodes of its estimate.
func (q *Queue[J, N]) index(l *line[J, N]) {
	wanted := l.estimate.Nodes
	if l.estimate.Distant {
		wanted = nil
	}
	q.wanting.move(l, l.wanted, wanted)
	q.watching.move(l, l.watched, l.estimate.Only)
	l.wanted, l.watched = wanted, l.estimate.Only
}

// First returns the first job of that shape that waits.
func (q *Queue[J, N]) First(shape string) (job J, found bool) {
	if l := q.lines[shape]; l != nil {
		return l.jobs[0], true
	}
	return job, false
}

// Stir wakes the lines that depend on the nodes, whose use has changed.
func (q *Queue[J, N]) Stir(nodes ...N) {
	for _, n := range nodes {
		for _, l := range q.watching[n] {
			q.awake.add(l)
		}
	}
}

// WakeAll is for any other change that may concern a job, such as one that outdates the estimates.
func (q *Queue[J, N]) WakeAll() {
	if len(q.awake) < len(q.lines) {
		q.dozing = nil
		q.awake = slices.SortedFunc(maps.Values(q.lines), func(a, b *line[J, N]) int { return a.compare(b.turn) })
	}
}

// isAhead reports whether a line comes before the job in hand or, outside a Round, before
// a newcomer of that priority.
func (q *Queue[J, N]) isAhead(l *line[J, N], priority int) bool {
	if q.inHand != nil {
		return l.compare(*q.inHand) < 0
	}
	return l.priority >= priority
}

// Claimed reports whether a node is kept from a job of that priority: during a Round for
// one before the job in hand, and after it for any.
func (q *Queue[J, N]) Claimed(n N, priority int) bool {
	return slices.ContainsFunc(q.wanting[n], func(l *line[J, N]) bool {
		return q.isAhead(l, priority) && (l.priority > priority || l.overtaken >= l.estimate.Ranks)
	})
}

// Overtake notes that a job of that priority was given nodes ahead of those that are blocked.
func (q *Queue[J, N]) Overtake(priority int) {
	ahead := 0
	for ; ahead < len(q.patient) && q.isAhead(q.patient[ahead], priority); ahead++ {
		q.patient[ahead].overtaken++
	}
	still := slices.DeleteFunc(q.patient[:ahead], func(l *line[J, N]) bool { return !l.isPatient() })
	q.patient = slices.Delete(q.patient, len(still), ahead)
}

// Round yields the jobs to try, in their order, each with its line's Estimate.
// One that still waits afterwards blocks its line for the rest of the round. The
// caller may meanwhile end any job or Add one, but must not begin another Round.
func (q *Queue[J, N]) Round(slotIsFree func() bool) iter.Seq2[J, *Estimate[N]] {
	return func(yield func(J, *Estimate[N]) bool) {
		defer func() { q.inHand = nil }()
		for l := q.next(slotIsFree); l != nil; l = q.next(slotIsFree) {
			job := l.jobs[0]
			q.inHand = new(l.turn)
			if !yield(job, &l.estimate) {
				return
			}
			if !job.Waiting() {
				q.Left(l.shape)
			} else if l.turn == *q.inHand {
				q.block(l)
			}
		}
	}
}

// next returns the line to try after the job in hand, or nil.
func (q *Queue[J, N]) next(slotIsFree func() bool) *line[J, N] {
	awake, dozing := q.awake.after(q.inHand), q.dozing.after(q.inHand)
	if dozing != nil && (awake == nil || dozing.compare(awake.turn) < 0) && slotIsFree() {
		return dozing
	}
	return awake
}

// block notes that the first job of a line does not fit.
func (q *Queue[J, N]) block(l *line[J, N]) {
	q.index(l)
	if l.isPatient() {
		q.patient.add(l)
	}
	switch {
	case l.watched != nil:
		q.awake.remove(l)
	case l.estimate.NeedsSlot:
		q.awake.remove(l)
		q.dozing.add(l)
	}
}
