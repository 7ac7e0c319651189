// Package daemon is the process on each node of a DVM. It is a link in the tree,
// starts its children, runs its node's ranks, and lets tools attach. The
// controller has one too, within its own process.
//
// A daemon decides nothing: it does what the controller says and tells it what
// happened. Messages are handled one at a time on the goroutine that read them,
// so no handler blocks.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/node/featurehelper"
	"github.com/goprte/goprte/internal/node/runner"
	"github.com/goprte/goprte/internal/resource/topo"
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
	// ToController is set for the controller's own daemon. It takes that daemon's
	// messages, and the *wire.Up of all others, and must not block.
	ToController func(wire.Message)
}

// A Daemon is one node's part of a DVM.
type Daemon struct {
	id       wire.Identity
	node     string
	settings *wire.Settings
	log      *slog.Logger
	// ctx ends when the daemon begins to, and with it every goroutine that no
	// connection or process of its own would end.
	ctx    context.Context
	cancel context.CancelFunc

	mesh     mesh
	porch    porch
	desk     desk
	hardware hardware
	runner   *runner.Node

	// listener and addresses are set if its children dial it.
	listener  net.Listener
	addresses []string
	// dialer is set if it dials its parent.
	dialer *dialer

	mu sync.Mutex
	// patience runs while it is an orphan.
	patience *time.Timer
	ending   sync.Once
	// verdict takes the one reason to end.
	verdict chan verdict
}

// A verdict is why a daemon ends. With farewell its children end too.
type verdict struct {
	farewell bool
	err      error
}

