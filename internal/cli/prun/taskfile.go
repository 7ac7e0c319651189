package prun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/output"
	"github.com/goprte/goprte/internal/taskfile"
)

// maxNamed is how many faults or failed tasks are described before the rest are
// only counted.
const maxNamed = 20

// A batch is a run of a file of tasks.
type batch struct {
	con  *command.Console
	cmd  *cmdline.Command
	name string
	in   io.Reader
	log  *taskfile.Log // nil without --results
	// total is the number of tasks, or -1 if they come through a pipe.
	total int

	// These belong to the run's calls, which never overlap.
	printers map[api.Style]*output.Printer
	failed   int
}

// openBatch opens the files and, unless the tasks come through a pipe, checks
// every one of them.
func openBatch(con *command.Console, cmd *cmdline.Command) (*batch, error) {
	b := &batch{con: con, cmd: cmd, name: cmd.Tasks.File, total: -1, printers: map[api.Style]*output.Printer{}}
	file, err := os.Stdin, error(nil)
	if b.name == "-" {
		b.name = "stdin"
	} else if file, err = os.Open(b.name); err != nil {
		return nil, command.Usage(fmt.Errorf("--tasks: %w", err))
	}
	b.in = file
	// New results are made only once the tasks are known to be sound.
	if cmd.Tasks.Resume {
		if err := b.openLog(); err != nil {
			return nil, err
		}
	}
	if info, err := file.Stat(); err == nil && (info.Mode().IsRegular() || info.IsDir()) {
		start, _ := file.Seek(0, io.SeekCurrent)
		if err := b.check(); err != nil {
			return nil, command.Usage(err)
		}
		if _, err := file.Seek(start, io.SeekStart); err != nil {
			return nil, err
		}
	}
	if !cmd.Tasks.Resume {
		err = b.openLog()
	}
	return b, err
}

func (b *batch) openLog() (err error) {
	switch path := b.cmd.Tasks.Results; path {
	case "":
	case "-":
		b.log = taskfile.NewLog(b.con.Stdout)
	default:
		if b.log, err = taskfile.OpenLog(path, b.cmd.Tasks.Resume); err != nil {
			return command.Usage(err)
		}
	}
	return nil
}

// check reads the whole file, and counts its tasks or lists its faults.
func (b *batch) check() error {
	var faults []error
	total := 0
	for task, err := range b.read(false) {
		if err == nil && task.Err != nil {
			err = task.Err
		} else if err == nil && b.log != nil {
			_, err = b.log.Succeeded(task.Line, taskfile.DigestOf(task.Words))
		}
		if total++; err == nil {
			continue
		}
		// After one changed line, those that follow have often only moved.
		if faults = append(faults, err); len(faults) == maxNamed || task == nil || task.Err == nil {
			break
		}
	}
	if b.total = total; len(faults) > 0 {
		return fmt.Errorf("%w\nno task was run", errors.Join(faults...))
	}
	if total == 0 {
		b.con.Notef("warning: %s holds no tasks", b.name)
	}
	return nil
}

// read yields the tasks. One that is malformed has its Err set; an error of
// the sequence itself is the last thing in it.
func (b *batch) read(warn bool) iter.Seq2[*client.Task, error] {
	return func(yield func(*client.Task, error) bool) {
		lines := taskfile.NewReader(b.name, b.in)
		var joiner cmdline.Joiner
		seen, last, warned := 0, 0, 0
		for {
			text, err := lines.Next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				yield(nil, command.Usage(err))
				return
			}
			line, err := joiner.Add(text.Number, text.Text)
			if err == nil && len(line.Words) == 0 {
				continue
			}
			if err := b.noTasks(last, line.Number); err != nil {
				yield(nil, err)
				return
			}
			task, warnings := b.task(line, err)
			for _, warning := range warnings {
				if warned++; warn && warned <= maxNamed {
					b.con.Notef("warning: %s:%d: %s", b.name, line.Number, warning)
				}
			}
			if seen, last = seen+1, line.Number; !yield(task, nil) {
				return
			}
		}
		if line, err := joiner.End(); err != nil {
			task, _ := b.task(line, err)
			yield(task, nil)
		} else if err := b.noTasks(last, -1); err != nil {
			yield(nil, err)
		} else if seen < b.total {
			yield(nil, fmt.Errorf("%s was cut short while its tasks ran: it had %d, and has %d", b.name, b.total, seen))
		}
	}
}

func (b *batch) noTasks(after, before int) error {
	if b.log != nil {
		if err := b.log.NoTasks(after, before); err != nil {
			return command.Usage(err)
		}
	}
	return nil
}

