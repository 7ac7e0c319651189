package proc

import (
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// children is the process's table of children.
var children table

// A table pairs the statuses that wait4 gives with the Processes they belong
// to. Its reaping goroutine runs while there are children, and no longer.
type table struct {
	mu   sync.Mutex
	live map[int]*Process
	// forks counts the forks in progress. A child can be reaped before its fork
	// returns, so while there are any, unclaimed statuses are kept in early.
	forks int
	early map[int]Status
	// started counts finished forks, which tells the reaper that "no children"
	// is out of date.
	started uint64
	reaping bool
	// reaped, if not nil, is closed when the next child is reaped.
	reaped chan struct{}
}

func (t *table) forking() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.live == nil {
		t.live = map[int]*Process{}
		t.early = map[int]Status{}
	}
	t.forks++
}

// forked ends a fork, which made p or, if p is nil, failed.
func (t *table) forked(p *Process) {
	t.mu.Lock()
	var status Status
	var ended bool
	if p != nil {
		if status, ended = t.early[p.Pid]; ended {
			delete(t.early, p.Pid)
		} else {
			t.live[p.Pid] = p
		}
		t.started++
		if !t.reaping {
			t.reaping = true
			go t.reap()
		}
	}
	t.forks--
	if t.forks == 0 {
		clear(t.early)
	}
	t.mu.Unlock()
	if ended {
		p.end(status)
	}
}

func (t *table) reap() {
	for {
		t.mu.Lock()
		started := t.started
		t.mu.Unlock()

		// Those whom the last status woke should not wait for this thread's
		// processor, which Go takes back only once it sees that the call blocks.
		runtime.Gosched()
		err := t.reapOne()
		if err == syscall.ECHILD && t.rest(started) { //nolint:errorlint // It is a bare errno.
			return
		}
	}
}

// A childInfo is a siginfo_t as waitid fills it in.
type childInfo struct {
	_, _, code, _ int32
	pid           int32
	_             [108]byte
}

// cldDumped is the highest of the codes that say how a child ended.
const cldDumped = 3

// reapOne waits for a child to end. It looks before it reaps, since an orphan's mark goes
// with it. It also hears of the threads that a Pause traces: their stops are dropped, and
// taking their ends is what passes those on to their parents.
func (t *table) reapOne() error {
	var info childInfo
	var rusage unix.Rusage
	err := unix.Waitid(unix.P_ALL, 0, (*unix.Siginfo)(unsafe.Pointer(&info)), unix.WEXITED|unix.WNOWAIT, &rusage)
	if err != nil {
		return err
	}
	pid, usage := int(info.pid), usageOf(&rusage)
	if started, _ := t.knows(pid); !started && info.code <= cldDumped {
		creditOrphan(pid, usage)
	}
	var ws syscall.WaitStatus
	switch reaped, _ := syscall.Wait4(pid, &ws, syscall.WNOHANG, nil); {
	case reaped != pid: // It had only stopped, and its tracer has dealt with that.
	case ws.Signaled():
		t.deliver(pid, Status{Code: 128 + int(ws.Signal()), Signal: ws.Signal(), Core: ws.CoreDump(), Usage: usage})
	case ws.Exited():
		t.deliver(pid, Status{Code: ws.ExitStatus(), Usage: usage})
	}
	return nil
}

// rest reports whether the reaper may end, having found no children when
// started forks had finished.
func (t *table) rest(started uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reaping = t.started != started
	return !t.reaping
}

func (t *table) deliver(pid int, status Status) {
	t.mu.Lock()
	p := t.live[pid]
	delete(t.live, pid)
	if p == nil && t.forks > 0 {
		t.early[pid] = status
	}
	if t.reaped != nil {
		close(t.reaped)
		t.reaped = nil
	}
	t.mu.Unlock()
	if p != nil {
		p.end(status)
	}
}

// knows reports whether pid is a live child that we started, and whether any is
// being started that would not be known yet.
func (t *table) knows(pid int) (started, forking bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.live[pid] != nil, t.forks > 0
}

// nextReap returns a channel that is closed when the next child is reaped.
func (t *table) nextReap() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.reaped == nil {
		t.reaped = make(chan struct{})
	}
	return t.reaped
}

func (p *Process) end(status Status) {
	p.status = status
	close(p.done)
	if p.exited != nil {
		p.exited(status)
	}
}
