package sim

import (
	"maps"
	"slices"
	"time"

	daemon0 "github.com/goprte/goprte/internal/node/daemon"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/transport/tree"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/state"
)

// A daemon stands in for package daemon: the same messages and the same tree
// logic, with no processes and no sockets.
type daemon struct {
	world  *World
	host   *Host
	alive  bool
	branch tree.Branch
	// parent is nil while it is an orphan. adoptions counts the parents it has had.
	parent    *link
	adoptions int
	children  map[wire.Vpid]*link
	expected  map[wire.Identity]uint32
	callers   map[uint64]*daemon
	jobs      map[wire.JobID]*job
	tools     map[uint64]*Tool
	serial    uint64
}

func (w *World) newDaemon(h *Host) *daemon {
	d := &daemon{
		world: w, host: h, alive: true, children: map[wire.Vpid]*link{}, expected: map[wire.Identity]uint32{},
		callers: map[uint64]*daemon{}, jobs: map[wire.JobID]*job{}, tools: map[uint64]*Tool{},
	}
	h.daemons, h.Starts = append(h.daemons, d), h.Starts+1
	return d
}

func (d *daemon) vpid() wire.Vpid { return d.branch.Identity.Vpid }

func (d *daemon) report() *wire.Report {
	report := &wire.Report{Topology: d.host.Topology.Encode(), Addresses: []string{d.host.Name}, Features: d.features()}
	if report.Unsurveyed = !d.world.config.Settings.SurveysAtStart(); !report.Unsurveyed {
		report.Devices = d.host.Devices
	}
	return report
}

func (d *daemon) features() features.State {
	s := features.State{Active: slices.Clone(d.host.Active)}
	if conf := d.world.config.Settings.Features.For(d.host.Name); conf != nil {
		for _, f := range conf.Features {
			s.Available = append(s.Available, f.Name)
		}
	}
	return s
}

func (d *daemon) childLinks() (links []*link) {
	for _, vpid := range slices.Sorted(maps.Keys(d.children)) {
		links = append(links, d.children[vpid])
	}
	return links
}

func (d *daemon) links() []*link {
	if d.parent == nil {
		return d.childLinks()
	}
	return append(d.childLinks(), d.parent)
}

// send sends to the controller.
func (d *daemon) send(m wire.Message) {
	w := d.world
	if d == w.self {
		w.after(0, func() { w.apply(state.Received{Message: m}) })
	} else if d.alive {
		up, err := d.branch.Send(m)
		w.check(err)
		d.sendUp(up)
	}
}

func (d *daemon) sendUp(up *wire.Up) {
	if d.parent != nil {
		d.parent.send(upward, up.Lane, up)
	}
}

func (d *daemon) forward(down *wire.Down) {
	for _, hop := range tree.Split(down) {
		if l := d.children[hop.Child]; l != nil {
			l.send(downward, down.Lane, hop.Down)
		}
	}
}

func (d *daemon) fromChild(l *link, up *wire.Up) {
	if !d.alive {
		return
	}
	if d.world.check(l.unpacker.Unpack(up)); d == d.world.self {
		d.world.receive(up)
	} else {
		d.sendUp(up)
	}
}

func (d *daemon) fromParent(l *link, m wire.Message) {
	if !d.alive || d.parent != l {
		return
	}
	switch m := m.(type) {
	case *wire.Down:
		ours, ack := d.branch.Receive(m)
		if ack != nil {
			d.sendUp(ack)
		}
		if d.forward(m); ours {
			d.handle(d.world.decode(m.Body))
		}
	case *wire.Replay:
		d.replay()
	default:
		d.handle(m)
	}
}

func (d *daemon) replay() {
	for _, up := range d.branch.Resume() {
		d.sendUp(up)
	}
	for _, l := range d.childLinks() {
		l.send(downward, wire.Control, &wire.Replay{})
	}
}

func (d *daemon) handle(m wire.Message) {
	switch m := m.(type) {
	case *wire.StartDaemons:
		d.logIn(m)
	case *wire.Abandon:
		maps.DeleteFunc(d.expected, func(_ wire.Identity, launch uint32) bool { return launch == m.Launch })
	case *wire.Admit:
		d.admit(m)
	case *wire.DropChild:
		delete(d.expected, m.Child)
		if l := d.children[m.Child.Vpid]; l != nil && l.id == m.Child {
			delete(d.children, m.Child.Vpid)
			l.send(downward, wire.Control, &wire.Dismiss{})
		}
	case *wire.Dismiss:
		d.exit(false)
	case *wire.Farewell:
		d.exit(true)
	case *wire.Survey:
		d.send(&wire.Devices{Devices: d.host.Devices})
	case *wire.SetFeatures:
		d.setFeatures(m)
	case *wire.ToTool:
		if t := d.tools[m.Tool]; t != nil {
			t.receive(m.Reply)
		}
	default:
		d.handleJob(m)
	}
}

func (d *daemon) exit(farewell bool) {
	if !d.alive {
		return
	}
	d.alive = false
	d.host.daemons = slices.DeleteFunc(slices.Clone(d.host.daemons), func(other *daemon) bool { return other == d })
	for _, l := range d.childLinks() {
		if farewell {
			l.send(downward, wire.Bulk, &wire.Farewell{})
		}
		l.hangUp(downward)
	}
	if d.parent != nil {
		d.parent.hangUp(upward)
	}
	for _, number := range slices.Sorted(maps.Keys(d.callers)) {
		d.callers[number].exit(false)
	}
}