// task turns a line, or the fault that was found in it, into a task.
func (b *batch) task(line cmdline.Line, err error) (task *client.Task, warnings []string) {
	task = &client.Task{Line: line.Number, Words: line.Words}
	if err == nil {
		task.Spec, warnings, err = b.cmd.Task(line.Words)
	}
	if err != nil {
		task.Err = api.Errorf(api.CodeInvalid, "%s:%d: %v", b.name, line.Number, err)
	}
	if out := &task.Spec.Output; out.Pattern {
		id := strings.ReplaceAll(cmp.Or(task.Spec.Name, strconv.Itoa(line.Number)), "%", "%%")
		out.File = strings.NewReplacer("%%", "%%", "%t", id).Replace(out.File)
		out.Append = b.cmd.Tasks.Resume
	}
	return task, warnings
}

// run runs the tasks, and returns an error unless every one has succeeded.
func (b *batch) run(_ context.Context, c *client.Client, supervisor *command.Supervisor) error {
	run := c.RunTasks(b.read(true), client.TaskOptions{
		Retries: b.cmd.Tasks.Retries, HaltOnError: b.cmd.Tasks.Halt, Log: (*client.TaskLog)(b.log), Update: b.update, Done: b.done,
	})
	supervisor.Watch(runTarget{run})
	began, stopBar := time.Now(), func() {}
	if b.con.Interactive() {
		stopBar = b.con.Every(200*time.Millisecond, 100*time.Millisecond, func(context.Context) {
			b.con.Status(bar(run.Progress(), b.total, time.Since(began), command.Width(2)))
		})
	}
	progress, err := run.Wait()
	stopBar()
	for _, printer := range b.printers {
		err = cmp.Or(err, printer.Close(), printer.Interrupt())
	}
	if b.log != nil {
		err = cmp.Or(err, b.log.Close())
	}

	summary := b.summary(progress, time.Since(began))
	switch {
	case err != nil && command.Failure(err).Message == "":
		return err
	case err != nil:
		return fmt.Errorf("%w\n%s: %s", err, b.con.Name, summary)
	case progress.Failed > 0:
		return errors.New(summary)
	case b.con.Interactive() || b.cmd.Verbose > 0 || b.cmd.Tasks.Resume:
		b.con.Notef("%s", summary)
	}
	return nil
}

func (b *batch) summary(p client.TaskProgress, elapsed time.Duration) string {
	text := fmt.Sprintf("%s succeeded and %d failed in %v", count(p.Succeeded, "task"), p.Failed, elapsed.Round(10*time.Millisecond))
	if p.Skipped > 0 {
		text += fmt.Sprintf("; %d had succeeded before", p.Skipped)
	}
	left := b.total - p.Succeeded - p.Failed - p.Skipped
	if left > 0 {
		text += fmt.Sprintf("; %d did not finish", left)
	}
	if (left > 0 || p.Failed > 0) && command.IsFile(b.cmd.Tasks.Results) {
		text += "; --resume runs those without a successful result"
	}
	return text
}

// printer returns the one for a style, since each task may have its own.
func (b *batch) printer(style api.Style) *output.Printer {
	p := b.printers[style]
	if p == nil {
		stdout := b.con.Stdout
		if b.cmd.Tasks.Results == "-" {
			stdout = b.con.Stderr // Standard output is the results'.
		}
		p = output.NewPrinter(style, b.con.Name, stdout, b.con.Stderr, stdout == b.con.Stderr || b.con.Shared())
		b.printers[style] = p
	}
	return p
}

func (b *batch) update(task *client.Task, update client.Update) error {
	if event := update.Event; event != nil && event.Type == api.EventNote && event.Node != "" {
		err := b.printer(task.Spec.Output.Style).Interrupt()
		b.con.Notef("%s:%d: %s", b.name, task.Line, event.Message)
		return err
	}
	if update.Output == nil {
		return nil
	}
	// A task's output is written before its result says that it is done.
	p := b.printer(task.Spec.Output.Style)
	return cmp.Or(p.Print(update.Output), p.Flush())
}

func (b *batch) done(task *client.Task, result *client.Result) error {
	if result.Err == nil {
		return nil
	}
	if b.failed++; b.failed > maxNamed+1 {
		return nil
	}
	err := b.printer(task.Spec.Output.Style).Interrupt()
	switch {
	case b.failed > maxNamed:
		b.con.Printf("more tasks have failed; --results records each")
	case task.Err != nil:
		b.con.Printf("%v", task.Err)
	case task.Spec.Name != "":
		b.con.Printf("%s:%d: task %s failed: %v", b.name, task.Line, task.Spec.Name, result.Err)
	default:
		b.con.Printf("%s:%d: task failed: %v", b.name, task.Line, result.Err)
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
