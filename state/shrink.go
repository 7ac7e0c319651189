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

// evict clears a leaving node of a share. A job that would outlive the node's crash has
// only its ranks there stopped, and any other fails.
func (m *Machine) evict(s *share, why string) {
	switch j := s.job; {
	case !s.started || wire.NodeLost.Ends(j.spec):
		m.fail(j, api.Errorf(api.CodeNodeLost, "node %s %s", s.Node, why).WithNode(s.Node))
	case s.done:
		s.leave()
	default:
		s.evicted = "it " + why
		m.out.send(s.Vpid, &wire.Stop{Job: j.id})
	}
}

// shareEnded takes a daemon's word that nothing of a share is left. s may be nil.
func (m *Machine) shareEnded(s *share, report *wire.Done) {
	if s == nil || s.evicted == "" {
		m.done(s, report)
		return
	}
	m.shareLost(s, s.evicted)
	m.depart(s.node)
}

// isEvictionsEcho reports whether a daemon's message would pass off evicted ranks as having
// exited of themselves, for which the ranks that wait for them would fail their job.
func (m *Machine) isEvictionsEcho(d *daemon, message wire.ExchangeMessage) bool {
	exits, ok := message.(*wire.CleanExits)
	if !ok || !exits.All {
		return false
	}
	s := m.jobs.shareOf(m.jobs.number(exits.Job), d)
	return s != nil && s.evicted != ""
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
