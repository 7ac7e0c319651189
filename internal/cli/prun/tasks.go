package prun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/cli/display"
	"github.com/goprte/goprte/internal/output"
	"github.com/goprte/goprte/internal/taskfile"
)

// maxNamed is how many faults or failed tasks are described before the rest are
// only counted.
const maxNamed = 20

// A taskRun is a run of a file of tasks.
type taskRun struct {
	con  *command.Console
	cmd  *cmdline.Command
	name string
	in   io.Reader
	log  *taskfile.Log // nil without --results
	// total is the number of tasks, or -1 if they come through a pipe.
	total int
	// key and submitted are those of a campaign.
	key       string
	submitted map[string]client.Task
	// lookahead is as in client.TaskOptions.
	lookahead int

	// These belong to the run's calls, which never overlap.
	printers map[api.Style]*output.Printer
	failed   int
	// awaited is the last note on a node that tasks wait for.
	awaited string
}

// run runs the tasks, and returns an error unless every one has succeeded.
func (r *taskRun) run(ctx context.Context, c *client.Client, supervisor *command.Supervisor) error {
	if r.cmd.Job.Detach {
		return r.handOver(ctx, c)
	}
	for _, job := range r.cmd.Job.After {
		if result, err := c.Wait(ctx, job); err != nil {
			return fmt.Errorf("--after: %w", err)
		} else if result.Err != nil {
			return fmt.Errorf("no task was run, since they come after job %s, which has failed with status %d", job, result.Exit)
		}
	}
	run := c.RunTasks(r.read(true), client.TaskOptions{
		Lookahead:   r.lookahead,
		Terse:       true,
		HaltOnError: r.cmd.Tasks.Halt,
		Log:         (*client.TaskLog)(r.log),
		Update:      r.update,
		Done:        r.done,
	})
	supervisor.Watch(runTarget{run})
	began := time.Now()
	stopBar := func() {}
	if r.con.Interactive() {
		stopBar = r.con.Every(200*time.Millisecond, 100*time.Millisecond, func(context.Context) {
			r.con.Status(bar(run.Progress(), r.total, time.Since(began), command.Width(2)))
		})
	}
	progress, err := run.Wait()
	stopBar()
	for _, printer := range r.printers {
		err = cmp.Or(err, printer.Close(), printer.Interrupt())
	}
	if r.log != nil {
		err = cmp.Or(err, r.log.Close())
	}

	summary := r.summary(progress, time.Since(began))
	switch {
	case err != nil && command.Failure(err).Message == "":
		return err
	case err != nil:
		return fmt.Errorf("%w\n%s: %s", err, r.con.Name, summary)
	case progress.Failed > 0:
		return errors.New(summary)
	case r.con.Interactive() || r.cmd.Verbose > 0 || r.cmd.Tasks.Resume:
		r.con.Notef("%s", summary)
	}
	return nil
}

func (r *taskRun) summary(p client.TaskProgress, elapsed time.Duration) string {
	elapsed = elapsed.Round(10 * time.Millisecond)
	text := fmt.Sprintf("%s succeeded and %d failed in %v", display.Count(p.Succeeded, "task"), p.Failed, elapsed)
	if p.Skipped > 0 {
		text += fmt.Sprintf("; %d had succeeded before", p.Skipped)
	}
	left := r.total - p.Succeeded - p.Failed - p.Skipped
	if left > 0 {
		text += fmt.Sprintf("; %d did not finish", left)
	}
	if (left > 0 || p.Failed > 0) && command.IsFile(r.cmd.Tasks.Results) {
		text += "; --resume runs those without a successful result"
	}
	return text
}

// printer returns the one for a style, since each task may have its own.
func (r *taskRun) printer(style api.Style) *output.Printer {
	style.Task, style.TaskLine = "", 0
	p := r.printers[style]
	if p == nil {
		stdout := r.con.Stdout
		if r.cmd.Tasks.Results == "-" {
			stdout = r.con.Stderr // Standard output is the results'.
		}
		p = output.NewPrinter(style, r.con.Name, stdout, r.con.Stderr, stdout == r.con.Stderr || r.con.Shared())
		r.printers[style] = p
	}
	return p
}

func (r *taskRun) update(task *client.Task, update client.Update) error {
	if event := update.Event; event != nil && event.Type == api.EventNote && event.Node != "" {
		err := r.printer(task.Spec.Output.Style).Interrupt()
		r.con.Notef("%s:%d: %s", r.name, task.Line, event.Message)
		return err
	}
	if e := update.Event; e != nil && e.Type == api.EventJobWaiting && e.Node != "" && e.Message != r.awaited {
		r.awaited = e.Message
		err := r.printer(task.Spec.Output.Style).Interrupt()
		r.con.Notef("tasks are %s", e.Message)
		return err
	}
	if update.Output == nil {
		return nil
	}
	// A task's output is written before its result says that it is done.
	style := task.Spec.Output.Style
	p := r.printer(style)
	p.NameTask(style.Task, style.TaskLine)
	return cmp.Or(p.Print(update.Output), p.Flush())
}

func (r *taskRun) done(task *client.Task, result *client.Result) error {
	if result.Err == nil {
		return nil
	}
	r.failed++
	if r.failed > maxNamed+1 {
		return nil
	}
	err := r.printer(task.Spec.Output.Style).Interrupt()
	switch {
	case r.failed > maxNamed:
		r.con.Printf("more tasks have failed; --results records each")
	case task.Err != nil:
		r.con.Printf("%v", task.Err)
	case task.Spec.Name != "":
		r.con.Printf("%s:%d: task %s failed: %v", r.name, task.Line, task.Spec.Name, result.Err)
	default:
		r.con.Printf("%s:%d: task failed: %v", r.name, task.Line, result.Err)
	}
	return err
}

// runTarget lets a Supervisor steer a run of tasks.
type runTarget struct{ run *client.TaskRun }

func (t runTarget) Signal(ctx context.Context, sig syscall.Signal) { t.run.Signal(ctx, sig) }

func (t runTarget) Stop(ctx context.Context, cause *api.Error, now bool) {
	if now {
		t.run.Kill(ctx, cause)
	} else {
		t.run.Stop(ctx, cause)
	}
}
