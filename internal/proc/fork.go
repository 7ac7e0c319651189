package proc

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/proc/vfork"
)

// forkLock is held for reading by each fork.
var forkLock sync.RWMutex

// WithoutForks runs f while no child is made. Write a program so: a child made
// meanwhile would hold it open until its own exec, and the kernel refuses to run a
// file that is open for writing.
func WithoutForks(f func()) {
	forkLock.Lock()
	defer forkLock.Unlock()
	f()
}

// A script is what a child does between its fork and its exec.
type script struct {
	vfork.Script
	// held keeps what the calls point to alive, and on the heap.
	held []unsafe.Pointer
	// family is the child's, or nil.
	family *Family
}

func (s *script) hold(p unsafe.Pointer) uintptr {
	s.held = append(s.held, p)
	return uintptr(p)
}

// call adds a call that must succeed. The result is valid until the next.
func (s *script) call(number uintptr, args ...uintptr) *vfork.Call {
	c := vfork.Call{Number: number, Most: math.MaxInt}
	copy(c.Args[:], args)
	s.Calls = append(s.Calls, c)
	return &s.Calls[len(s.Calls)-1]
}

// limit sets a limit, if the child still may.
func (s *script) limit(resource uintptr, softAndHard [2]uint64) {
	s.call(unix.SYS_PRLIMIT64, 0, resource, s.hold(unsafe.Pointer(&softAndHard))).Least = math.MinInt
}

// fork starts the child, and returns its process id once it has executed.
func (c *Command) fork(path string, env []string, fds []uintptr) (int, error) {
	s := &script{held: make([]unsafe.Pointer, 0, 12), family: c.Family}
	s.Calls = make([]vfork.Call, 0, 16)
	c.arrange(s)
	spare, err := s.descriptors(fds, c.Aside)
	defer closeAll(spare)
	if err == nil {
		err = c.execute(s, path, env)
	}
	if err != nil {
		return 0, &os.PathError{Op: "start", Path: path, Err: err}
	}
	if c.Hold { // Only the thread that forks a child may let go of it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
	}
	pid := s.run()
	switch {
	case pid < 0:
		err = syscall.Errno(-pid)
	case s.Failed == nil:
		if c.Hold {
			leaveStopped(pid)
		}
		return pid, nil
	case s.Failed.Number == unix.SYS_SET_MEMPOLICY:
		return pid, fmt.Errorf("cannot bind memory to those NUMA nodes: %w", syscall.Errno(-s.Result))
	case s.Failed.Number == unix.SYS_SCHED_SETAFFINITY:
		return pid, fmt.Errorf("cannot bind to CPUs that this node does not let us use: %w", syscall.Errno(-s.Result))
	default:
		err = syscall.Errno(-s.Result)
	}
	return max(pid, 0), &os.PathError{Op: "start", Path: path, Err: err}
}

// arrange gives the child its CPUs, its group, its limits and its fate.
func (c *Command) arrange(s *script) {
	if c.CPUs != nil {
		s.call(unix.SYS_SCHED_SETAFFINITY, 0, uintptr(8*len(c.CPUs)), s.hold(unsafe.Pointer(unsafe.SliceData(c.CPUs))))
	}
	if c.Memory != nil {
		c.Memory.set(s)
	}
	if c.Outlive && !c.KeepSession || c.NoTerminal {
		s.call(unix.SYS_SETSID)
	} else {
		s.call(unix.SYS_SETPGID, 0, 0)
	}
	// A Ctrl-Z that came while it was in our group would stop it where no "fg"
	// reaches. This signal, to its new group, cancels that one.
	s.call(unix.SYS_KILL, 0, uintptr(syscall.SIGCONT))
	bears := spared
	if c.Family != nil {
		bears = c.Family.id
	}
	if !c.Successor {
		for _, resource := range freeCarriers() {
			s.limit(uintptr(resource), [2]uint64{uint64(bears), unix.RLIM_INFINITY})
		}
	}
	if c.Family != nil && c.Family.keeper.processLimit != nil {
		s.limit(unix.RLIMIT_NPROC, *c.Family.keeper.processLimit)
	}
	for _, l := range c.Limits.Limits {
		s.limit(uintptr(l.Resource), [2]uint64{l.Soft, l.Hard})
	}
	if c.Limits.Umask != nil {
		s.call(unix.SYS_UMASK, uintptr(*c.Limits.Umask))
	}
	if !c.Outlive {
		s.call(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL))
		parent := s.call(unix.SYS_GETPPID) // in case we died before that
		parent.Least = self
		parent.Most = self
	}
}

var self = os.Getpid()

// AsideFd returns the number under which a child has its Command's Aside.
//
// Scripts name 3 to 9 and round numbers, and shells take theirs from 10 up and from
// 63 and 255 down. From 64 on, the kernel may have to enlarge a child's table. The
// number is lower only where the child's limit on open files demands it.
func AsideFd() int {
	const unused = 43
	return int(min(unused, vfork.OpenFiles[0]-1))
}

