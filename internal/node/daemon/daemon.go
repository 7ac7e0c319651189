// Package daemon is the process on each node of a DVM. It does what package core
// decides, on real links and logins, runs its node's ranks, and lets tools attach. The
// controller has one too, within its own process.
//
// Messages from the controller are handled one at a time on the goroutine that read
// them, so no handler blocks.
package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/node/runner"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/rendezvous"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/secure"
	"github.com/goprte/goprte/internal/transport/wire"
)

// Options say who a daemon is.
type Options struct {
	Identity wire.Identity
	Node     string
	Settings *wire.Settings
	// TmpDir replaces $TMPDIR for its session folder.
	TmpDir string
	Log    *slog.Logger
	// Key is set if its children dial it, at one of Ports.
	Key   *secure.Key
	Ports string
	// NewLauncher is needed if it is to log in to its children's nodes.
	NewLauncher LauncherMaker
	// Tools is its socket for tools, if that is open already.
	Tools *net.UnixListener
	// Errand is set for vpid 0 if the controller is a process apart, and must not block.
	Errand func(*wire.Errand)
	// ToController is set for the daemon in the controller's process. It takes that daemon's
	// messages, and the *wire.Up of all others, and must not block.
	ToController func(wire.Message)

	// dialer is set if it dials its parent.
	dialer *dialer
}

// claimScope keeps apart the nodes that a local launcher pretends, each of which is
// to bind its ranks as if it had this machine to itself.
func (o *Options) claimScope() string {
	if o.Settings.Starter == wire.ByFork && o.Identity.Vpid != 0 {
		return o.Settings.ClaimScope + "\x00" + o.Node
	}
	return o.Settings.ClaimScope
}

// A Daemon is one node's part of a DVM.
type Daemon struct {
	options Options
	log     *slog.Logger
	// ctx ends when the daemon begins to, and with it every goroutine that no
	// connection or process of its own would end.
	ctx    context.Context
	cancel context.CancelFunc
	// ending takes the core's one decision to end.
	ending chan core.End

	logins   logins
	tools    tools
	hardware hardware
	runner   *runner.Node

	// listener and addresses are set if its children dial it.
	listener  net.Listener
	addresses []string

	// fromParent is held from the reading of a parent's message until it has been
	// handled, which keeps them in order while one parent replaces another.
	fromParent sync.Mutex

	mu       sync.Mutex
	core     *core.Daemon
	links    map[core.Link]*link.Link
	lastLink core.Link
	// alarm gives the core a Tick at due.
	alarm *time.Timer
	due   time.Time
}

// New starts a daemon that has no links yet.
func New(o Options) (*Daemon, error) {
	d := &Daemon{
		options: o, log: o.Log, ending: make(chan core.End, 1),
		core: core.New(o.Identity, o.Node, o.Settings), links: map[core.Link]*link.Link{},
	}
	if o.Identity.Vpid == 0 { // Replies may be on their way to the tools of the last vpid 0.
		d.tools.last = uint64(o.Identity.Incarnation) << 32
	}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	d.hardware = hardware{ctx: d.ctx, log: d.log, root: o.Settings.SysfsRoot, node: o.Node, changed: d.devicesChanged}
	d.runner = runner.New(runner.Config{
		DVM: o.Settings.DVM, Node: o.Node, Vpid: o.Identity.Vpid, Starter: o.Settings.Starter, TmpDir: o.TmpDir,
		KeeperArgs: []string{role.Keeper}, Hardware: &d.hardware, Send: d.send, Connect: d.Connect, Log: d.log,
		ClaimScope: o.claimScope(), Networks: d.networks, Broadcast: o.Settings.Broadcast,
	})
	if err := d.listen(); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Daemon) listen() (err error) {
	o := &d.options
	d.tools.listener = o.Tools
	if o.Tools == nil {
		d.tools.listener, err = rendezvous.Listen(rendezvous.Address{DVM: o.Settings.DVM, Vpid: o.Identity.Vpid})
	}
	if err != nil {
		return fmt.Errorf("cannot open the socket for tools: %w", err)
	}
	go d.acceptTools()
	if o.Key == nil {
		return nil
	}
	if d.listener, err = secure.Listen(o.Ports); err != nil {
		return err
	}
	go o.Key.Serve(d.listener, d.answer)
	d.addresses, err = secure.Addresses(d.listener, o.Settings.Include, o.Settings.Exclude)
	return err
}

