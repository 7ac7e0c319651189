package proc

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// An Ancestor is a process that this one descends from. Its children pass to another
// when it ends, so a later process with its id is never taken for it.
type Ancestor struct {
	Pid  int
	Name string
	done chan struct{}
}

// FindAncestor returns nil unless we descend from that process. A goroutine waits for its end.
func FindAncestor(pid int) *Ancestor {
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil { // as before Linux 5.3
		handle = -1
	}
	s, err := readStat(pid)
	if err != nil || !descendsFrom(pid) {
		closeAll([]int{handle})
		return nil
	}
	a := &Ancestor{Pid: pid, Name: s.name, done: make(chan struct{})}
	go a.await(handle)
	return a
}

// BeforeWrappers returns the nearest of a process and its ancestors that does not have
// that word among its arguments. It returns 0 if there is none.
func BeforeWrappers(pid int, word string) int {
	for s, err := readStat(pid); err == nil; s, err = readStat(s.parent) {
		args, _ := os.ReadFile(procPath(s.pid, "cmdline")) // One that cannot be read shows nothing.
		if !slices.Contains(strings.Split(string(args), "\x00"), word) {
			return s.pid
		}
	}
	return 0
}

func descendsFrom(pid int) bool {
	for s, err := readStat(self); err == nil; s, err = readStat(s.parent) {
		if s.parent == pid {
			return true
		}
	}
	return false
}

// await polls a pidfd or, if that is negative, looks ten times a second.
func (a *Ancestor) await(handle int) {
	defer close(a.done)
	defer closeAll([]int{handle})
	const interval = 100 // milliseconds
	if handle < 0 {
		for descendsFrom(a.Pid) {
			_, _ = unix.Poll(nil, interval) // If it is interrupted, we look sooner.
		}
		return
	}
	for state := []unix.PollFd{{Fd: int32(handle), Events: unix.POLLIN}}; state[0].Revents == 0; {
		_, _ = unix.Poll(state, -1) // It fails only when interrupted.
	}
}

// Done is closed once the process has ended.
func (a *Ancestor) Done() <-chan struct{} { return a.done }

// Signal sends sig to the process alone, unless it has ended.
func (a *Ancestor) Signal(sig syscall.Signal) {
	if descendsFrom(a.Pid) {
		_ = syscall.Kill(a.Pid, sig) // It may just have ended.
	}
}
