// Package mailbox is a queue that never blocks its senders.
//
// Event loops that post to one another would deadlock on bounded channels.
// What bounds a mailbox instead is flow control on whatever bulk passes
// through it.
package mailbox

import "sync"

// A Box queues values for one receiver. The zero Box is ready to use.
type Box[T any] struct {
	mu     sync.Mutex
	items  []T
	head   int
	closed bool
	ready  chan struct{}
}

// Put queues v and returns how many values then wait, or 0 if the box is
// closed and v was dropped.
func (b *Box[T]) Put(v T) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return 0
	}
	if b.head > len(b.items)/2 {
		n := copy(b.items, b.items[b.head:])
		clear(b.items[n:])
		b.items, b.head = b.items[:n], 0
	}
	b.items = append(b.items, v)
	b.wake()
	return len(b.items) - b.head
}

// Close lets the receiver take what is queued, and then learn of the end.
func (b *Box[T]) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.wake()
}

// Len is how many values wait.
func (b *Box[T]) Len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.items) - b.head
}

// Take waits for the next value. It reports false if the box is closed and
// empty, or if cancel, which may be nil, is closed while it waits.
func (b *Box[T]) Take(cancel <-chan struct{}) (T, bool) {
	var zero T
	for {
		b.mu.Lock()
		if b.head < len(b.items) {
			v := b.items[b.head]
			b.items[b.head] = zero
			b.head++
			b.mu.Unlock()
			return v, true
		}
		if b.ready == nil {
			b.ready = make(chan struct{}, 1)
		}
		closed, ready := b.closed, b.ready
		b.mu.Unlock()
		if closed {
			return zero, false
		}
		select {
		case <-ready:
		case <-cancel:
			return zero, false
		}
	}
}

func (b *Box[T]) wake() {
	select {
	case b.ready <- struct{}{}:
	default:
	}
}
