package core

import (
	"maps"
	"slices"

	"github.com/goprte/goprte/internal/transport/wire"
)

// arrivals are a daemon's children before they are linked: in a login that it began, or
// on a link that they dialled.
type arrivals struct {
	logins    map[Login]*login
	lastLogin Login
	// expected has the latest login for each child. An earlier one is not heeded.
	expected map[wire.Identity]Login
	// callers wait for the controller to say where they belong.
	callers map[Link]bool
}

type login struct {
	order *wire.StartDaemons
	// pending has the daemons of which the launcher has not spoken.
	pending map[wire.Vpid]wire.Login
}

func newArrivals() arrivals {
	return arrivals{logins: map[Login]*login{}, expected: map[wire.Identity]Login{}, callers: map[Link]bool{}}
}

func (d *Daemon) startDaemons(order *wire.StartDaemons) {
	if d.phase == ending {
		return
	}
	a := &d.arrivals
	a.lastLogin++
	l := &login{order: order, pending: map[wire.Vpid]wire.Login{}}
	for _, target := range order.Logins {
		l.pending[target.Daemon.Vpid] = target
		a.expected[target.Daemon] = a.lastLogin
	}
	a.logins[a.lastLogin] = l
	d.do(LogIn{a.lastLogin, order})
}

// settle takes a daemon from a login, and reports whether it was still expected. A
// login is cancelled once it has no one to wait for.
func (d *Daemon) settle(id Login, vpid wire.Vpid) (target wire.Login, expected bool) {
	a := &d.arrivals
	l := a.logins[id]
	if l == nil {
		return target, false
	}
	target, pending := l.pending[vpid]
	delete(l.pending, vpid)
	if len(l.pending) == 0 {
		delete(a.logins, id)
		d.do(CancelLogin{id})
	}
	if !pending || a.expected[target.Daemon] != id {
		return target, false
	}
	delete(a.expected, target.Daemon)
	return target, true
}

func (d *Daemon) connected(e Connected) {
	l := d.arrivals.logins[e.Login]
	target, expected := d.settle(e.Login, e.Vpid)
	if !expected {
		d.do(Close{e.Link})
		return
	}
	if l.order.Rejoin {
		d.do(Send{e.Link, wire.Control, &wire.Rejoin{DVM: d.settings.DVM, Vpid: e.Vpid}})
	}
	us := d.branch.Identity.Vpid
	d.adopt(e.Link, &wire.Welcome{Identity: target.Daemon, Node: target.Node, Parent: us, Settings: d.settings})
}

func (d *Daemon) loginFailed(e LoginFailed) {
	l := d.arrivals.logins[e.Login]
	var failed []wire.Vpid
	for _, vpid := range e.Vpids {
		if _, expected := d.settle(e.Login, vpid); expected {
			failed = append(failed, vpid)
		}
	}
	if failed != nil {
		d.send(&wire.LaunchFailed{Launch: l.order.Launch, Vpids: failed, Reason: e.Reason})
	}
}

// cancelLogins gives up the logins that pass the test.
func (d *Daemon) cancelLogins(unwanted func(*login) bool) {
	for _, id := range slices.Sorted(maps.Keys(d.arrivals.logins)) {
		if l := d.arrivals.logins[id]; unwanted(l) {
			for vpid := range l.pending {
				d.settle(id, vpid)
			}
		}
	}
}

func (d *Daemon) abandon(launch uint32) {
	d.cancelLogins(func(l *login) bool { return l.order.Launch == launch })
}

func (d *Daemon) dialled(l Link, join *wire.Join) {
	if d.phase == ending {
		d.do(Close{l})
		return
	}
	d.arrivals.callers[l] = true
	d.send(&wire.JoinRequest{Caller: uint64(l), Join: *join})
}

func (d *Daemon) admit(a *wire.Admit) {
	caller := Link(a.Caller)
	if !d.arrivals.callers[caller] {
		return
	}
	delete(d.arrivals.callers, caller)
	switch {
	case a.Welcome == nil:
		d.dismiss(caller, a.Refusal)
	case a.Welcome.Parent == d.branch.Identity.Vpid:
		d.adopt(caller, a.Welcome)
	default:
		d.do(Send{caller, wire.Control, a.Welcome})
		d.do(Close{caller})
	}
}

// adopt makes l the link to a child, and welcomes it.
func (d *Daemon) adopt(l Link, welcome *wire.Welcome) {
	if d.epoch != 0 {
		welcome = new(*welcome)
		welcome.Epoch = d.epoch
	}
	child := &peer{link: l, id: welcome.Identity}
	d.link(child, d.children[child.id.Vpid])
	d.children[child.id.Vpid] = child
	d.do(Send{l, wire.Control, welcome})
}

func (d *Daemon) dismiss(l Link, reason string) {
	d.do(Send{l, wire.Control, &wire.Dismiss{Reason: reason}})
	d.do(Close{l})
}

func (d *Daemon) dropChild(id wire.Identity) {
	d.settle(d.arrivals.expected[id], id.Vpid)
	child := d.children[id.Vpid]
	if child == nil || child.id != id || d.phase == ending {
		return
	}
	delete(d.children, id.Vpid)
	delete(d.peers, child.link)
	d.dismiss(child.link, "")
}

// turnAway ends the waits of all that are not linked yet.
func (d *Daemon) turnAway() {
	d.cancelLogins(func(*login) bool { return true })
	for _, caller := range slices.Sorted(maps.Keys(d.arrivals.callers)) {
		d.do(Close{caller})
	}
	clear(d.arrivals.callers)
}
