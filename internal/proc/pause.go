package proc

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// stopLimit is how long the threads that have stopped wait for another to.
	stopLimit = time.Second
	// pauseLimit ends a Pause whose owner is stuck, as on a file system that has hung.
	pauseLimit = 2 * time.Second
	// Among hundreds of threads that spin, each of ours gets only as much CPU as one of
	// them, and may wait a second for its turn. So there is a tracer for each leastTraced,
	// up to mostTracers, and whichever has a CPU takes the next thread.
	mostTracers, leastTraced = 4, 64
	// mostWatched is for each CPU. More threads would wait for one all the while.
	mostWatched = 8
)

// Why a thread was not paused.
var (
	ErrAsleep = errors.New("it was left asleep")
	ErrNoStop = errors.New("it stayed in the kernel")
	// ErrTransfer is for one that sleeps only now and then.
	ErrTransfer = errors.New("it was left to its transfer")
)

// A PauseRequest names a thread to pause if it runs or, with Wake, also if it sleeps and
// can be woken without harm.
type PauseRequest struct {
	Thread
	Wake bool
}

func (r PauseRequest) attach() error {
	if sleep, err := r.Sleep(); err == nil && (!r.Wake || sleep.transfers() || r.State().Code == 'D') {
		return ErrAsleep
	}
	if err := r.ptrace(unix.PTRACE_SEIZE, 0); err != nil {
		return err
	}
	_ = r.ptrace(unix.PTRACE_INTERRUPT, 0) // It may just have ended.
	return nil
}

// Registers are those of a thread that has stopped.
type Registers struct {
	PC uint64
	// General has the others, by their numbers in DWARF.
	General []uint64
}

// A Stop is what came of pausing one thread.
type Stop struct {
	Registers
	Err error
}

// A Pause holds threads still, by ptrace. Under Yama's default only an ancestor may do
// that, so no helper could do it for us. It sends no signal: a thread that is let go,
// even by our death, has nothing pending that it would not have had.
//
// The reaper's wait is told of each stop, and drops it. So a tracer does not wait: it
// asks each thread whether it has stopped, and for which signal.
type Pause struct {
	// Stops has an entry for each thread, in order.
	Stops []Stop

	resume   func()
	released atomic.Bool
	// taken counts the threads that have a tracer.
	taken atomic.Int64
	// stopping and holding count those whose tracer has yet to stop them, and to let go.
	stopping, holding sync.WaitGroup
}

// PauseThreads stops the threads all together, since each must get a CPU to do so. The
// caller must call Resume.
func PauseThreads(threads []PauseRequest) *Pause {
	resume := make(chan struct{})
	p := &Pause{Stops: make([]Stop, len(threads)), resume: sync.OnceFunc(func() { close(resume) })}
	if len(threads) <= mostWatched*runtime.NumCPU() {
		spareTransfers(threads, p.Stops)
	}
	p.stopping.Add(len(threads))
	p.holding.Add(len(threads))
	for range min(mostTracers, 1+len(threads)/leastTraced) {
		go p.trace(threads, resume)
	}
	p.stopping.Wait()
	return p
}

// spareTransfers marks the threads that are in the middle of one, which a pause would cut short.
// The kernel says so only of a thread that sleeps, so those that run are watched for a moment.
func spareTransfers(threads []PauseRequest, stops []Stop) {
	settled := make([]bool, len(threads))
	deadline := time.Now().Add(watchLimit)
	for ; slices.Contains(settled, false) && time.Now().Before(deadline); time.Sleep(time.Microsecond) {
		for i, t := range threads {
			if settled[i] {
				continue
			}
			sleep, err := t.Sleep()
			settled[i] = !errors.Is(err, errRunning)
			if err == nil && sleep.transfers() {
				stops[i].Err = ErrTransfer
			}
		}
	}
}

// Held reports whether the threads are still stopped.
func (p *Pause) Held() bool { return !p.released.Load() }

// Resume lets the threads go on. It may be called more than once.
func (p *Pause) Resume() {
	p.resume()
	p.holding.Wait()
}

