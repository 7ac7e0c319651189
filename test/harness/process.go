package harness

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/shell"
)

// A Result is what a command did.
type Result struct {
	// Status is the exit status, or minus the signal that killed the command.
	Status         int
	Stdout, Stderr string

	t       testing.TB
	command string
}

// String shows the whole result, for a failure's message.
func (r Result) String() string {
	return fmt.Sprintf("$ %s\nstatus %d\n--- stdout\n%s--- stderr\n%s",
		r.command, r.Status, clip(r.Stdout), clip(r.Stderr))
}

func clip(text string) string {
	const keep = 8 << 10
	if len(text) <= 2*keep {
		return text
	}
	return text[:keep] + "\n[...]\n" + text[len(text)-keep:]
}

// OK ends the test unless the status is 0.
func (r Result) OK() Result {
	r.t.Helper()
	return r.Exits(0)
}

// Exits ends the test unless the command had this status, and wrote each of
// the phrases on standard error.
func (r Result) Exits(status int, phrases ...string) Result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("want status %d:\n%v", status, r)
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.Stderr, phrase) {
			r.t.Fatalf("want %q on stderr:\n%v", phrase, r)
		}
	}
	return r
}

// Lines returns the lines of standard output.
func (r Result) Lines() []string { return lines(r.Stdout) }

// Sorted returns the lines of standard output, sorted.
func (r Result) Sorted() []string { return slices.Sorted(slices.Values(r.Lines())) }

func lines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// Run runs a command to its end, and fails the test if that takes over Bound.
func (e *Env) Run(args ...string) Result {
	e.t.Helper()
	return e.StartCmd(e.Command(args...)).Wait()
}

// Sh runs a shell script as Run does.
func (e *Env) Sh(script string) Result {
	e.t.Helper()
	return e.Run("sh", "-c", script)
}

// Start starts a command in the background. Unless Input was given, its
// standard input is the pipe Process.Stdin.
func (e *Env) Start(args ...string) *Process {
	e.t.Helper()
	cmd := e.Command(args...)
	if cmd.Stdin != nil {
		return e.StartCmd(cmd)
	}
	stdin, err := cmd.StdinPipe()
	require.NoError(e.t, err)
	p := e.StartCmd(cmd)
	p.Stdin = stdin
	return p
}

// Command prepares a command, in a session of its own, for a test to adjust and
// pass to StartCmd.
func (e *Env) Command(args ...string) *exec.Cmd {
	// env looks the program up on the Env's PATH, and keeps the pid.
	cmd := exec.Command("env", slices.Concat(e.prefix, args)...)
	cmd.Dir = e.Dir
	cmd.Env = slices.Clone(e.vars)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if e.input != nil {
		cmd.Stdin = strings.NewReader(*e.input)
	}
	return cmd
}

// A Process is a running command. If it outlasts the test it is terminated.
type Process struct {
	Pid   int
	Stdin io.WriteCloser

	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{} // closed once the command has been waited for
}

// StartCmd starts cmd, capturing whichever of its outputs is not set.
func (e *Env) StartCmd(cmd *exec.Cmd) *Process {
	e.t.Helper()
	p := &Process{t: e.t, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	cmd.WaitDelay = 5 * time.Second // for descendants that keep the pipes open
	require.NoError(e.t, cmd.Start())
	p.Pid = cmd.Process.Pid
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
	}()
	e.t.Cleanup(func() { p.stop(syscall.SIGTERM) })
	return p
}

// stop sends first, and SIGKILL if that does not end the command.
func (p *Process) stop(first syscall.Signal) {
	_ = p.cmd.Process.Signal(first) // it may have ended
	select {
	case <-p.done:
	case <-time.After(10 * time.Second):
		_ = syscall.Kill(-p.Pid, syscall.SIGKILL)
		_ = p.cmd.Process.Kill()
		<-p.done
	}
}

// Signal sends sig to the command alone.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(sig))
}

// Running reports whether the command has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Stdout is the standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is the standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Wait waits for the command to end. One that hangs fails the test, after a
// SIGTRAP that makes a Go program show its stacks.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Bound):
		p.stop(syscall.SIGTRAP)
		p.t.Fatalf("still running after %v:\n%v", Bound, p.result())
	}
	return p.result()
}

func (p *Process) result() Result {
	status := p.cmd.ProcessState.ExitCode()
	if wait := p.cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		status = -int(wait.Signal())
	}
	return Result{Status: status, Stdout: p.Stdout(), Stderr: p.Stderr(), t: p.t, command: shell.Join(p.cmd.Args[1:])}
}

// Await waits until ready returns true. The test fails if the command ends
// first, or after Bound.
func (p *Process) Await(what string, ready func() bool) {
	p.t.Helper()
	var ok bool
	poll(Bound, func() bool {
		ended := !p.Running()
		ok = ready()
		return ok || ended
	})
	if !ok {
		p.stop(syscall.SIGTRAP)
		p.t.Fatalf("waited in vain for %s:\n%v", what, p.result())
	}
}

// AwaitLine waits for a line of either output that contains text, and returns it.
func (p *Process) AwaitLine(text string) string {
	p.t.Helper()
	return p.AwaitLines(1, text)[0]
}

// AwaitLines waits for n such lines, and returns all that there are.
func (p *Process) AwaitLines(n int, text string) (found []string) {
	p.t.Helper()
	p.Await(fmt.Sprintf("%d lines with %q", n, text), func() bool {
		found = nil
		for _, output := range []string{p.Stdout(), p.Stderr()} {
			for line := range strings.Lines(output) {
				if line, whole := strings.CutSuffix(line, "\n"); whole && strings.Contains(line, text) {
					found = append(found, line)
				}
			}
		}
		return len(found) >= n
	})
	return found
}

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
