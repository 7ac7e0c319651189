package state

import (
	"github.com/goprte/goprte/internal/transport/wire"
)

// A deferred is work that waits for the nodes to be in some state. It is an
// *addition, a *removal, or one of the types below.
type deferred interface{ deferred() }

type (
	// A pendingQuery waits for the DVM to form and, if it is about hardware, for the
	// devices to be known.
	pendingQuery struct {
		call     *call
		query    *wire.Query
		hardware bool
	}
	// A pendingAcquire is a scheduler's call, which waits for R to be whole.
	pendingAcquire struct{ call *call }
)

func (*addition) deferred()      {}
func (*removal) deferred()       {}
func (pendingQuery) deferred()   {}
func (pendingAcquire) deferred() {}

// attempt does work now if it can. Otherwise it is attempted again whenever nodes
// change. A change waits until no other is at work on its nodes.
func (m *Machine) attempt(work deferred) {
	switch w := work.(type) {
	case *addition:
		if m.pool.settled(w.names()) {
			m.startAddition(w)
			return
		}
	case *removal:
		if m.pool.settled(w.names) {
			m.startRemoval(w)
			return
		}
	case pendingQuery:
		if m.formed && (!w.hardware || m.pool.surveyed()) {
			m.answerQuery(w.call, w.query)
			return
		}
	case pendingAcquire:
		if m.formed && m.pool.surveyed() {
			m.inventory.subscribe(w.call)
			return
		}
	}
	m.changes.Defer(work)
}