// trace is a tracer. The kernel takes requests only from the thread that attached, and
// only a thread that has stopped can be let go. So this goroutine lasts until each that
// it attached to has stopped or ended, however long after the Pause that is.
func (p *Pause) trace(threads []PauseRequest, resume <-chan struct{}) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var attached []Thread
	var stops []*Stop
	mine := 0
	for i := p.taken.Add(1) - 1; i < int64(len(threads)); i = p.taken.Add(1) - 1 {
		mine++
		stop := &p.Stops[i]
		if stop.Err != nil {
			continue
		}
		if stop.Err = threads[i].attach(); stop.Err == nil {
			stop.Err = ErrNoStop
			attached = append(attached, threads[i].Thread)
			stops = append(stops, stop)
		}
	}
	if mine == 0 {
		return
	}
	awaitStops(attached, stops)
	p.stopping.Add(-mine)
	select {
	case <-resume:
	case <-time.After(pauseLimit):
	}
	p.released.Store(true)
	late := slices.DeleteFunc(attached, Thread.release)
	p.holding.Add(-mine)
	for ; len(late) > 0; late = slices.DeleteFunc(late, Thread.releaseLate) {
		time.Sleep(10 * time.Millisecond)
	}
}

// awaitStops fills in the entries that have ErrNoStop, for as long as threads keep stopping.
// One that waits for a device is not waited for.
func awaitStops(threads []Thread, stops []*Stop) {
	for deadline := time.Now().Add(stopLimit); ; time.Sleep(200 * time.Microsecond) {
		waiting := false
		for i, t := range threads {
			if !errors.Is(stops[i].Err, ErrNoStop) {
				continue
			}
			registers, err := t.registers()
			if errors.Is(err, unix.ESRCH) && unix.Tgkill(t.Pid, t.Tid, 0) == nil {
				waiting = waiting || t.State().Code != 'D'
				continue
			}
			*stops[i] = Stop{registers.numbered(), err}
			deadline = time.Now().Add(stopLimit)
		}
		if !waiting || time.Now().After(deadline) {
			return
		}
	}
}

// release lets a thread go on, and reports false if it has not stopped.
func (t Thread) release() bool {
	var info unix.Siginfo
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(t.Tid), 0,
		uintptr(unsafe.Pointer(&info)), 0, 0)
	if errno != 0 {
		return false
	}
	switch {
	case info.Code>>8 != unix.PTRACE_EVENT_STOP: // A signal came first, and is lost unless we pass it on.
		return t.ptrace(unix.PTRACE_DETACH, uintptr(info.Signo)) == nil
	case unix.Signal(info.Signo) == unix.SIGTRAP: // Otherwise job control has stopped it too.
		t.hideInterruption()
	}
	return t.ptrace(unix.PTRACE_DETACH, 0) == nil
}

// releaseLate reports whether we are rid of a thread that had not stopped. One that has
// called exec meanwhile has taken its process's id.
func (t Thread) releaseLate() bool {
	ours := func(t Thread) bool { return !t.release() && t.tracer() == unix.Gettid() && t.State().Code != 'Z' }
	return !ours(t) && !ours(Thread{t.Pid, t.Pid})
}

func (t Thread) ptrace(request int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(t.Tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// machineRegisters are as the kernel keeps them.
type machineRegisters unix.PtraceRegs

// registers fails with ESRCH unless the thread has stopped.
func (t Thread) registers() (*machineRegisters, error) {
	r := new(machineRegisters)
	return r, t.transfer(unix.PTRACE_GETREGSET, r)
}

func (t Thread) transfer(request int, r *machineRegisters) error {
	const general = 1 // NT_PRSTATUS
	buffer := unix.Iovec{Base: (*byte)(unsafe.Pointer(r)), Len: uint64(unsafe.Sizeof(*r))}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(t.Tid), general,
		uintptr(unsafe.Pointer(&buffer)), 0, 0)
	switch {
	case errno != 0:
		return errno
	case buffer.Len != uint64(unsafe.Sizeof(*r)):
		return fmt.Errorf("it is not a program for %s", runtime.GOARCH)
	}
	return nil
}
