package proc

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A member is a live process of a Family.
type member struct {
	stat
	// filter says that it reads a pipe from another member, as tee does in
	// "exec > >(tee log)", or descends from one that does. Ending a filter before its
	// input has would lose output.
	filter bool
}

// members lists the family's live processes, parents first. Unless everywhere is set
// it leaves out those that a live member has put in a group of their own: timeout(1)
// and a nested launcher do that, and pass signals on themselves. It needs the lock.
func (f *Family) members(everywhere bool) (all []member) {
	var visit func(pid int, parent *member)
	visit = func(pid int, parent *member) {
		s, err := readStat(pid)
		if err != nil || s.dead || parent != nil && s.group != parent.group && !everywhere {
			return
		}
		if m, _ := markOf(pid); m == spared {
			return
		}
		m := member{stat: s, filter: parent != nil && parent.filter || f.readsPipe(pid)}
		all = append(all, m)
		for _, child := range childrenOf(pid) {
			visit(child, &m)
		}
	}
	for pid, p := range f.started {
		if !p.reaped() {
			visit(pid, nil)
		}
	}
	for _, pid := range f.orphans() {
		visit(pid, nil)
	}
	return all
}

func (f *Family) readsPipe(pid int) bool {
	// Reading the link, unlike following it, cannot hang on a file server.
	target, _ := os.Readlink(procPath(pid, "fd/0"))
	var input unix.Stat_t
	return f.started[pid] == nil && strings.HasPrefix(target, "pipe:") &&
		unix.Stat(procPath(pid, "fd/0"), &input) == nil && !f.inputs[input.Ino]
}

// inputState reports whether a filter's pipe has a writer, and whether it holds data.
func inputState(pid int) (writer, unread bool) {
	target, _ := os.Readlink(procPath(pid, "fd/0"))
	if !strings.HasPrefix(target, "pipe:") { // It works for a filter.
		return true, false
	}
	fd, err := unix.Open(procPath(pid, "fd/0"), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, false
	}
	defer unix.Close(fd) //nolint:errcheck // It is a reading end.
	state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	_, _ = unix.Poll(state, 0) // With no answer, it is taken to have a writer.
	return state[0].Revents&unix.POLLHUP == 0, state[0].Revents&unix.POLLIN != 0
}

// terminate asks a process or a group to end, waking it if it is stopped.
func terminate(target int) {
	_ = syscall.Kill(target, syscall.SIGTERM) // It may just have ended.
	_ = syscall.Kill(target, syscall.SIGCONT)
}

// Terminate sends SIGTERM to each of the family's process groups that has not had
// it, apart from those of the children in except. Filters are left to drain.
func (f *Family) Terminate(except ...*Process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	groups := map[int][]member{}
	for _, m := range f.members(false) {
		if !f.asked[m.group] && !slices.Contains(except, f.started[m.group]) {
			groups[m.group] = append(groups[m.group], m)
		}
	}
	for group, members := range groups {
		f.asked[group] = true
		f.terminateGroup(group, members)
	}
}

func (f *Family) terminateGroup(group int, members []member) {
	rank := f.started[group]
	rankLives := rank != nil && !rank.reaped()
	var filters, others []int
	for _, m := range members {
		draining := m.filter
		if m.filter && rankLives {
			// In "cat input | ./app" the program itself looks like a filter.
			writer, unread := inputState(m.pid)
			draining = writer || unread
		}
		if draining {
			filters = append(filters, m.pid)
		} else {
			others = append(others, m.pid)
		}
	}
	if len(filters) == 0 && group != unix.Getpgrp() {
		terminate(-group)
		return
	}
	for _, pid := range others {
		terminate(pid)
	}
	for _, pid := range filters {
		_ = syscall.Kill(pid, syscall.SIGCONT) // It may just have ended.
	}
	if rankLives {
		f.passedOver = append(f.passedOver, filters...)
	}
}

// TerminateNew is Terminate for one child that has only just been started.
func (f *Family) TerminateNew(p *Process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.asked[p.Pid] {
		f.asked[p.Pid] = true
		p.Signal(syscall.SIGTERM)
		p.Signal(syscall.SIGCONT)
	}
}

// TerminateFilters sends SIGTERM to those that Terminate passed over in a rank's
// group and that have outlived their input, since they may be the program itself.
func (f *Family) TerminateFilters() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.members(false) {
		if !slices.Contains(f.passedOver, m.pid) {
			continue
		}
		if writer, _ := inputState(m.pid); !writer {
			terminate(m.pid)
		}
	}
	f.passedOver = nil
}

// A Victim is a process that was killed.
type Victim struct {
	Pid  int
	Name string
}

// Kill sends SIGKILL to the family, or to all but its filters, and returns those
// that were alive. A member that forks at that moment may leave a child, so call it
// again whenever the family has Changed.
func (f *Family) Kill(filtersToo bool) (victims []Victim) {
	f.mu.Lock()
	defer f.mu.Unlock()
	members := f.members(true)
	groups := map[int]bool{}
	for _, m := range members {
		groups[m.group] = true
	}
	// The orphans of a chain of forks are dead when we see them, but show its group.
	for _, pid := range f.orphans() {
		if group, err := syscall.Getpgid(pid); err == nil {
			groups[group] = true
		}
		if filtersToo {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may just have ended.
		}
	}
	delete(groups, unix.Getpgrp())
	for _, m := range members {
		if m.filter && !filtersToo {
			delete(groups, m.group)
			_ = syscall.Kill(m.pid, syscall.SIGCONT)
			continue
		}
		victims = append(victims, Victim{m.pid, m.name})
		_ = syscall.Kill(m.pid, syscall.SIGKILL)
	}
	for group := range groups { // No fork escapes a signal to its group.
		if group > 1 {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
	}
	return victims
}
