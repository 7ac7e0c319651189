package stacks

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/goprte/goprte/internal/contain"
)

const (
	// workers is few, since each may take a thread, of which the daemon has few to spare.
	workers = 4
	// patience is how long the next result is waited for. It leaves time for the ranks
	// that can be read, when another cannot.
	patience = 3 * time.Second
)

// inParallel returns the results of work for 0 to n-1, with nil for those that did not
// come in time. Reading a process's memory or its files can block for ever, so a worker
// may outlast the call. It then starts no more.
func inParallel[T any](ctx context.Context, n int, work func(int) T) []*T {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		index int
		value *T
	}
	done := make(chan result, n)
	var taken atomic.Int64
	for range min(n, workers) {
		go func() {
			for i := int(taken.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(taken.Add(1)) - 1 {
				r := result{index: i}
				_ = contain.Run(func() { r.value = new(work(i)) }) // No stack is worth a job.
				done <- r
			}
		}()
	}
	results := make([]*T, n)
	for range n {
		select {
		case r := <-done:
			results[r.index] = r.value
		case <-time.After(patience):
			return results
		case <-ctx.Done():
			return results
		}
	}
	return results
}
