// Package core decides what a daemon does as a part of the tree: where each message
// goes, which children it takes, when a link is dead, and how long an orphan waits.
// Events go in and actions come out. It does no I/O, starts no goroutine and reads no
// clock. Package daemon runs it on real links, and the simulator on virtual ones.
//
// A job's life on the node is decided in package life.
package core

import (
	"maps"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/transport/tree"
	"github.com/goprte/goprte/internal/transport/wire"
)

type phase uint8

const (
	// joining is before the first link to a parent. The daemon in the controller's process
	// needs none, and begins attached.
	joining phase = iota
	attached
	orphaned
	ending
)

type trigger uint8

const (
	welcomed trigger = iota
	parentLost
	ended
)

var lifeCycle = [...]struct {
	from phase
	on   trigger
	to   phase
}{
	{joining, welcomed, attached},
	{attached, parentLost, orphaned},
	{orphaned, welcomed, attached},
	{attached, welcomed, attached}, // the controller saw the parent go before this daemon did

	{joining, ended, ending},
	{attached, ended, ending},
	{orphaned, ended, ending},
}

// A Daemon is the state of one daemon. It is not safe for concurrent use.
type Daemon struct {
	node     string
	settings *wire.Settings
	phase    phase
	now      time.Time
	actions  []Action

	branch tree.Branch
	// epoch is the highest of any controller that it has heard of.
	epoch uint32
	// parent is nil for an orphan, and for the daemon in the controller's process. With a
	// journal, the parent of vpid 0 is the controller.
	parent   *peer
	children map[wire.Vpid]*peer
	// peers has both, by their links.
	peers map[Link]*peer
	// routes has, for each daemon further below, the child through which it was last heard.
	routes map[wire.Vpid]wire.Vpid

	orphanhood orphanhood
	arrivals   arrivals
	heartbeat  heartbeat
	gatherings []*gathering
}

// A peer is the daemon at the other end of a link.
type peer struct {
	link Link
	id   wire.Identity
	// silence counts the beats since it was heard, and paused says that it gave warning.
	silence int
	paused  bool
	// packer is for a parent, and unpacker for a child.
	packer   tree.Packer
	unpacker tree.Unpacker
}

// New returns a daemon that has no links yet. Vpid 0 is the controller's own.
func New(id wire.Identity, node string, settings *wire.Settings) *Daemon {
	d := &Daemon{
		node: node, settings: settings, branch: tree.Branch{Identity: id},
		children: map[wire.Vpid]*peer{}, peers: map[Link]*peer{}, arrivals: newArrivals(),
		routes: map[wire.Vpid]wire.Vpid{},
	}
	if d.inController() {
		d.phase = attached
	}
	return d
}

// Apply takes an event that happened at the given time, and returns what to do. The
// slice is valid until the next call.
func (d *Daemon) Apply(now time.Time, event Event) []Action {
	clear(d.actions)
	d.now = now
	d.actions = d.actions[:0]
	switch e := event.(type) {
	case Received:
		d.received(d.peers[e.Link], e.Message)
	case FromNode:
		d.send(e.Message)
	case FromController:
		d.obey(e.Message)
	case LinkEnded:
		d.linkEnded(d.peers[e.Link], e.Err)
	case Welcomed:
		d.welcomed(e.Link, e.Welcome)
	case RedialFailed:
		d.redialFailed(e.Err)
	case Connected:
		d.connected(e)
	case LoginFailed:
		d.loginFailed(e)
	case Dialled:
		d.dialled(e.Link, e.Join)
	case Tick:
		d.checkOrphanhood()
		d.beat(e.Health)
		d.closeGatherings()
	case Suspending:
		d.pause()
	case Quit:
		d.end(End(e))
	}
	return d.actions
}

// Deadline returns when the daemon must be given a Tick, or the zero time.
func (d *Daemon) Deadline() time.Time {
	switch {
	case d.phase == ending:
		return time.Time{}
	case d.phase == orphaned && !d.isRoot() && d.orphanhood.until.Before(d.heartbeat.due):
		return d.orphanhood.until
	}
	return d.orGatheringDue(d.heartbeat.due)
}

// YieldsTo reports whether the daemon makes way for a new one on its node, which a controller of
// that epoch has started. If it does not, that controller has been replaced.
func (d *Daemon) YieldsTo(epoch uint32) bool { return epoch >= d.epoch }

// Peers lists the links to the parent and the children, in order.
func (d *Daemon) Peers() []Link { return slices.Sorted(maps.Keys(d.peers)) }

// Children lists the links to the children, in order.
func (d *Daemon) Children() []Link {
	return slices.DeleteFunc(d.Peers(), func(l Link) bool { return d.peers[l] == d.parent })
}

// Paused reports whether the peer on a link has warned that it would be silent.
func (d *Daemon) Paused(l Link) bool { return d.peers[l] != nil && d.peers[l].paused }

func (d *Daemon) isRoot() bool { return d.branch.Identity.Vpid == 0 }

func (d *Daemon) inController() bool { return d.isRoot() && !d.settings.Journalled() }

func (d *Daemon) do(a Action) { d.actions = append(d.actions, a) }

// move reports whether the trigger applies in the present phase.
func (d *Daemon) move(on trigger) bool {
	for _, t := range lifeCycle {
		if t.from == d.phase && t.on == on {
			d.phase = t.to
			return true
		}
	}
	return false
}

// obey takes a message from the controller.
func (d *Daemon) obey(message wire.Message) {
	switch m := message.(type) {
	case *wire.Down:
		d.forward(m)
	case *wire.StartDaemons:
		d.startDaemons(m)
	case *wire.Abandon:
		d.abandon(m.Launch)
	case *wire.Admit:
		d.admit(m)
	case *wire.DropChild:
		d.dropChild(m.Child)
	case *wire.AskStacks:
		d.gatherStacks(m)
	case *wire.Succession:
		d.epoch = max(d.epoch, m.Epoch)
	case *wire.Away:
		d.away(m)
	case *wire.Dismiss:
		d.end(End{})
	case *wire.Farewell:
		d.end(End{Farewell: true})
	default:
		d.do(ToNode{message})
	}
}

func (d *Daemon) end(how End) {
	if !d.move(ended) {
		return
	}
	for _, child := range d.Children() {
		if how.Farewell {
			d.do(Send{child, wire.Bulk, &wire.Farewell{}}) // It follows the last replies to tools.
		} else {
			d.do(Close{child})
		}
	}
	d.turnAway()
	d.do(how)
}
