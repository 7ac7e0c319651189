// Package sim runs all of goprte that decides in a virtual world: the controller's
// state machine and loop, each daemon's core, each job's life on its node, and the
// store with its fences. Only processes, the network and the clock are pretended.
// Everything follows from a seed, so a run can be replayed exactly.
//
// The world checks the DVM's invariants as it goes. The stories in package
// state's tests steer it by hand, and Chaos steers it at random.
package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/controller/loop"
	"github.com/goprte/goprte/internal/node/core"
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
	// Weigh has Cost count allocations, which spoils its Time.
	Weigh bool
	// Model, if set, gives messages their times, in place of chance.
	Model *Model
	// Trace, if set, is told of each event that the controller gets.
	Trace func(string)

	random *rand.Rand
	config state.Config
	loop   loop.Loop
	// outbox has what the loop has given its daemon, until the input has been dealt with.
	outbox []wire.Message
	// lastInput is when the controller last had one.
	lastInput time.Time
	// self is the controller's daemon, and prte its process if the DVM has a journal.
	self   *daemon
	prte   *prte
	disk   *disk
	hosts  map[string]*Host
	agenda agenda
	// decoded lets thousands of daemons share the work of reading one message.
	decoded map[*byte]wire.Message
	granted int
	audit
}

// Cost is what the controller has had to do.
type Cost struct {
	// Messages and Bytes count what crossed its own links, both ways, for the daemons'
	// streams. Heartbeats and welcomes are left out.
	Messages, Bytes int
	// BytesIn is the part of Bytes that came to it.
	BytesIn int
	// LaunchBytes is what jobs' launches took on all links together.
	LaunchBytes int
	// Time is spent in the state machine and at the root of the tree.
	Time time.Duration
	// Allocated is the bytes that were allocated there while the World was to Weigh.
	Allocated uint64
}

// Options describe a World.
type Options struct {
	Seed uint64
	// Config needs only its Nodes. With Callback, daemons dial in.
	Config   state.Config
	Callback bool
	// Journal has the controller be a process apart, which keeps one.
	Journal bool
	// Measure counts Cost, and leaves out the checks whose own cost grows with the DVM.
	Measure bool
}

// New returns a world whose DVM begins to form when it is first run.
func New(o Options) *World {
	w := &World{
		Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), random: rand.New(rand.NewPCG(o.Seed, 1)),
		hosts: map[string]*Host{}, decoded: map[*byte]wire.Message{}, audit: newAudit(o.Measure),
	}
	w.config = complete(o, w.Now)
	if o.Journal {
		w.disk = &disk{world: w, files: map[string]*file{}}
		w.StartPrte("head")
		return w
	}
	w.self = w.newDaemon(w.Host("head"))
	w.self.become(wire.Identity{})
	w.loop = loop.Loop{
		Machine: state.New(w.config), Clock: processClock{w.self}, Post: w.post, Do: w.do, Observe: w.observe,
		ToDaemon: func(m wire.Message) { w.outbox = append(w.outbox, m) },
	}
	w.after(0, func() { w.take(state.Start{Report: w.self.report()}) })
	return w
}

func complete(o Options, now time.Time) state.Config {
	c := o.Config
	settings := *cmp.Or(c.Settings, &wire.Settings{})
	settings.DVM = "dvm"
	settings.LinkTimeout = LinkTimeout
	if o.Journal {
		settings.ControllerWait = ControllerWait
	}
	if !o.Callback {
		settings.Starter = wire.BySSH
	}
	c.Settings = &settings
	c.Status = api.Status{Name: "dvm", Host: "head", Started: now}
	c.LocalNames = []string{"head"}
	c.LaunchTimeout = time.Minute
	c.Radix = cmp.Or(c.Radix, 64)
	return c
}

// Nodes returns a pool of the named nodes, each with that many slots.
func Nodes(slots int, names ...string) []ras.Node {
	nodes := make([]ras.Node, len(names))
	for i, name := range names {
		nodes[i].Name = name
		nodes[i].Slots = slots
		nodes[i].Local = name == "head"
	}
	return nodes
}

