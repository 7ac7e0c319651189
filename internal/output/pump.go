package output

import (
	"bytes"
	"errors"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
)

const (
	// readSize is the most that is read at once, and what a busy pipe is grown to.
	readSize = 128 << 10
	// pipeSize is the size of a pipe as the kernel makes it.
	pipeSize = 64 << 10
	// promptDelay is how long a rank must be silent in the middle of a line for
	// that to be taken as a prompt.
	promptDelay = 50 * time.Millisecond
)

// buffers are borrowed only while there is something to read, so a silent rank
// holds none.
var buffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// streams counts the pumps that are busy. While there are any the collector runs
// less often: each piece of output is garbage at once, and with a heap as small as
// ours the default pace would cost a third of the time.
var streams busyCount

const streamingGCPercent = 400

type busyCount struct {
	mu           sync.Mutex
	count, usual int
}

func (b *busyCount) begin() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.count++; b.count == 1 {
		b.usual = debug.SetGCPercent(streamingGCPercent)
	}
}

func (b *busyCount) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.count--; b.count == 0 {
		debug.SetGCPercent(b.usual)
	}
}

// A Pump reads one stream of one rank and passes it on in whole lines.
type Pump struct {
	// From is a non-blocking pipe or pseudo-terminal. Run closes it.
	From *os.File
	// Prompt and Raw are as in api.OutputOptions.
	Prompt, Raw bool
	// Room returns when there is room for more output. While it waits the pipe
	// fills, which is how a slow reader slows a rank.
	Room func()
	// Emit takes a piece of output, and keeps the slice.
	Emit func(data []byte, continued bool)

	finishing atomic.Bool
	// partial is the start of a line. midLine says that its beginning was emitted.
	partial []byte
	midLine bool
	grown   bool
}

// Run pumps until the end of the stream, or until Finish and what was written
// before it.
func (p *Pump) Run() {
	defer p.From.Close()
	defer func() {
		if p.flush(); p.grown {
			streams.end()
		}
	}()
	raw, err := p.From.SyscallConn()
	for ended := false; err == nil && !ended; {
		if p.Prompt {
			var deadline time.Time
			if len(p.partial) > 0 {
				deadline = time.Now().Add(promptDelay)
			}
			_ = p.From.SetReadDeadline(deadline) // Both kinds of file take deadlines.
		}
		if p.finishing.Load() {
			_ = raw.Control(p.drain) // The file is open.
			return
		}
		err = raw.Read(func(fd uintptr) bool {
			p.Room()
			n := p.read(fd)
			ended = n == 0
			return n >= 0
		})
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// Waiting for room, or for a CPU, is not the rank's silence.
			_ = raw.Control(func(fd uintptr) {
				if !p.finishing.Load() && p.read(fd) < 0 {
					p.flush()
				}
			})
			err = nil
		}
	}
}

// Finish makes Run return without waiting for the stream's end, which a process
// outside the job may be holding off. Call it once the rank has gone.
func (p *Pump) Finish() {
	p.finishing.Store(true)
	_ = p.From.SetReadDeadline(time.Unix(1, 0)) // Run may have closed it.
}

// drain reads what the stream holds, which is never more than a pipe's most.
func (p *Pump) drain(fd uintptr) {
	for total := 0; total < 2<<20; {
		n := p.read(fd)
		if n <= 0 {
			return
		}
		total += n
	}
}

// read reads once. It returns 0 at the end, and -1 if nothing is there yet.
func (p *Pump) read(fd uintptr) int {
	buffer := buffers.Get().(*[readSize]byte)
	defer buffers.Put(buffer)
	n, err := syscall.Read(int(fd), buffer[:])
	if errors.Is(err, syscall.EAGAIN) {
		return -1
	} else if err != nil { // A pseudo-terminal ends with EIO.
		return 0
	}
	if n >= pipeSize/2 && !p.grown {
		p.grown = true
		streams.begin()
		_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, readSize) // It only saves time.
	}
	p.take(buffer[:n])
	return n
}

func (p *Pump) take(data []byte) {
	whole := bytes.LastIndexByte(data, '\n') + 1
	if p.Raw {
		whole = len(data)
	}
	if whole > 0 {
		p.partial = bytes.Join([][]byte{p.partial, data[:whole]}, nil)
		p.flush()
	}
	if p.partial = append(p.partial, data[whole:]...); len(p.partial) > api.MaxLine {
		p.flush()
	}
}

func (p *Pump) flush() {
	if data := p.partial; len(data) > 0 {
		continued := p.midLine
		p.partial, p.midLine = nil, data[len(data)-1] != '\n'
		p.Emit(data, continued)
	}
}

// A Window is how much of a job's output one daemon may have on its way.
type Window struct {
	mu   sync.Mutex
	more sync.Cond
	room int
	open bool
}

// NewWindow returns a Window with that much room.
func NewWindow(room int) *Window {
	w := &Window{room: room}
	w.more.L = &w.mu
	return w
}

// Wait returns once there is room.
func (w *Window) Wait() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.room <= 0 && !w.open {
		w.more.Wait()
	}
}

// Add gives room back or, if n is negative, takes it.
func (w *Window) Add(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.room += n; n > 0 {
		w.more.Broadcast()
	}
}

// Open lifts the limit. Once the ranks have gone only what their pipes hold is
// left, and a stalled reader must not keep their slots from other jobs.
func (w *Window) Open() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = true
	w.more.Broadcast()
}
