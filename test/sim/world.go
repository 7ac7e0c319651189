// Package sim runs the real state machine and the real tree logic in a virtual
// world: a clock, a network, and daemons that only pretend to run ranks.
// Everything follows from a seed, so a run can be replayed exactly.
//
// The world checks the DVM's invariants as it goes. The stories in package
// state's tests steer it by hand, and Chaos steers it at random.
package sim

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/tree"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/ras"
	"github.com/goprte/goprte/state"
)

// LinkTimeout is how long a virtual link may be silent.
const LinkTimeout = 10 * time.Second

// A World is one DVM and all around it.
type World struct {
	Now time.Time
	// Violations lists the invariants that were broken. The first stops the world.
	Violations []string
	// Plans lists every plan that started daemons, and Log the controller's lines.
	Plans []plm.Plan
	Log   []string
	// Released lists the nodes given back to the resource manager.
	Released []string
	// Ended is set once the DVM has, with Failure if it could not form.
	Ended   bool
	Failure *api.Error
	Cost    Cost
	// Trace, if set, is told of each event that the controller gets.
	Trace func(string)

	random  *rand.Rand
	config  state.Config
	machine *state.Machine
	root    tree.Root
	self    *daemon
	hosts   map[string]*Host
	agenda  agenda
	due     time.Time
	// decoded lets thousands of daemons share the work of reading one message.
	decoded map[*byte]wire.Message
	granted int
	audit
}

// Cost is what the controller has had to do.
type Cost struct {
	// Messages and Bytes count what crossed its own links, both ways.
	Messages, Bytes int
	// Time is spent in the state machine and at the root of the tree.
	Time time.Duration
}

// Options describe a World.
type Options struct {
	Seed uint64
	// Config needs only its Nodes. With Callback, daemons dial in.
	Config   state.Config
	Callback bool
	// Measure counts Cost, and leaves out the checks whose own cost grows with the DVM.
	Measure bool
}

// New returns a world whose DVM begins to form when it is first run.
func New(o Options) *World {
	c := o.Config
	w := &World{
		Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), random: rand.New(rand.NewPCG(o.Seed, 1)),
		hosts: map[string]*Host{}, decoded: map[*byte]wire.Message{}, audit: newAudit(o.Measure),
	}
	settings := wire.Settings{}
	if c.Settings != nil {
		settings = *c.Settings
	}
	if settings.DVM, settings.LinkTimeout = "dvm", LinkTimeout; !o.Callback {
		settings.Starter = wire.BySSH
	}
	c.Settings, c.Status, c.LocalNames, c.LaunchTimeout = &settings, api.Status{Name: "dvm", Started: w.Now}, []string{"head"}, time.Minute
	if c.Radix == 0 {
		c.Radix = 64
	}
	w.config, w.machine = c, state.New(c)
	w.self = w.newDaemon(w.Host("head"))
	w.after(0, func() { w.apply(state.Start{Report: w.self.report()}) })
	return w
}

// Nodes returns a pool of the named nodes, each with that many slots.
func Nodes(slots int, names ...string) []ras.Node {
	nodes := make([]ras.Node, len(names))
	for i, name := range names {
		nodes[i].Name, nodes[i].Slots, nodes[i].Local = name, slots, name == "head"
	}
	return nodes
}

// A Host is a machine. Its exported fields may be changed at any time.
type Host struct {
	Name     string
	Topology *topo.Topology
	Devices  []topo.Device
	// Refusal is why no daemon can start on it. With Shy, only the controller's
	// logins succeed.
	Refusal string
	Shy     bool
	// Delay is added to the time that its daemon takes to start.
	Delay time.Duration
	// Active are its features. With Lies, setting one does nothing.
	Active []string
	Lies   bool
	// Starts counts the daemons that were started on it.
	Starts int

	cut     bool
	daemons []*daemon
}

var fourCores = topo.Flat(4)

// Host returns the named machine, which exists from then on.
func (w *World) Host(name string) *Host {
	if w.hosts[name] == nil {
		w.hosts[name] = &Host{Name: name, Topology: fourCores}
	}
	return w.hosts[name]
}

// Running reports whether a daemon runs on the host.
func (h *Host) Running() bool { return len(h.daemons) > 0 }

// Crash kills a host's daemons. Their peers learn of it at once.
func (w *World) Crash(name string) {
	for _, d := range w.Host(name).daemons {
		d.exit(false)
	}
}

// Cut silently drops all of a host's traffic, until Mend. The links that it had
// never recover.
func (w *World) Cut(name string) {
	h := w.Host(name)
	h.cut = true
	for _, d := range h.daemons {
		for _, l := range d.links() {
			l.sever()
		}
	}
}

// Mend undoes Cut.
func (w *World) Mend(name string) { w.Host(name).cut = false }

// Shutdown asks the DVM to end.
func (w *World) Shutdown() { w.after(0, func() { w.apply(state.Shutdown{}) }) }

