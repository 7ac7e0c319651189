// Package proc owns every fork and wait in a goprte process: of ranks,
// launchers and helpers alike.
//
// One goroutine reaps all children with wait4(-1), so that no child costs a
// thread. It would steal statuses from os/exec, which a process that uses this
// package must therefore not use to start anything. Children are tied to the
// thread that forked them, and Go ends a thread only when a goroutine exits
// while locked to it; no code in such a process may do that.
package proc

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/limits"
	"github.com/goprte/goprte/internal/searchpath"
)

// A Command describes a child. It always leads a process group of its own, so
// that the terminal's signals miss it.
type Command struct {
	// Path is the program. If it is empty, Args[0] is looked up in our $PATH.
	Path string
	Args []string
	// Env is the whole environment. Nil means ours.
	Env []string
	Dir string
	// Files become the child's descriptors 0, 1, 2 and on. The first three are
	// /dev/null when nil or missing. They are put in blocking mode, and stay
	// the caller's to close.
	Files []*os.File
	// Fds is Files as bare descriptors, for callers that count system calls.
	// It is used when Files is nil.
	Fds []uintptr
	// Aside, unless it is 0, is one more descriptor of ours. The child has it as
	// AsideFd, and is given none between.
	Aside uintptr
	// CPUs binds the child from its first instruction: bit N%64 of word N/64
	// is CPU N. Nil leaves it ours.
	CPUs []uint64
	// Memory is its memory policy. Nil leaves it ours.
	Memory *MemoryPolicy
	// Limits are where its umask and limits differ from ours.
	Limits limits.Changes
	// Family takes in the child and all its descendants. With none, no job's end
	// and no Keeper ends them.
	Family *Family
	// Successor is for a child that takes this process's place. It stays in any job
	// that we are part of.
	Successor bool
	// Outlive spares the child when we die, and gives it a session of its own.
	// Otherwise it gets SIGKILL then.
	Outlive bool
	// KeepSession leaves an Outlive child in our session, with a group of its own.
	KeepSession bool
	// NoTerminal gives the child a session of its own, so that it cannot prompt.
	NoTerminal bool
	// Hold leaves the child stopped before its first instruction.
	Hold bool
	// Exited, if set, is called once with the child's status, possibly before
	// Start returns. It must not block.
	Exited func(Status)
}

// A Process is a child that was started.
type Process struct {
	Pid    int
	exited func(Status)
	status Status
	done   chan struct{}
}

// Done is closed once the child has been reaped.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the child to end.
func (p *Process) Wait() Status {
	<-p.done
	return p.status
}

// Signal sends sig to the child's process group, or to the child alone if it
// has left that group. It does nothing once the child has been reaped, since
// its id may then be another's.
func (p *Process) Signal(sig syscall.Signal) {
	children.mu.Lock()
	defer children.mu.Unlock()
	if children.live[p.Pid] != p {
		return
	}
	_ = syscall.Kill(-p.Pid, sig) // The group may be empty.
	if group, err := syscall.Getpgid(p.Pid); err == nil && group != p.Pid {
		_ = syscall.Kill(p.Pid, sig) // It may just have ended.
	}
}

// Ending reports whether the child has ended or begun to. The kernel closes a
// child's files before it tells the parent, so others may know of its end first.
func (p *Process) Ending() bool {
	s, err := readStat(p.Pid)
	return p.reaped() || errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESRCH) || s.flags&endingFlags != 0
}

func (p *Process) reaped() bool {
	children.mu.Lock()
	defer children.mu.Unlock()
	return children.live[p.Pid] != p
}

// Stop sends SIGTERM, then SIGKILL after grace, and waits for the child.
func (p *Process) Stop(grace time.Duration) Status {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Signal(syscall.SIGKILL)
	}
	return p.Wait()
}

// A Status is how a child ended.
type Status struct {
	// Code is its exit status, or 128 + Signal.
	Code int
	// Signal is the one that killed it, or 0.
	Signal syscall.Signal
	// Core says that it dumped core.
	Core bool
	// Usage counts those of its descendants too that were waited for.
	Usage Usage
}

// String completes a sentence that begins with the child's name.
func (s Status) String() string {
	if s.Signal != 0 {
		return fmt.Sprintf("was killed by signal %d (%s, %s)", int(s.Signal), unix.SignalName(s.Signal), s.Signal)
	}
	return fmt.Sprintf("exited with status %d", s.Code)
}

// Start starts a child. An error from the fork or the exec is an
// *os.PathError that holds the errno. It may be called from many goroutines.
func Start(c *Command) (*Process, error) {
	path, env := c.Path, c.Env
	if path == "" {
		var err error
		if path, err = searchpath.Find(c.Args[0], os.Getenv("PATH"), c.Dir); err != nil {
			return nil, err
		}
	}
	if env == nil {
		env = os.Environ()
	}
	fds, err := c.descriptors()
	if err != nil {
		return nil, err
	}
	hasInheritedChildren()
	children.forking()
	pid, err := c.fork(path, env, fds)
	runtime.KeepAlive(c.Files)
	if err != nil && pid == 0 {
		children.forked(nil)
		return nil, err
	} else if err != nil { // The child has given up, and is only to be reaped.
		children.forked(&Process{Pid: pid, done: make(chan struct{})})
		return nil, err
	}
	p := &Process{Pid: pid, exited: c.Exited, done: make(chan struct{})}
	if c.Family != nil {
		c.Family.add(p, fds[0])
	}
	children.forked(p)
	return p, nil
}

func (c *Command) descriptors() ([]uintptr, error) {
	if c.Files == nil && c.Fds != nil {
		return c.Fds, nil
	}
	fds := make([]uintptr, max(3, len(c.Files)))
	for i := range fds {
		if i < len(c.Files) && c.Files[i] != nil {
			fds[i] = c.Files[i].Fd()
			continue
		}
		var err error
		if fds[i], err = Null(); err != nil {
			return nil, err
		}
	}
	return fds, nil
}
