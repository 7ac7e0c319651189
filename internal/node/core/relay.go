package core

import "github.com/goprte/goprte/internal/transport/wire"

// learnRoute notes that a daemon is below a child, since its Up has come from there. Each
// sends one when it first reports, and again whenever the way above it has changed.
func (d *Daemon) learnRoute(to wire.Vpid, child *peer) {
	if to != child.id.Vpid {
		d.routes[to] = child.id.Vpid
	}
}

// sendDirect sends a message to another daemon, and not through the controller.
func (d *Daemon) sendDirect(to wire.Vpid, message wire.Message) {
	body, err := wire.Append(nil, message)
	if err != nil {
		d.abort(d.parent, err)
		return
	}
	d.relay(nil, &wire.Relay{To: to, Body: body})
}

// relay takes a Relay one step on: down if its daemon is known to be below, and otherwise up.
// Each step back up removes a stale route, so none goes round for ever. From is nil for our own.
func (d *Daemon) relay(from *peer, m *wire.Relay) {
	if m.To == d.branch.Identity.Vpid && from != nil {
		d.do(Decode{from.link, m.Body})
		return
	}
	next := d.children[m.To]
	if via, known := d.routes[m.To]; known && next == nil {
		next = d.children[via]
	}
	if next == nil || next == from {
		delete(d.routes, m.To)
		if d.isRoot() || d.parent == nil {
			return
		}
		next = d.parent
	}
	d.do(Send{next.link, wire.Bulk, m})
}
