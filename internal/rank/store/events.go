package store

import (
	"slices"

	"github.com/goprte/goprte/internal/transport/wire"
)

// MaxKeptEvents is how many events are kept for those who register late.
const MaxKeptEvents = 1024

type listener struct{ hear func(*wire.Notification) }

// Listen calls hear with each event for the peer, beginning with those kept
// since its job started here, until stop is called or the rank exits.
func (p *Peer) Listen(hear func(*wire.Notification)) (stop func()) {
	n, l := p.node, &listener{hear}
	defer n.lock().unlock()
	p.listeners = append(p.listeners, l)
	if p.job != nil {
		for _, m := range p.job.events {
			if p.wants(m) {
				n.later(func() { hear(m) })
			}
		}
	}
	return func() {
		defer n.lock().unlock()
		p.listeners = slices.DeleteFunc(p.listeners, func(other *listener) bool { return other == l })
	}
}

// wants leaves out an event's source, whose library has already run its handlers.
func (p *Peer) wants(m *wire.Notification) bool {
	return m.Source != p.Proc && (len(m.Targets) == 0 || slices.ContainsFunc(m.Targets, p.among))
}

// Notify raises an event wherever its targets are.
func (n *Node) Notify(m *wire.Notification) {
	defer n.lock().unlock()
	n.cfg.Send(m)
}

// Announce raises an event on this node alone.
func (n *Node) Announce(m *wire.Notification) {
	defer n.lock().unlock()
	n.announce(m)
}

func (n *Node) announce(m *wire.Notification) {
	for _, p := range n.tools {
		p.tell(m)
	}
	if m.Tools {
		return
	}
	for _, j := range n.jobs {
		named := slices.ContainsFunc(m.Targets, func(t wire.Members) bool { return t.Job == j.Namespace })
		if !j.closed() && (named || len(m.Targets) == 0) {
			j.announce(m)
		}
	}
}

func (j *Job) announce(m *wire.Notification) {
	if !m.Fleeting {
		j.events = append(j.events[max(len(j.events)+1-MaxKeptEvents, 0):], m)
	}
	for _, rank := range j.Share().Ranks() {
		p := j.peer(rank)
		if m.Group != nil && p.wants(m) && !p.hearOfGroup(m) {
			continue
		}
		p.tell(m)
		if m.Code == wire.NotifyDebuggerRelease && p.wants(m) {
			p.release()
		}
	}
}

func (p *Peer) tell(m *wire.Notification) {
	if p.wants(m) {
		for _, l := range p.listeners {
			p.node.later(func() { l.hear(m) })
		}
	}
}