func (d *daemon) childGone(l *link, reason string) {
	if d.alive && d.children[l.id.Vpid] == l {
		delete(d.children, l.id.Vpid)
		d.send(&wire.ChildLost{Child: l.id, Reason: reason})
	}
}

func (d *daemon) parentGone(l *link, silent bool) {
	if !d.alive || d.parent != l {
		return
	}
	w, adoptions := d.world, d.adoptions
	if d.parent = nil; l.parent == w.self {
		d.exit(w.config.Settings.Purpose == wire.OneJob && !silent)
		return
	}
	w.after(LinkTimeout*85/100, func() {
		if d.adoptions == adoptions {
			d.exit(true)
		}
	})
	if !w.config.Settings.Starter.LogsIn() {
		d.dial(w.self, wire.Join{Identity: d.branch.Identity, Node: d.host.Name, Lost: new(l.parent.vpid())})
	}
}

// adopt links a child, which is new or an orphan.
func (d *daemon) adopt(child *daemon, id wire.Identity) {
	l := &link{world: d.world, parent: d, child: child, id: id}
	if old := child.parent; old != nil {
		old.hangUp(upward)
	}
	d.children[id.Vpid], child.parent, child.branch.Identity = l, l, id
	switch child.adoptions++; {
	case !child.alive:
		l.hangUp(upward)
	case child.adoptions == 1:
		child.send(child.report())
	default:
		child.replay()
		child.send(&wire.Rejoined{Parent: d.vpid()})
	}
	if d.host.cut || child.host.cut {
		l.sever()
	}
}

func (d *daemon) logIn(start *wire.StartDaemons) {
	w := d.world
	if !start.Rejoin {
		w.Plans = append(w.Plans, daemon0.PlanOf(start))
	}
	for i, t := range daemon0.PlanOf(start).Targets {
		h, id := w.Host(t.Node), wire.Identity{Vpid: t.Vpid, Incarnation: start.Logins[i].Daemon.Incarnation}
		d.expected[id] = start.Launch
		delay, refusal := w.about(50*time.Millisecond), h.Refusal
		switch {
		case h.cut || d.host.cut:
			delay, refusal = LinkTimeout/2, "connection timed out"
		case h.Shy && d != w.self:
			refusal = "permission denied"
		case !start.Rejoin:
			delay += h.Delay
		}
		w.after(delay, func() {
			if !d.alive || d.expected[id] != start.Launch {
				return
			}
			delete(d.expected, id)
			orphan := slices.IndexFunc(h.daemons, func(other *daemon) bool { return other.branch.Identity == id })
			switch {
			case refusal != "":
				d.send(&wire.LaunchFailed{Launch: start.Launch, Vpids: []wire.Vpid{t.Vpid}, Reason: refusal})
			case !start.Rejoin:
				d.adopt(w.newDaemon(h), id)
			case orphan >= 0:
				d.adopt(h.daemons[orphan], id)
			default:
				d.send(&wire.ChildLost{Child: id, Reason: "its daemon has died"})
			}
		})
	}
}

// launch is a resource manager, which starts daemons in any order.
func (w *World) launch(plan plm.Plan) {
	w.Plans = append(w.Plans, plan)
	for _, t := range plan.Targets {
		h := w.Host(t.Node)
		w.after(w.about(50*time.Millisecond)+h.Delay, func() {
			if h.Refusal != "" {
				w.self.send(&wire.LaunchFailed{Launch: plan.ID, Vpids: []wire.Vpid{t.Vpid}, Reason: h.Refusal})
			} else {
				w.Dial(t.Node, wire.Join{Launch: plan.ID, Node: t.Node, Index: -1})
			}
		})
	}
}

// Dial starts a daemon on a host, which dials the controller and says join.
func (w *World) Dial(host string, join wire.Join) { w.newDaemon(w.Host(host)).dial(w.self, join) }

func (d *daemon) dial(to *daemon, join wire.Join) {
	d.world.after(d.world.about(5*time.Millisecond), func() {
		if to == nil || !to.alive || d.host.cut || to.host.cut {
			d.exit(false)
			return
		}
		to.serial++
		to.callers[to.serial] = d
		to.send(&wire.Knock{Caller: to.serial, Join: join})
	})
}

func (d *daemon) admit(a *wire.Admit) {
	caller := d.callers[a.Caller]
	switch delete(d.callers, a.Caller); {
	case a.Welcome == nil:
		caller.exit(false)
	case a.Welcome.Parent == d.vpid():
		d.adopt(caller, a.Welcome.Identity)
	default:
		var parent *daemon
		for _, other := range d.world.Host(a.Welcome.Addresses[0]).daemons {
			if other.vpid() == a.Welcome.Parent && (other.adoptions > 0 || other == d.world.self) {
				parent = other
			}
		}
		caller.dial(parent, wire.Join{Identity: a.Welcome.Identity, Node: caller.host.Name})
	}
}

func (d *daemon) setFeatures(m *wire.SetFeatures) {
	w, h := d.world, d.host
	w.after(w.about(100*time.Millisecond), func() {
		if !h.Lies {
			h.Active = m.Set
		}
		if !m.Reboot {
			d.send(&wire.FeaturesSet{State: d.features()})
			return
		}
		d.exit(false)
		h.Refusal = "connection refused"
		w.after(5*time.Second, func() { h.Refusal = "" })
	})
}
