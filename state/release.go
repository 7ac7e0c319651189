package state

import (
	"cmp"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/session"
)

// releaseNodes gives up some nodes, each as the release of its whole reservation would.
// One that is in no reservation leaves the DVM. A reservation ends with its last node.
func (m *Machine) releaseNodes(c *call, request *wire.ReleaseNodes) *api.Error {
	nodes, err := m.pool.vetRelease(c.tool.Requester, request)
	if err != nil {
		return err
	}
	var leaving []string
	for _, n := range nodes {
		r := m.book.Home(n.Name)
		if r == nil || r.Brought(n.Name) {
			leaving = append(leaving, n.Name)
		}
		m.book.Drop(n.Name)
		if r != nil && len(r.Nodes()) == 0 {
			m.endReservation(r, true, "was released", nil)
		}
	}
	m.pool.changed = true
	m.attempt(&removal{names: leaving, why: "was released", call: c})
	return nil
}

// vetRelease returns the nodes that a request gives up, if the requester may.
func (p *nodePool) vetRelease(by session.Requester, request *wire.ReleaseNodes) (nodes []*node, err *api.Error) {
	var from *session.Reservation
	if request.Target != (api.Target{}) {
		if from, err = p.book.Find(by, request.Target); err != nil {
			return nil, err
		}
	}
	switch {
	case request.Nodes < 0 || (request.Nodes > 0) == !request.Hosts.Empty():
		return nil, api.Errorf(api.CodeInvalid, "give either hosts or a positive number of nodes to release")
	case request.Nodes > 0:
		return p.pickForRelease(from, request.Nodes)
	}
	if nodes, err = p.named(request.Hosts); err != nil {
		return nil, err
	}
	for _, n := range nodes {
		r := p.book.Home(n.Name)
		if from != nil && r != from {
			return nil, api.Errorf(api.CodeNotFound, "node %s is not in reservation %s", n.Name, from.ID).WithNode(n.Name)
		}
		if r == nil {
			continue
		}
		if _, err := p.book.Find(by, api.Target{ID: r.ID}); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// pickForRelease chooses the idlest and newest nodes of a reservation or, if that is nil,
// of those that the default pool has grown by.
func (p *nodePool) pickForRelease(from *session.Reservation, wanted int) ([]*node, *api.Error) {
	nodes := slices.DeleteFunc(slices.Clone(p.All()), func(n *node) bool {
		return p.book.Home(n.Name) != from || from == nil && (n.permanent || n.phase != up)
	})
	if wanted > len(nodes) {
		holder := "the default pool has grown by"
		if from != nil {
			holder = "reservation " + from.ID + " has"
		}
		return nil, api.Errorf(api.CodeInvalid, "cannot release %d nodes: %s %d", wanted, holder, len(nodes))
	}
	slices.Reverse(nodes)
	slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(a.used, b.used) })
	return nodes[:wanted], nil
}
