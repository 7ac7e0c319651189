package sim

import (
	"container/heap"
	"time"

	"github.com/goprte/goprte/internal/clock"
)

// An appointment is something that is to happen. It is a clock.Timer.
type appointment struct {
	at time.Time
	f  func()
}

func (a *appointment) Stop() bool {
	pending := a.f != nil
	a.f = nil
	return pending
}

// An agenda is a heap of appointments, soonest first.
type agenda struct {
	items  []item
	serial int
}

// An item has its place in the order with it, which spares a large heap most of its cache misses.
type item struct {
	nanos  int64
	serial int
	*appointment
}

func (a *agenda) Len() int      { return len(a.items) }
func (a *agenda) Swap(i, j int) { a.items[i], a.items[j] = a.items[j], a.items[i] }

func (a *agenda) Push(x any) {
	next := x.(*appointment)
	a.serial++
	a.items = append(a.items, item{next.at.UnixNano(), a.serial, next})
}

func (a *agenda) Less(i, j int) bool {
	x, y := &a.items[i], &a.items[j]
	return x.nanos < y.nanos || x.nanos == y.nanos && x.serial < y.serial
}

func (a *agenda) Pop() any {
	last := a.items[len(a.items)-1]
	a.items[len(a.items)-1] = item{}
	a.items = a.items[:len(a.items)-1]
	return last.appointment
}

// Run lets that much time pass.
func (w *World) Run(d time.Duration) {
	end := w.Now.Add(d)
	for w.Violations == nil && len(w.agenda.items) > 0 && !w.agenda.items[0].at.After(end) {
		next := heap.Pop(&w.agenda).(*appointment)
		w.Now = next.at
		if f := next.f; f != nil {
			next.Stop()
			f()
		}
	}
	w.Now = end
}

// Settle lets a second pass, which is time for all that is not meant to be slow.
func (w *World) Settle() { w.Run(time.Second) }

func (w *World) after(d time.Duration, f func()) *appointment { return w.at(w.Now.Add(max(d, 0)), f) }

func (w *World) at(t time.Time, f func()) *appointment {
	a := &appointment{t, f}
	heap.Push(&w.agenda, a)
	return a
}

// about returns a random time up to limit.
func (w *World) about(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit)))
}

// A processClock is the clock.Clock of a daemon's process.
type processClock struct{ daemon *daemon }

func (c processClock) Now() time.Time { return c.daemon.world.Now }

func (c processClock) AfterFunc(d time.Duration, f func()) clock.Timer { return c.daemon.after(d, f) }
