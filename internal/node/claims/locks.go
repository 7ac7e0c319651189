package claims

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"iter"
	"os"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// lockFile is one that every node has, every user may lock, and no program has reason
// to: /dev/null gets the locks of whatever is told to log there. Nothing is read from it
// or written to it.
const lockFile = "/dev/full"

// locks are one daemon's claims as the kernel keeps them: a lock on a byte for each
// CPU. A run of CPUs is taken whole or not at all, by one system call, and all of them
// go when the process does, however it ends.
type locks struct {
	fd int
	// base is the offset of CPU 0. The user and the scope choose it.
	base int64
}

// errTaken says that another daemon has one of the CPUs.
var errTaken = errors.New("the CPU is claimed")

func openLocks(scope string) (*locks, error) {
	fd, err := unix.Open(lockFile, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: lockFile, Err: err}
	}
	// A host is a network namespace here, as it is for tools that look for a DVM.
	var network unix.Stat_t
	_ = unix.Stat("/proc/self/ns/net", &network) // A kernel without it has only one.
	sum := fnv.New64a()
	key := binary.AppendUvarint(nil, uint64(os.Geteuid()))
	sum.Write(append(binary.AppendUvarint(key, network.Ino), scope...))
	const scopes = 1 << 62 / topo.MaxCPUs
	return &locks{fd: fd, base: int64(sum.Sum64()%scopes) * topo.MaxCPUs}, nil
}

// span describes the CPUs from first to end-1.
func (l *locks) span(kind int16, first, end int) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: l.base + int64(first), Len: int64(end - first)}
}

// others returns the CPUs from first to end-1 that other daemons have.
func (l *locks) others(first, end int) (cpuset.Set, error) {
	if first >= end {
		return nil, nil
	}
	found := l.span(unix.F_WRLCK, first, end)
	if err := unix.FcntlFlock(uintptr(l.fd), unix.F_OFD_GETLK, found); err != nil || found.Type == unix.F_UNLCK {
		return nil, err
	}
	// The kernel names any one lock, which need not be the lowest.
	from, to := int(max(found.Start-l.base, int64(first))), end
	if found.Len > 0 {
		to = int(min(found.Start-l.base+found.Len, int64(end)))
	}
	below, err := l.others(first, from)
	if err != nil {
		return nil, err
	}
	above, err := l.others(to, end)
	return below.Union(cpuset.Range(from, to-1)).Union(above), err
}

// take claims all of cpus, or none.
func (l *locks) take(cpus cpuset.Set) error {
	for first, end := range runsOf(cpus) {
		err := unix.FcntlFlock(uintptr(l.fd), unix.F_OFD_SETLK, l.span(unix.F_WRLCK, first, end))
		if err == nil {
			continue
		}
		l.release(cpus)
		if errors.Is(err, unix.EAGAIN) {
			return errTaken
		}
		return err
	}
	return nil
}

func (l *locks) release(cpus cpuset.Set) {
	for first, end := range runsOf(cpus) {
		// If the kernel lacks the memory to split a lock, it stays until we end.
		_ = unix.FcntlFlock(uintptr(l.fd), unix.F_OFD_SETLK, l.span(unix.F_UNLCK, first, end))
	}
}

// runsOf yields the first CPU of each run of consecutive ones, and the one after its last.
func runsOf(cpus cpuset.Set) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		first := 0
		for c := range cpus.All() {
			if !cpus.Has(c - 1) {
				first = c
			}
			if !cpus.Has(c+1) && !yield(first, c+1) {
				return
			}
		}
	}
}
