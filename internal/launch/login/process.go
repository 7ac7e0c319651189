package login

import (
	"io"
	"os"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/proc"
)

// A process is a Session with a child of ours, over a socket pair.
type process struct {
	*os.File
	child *proc.Process
	done  chan struct{}
	// isLogin says that the child only relays, and is of no use after Close.
	isLogin bool
}

// Local runs a command on this machine. Like a remote one it has no terminal,
// and outlives both its session's Close and this process.
func Local(args []string, stderr io.Writer) (Session, error) {
	p, err := startProcess(proc.Command{Args: args, Outlive: true}, stderr)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func startProcess(command proc.Command, stderr io.Writer) (*process, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, proc.Explain(err)
	}
	defer theirs.Close()
	errorsIn, errorsOut, err := os.Pipe()
	if err != nil {
		ours.Close()
		return nil, proc.Explain(err)
	}
	defer errorsOut.Close()
	command.Files = []*os.File{theirs, theirs, errorsOut}
	child, err := proc.Start(&command)
	if err != nil {
		ours.Close()
		errorsIn.Close()
		return nil, proc.Explain(err)
	}
	p := &process{File: ours, child: child, done: make(chan struct{})}
	go func() {
		// A descendant, such as ssh's ControlPersist master, may keep the pipe open.
		<-child.Done()
		_ = errorsIn.SetReadDeadline(time.Now())
	}()
	go func() {
		defer close(p.done)
		defer errorsIn.Close()
		_, _ = io.Copy(stderr, errorsIn)
		<-child.Done()
		proc.Drain(errorsIn, func(data []byte) { _, _ = stderr.Write(data) })
	}()
	return p, nil
}

// socketPair makes our end non-blocking, so that closing it interrupts a read.
func socketPair() (ours, theirs *os.File, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	_ = syscall.SetNonblock(fds[0], true) // cannot fail on a fresh socket
	return os.NewFile(uintptr(fds[0]), "link"), os.NewFile(uintptr(fds[1]), "link"), nil
}

func (p *process) Close() error {
	err := p.File.Close()
	if err == nil && p.isLogin {
		go func() {
			await(p.done, hangUpAfter)
			p.Kill()
		}()
	}
	return err
}

func (p *process) Kill() {
	p.File.Close()
	p.child.Signal(syscall.SIGKILL)
}

func (p *process) Done() <-chan struct{} { return p.done }
func (p *process) Status() int           { return p.child.Wait().Code }
