package prun

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/rendezvous"
	"github.com/goprte/goprte/internal/transport/wire"
)

// What libpmix tells a launcher that a tool has started.
const (
	debuggerVar  = "PMIX_LAUNCHER_RNDZ_URI"
	keepaliveVar = "PMIX_KEEPALIVE_PIPE"
)

const (
	// daemonsLinger is how long a debugger's daemons may outlast the job.
	daemonsLinger = 10 * time.Second
	// lastCall is how long a launcher that has failed waits for its debugger to turn to it.
	lastCall = 3 * time.Second
)

// CallDebugger connects to the tool that has started this command, if one has. It comes
// before a DVM is formed, for which a tool would not wait.
func (s *Session) CallDebugger() (err error) {
	uri := os.Getenv(debuggerVar)
	if uri == "" {
		return nil
	}
	if s.debugger, err = pmix.CallDebugger(context.Background(), uri); err != nil {
		return fmt.Errorf("cannot connect to the debugger in %s: %w", debuggerVar, err)
	}
	if fd, err := strconv.Atoi(os.Getenv(keepaliveVar)); err == nil {
		s.Supervisor.Hangup = readerGone(fd)
	}
	return s.debugger.Direct(&s.cmd.Job)
}

// LeaveDebugger undoes CallDebugger.
func (s *Session) LeaveDebugger() {
	if s.debugger != nil {
		ctx, cancel := context.WithTimeout(context.Background(), lastCall)
		defer cancel()
		s.debugger.Close(ctx)
	}
}

// readerGone returns a channel that is closed when nobody is left to read the pipe that fd
// writes to. Its goroutine lasts until then.
func readerGone(fd int) <-chan struct{} {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return nil // A script between us and the tool has closed it.
	}
	syscall.CloseOnExec(fd)
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		for {
			if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, -1); !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}()
	return gone
}

// awaitRelease gives the debugger the use of the DVM, and waits for its word to launch.
func (s *Session) awaitRelease(ctx context.Context, c *client.Client) error {
	dvm, err := c.Status(ctx)
	if err != nil {
		return err
	}
	uri, err := pmixURI(dvm.Name)
	if err == nil {
		err = s.debugger.Relay(ctx, uri)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("cannot serve the debugger: %w", err)
	}
	return err
}

// pmixURI asks a DVM's daemon on this host where it serves PMIx.
func pmixURI(dvm string) (string, error) {
	daemons, _, err := rendezvous.List()
	for _, address := range daemons {
		if address.DVM != dvm {
			continue
		}
		socket, err := rendezvous.Dial(address)
		if err != nil {
			return "", err
		}
		l := link.New(socket)
		defer l.Close()
		l.Send(&wire.PMIxAddress{})
		reply, _ := l.Recv() // An older daemon refuses, or hangs up.
		if answer, ok := reply.(*wire.PMIxAddress); ok {
			return answer.URI, nil
		}
	}
	return "", errors.Join(fmt.Errorf("no daemon of %s on this host gives its PMIx address", dvm), err)
}

// outlastDebuggers lets debuggers' daemons finish, before the end of this command ends them.
func (s *Session) outlastDebuggers(ctx context.Context, c *client.Client) {
	if s.debugger == nil && !s.Findable.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, daemonsLinger)
	defer cancel()
	if s.debugger != nil {
		s.debugger.Finish(ctx)
	}
	if !s.Findable.Load() {
		return
	}
	jobs, _ := c.Jobs(ctx) // A DVM that has gone has none.
	for _, j := range jobs {
		if j.Debugger && j.State != api.JobEnded {
			_, _ = c.Wait(ctx, j.ID) // How they fare is their debugger's concern.
		}
	}
}
