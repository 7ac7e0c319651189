package sim

import (
	"runtime"
	"runtime/metrics"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/controller/loop"
	"github.com/goprte/goprte/internal/transport/wire"
)

// What a Model takes things to cost. docs/performance.md says where the figures are from.
const (
	latency       = 50 * time.Microsecond
	bitsPerSecond = 10_000_000_000
	// messageTime is a daemon's CPU time to read one message, or to write one.
	messageTime = 750 * time.Nanosecond
	forkTime    = 550 * time.Microsecond
)

// A Model is a network without faults, in which each host has one port, and one core for its
// daemon. The controller shares its daemon's, and takes the time that it really does.
type Model struct {
	// Bytes crossed all links together, and BusiestLink one of them in one direction.
	Bytes, BusiestLink int
	// Relays counts the messages between daemons that the controller's has passed on.
	Relays int
	// ControllerTime is the CPU time of the controller's own goroutine.
	ControllerTime time.Duration
	// Allocated is all the memory that the controller has asked for, whether it kept it or not.
	Allocated uint64
	// Exchanged is when the last rank had what it asked of its Exchange.
	Exchanged time.Time

	carried map[*socket]int
	frame   []byte
}

// work gives a host's CPU something to do, and returns when that is done.
func (h *Host) work(now time.Time, d time.Duration) time.Time {
	h.busy = latest(h.busy, now).Add(d)
	return h.busy
}

func (m *Model) carry(s *socket, message wire.Message) {
	w, from := s.daemon.world, s.daemon.host
	head, tail, err := wire.AppendFrameHead(m.frame[:0], message)
	w.check(err)
	m.frame = head
	size := len(head) + len(tail)
	if m.carried == nil {
		m.carried = map[*socket]int{}
	}
	m.carried[s] += size
	m.Bytes += size
	m.BusiestLink = max(m.BusiestLink, m.carried[s])
	if _, isRelay := message.(*wire.Relay); isRelay && s.daemon == w.self {
		m.Relays++
	}
	onWire := time.Duration(size) * 8 * time.Second / bitsPerSecond
	from.portBusy = latest(from.portBusy, from.work(w.Now, messageTime)).Add(onWire)
	w.at(from.portBusy.Add(latency), func() {
		s.peer.daemon.host.work(w.Now, messageTime)
		s.peer.receive(message)
	})
}

// control gives the controller an input.
func (m *Model) control(w *World, input loop.Input) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(allocated)
	before, start := allocated[0].Value.Uint64(), threadTime()
	w.loop.Take(input)
	took := threadTime() - start
	m.ControllerTime += took
	w.self.host.work(w.Now, took)
	metrics.Read(allocated)
	m.Allocated += allocated[0].Value.Uint64() - before
}

// threadTime, unlike the wall clock, does not count what else the machine is busy with.
func threadTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // It fails only for a bad clock.
	return time.Duration(t.Nano())
}
