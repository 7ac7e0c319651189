package command

import (
	"context"
	"fmt"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/resource/hostlist"
)

// Every calls tick from another goroutine, first after the delay and then at
// each interval, until stop is called. Stop waits for a tick that is under way,
// erases the status line, and may be called again.
func (c *Console) Every(delay, interval time.Duration, tick func(ctx context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for timer := time.NewTimer(delay); ; timer.Reset(interval) {
			select {
			case <-timer.C:
				tick(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() {
		if ctx.Err() == nil {
			cancel()
			<-done
			c.Status("")
		}
	}
}

// LaunchProgress says which hosts a launch waits for, once it has taken a
// second. Without a terminal it does so only if asked, a line for each change.
func (c *Console) LaunchProgress(asked bool, status func(context.Context) (*client.Status, error)) (stop func()) {
	if !c.Interactive() && !asked {
		return func() {}
	}
	began := time.Now()
	var last string
	return c.Every(time.Second, 250*time.Millisecond, func(ctx context.Context) {
		dvm, err := status(ctx)
		if err != nil || len(dvm.Pending) == 0 {
			c.Status("")
			return
		}
		text := fmt.Sprintf("%d of %d hosts up; waiting for %s",
			dvm.NodesUp, max(dvm.Nodes, dvm.NodesUp+len(dvm.Pending)), hostlist.Compress(dvm.Pending))
		if c.Interactive() {
			c.Status(fmt.Sprintf("%s: %ds: %s", c.Name, time.Since(began)/time.Second, text))
		} else if text != last {
			c.Notef("%s", text)
		}
		last = text
	})
}
