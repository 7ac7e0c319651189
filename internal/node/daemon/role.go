package daemon

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/node/preload"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/rendezvous"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/wire"
)

// Main plays the role that a whole argument list has role.Requested, and returns the
// exit status.
func Main(argv []string, newLauncher LauncherMaker) int {
	args := argv[2:]
	switch {
	case argv[1] == role.Keeper && len(args) == 1:
		return status(proc.Keep(args[0], preload.Release))
	case len(args) < 2:
	case args[1] != build.ID() && args[1] != wire.Source():
		executable, _ := os.Executable() // The message does without.
		fmt.Fprintf(os.Stderr, "%s is another build of goprte (%s) than the controller\n", executable, build.Version())
		return role.StatusWrongBuild
	case args[0] == role.Login:
		return status(runLogin(newLauncher))
	case args[0] == role.Callback:
		return status(runCallback(args[2:]))
	}
	fmt.Fprintf(os.Stderr, "%s is for the daemons that goprte starts itself\n", argv[1])
	return api.StatusUsage
}

func status(err error) int {
	if err == nil {
		return 0
	}
	host, _ := os.Hostname() // The message does without.
	fmt.Fprintf(os.Stderr, "prted on %s: %v\n", host, err)
	return api.StatusFailure
}

// runLogin is a daemon whose link is its standard input and output.
func runLogin(newLauncher LauncherMaker) error {
	stream, err := takeStdio()
	if err != nil {
		return err
	}
	if _, err := io.WriteString(stream, role.Greeting); err != nil {
		return err
	}
	// This reads no further than the first frame, in case the rest is to be relayed.
	first, err := (&wire.Reader{From: stream}).Read()
	switch first := first.(type) {
	case *wire.Welcome:
		return serve(link.New(stream), first, Options{NewLauncher: newLauncher}, nil)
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
	s.Reader, s.Writer = s.files[0], s.files[1]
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

// serve runs a daemon that has been welcomed, until it is to end.
func serve(parent *link.Link, welcome *wire.Welcome, o Options, dialer *dialer) error {
	// A daemon outlives its login, and the pipe of its standard error with that.
	// These are caught, since ignoring a signal would be passed on to ranks.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT)

	settings := welcome.Settings
	level := slog.LevelWarn
	if settings.Debug {
		level = slog.LevelDebug
	}
	options := Options{
		NewLauncher: o.NewLauncher,
		Identity:    welcome.Identity, Node: welcome.Node, Settings: settings, TmpDir: settings.TmpDir, Ports: settings.Ports,
		Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})).With("node", welcome.Node),
	}
	if dialer != nil {
		options.Key = dialer.key
	}
	d, err := New(options)
	if err != nil {
		return err
	}
	d.dialer = dialer
	if settings.Starter == wire.BySSH {
		d.mesh.login = link.LoginCarrier()
	}
	d.log.Debug("daemon started", "vpid", d.id.Vpid, "parent", welcome.Parent, "pid", os.Getpid())
	// The link is attended to meanwhile, since a feature's helper can take its time.
	d.mesh.attach(parent, welcome.Parent, false)
	if settings.Purpose == wire.Persistent { // Its files must be there by the time the DVM is said to be ready.
		if _, err := d.Advertise(); err != nil {
			d.log.Warn("PMIx tools cannot find this daemon", "error", err)
		}
	}
	d.Report(d.mesh.send)

	var v verdict
	select {
	case v = <-d.verdict:
	case sig := <-stop:
		v.err = fmt.Errorf("ended by a signal: %v", sig)
	}
	d.log.Debug("daemon ends", "cause", v.err)
	d.close(v.farewell)
	return v.err
}
