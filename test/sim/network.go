package sim

import (
	"io"
	"time"

	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A socket is one end of a link between two daemons. Like the real one it keeps each
// lane in order, lets control overtake bulk, and loses what is on it when it breaks.
type socket struct {
	daemon *daemon
	id     core.Link
	peer   *socket
	// first, if set, takes the next message, or nil at the link's end. It stands for
	// the code that reads a link before its daemon's core is told of it.
	first func(wire.Message)
	// onClose, if set, is called when this end closes.
	onClose func()
	// free holds, for each lane, when its last message arrives.
	free          [2]time.Time
	heard, closed bool
	// severed is when the link began to carry nothing. Each end finds out for itself.
	severed time.Time
	// watched is when its daemon began to expect heartbeats on it. A caller may be cut before that.
	watched time.Time
}

func connect(from, to *daemon) (near, far *socket) {
	near = from.newSocket()
	far = to.newSocket()
	near.peer, far.peer = far, near
	return near, far
}

func (d *daemon) newSocket() *socket {
	d.serial++
	s := &socket{daemon: d, id: core.Link(d.serial)}
	d.sockets[s.id] = s
	return s
}

func (s *socket) send(lane wire.Lane, m wire.Message) {
	if s.closed {
		return
	}
	if up, ok := m.(*wire.Up); ok { // The receiver changes it.
		m = new(*up)
	}
	s.daemon.world.count(s, m)
	if model := s.daemon.world.Model; model != nil {
		model.carry(s, m)
		return
	}
	s.pass(lane, func() { s.peer.receive(m) })
}

// pass calls arrive at the other end, after all that was sent before.
func (s *socket) pass(lane wire.Lane, arrive func()) {
	w := s.daemon.world
	at := w.Now
	if s.daemon.controller == nil && s.peer.daemon.controller == nil {
		at = latest(at, latest(s.daemon.host.clear, s.peer.daemon.host.clear))
	}
	at = at.Add(w.about(2 * time.Millisecond))
	for _, before := range s.free[:lane+1] {
		at = latest(at, before)
	}
	s.free[lane] = at
	w.at(at, func() {
		s.peer.daemon.run(func() { // A relay may have handed the socket on meanwhile.
			if s.severed.IsZero() && !s.peer.closed {
				arrive()
			}
		})
	})
}

func (s *socket) receive(m wire.Message) {
	s.heard = true
	if first := s.first; first != nil {
		s.first = nil
		first(m)
	} else {
		s.daemon.apply(core.Received{Link: s.id, Message: m})
	}
}

// close ends the link, after what has been sent.
func (s *socket) close() {
	if s.closed {
		return
	}
	s.closed = true
	delete(s.daemon.sockets, s.id)
	s.pass(wire.Bulk, s.peer.ended)
	if s.onClose != nil {
		s.onClose()
	}
}

func (s *socket) ended() {
	s.close()
	if s.first != nil {
		s.first(nil)
	} else {
		s.daemon.apply(core.LinkEnded{Link: s.id, Err: io.EOF})
	}
}

func (s *socket) sever() {
	if s.severed.IsZero() {
		s.severed = s.daemon.world.Now
		s.peer.severed = s.severed
	}
}

// health is what the daemon can see of the link, which is heard of anew from then on.
func (s *socket) health() core.Health {
	h := core.Health{Heard: s.heard, Unanswered: !s.severed.IsZero()}
	s.heard = false
	return h
}