// descriptors makes fds the child's 0, 1, 2 and on, and then aside its AsideFd. It copies
// those that would be overwritten first, and returns the copies for the caller to close.
func (s *script) descriptors(fds []uintptr, aside uintptr) (spare []int, err error) {
	give := func(from uintptr, to int) error {
		if from < uintptr(len(fds)) {
			moved, err := unix.FcntlInt(from, unix.F_DUPFD_CLOEXEC, len(fds))
			if err != nil {
				return err
			}
			from = uintptr(moved)
			spare = append(spare, moved)
		}
		if from == uintptr(to) { // which dup3 refuses
			s.call(unix.SYS_FCNTL, from, unix.F_SETFD, 0)
		} else {
			s.call(unix.SYS_DUP3, from, uintptr(to), 0)
		}
		return nil
	}
	for to, from := range fds {
		if err := give(from, to); err != nil {
			return spare, err
		}
	}
	if aside != 0 {
		if err := give(aside, AsideFd()); err != nil {
			return spare, err
		}
	}
	s.limit(unix.RLIMIT_NOFILE, vfork.OpenFiles) // Go has raised ours.
	return spare, nil
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd) // Nothing was written through it.
	}
}

// execute ends the script.
func (c *Command) execute(s *script, path string, env []string) error {
	names, err := syscall.SlicePtrFromStrings([]string{c.Dir, path})
	argv, badArgs := syscall.SlicePtrFromStrings(c.Args)
	envp, badEnv := syscall.SlicePtrFromStrings(env)
	if err := cmp.Or(err, badArgs, badEnv); err != nil {
		return err
	}
	if c.Dir != "" {
		s.call(unix.SYS_CHDIR, s.hold(unsafe.Pointer(names[0])))
	}
	s.call(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, s.hold(unsafe.Pointer(&s.Mask)), 0, unsafe.Sizeof(s.Mask))
	if c.Hold {
		s.call(unix.SYS_PTRACE, unix.PTRACE_TRACEME)
	}
	program := s.hold(unsafe.Pointer(names[1]))
	s.call(unix.SYS_EXECVE, program, s.hold(unsafe.Pointer(&argv[0])), s.hold(unsafe.Pointer(&envp[0])))
	return nil
}

const sharedMemory = unix.CLONE_VM | unix.CLONE_VFORK

// cloneArgs is the kernel's struct clone_args.
type cloneArgs struct {
	flags      uint64
	_          [3]uint64
	exitSignal uint64
	_          [5]uint64
	cgroup     uint64
}

// clone3 has the kernel remove our signal handlers from the child and, unless cgroup
// is negative, start it in the cgroup of that descriptor.
func (s *script) clone3(cgroup int) int {
	args := &cloneArgs{flags: sharedMemory | unix.CLONE_CLEAR_SIGHAND, exitSignal: uint64(syscall.SIGCHLD)}
	if cgroup >= 0 {
		args.flags |= unix.CLONE_INTO_CGROUP
		args.cgroup = uint64(cgroup)
	}
	s.Clone = vfork.Call{Number: unix.SYS_CLONE3, Args: [4]uintptr{s.hold(unsafe.Pointer(args)), unsafe.Sizeof(*args)}}
	return vfork.Run(&s.Script)
}

var (
	// plainClone is set once clone3 has been refused, as it is before Linux 5.5 and
	// in many containers.
	plainClone atomic.Bool
	// defaultAction is a struct sigaction for SIG_DFL.
	defaultAction [4]uint64
)

// run returns what vfork.Run does.
func (s *script) run() int {
	forkLock.RLock()
	defer forkLock.RUnlock()
	defer runtime.KeepAlive(s)
	if s.family != nil && s.family.cgroup != "" && !plainClone.Load() {
		if pid := s.clone3(s.family.cgroupFd); pid >= 0 { // Otherwise it does without.
			return pid
		}
	}
	if !plainClone.Load() {
		pid := s.clone3(-1)
		if errno := syscall.Errno(-pid); errno != syscall.ENOSYS && errno != syscall.EINVAL && errno != syscall.EPERM {
			return pid
		}
		plainClone.Store(true)
	}
	const lastSignal = 64
	rest := s.Calls
	s.Calls = make([]vfork.Call, 0, lastSignal+len(rest))
	for sig := syscall.Signal(1); sig <= lastSignal; sig++ {
		if sig != syscall.SIGKILL && sig != syscall.SIGSTOP && !signal.Ignored(sig) {
			s.call(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&defaultAction)), 0, unsafe.Sizeof(s.Mask))
		}
	}
	s.Calls = append(s.Calls, rest...)
	s.Clone = vfork.Call{Number: unix.SYS_CLONE, Args: [4]uintptr{sharedMemory | uintptr(syscall.SIGCHLD)}}
	return vfork.Run(&s.Script)
}

// leaveStopped turns the trap that a traced child gets at exec into an
// ordinary stop. The reaper consumes the notice of that trap, so this asks
// until the child has reached it or has gone.
func leaveStopped(pid int) {
	for range 5000 {
		const stop = uintptr(syscall.SIGSTOP)
		_, _, errno := syscall.Syscall6(syscall.SYS_PTRACE, syscall.PTRACE_DETACH, uintptr(pid), 0, stop, 0, 0)
		if errno != syscall.ESRCH || syscall.Kill(pid, 0) != nil {
			return
		}
		time.Sleep(time.Millisecond)
	}
}
