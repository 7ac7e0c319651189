package output

import "sync"

// A Window is how much of a job's output one daemon may have on its way.
type Window struct {
	mu   sync.Mutex
	more sync.Cond
	room int
	open bool
}

// NewWindow returns a Window with that much room.
func NewWindow(room int) *Window {
	w := &Window{room: room}
	w.more.L = &w.mu
	return w
}

// Wait returns once there is room.
func (w *Window) Wait() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.room <= 0 && !w.open {
		w.more.Wait()
	}
}

// Add gives room back or, if n is negative, takes it.
func (w *Window) Add(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.room += n; n > 0 {
		w.more.Broadcast()
	}
}

// Open lifts the limit. Once the ranks have gone only what their pipes hold is
// left, and a stalled reader must not keep their slots from other jobs.
func (w *Window) Open() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = true
	w.more.Broadcast()
}