// New starts a daemon that has no links yet.
func New(o Options) (*Daemon, error) {
	d := &Daemon{id: o.Identity, node: o.Node, settings: o.Settings, log: o.Log, verdict: make(chan verdict, 1)}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	d.mesh = mesh{
		timeout: o.Settings.LinkTimeout, toController: o.ToController, deliver: d.Handle, parentLost: d.parentLost,
		children: map[wire.Vpid]*peer{},
	}
	d.mesh.branch.Identity = o.Identity
	d.porch.expected, d.porch.callers = map[wire.Identity]*login{}, map[uint64]*link.Link{}
	d.porch.newLauncher = o.NewLauncher
	d.desk.tools = map[uint64]attendee{}
	d.hardware = hardware{ctx: d.ctx, log: d.log, root: o.Settings.SysfsRoot, node: o.Node, changed: d.devicesChanged}
	d.runner = runner.New(runner.Config{
		DVM: o.Settings.DVM, Node: o.Node, Vpid: o.Identity.Vpid, Starter: o.Settings.Starter, TmpDir: o.TmpDir,
		KeeperArgs: []string{role.Keeper}, Hardware: &d.hardware, Send: d.mesh.send, Connect: d.Connect, Log: d.log,
	})
	if err := d.listen(o); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Daemon) listen(o Options) (err error) {
	d.desk.listener = o.Tools
	if o.Tools == nil {
		d.desk.listener, err = rendezvous.Listen(rendezvous.Address{DVM: d.settings.DVM, Vpid: d.id.Vpid})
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
	d.addresses, err = secure.Addresses(d.listener, d.settings.Include, d.settings.Exclude)
	return err
}

// Report looks at the node, and hands what it finds to send. News of any change
// follows that.
func (d *Daemon) Report(send func(wire.Message)) {
	report := &wire.Report{Addresses: d.addresses, Fault: d.hardware.discover()}
	report.Topology = d.hardware.topology.Encode()
	if report.Unsurveyed = !d.settings.SurveysAtStart(); d.settings.SurveysAtStart() {
		report.Devices = d.hardware.scan()
	}
	var err error
	if report.Features, err = featurehelper.Read(d.ctx, d.settings.Features.For(d.node), d.node); err != nil {
		report.Fault = err.Error()
	}
	d.hardware.mu.Lock()
	d.hardware.reported = true
	d.hardware.mu.Unlock()
	if send(report); d.settings.SurveysAtStart() {
		d.hardware.watch()
	}
}

func (d *Daemon) devicesChanged(all, changed []topo.Device) {
	d.mesh.send(&wire.Devices{Devices: all})
	if len(changed) > 0 {
		d.runner.DevicesChanged(changed)
	}
}

// Handle takes a message from the controller, or a *wire.Down for other daemons.
func (d *Daemon) Handle(message wire.Message) {
	switch m := message.(type) {
	case *wire.ToTool:
		d.desk.reply(m)
	case *wire.Down:
		d.mesh.forward(m)
	case *wire.StartDaemons:
		d.startDaemons(m)
	case *wire.Abandon:
		d.abandon(m.Launch)
	case *wire.Admit:
		d.admit(m)
	case *wire.DropChild:
		d.dropChild(m.Child)
	case *wire.Survey:
		d.hardware.watch()
	case *wire.Assume:
		d.hardware.assume(m.Devices)
	case *wire.SetFeatures:
		go d.setFeatures(m)
	case *wire.Dismiss:
		d.end(verdict{})
	case *wire.Farewell:
		d.end(verdict{farewell: true})
	default:
		d.runner.Handle(message)
	}
}

func (d *Daemon) setFeatures(m *wire.SetFeatures) {
	conf := d.settings.Features.For(d.node)
	var result wire.FeaturesSet
	err := featurehelper.Set(d.ctx, conf, d.node, m.Set)
	if err == nil && m.Reboot {
		if err = featurehelper.Reboot(d.ctx, conf, d.node, m.Set); err == nil {
			return
		}
	} else if err == nil {
		result.State, err = featurehelper.Read(d.ctx, conf, d.node)
	}
	if err != nil {
		result.Fault = err.Error()
	}
	if d.ctx.Err() == nil {
		d.mesh.send(&result)
	}
}

// parentLost ends the daemon if its parent was the controller. Otherwise it waits
// to be adopted, a little longer than the controller waits for it.
func (d *Daemon) parentLost(parent wire.Vpid, cause error) {
	if parent == 0 {
		// It may be only the link that has gone, and then the controller will adopt
		// the children. They are sent off at once only if the job is doomed anyway.
		doomed := d.settings.Purpose == wire.OneJob && !errors.Is(cause, errSilent)
		d.end(verdict{farewell: doomed, err: fmt.Errorf("lost the controller: %w", cause)})
		return
	}
	d.log.Debug("lost the parent", "parent", parent, "cause", cause)
	patience := d.settings.OrphanTimeout()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.patience = time.AfterFunc(patience, func() {
		d.end(verdict{farewell: true, err: fmt.Errorf("lost its parent (%w), and was not adopted within %v", cause, patience)})
	})
	if d.dialer != nil {
		go d.redial(parent, patience)
	}
}

func (d *Daemon) redial(lost wire.Vpid, patience time.Duration) {
	ctx, cancel := context.WithTimeout(d.ctx, patience)
	defer cancel()
	l, welcome, err := d.dialer.join(ctx, wire.Join{Identity: d.id, Node: d.node, Lost: &lost}, d.addresses)
	if err != nil {
		d.end(verdict{err: fmt.Errorf("lost its parent, and cannot rejoin: %w", err)})
		return
	}
	d.rejoin(l, welcome)
}

// rejoinThrough takes a link that an ancestor has made by logging in again.
func (d *Daemon) rejoinThrough(l *link.Link) {
	message, _ := firstWord(l, d.settings.LinkTimeout) // Patience runs out without it.
	if welcome, ok := message.(*wire.Welcome); ok && welcome.Identity == d.id {
		d.rejoin(l, welcome)
	} else {
		l.Close()
	}
}

func (d *Daemon) rejoin(l *link.Link, welcome *wire.Welcome) {
	d.mesh.delivering.Lock() // The old link's end must not be handled halfway through this.
	defer d.mesh.delivering.Unlock()
	d.mu.Lock()
	if d.patience != nil {
		d.patience.Stop()
	}
	d.mu.Unlock()
	d.mesh.attach(l, welcome.Parent, true)
	d.mesh.send(&wire.Rejoined{Parent: welcome.Parent})
}

func (d *Daemon) end(v verdict) { d.ending.Do(func() { d.verdict <- v }) }

// Pause warns the children that this process is about to be suspended.
func (d *Daemon) Pause() { d.mesh.pause() }

// Addresses are where its children may dial it.
func (d *Daemon) Addresses() []string { return d.addresses }

// Advertise lets PMIx tools find the daemon, and returns its URI.
func (d *Daemon) Advertise() (string, error) { return d.runner.Advertise() }

// Close ends the daemon and all below it, and returns when they have cleaned up.
// Its tools stay connected until HangUp.
func (d *Daemon) Close() { d.close(true) }

// HangUp ends the tools' connections, which tells them that all is over.
func (d *Daemon) HangUp() { d.desk.close() }

func (d *Daemon) close(farewell bool) {
	if d.desk.listener != nil {
		d.desk.listener.Close()
	}
	if d.listener != nil {
		d.listener.Close()
	}
	children := d.mesh.release(farewell)
	d.cancel()
	d.runner.Close()
	awaitAll(children, d.settings.FarewellTimeout())
	if d.id.Vpid != 0 {
		d.HangUp()
	}
	d.mesh.close(func() { d.porch.close(farewell) })
}
