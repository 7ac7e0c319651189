package store

import "github.com/goprte/goprte/internal/transport/wire"

// AskURI asks a daemon for the address of its PMIx server. One that is lost does not
// answer, so the caller must forget the question when it stops waiting.
func (n *Node) AskURI(daemon wire.Vpid, done func(uri string)) (forget func()) {
	defer n.lock().unlock()
	id := n.newID()
	n.uriCalls[id] = done
	n.cfg.Send(&wire.ServerURI{ID: id, From: n.cfg.Vpid, To: daemon})
	return func() {
		defer n.lock().unlock()
		delete(n.uriCalls, id)
	}
}

func (n *Node) serverURI(m *wire.ServerURI) {
	if m.URI == "" {
		n.cfg.Send(&wire.ServerURI{ID: m.ID, From: m.To, To: m.From, URI: n.cfg.URI()})
	} else if done := n.uriCalls[m.ID]; done != nil {
		delete(n.uriCalls, m.ID)
		n.later(func() { done(m.URI) })
	}
}
