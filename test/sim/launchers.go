package sim

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
)

func planOf(order *wire.StartDaemons) plm.Plan {
	plan := plm.Plan{ID: order.Launch}
	for _, l := range order.Logins {
		plan.Targets = append(plan.Targets, plm.Target{Node: l.Node, Vpid: l.Daemon.Vpid})
	}
	return plan
}

// logIn is ssh.
func (d *daemon) logIn(a core.LogIn) {
	w := d.world
	if w.disk != nil {
		w.checkPlan(planOf(a.Order), a.Order.Rejoin)
	}
	if !a.Order.Rejoin {
		w.Plans = append(w.Plans, planOf(a.Order))
	}
	d.logins[a.Login] = true
	for _, target := range a.Order.Logins {
		h := w.Host(target.Node)
		delay := w.about(50 * time.Millisecond)
		refusal := h.Refusal
		switch {
		case h.cut || d.host.cut:
			delay = w.config.Settings.LoginTimeout()
			refusal = "connection timed out"
		case h.Shy && d.id.Vpid != 0:
			refusal = "permission denied"
		case !a.Order.Rejoin:
			delay += h.Delay
		}
		d.after(delay, func() {
			switch {
			case !d.logins[a.Login]:
			case refusal != "" || h.cut || d.host.cut:
				reason := cmp.Or(refusal, "connection lost")
				d.apply(core.LoginFailed{Login: a.Login, Vpids: []wire.Vpid{target.Daemon.Vpid}, Reason: reason})
			default:
				d.apply(core.Connected{Login: a.Login, Vpid: target.Daemon.Vpid, Link: d.runLogin(h).id})
			}
		})
	}
}

// runLogin starts a process on a host, with a link to it. Its first message makes it a
// daemon, or a relay to an orphan.
func (d *daemon) runLogin(h *Host) *socket {
	process := d.world.newDaemon(h)
	near, far := connect(d, process)
	process.awaitFirst(far, func(m wire.Message) {
		switch m := m.(type) {
		case *wire.Welcome:
			process.welcomed(far, m)
		case *wire.Rejoin:
			h.Starts--
			process.relay(far, m.Vpid)
		default:
			process.exit()
		}
	})
	return near
}

// awaitFirst has f take a socket's first message, or nil if none comes in good time.
func (d *daemon) awaitFirst(s *socket, f func(wire.Message)) {
	timeout := d.after(time.Minute, s.ended)
	s.first = func(m wire.Message) {
		timeout.Stop()
		f(m)
	}
}

// relay hands a socket to the daemon of that vpid on this host, and exits.
func (d *daemon) relay(s *socket, vpid wire.Vpid) {
	defer d.exit()
	orphan := d.host.daemon(vpid)
	if orphan == nil {
		return
	}
	delete(d.sockets, s.id)
	orphan.serial++
	s.daemon = orphan
	s.id = core.Link(orphan.serial)
	orphan.sockets[s.id] = s
	orphan.awaitFirst(s, func(m wire.Message) {
		if welcome, ok := m.(*wire.Welcome); ok {
			orphan.welcomed(s, welcome)
		}
	})
}

func (h *Host) daemon(vpid wire.Vpid) *daemon {
	i := slices.IndexFunc(h.daemons, func(d *daemon) bool { return d.core != nil && d.id.Vpid == vpid })
	if i < 0 {
		return nil
	}
	return h.daemons[i]
}

func (d *daemon) welcomed(s *socket, welcome *wire.Welcome) {
	isNew := d.core == nil
	if isNew {
		if !d.supersede(welcome.Epoch) {
			d.exit()
			return
		}
		d.become(welcome.Identity)
	}
	d.apply(core.Welcomed{Link: s.id, Welcome: welcome})
	d.world.checkEpoch(d, s, welcome)
	if isNew {
		d.send(d.report())
	}
}

// supersede ends the daemons that a DVM with a journal had on the host before, and reports whether
// they all made way.
func (d *daemon) supersede(epoch uint32) bool {
	for _, other := range d.host.daemons {
		if d.world.disk == nil || other.core == nil || other.id.Vpid == 0 {
			continue
		}
		if !other.core.YieldsTo(epoch) {
			return false
		}
		if epoch < other.epoch {
			d.world.violated("epoch %d has ended the daemon of epoch %d on %s", epoch, other.epoch, d.host.Name)
		}
		other.exit()
	}
	return true
}

// launch is a resource manager, which starts daemons in any order.
func (w *World) launch(plan plm.Plan) {
	w.Plans = append(w.Plans, plan)
	root := w.self
	for _, t := range plan.Targets {
		h := w.Host(t.Node)
		w.after(w.about(50*time.Millisecond)+h.Delay, func() {
			if h.Refusal != "" {
				root.post(&wire.LaunchFailed{Launch: plan.ID, Vpids: []wire.Vpid{t.Vpid}, Reason: h.Refusal})
			} else {
				w.newDaemon(h).dial(root, wire.Join{Launch: plan.ID, Node: t.Node, Index: -1})
			}
		})
	}
}

// Dial starts a daemon on a host, which dials the controller and says join.
func (w *World) Dial(host string, join wire.Join) { w.newDaemon(w.Host(host)).dial(w.self, join) }

func (d *daemon) dial(to *daemon, join wire.Join) {
	d.after(d.world.about(5*time.Millisecond), func() {
		if to == nil || !to.alive || d.host.cut || to.host.cut {
			d.dialFailed()
			return
		}
		near, far := connect(d, to)
		to.awaitFirst(far, func(m wire.Message) {
			if join, ok := m.(*wire.Join); ok {
				to.apply(core.Dialled{Link: far.id, Join: join})
			}
		})
		d.awaitFirst(near, func(m wire.Message) { d.answered(near, join, m) })
		near.send(wire.Control, &join)
	})
}

func (d *daemon) answered(s *socket, join wire.Join, answer wire.Message) {
	welcome, ok := answer.(*wire.Welcome)
	if !ok {
		s.close()
		d.dialFailed()
		return
	}
	next, referred := core.Referred(join, welcome)
	if !referred {
		d.welcomed(s, welcome)
		return
	}
	s.close()
	d.dial(d.world.Host(welcome.Addresses[0]).daemon(welcome.Parent), next)
}

func (d *daemon) dialFailed() {
	if d.core == nil {
		d.exit()
	} else {
		d.apply(core.RedialFailed{Err: errors.New("refused")})
	}
}
