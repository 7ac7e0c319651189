package proc

import (
	"runtime"
	"sync"
	"syscall"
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
		var ws syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &ws, 0, nil)
		switch {
		case err == nil && ws.Signaled():
			t.deliver(pid, Status{Code: 128 + int(ws.Signal()), Signal: ws.Signal(), Core: ws.CoreDump()})
		case err == nil && ws.Exited():
			t.deliver(pid, Status{Code: ws.ExitStatus()})
		case err == syscall.ECHILD && t.rest(started): //nolint:errorlint // Wait4 gives a bare errno.
			return
		}
	}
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
