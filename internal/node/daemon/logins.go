package daemon

import (
	"context"
	"io"
	"sync"

	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
)

// A LauncherMaker makes the launcher with which a daemon starts its children.
type LauncherMaker func(*wire.Settings, wire.Vpid) (plm.Launcher, error)

// logins are the launches by which a daemon reaches its children's nodes.
type logins struct {
	mu sync.Mutex
	// launcher is made when it is first needed.
	launcher plm.Launcher
	cancels  map[core.Login]context.CancelFunc
}

func (d *Daemon) logIn(a core.LogIn) {
	plan := plm.Plan{ID: a.Order.Launch}
	for _, l := range a.Order.Logins {
		plan.Targets = append(plan.Targets, plm.Target{Node: l.Node, Vpid: l.Daemon.Vpid, User: l.User, Port: l.Port})
	}
	reporter := loginReporter{d, a.Login}
	if !d.options.Settings.Starter.LogsIn() {
		ctx := d.logins.context(d.ctx, a.Login)
		for i, orphan := range a.Order.Logins {
			go d.dialOrphan(ctx, orphan.Addresses, plan.Targets[i], reporter)
		}
		return
	}
	launcher, err := d.logins.open(&d.options)
	if err != nil {
		reporter.Failed(plan.Targets, err)
		return
	}
	launcher.Launch(d.logins.context(d.ctx, a.Login), plan, reporter)
}

func (l *logins) open(o *Options) (plm.Launcher, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.launcher != nil {
		return l.launcher, nil
	}
	launcher, err := o.NewLauncher(o.Settings, o.Identity.Vpid)
	if err != nil {
		return nil, err
	}
	l.launcher = launcher
	return launcher, nil
}

// context returns one that ends when the login is cancelled.
func (l *logins) context(parent context.Context, id core.Login) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := context.WithCancel(parent)
	if l.cancels == nil {
		l.cancels = map[core.Login]context.CancelFunc{}
	}
	l.cancels[id] = cancel
	return ctx
}

func (l *logins) cancel(id core.Login) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cancel := l.cancels[id]; cancel != nil {
		cancel()
		delete(l.cancels, id)
	}
}

// close waits for the launcher's commands to end.
func (l *logins) close() {
	l.mu.Lock()
	launcher := l.launcher
	l.mu.Unlock()
	if launcher != nil {
		launcher.Close()
	}
}

// A loginReporter is the plm.Reporter of one login.
type loginReporter struct {
	daemon *Daemon
	login  core.Login
}

func (r loginReporter) Connected(t plm.Target, stream io.ReadWriteCloser) {
	d := r.daemon
	child := link.New(stream)
	id := d.register(child)
	d.apply(core.Connected{Login: r.login, Vpid: t.Vpid, Link: id})
	go d.read(id, child, d.apply)
}

func (r loginReporter) Failed(targets []plm.Target, err error) {
	failed := core.LoginFailed{Login: r.login, Reason: err.Error()}
	for _, t := range targets {
		failed.Vpids = append(failed.Vpids, t.Vpid)
	}
	r.daemon.apply(failed)
}
