package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/goprte/goprte/internal/transport/wire"
)

// An orphanhood is the wait for a new parent, and why the last was lost.
type orphanhood struct {
	until time.Time
	cause error
}

func (d *Daemon) welcomed(l Link, welcome *wire.Welcome) {
	first := d.phase == joining
	if d.inController() || welcome.Identity != d.branch.Identity || welcome.Epoch < d.epoch || !d.move(welcomed) {
		d.do(Close{l})
		return
	}
	if d.isRoot() && d.parent != nil { // The next controller has come before we heard that the last had gone.
		d.away(&wire.Away{Wait: d.settings.ControllerWait})
	}
	d.epoch = welcome.Epoch
	parent := &peer{link: l, id: wire.Identity{Vpid: welcome.Parent}}
	d.link(parent, d.parent)
	d.parent = parent
	if !first || d.isRoot() {
		d.replay()
		d.send(&wire.Rejoined{Parent: welcome.Parent})
	}
}

// parentLost ends the daemon if its parent was the controller's, above which there is
// nobody to adopt it, unless a journal may bring another. Otherwise it waits for that.
func (d *Daemon) parentLost(parent wire.Vpid, cause error) {
	if parent == 0 && !d.settings.Journalled() {
		// It may be only the link that has gone, and then the controller will adopt
		// the children. They are sent off at once only if the job is doomed anyway.
		doomed := d.settings.Purpose == wire.OneJob && !errors.Is(cause, ErrSilent)
		d.end(End{Farewell: doomed, Err: fmt.Errorf("lost the controller: %w", cause)})
		return
	}
	if !d.move(parentLost) {
		return
	}
	timeout := d.settings.OrphanTimeout()
	d.orphanhood = orphanhood{until: d.now.Add(timeout), cause: cause}
	if d.settings.Journalled() {
		d.away(&wire.Away{Wait: d.settings.ControllerWait})
	}
	if !d.settings.Adopts() {
		d.do(Redial{wire.Join{Identity: d.branch.Identity, Node: d.node, Lost: &parent}, timeout})
	}
}

// away tells the tools here and below that they will have to wait.
func (d *Daemon) away(notice *wire.Away) {
	d.do(ToNode{notice})
	for _, child := range d.Children() {
		d.do(Send{child, wire.Control, notice})
	}
}

func (d *Daemon) redialFailed(err error) {
	if d.phase == orphaned {
		d.end(End{Err: fmt.Errorf("lost its parent, and cannot rejoin: %w", err)})
	}
}

// checkOrphanhood spares vpid 0, whose own process is to start the next controller.
func (d *Daemon) checkOrphanhood() {
	if d.phase == orphaned && !d.isRoot() && !d.now.Before(d.orphanhood.until) {
		const text = "lost its parent (%w), and was not adopted within %v"
		d.end(End{Farewell: true, Err: fmt.Errorf(text, d.orphanhood.cause, d.settings.OrphanTimeout())})
	}
}

// Referred reports whether the answer to a Join sends the daemon on to another, at
// welcome.Addresses, and gives what to say there.
func Referred(join wire.Join, welcome *wire.Welcome) (next wire.Join, referred bool) {
	join.Identity = welcome.Identity
	return join, len(welcome.Addresses) > 0
}
