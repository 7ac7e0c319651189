package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Thread is one thread of a process. The main thread's Tid is its Pid.
type Thread struct{ Pid, Tid int }

// Threads lists the threads that a process has now.
func Threads(pid int) (threads []Thread) {
	for _, tid := range numbered(procPath(pid, "task")) {
		threads = append(threads, Thread{pid, tid})
	}
	return threads
}

// read makes as few system calls and lookups as it can. It comes before each thread's
// pause, while those that still spin leave this process a sliver of a CPU.
func (t Thread) read(file string) (string, error) {
	if t.Tid != t.Pid {
		file = "task/" + strconv.Itoa(t.Tid) + "/" + file
	}
	fd, err := unix.Open(procPath(t.Pid, file), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd) //nolint:errcheck // Nothing was written.
	var text [1024]byte  // All that is wanted is near the start.
	n, err := unix.Read(fd, text[:])
	return strings.TrimSpace(string(text[:max(n, 0)])), err
}

// field returns the value of a "Name:" line, as /proc has in status.
func field(text, name string) string {
	_, rest, _ := strings.Cut("\n"+text, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// A State is what the scheduler says of a thread. It is zero if the thread has gone.
type State struct {
	// Code is its letter, as ps shows it, and Name the kernel's word for that.
	Code byte
	Name string
}

// State may be asked of any thread, and does not wait for it.
func (t Thread) State() State {
	status, _ := t.read("status") // It may have ended.
	code, name, found := strings.Cut(field(status, "State"), " ")
	if !found {
		return State{}
	}
	return State{code[0], strings.Trim(name, "()")}
}

// WaitChannel names the kernel's function in which the thread sleeps. It is empty if the
// thread runs, or the kernel will not say.
func (t Thread) WaitChannel() string {
	name, _ := t.read("wchan") // It may have ended.
	return strings.TrimPrefix(name, "0")
}

// Traced reports whether a debugger is attached to the thread.
func (t Thread) Traced() bool { return t.tracer() != 0 }

func (t Thread) tracer() int {
	status, _ := t.read("status")                      // It may have ended,
	tid, _ := strconv.Atoi(field(status, "TracerPid")) // and then has none.
	return tid
}

// A Sleep is where a thread waits in the kernel. Two are equal if they are of the same
// system call, from the same place and with the same arguments.
type Sleep struct {
	SP, PC uint64
	// call is the system call's number, or -1 outside any, and arguments are as /proc has them.
	call      int
	arguments string
}

// AwaitsChild reports whether the call is one in which a parent waits for its child.
func (s Sleep) AwaitsChild() bool {
	return slices.Contains([]int{unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_RT_SIGSUSPEND}, s.call)
}

// transfers reports whether the call is one that, if woken, may return with part of its work done.
func (s Sleep) transfers() bool {
	return slices.Contains([]int{
		unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITEV2, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG,
		unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG, unix.SYS_SENDFILE, unix.SYS_SPLICE,
	}, s.call)
}

var errRunning = errors.New("it is running")

// watchLimit is how long a thread that runs is watched for a moment in which it sleeps.
const watchLimit = 10 * time.Millisecond

// NextSleep is Sleep for a thread that keeps waking, as one does that feeds a pipe.
func (t Thread) NextSleep() (Sleep, error) {
	for deadline := time.Now().Add(watchLimit); ; time.Sleep(time.Microsecond) {
		if s, err := t.Sleep(); !errors.Is(err, errRunning) || time.Now().After(deadline) {
			return s, err
		}
	}
}

// Sleep says where a thread sleeps, without waking it. That takes the same right as ptrace.
func (t Thread) Sleep() (Sleep, error) {
	text, err := t.read("syscall")
	words := strings.Fields(text)
	if err != nil {
		return Sleep{}, err
	} else if len(words) < 3 {
		return Sleep{}, errRunning
	}
	last := len(words) - 1
	s := Sleep{arguments: strings.Join(words[1:last-1], " ")}
	_, err = fmt.Sscan(words[0]+" "+words[last-1]+" "+words[last], &s.call, &s.SP, &s.PC)
	return s, err
}

// Executable returns the name of a process's program, without its folder, or nothing.
func Executable(pid int) string {
	path, _ := os.Readlink(procPath(pid, "exe")) // It may have ended.
	return path[strings.LastIndexByte(path, '/')+1:]
}

// A Child is a live child of one of a family's processes.
type Child struct {
	Pid int
	// Filter says that it reads a pipe from another of the family, as tee does.
	Filter bool
}

// Children lists those of a member, the oldest first.
func (f *Family) Children(pid int) (found []Child) {
	for _, child := range childrenOf(pid) {
		if s, err := readStat(child); err == nil && !s.dead {
			f.mu.Lock()
			found = append(found, Child{Pid: child, Filter: f.filterInput(child) != ""})
			f.mu.Unlock()
		}
	}
	return found
}
