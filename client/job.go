package client

import (
	"context"
	"io"
	"syscall"

	"github.com/goprte/goprte/internal/transport/wire"
)

// A Job is a job that a client follows. One goroutine at a time calls Next or
// Wait; the other methods may be called from any.
type Job struct {
	// ID is the job's name in its DVM.
	ID string

	call *call
	// consumed is the cost of output that was read and not yet acknowledged.
	consumed int
	// borrowed is the last output, if it is to be recycled.
	borrowed wire.Message
}

// An Update is one piece of news of a job. Exactly one field is set.
type Update struct {
	// Output may be that of a job that this one spawned; see its Job.
	Output *Output
	// Event may be about a job that this one spawned; see its Job.
	Event *Event
	// Map comes only if Spec.WantMap asks for it.
	Map *Map
	// Result is the last update.
	Result *Result
}

// Spawn submits a job, and returns once the DVM has accepted and named it. An
// error means that it was refused and left no trace. An accepted job raises
// EventLaunchComplete or EventFailedToLaunch, and ends with a Result.
//
// The caller must read the job's updates: ranks whose output is not read block.
// It must not change spec until the job has ended.
func (c *Client) Spawn(ctx context.Context, spec *Spec) (*Job, error) {
	return c.follow(ctx, &wire.Spawn{Spec: spec})
}

// Attach follows a job that exists, given its id or its number. Its updates
// begin with its recent output, unless the tool that started it has read that. An
// EventNote says how much came before.
func (c *Client) Attach(ctx context.Context, id string) (*Job, error) {
	return c.follow(ctx, &wire.Follow{Job: id, Output: true})
}

// Wait waits for a job to end, without its output.
func (c *Client) Wait(ctx context.Context, id string) (*Result, error) {
	job, err := c.follow(ctx, &wire.Follow{Job: id})
	if err != nil {
		return nil, err
	}
	defer job.Close()
	return job.Wait(ctx, nil, nil)
}

// WaitAll waits until the DVM has no job left. The Result is that of the first to fail
// meanwhile, or before with no tool to hear of it, and is empty if none did.
func (c *Client) WaitAll(ctx context.Context) (*Result, error) {
	_, result, err := ask[Result](ctx, c, &wire.WaitAll{})
	return result, err
}

func (c *Client) follow(ctx context.Context, request wire.Message) (*Job, error) {
	call, accepted, err := ask[wire.Accepted](ctx, c, request)
	if err != nil {
		return nil, err
	}
	return &Job{ID: accepted.Job, call: call}, nil
}

// Signal sends a signal to the process groups of the given ranks of a job, or
// of all its ranks. A job that still waits is ended by a signal that would
// have ended its ranks.
func (c *Client) Signal(ctx context.Context, id string, sig syscall.Signal, ranks ...int) error {
	return c.do(ctx, &wire.SignalJob{Job: id, Signal: int(sig), Ranks: ranks})
}

// Stop ends a job and those that it spawned: their ranks get SIGTERM and, after
// the job's grace, SIGKILL. Unless the job has already failed, cause becomes
// its error; nil means that it was stopped, with status 143.
func (c *Client) Stop(ctx context.Context, id string, cause *Error) error {
	return c.do(ctx, &wire.StopJob{Job: id, Cause: cause})
}

// Kill is Stop without the grace.
func (c *Client) Kill(ctx context.Context, id string, cause *Error) error {
	return c.do(ctx, &wire.StopJob{Job: id, Cause: cause, Now: true})
}

// Next waits for the job's next update. It returns io.EOF after the Result.
// Calling it again is what tells the DVM that the last output was dealt with.
func (j *Job) Next(ctx context.Context) (Update, error) {
	wire.Recycle(j.borrowed)
	j.borrowed = nil
	for {
		if j.consumed > 0 && (j.consumed >= 256<<10 || !j.Ready()) {
			j.call.client.conn.Send(&wire.Consumed{ID: j.call.id, Cost: j.consumed})
			j.consumed = 0
		}
		body, err := j.call.next(ctx)
		if err != nil {
			return Update{}, err
		}
		switch body := body.(type) {
		case *wire.Output:
			j.consumed += body.Cost()
			if _, borrows := j.call.client.conn.(wire.Borrower); borrows {
				j.borrowed = body
			}
			return Update{Output: &body.Output}, nil
		case *Event:
			return Update{Event: body}, nil
		case *Map:
			return Update{Map: body}, nil
		case *Result:
			return Update{Result: body}, nil
		}
	}
}

// Ready reports whether an update has arrived and waits. A caller that buffers
// output flushes it when none does.
func (j *Job) Ready() bool { return j.call.replies.Len() > 0 }

// Wait copies the job's output to stdout and stderr, either of which may be
// nil, until the job ends. The error is about the wait; how the job fared is in
// the Result.
func (j *Job) Wait(ctx context.Context, stdout, stderr io.Writer) (*Result, error) {
	for {
		update, err := j.Next(ctx)
		if err != nil || update.Result != nil {
			return update.Result, err
		}
		if update.Output == nil {
			continue
		}
		w := stdout
		if update.Output.Stream == Stderr {
			w = stderr
		}
		if w != nil {
			if _, err := w.Write(update.Output.Data); err != nil {
				return nil, err
			}
		}
	}
}

// Close stops following the job. If this client spawned it without Detach, and
// it has not ended, it is stopped.
func (j *Job) Close() { j.call.cancel(errCancelled) }
