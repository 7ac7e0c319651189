package state

import (
	"container/heap"
	"time"
)

// A timer calls a function at the first Tick that is not before its time.
type timer struct {
	at     time.Time
	serial uint64 // orders timers that are due together
	f      func()
	owner  *timers
	index  int
}

// stop cancels the timer. It may be nil, or have fired.
func (t *timer) stop() {
	if t != nil && t.owner != nil {
		heap.Remove(t.owner, t.index)
	}
}

// timers is a heap, soonest first.
type timers struct {
	items  []*timer
	serial uint64
}

func (h *timers) add(at time.Time, f func()) *timer {
	h.serial++
	t := &timer{at: at, serial: h.serial, f: f, owner: h}
	heap.Push(h, t)
	return t
}

func (h *timers) next() time.Time {
	if len(h.items) == 0 {
		return time.Time{}
	}
	return h.items[0].at
}

func (h *timers) fire(now time.Time) {
	for len(h.items) > 0 && !h.items[0].at.After(now) {
		heap.Pop(h).(*timer).f()
	}
}

func (h *timers) Len() int { return len(h.items) }

func (h *timers) Less(i, j int) bool {
	a, b := h.items[i], h.items[j]
	return a.at.Before(b.at) || a.at.Equal(b.at) && a.serial < b.serial
}

func (h *timers) Swap(i, j int) {
	h.items[i], h.items[j] = h.items[j], h.items[i]
	h.items[i].index, h.items[j].index = i, j
}

func (h *timers) Push(x any) {
	t := x.(*timer)
	t.index, h.items = len(h.items), append(h.items, t)
}

func (h *timers) Pop() any {
	last := len(h.items) - 1
	t := h.items[last]
	h.items[last], h.items, t.owner = nil, h.items[:last], nil
	return t
}
