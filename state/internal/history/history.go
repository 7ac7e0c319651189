// Package history remembers the jobs that have ended, within fixed bounds, so that a
// DVM that runs millions of them does not grow.
package history

import (
	"iter"
	"maps"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// Bounds on what is remembered.
const (
	// JobsKept is how many ended jobs are.
	JobsKept = 1000
	// TailsKept is how many of them keep their unread output.
	TailsKept = 64
	// EventsKept is how many events each job keeps.
	EventsKept = 64
)

// A Tail is the unread output of a job that has ended.
type Tail interface{ DropTail() }

// A History holds the latest jobs J to have ended. The zero History is empty.
type History[J any, T Tail] struct {
	jobs map[wire.JobID]J
	// order and tails are oldest first.
	order []wire.JobID
	tails []T
	total int
}

// Add remembers a job, and forgets the one that ended first if there are too many.
func (h *History[J, T]) Add(id wire.JobID, job J) {
	if h.jobs == nil {
		h.jobs = map[wire.JobID]J{}
	}
	h.jobs[id] = job
	h.order = append(h.order, id)
	h.total++
	if len(h.order) > JobsKept {
		delete(h.jobs, h.order[0])
		h.order = h.order[1:]
	}
}

// KeepTail lets a tail stay, and drops the oldest if there are too many.
func (h *History[J, T]) KeepTail(tail T) {
	h.tails = append(h.tails, tail)
	if len(h.tails) > TailsKept {
		h.tails[0].DropTail()
		h.tails = h.tails[1:]
	}
}

// Find returns a job, or the zero J if it is not remembered.
func (h *History[J, T]) Find(id wire.JobID) J { return h.jobs[id] }

// All yields the remembered jobs, in no order.
func (h *History[J, T]) All() iter.Seq[J] { return maps.Values(h.jobs) }

// Total counts the jobs that have ended, remembered or not.
func (h *History[J, T]) Total() int { return h.total }

// An EventLog holds one job's first events and its latest. The zero EventLog is empty.
type EventLog struct{ events []api.Event }

// Add keeps an event. A full log loses the one in the middle.
func (l *EventLog) Add(e api.Event) {
	if len(l.events) == EventsKept {
		l.events = slices.Delete(l.events, EventsKept/2, EventsKept/2+1)
	}
	l.events = append(l.events, e)
}

// All returns a copy of the events, oldest first.
func (l *EventLog) All() []api.Event { return slices.Clone(l.events) }
