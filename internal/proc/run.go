package proc

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

// An ExitError says that a command failed, in its own words.
type ExitError struct {
	Name   string
	Status Status
	Stderr string
}

func (e *ExitError) Error() string {
	if words := strings.TrimSpace(e.Stderr); words != "" {
		return fmt.Sprintf("%s %s: %s", e.Name, e.Status, words)
	}
	return fmt.Sprintf("%s %s", e.Name, e.Status)
}

const (
	// maxCaptured is how much of each stream Run keeps.
	maxCaptured = 64 << 20
	// lingerLimit is how long Run reads from pipes that a command's
	// descendants keep open after it has ended.
	lingerLimit = 200 * time.Millisecond
)

// Run runs a command to its end, and returns its standard output. Its standard
// input is Files[0], if given. A status other than 0 is an *ExitError. If ctx
// ends first, the command's process group is killed and the error is ctx's.
func Run(ctx context.Context, c *Command) ([]byte, error) {
	command := *c
	command.Files = make([]*os.File, 3)
	if len(c.Files) > 0 {
		command.Files[0] = c.Files[0]
	}
	var readers [2]*os.File
	for i := range readers {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer r.Close()
		defer w.Close()
		readers[i] = r
		command.Files[i+1] = w
	}
	p, err := Start(&command)
	if err != nil {
		return nil, err
	}

	var captured [2]bytes.Buffer
	var reading sync.WaitGroup
	for i, r := range readers {
		command.Files[i+1].Close()
		reading.Go(func() {
			// A read ends at end of file or at the deadline below.
			_, _ = io.CopyN(&captured[i], r, maxCaptured)
			_, _ = io.Copy(io.Discard, r)
		})
	}
	stop := context.AfterFunc(ctx, func() { p.Signal(syscall.SIGKILL) })
	status := p.Wait()
	cancelled := !stop()
	for _, r := range readers {
		_ = r.SetReadDeadline(time.Now().Add(lingerLimit)) // Pipes take deadlines.
	}
	reading.Wait()
	for i, r := range readers {
		// The deadline may have passed while this process was starved of CPU.
		Drain(r, func(data []byte) { captured[i].Write(data) })
	}

	switch {
	case status.Code == 0:
		return captured[0].Bytes(), nil
	case cancelled:
		return captured[0].Bytes(), fmt.Errorf("%s: %w", c.Args[0], context.Cause(ctx))
	}
	return captured[0].Bytes(), &ExitError{Name: c.Args[0], Status: status, Stderr: captured[1].String()}
}

// Drain passes on what a non-blocking pipe holds now, whatever its deadline.
// It stops after a full pipe's worth, in case something still writes.
func Drain(pipe *os.File, use func([]byte)) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	buffer := make([]byte, 64<<10)
	_ = raw.Control(func(fd uintptr) { // It fails only if the pipe is closed.
		for total := 0; total < 1<<20; {
			n, err := syscall.Read(int(fd), buffer)
			if err != nil || n == 0 {
				return
			}
			use(buffer[:n])
			total += n
		}
	})
}
