// Package timers keeps what is to happen at given times. A timer holds a value
// that says what it is for, and its owner acts on that when the time has come.
package timers

import (
	"container/heap"
	"time"
)

// A Timer is the handle by which an entry of a Heap is stopped.
type Timer struct {
	at     time.Time
	serial uint64 // orders timers that are due together
	index  int    // in the heap, or -1 once it has fired or was stopped
}

// A Heap holds timers, each with a T. The zero Heap is empty.
type Heap[T any] struct {
	entries entries[T]
	serial  uint64
}

// Add sets a timer.
func (h *Heap[T]) Add(at time.Time, value T) *Timer {
	h.serial++
	t := &Timer{at: at, serial: h.serial}
	heap.Push(&h.entries, entry[T]{t, value})
	return t
}

// Stop cancels a timer of this Heap. It may be nil, stopped already, or have fired.
func (h *Heap[T]) Stop(t *Timer) {
	if t != nil && t.index >= 0 {
		heap.Remove(&h.entries, t.index)
	}
}

// Next returns the time of the first timer, or the zero time if there is none.
func (h *Heap[T]) Next() time.Time {
	if len(h.entries) == 0 {
		return time.Time{}
	}
	return h.entries[0].at
}

// PopDue removes the first timer if its time has come, and returns its value.
// Timers of one time come in the order in which they were set.
func (h *Heap[T]) PopDue(now time.Time) (value T, due bool) {
	if len(h.entries) == 0 || h.entries[0].at.After(now) {
		return value, false
	}
	return heap.Pop(&h.entries).(entry[T]).value, true
}

type entry[T any] struct {
	*Timer
	value T
}

// entries is a heap.Interface, soonest first.
type entries[T any] []entry[T]

func (e entries[T]) Len() int { return len(e) }

func (e entries[T]) Less(i, j int) bool {
	a, b := e[i], e[j]
	return a.at.Before(b.at) || a.at.Equal(b.at) && a.serial < b.serial
}

func (e entries[T]) Swap(i, j int) {
	e[i], e[j] = e[j], e[i]
	e[i].index, e[j].index = i, j
}

func (e *entries[T]) Push(x any) {
	added := x.(entry[T])
	added.index = len(*e)
	*e = append(*e, added)
}

func (e *entries[T]) Pop() any {
	last := len(*e) - 1
	removed := (*e)[last]
	removed.index = -1
	(*e)[last] = entry[T]{}
	*e = (*e)[:last]
	return removed
}
