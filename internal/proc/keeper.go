package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Keeper is a process that cleans up after this one if it dies without doing
// so itself, as by SIGKILL: it kills every Family and removes listed files.
//
// Until then it is a shell that waits on a pipe, which starts several times
// faster than a Go program and holds almost no memory. When the pipe closes,
// the shell runs our executable, which must call Keep. It ignores the signals that
// end a session, its command line does not hold our name for pkill to match, and if
// it is killed all the same another takes its place.
type Keeper struct {
	id     mark
	args   []string
	ledger *ledger
	// cgroup is the folder in which families get cgroups, if one is delegated to us.
	cgroup string
	// processLimit is the RLIMIT_NPROC for families, or nil.
	processLimit *[2]uint64
	// adoptsOnlyOurs says that every orphan descends from a child that we started.
	adoptsOnlyOurs bool

	lastFamily   atomic.Uint32
	openFamilies atomic.Int32

	mu      sync.Mutex
	process *Process
	// alive is our end of the pipe, or nil once the keeper has been let go.
	alive *os.File
}

// The keeper's descriptors beyond the pipe, which is its standard input.
const (
	keeperExecutable = "/proc/self/fd/3"
	keeperLedger     = 4
)

const keeperScript = `trap '' HUP INT QUIT TERM USR1 USR2; read -r _; exec "$@"`

// NewKeeper makes this process a subreaper and starts its keeper. args are the
// arguments that make this executable call Keep with the next one.
func NewKeeper(args ...string) (*Keeper, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl", err)
	}
	ledger, err := newLedger()
	if err != nil {
		return nil, err
	}
	k := &Keeper{id: newKeeperMark(), ledger: ledger, adoptsOnlyOurs: self != 1 && !hasInheritedChildren()}
	session, _ := unix.Getsid(0) // It cannot fail for ourselves.
	k.args = slices.Concat([]string{keeperExecutable}, args, []string{fmt.Sprintf("%d:%d", k.id, session)})

	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.start(); err != nil {
		ledger.file.Close()
		return nil, err
	}
	membership := membershipOf(self)
	k.cgroup = membership.delegated()
	k.processLimit = reserveThreads(membership)
	return k, nil
}

// hasInheritedChildren reports whether we were executed by a shell that had started
// something, as in "monitor & exec prterun ...". That is not ours to end.
// It must be asked before the first fork.
var hasInheritedChildren = sync.OnceValue(func() bool { return len(adopted()) > 0 })

// start needs the lock.
func (k *Keeper) start() error {
	executable, err := unix.Open("/proc/self/exe", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("cannot open /proc/self/exe; is /proc mounted? %w", err)
	}
	defer unix.Close(executable) //nolint:errcheck // Nothing was written.
	null, err := Null()
	if err != nil {
		return err
	}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return os.NewSyscallError("pipe", err)
	}
	defer unix.Close(pipe[0]) //nolint:errcheck // It is the reading end.
	alive := os.NewFile(uintptr(pipe[1]), "keeper")

	c := &Command{
		Path: "/bin/sh", Args: append([]string{"sh", "-c", keeperScript, "sh"}, k.args...),
		Env: []string{"GOMAXPROCS=1"}, Dir: "/", Outlive: true,
		Fds:    []uintptr{uintptr(pipe[0]), null, null, uintptr(executable), k.ledger.file.Fd()},
		Exited: k.exited,
	}
	process, err := Start(c)
	if errors.Is(err, os.ErrNotExist) {
		c.Path = keeperExecutable
		c.Args = k.args
		process, err = Start(c)
	}
	if err != nil {
		alive.Close()
		return err
	}
	k.process = process
	k.alive = alive
	return nil
}

func (k *Keeper) exited(status Status) {
	if status.Signal != 0 { // One that gave up by itself would do so again.
		go k.replace()
	}
}

// replace starts another keeper, unless this one was let go. While there is no
// process to be had, it tries each second.
func (k *Keeper) replace() {
	k.mu.Lock()
	defer k.mu.Unlock()
	old := k.alive
	switch {
	case old == nil:
	case k.start() == nil:
		old.Close()
	default:
		time.AfterFunc(time.Second, k.replace)
	}
}

// Remember has the keeper remove path, and what is below it if recursive.
func (k *Keeper) Remember(path string, recursive bool) {
	if recursive {
		k.ledger.add(entry{treeEntry, path})
	} else {
		k.ledger.add(entry{fileEntry, path})
	}
}

// Remove removes a remembered path now, and forgets it. It is quiet: most of these
// files have been removed by their makers.
func (k *Keeper) Remove(path string) {
	if tree := (entry{treeEntry, path}); k.ledger.has(tree) {
		_ = os.RemoveAll(path)
		k.ledger.drop(tree)
	}
	if file := (entry{fileEntry, path}); k.ledger.has(file) {
		_ = os.Remove(path)
		k.ledger.drop(file)
	}
}

// Note has the keeper pass text to the function that Keep is given, unless forget is
// called first.
func (k *Keeper) Note(text string) (forget func()) {
	// The number keeps equal notes apart.
	e := entry{noteEntry, strconv.Itoa(int(k.lastFamily.Add(1))) + " " + text}
	k.ledger.add(e)
	return func() { k.ledger.drop(e) }
}

// dismissLimit bounds the wait for a file system that has hung.
const dismissLimit = 2 * time.Second

// Dismiss removes the remembered paths and ends the keeper. If a Family is still
// open, or the removal hangs, the keeper is instead left to do its work.
func (k *Keeper) Dismiss() {
	removed := make(chan struct{})
	go func() {
		defer close(removed)
		k.ledger.removePaths()
	}()
	finished := false
	select {
	case <-removed:
		finished = k.openFamilies.Load() == 0
	case <-time.After(dismissLimit):
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	if finished {
		k.process.Signal(syscall.SIGKILL)
		k.process.Wait()
		k.ledger.file.Close()
	}
	k.alive.Close()
	k.alive = nil
}

func (l *ledger) removePaths() {
	for _, path := range l.list(fileEntry) {
		_ = os.Remove(path)
	}
	for _, path := range l.list(treeEntry) {
		_ = os.RemoveAll(path)
	}
}
