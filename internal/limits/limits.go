// Package limits reads the umask and the soft limits that follow a job to its nodes.
package limits

import (
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
)

// Current returns this process's. It changes nothing, so a library may call it. What
// cannot be read is nil.
func Current() api.Limits {
	l := read().limits()
	l.Umask = nil
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "\nUmask:\t")
	text, _, _ := strings.Cut(rest, "\n")
	if mask, err := strconv.ParseUint(text, 8, 32); err == nil {
		l.Umask = new(uint32(mask))
	}
	return l
}

// AtStart is Current for our own commands, which never change theirs, and takes a
// tenth of the time. It sets the umask in order to read it, so the first call must
// come before anything that makes files or processes.
func AtStart() api.Limits { return atStart().limits() }

var atStart = sync.OnceValue(func() own {
	o := read()
	o.umask = uint32(unix.Umask(0o077))
	unix.Umask(int(o.umask))
	return o
})

// own is what a process has.
type own struct {
	umask                     uint32
	stack, core, lockedMemory unix.Rlimit
}

// read leaves out the umask.
func read() (o own) {
	// These fail only for a bad address.
	_ = unix.Getrlimit(unix.RLIMIT_STACK, &o.stack)
	_ = unix.Getrlimit(unix.RLIMIT_CORE, &o.core)
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &o.lockedMemory)
	return o
}

func (o own) limits() api.Limits {
	return api.Limits{Umask: &o.umask, Stack: &o.stack.Cur, Core: &o.core.Cur, LockedMemory: &o.lockedMemory.Cur}
}

// Changes are what a child must set for itself. The zero Changes are none.
type Changes struct {
	Umask  *uint32
	Limits []Limit
}

// A Limit is a value for one resource of setrlimit.
type Limit struct {
	Resource   int
	Soft, Hard uint64
}

// ToReach returns what gives a child of this process the wanted limits, as far as our
// hard ones allow. It leaves out what the child would inherit anyway. The rule for the
// first call of AtStart holds for it too.
func ToReach(wanted api.Limits) (c Changes) {
	o := atStart()
	if wanted.Umask != nil && *wanted.Umask != o.umask {
		c.Umask = wanted.Umask
	}
	c.add(unix.RLIMIT_STACK, o.stack, wanted.Stack)
	c.add(unix.RLIMIT_CORE, o.core, wanted.Core)
	c.add(unix.RLIMIT_MEMLOCK, o.lockedMemory, wanted.LockedMemory)
	return c
}

func (c *Changes) add(resource int, ours unix.Rlimit, wanted *uint64) {
	if wanted != nil && min(*wanted, ours.Max) != ours.Cur {
		c.Limits = append(c.Limits, Limit{Resource: resource, Soft: min(*wanted, ours.Max), Hard: ours.Max})
	}
}
