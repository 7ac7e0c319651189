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

	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/plm"
)

const (
	// linger is how long output is held back to see whether it explains a
	// failure. It also gathers the nodes that fail together.
	linger = 200 * time.Millisecond
	// grace is the time that a command gets to end its tasks after SIGTERM.
	grace = 2 * time.Second
	// maxWords is how many lines an error quotes, and maxLine their length.
	maxWords, maxLine = 12, 4096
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
	words   []string // the latest lines
	// lacking is set once a line has said that the daemon cannot be executed.
	lacking bool
	// ended has the exit status of nodes whose failure is yet to be reported.
	ended map[string]int
}

func (s *launch) start(c Command) {
	if s.ctx.Err() != nil {
		return
	}
	s.opts.Log.Info("starting daemons", "command", shell.Join(c.Args))
	out, w, err := os.Pipe()
	if err != nil {
		s.reporter.Failed(c.Targets, proc.Explain(err))
		return
	}
	p, err := proc.Start(&proc.Command{Path: c.Args[0], Args: c.Args, Env: slices.Concat(s.env, c.Env), Files: []*os.File{nil, w, w}})
	w.Close()
	if err != nil {
		out.Close()
		s.reporter.Failed(c.Targets, proc.Explain(err))
		return
	}
	s.runs.Go(func() {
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
	var settle <-chan time.Time
	for done := p.Done(); done != nil || chunks != nil; {
		select {
		case chunk, open := <-chunks:
			if !open {
				chunks = nil
			}
			if r.take(chunk); settle == nil && len(r.held) > 0 {
				settle = time.After(linger)
			}
		case <-settle:
			settle = nil
			if done != nil {
				r.settle()
			}
		case <-done:
			done = nil
			// Something that it started may keep the pipe open.
			_ = out.SetReadDeadline(time.Now())
		}
	}
	r.take([]byte("\n"))
	r.settleAll(p.Wait())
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
		if r.partial = rest; len(bytes.TrimSpace(line)) > 0 {
			r.hear(strings.TrimSuffix(string(line), "\r"))
		}
	}
}

func (r *run) hear(line string) {
	if r.manager.Noise != nil && r.manager.Noise(line) {
		return
	}
	r.held, r.words = append(r.held, line), append(r.words, line)
	r.words = r.words[max(0, len(r.words)-maxWords):]
	if strings.Contains(line, r.daemon.Command[0]) {
		r.lacking = r.lacking || slices.ContainsFunc([]string{"no such file", "not found", "permission denied"}, func(phrase string) bool {
			return strings.Contains(strings.ToLower(line), phrase)
		})
	}
	if r.manager.Casualties != nil {
		nodes, status := r.manager.Casualties(line)
		for _, node := range nodes {
			r.ended[node] = status
		}
	}
}

// settle reports the nodes whose tasks have ended or, if none has, shows the
// lines that were held back.
func (r *run) settle() {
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

// settleAll reports the end of the command. The reporter ignores the daemons
// that have called back, which after a good run is all of them.
func (r *run) settleAll(status proc.Status) {
	if status.Code == 0 || len(r.ended) > 0 {
		r.settle()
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
	f := Failure{Targets: targets, Status: status, Words: strings.Join(r.words, "\n")}
	// An exit status alone may be that of a daemon that ran, except for these.
	f.Lacking = status == role.StatusWrongBuild || status == 126 || status == 127 || status != 0 && r.lacking
	message := filepath.Base(r.Args[0]) + " " + what
	if f.Words != "" {
		message += ":\n  " + strings.ReplaceAll(f.Words, "\n", "\n  ")
	}
	if status != 0 {
		r.opts.Log.Info(message)
	}
	if r.Instead != nil && status != 0 {
		if next, ok := r.Instead(f); ok {
			r.start(next)
			return
		}
	}
	if f.Lacking {
		message += fmt.Sprintf("\ninstall this build of goprte there as %s, or say where it is with --prefix or --launch-agent", r.daemon.Command[0])
	}
	r.reporter.Failed(targets, errors.New(message))
}
