// Package iof forwards the output of ranks from their node: it reads their pipes in
// whole lines, as fast as the readers allow, and writes their files.
package iof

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
	headroom    = 4 << 10
	stdioBuffer = 4 << 10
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

	// Wrote, unless nil, is set whenever something is read.
	Wrote *atomic.Bool

	finishing atomic.Bool
	// partial is the start of a line. midLine says that its beginning was emitted.
	partial []byte
	midLine bool
	grown   bool
	// cutAtBlock says that the last read was of whole stdio buffers.
	cutAtBlock bool
	// deadline is the one set on From, and redrawDue when a progress bar is shown.
	deadline, redrawDue time.Time
}

// Run pumps until the end of the stream, or until Finish and what was written
// before it.
func (p *Pump) Run() {
	defer p.From.Close()
	defer p.flush()
	raw, err := p.From.SyscallConn()
	for ended := false; err == nil && !ended; {
		p.setDeadline()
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
				p.Room()
				silent := p.read(fd) < 0
				switch {
				case p.finishing.Load():
				case p.Prompt && silent:
					p.flush()
				case p.redrawing():
					p.flushRedrawn()
				}
			})
			err = nil
		}
	}
}

// setDeadline has the next read give up when an unfinished line is due to be shown.
func (p *Pump) setDeadline() {
	var deadline time.Time
	switch {
	case p.redrawing() && p.redrawDue.IsZero():
		p.redrawDue = time.Now().Add(promptDelay)
		deadline = p.redrawDue
	case p.redrawing():
		deadline = p.redrawDue
	case p.Prompt && len(p.partial) > 0:
		deadline = time.Now().Add(promptDelay)
	}
	if deadline != p.deadline {
		p.deadline = deadline
		_ = p.From.SetReadDeadline(deadline) // Both kinds of file take deadlines.
	}
}

// redrawing reports whether the unfinished line is a progress bar. One that was cut
// where a stdio buffer ends is more likely half of a CRLF, and waits for the rest.
func (p *Pump) redrawing() bool { return !p.cutAtBlock && bytes.IndexByte(p.partial, '\r') >= 0 }

// flushRedrawn passes on the finished drawings of a progress bar. Some bars end each
// with a carriage return, and some begin each with one.
func (p *Pump) flushRedrawn() {
	end := bytes.LastIndexByte(p.partial, '\r') + 1
	if p.partial[0] == '\r' {
		end = len(p.partial)
	}
	rest := bytes.Clone(p.partial[end:])
	p.partial = p.partial[:end]
	p.flush()
	p.partial = rest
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
		p.Room()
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
	if n > 0 {
		p.cutAtBlock = n%stdioBuffer == 0
	}
	if n > 0 && p.Wrote != nil {
		p.Wrote.Store(true)
	}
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
	start := headroom - len(p.partial)
	end := headroom + p.whole(b[headroom:][:n])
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
	p.redrawDue = time.Time{}
	continued := p.midLine
	p.midLine = data[len(data)-1] != '\n'
	p.Emit(data, continued, recycle)
}
