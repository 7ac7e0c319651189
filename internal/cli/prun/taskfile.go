package prun

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strconv"
	"strings"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/output"
	"github.com/goprte/goprte/internal/taskfile"
)

// openTasks opens the files and, unless the tasks come through a pipe, checks
// every one of them.
func openTasks(con *command.Console, cmd *cmdline.Command) (*taskRun, error) {
	r := &taskRun{con: con, cmd: cmd, name: cmd.Tasks.File, total: -1}
	r.printers = map[api.Style]*output.Printer{}
	file := os.Stdin
	var err error
	if r.name == "-" {
		r.name = "stdin"
	} else if file, err = os.Open(r.name); err != nil {
		return nil, command.Usage(fmt.Errorf("--tasks: %w", err))
	}
	r.in = file
	// New results are made only once the tasks are known to be sound.
	if cmd.Tasks.Resume {
		if err := r.openLog(); err != nil {
			return nil, err
		}
	}
	if info, err := file.Stat(); err == nil && (info.Mode().IsRegular() || info.IsDir()) {
		start, _ := file.Seek(0, io.SeekCurrent)
		if err := r.check(); err != nil {
			return nil, command.Usage(err)
		}
		if _, err := file.Seek(start, io.SeekStart); err != nil {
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
	for task, err := range r.read(false) {
		if err == nil && task.Err != nil {
			err = task.Err
		} else if err == nil && r.log != nil {
			_, err = r.log.Succeeded(task.Line, taskfile.DigestOf(task.Words))
		}
		total++
		if err == nil {
			continue
		}
		// After one changed line, those that follow have often only moved.
		faults = append(faults, err)
		if len(faults) == maxNamed || task == nil || task.Err == nil {
			break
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
		var seen, last, warned int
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
			if err := r.noTasks(last, line.Number); err != nil {
				yield(nil, err)
				return
			}
			task, warnings := r.task(line, err)
			for _, warning := range warnings {
				warned++
				if warn && warned <= maxNamed {
					r.con.Notef("warning: %s:%d: %s", r.name, line.Number, warning)
				}
			}
			seen++
			last = line.Number
			if !yield(task, nil) {
				return
			}
		}
		if line, err := joiner.End(); err != nil {
			task, _ := r.task(line, err)
			yield(task, nil)
		} else if err := r.noTasks(last, -1); err != nil {
			yield(nil, err)
		} else if seen < r.total {
			yield(nil, fmt.Errorf("%s was cut short while its tasks ran: it had %d, and has %d", r.name, r.total, seen))
		}
	}
}

func (r *taskRun) noTasks(after, before int) error {
	if r.log != nil {
		if err := r.log.NoTasks(after, before); err != nil {
			return command.Usage(err)
		}
	}
	return nil
}

// task turns a line, or the fault that was found in it, into a task.
func (r *taskRun) task(line cmdline.Line, err error) (task *client.Task, warnings []string) {
	task = &client.Task{Line: line.Number, Words: line.Words}
	if err == nil {
		task.Spec, warnings, err = r.cmd.Task(line.Words)
	}
	if err != nil {
		task.Err = api.Errorf(api.CodeInvalid, "%s:%d: %v", r.name, line.Number, err)
	}
	if out := &task.Spec.Output; out.Pattern {
		id := strings.ReplaceAll(cmp.Or(task.Spec.Name, strconv.Itoa(line.Number)), "%", "%%")
		out.File = strings.NewReplacer("%%", "%%", "%t", id).Replace(out.File)
		out.Append = r.cmd.Tasks.Resume
	}
	return task, warnings
}
