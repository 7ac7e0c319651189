package daemon

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/node/preload"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/transport/link"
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
		return status(runLogin(args[2:], newLauncher))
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

// serve runs a daemon that has been welcomed, until it is to end. o says how it is linked
// to others, and the welcome the rest.
func serve(parent *link.Link, welcome *wire.Welcome, o Options) error {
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
	o.Identity = welcome.Identity
	o.Node = welcome.Node
	o.Settings = settings
	o.TmpDir = settings.TmpDir
	o.Ports = settings.Ports
	o.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})).With("node", welcome.Node)
	if settings.Journalled() {
		if err := supersede(welcome); err != nil {
			return err
		}
	}
	d, err := New(o)
	if err != nil {
		return err
	}
	d.log.Debug("daemon started", "vpid", o.Identity.Vpid, "parent", welcome.Parent, "pid", os.Getpid())
	// The link is attended to meanwhile, since a feature's helper can take its time.
	d.Attach(parent, welcome)
	if settings.Purpose == wire.Persistent { // Its files must be there by the time the DVM is said to be ready.
		if _, err := d.Advertise(); err != nil {
			d.log.Warn("PMIx tools cannot find this daemon", "error", err)
		}
	}
	d.Report(d.send)

	var end core.End
	select {
	case end = <-d.ending:
	case sig := <-stop:
		d.apply(core.Quit{Err: fmt.Errorf("ended by a signal: %v", sig)})
		end = <-d.ending
	}
	d.log.Debug("daemon ends", "cause", end.Err)
	d.finish(end)
	return end.Err
}
