package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/controller/loop"
	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A daemon is a pretended process around the real core and the real store. It takes
// the place of package daemon, and decides nothing.
type daemon struct {
	world *World
	host  *Host
	alive bool
	// resumes is when it goes on, if it is suspended, and backlog what it then finds.
	resumes time.Time
	backlog []func()

	// prte is set for vpid 0 of a DVM with a journal, and controller for the process of that name.
	prte       *prte
	controller *controller
	// epoch is the highest that it has obeyed.
	epoch uint32

	// These are set once it has been welcomed.
	id    wire.Identity
	core  *core.Daemon
	store *store.Node
	// alarm gives the core a Tick.
	alarm *appointment

	sockets map[core.Link]*socket
	logins  map[core.Login]bool
	jobs    map[wire.JobID]*job
	tools   map[uint64]*Tool
	// serial numbers its sockets and tools.
	serial uint64
}

func (w *World) newDaemon(h *Host) *daemon {
	d := &daemon{
		world: w, host: h, alive: true, sockets: map[core.Link]*socket{}, logins: map[core.Login]bool{},
		jobs: map[wire.JobID]*job{}, tools: map[uint64]*Tool{},
	}
	h.daemons = append(h.daemons, d)
	h.Starts++
	return d
}

func (d *daemon) become(id wire.Identity) {
	d.id = id
	d.core = core.New(id, d.host.Name, d.world.config.Settings)
	d.store = store.New(store.Config{
		Vpid: id.Vpid, Clock: processClock{d}, Send: d.send, Broadcast: d.world.config.Settings.Broadcast,
	})
}

// after has the process do something later, if it lives until then.
func (d *daemon) after(delay time.Duration, f func()) *appointment {
	return d.world.after(delay, func() { d.run(f) })
}

func (d *daemon) run(f func()) {
	switch {
	case !d.alive:
	case d.suspended() || len(d.backlog) > 0:
		d.postpone(f)
	default:
		f()
	}
}

func (d *daemon) suspended() bool { return d.world.Now.Before(d.resumes) }

func (d *daemon) postpone(f func()) {
	d.backlog = append(d.backlog, f)
	if len(d.backlog) > 1 {
		return
	}
	d.world.at(d.resumes, func() {
		for i := 0; i < len(d.backlog) && d.alive; i++ {
			d.backlog[i]()
		}
		d.backlog = nil
	})
}

// send sends to the controller.
func (d *daemon) send(m wire.Message) { d.apply(core.FromNode{Message: m}) }

func (d *daemon) apply(event core.Event) {
	if !d.alive {
		return
	}
	if d.controller != nil {
		d.controller.receive(event)
		return
	}
	var rest []core.Action
	for _, action := range d.core.Apply(d.world.Now, event) {
		if !d.transmit(action) {
			rest = append(rest, action)
		}
	}
	if due := d.core.Deadline(); !due.IsZero() && (d.alarm == nil || !d.alarm.at.Equal(due)) {
		if d.alarm != nil {
			d.alarm.Stop()
		}
		d.alarm = d.after(due.Sub(d.world.Now), d.tick)
	}
	for _, action := range rest {
		d.do(action)
	}
}

func (d *daemon) tick() {
	health := map[core.Link]core.Health{}
	for id, s := range d.sockets {
		health[id] = s.health()
	}
	d.apply(core.Tick{Health: health})
	d.world.checkLinks(d)
}

// transmit carries out an action if it is one that must keep its order.
func (d *daemon) transmit(action core.Action) bool {
	switch a := action.(type) {
	case core.ToController:
		d.world.post(a.Message)
	case core.Send:
		if s := d.sockets[a.Link]; s != nil {
			s.send(a.Lane, a.Message)
		}
	case core.Close:
		if s := d.sockets[a.Link]; s != nil {
			s.close()
		}
	case core.Abort:
		if s := d.sockets[a.Link]; s != nil {
			d.world.checkAbort(s, a.Err)
			s.close()
		}
	default:
		return false
	}
	return true
}

func (d *daemon) do(action core.Action) {
	switch a := action.(type) {
	case core.Decode:
		d.apply(core.FromController{Message: d.world.decode(a.Body)})
	case core.ToNode:
		d.deliver(a.Message)
	case core.LogIn:
		d.logIn(a)
	case core.CancelLogin:
		delete(d.logins, a.Login)
	case core.Redial:
		d.dial(d.world.self, a.Join)
	case core.End:
		d.exit()
	}
}

// exit ends the process, and with it its ranks and its links.
func (d *daemon) exit() {
	if !d.alive {
		return
	}
	d.alive = false
	d.host.daemons = slices.DeleteFunc(slices.Clone(d.host.daemons), func(other *daemon) bool { return other == d })
	if d.prte != nil {
		d.prte.controller.exit()
	}
	for _, id := range slices.Sorted(maps.Keys(d.sockets)) {
		d.sockets[id].close()
	}
}

func (d *daemon) deliver(message wire.Message) {
	switch m := message.(type) {
	case *wire.Errand:
		d.prte.runErrand(loop.Unwrap(m))
	case *wire.AskLoad:
		d.send(&wire.NodeLoad{Question: m.Question})
	case *wire.Survey:
		d.send(&wire.Devices{Devices: d.host.Devices, Memory: d.host.Memory})
	case *wire.SetFeatures:
		d.setFeatures(m)
	case *wire.ToTool:
		if t := d.tools[m.Tool]; t != nil {
			t.receive(m.Reply)
		}
	case *wire.Launch:
		d.start(m)
	case wire.ExchangeMessage:
		d.store.Deliver(m)
	default:
		d.deliverToJob(m)
	}
}

func (d *daemon) report() *wire.Report {
	report := &wire.Report{Topology: d.host.Topology.Encode(), Addresses: []string{d.host.Name}, Features: d.features()}
	report.Unsurveyed = !d.world.config.Settings.SurveysAtStart()
	if !report.Unsurveyed {
		report.Devices = d.host.Devices
		report.Memory = d.host.Memory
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

func (d *daemon) setFeatures(m *wire.SetFeatures) {
	w, h := d.world, d.host
	d.after(w.about(100*time.Millisecond), func() {
		if !h.Lies {
			h.Active = m.Set
		}
		if !m.Reboot {
			d.send(&wire.FeaturesSet{State: d.features()})
			return
		}
		d.exit()
		h.Refusal = "connection refused"
		w.after(5*time.Second, func() { h.Refusal = "" })
	})
}
