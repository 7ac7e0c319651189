package store

import (
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// isDebugger reports whether a rank is one of a debugger's daemons, which are never held.
func (j *Job) isDebugger(rank int) bool {
	app, _ := j.AppOf(rank)
	return j.Spec.Apps[app].Debugger
}

// toHold counts the ranks on this node that are to stop for a debugger.
func (j *Job) toHold() int {
	if j.holdable == 0 {
		for _, rank := range j.Share().Ranks() {
			if !j.isDebugger(rank) {
				j.holdable++
			}
		}
	}
	return j.holdable
}

// Started says that every rank on this node has a process.
func (j *Job) Started() {
	defer j.node.lock().unlock()
	if j.Spec.Hold == api.HoldAtExec || j.Spec.Hold != api.HoldNever && j.toHold() == 0 {
		j.node.cfg.Send(&wire.RanksHeld{Job: j.Namespace})
	}
}

// AtBreakpoint says that the rank has stopped itself, as api.HoldInApp asks.
func (p *Peer) AtBreakpoint() {
	defer p.node.lock().unlock()
	p.countHeld()
}

func (p *Peer) countHeld() {
	j := p.job
	if p.wasHeld || j.isDebugger(p.Rank) {
		return
	}
	p.wasHeld = true
	j.held++
	if j.held == j.toHold() {
		p.node.cfg.Send(&wire.RanksHeld{Job: j.Namespace})
	}
}

// Continue lets go the ranks that are held for a debugger, and those that would be.
func (j *Job) Continue() {
	defer j.node.lock().unlock()
	if j.Spec.Hold == api.HoldInApp && !j.released && !j.closed() {
		j.announce(&wire.Notification{Code: wire.NotifyDebuggerRelease, Affected: wire.Members{Job: j.Namespace}})
	}
	j.released = true
	for _, p := range j.peers {
		p.release()
	}
}
