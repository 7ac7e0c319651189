// Package client is the Go API for tools: it finds a running DVM, spawns jobs
// into it, and steers it. prun, pterm and prtectl are built on it.
//
// A Client may be used from many goroutines. A refusal or a failure in the DVM
// is an *Error. A context bounds only the wait of the call that it is given to.
//
// Start with [Dial], [NewSpec] and [Client.Spawn], or for many jobs [NewTask] and
// [Client.RunTasks]. The plain data types are aliases of those that the runtime
// itself uses; the documentation of each shows its whole definition.
package client

//go:generate go run ../internal/api/genaliases ../internal/api types.go

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// maxUnread is how many messages may wait unread on one call before it is
// given up. Output never comes near it, being flow-controlled.
const maxUnread = 1 << 20

// A Client is a connection to a DVM. It owns one goroutine, which ends when the
// connection does.
type Client struct {
	conn wire.Conn
	done chan struct{}

	pattern pattern

	mu    sync.Mutex
	calls map[uint64]*call
	last  uint64
	// lost is why the connection ended. It is set before done is closed.
	lost *Error
	// awayFor is set once the controller has been away, and onAway until then.
	awayFor time.Duration
	onAway  func(time.Duration)
}

// New returns a client on a connection that is already open. It is for goprte's
// own commands; other programs use Dial.
func New(conn wire.Conn) *Client {
	c := &Client{conn: conn, done: make(chan struct{}), calls: map[uint64]*call{}}
	go c.receive()
	return c
}

// Close ends the connection. Jobs that it spawned are ended too, unless they
// are detached, and its reservations end as their inheritance says.
func (c *Client) Close() error {
	c.conn.Close()
	<-c.done
	return nil
}

// Done is closed when the connection has ended.
func (c *Client) Done() <-chan struct{} { return c.done }

// OnAway has f called once, when the controller of a DVM with a journal is first away. Calls then
// wait, for as long as f is told, and go on where they were. f must not block.
func (c *Client) OnAway(f func(wait time.Duration)) {
	c.mu.Lock()
	wait := c.awayFor
	c.onAway = f
	c.mu.Unlock()
	if wait > 0 {
		f(wait)
	}
}

func (c *Client) noteAway(wait time.Duration) {
	c.mu.Lock()
	f, first := c.onAway, c.awayFor == 0
	c.awayFor = wait
	c.mu.Unlock()
	if f != nil && first {
		f(wait)
	}
}

func (c *Client) receive() {
	lost := c.dispatch()
	c.conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lost = lost
	for _, call := range c.calls {
		call.finish(lost)
	}
	c.calls = nil
	close(c.done)
}

// dispatch hands replies to their calls, and returns why it had to stop.
func (c *Client) dispatch() *Error {
	for {
		m, err := c.conn.Recv()
		if errors.Is(err, io.EOF) {
			return api.Errorf(CodeDVMLost, "the DVM has ended, or its daemon on this host has")
		} else if err != nil {
			return api.Errorf(CodeDVMLost, "lost the connection to the DVM: %v", err)
		}
		if away, ok := m.(*wire.Away); ok {
			c.noteAway(away.Wait)
		}
		reply, ok := m.(*wire.Reply)
		if !ok {
			continue // A later version may say more.
		}
		if reply.ID == 0 && reply.Err != nil {
			return reply.Err
		}
		c.mu.Lock()
		call := c.calls[reply.ID]
		if !reply.More {
			delete(c.calls, reply.ID)
		}
		c.mu.Unlock()
		if call != nil && call.replies.Put(reply) > maxUnread {
			call.cancel(api.Errorf(CodeFailed, "gave up a stream with %d messages unread", maxUnread))
		}
	}
}