// Handle takes a message from the controller, or a *wire.Down for other daemons.
func (d *Daemon) Handle(message wire.Message) { d.apply(core.FromController{Message: message}) }

// Send sends a message to the controller, as this daemon's.
func (d *Daemon) Send(message wire.Message) { d.send(message) }

// send sends a message to the controller. It never blocks.
func (d *Daemon) send(message wire.Message) {
	d.apply(core.FromNode{Message: message})
	if d.options.ToController == nil { // It has been encoded.
		wire.Recycle(message)
	}
}

// apply gives the core an event, and does what it says. Whatever may lead to another
// event is done once the lock has been released.
func (d *Daemon) apply(event core.Event) {
	rest := make([]core.Action, 0, 2)
	d.mu.Lock()
	for _, action := range d.core.Apply(time.Now(), event) {
		if !d.transmit(action) {
			rest = append(rest, action)
		}
	}
	d.setAlarm()
	d.mu.Unlock()
	for _, action := range rest {
		d.do(action)
	}
}

func (d *Daemon) do(action core.Action) {
	switch a := action.(type) {
	case core.Decode:
		d.decode(a)
	case core.ToNode:
		d.deliver(a.Message)
	case core.LogIn:
		d.logIn(a)
	case core.CancelLogin:
		d.logins.cancel(a.Login)
	case core.Redial:
		go d.redial(a)
	case core.End:
		d.ending <- a
	}
}

func (d *Daemon) deliver(message wire.Message) {
	switch m := message.(type) {
	case *wire.ToTool:
		d.tools.reply(m)
	case *wire.Errand:
		d.options.Errand(m)
	case *wire.Away:
		d.tools.tellAway(m)
	case *wire.Replay:
		d.tools.tellAway(nil)
	case *wire.Survey:
		d.hardware.watch()
	case *wire.AskLoad:
		go d.reportLoad(m)
	case *wire.Assume:
		d.hardware.assume(m.Devices)
	case *wire.SetFeatures:
		go d.setFeatures(m)
	default:
		d.runner.Handle(message)
	}
}

// Addresses are where its children may dial it.
func (d *Daemon) Addresses() []string { return d.addresses }

// Advertise lets PMIx tools find the daemon, and returns its URI.
func (d *Daemon) Advertise() (string, error) { return d.runner.Advertise() }

// Close ends the daemon and all below it, and returns when they have cleaned up.
// Its tools stay connected until HangUp.
func (d *Daemon) Close() {
	d.apply(core.Quit{Farewell: true})
	d.finish(<-d.ending)
}

// Leave is Close for a daemon whose children are to wait for another parent.
func (d *Daemon) Leave() {
	d.apply(core.Quit{})
	d.finish(<-d.ending)
}

// HangUp ends the tools' connections, which tells them that all is over.
func (d *Daemon) HangUp() { d.tools.close() }

// finish carries out the decision to end. The link to the parent goes last, since the
// parent takes that to mean that all below it have cleaned up.
func (d *Daemon) finish(end core.End) {
	if d.tools.listener != nil {
		d.tools.listener.Close()
	}
	if d.listener != nil {
		d.listener.Close()
	}
	d.cancel()
	d.runner.Close()
	children := d.linksOf((*core.Daemon).Children)
	awaitEnds(children, d.options.Settings.FarewellTimeout())
	if d.options.Identity.Vpid != 0 {
		d.HangUp()
	}
	abortAll(children)
	if end.Farewell { // Otherwise the launcher's commands are orphans, and must be left running.
		d.logins.close()
	}
	parent := d.linksOf((*core.Daemon).Peers)
	abortAll(parent)
	awaitEnds(parent, time.Second)
}
