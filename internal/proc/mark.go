package proc

import (
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// A mark tells whose descendant a process is. It is kept in the soft value of two
// limits: RLIMIT_LOCKS, which Linux has not enforced since 2.4.25, and RLIMIT_RTTIME,
// for which it is a hundred thousand years. Unlike a process group or a variable it
// survives setsid and "env -i"; unlike a cgroup it needs no privilege and takes a
// microsecond to set or read. A script can reset it, so it is never the only test.
//
// The high half names a Keeper, and the low half one of its Families.
type mark uint64

const (
	unmarked mark = 0
	// spared is borne by children that belong to no job, so that none is taken for
	// a job's, here or by the DVM that encloses this one.
	spared mark = 1 << 62
)

// carriers are the limits that hold a mark, with their names in /proc/PID/limits.
var carriers = [...]struct {
	resource int
	name     string
}{
	{unix.RLIMIT_LOCKS, "Max file locks"},
	{unix.RLIMIT_RTTIME, "Max realtime timeout"},
}

// freeCarriers lists those that can take one. A limit that the user has set is left
// as it is.
var freeCarriers = sync.OnceValue(func() (resources []int) {
	for _, c := range carriers {
		var limit unix.Rlimit
		err := unix.Getrlimit(c.resource, &limit)
		if err == nil && limit.Max == unix.RLIM_INFINITY && (limit.Cur == limit.Max || mark(limit.Cur).valid()) {
			resources = append(resources, c.resource)
		}
	}
	return resources
})

func newKeeperMark() mark { return spared | mark(1+rand.Uint32N(1<<30-1))<<32 }

func (m mark) valid() bool { return m>>62 == 1 }

func (m mark) keeper() mark { return m >> 32 << 32 }

// markOf returns a process's mark, and whether the process exists.
func markOf(pid int) (m mark, exists bool) {
	for _, c := range carriers {
		var limit unix.Rlimit
		err := unix.Prlimit(pid, c.resource, nil, &limit)
		switch {
		case errors.Is(err, unix.ESRCH):
			return unmarked, false
		case err != nil:
			return publishedMark(pid), true
		case mark(limit.Cur).valid():
			return mark(limit.Cur), true
		}
	}
	return unmarked, true
}

// publishedMark reads the mark of a process whose limits we may not ask for, as when
// sg or sudo has changed its credentials.
func publishedMark(pid int) mark {
	limits, _ := os.ReadFile(procPath(pid, "limits")) // One that cannot be read has no mark.
	for _, c := range carriers {
		_, row, _ := strings.Cut(string(limits), c.name)
		soft, _, _ := strings.Cut(strings.TrimSpace(row), " ")
		if n, err := strconv.ParseUint(soft, 10, 64); err == nil && mark(n).valid() {
			return mark(n)
		}
	}
	return unmarked
}
