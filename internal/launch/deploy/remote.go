// Package deploy gets a daemon running over a login, and sends the executable if the node lacks it.
//
// It runs a script through package login that finds this build on the node or installs
// it there, sees past what login scripts print, and says why when it fails. It also
// holds what the ssh and local launchers have in common.
package deploy

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/launch/login"
	"github.com/goprte/goprte/internal/transport/dialback"
	"github.com/goprte/goprte/plm"
)

const (
	// unverifiedTimeout is how long an unverified executable has to greet. It might be
	// some other program, and never do so.
	unverifiedTimeout = 10 * time.Second
	// inputTimeout is how long a line has to reach the script. A remote shell may
	// neither pass its input on nor close it.
	inputTimeout = 10 * time.Second
	// firstTransferWait is how long nodes wait for the first transfer.
	firstTransferWait = 5 * time.Second

	installRemedy = "install goprte on the node and name it with --prefix or --launch-agent."
)

// Settings shape the daemon's surroundings on the node. Each may be empty.
type Settings struct {
	Chdir, LibraryPath, CacheDir string
	// Network is where daemons dial back, if they must.
	Network dialback.Network
}

// A Remote starts one kind of daemon on other hosts.
type Remote struct {
	Settings
	daemon     plm.Daemon
	executable func() (*executable, error)
	listener   *dialback.Listener

	// The first node to lack the executable leads. The others look only after
	// it has its copy, since they may well share its cache.
	led        atomic.Bool
	leaderDone chan struct{}
}

// NewRemote returns a Remote for d.
func NewRemote(d plm.Daemon, s Settings) (*Remote, error) {
	for _, word := range slices.Concat(d.Command, d.Args, []string{s.Chdir, s.LibraryPath, s.CacheDir}) {
		if strings.ContainsAny(word, "\n\x00") {
			return nil, fmt.Errorf("%q cannot pass through a login shell: it holds a newline or NUL", word)
		}
	}
	return &Remote{
		Settings: s, daemon: d, executable: sync.OnceValues(readExecutable),
		listener: &dialback.Listener{Network: s.Network}, leaderDone: make(chan struct{}),
	}, nil
}

// Start starts the daemon on t. Its errors are of type *Error.
func (r *Remote) Start(ctx context.Context, dialer *login.Dialer, t plm.Target) (*Link, error) {
	link, err := r.attempt(ctx, dialer, t, method{})
	switch {
	case err == nil || ctx.Err() != nil:
	case err.suspect:
		link, err = r.attempt(ctx, dialer, t, method{verify: true})
	case err.noInput:
		link, err = r.startWithoutInput(ctx, dialer, t)
	}
	if err != nil {
		return nil, err
	}
	return link, nil
}

// A method is how an attempt goes about it.
type method struct {
	verify bool           // take no executable on trust
	call   *dialback.Call // if set, the session has no input and the daemon dials back
}

// attempt makes one login, and answers the script until the daemon greets.
func (r *Remote) attempt(ctx context.Context, dialer *login.Dialer, t plm.Target, m method) (*Link, *Error) {
	errOut := new(stderr)
	command := func(byProgram bool) string { return r.command(m, byProgram) }
	session, err := dialer.Start(ctx, t, command, errOut)
	if err != nil {
		return nil, loginError(err.Error())
	}
	// Login scripts may be slow, and a program has its own login still to do.
	hs := newHandshake(ctx, session, errOut, 2*dialer.Timeout(t))
	stage := Login
	source := ""
	for last := ""; ; {
		verb, argument := hs.next()
		switch verb {
		case greeted:
			if m.call != nil {
				return accept(ctx, hs, m.call)
			}
			return hs.link(), nil
		case ended:
			return nil, r.explain(stage, source, last, hs.abandon())
		case announced:
			if m.call != nil {
				m.call.Expect(argument)
			}
		case verbAsk:
			_ = hs.send(strings.NewReader("\n")) // only the reader could fail it
			hs.allow(inputTimeout)
		case verbHello:
			stage = Start
		case verbNoDirectory:
			stage = Directory
		case verbNoCache:
			stage = Cache
		case verbRun:
			if source = argument; source == sourceFound {
				hs.allow(unverifiedTimeout)
			}
		case verbNoExecutable, verbSend:
			if m.call != nil {
				hs.kill()
				return nil, notSent("the node lacks " + r.daemon.Executable)
			}
			if verb == verbNoExecutable && sameMachine(argument) && r.lead(ctx) {
				defer close(r.leaderDone)
			}
			if err := r.supply(hs, verb, argument, m.verify); err != nil {
				hs.kill()
				return nil, err
			}
		}
		last = verb
	}
}

