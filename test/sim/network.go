package sim

import (
	"time"

	"github.com/goprte/goprte/internal/transport/tree"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A link joins a daemon to its parent. Like the real one it keeps each lane in
// order, lets control overtake bulk, and loses what is on it when it breaks.
type link struct {
	world         *World
	parent, child *daemon
	id            wire.Identity
	packer        tree.Packer
	unpacker      tree.Unpacker
	// free holds, for each direction and lane, when its last message arrives.
	free [2][2]time.Time
	// severed links carry nothing. Each end finds out for itself.
	severed bool
}

// The directions on a link.
const (
	upward = iota
	downward
)

func (l *link) send(direction int, lane wire.Lane, m wire.Message) {
	w := l.world
	if up, ok := m.(*wire.Up); ok {
		copied := *l.packer.Pack(up)
		m = &copied
	}
	if w.measure && l.parent == w.self {
		frame, err := wire.AppendFrame(nil, m)
		w.check(err)
		w.Cost.Messages, w.Cost.Bytes = w.Cost.Messages+1, w.Cost.Bytes+len(frame)
	}
	l.pass(direction, lane, func() {
		if direction == upward {
			l.parent.fromChild(l, m.(*wire.Up))
		} else {
			l.child.fromParent(l, m)
		}
	})
}

// pass calls arrive at the other end, after all that was sent before.
func (l *link) pass(direction int, lane wire.Lane, arrive func()) {
	w := l.world
	at := w.Now.Add(w.about(2 * time.Millisecond))
	for _, before := range l.free[direction][:lane+1] {
		if before.After(at) {
			at = before
		}
	}
	l.free[direction][lane] = at
	w.at(at, func() {
		if !l.severed {
			arrive()
		}
	})
}

// hangUp closes the link from one end, in that direction.
func (l *link) hangUp(direction int) {
	l.pass(direction, wire.Bulk, func() {
		if direction == upward {
			l.parent.childGone(l, "its daemon has died")
		} else {
			l.child.parentGone(l, false)
		}
	})
}

func (l *link) sever() {
	if l.severed {
		return
	}
	l.severed = true
	w := l.world
	notice := func() time.Duration { return LinkTimeout*8/10 + w.about(LinkTimeout/10) }
	w.after(notice(), func() { l.parent.childGone(l, "nothing was heard") })
	w.after(notice(), func() { l.child.parentGone(l, true) })
}
