package client

import (
	"context"
	"io"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/mailbox"
	"github.com/goprte/goprte/internal/transport/wire"
)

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
	call := c.open(request)
	answer, err := call.answer(ctx)
	if err != nil {
		return nil, nil, err
	}
	return call, answer, nil
}

// open sends a request, and does not wait.
func (c *Client) open(request wire.Message) *call {
	c.mu.Lock()
	c.last++
	call, lost := &call{client: c, id: c.last}, c.lost
	if lost == nil {
		c.calls[call.id] = call
	}
	c.mu.Unlock()
	if lost != nil {
		call.finish(lost)
	} else {
		c.conn.Send(&wire.Call{ID: call.id, Request: wire.Any{Message: request}})
	}
	return call
}

// answer waits for the first reply, and gives the call up if that fails.
func (c *call) answer(ctx context.Context) (wire.Message, error) {
	answer, err := c.next(ctx)
	if err != nil {
		c.cancel(errCancelled)
	}
	return answer, err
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
	call := c.open(request)
	answer, err := answerAs[T](ctx, call)
	return call, answer, err
}

func answerAs[T any](ctx context.Context, call *call) (*T, error) {
	body, err := call.answer(ctx)
	if err != nil {
		return nil, err
	}
	answer, ok := body.(*T)
	if !ok {
		call.cancel(errCancelled)
		return nil, api.Errorf(CodeFailed, "the DVM answered with a %T, where a %T was due", body, answer)
	}
	return answer, nil
}
