package prun

import (
	"context"
	"errors"
	"io"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/command"
)

// feed copies our standard input to the job, one piece in flight at a time. It
// ends when either side does, or with the process: nothing waits for it, so a
// job that never reads still ends.
func (f *follower) feed(ctx context.Context) {
	to := f.job.Stdin(ctx)
	from := stdin{terminal: term.IsTerminal(0)}
	buf := make([]byte, 256<<10)
	for {
		n, err := from.Read(buf)
		if errors.Is(err, io.EOF) {
			_ = to.Close() // If the DVM is lost, follow hears of it.
			return
		} else if err != nil {
			// End of file would pass a part of the input off as the whole.
			f.Stop(ctx, api.Errorf(api.CodeFailed, "cannot read standard input: %v", err), false)
			return
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}

// stdinIsNull reports whether there is plainly no input, which spares the job
// a pipe.
func stdinIsNull() bool {
	var stat unix.Stat_t
	return unix.Fstat(0, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == unix.Mkdev(1, 3)
}

// stdin reads descriptor 0. On a terminal it waits while the process is in the
// background, where an ordinary read would stop it.
type stdin struct{ terminal bool }

func (s stdin) Read(p []byte) (int, error) {
	for {
		n, err := s.readOnce(p)
		switch {
		case errors.Is(err, syscall.EINTR):
		case errors.Is(err, syscall.EAGAIN):
			command.Await(0, unix.POLLIN)
		case errors.Is(err, syscall.EIO) && s.terminal && command.InBackground(0):
			// No signal announces "fg" to a process that runs. So sleep until
			// something is typed, and then see whether it is for us.
			time.Sleep(100 * time.Millisecond)
			command.Await(0, unix.POLLIN)
		// A terminal that has hung up, or a descriptor that is not for reading.
		case errors.Is(err, syscall.EIO) && s.terminal, errors.Is(err, syscall.EBADF), err == nil && n == 0:
			return 0, io.EOF
		case err != nil:
			return 0, err
		default:
			return n, nil
		}
	}
}

// readOnce blocks SIGTTIN for its thread alone, which turns the stop into EIO.
// Ignoring the signal would do the same, but would pass to the ranks.
func (s stdin) readOnce(p []byte) (int, error) {
	if s.terminal {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var block, old unix.Sigset_t
		block.Val[0] = 1 << (syscall.SIGTTIN - 1)
		if err := unix.PthreadSigmask(unix.SIG_BLOCK, &block, &old); err != nil {
			return 0, err
		}
		defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil) }()
	}
	return syscall.Read(0, p)
}
