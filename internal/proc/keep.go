package proc

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Keep is the keeper's own work. It returns once the process that started it has
// died and everything that it left is gone. undo is given each Note that stands.
func Keep(arg string, undo func(note string)) error {
	s := sweep{killed: map[int]bool{}}
	if _, err := fmt.Sscanf(arg, "%d:%d", &s.keeper, &s.session); err != nil || !s.keeper.valid() || s.keeper == spared {
		return fmt.Errorf("%q is not a keeper's mark", arg)
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // Any end of the pipe means the same.

	var err error
	s.ledger, err = readLedger(os.NewFile(keeperLedger, "ledger"))
	// A killed process forks no more, so a pass that meets no new process has seen
	// them all. On a busy node that may never come, and a few quiet ones must do.
	const quietPasses = 20
	for pass, quiet := 0, 0; pass < maxPasses && quiet < quietPasses; pass++ {
		found, unsettled := s.pass()
		switch {
		case found:
			quiet = 0
		case unsettled:
			quiet++
		default:
			quiet = quietPasses
		}
	}

	s.ledger.removePaths()
	for _, note := range s.ledger.list(noteEntry) {
		_, text, _ := strings.Cut(note, " ")
		undo(text)
	}
	for _, dir := range s.ledger.list(cgroupEntry) {
		// A cgroup is busy until the killed have gone, which we cannot wait for.
		for try := 0; try < 100 && os.RemoveAll(dir) != nil; try++ {
			time.Sleep(10 * time.Millisecond)
		}
	}
	return err
}

// A sweep finds the families of a daemon that has died among all the node's processes.
type sweep struct {
	keeper mark
	// session was the daemon's.
	session int
	ledger  *ledger

	killed map[int]bool
	seen   []int
}

// pass kills the members that it sees. It reports whether any was new, and whether
// any process at all was.
func (s *sweep) pass() (found, unsettled bool) {
	all := allProcesses()
	byParent := map[int][]stat{}
	for _, p := range all {
		byParent[p.parent] = append(byParent[p.parent], p)
	}
	var doomed []stat
	var doom func(p stat)
	doom = func(p stat) {
		if m, _ := markOf(p.pid); s.killed[p.pid] || m == spared {
			return
		}
		s.killed[p.pid] = true
		doomed = append(doomed, p)
		for _, child := range byParent[p.pid] {
			doom(child)
		}
	}
	for _, p := range all {
		if s.owns(p) {
			doom(p)
		}
	}
	for _, p := range doomed {
		_ = syscall.Kill(p.pid, syscall.SIGKILL) // It may just have ended.
		if p.group > 1 && (p.session != s.session || s.ledger.has(entry{groupEntry, strconv.Itoa(p.group)})) {
			_ = syscall.Kill(-p.group, syscall.SIGKILL) // No fork escapes a signal to its group.
		}
	}
	now := numbered("/proc")
	unsettled = !slices.Equal(now, s.seen)
	s.seen = now
	return len(doomed) > 0, unsettled
}

// owns weighs the evidence that Family.owns does.
func (s *sweep) owns(p stat) bool {
	if m, _ := markOf(p.pid); m != unmarked {
		return m.keeper() == s.keeper
	}
	cgroups := s.ledger.list(cgroupEntry)
	if len(cgroups) > 0 && slices.ContainsFunc(cgroups, membershipOf(p.pid).within) {
		return true
	}
	// The daemon's orphans have passed to whoever has adopted us. Without that test a
	// reused id, or a variable that somebody copied, would condemn a stranger.
	if p.parent != os.Getppid() {
		return false
	}
	if p.session == s.session && s.ledger.has(entry{groupEntry, strconv.Itoa(p.group)}) {
		return true
	}
	return slices.ContainsFunc(s.ledger.list(variableEntry), func(v string) bool { return hasVariable(p.pid, v) })
}
