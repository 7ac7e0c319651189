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
	"context"
	"errors"
	"io"
	"sync"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/mailbox"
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

	mu    sync.Mutex
	calls map[uint64]*call
	last  uint64
	// lost is why the connection ended. It is set before done is closed.
	lost *Error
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

// A call is one request, and the replies that it has had. One goroutine at a
// time reads them.
type call struct {
	client  *Client
	id      uint64
	replies mailbox.Box[*wire.Reply]
	// end is what next returns once the last reply has been read.
	end error
}

// start sends a request and waits for its answer.
func (c *Client) start(ctx context.Context, request wire.Message) (*call, wire.Message, error) {
	c.mu.Lock()
	if c.lost != nil {
		c.mu.Unlock()
		return nil, nil, c.lost
	}
	c.last++
	call := &call{client: c, id: c.last}
	c.calls[call.id] = call
	c.mu.Unlock()

	c.conn.Send(&wire.Call{ID: call.id, Request: wire.Any{Message: request}})
	answer, err := call.next(ctx)
	if err != nil {
		call.cancel(errCancelled)
		return nil, nil, err
	}
	return call, answer, nil
}

var errCancelled = &Error{Code: CodeStopped, Message: "the call was cancelled", Status: api.StatusFailure}

// next returns the body of the next reply, and io.EOF after the last.
func (c *call) next(ctx context.Context) (wire.Message, error) {
	if c.end != nil {
		return nil, c.end
	}
	reply, ok := c.replies.Take(ctx.Done())
	switch {
	case !ok:
		return nil, context.Cause(ctx)
	case reply.Err != nil:
		c.end = reply.Err
		return nil, c.end
	case !reply.More:
		c.end = io.EOF
	}
	return reply.Body.Message, nil
}

// cancel tells the DVM that the call is of no more interest, unless it is over.
func (c *call) cancel(cause *Error) {
	c.client.mu.Lock()
	_, open := c.client.calls[c.id]
	delete(c.client.calls, c.id)
	c.client.mu.Unlock()
	if open {
		c.client.conn.Send(&wire.Cancel{ID: c.id})
		c.finish(cause)
	}
}

func (c *call) finish(cause *Error) { c.replies.Put(&wire.Reply{Err: cause}) }

// do makes a request whose answer is only yes or no.
func (c *Client) do(ctx context.Context, request wire.Message) error {
	_, _, err := c.start(ctx, request)
	return err
}

// ask makes a request whose answer is a T.
func ask[T any](ctx context.Context, c *Client, request wire.Message) (*call, *T, error) {
	call, body, err := c.start(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	answer, ok := body.(*T)
	if !ok {
		call.cancel(errCancelled)
		return nil, nil, api.Errorf(CodeFailed, "the DVM answered %T with %T", request, body)
	}
	return call, answer, nil
}

// A Stream is a series of values from a DVM. One goroutine at a time reads it.
type Stream[T any] struct{ call *call }

func open[T any](ctx context.Context, c *Client, request wire.Message) (*Stream[T], error) {
	call, _, err := c.start(ctx, request)
	if err != nil {
		return nil, err
	}
	return &Stream[T]{call}, nil
}

// Next waits for the next value. It returns io.EOF after the last.
func (s *Stream[T]) Next(ctx context.Context) (*T, error) {
	for {
		body, err := s.call.next(ctx)
		if err != nil {
			return nil, err
		}
		if v, ok := body.(*T); ok {
			return v, nil
		}
	}
}

// Close ends the stream.
func (s *Stream[T]) Close() { s.call.cancel(errCancelled) }