// lead reports whether the caller is the leader, and if not waits for it.
func (r *Remote) lead(ctx context.Context) bool {
	if !r.led.Swap(true) {
		return true
	}
	select {
	case <-r.leaderDone:
	case <-time.After(firstTransferWait):
	case <-ctx.Done():
	}
	return false
}

// supply sends the installer or the executable, whichever the node asked for.
func (r *Remote) supply(hs *handshake, verb, machine string, verify bool) *Error {
	if verb == verbNoExecutable && !sameMachine(machine) {
		return &Error{
			Stage:  Architecture,
			Reason: fmt.Sprintf("the node is %s, and cannot run this build for %s/%s", machine, runtime.GOOS, runtime.GOARCH),
			Remedy: "Start from a host of the same kind, or " + installRemedy,
		}
	}
	exe, err := r.executable()
	if err == nil && verb == verbNoExecutable {
		err = hs.send(strings.NewReader(r.installer(exe, verify)))
	} else if err == nil {
		err = hs.send(io.NewSectionReader(exe.file, 0, exe.size))
	}
	if err != nil {
		return &Error{
			Stage:  Cache,
			Reason: "cannot read our own executable to send it: " + err.Error(),
			Remedy: "Make it readable, or " + installRemedy,
		}
	}
	return nil
}

// sameMachine judges the output of "uname -sm". When in doubt, we try.
func sameMachine(uname string) bool {
	system, machine, told := strings.Cut(uname, " ")
	switch {
	case !told:
		return true
	case system != "Linux":
		return false
	case runtime.GOARCH == "amd64":
		return machine == "x86_64"
	case runtime.GOARCH == "arm64":
		return machine == "aarch64" || machine == "arm64"
	}
	return true
}

// explain says why a session ended at stage, perhaps while running source. last is the
// last thing that it said.
func (r *Remote) explain(stage Stage, source, last string, end sessionEnd) *Error {
	e := &Error{Stage: stage, Reason: end.describe("the daemon"), suspect: source == sourceFound}
	switch {
	case last == verbAsk:
		e.Reason = end.describe("the login")
		e.noInput = true
	case last == announced:
		return notDialled(e.Reason)
	case stage == Login && end.silentFor == 0 && end.status == login.StatusConnectionFailed && end.output != "":
		return loginError(end.output)
	case stage == Login:
		e.Reason = end.describe("the login")
		e.Remedy = "Check that \"ssh HOST true\" works, and that no login script there exits or waits for input."
	case stage == Directory:
		e.Reason = "cannot enter " + r.Chdir + end.quote()
		e.Remedy = "Make that folder on the node, or change plm_ssh_chdir."
	case stage == Cache:
		e.Reason = "there is no place to put the daemon" + end.quote()
		e.Remedy = "Name a folder of your own with --prtemca plm_ssh_cache_dir DIR, or " + installRemedy
	case source == "":
		e.Reason = end.describe("the transfer of the daemon")
	case source == sourceNamed:
		e.Reason = end.describe(r.daemon.Command[0])
		e.Remedy = "Install this build of goprte there, or leave out --prefix and --launch-agent to have it sent."
	case end.status == api.StatusNotExecutable, end.status == api.StatusNotFound, strings.Contains(end.output, "GLIBC_"):
		e.Stage = Architecture
		e.Reason = "the node cannot run this build" + end.quote()
		e.Remedy = "Build goprte with CGO_ENABLED=0, which needs no library, or " + installRemedy
	}
	return e
}
