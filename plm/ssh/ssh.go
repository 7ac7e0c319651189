// Package ssh starts daemons by logging in to their nodes. The login itself is
// the daemon's link, so only the ssh port need be open, and the executable is
// sent to nodes that lack it.
package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/goprte/goprte/internal/launch/deploy"
	"github.com/goprte/goprte/internal/launch/login"
	"github.com/goprte/goprte/internal/transport/dialback"
	"github.com/goprte/goprte/plm"
)

// DefaultAgent logs in from within this process, and runs ssh, or failing that
// rsh, only where that does not work.
const DefaultAgent = login.DefaultAgent

const defaultConcurrency = 128

// Options are plain data, so that daemons can be sent them and start their own
// children. Except for Agent, a zero value means the default.
type Options struct {
	// Agent is DefaultAgent, or the remote shell to run for every login, with
	// its arguments. " : " separates candidates.
	Agent string
	// Args are further options for ssh or the agent.
	Args []string
	// Concurrency bounds the logins under way at once. The default is 128.
	Concurrency int
	// WaitForHosts is how long to keep trying a host that does not let us in.
	WaitForHosts time.Duration
	// ConnectTimeout bounds one login, and twice that bounds its login scripts.
	// The default is 30 seconds, with the ssh configuration's for the connection.
	ConnectTimeout time.Duration
	// Chdir is the daemon's working directory.
	Chdir string
	// LibraryPath goes at the front of the daemon's LD_LIBRARY_PATH.
	LibraryPath string
	// CacheDir is the folder on the nodes for the executable that we send. The
	// default is ~/.cache/goprte, or failing that one in /tmp or /var/tmp.
	CacheDir string
	// Include and Exclude limit the interfaces, and Ports the ports, at which daemons
	// dial back when the remote shell passes no input.
	Include, Exclude []string
	Ports            string
	// Stderr takes the daemons' standard error, in whole lines. The default is
	// our own.
	Stderr io.Writer `msgpack:"-" json:"-"`
}

type launcher struct {
	*deploy.Launcher
	options Options
	program login.Program
	remote  *deploy.Remote
	turns   chan struct{} // holds a token for each login under way
}

// New returns a login launcher. It reads the ssh configuration afresh for each launch.
func New(d plm.Daemon, o Options) (plm.Launcher, error) {
	if o.Concurrency < 0 || o.WaitForHosts < 0 || o.ConnectTimeout < 0 {
		return nil, errors.New("plm_ssh_num_concurrent, plm_ssh_connect_timeout and --wait-for-hosts cannot be negative")
	}
	program, err := login.ParseProgram(o.Agent, o.Args)
	if err != nil {
		return nil, err
	}
	remote, err := deploy.NewRemote(d, deploy.Settings{
		Chdir: o.Chdir, LibraryPath: o.LibraryPath, CacheDir: o.CacheDir,
		Network: dialback.Network{Include: o.Include, Exclude: o.Exclude, Ports: o.Ports},
	})
	if err != nil {
		return nil, err
	}
	if o.Stderr == nil {
		o.Stderr = os.Stderr
	}
	return &launcher{
		Launcher: deploy.NewLauncher(o.Stderr), options: o, program: program, remote: remote,
		turns: make(chan struct{}, cmp.Or(o.Concurrency, defaultConcurrency)),
	}, nil
}

func (l *launcher) Launch(ctx context.Context, plan plm.Plan, r plm.Reporter) {
	dialer := login.NewDialer(l.program, l.options.ConnectTimeout)
	deadline := time.Now().Add(l.options.WaitForHosts)
	start := func(ctx context.Context, t plm.Target) (*deploy.Link, error) {
		return l.retry(ctx, dialer, t, deadline)
	}
	l.Run(ctx, plan, r, start, dialer.Close)
}

// retry tries t until it lets us in or the deadline passes.
func (l *launcher) retry(
	ctx context.Context, dialer *login.Dialer, t plm.Target, deadline time.Time,
) (*deploy.Link, error) {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		link, err := l.try(ctx, dialer, t)
		// A host that is starting may lack its name, its sshd or the user's key.
		failure, _ := errors.AsType[*deploy.Error](err)
		if l.options.WaitForHosts == 0 || failure == nil || failure.Stage != deploy.Reach && failure.Stage != deploy.Login {
			return link, err
		}
		left := time.Until(deadline)
		if left <= 0 {
			return nil, &deploy.Error{
				Stage:  failure.Stage,
				Reason: fmt.Sprintf("gave up after waiting %v: %s", l.options.WaitForHosts, failure.Reason),
			}
		}
		wait := min(pause, left)
		if failure.Penalised {
			wait = login.RetryAfter // even if that puts the last try after the deadline
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *launcher) try(ctx context.Context, dialer *login.Dialer, t plm.Target) (*deploy.Link, error) {
	select {
	case l.turns <- struct{}{}:
		defer func() { <-l.turns }()
		return l.remote.Start(ctx, dialer, t)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
