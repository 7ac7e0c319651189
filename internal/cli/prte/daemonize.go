package prte

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/vmihailenco/msgpack/v5"
	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/proc"
)

// A Go program cannot fork and go on, so prte --daemonize runs itself again with
// backgroundVar set. The two share a socket. The child reads its plan there, and
// writes back its messages until the DVM is ready; then a zero byte and the URI.
const (
	backgroundVar = "PRTE_IN_BACKGROUND"
	parentFd      = 3
	keepaliveFd   = 4
)

// daemonize starts the DVM in a process of its own, and waits until it is ready.
func daemonize(con *command.Console, cmd *cmdline.Command, p *plan, argv []string) int {
	child, socket, err := startChild(*p, argv)
	if err != nil {
		return con.Exit(fmt.Errorf("cannot go to the background: %w", err))
	}
	defer socket.Close()
	s := &command.Supervisor{Console: con}
	s.Watch(childTarget{child})
	return s.Run(func(ctx context.Context) error {
		pid := strconv.Itoa(child.Pid)
		stopProgress := con.LaunchProgress(p.Progress, func(ctx context.Context) (*client.Status, error) {
			c, err := client.Dial(ctx, "pid:"+pid)
			if err != nil {
				return nil, err
			}
			defer c.Close()
			return c.Status(ctx)
		})
		uri, ready := relay(con.Stderr, socket)
		stopProgress()
		if !ready {
			if status := child.Wait(); status.Signal != 0 || status.Code == 0 {
				return fmt.Errorf("the DVM's controller %v before it was ready", status)
			}
			return command.Silent(child.Wait().Code) // It has said why.
		}
		if err := announce(ctx, con, cmd, pid, uri); err != nil {
			child.Stop(2 * api.DefaultGrace)
			return err
		}
		return nil
	})
}

// announce prints what the child, which has no terminal, could not.
func announce(ctx context.Context, con *command.Console, cmd *cmdline.Command, pid, uri string) error {
	if !command.IsFile(cmd.ReportPid) {
		if err := con.Report(cmd.ReportPid, pid+"\n"); err != nil {
			return err
		}
	}
	if err := reportURI(con, cmd.ReportURI, uri); err != nil || !cmd.Display.Allocation && !cmd.Display.Timing {
		return err
	}
	c, err := client.Dial(ctx, "pid:"+pid)
	if err != nil {
		return err
	}
	defer c.Close()
	formed, err := c.Status(ctx)
	if err != nil {
		return err
	}
	return show(ctx, con, cmd, c, formed)
}

// relay copies the child's messages, and returns the URI that follows them.
func relay(to io.Writer, socket io.Reader) (uri string, ready bool) {
	messages := bufio.NewReader(socket)
	for {
		if first, err := messages.Peek(1); err != nil {
			return "", false
		} else if first[0] == 0 {
			rest, err := io.ReadAll(messages)
			return string(rest[1:]), err == nil
		}
		line, _ := messages.ReadBytes('\n')
		_, _ = to.Write(line) // There is nowhere to report a failure to report.
	}
}

func startChild(p plan, argv []string) (*proc.Process, *os.File, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "child"), os.NewFile(uintptr(fds[1]), "parent")
	defer theirs.Close()
	files := []*os.File{parentFd: theirs}
	// Holding on to a pipe would keep whoever reads it waiting for the DVM's end.
	if info, err := os.Stderr.Stat(); err == nil && info.Mode().IsRegular() || p.Verbose > 0 || p.Config.DebugDaemons {
		files[2] = os.Stderr
	}
	if fd, err := strconv.Atoi(p.Keepalive); err == nil {
		files = append(files, os.NewFile(uintptr(fd), "keepalive"))
		p.Keepalive = strconv.Itoa(keepaliveFd)
	}
	p.SetSid = false
	p.Progress = false
	if !command.IsFile(p.ReportPid) {
		p.ReportPid = ""
	}
	closeInheritedOnExec()
	child, err := proc.Start(&proc.Command{
		Path: self, Args: argv, Env: append(os.Environ(), backgroundVar+"=1"), Files: files,
		// PBS knows a job's processes, for its accounts and at its end, by their session.
		Outlive: true, Successor: true, KeepSession: len(p.BatchJobs) > 0,
	})
	if err == nil {
		err = msgpack.NewEncoder(ours).Encode(&p)
	}
	if err != nil {
		ours.Close()
	}
	return child, ours, err
}

// closeInheritedOnExec keeps the DVM from holding the caller's other pipes and
// locks. An old kernel cannot, which does no other harm.
func closeInheritedOnExec() {
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
}

// A childTarget lets a Supervisor end a DVM that is not yet ready.
type childTarget struct{ child *proc.Process }

func (t childTarget) Signal(context.Context, syscall.Signal) {}

func (t childTarget) Stop(_ context.Context, _ *api.Error, now bool) {
	if now {
		t.child.Signal(syscall.SIGKILL)
	} else {
		t.child.Signal(syscall.SIGTERM)
	}
}

// inBackground is the child's part.
func inBackground() int {
	_ = os.Unsetenv(backgroundVar)
	syscall.CloseOnExec(parentFd)
	parent := &parentLink{socket: os.NewFile(parentFd, "parent")}
	con := command.NewConsole("prte")
	var p plan
	if err := msgpack.NewDecoder(parent.socket).Decode(&p); err != nil {
		return con.Exit(fmt.Errorf("$%s is for prte's own use: %w", backgroundVar, err))
	}
	leaveTerminal()
	con.Quiet = p.Quiet
	parent.later = con.Stderr
	con.Stderr = parent
	return p.persist(con, func(_ context.Context, d *dvm, _ *client.Status) (err error) {
		var uri string
		if p.ReportURI != "" {
			if uri, err = d.controller.URI(); err != nil {
				return err
			}
		}
		return parent.release(uri)
	})
}

// A parentLink takes the child's messages: to the parent while that waits, and
// afterwards to later.
type parentLink struct {
	mu     sync.Mutex
	socket *os.File // nil once the parent has been released
	later  io.Writer
}

func (l *parentLink) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket == nil {
		return l.later.Write(p)
	}
	return l.socket.Write(p)
}

// release tells the parent that the DVM is ready. It fails if the parent has
// died, so that a DVM of which nobody knows does not stay.
func (l *parentLink) release(uri string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := io.WriteString(l.socket, "\x00"+uri)
	err = errors.Join(err, l.socket.Close())
	l.socket = nil
	return err
}