// Shutdown asks the DVM to end.
func (w *World) Shutdown() { w.post(state.Shutdown{}) }

// post is the controller's inbox.
func (w *World) post(input loop.Input) { w.self.post(input) }

// post is for the controller's daemon.
func (d *daemon) post(input loop.Input) {
	d.after(0, func() {
		event, isEvent := input.(state.Event)
		switch {
		case d.prte == nil:
			d.world.take(input)
		case isEvent:
			d.send(loop.Errand(event))
		default:
			d.send(input)
		}
	})
}

// machine returns the controller's, or nil while there is none.
func (w *World) machine() *state.Machine {
	if w.prte == nil {
		return w.loop.Machine
	} else if c := w.prte.controller; c != nil && c.alive && c.started {
		return c.Machine()
	}
	return nil
}

func (w *World) take(input loop.Input) {
	w.lastInput = w.Now
	start := time.Now()
	allocated := w.allocated()
	if w.Model != nil {
		w.Model.control(w, input)
	} else {
		w.loop.Take(input)
	}
	w.Cost.Allocated += w.allocated() - allocated
	w.Cost.Time += time.Since(start)
	outbox := w.outbox
	w.outbox = nil
	for _, m := range outbox {
		if w.Violations == nil {
			w.self.apply(core.FromController{Message: m})
		}
	}
	if w.Ended {
		w.self.apply(core.Quit{Farewell: true})
	} else {
		w.checkState()
	}
}

func (w *World) allocated() uint64 {
	if !w.Weigh {
		return 0
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return memory.TotalAlloc
}

func (w *World) observe(e state.Event, actions []state.Action) {
	if w.Trace != nil {
		w.Trace(w.describe(e))
	}
	w.checkActions(e, actions)
}

func (w *World) tracef(format string, args ...any) {
	if w.Trace != nil {
		w.Trace(w.Now.Format("04:05.000000 ") + fmt.Sprintf(format, args...))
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

// do is the resource manager, and the log.
func (w *World) do(action state.Action) {
	root := w.self
	switch a := action.(type) {
	case state.Launch:
		w.launch(a.Plan)
	case state.AcquireNodes:
		w.granted++
		allocation := &ras.Allocation{ID: fmt.Sprint("job", w.granted)}
		for i := range a.Count {
			allocation.Nodes = append(allocation.Nodes, ras.Grant{Name: fmt.Sprintf("more%d-%d", w.granted, i), Slots: 2})
		}
		w.after(w.about(100*time.Millisecond), func() { root.post(state.Granted{Ticket: a.Ticket, Allocation: allocation}) })
	case state.ReleaseNode:
		w.Released = append(w.Released, a.Node)
	case state.Log:
		w.Log = append(w.Log, a.Text)
		w.checkLog(a)
	case state.End:
		w.Ended = true
		w.Failure = a.Err
	}
}

// count adds a message that is sent on a socket to the controller's cost.
func (w *World) count(s *socket, m wire.Message) {
	w.countLaunch(m)
	var up, down bool
	switch m.(type) {
	case *wire.Up, *wire.Stacks:
		up = true
	case *wire.Down, *wire.AskStacks:
		down = true
	}
	if w.measure && (up && s.peer.daemon == w.self || down && s.daemon == w.self) {
		frame, err := wire.AppendFrame(nil, m)
		w.check(err)
		w.Cost.Messages++
		w.Cost.Bytes += len(frame)
		if up {
			w.Cost.BytesIn += len(frame)
		}
	}
}

func (w *World) countLaunch(m wire.Message) {
	if down, ok := m.(*wire.Down); ok && w.measure && bytes.HasPrefix(down.Body, []byte("\x92\xa6launch")) {
		frame, err := wire.AppendFrame(nil, m)
		w.check(err)
		w.Cost.LaunchBytes += len(frame)
	}
}

func (w *World) decode(body []byte) wire.Message {
	if m := w.decoded[&body[0]]; m != nil {
		return m
	}
	m, err := wire.Decode(body)
	w.check(err)
	if _, isLaunch := m.(*wire.Launch); isLaunch && w.measure || len(body) > 4096 {
		w.decoded[&body[0]] = m
	}
	return m
}