// Run lets that much time pass.
func (w *World) Run(d time.Duration) {
	end := w.Now.Add(d)
	for w.Violations == nil && len(w.agenda.items) > 0 && !w.agenda.items[0].at.After(end) {
		next := heap.Pop(&w.agenda).(appointment)
		w.Now = next.at
		next.f()
	}
	w.Now = end
}

// Settle lets a second pass, which is time for all that is not meant to be slow.
func (w *World) Settle() { w.Run(time.Second) }

func (w *World) after(d time.Duration, f func()) { w.at(w.Now.Add(d), f) }

func (w *World) at(t time.Time, f func()) {
	w.agenda.serial++
	heap.Push(&w.agenda, appointment{t, w.agenda.serial, f})
}

// about returns a random time up to limit.
func (w *World) about(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit)))
}

// timed adds what f takes to the controller's cost.
func (w *World) timed(f func()) {
	if !w.measure {
		f()
		return
	}
	start := time.Now()
	f()
	w.Cost.Time += time.Since(start)
}

// apply is the controller's loop, as package controller has it.
func (w *World) apply(e state.Event) {
	if w.Ended {
		return
	}
	if w.Trace != nil {
		w.Trace(w.describe(e))
	}
	var actions []state.Action
	w.timed(func() { actions = w.machine.Apply(w.Now, e) })
	for _, a := range actions {
		if w.checkAction(a); w.Violations != nil {
			return
		}
		w.do(a)
	}
	if !w.Ended && len(actions) > 0 {
		w.checkState(e)
	}
	if due := w.machine.Deadline(); !due.IsZero() && (w.due.IsZero() || due.Before(w.due)) {
		w.due = due
		w.after(max(0, due.Sub(w.Now)), func() {
			if w.due.Equal(due) {
				w.due = time.Time{}
				w.apply(state.Tick{})
			}
		})
	}
}

func (w *World) describe(e state.Event) string {
	var what any = e
	from := wire.Vpid(0)
	if r, ok := e.(state.Received); ok {
		what, from = r.Message, r.From
	}
	if t, ok := what.(*wire.FromTool); ok {
		what = t.Message.Message
	}
	if c, ok := what.(*wire.Call); ok {
		what = c.Request.Message
	}
	return fmt.Sprintf("%s from %d: %T %+v", w.Now.Format("04:05.000000"), from, what, what)
}

func (w *World) do(action state.Action) {
	switch a := action.(type) {
	case state.Send:
		var down *wire.Down
		var err error
		w.timed(func() { down, err = w.root.Send(a.To, a.Message) })
		if w.check(err); down != nil {
			w.self.forward(down)
		}
		for _, vpid := range a.To {
			if vpid == 0 {
				w.self.handle(a.Message)
			}
		}
	case state.Route:
		w.root.Route(a.Daemon, a.Parent)
	case state.Forget:
		w.root.Forget(a.Vpid)
	case state.Launch:
		w.launch(a.Plan)
	case state.AcquireNodes:
		w.granted++
		allocation := &ras.Allocation{ID: fmt.Sprint("job", w.granted)}
		for i := range a.Count {
			allocation.Nodes = append(allocation.Nodes, ras.Grant{Name: fmt.Sprintf("more%d-%d", w.granted, i), Slots: 2})
		}
		w.after(w.about(100*time.Millisecond), func() { w.apply(state.Granted{Ticket: a.Ticket, Allocation: allocation}) })
	case state.ReleaseNode:
		w.Released = append(w.Released, a.Node)
	case state.Log:
		w.Log = append(w.Log, a.Text)
	case state.End:
		w.Ended, w.Failure = true, a.Err
		w.self.exit(true)
	}
}

// receive takes what has come up the tree to the controller.
func (w *World) receive(up *wire.Up) {
	var message wire.Message
	var back []*wire.Down
	var err error
	w.timed(func() { message, back, err = w.root.Receive(up) })
	w.check(err)
	for _, down := range back {
		w.self.forward(down)
	}
	if message != nil {
		w.apply(state.Received{From: up.From.Vpid, Message: message})
	}
}

func (w *World) decode(body []byte) wire.Message {
	m := w.decoded[&body[0]]
	if m == nil {
		var err error
		m, err = wire.Decode(body)
		if w.check(err); len(body) > 4096 {
			w.decoded[&body[0]] = m
		}
	}
	return m
}

type appointment struct {
	at     time.Time
	serial int
	f      func()
}

// An agenda is a heap of what is to happen, soonest first.
type agenda struct {
	items  []appointment
	serial int
}

func (a *agenda) Len() int      { return len(a.items) }
func (a *agenda) Swap(i, j int) { a.items[i], a.items[j] = a.items[j], a.items[i] }
func (a *agenda) Push(x any)    { a.items = append(a.items, x.(appointment)) }

func (a *agenda) Less(i, j int) bool {
	x, y := a.items[i], a.items[j]
	return x.at.Before(y.at) || x.at.Equal(y.at) && x.serial < y.serial
}

func (a *agenda) Pop() any {
	last := a.items[len(a.items)-1]
	a.items = a.items[:len(a.items)-1]
	return last
}
