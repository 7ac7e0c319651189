// Package rankconn is a daemon's end of a socket to a rank or a tool.
//
// It differs from a net.Conn in three ways that a node with thousands of ranks
// needs. An idle connection holds no buffer. Writing never waits for the peer.
// And what a process wrote just before it exited can be handled on the spot, so
// that its exit is judged in the light of what it sent last.
package rankconn

import (
	"cmp"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/contain"
)

const (
	readSize = 64 << 10
	// maxBacklog is how much may wait unwritten before Wait blocks.
	maxBacklog = 1 << 20
	// maxDrainReads ends a Drain while a descendant of the process keeps writing.
	maxDrainReads = 128
)

var scratch = sync.Pool{New: func() any { return new([readSize]byte) }}

// Socket is a stream socket that is registered with Go's poller.
type Socket interface {
	io.WriteCloser
	syscall.Conn
}

// Handler consumes the first message in data and returns its length, or 0 if
// it is incomplete. It must not keep data, and must bound a message's length.
// An error or a panic ends the connection.
type Handler func(data []byte) (int, error)

// Conn is one connection. Its methods are safe for concurrent use.
type Conn struct {
	socket Socket
	raw    syscall.RawConn
	handle Handler

	reading sync.Mutex // held from a read until its messages are handled
	partial []byte
	readErr error

	mu      sync.Mutex
	written sync.Cond // backlog has shrunk
	queue   net.Buffers
	backlog int // bytes queued or being written; a goroutine writes while it is not 0
	broken  bool
	closed  bool
	// throttle is waited for before the next read.
	throttle func()
}

// New takes over socket. The caller must go on to call Serve.
func New(socket Socket, handle Handler) (*Conn, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		socket.Close()
		return nil, err
	}
	c := &Conn{socket: socket, raw: raw, handle: handle}
	c.written.L = &c.mu
	return c, nil
}

// Serve handles messages until the connection ends, and closes it. It returns
// the handler's error, if that was the cause. A peer that does not read its
// replies is not read from.
func (c *Conn) Serve() error {
	defer c.socket.Close()
	defer c.Close()
	for {
		var ended bool
		err := c.raw.Read(func(fd uintptr) bool {
			var progress bool
			progress, ended = c.pump(fd)
			return progress || ended
		})
		if ended || err != nil {
			break
		}
		c.Wait()
		c.mu.Lock()
		throttle := c.throttle
		c.throttle = nil
		c.mu.Unlock()
		if throttle != nil {
			throttle()
		}
	}
	c.reading.Lock()
	defer c.reading.Unlock()
	if errors.Is(c.readErr, io.EOF) {
		return nil
	}
	return c.readErr
}

// Throttle has Serve call wait before it reads again. A handler cannot itself wait,
// since that would hold up Drain.
func (c *Conn) Throttle(wait func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.throttle = wait
}

// HungUp reports whether the peer has closed its end, even if Serve has yet to see that.
func (c *Conn) HungUp() bool {
	hungUp := true
	c.Control(func(fd int) {
		state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
		_, err := unix.Poll(state, 0)
		hungUp = err == nil && state[0].Revents != 0
	})
	return hungUp
}

// Drain returns once everything that has already arrived has been handled.
// A handler must not call it.
func (c *Conn) Drain() {
	// Control fails only on a closed socket, which has nothing left to handle.
	_ = c.raw.Control(func(fd uintptr) {
		for range maxDrainReads {
			if progress, ended := c.pump(fd); !progress || ended {
				return
			}
		}
	})
}

// pump reads once, without waiting, and handles the messages that completes.
func (c *Conn) pump(fd uintptr) (progress, ended bool) {
	c.reading.Lock()
	defer c.reading.Unlock()
	if c.readErr != nil {
		return false, true
	}
	buf := scratch.Get().(*[readSize]byte)
	defer scratch.Put(buf)
	n, err := unix.Read(int(fd), buf[:])
	switch {
	case errors.Is(err, unix.EAGAIN):
		return false, false
	case errors.Is(err, unix.EINTR):
		return true, false
	case n <= 0:
		c.readErr = io.EOF
	default:
		var refused error
		panicked := contain.Run(func() { refused = c.consume(buf[:n]) })
		c.readErr = cmp.Or(panicked, refused)
	}
	if c.readErr != nil {
		// If this is Drain, Serve is asleep in the poller and must hear of it.
		_ = unix.Shutdown(int(fd), unix.SHUT_RD)
	}
	return true, c.readErr != nil
}

func (c *Conn) consume(data []byte) error {
	owned := len(c.partial) > 0
	if owned {
		data = append(c.partial, data...)
	}
	c.partial = nil
	for len(data) > 0 {
		n, err := c.handle(data)
		if err != nil {
			return err
		}
		if n == 0 {
			if !owned {
				data = append([]byte(nil), data...)
			}
			c.partial = data
			break
		}
		data = data[n:]
	}
	return nil
}

// Send queues the parts of one message, which must not change afterwards.
// They are dropped if the connection has ended.
func (c *Conn) Send(parts ...[]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken {
		return
	}
	idle := c.backlog == 0
	for _, p := range parts {
		c.queue = append(c.queue, p)
		c.backlog += len(p)
	}
	if idle && c.backlog > 0 {
		go c.flush()
	}
}

// flush runs until the queue is empty or the connection ends.
func (c *Conn) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.backlog > 0 && !c.broken {
		batch := c.queue
		c.queue = nil
		c.mu.Unlock()
		n, err := batch.WriteTo(c.socket)
		c.mu.Lock()
		c.backlog -= int(n)
		c.broken = c.broken || err != nil
		c.written.Broadcast()
	}
	c.queue = nil
}

// Wait blocks while the peer is far behind in reading. Those who send in bulk
// call it between messages.
func (c *Conn) Wait() { c.waitFor(maxBacklog) }

// Flush blocks until everything sent has been written, or the connection ends.
func (c *Conn) Flush() { c.waitFor(0) }

func (c *Conn) waitFor(backlog int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.backlog > backlog && !c.broken {
		c.written.Wait()
	}
}

// Close ends the connection and drops what is unwritten. It does not wait;
// Serve returns and releases the descriptor.
func (c *Conn) Close() {
	c.mu.Lock()
	again := c.closed
	c.broken = true
	c.closed = true
	c.written.Broadcast()
	c.mu.Unlock()
	if !again {
		c.Control(func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_RDWR) })
	}
}

// Control runs f on the socket's descriptor, unless it is closed.
func (c *Conn) Control(f func(fd int)) {
	_ = c.raw.Control(func(fd uintptr) { f(int(fd)) })
}
