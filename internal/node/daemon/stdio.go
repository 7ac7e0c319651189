package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/transport/dialback"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/rendezvous"
	"github.com/goprte/goprte/internal/transport/wire"
)

// runLogin is a daemon whose link is its standard input and output, or takes their place.
func runLogin(args []string, newLauncher LauncherMaker) error {
	stream, err := takeStdio()
	if err != nil {
		return err
	}
	if stream, err = dialback.Greet(stream, args); err != nil {
		return err
	}
	// This reads no further than the first frame, in case the rest is to be relayed.
	first, err := (&wire.Reader{From: stream}).Read()
	switch first := first.(type) {
	case *wire.Welcome:
		return serve(link.New(stream), first, Options{NewLauncher: newLauncher})
	case *wire.Rejoin:
		return relay(stream, first)
	}
	if errors.Is(err, io.EOF) {
		return nil // The launch was abandoned.
	}
	return errors.Join(errors.New("the parent did not say welcome"), err)
}

type stdio struct {
	io.Reader
	io.Writer
	files [2]*os.File
}

func (s stdio) Close() error { return errors.Join(s.files[0].Close(), s.files[1].Close()) }

// takeStdio moves standard input and output to descriptors that no child
// inherits, and that Go's poller can interrupt.
func takeStdio() (io.ReadWriteCloser, error) {
	null, err := proc.Null()
	if err != nil {
		return nil, err
	}
	var s stdio
	for fd := range s.files {
		own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
		if err == nil {
			err = errors.Join(unix.SetNonblock(own, true), unix.Dup3(int(null), fd, 0))
		}
		if err != nil {
			return nil, fmt.Errorf("cannot take over descriptor %d: %w", fd, err)
		}
		s.files[fd] = os.NewFile(uintptr(own), "link")
	}
	s.Reader = s.files[0]
	s.Writer = s.files[1]
	return s, nil
}

// relay joins a new login to the orphan on this node, until either ends.
func relay(stream io.ReadWriteCloser, rejoin *wire.Rejoin) error {
	orphan, err := rendezvous.Dial(rendezvous.Address{DVM: rejoin.DVM, Vpid: rejoin.Vpid})
	if err != nil {
		return nil //nolint:nilerr // It has ended, which the parent learns from this exit.
	}
	frame, err := wire.AppendFrame(nil, rejoin)
	if err == nil {
		_, err = orphan.Write(frame)
	}
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(orphan, stream) // However it ends, the orphan must hear so.
		_ = orphan.CloseWrite()
	}()
	_, _ = io.Copy(stream, orphan) // Likewise the parent, by this exit.
	return nil
}
