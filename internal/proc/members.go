package proc

import (
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A member is a live process of a Family.
type member struct {
	stat
	// input is the pipe that it reads, if it is a filter.
	input string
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
		m := member{stat: s, input: f.filterInput(pid)}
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
	groups := f.unasked(except)
	// A group with filters is signalled one by one, which a fork could slip through.
	var frozen []int
	for group, members := range groups {
		if group != unix.Getpgrp() && slices.ContainsFunc(members, func(m member) bool { return m.input != "" }) {
			frozen = append(frozen, group)
			_ = syscall.Kill(-group, syscall.SIGSTOP) // It may just have ended.
		}
	}
	if frozen != nil {
		later := f.unasked(except)
		for _, group := range frozen {
			groups[group] = append(groups[group], slices.DeleteFunc(later[group], func(m member) bool {
				return slices.ContainsFunc(groups[group], func(known member) bool { return known.pid == m.pid })
			})...)
		}
	}
	defer func() {
		for _, group := range frozen {
			_ = syscall.Kill(-group, syscall.SIGCONT)
		}
	}()
	for group, members := range groups {
		f.asked[group] = true
		f.terminateGroup(group, members)
	}
}

// unasked lists, by process group, the members that Terminate is to deal with.
func (f *Family) unasked(except []*Process) map[int][]member {
	groups := map[int][]member{}
	for _, m := range f.members(false) {
		if !f.asked[m.group] && !slices.Contains(except, f.started[m.group]) {
			groups[m.group] = append(groups[m.group], m)
		}
	}
	return groups
}

func (f *Family) terminateGroup(group int, members []member) {
	rank := f.started[group]
	rankLives := rank != nil && !rank.reaped()
	var filters, others []int
	for _, m := range members {
		draining := m.input != ""
		if draining && rankLives {
			writer, unread := inputState(m.input)
			draining = writer || unread
			if draining {
				f.passedOver[m.pid] = writer
			}
		}
		// What a rank has left hard at work may be a filter that has gone on to its last step.
		draining = draining || m.busy && rank != nil && !rankLives
		if !draining && !rankLives && slices.Contains(filters, m.parent) {
			// It is a filter's next step, unless it is what feeds that filter.
			writer, _ := inputState(f.filterInput(m.parent))
			draining = !writer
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

// TerminateFilters sends SIGTERM to those that Terminate passed over in a rank's group
// and that have outlived their input, since they may be the program itself. Unless all
// is set, that is only those whose input had ended by then. It returns the others.
func (f *Family) TerminateFilters(all bool) (cutShort []Victim) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.passedOver) == 0 {
		return nil
	}
	for _, m := range f.members(false) {
		hadWriter, passedOver := f.passedOver[m.pid]
		if !passedOver || hadWriter && !all {
			continue
		}
		if writer, _ := inputState(m.input); writer {
			continue
		}
		delete(f.passedOver, m.pid)
		terminate(m.pid)
		if hadWriter {
			cutShort = append(cutShort, Victim{m.pid, m.name})
		}
	}
	return cutShort
}

// A Victim is a process that was ended before it had finished.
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
		if m.input != "" && !filtersToo {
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
