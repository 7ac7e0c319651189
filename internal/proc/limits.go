package proc

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Explain adds the limit that was reached, and its remedy, to an error that
// comes of running out of something. It returns other errors as they are.
func Explain(err error) error {
	limit := func(resource int) uint64 {
		var l unix.Rlimit
		_ = unix.Getrlimit(resource, &l) // It fails only for a bad address.
		return l.Max
	}
	switch {
	case errors.Is(err, syscall.EMFILE):
		const text = `%w: the limit on open files is %d and each rank takes three; raise "ulimit -Hn"`
		return fmt.Errorf(text, err, limit(unix.RLIMIT_NOFILE))
	case errors.Is(err, syscall.ENFILE):
		return fmt.Errorf("%w: raise the limit fs.file-max", err)
	case errors.Is(err, syscall.EAGAIN):
		return fmt.Errorf(`%w: the limit on processes was reached; raise "ulimit -u" or the cgroup's pids.max`, err)
	case errors.Is(err, syscall.ENOMEM):
		return fmt.Errorf(`%w: the limit on memory was reached; see "ulimit -v" and the cgroup's memory.max`, err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w: free some disk space or quota", err)
	case errors.Is(err, syscall.E2BIG):
		return fmt.Errorf(`%w: the arguments and environment exceed the kernel's limit; see "getconf ARG_MAX"`, err)
	}
	return err
}

// Suspicion says which limit on memory may be why a child died, or nothing. The
// kernel gives no reason with a status, so this can only point at one.
func (s Status) Suspicion() string {
	switch s.Signal {
	case syscall.SIGKILL:
		return cmp.Or(memoryKills(cgroupRoot, membershipOf(self)),
			"if nobody killed it, the node or its cgroup may have run out of memory")
	case syscall.SIGSEGV, syscall.SIGABRT:
		for _, r := range []struct {
			resource int
			flag     string
		}{{unix.RLIMIT_AS, "-v"}, {unix.RLIMIT_DATA, "-d"}} {
			var limit unix.Rlimit
			if unix.Getrlimit(r.resource, &limit) == nil && limit.Cur != unix.RLIM_INFINITY {
				return fmt.Sprintf(`it may have run out of memory, which "ulimit %s" limits to %d MiB there`, r.flag, limit.Cur>>20)
			}
		}
	}
	return ""
}

// memoryKills describes what the kernel has killed for lack of memory in our
// cgroup, if anything.
func memoryKills(mount string, m membership) string {
	events, limit := "memory.events", "memory.max"
	group, version1 := m.group("memory")
	if version1 {
		mount = mount + "/memory"
		events = "memory.oom_control"
		limit = "memory.limit_in_bytes"
	}
	kills := cgroupNumber(filepath.Join(mount, group), events, "oom_kill ")
	if kills == 0 {
		return ""
	}
	text := fmt.Sprintf("the kernel has killed %d of its cgroup's processes for lack of memory", kills)
	least, where := tightest(mount, group, limit)
	if where == "" {
		return text + "; the node has too little for these ranks"
	}
	return fmt.Sprintf("%s; raise the %s of %s, which is %d MiB", text, limit, where, least>>20)
}
