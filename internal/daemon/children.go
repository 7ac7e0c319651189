package daemon

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/link"
	"github.com/goprte/goprte/internal/role"
	"github.com/goprte/goprte/internal/wire"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/plm/local"
	"github.com/goprte/goprte/plm/ssh"
)

// A porch is where a daemon's children are before they are linked: in a login
// that it began, or on a connection that they dialled.
type porch struct {
	mu sync.Mutex
	// launcher is made when it is first needed.
	launcher plm.Launcher
	// expected maps the children that are being logged in to to their logins.
	expected map[wire.Identity]*login
	// callers wait for the controller to say where they belong.
	callers    map[uint64]*link.Link
	lastCaller uint64
}

// A login is one StartDaemons. It is the plm.Reporter of its plan.
type login struct {
	daemon *Daemon
	*wire.StartDaemons
	identities map[wire.Vpid]wire.Identity
	cancel     context.CancelFunc
}

// Describe returns what a launcher is to run on a node, in the given role.
func Describe(kind string, agent []string) (plm.Daemon, error) {
	executable, err := os.Executable()
	// Where a login finds or sends our own executable, only that very one will do.
	version := build.ID()
	if agent != nil || kind != role.Login {
		version = wire.Source()
	}
	return plm.Daemon{Executable: executable, Command: agent, Args: []string{role.Flag, kind, version}}, err
}

func (d *Daemon) loginLauncher() (plm.Launcher, error) {
	spec, err := Describe(role.Login, d.settings.LaunchAgent)
	if err != nil || d.settings.Login == "local" {
		return local.New(spec), err
	}
	var options ssh.Options
	if err := msgpack.Unmarshal(d.settings.SSH, &options); err != nil {
		return nil, err
	}
	if d.id.Vpid != 0 {
		// The controller has more ways in and more patience, so hand back early.
		options.WaitForHosts = 0
		if options.ConnectTimeout == 0 {
			options.ConnectTimeout = d.settings.LinkTimeout / 2
		}
	}
	return ssh.New(spec, options)
}

func (d *Daemon) startDaemons(start *wire.StartDaemons) {
	ctx, cancel := context.WithCancel(d.ctx)
	l := &login{daemon: d, StartDaemons: start, identities: map[wire.Vpid]wire.Identity{}, cancel: cancel}
	p := &d.porch
	p.mu.Lock()
	for i, t := range start.Plan.Targets {
		id := wire.Identity{Vpid: t.Vpid, Incarnation: start.Incarnations[i]}
		l.identities[t.Vpid], p.expected[id] = id, l
	}
	var err error
	if p.launcher == nil {
		var launcher plm.Launcher
		if launcher, err = d.loginLauncher(); err == nil {
			p.launcher = launcher
		}
	}
	launcher := p.launcher
	p.mu.Unlock()
	if err != nil {
		l.Failed(start.Plan.Targets, err)
		return
	}
	launcher.Launch(ctx, start.Plan, l)
}

// arrived reports whether a target is still expected, and expects it no more. A
// login is cancelled once it has no one to wait for.
func (l *login) arrived(vpid wire.Vpid) (wire.Identity, bool) {
	p := &l.daemon.porch
	p.mu.Lock()
	defer p.mu.Unlock()
	id, pending := l.identities[vpid]
	if delete(l.identities, vpid); len(l.identities) == 0 {
		l.cancel()
	}
	if !pending || p.expected[id] != l {
		return id, false
	}
	delete(p.expected, id)
	return id, true
}

// Connected implements plm.Reporter.
func (l *login) Connected(t plm.Target, stream io.ReadWriteCloser) {
	d, child := l.daemon, link.New(stream)
	id, wanted := l.arrived(t.Vpid)
	if !wanted {
		child.Close()
		return
	}
	if l.Rejoin {
		child.Send(&wire.Rejoin{DVM: d.settings.DVM, Vpid: t.Vpid})
	}
	d.mesh.adopt(child, &wire.Welcome{Identity: id, Node: t.Node, Parent: d.id.Vpid, Settings: d.settings})
}

// Failed implements plm.Reporter.
func (l *login) Failed(targets []plm.Target, err error) {
	failed := &wire.LaunchFailed{Launch: l.Plan.ID, Reason: err.Error()}
	for _, t := range targets {
		if _, wanted := l.arrived(t.Vpid); wanted {
			failed.Vpids = append(failed.Vpids, t.Vpid)
		}
	}
	if failed.Vpids != nil {
		l.daemon.mesh.send(failed)
	}
}

func (d *Daemon) abandon(launch uint32) {
	p := &d.porch
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, l := range p.expected {
		if l.Plan.ID == launch {
			l.cancel()
			delete(p.expected, id)
		}
	}
}

func (d *Daemon) dropChild(id wire.Identity) {
	d.porch.mu.Lock()
	l := d.porch.expected[id]
	d.porch.mu.Unlock()
	if l != nil {
		l.arrived(id.Vpid)
	}
	if child := d.mesh.disown(id, nil); child != nil {
		child.Send(&wire.Dismiss{})
		child.Close()
	}
}

// firstWordLimit bounds the wait for the first message on a new connection.
const firstWordLimit = time.Minute

// firstWord returns the first message of a link, or closes it.
func firstWord(l *link.Link, limit time.Duration) (wire.Message, error) {
	timeout := time.AfterFunc(limit, func() { _ = l.Abort(fmt.Errorf("%w for %v", errSilent, limit)) })
	defer timeout.Stop()
	return l.Recv()
}

// answer takes a connection that another daemon of this DVM has dialled.
func (d *Daemon) answer(conn net.Conn) {
	l := link.New(conn)
	message, _ := firstWord(l, firstWordLimit) // One that dialled two addresses drops one.
	join, isJoin := message.(*wire.Join)
	if !isJoin {
		l.Close()
		return
	}
	if join.Build != wire.Source() {
		refuse(l, "it is another build of goprte than the controller, which is "+build.Version())
		return
	}
	p := &d.porch
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastCaller++
	p.callers[p.lastCaller] = l
	d.mesh.send(&wire.Knock{Caller: p.lastCaller, Join: *join})
}

func refuse(l *link.Link, reason string) {
	l.Send(&wire.Dismiss{Reason: reason})
	l.Close()
}

func (d *Daemon) admit(a *wire.Admit) {
	d.porch.mu.Lock()
	l := d.porch.callers[a.Caller]
	delete(d.porch.callers, a.Caller)
	d.porch.mu.Unlock()
	switch {
	case l == nil:
	case a.Welcome == nil:
		refuse(l, a.Refusal)
	case a.Welcome.Parent == d.id.Vpid:
		d.mesh.adopt(l, a.Welcome)
	default:
		l.Send(a.Welcome)
		l.Close()
	}
}

// close turns the callers away and, if the children have ended, waits for the
// launcher's commands. Orphans must be left running.
func (p *porch) close(childrenEnded bool) {
	p.mu.Lock()
	for _, l := range p.callers {
		l.Close()
	}
	launcher := p.launcher
	p.mu.Unlock()
	if launcher != nil && childrenEnded {
		launcher.Close()
	}
}
