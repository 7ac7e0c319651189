package state

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/changes"
	"github.com/goprte/goprte/state/internal/daemontree"
)

// A removal shrinks the DVM by those of the named nodes that it has.
type removal struct {
	names []string
	// why completes "node NAME ", for the jobs that fail.
	why string
	// call, if set, is answered once the nodes have left.
	call *call
}

// answer ends the removal's call. One that asked for a change gets its event.
func (r *removal) answer(out *outbox) {
	switch {
	case r.call == nil:
	case r.call.change:
		out.finish(r.call, out.announce(nil))
	default:
		out.finish(r.call, nil)
	}
}

func (m *Machine) shrink(c *call, hosts api.Hosts) *api.Error {
	nodes, err := m.pool.named(hosts)
	if err != nil {
		return err
	}
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	m.out.acceptChange(c)
	m.attempt(&removal{names: names, why: "was removed from the DVM", call: c})
	return nil
}

func (m *Machine) startRemoval(r *removal) {
	var nodes []*node
	for _, name := range r.names {
		if n, found := m.pool.Find(name); found {
			n.transient = !n.permanent
			nodes = append(nodes, n)
		}
	}
	c := &change{Change: changes.Shrink[*node](), purpose: r}
	m.dismiss(c, nodes, r.why)
	m.progress(c)
}

// depart takes a leaving node one step further, if it can go one. Its daemon is
// told to exit once its jobs have ended and those of its children that also leave
// have left, which spares those a needless adoption.
func (m *Machine) depart(n *node) {
	if n == nil || n.phase != leaving || len(n.shares) > 0 {
		return
	}
	d := n.daemon
	switch {
	case d == nil || d == m.tree.Root():
		m.nodeGone(n, "")
	case slices.ContainsFunc(d.Children(), func(child *daemon) bool { return child.Node.phase == leaving }):
	case d.Phase() == daemontree.Expected:
		m.lose(d, "it is no longer wanted")
	case d.Dismiss():
		m.out.send(d.Vpid, &wire.Dismiss{})
	}
}
