package proc

import (
	"bytes"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

func procPath(pid int, file string) string { return "/proc/" + strconv.Itoa(pid) + "/" + file }

// A stat is what we use of /proc/PID/stat.
type stat struct {
	pid, parent, group, session int
	name                        string
	flags, threads, started     int
	// ticks is its CPU time with that of the children it has waited for, and pages its
	// resident memory.
	ticks, pages int
	// dead says that all its threads have exited, and busy that it runs or waits for a disk.
	dead, busy bool
}

// The flags of a process that has begun to end: PF_EXITING, PF_DUMPCORE, PF_SIGNALED.
const endingFlags = 0x4 | 0x200 | 0x400

func readStat(pid int) (stat, error) {
	text, err := os.ReadFile(procPath(pid, "stat"))
	if err != nil {
		return stat{}, err
	}
	// The name may hold anything, so fields are counted from its end.
	nameEnd := bytes.LastIndexByte(text, ')')
	fields := strings.Fields(string(text[nameEnd+1:]))
	if len(fields) < 22 {
		return stat{}, unix.ESRCH
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(fields[i]) // The kernel wrote it.
		return n
	}
	s := stat{pid: pid, parent: number(1), group: number(2), session: number(3), flags: number(6), threads: number(17)}
	s.started = number(19)
	s.name = string(text[bytes.IndexByte(text, '(')+1 : nameEnd])
	s.dead = (fields[0] == "Z" || fields[0] == "X") && s.threads <= 1
	s.busy = fields[0] == "R" || fields[0] == "D"
	s.ticks = number(11) + number(12) + number(13) + number(14)
	s.pages = number(21)
	return s, nil
}

// hasVariable reports whether a process was started with NAME=VALUE.
func hasVariable(pid int, variable string) bool {
	environ, _ := os.ReadFile(procPath(pid, "environ")) // One that cannot be read shows nothing.
	return slices.Contains(strings.Split(string(environ), "\x00"), variable)
}

// numbered lists the entries of a folder whose names are numbers.
func numbered(dir string) []int {
	entries, _ := os.ReadDir(dir) // Whatever was read is still of use.
	var numbers []int
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func parsePids(list []byte) (pids []int) {
	for field := range bytes.FieldsSeq(list) {
		if pid, err := strconv.Atoi(string(field)); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// allProcesses describes every process that can be seen.
func allProcesses() (all []stat) {
	for _, pid := range numbered("/proc") {
		if s, err := readStat(pid); err == nil {
			all = append(all, s)
		}
	}
	return all
}

// mainChildren is the kernel's list of the main thread's children, to which it adds
// the orphans that this process adopts. It stays open, being read after every job.
// It is nil under a kernel that keeps no such lists.
var mainChildren = sync.OnceValue(func() *os.File {
	fd, err := unix.Open("/proc/self/task/"+strconv.Itoa(self)+"/children", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return os.NewFile(uintptr(fd), "children")
})

// readingChildren keeps a list that takes several reads in one piece.
var readingChildren sync.Mutex

// adopted lists some of our children, and among them all that we have adopted.
func adopted() []int {
	list := mainChildren()
	if list == nil {
		return childrenOf(self)
	}
	readingChildren.Lock()
	defer readingChildren.Unlock()
	text, _ := io.ReadAll(io.NewSectionReader(list, 0, math.MaxInt32)) // It is our own, and open.
	return parsePids(text)
}

func childrenOf(parent int) (pids []int) {
	if mainChildren() == nil {
		for _, s := range allProcesses() {
			if s.parent == parent {
				pids = append(pids, s.pid)
			}
		}
		return pids
	}
	for _, thread := range numbered(procPath(parent, "task")) {
		list, _ := os.ReadFile(procPath(parent, "task/"+strconv.Itoa(thread)+"/children")) // It may have ended.
		pids = append(pids, parsePids(list)...)
	}
	return pids
}
