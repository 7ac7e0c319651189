package output

import (
	"bytes"
	"errors"
	"os"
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
	// largeRead is where a pipe counts as busy, and a piece is lent and not copied.
	largeRead = 32 << 10
	// headroom is the longest start of a line that can go before a lent piece.
	headroom = 4 << 10
	// promptDelay is how long a rank must be silent in the middle of a line for
	// that to be taken as a prompt.
	promptDelay = 50 * time.Millisecond
)

// A buffer takes one read. Pumps borrow one only while there is something to read,
// so a silent rank holds none.
type buffer [headroom + readSize]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func (b *buffer) recycle() { buffers.Put(b) }

// A Pump reads one stream of one rank and passes it on in whole lines.
type Pump struct {
	// From is a non-blocking pipe or pseudo-terminal. Run closes it.
	From *os.File
	// Prompt and Raw are as in api.OutputOptions.
	Prompt, Raw bool
	// Room returns when there is room for more output. While it waits the pipe
	// fills, which is how a slow reader slows a rank.
	Room func()
	// Emit takes a piece of output, and keeps the slice. If recycle is not nil,
	// calling it once the slice is of no more use saves the collector that work.
	Emit func(data []byte, continued bool, recycle func())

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
	defer p.flush()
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
	b := buffers.Get().(*buffer)
	n, err := syscall.Read(int(fd), b[headroom:])
	if n >= largeRead && !p.grown {
		p.grown = true
		_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, readSize) // It only saves time.
	}
	if n >= largeRead && p.lend(b, n) {
		return n
	}
	defer b.recycle()
	if errors.Is(err, syscall.EAGAIN) {
		return -1
	} else if err != nil { // A pseudo-terminal ends with EIO.
		return 0
	}
	p.take(b[headroom:][:n])
	return n
}

// whole returns how much of data can be passed on.
func (p *Pump) whole(data []byte) int {
	if p.Raw {
		return len(data)
	}
	return bytes.LastIndexByte(data, '\n') + 1
}

// lend emits the n bytes that were read where they lie, unless lines are too long.
func (p *Pump) lend(b *buffer, n int) bool {
	start, end := headroom-len(p.partial), headroom+p.whole(b[headroom:][:n])
	if start < 0 || end-start < largeRead {
		return false
	}
	copy(b[start:], p.partial)
	p.partial = append(p.partial[:0], b[end:headroom+n]...)
	p.emit(b[start:end:end], b.recycle)
	return true
}

func (p *Pump) take(data []byte) {
	whole := p.whole(data)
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
		p.partial = nil
		p.emit(data, nil)
	}
}

func (p *Pump) emit(data []byte, recycle func()) {
	continued := p.midLine
	p.midLine = data[len(data)-1] != '\n'
	p.Emit(data, continued, recycle)
}
