package command

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A Console is a command's standard output and error. On a terminal it can
// keep a status line below what has been written. It is safe for concurrent use.
type Console struct {
	// Name begins each of the command's messages.
	Name  string
	Quiet bool
	// Stdout and Stderr make room by erasing the status line.
	Stdout, Stderr io.Writer

	outTerminal, errTerminal bool

	writes atomic.Uint64

	mu      sync.Mutex // held while the terminal is written to
	showing bool       // the status line is on the screen
	midLine bool       // the cursor stands after text that must stay
}

// NewConsole returns the Console of this process.
func NewConsole(name string) *Console {
	c := &Console{Name: name, outTerminal: term.IsTerminal(1), errTerminal: term.IsTerminal(2)}
	c.Stdout = &stream{c, 1, "standard output", c.outTerminal}
	if stdoutWasClosed() {
		c.Stdout = &stream{c, -1, "standard output", false}
	}
	c.Stderr = &stream{c, 2, "standard error", c.errTerminal}
	return c
}

// InBackground reports whether fd is our controlling terminal, and the shell
// has given it to others.
func InBackground(fd int) bool {
	group, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP)
	return err == nil && int(group) != unix.Getpgrp()
}

// StdoutIsTerminal reports whether a person reads standard output as it comes.
func (c *Console) StdoutIsTerminal() bool { return c.outTerminal }

// StderrIsTerminal is the same for standard error.
func (c *Console) StderrIsTerminal() bool { return c.errTerminal }

// Writes returns a number that changes whenever output makes progress.
func (c *Console) Writes() uint64 { return c.writes.Load() }

// Interactive reports whether status lines are shown.
func (c *Console) Interactive() bool { return c.errTerminal && !c.Quiet }

// Shared reports whether standard output and error lead to the same place.
func (c *Console) Shared() bool {
	var out, err unix.Stat_t
	return unix.Fstat(1, &out) == nil && unix.Fstat(2, &err) == nil && out.Dev == err.Dev && out.Ino == err.Ino
}

// Printf writes a message of the command's own.
func (c *Console) Printf(format string, args ...any) {
	// There is nowhere to report a failure to report.
	_, _ = io.WriteString(c.Stderr, c.Name+": "+fmt.Sprintf(format, args...)+"\n")
}

// Notef is Printf for what --quiet drops.
func (c *Console) Notef(format string, args ...any) {
	if !c.Quiet {
		c.Printf(format, args...)
	}
}

// Exit reports err, and returns the exit status for it.
func (c *Console) Exit(err error) int {
	if err == nil {
		return 0
	}
	failure := Failure(err)
	if failure.Message != "" {
		c.Printf("%s", failure.Message)
	}
	return failure.Status
}

// reportWithoutBlocking reports err if standard error takes it at once. Its goroutine
// may stay stuck, so the caller must exit.
func (c *Console) reportWithoutBlocking(err error) {
	said := make(chan int, 1)
	go func() { said <- c.Exit(err) }()
	select {
	case <-said:
	case <-time.After(200 * time.Millisecond):
	}
}

// Status replaces the status line, or with empty text erases it. It stays until
// the next write, and is not shown where it would cover a rank's prompt.
func (c *Console) Status(text string) {
	if !c.Interactive() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if text == "" || c.midLine || InBackground(2) {
		c.erase()
		return
	}
	width := Width(2)
	if runes := []rune(text); len(runes) >= width {
		text = string(runes[:max(width-2, 0)]) + "…"
	}
	_, _ = writeAll(2, []byte("\r"+text+"\x1b[K"))
	c.showing = true
}

func (c *Console) erase() {
	if c.showing {
		_, _ = writeAll(2, []byte("\r\x1b[K"))
		c.showing = false
	}
}

// Width is the number of columns of the terminal fd, or 80 if it has none.
func Width(fd int) int {
	if columns, _, err := term.GetSize(fd); err == nil && columns > 0 {
		return columns
	}
	return 80
}

// Colour reports whether standard output should be coloured.
func (c *Console) Colour() bool {
	return c.outTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

type stream struct {
	console  *Console
	fd       int
	name     string
	terminal bool
}

func (s *stream) Write(p []byte) (int, error) {
	c := s.console
	if s.terminal && len(p) > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.erase()
		c.midLine = p[len(p)-1] != '\n'
	}
	n, err := writeAll(s.fd, p)
	c.writes.Add(1)
	if err != nil {
		err = fmt.Errorf("cannot write to %s: %w", s.name, err)
	}
	return n, err
}

// writeAll also copes with a descriptor that another process, with which we
// share it, has made non-blocking since we started. os.File would not.
func writeAll(fd int, p []byte) (done int, err error) {
	for done < len(p) {
		n, err := syscall.Write(fd, p[done:])
		switch {
		case errors.Is(err, syscall.EAGAIN):
			Await(fd, unix.POLLOUT)
		case err == nil:
			done += n
		case !errors.Is(err, syscall.EINTR):
			return done, err
		}
	}
	return done, nil
}

// Await blocks until a descriptor is ready for the events, or has failed.
func Await(fd int, events int16) {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, -1); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
