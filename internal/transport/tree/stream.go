// Package tree is the logic of messaging along a DVM's tree. It does no I/O: a
// Root or a Branch takes messages in, and says what to put on which link.
//
// Each daemon has a stream to the controller and one back, numbered and
// acknowledged end to end. The daemons between only forward, and keep nothing,
// so one can die without loss: its children join an ancestor, and both ends
// send again whatever was not acknowledged. A receiver takes only the message
// that it expects next, so none arrives twice or out of order.
package tree

import "github.com/goprte/goprte/internal/transport/wire"

// Acknowledgements ride on other traffic. One is sent for its own sake only
// when this much is owed, which bounds what a sender keeps without any timer.
const (
	ackMessages = 64
	ackBytes    = 256 << 10
)

// An end is one end of the two streams between a daemon and the controller.
type end struct {
	sent, received [2]uint64
	// unacked holds each lane's latest messages, the last having number sent.
	unacked                 [2][]kept
	owedMessages, owedBytes int
}

// A kept is a message as it was sent.
type kept struct {
	lane           wire.Lane
	seq, after     uint64
	body, topology []byte
}

// keep numbers a message, and holds it until it is acknowledged.
func (e *end) keep(lane wire.Lane, body, topology []byte) kept {
	k := kept{lane: lane, seq: e.sent[lane] + 1, after: e.sent[wire.Control], body: body, topology: topology}
	e.sent[lane]++
	e.unacked[lane] = append(e.unacked[lane], k)
	return k
}

// stamp stamps a message for sending. The zero kept gives a bare acknowledgement.
func (e *end) stamp(k kept) wire.Stamp {
	e.owedMessages = 0
	e.owedBytes = 0
	return wire.Stamp{Seq: k.seq, After: k.after, Acks: e.received}
}

// accept notes a stamp's acknowledgements, and reports whether its message is
// the next to deliver. Any other is a repeat, or follows a loss that a replay
// will make good.
func (e *end) accept(lane wire.Lane, s wire.Stamp, size int) bool {
	for l, acked := range s.Acks {
		held := e.unacked[l]
		for len(held) > 0 && held[0].seq <= acked {
			held[0], held = kept{}, held[1:]
		}
		e.unacked[l] = held
	}
	if lane > wire.Bulk || s.Seq != e.received[lane]+1 || s.After > e.received[wire.Control] {
		return false
	}
	e.received[lane]++
	e.owedMessages++
	e.owedBytes += size
	return true
}

func (e *end) owesAck() bool { return e.owedMessages >= ackMessages || e.owedBytes >= ackBytes }

// replay lists what is unacknowledged, control first.
func (e *end) replay() []kept {
	return append(append([]kept(nil), e.unacked[wire.Control]...), e.unacked[wire.Bulk]...)
}
