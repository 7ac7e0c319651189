package iof

import "sync"

// A Window is how much of a job's output one daemon may have on its way.
type Window struct {
	mu   sync.Mutex
	more sync.Cond
	room int
	open bool
	// waiting counts those who wait for room, and waited says that any has since
	// the last call of Stalled.
	waiting int
	waited  bool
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
		w.waiting++
		w.more.Wait()
		w.waiting--
		w.waited = true
	}
}

// Add gives room back or, if n is negative, takes it.
func (w *Window) Add(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.room += n
	if n > 0 {
		w.more.Broadcast()
	}
}

// Stalled reports whether anyone has had to wait since it was last called.
func (w *Window) Stalled() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	stalled := w.waited || w.waiting > 0
	w.waited = false
	return stalled
}

// Full reports whether anyone waits for room now.
func (w *Window) Full() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waiting > 0
}

// Open lifts the limit for good.
func (w *Window) Open() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = true
	w.more.Broadcast()
}
