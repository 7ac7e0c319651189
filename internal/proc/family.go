package proc

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A mark tells whose descendant a process is. It is kept in the soft value of
// RLIMIT_LOCKS, a limit that Linux has not enforced since 2.4.25. Unlike a
// process group or a variable it survives setsid and "env -i"; unlike a cgroup
// it needs no privilege and takes a microsecond to set or read.
//
// The high half names a Keeper, and the low half one of its Families.
type mark uint64

// unmarked is the limit's usual value.
const unmarked mark = unix.RLIM_INFINITY

func newKeeperMark() mark { return 1<<62 | mark(rand.Uint32()>>2)<<32 }

func (m mark) keeper() mark { return m >> 32 << 32 }

func markOf(pid int) mark {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil {
		return unmarked
	}
	return mark(limit.Cur)
}

// A Family is some children and all their descendants, however those detach
// themselves. A job's ranks on one node are a Family.
type Family struct{ id mark }

var families atomic.Uint32

// sweepLimit bounds the wait for killed processes, which a hung file system
// can keep from dying.
const sweepLimit = 5 * time.Second

// Sweep kills what is left of the family, and waits for it to go. Call it when
// the children that were started have been reaped: as this process is a
// subreaper, every survivor then descends from an orphan that it adopted.
func (f *Family) Sweep() {
	var deadline <-chan time.Time
	for {
		reaped := children.nextReap()
		found := false
		for _, pid := range orphans() {
			if markOf(pid) == f.id {
				_ = syscall.Kill(pid, syscall.SIGKILL) // It may just have ended.
				found = true
			}
		}
		if !found {
			return
		}
		if deadline == nil {
			deadline = time.After(sweepLimit)
		}
		select {
		case <-reaped:
		case <-deadline:
			return
		}
	}
}

// adopted is the kernel's list of the main thread's children, to which it adds the
// orphans that this process adopts. It stays open, being read after every job.
var adopted struct {
	sync.Mutex
	list   *os.File
	buffer bytes.Buffer
}

// orphans lists at least the processes that this one has adopted. Where the kernel
// does not list a thread's children, the list is of every process.
func orphans() []int {
	adopted.Lock()
	defer adopted.Unlock()
	if adopted.list == nil {
		fd, err := unix.Open("/proc/self/task/"+strconv.Itoa(self)+"/children", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return processes()
		}
		adopted.list = os.NewFile(uintptr(fd), "children")
	}
	adopted.buffer.Reset()
	if _, err := adopted.buffer.ReadFrom(io.NewSectionReader(adopted.list, 0, math.MaxInt32)); err != nil {
		return processes()
	}
	var pids []int
	for field := range bytes.FieldsSeq(adopted.buffer.Bytes()) {
		if pid, err := strconv.Atoi(string(field)); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func processes() []int {
	entries, _ := os.ReadDir("/proc") // Whatever was read is still of use.
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
