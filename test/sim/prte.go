package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/controller/journal"
	"github.com/goprte/goprte/internal/controller/loop"
	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/transport/tree"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

// ControllerWait is how long the daemons of a DVM with a journal wait for a controller.
const ControllerWait = time.Minute

// A prte is the process that holds a journal, has vpid 0, and starts controllers.
type prte struct {
	*daemon
	orders     loop.Orders
	controller *controller
}

// A controller is a pretended process around the real loop.Durable.
type controller struct {
	*daemon
	*loop.Durable
	prte     *prte
	link     *socket
	unpacker tree.Unpacker
	// started says that it has read the journal, and committing that it is about to write it.
	started, committing bool
}

// StartPrte is prte --journal on a host. It takes the journal from whoever has it, as the real one
// does only from a holder that seems to be gone.
func (w *World) StartPrte(host string) {
	w.tracef("prte starts on %s", host)
	h := w.Host(host)
	for _, d := range h.daemons {
		if d.prte != nil {
			d.exit()
		}
	}
	epoch := uint32(1)
	if last := w.prte; last != nil {
		epoch = last.orders.Epoch + 1
		delete(w.disk.files, fmt.Sprint("holder.", epoch-1))
		last.after(250*time.Millisecond, last.exit)
	}
	w.disk.full = false
	w.disk.files[fmt.Sprint("holder.", epoch)] = &file{}
	p := &prte{daemon: w.newDaemon(h)}
	p.prte = p
	w.prte, w.self, w.Ended = p, p.daemon, false
	p.become(wire.Identity{Incarnation: epoch})
	p.serial = uint64(epoch) << 32
	p.orders = loop.Orders{Epoch: epoch,
		Host: state.NewHost{Epoch: epoch, Name: host, Names: []string{host}, Report: p.report()}}
	past, err := journal.Read(mount{w.disk, p.daemon})
	w.check(err)
	if err == nil && (past.Checkpoint == nil || past.DVM.Closed) {
		config := w.config
		config.Status.Host, config.LocalNames, config.Nodes = host, []string{host}, slices.Clone(config.Nodes)
		for i := range config.Nodes {
			config.Nodes[i].Local = config.Nodes[i].Name == host
		}
		p.orders.Config = &config
	}
	p.startController()
}

func (p *prte) startController() {
	w := p.world
	c := &controller{daemon: w.newDaemon(p.host), prte: p}
	p.host.Starts--
	c.controller = c
	p.controller = c
	near, far := connect(p.daemon, c.daemon)
	c.link = far
	c.Durable = &loop.Durable{
		Orders: p.orders, Folder: mount{w.disk, c.daemon}, Clock: processClock{c.daemon},
		Post:    func(input loop.Input) { c.after(0, func() { c.take(input) }) },
		Release: c.release, Observe: c.observe,
	}
	c.Pid = w.agenda.serial
	p.apply(core.Welcomed{Link: near.id, Welcome: &wire.Welcome{Identity: p.id, Epoch: p.orders.Epoch}})
	c.after(0, func() {
		c.started = c.survives(c.Start())
		c.beat()
	})
	p.watch(near)
}

// watch starts another controller once the link to this one has ended, for whatever reason.
func (p *prte) watch(link *socket) {
	link.onClose = func() {
		p.after(p.world.about(100*time.Millisecond), func() {
			p.controller.exit()
			p.startController()
		})
	}
}

func (p *prte) runErrand(errand loop.Input) {
	w := p.world
	switch errand := errand.(type) {
	case state.End:
		p.apply(core.Quit{Farewell: true})
		switch {
		case p != w.prte:
		case errand.Deserted:
			p.close()
			w.StartPrte(p.host.Name)
		default:
			p.close()
			w.do(errand)
		}
	case state.Launch:
		if p == w.prte {
			w.checkPlan(errand.Plan, false)
			w.do(errand)
		}
	case state.Action:
		if p == w.prte {
			w.do(errand)
		}
	}
}

// close is the last controller's last act, which no fault interrupts here.
func (p *prte) close() {
	c, k := p.controller, p.world.disk
	full, failure := k.full, k.failure
	k.full, k.failure, c.alive = false, nil, true
	if !c.started {
		p.world.check(c.Start())
	}
	p.world.check(c.Close())
	k.full, k.failure, c.alive = full, failure, false
}

// CrashController kills the controller of a DVM with a journal.
func (w *World) CrashController() { w.prte.controller.exit() }

// StopController stops that controller for a time without warning, and with it its prte if both is set.
func (w *World) StopController(d time.Duration, both bool) {
	w.tracef("the controller is stopped for %s (with its prte: %t)", d, both)
	if c := w.prte.controller; !c.suspended() {
		c.resumes = w.Now.Add(d)
	}
	if both && !w.self.suspended() {
		w.self.resumes = w.Now.Add(d)
	}
}

func (c *controller) beat() {
	c.link.send(wire.Control, &wire.Heartbeat{})
	c.after(LinkTimeout/10, c.beat)
}

func (c *controller) receive(event core.Event) {
	received, open := event.(core.Received)
	if !open {
		c.exit()
	} else if up, ok := received.Message.(*wire.Up); ok {
		c.world.check(c.unpacker.Unpack(up))
		c.take(up)
	}
}

// take commits a little later, so that inputs are grouped and a crash can come between.
func (c *controller) take(input loop.Input) {
	w := c.world
	w.lastInput = w.Now
	if !c.survives(c.Take(input)) || c.committing {
		return
	}
	c.committing = true
	c.after(w.about(time.Millisecond), func() {
		c.committing = false
		if c.survives(c.Commit()) && c.prte == w.prte && !c.Ended() {
			w.checkState()
		}
	})
}

// survives ends the process after an error, and its prte too if no other controller could go on.
func (c *controller) survives(err error) bool {
	switch {
	case !c.alive || err == nil:
		return c.alive
	case errors.Is(err, journal.ErrReplaced), strings.Contains(err.Error(), "could not be written"),
		errors.Is(err, syscall.ENOSPC):
		c.prte.exit()
	default:
		c.world.violated("the controller failed: %v", err)
	}
	return false
}

func (c *controller) release(m wire.Message) {
	lane := wire.Control
	if down, ok := m.(*wire.Down); ok {
		lane = down.Lane
	}
	c.link.send(lane, m)
}

func (c *controller) observe(e state.Event, actions []state.Action) {
	w := c.world
	if w.Trace != nil {
		w.Trace(fmt.Sprintf("%s (epoch %d, pid %d)", w.describe(e), c.Epoch, c.Pid))
	}
	if undigested, ok := e.(state.Undigested); ok {
		w.violated("%s", undigested.Cause)
	}
	_, failed := e.(state.JournalFault)
	w.untold = w.untold || failed
	w.changed = w.changed || len(actions) > 0
}
