package client

import (
	"context"

	"github.com/goprte/goprte/internal/transport/wire"
)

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
