package batchlaunch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/launch/batchsys"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/plm"
)

const (
	// outputDelay is how long output is held back to see whether it explains a
	// failure. It also gathers the nodes that fail together.
	outputDelay = 200 * time.Millisecond
	// grace is the time that a command gets to end its tasks after SIGTERM.
	grace = 2 * time.Second
	// maxQuotedLines is how many lines an error quotes, and maxLine their length.
	maxQuotedLines = 12
	maxLine        = 4096
)

// A launch is the commands of one plan.
type launch struct {
	*launcher
	ctx      context.Context
	reporter plm.Reporter
	env      []string
	runs     sync.WaitGroup
}

// A run is a command in progress. One goroutine owns it, its process and pipe.
type run struct {
	*launch
	Command
	partial []byte   // a line without its end
	held    []string // lines not yet shown
	tail    []string // the latest lines
	// cannotExecute is set once a line has said that the daemon cannot be executed.
	cannotExecute bool
	// ended has the exit status of nodes whose failure is yet to be reported.
	ended map[string]int
}

// spawn starts a command's process, and returns it with the pipe that takes its output.
func (s *launch) spawn(c Command) (*proc.Process, *os.File, error) {
	if err := s.ctx.Err(); err != nil {
		return nil, nil, err
	}
	s.opts.Log.Info("starting daemons", "command", shell.Join(c.Args))
	input, err := memoryFile(c.Input)
	if err != nil {
		return nil, nil, err
	}
	defer input.Close()
	list, err := memoryFile(c.List)
	if err != nil {
		return nil, nil, err
	}
	defer list.Close()
	out, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer w.Close()
	files := []*os.File{input, w, w}
	if list != nil {
		files = append(files, list)
	}
	env := batchsys.Without(slices.Clone(s.env), func(name string) bool {
		return slices.ContainsFunc(c.Env, func(v string) bool { return strings.HasPrefix(v, name+"=") })
	})
	p, err := proc.Start(&proc.Command{
		Path: c.Args[0], Args: c.Args, Env: slices.Concat(env, c.Env), Files: files,
		Outlive: s.daemon.Outlive, KeepSession: true,
	})
	if err != nil {
		out.Close()
		return nil, nil, err
	}
	return p, out, nil
}

func (s *launch) start(c Command) {
	endTurn := func() {
		for _, t := range c.Targets {
			s.window.leave(t.Node)
		}
	}
	p, out, err := s.spawn(c)
	if err != nil {
		endTurn()
		if s.ctx.Err() == nil {
			s.reporter.Failed(c.Targets, proc.Explain(err))
		}
		return
	}
	s.runs.Go(func() {
		defer endTurn()
		defer out.Close()
		defer context.AfterFunc(s.ctx, func() { p.Stop(grace) })()
		r := &run{launch: s, Command: c, ended: map[string]int{}}
		r.follow(p, out)
	})
}

// follow deals with the command's output until it has ended.
func (r *run) follow(p *proc.Process, out *os.File) {
	chunks := make(chan []byte)
	go read(out, chunks)
	var delay <-chan time.Time
	for done := p.Done(); done != nil || chunks != nil; {
		select {
		case chunk, open := <-chunks:
			if !open {
				chunks = nil
			}
			r.take(chunk)
			if delay == nil && len(r.held) > 0 {
				delay = time.After(outputDelay)
			}
		case <-delay:
			delay = nil
			if done != nil {
				r.report()
			}
		case <-done:
			done = nil
			// Something that it started may keep the pipe open.
			_ = out.SetReadDeadline(time.Now())
		}
	}
	r.take([]byte("\n"))
	r.reportExit(p.Wait())
}

// read sends what out holds until its end or deadline, and closes chunks.
func read(out *os.File, chunks chan<- []byte) {
	defer close(chunks)
	send := func(data []byte) { chunks <- bytes.Clone(data) }
	buffer := make([]byte, maxLine)
	for {
		n, err := out.Read(buffer)
		if err != nil {
			proc.Drain(out, send)
			return
		}
		send(buffer[:n])
	}
}

