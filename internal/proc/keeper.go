package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Keeper is a process that cleans up after this one if it dies without doing
// so itself, as by SIGKILL: it kills every Family and removes listed files.
//
// Until then it is a shell that waits on a pipe, which starts several times
// faster than a Go program and holds almost no memory. When the pipe closes,
// the shell runs our executable, which must call Keep.
type Keeper struct {
	id      mark
	process *Process
	// alive is our end of the pipe.
	alive *os.File

	mu sync.Mutex
	// ledger is a file in memory that the keeper shares. It lists paths, each
	// after a letter that says how to remove it, and ended by a NUL.
	ledger *os.File
	paths  map[string]bool
	// stale counts the ledger's entries that were forgotten.
	stale int
}

// The keeper's descriptors beyond the pipe, which is its standard input.
const (
	keeperExecutable = "/proc/self/fd/3"
	keeperLedger     = 4
)

// NewKeeper makes this process a subreaper and starts its keeper. args are the
// arguments that make this executable call Keep with one more.
func NewKeeper(args ...string) (*Keeper, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_LOCKS, &limit); err != nil || mark(limit.Max) != unmarked {
		return nil, errors.New(`the hard limit on file locks ("ulimit -Hx") must be unlimited: ` +
			"Linux does not enforce it, and goprte uses it to find a job's processes")
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, os.NewSyscallError("prctl", err)
	}
	self, err := unix.Open("/proc/self/exe", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open /proc/self/exe; is /proc mounted? %w", err)
	}
	defer unix.Close(self) //nolint:errcheck // Nothing was written.
	null, err := Null()
	if err != nil {
		return nil, err
	}
	ledger, err := unix.MemfdCreate("ledger", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	k := &Keeper{id: newKeeperMark(), ledger: os.NewFile(uintptr(ledger), "ledger"), paths: map[string]bool{}}
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		k.ledger.Close()
		return nil, os.NewSyscallError("pipe", err)
	}
	defer unix.Close(pipe[0]) //nolint:errcheck // It is the reading end.
	k.alive = os.NewFile(uintptr(pipe[1]), "keeper")

	args = append(append([]string{keeperExecutable}, args...), strconv.FormatUint(uint64(k.id), 10))
	// The keeper bears no mark, so that an enclosing job's end lets it finish.
	c := &Command{
		Path: "/bin/sh", Args: append([]string{"sh", "-c", `read -r _; exec "$@"`, "goprte-keeper"}, args...),
		Env: []string{}, Dir: "/", Family: &Family{id: unmarked}, Outlive: true,
		Fds: []uintptr{uintptr(pipe[0]), null, null, uintptr(self), uintptr(ledger)},
	}
	if k.process, err = Start(c); errors.Is(err, os.ErrNotExist) {
		c.Path, c.Args = keeperExecutable, args
		k.process, err = Start(c)
	}
	if err != nil {
		k.alive.Close()
		k.ledger.Close()
		return nil, err
	}
	return k, nil
}

// NewFamily returns a Family that the keeper answers for.
func (k *Keeper) NewFamily() *Family { return &Family{id: k.id | mark(families.Add(1))} }

// Remember has the keeper remove path, and what is below it if recursive.
func (k *Keeper) Remember(path string, recursive bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.paths[path] = recursive
	k.record(path, recursive)
}

// record drops a failed write: the ledger is in memory, and only a last resort.
func (k *Keeper) record(path string, recursive bool) {
	how := "f"
	if recursive {
		how = "r"
	}
	_, _ = k.ledger.WriteString(how + path + "\x00")
}

// Remove removes a remembered path now, and forgets it.
func (k *Keeper) Remove(path string) {
	k.mu.Lock()
	recursive, known := k.paths[path]
	k.mu.Unlock()
	if !known {
		return
	}
	remove(path, recursive)

	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.paths, path)
	// Rewriting only when half is stale keeps the cost per path constant.
	if k.stale++; k.stale >= len(k.paths) {
		k.stale = 0
		_ = k.ledger.Truncate(0)
		_, _ = k.ledger.Seek(0, io.SeekStart)
		for path, recursive := range k.paths {
			k.record(path, recursive)
		}
	}
}

// remove is quiet: most of these files have been removed by their makers.
func remove(path string, recursive bool) {
	if recursive {
		_ = os.RemoveAll(path)
	} else {
		_ = os.Remove(path)
	}
}

// Dismiss removes the remembered paths and ends the keeper. Every Family must
// have been swept.
func (k *Keeper) Dismiss() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for path, recursive := range k.paths {
		remove(path, recursive)
	}
	k.process.Signal(syscall.SIGKILL)
	k.process.Wait()
	k.alive.Close()
	k.ledger.Close()
}

// Keep is the keeper's own work. It returns once the process that started it
// has died and everything that it left is gone.
func Keep(arg string) error {
	id, err := strconv.ParseUint(arg, 10, 64)
	if err != nil || mark(id).keeper()>>62 != 1 {
		return fmt.Errorf("%q is not a keeper's mark", arg)
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // Any end of the pipe means the same.

	// A killed process forks no more, so a pass that meets none but those
	// already killed has seen them all.
	killed := map[int]bool{}
	for more := true; more; {
		more = false
		for _, pid := range processes() {
			if !killed[pid] && markOf(pid).keeper() == mark(id) {
				_ = syscall.Kill(pid, syscall.SIGKILL) // It may just have ended.
				killed[pid], more = true, true
			}
		}
	}

	entries, err := io.ReadAll(io.NewSectionReader(os.NewFile(keeperLedger, "ledger"), 0, 1<<30))
	for {
		entry, rest, whole := bytes.Cut(entries, []byte{0})
		if !whole || len(entry) < 2 {
			return err
		}
		remove(string(entry[1:]), entry[0] == 'r')
		entries = rest
	}
}
