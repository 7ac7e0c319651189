package prun

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/output"
	"github.com/goprte/goprte/internal/taskfile"
	"github.com/goprte/goprte/internal/textfile"
)

// pipeLookahead is how many tasks are read ahead from a pipe, for their priorities.
const pipeLookahead = 1000

// openTasks opens the files and, unless the tasks come through a pipe, checks
// every one of them.
func openTasks(con *command.Console, cmd *cmdline.Command) (r *taskRun, err error) {
	file := os.Stdin
	if cmd.Tasks.File != "-" {
		if file, err = os.Open(cmd.Tasks.File); err != nil {
			return nil, command.Usage(fmt.Errorf("--tasks: %w", err))
		}
	}
	info, err := file.Stat()
	whole := err == nil && (info.Mode().IsRegular() || info.IsDir())
	if whole || !cmd.Job.Detach {
		return newTaskRun(con, cmd, file, whole)
	}
	text, err := io.ReadAll(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the tasks: %w", err)
	}
	return newTaskRun(con, cmd, bytes.NewReader(text), true)
}

// newTaskRun prepares to run the tasks of in, which can be read twice if it is whole.
func newTaskRun(con *command.Console, cmd *cmdline.Command, in io.ReadSeeker, whole bool) (r *taskRun, err error) {
	r = &taskRun{con: con, cmd: cmd, name: cmd.Tasks.File, in: in, total: -1, lookahead: pipeLookahead}
	r.printers = map[api.Style]*output.Printer{}
	if r.name == "-" {
		r.name = "stdin"
	}
	// New results are made only once the tasks are known to be sound.
	if cmd.Tasks.Resume {
		if err := r.openLog(); err != nil {
			return nil, err
		}
	}
	if whole {
		start, _ := in.Seek(0, io.SeekCurrent)
		if err := r.check(); err != nil {
			return nil, command.Usage(err)
		}
		if _, err := in.Seek(start, io.SeekStart); err != nil {
			return nil, err
		}
	}
	if !cmd.Tasks.Resume {
		err = r.openLog()
	}
	return r, err
}

func (r *taskRun) openLog() (err error) {
	switch path := r.cmd.Tasks.Results; path {
	case "":
	case "-":
		r.log = taskfile.NewLog(r.con.Stdout)
	default:
		if r.log, err = taskfile.OpenLog(path, r.cmd.Tasks.Resume); err != nil {
			return command.Usage(err)
		}
	}
	return nil
}

// check reads the whole file, and counts its tasks or lists its faults.
func (r *taskRun) check() error {
	var faults []error
	total := 0
	names := map[string]bool{}
	r.lookahead = 0
	for task, err := range r.read(r.cmd.Job.Detach) {
		if err != nil {
			faults = append(faults, err)
			break
		}
		total++
		if i := slices.IndexFunc(task.Spec.After, func(name string) bool { return !names[name] }); i >= 0 {
			const format = "%s:%d: --after: no earlier task has the name %q"
			task.Err = cmp.Or(task.Err, api.Errorf(api.CodeInvalid, format, r.name, task.Line, task.Spec.After[i]))
		}
		names[task.Spec.Name] = task.Spec.Name != ""
		if task.Spec.Priority != r.cmd.Job.Priority {
			r.lookahead = -1
		}
		if r.log != nil {
			r.log.Pin(task.Line, taskfile.DigestOf(task.Words))
		}
		if task.Err != nil {
			if faults = append(faults, task.Err); len(faults) == maxNamed {
				break
			}
		}
	}
	r.total = total
	if len(faults) > 0 {
		return fmt.Errorf("%w\nno task was run", errors.Join(faults...))
	}
	if total == 0 {
		r.con.Notef("warning: %s holds no tasks", r.name)
	}
	return nil
}

// read yields the tasks. One that is malformed has its Err set; an error of
// the sequence itself is the last thing in it.
func (r *taskRun) read(warn bool) iter.Seq2[*client.Task, error] {
	return func(yield func(*client.Task, error) bool) {
		lines := taskfile.NewReader(r.name, r.in)
		var joiner cmdline.Joiner
		var seen, warned int
		for {
			text, err := lines.Next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				yield(nil, command.Usage(err))
				return
			}
			task, warnings := r.take(&joiner, text)
			if task == nil {
				continue
			}
			for _, warning := range warnings {
				warned++
				if warn && warned <= maxNamed {
					r.con.Notef("warning: %s:%d: %s", r.name, task.Line, warning)
				}
			}
			seen++
			if !yield(task, nil) {
				return
			}
		}
		if line, err := joiner.End(); err != nil {
			yield(r.finish(&client.Task{Line: line.Number}, err), nil)
		} else if seen < r.total {
			yield(nil, fmt.Errorf("%s was cut short while its tasks ran: it had %d, and has %d", r.name, r.total, seen))
		}
	}
}

// take returns the task that a line completes, or nil.
func (r *taskRun) take(joiner *cmdline.Joiner, text textfile.Line) (task *client.Task, warnings []string) {
	if _, continued := joiner.End(); continued == nil {
		if taskfile.IsJSON(text.Text) {
			return r.takeJSON(text)
		} else if err := taskfile.Stray(text.Text); err != nil {
			return r.finish(&client.Task{Line: text.Number}, err), nil
		}
	}
	line, err := joiner.Add(text.Number, text.Text)
	if err == nil && len(line.Words) == 0 {
		return nil, nil
	}
	task = &client.Task{Line: line.Number, Words: line.Words}
	if err == nil {
		task.Spec, warnings, err = r.cmd.Task(line.Words)
	}
	return r.finish(task, err), warnings
}

func (r *taskRun) takeJSON(text textfile.Line) (task *client.Task, warnings []string) {
	given, err := taskfile.ParseTask(text.Text)
	task = &client.Task{Line: text.Number, Words: given.Words()}
	spec := &task.Spec
	if err == nil {
		options := given.Options
		if given.Dir != "" {
			options = append([]string{"--wdir", given.Dir}, options...)
		}
		*spec, warnings, err = r.cmd.TaskOf(options, given.Command)
	}
	spec.Name = cmp.Or(given.Name, spec.Name)
	if err != nil {
		return r.finish(task, err), warnings
	}
	spec.After = slices.Concat(spec.After, given.After)
	spec.Priority = *cmp.Or(given.Priority, &spec.Priority)
	app := &spec.Apps[0]
	for _, name := range slices.Sorted(maps.Keys(given.Env)) {
		app.Env = append(slices.Clip(app.Env), api.EnvEdit{Name: name, Value: given.Env[name]})
	}
	return r.finish(task, nil), warnings
}

// finish gives a task the fault that was found in it, if any, and its name in its output.
func (r *taskRun) finish(task *client.Task, err error) *client.Task {
	if err != nil {
		task.Err = api.Errorf(api.CodeInvalid, "%s:%d: %v", r.name, task.Line, err)
	}
	if r.key != "" {
		task.Spec.Origin = r.key + strconv.Itoa(task.Line)
		before := r.submitted[task.Spec.Origin]
		task.Job, task.Result = before.Job, before.Result
	}
	out := &task.Spec.Output
	if !out.Pattern && !out.Style.JSONL {
		return task
	}
	id := cmp.Or(task.Spec.Name, strconv.Itoa(task.Line))
	if out.Pattern {
		out.File = strings.NewReplacer("%%", "%%", "%t", strings.ReplaceAll(id, "%", "%%")).Replace(out.File)
		out.Append = r.cmd.Tasks.Resume
	}
	if out.Style.JSONL {
		out.Style.Task, out.Style.TaskLine = id, task.Line
	}
	return task
}
