package prun

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/output"
	"github.com/goprte/goprte/internal/rank/pmix"
)

// A follower shows the user one job, from its acceptance to its end.
type follower struct {
	con      *command.Console
	client   *client.Client
	job      *client.Job
	spec     *api.Spec
	displays Displays
	// formed holds the phases of forming the DVM, if this command did that.
	formed []api.Phase
	// attached is set when the job is another's, and our troubles must not end it.
	attached     bool
	stopProgress func()
	launched     func(job string) error // or nil
	debugger     *pmix.Debugger         // or nil

	// attempt is the id of the job's latest, and begun is set once one has been launched.
	attempt string
	begun   bool

	printer     *output.Printer
	redirection redirection
	// ownFailure is our own failure, which ends the job and outranks its result.
	ownFailure error
	// shownFailure is the first failure that the job outlived, which the user has seen.
	shownFailure string
}

// Signal implements command.Target. A job that has just ended needs no signal.
func (f *follower) Signal(ctx context.Context, sig syscall.Signal) {
	_ = f.client.Signal(ctx, f.job.ID, sig)
}

// Stop implements command.Target. If the DVM is lost, follow hears of it.
func (f *follower) Stop(ctx context.Context, cause *api.Error, now bool) {
	if now {
		_ = f.client.Kill(ctx, f.job.ID, cause)
	} else {
		_ = f.client.Stop(ctx, f.job.ID, cause)
	}
}

// follow handles the job's updates, and returns its failure. It blocks while
// our output does, which is what slows the ranks.
func (f *follower) follow(ctx context.Context) error {
	f.attempt = f.job.ID
	f.printer = output.NewPrinter(f.spec.Output.Style, f.con.Name, f.con.Stdout, f.con.Stderr, f.con.Shared())
	for {
		if !f.job.Ready() {
			f.check(ctx, f.printer.Flush())
		}
		if f.ownFailure != nil && f.attached {
			return f.ownFailure
		}
		update, err := f.job.Next(ctx)
		switch {
		case err != nil:
			return f.finish(err)
		case update.Output != nil && f.redirection.takes(update.Output):
			f.check(ctx, f.redirection.write(update.Output))
		case update.Output != nil:
			f.stopProgress()
			f.check(ctx, f.printer.Print(update.Output))
		case update.Event != nil:
			f.check(ctx, f.event(ctx, update.Event))
		case update.Map != nil:
			f.check(ctx, f.displays.ShowMap(update.Map))
		case update.Result != nil:
			return f.end(update.Result)
		}
	}
}

// stalledReader is how long our output may stand still once the job has timed out.
const stalledReader = 5 * time.Second

// enforceTimeout ends the command if the job has timed out and nobody reads what is
// left of its output. It returns at the latest when ctx ends.
func (f *follower) enforceTimeout(ctx context.Context, supervisor *command.Supervisor) {
	result, err := f.client.Wait(ctx, f.job.ID)
	if err != nil || result.Err == nil || result.Err.Code != api.CodeTimeout {
		return
	}
	for stalled := false; !stalled; {
		before := f.con.Writes()
		select {
		case <-ctx.Done():
			return
		case <-time.After(stalledReader):
			stalled = f.con.Writes() == before
		}
	}
	cause := api.Errorf(api.CodeTimeout, "%s; its last output was not being read, and is lost", result.Err.Message)
	supervisor.Expire(cause.WithNode(result.Err.Node))
}

// check ends the job if we can no longer serve it. Its updates are still read,
// so that we return only when its ranks have gone.
func (f *follower) check(ctx context.Context, err error) {
	if err == nil || f.ownFailure != nil {
		return
	}
	f.ownFailure = err
	if !f.attached {
		cause := api.Errorf(api.CodeStopped, "%s: %v", f.con.Name, err).WithStatus(command.Failure(err).Status)
		go f.Stop(ctx, cause, false)
	}
}

func (f *follower) event(ctx context.Context, event *api.Event) error {
	switch event.Type {
	case api.EventLaunchComplete:
		if event.Job != f.attempt || f.attached {
			break
		}
		f.stopProgress()
		if f.spec.Stdin != api.StdinNone && !f.begun {
			go f.feed(ctx)
		}
		f.begun = true
		if f.debugger != nil {
			f.debugger.Launched(f.job.ID)
		}
		if f.launched != nil {
			f.check(ctx, f.launched(f.job.ID))
		}
		return f.displays.showProctable(ctx, f.client, f.attempt)
	case api.EventJobRetried:
		f.attempt = event.Next
		return f.note(event.Message)
	case api.EventJobWaiting:
		// A script that queues or adds hosts expects the wait; a reboot or a lost node is news.
		if f.con.Interactive() || event.Node != "" || f.spec.Constraint != "" {
			return f.note("job " + event.Job + ": " + event.Message)
		}
	case api.EventRankFailed:
		f.shownFailure = cmp.Or(f.shownFailure, event.Message)
		fallthrough
	case api.EventNote:
		return f.note(event.Message)
	}
	return nil
}

func (f *follower) note(text string) error {
	if f.con.Quiet {
		return nil
	}
	err := f.printer.Interrupt()
	f.con.Printf("%s", text)
	return err
}

func (f *follower) end(result *api.Result) error {
	f.stopProgress()
	if f.debugger != nil {
		defer f.debugger.Ended(result)
	}
	if f.displays.atEnd() && f.ownFailure == nil {
		f.ownFailure = f.printer.Interrupt()
	}
	if f.ownFailure == nil {
		f.ownFailure = f.displays.ShowEnd(slices.Concat(f.formed, result.Phases), result)
	}
	if result.Err == nil {
		return f.finish(nil)
	}
	if result.Err.Message == f.shownFailure && !f.con.Quiet {
		brief := *result.Err
		brief.Message = "the job has ended, with the status of its first failure"
		if f.spec.OutliveExits {
			brief.Message = "the job has ended, with the bitwise OR of its ranks' statuses"
		}
		return f.finish(brief.WithStatus(result.Exit))
	}
	return f.finish(result.Err)
}

// finish writes what remains, and returns the error to report.
func (f *follower) finish(failure error) error {
	f.stopProgress()
	f.ownFailure = cmp.Or(f.ownFailure, errors.Join(f.printer.Close(), f.redirection.close()))
	if f.ownFailure != nil {
		return f.ownFailure
	}
	if failure != nil {
		_ = f.printer.Interrupt() // There is a failure to report already.
	}
	return failure
}