func (r *run) take(chunk []byte) {
	r.partial = append(r.partial, chunk...)
	for {
		line, rest, whole := bytes.Cut(r.partial, []byte("\n"))
		if !whole && len(line) < maxLine {
			return
		}
		r.partial = rest
		if len(bytes.TrimSpace(line)) > 0 {
			r.handleLine(strings.TrimSuffix(string(line), "\r"))
		}
	}
}

// saysCannotExecute reports whether a line has a shell's or the system's phrase for that.
func saysCannotExecute(line string) bool {
	line = strings.ToLower(line)
	return strings.Contains(line, "no such file") || strings.Contains(line, "not found") ||
		strings.Contains(line, "permission denied")
}

func (r *run) handleLine(line string) {
	if r.manager.Noise != nil && r.manager.Noise(line) {
		return
	}
	r.held = append(r.held, line)
	r.tail = append(r.tail, line)
	r.tail = r.tail[max(0, len(r.tail)-maxQuotedLines):]
	if strings.Contains(line, r.daemon.Command[0]) && saysCannotExecute(line) {
		r.cannotExecute = true
	}
	if r.manager.FailedNodes != nil {
		nodes, status := r.manager.FailedNodes(line)
		for _, node := range nodes {
			r.ended[node] = status
		}
	}
}

// report tells the reporter of the nodes whose tasks have ended or, if none has, shows the
// lines that were held back.
func (r *run) report() {
	byStatus := map[int][]plm.Target{}
	var rest []plm.Target
	for _, t := range r.Targets {
		if status, ended := r.ended[t.Node]; ended {
			byStatus[status] = append(byStatus[status], t)
		} else {
			rest = append(rest, t)
		}
	}
	r.Targets = rest
	clear(r.ended)
	for _, status := range slices.Sorted(maps.Keys(byStatus)) {
		r.fail(byStatus[status], status, "says that its task has ended")
	}
	if len(byStatus) == 0 {
		r.show()
	}
	r.held = nil
}

// reportExit reports the end of the command. The reporter ignores the daemons
// that have connected, which after a good run is all of them.
func (r *run) reportExit(status proc.Status) {
	if status.Code == 0 || len(r.ended) > 0 {
		r.report()
	}
	if len(r.Targets) > 0 {
		r.fail(r.Targets, status.Code, status.String())
	}
}

func (r *run) show() {
	if len(r.held) > 0 && r.ctx.Err() == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		_, _ = io.WriteString(r.opts.Stderr, strings.Join(r.held, "\n")+"\n") // There is nowhere else to say it.
	}
}

func (r *run) fail(targets []plm.Target, status int, what string) {
	if r.ctx.Err() != nil {
		return
	}
	f := Failure{Targets: targets, Status: status, Output: strings.Join(r.tail, "\n")}
	// An exit status alone may be that of a daemon that ran, except for these.
	f.DaemonMissing = status == role.StatusWrongBuild || status == api.StatusNotExecutable ||
		status == api.StatusNotFound || status != 0 && (r.cannotExecute || status == r.manager.StatusCannotRun)
	message := filepath.Base(r.Args[0]) + " " + what
	if f.Output != "" {
		message += ":\n  " + strings.ReplaceAll(f.Output, "\n", "\n  ")
	}
	if status != 0 {
		r.opts.Log.Info(message)
	}
	if r.Fallback != nil && status != 0 {
		if next, ok := r.Fallback(f); ok {
			r.start(next)
			return
		}
	}
	if f.DaemonMissing {
		message += fmt.Sprintf("\ninstall this build of goprte there as %s, "+
			"or say where it is with --prefix or --launch-agent", r.daemon.Command[0])
	} else if r.manager.Remedy != nil {
		message = strings.TrimSpace(message + "\n" + r.manager.Remedy(f))
	}
	r.reporter.Failed(targets, errors.New(message))
}
