package daemon

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
)

// A porch is where a daemon's children are before they are linked: in a login
// that it began, or on a connection that they dialled.
type porch struct {
	mu sync.Mutex
	// launcher is made, by newLauncher, when it is first needed.
	newLauncher LauncherMaker
	launcher    plm.Launcher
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

// A LauncherMaker makes the launcher with which a daemon starts its children.
type LauncherMaker func(*wire.Settings, wire.Vpid) (plm.Launcher, error)

// PlanOf returns the plan that a launcher is given for an order.
func PlanOf(start *wire.StartDaemons) plm.Plan {
	plan := plm.Plan{ID: start.Launch}
	for _, l := range start.Logins {
		plan.Targets = append(plan.Targets, plm.Target{Node: l.Node, Vpid: l.Daemon.Vpid, User: l.User, Port: l.Port})
	}
	return plan
}

func (d *Daemon) startDaemons(start *wire.StartDaemons) {
	ctx, cancel := context.WithCancel(d.ctx)
	l := &login{daemon: d, StartDaemons: start, identities: map[wire.Vpid]wire.Identity{}, cancel: cancel}
	p := &d.porch
	p.mu.Lock()
	for _, t := range start.Logins {
		l.identities[t.Daemon.Vpid], p.expected[t.Daemon] = t.Daemon, l
	}
	var err error
	if p.launcher == nil {
		var launcher plm.Launcher
		if launcher, err = p.newLauncher(d.settings, d.id.Vpid); err == nil {
			p.launcher = launcher
		}
	}
	launcher := p.launcher
	p.mu.Unlock()
	if err != nil {
		l.Failed(PlanOf(start).Targets, err)
		return
	}
	launcher.Launch(ctx, PlanOf(start), l)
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
	failed := &wire.LaunchFailed{Launch: l.Launch, Reason: err.Error()}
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
		if l.Launch == launch {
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
