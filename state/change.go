package state

import (
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/ras"
)

// changes is the Machine's record of growing and shrinking.
type changes struct {
	// growing counts the growths that somebody asked for and that are not done.
	// While there are any, a job that does not fit waits instead of failing.
	growing int
	// deferred is the work that waits for the nodes to be in some state.
	deferred []deferred
	tickets  map[uint64]*ticket
	// nodesChanged is set when any node's state has, until followUp has run.
	// epoch counts those times.
	nodesChanged bool
	epoch        uint64
}

type deferred struct {
	ready func() bool
	start func()
}

// A change is one growth or one shrink. Each counts only its own nodes.
type change struct {
	// nodes are those that a growth starts. It commits them all, or none.
	nodes  []*node
	launch *launch
	// background is set for the return of a node that nobody waits for.
	background bool
	// waiting counts the reports, departures and adoptions still to come.
	waiting int
	failure *api.Error
	// blamed names all the nodes of a failure that a launcher reported as one.
	blamed []string
	// slowest is the node that reported last.
	slowest string
	// then, if set, is called once, with failure.
	then func(*api.Error)
}

// progress notes that one thing that c waits for has happened.
func (m *Machine) progress(c *change) {
	if c == nil {
		return
	}
	if c.waiting--; c.waiting > 0 {
		return
	}
	if c.failure == nil {
		for _, n := range c.nodes {
			n.growth, n.transient, n.fault = nil, false, ""
			m.moveNode(n, committed)
			m.emit(api.Event{Type: api.EventNodeUp, Node: n.Name})
			if n.changing {
				m.featuresSet(n, n.features, "")
			}
		}
	}
	if m.nodesChanged = true; c.then != nil {
		c.then(c.failure)
	}
}

// startGrowth starts the daemons of c's nodes, which are inactive or down.
func (m *Machine) startGrowth(c *change) {
	c.waiting = len(c.nodes) + 1
	var remote []*node
	for _, n := range c.nodes {
		n.growth = c
		n.retry.stop()
		m.moveNode(n, planned)
		if !n.Local && m.Mode != OnPaper {
			remote = append(remote, n)
			continue
		}
		if m.Mode != OnPaper {
			n.daemon, m.self.node = m.self, n
		}
		m.learn(n, m.selfReport)
		m.nodeReported(n)
	}
	if len(remote) > 0 {
		c.launch = m.plan(remote)
		m.begin(c.launch)
	}
	m.progress(c)
}

func (m *Machine) nodeReported(n *node) {
	if n.phase == leaving {
		m.depart(n)
		return
	}
	m.moveNode(n, reported)
	n.growth.slowest = n.Name
	m.progress(n.growth)
}

// growthLost rolls a growth back, because it has lost n in the phase was.
func (m *Machine) growthLost(c *change, n *node, was nodePhase, cause string) {
	c.nodes = without(c.nodes, n)
	if was == joined {
		c.waiting++
	}
	if m.Configured && !m.formed && !c.background {
		c.blamed = nil // A configured inventory forms with whatever comes.
		m.progress(c)
		return
	}
	if c.blamed == nil {
		c.blamed = []string{n.Name}
	}
	c.failure = api.Errorf(api.CodeCannotStart, "cannot start a daemon on %s: %s", hostlist.Compress(c.blamed), cause)
	if c.launch != nil {
		m.abandon(c.launch)
	}
	others := c.nodes
	c.nodes, c.waiting = nil, 1
	m.dismiss(c, others, nil)
	m.progress(c)
}

// dismiss makes nodes leave, as part of c. Their jobs fail with what why says.
func (m *Machine) dismiss(c *change, nodes []*node, why func(*node) *api.Error) {
	for _, n := range nodes {
		c.waiting++
		n.growth, n.departure = nil, c
		n.retry.stop()
		m.moveNode(n, dismissed)
	}
	for _, n := range nodes {
		for _, s := range slices.Clone(n.shares) {
			m.fail(s.job, why(n))
		}
	}
	for _, n := range nodes {
		m.depart(n)
	}
}

// form brings up the first pool.
func (m *Machine) form(self *wire.Report) {
	m.selfReport, m.self.addresses = self, self.Addresses
	c := &change{}
	for _, known := range m.Nodes {
		n := m.addNode(known)
		if n.permanent = true; m.Mode == BySite {
			n.phase, n.fault = down, "its daemon has not reported"
		} else if !n.Inactive {
			c.nodes = append(c.nodes, n)
		}
	}
	if m.Nodes = nil; m.Configured {
		m.lastVpid = wire.Vpid(m.nextRank)
	}
	began := m.now
	c.then = func(err *api.Error) {
		m.growing--
		m.announce(err)
		if m.failure = err; err != nil {
			m.shutDown()
			return
		}
		m.formed = true
		m.Status.Phases = []api.Phase{
			{Name: "prepare", Duration: began.Sub(m.Status.Started)},
			{Name: "start daemons", Duration: m.now.Sub(began), Slowest: c.slowest},
		}
	}
	m.growing++
	m.startGrowth(c)
}

// announce raises the one event that ends a change.
func (m *Machine) announce(err *api.Error) *api.Event {
	if err != nil {
		return m.emit(api.Event{Type: api.EventDVMChangeFailed, Message: err.Message})
	}
	return m.emit(api.Event{Type: api.EventDVMReady})
}

// when calls start as soon as ready holds. It is tested whenever nodes change.
func (m *Machine) when(ready func() bool, start func()) {
	if ready() {
		start()
	} else {
		m.deferred = append(m.deferred, deferred{ready, start})
	}
}

// whenSettled calls start once no other change is at work on the named nodes.
func (m *Machine) whenSettled(names []string, start func()) {
	m.when(func() bool {
		return !slices.ContainsFunc(names, func(name string) bool {
			n, found := m.pool.Find(name)
			return found && !n.settled()
		})
	}, start)
}

func (m *Machine) resumeDeferred() {
	waiting := m.deferred
	m.deferred = nil
	for _, d := range waiting {
		m.when(d.ready, d.start)
	}
}

// bringIn grows the DVM by those of hosts that are not up, and then gives all
// their new counts. acquired is the manager's job that they come from, if any.
// then is told which nodes were started, or the failure.
func (m *Machine) bringIn(hosts []hostfile.Host, acquired string, then func([]*node, *api.Error)) {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.Name
	}
	m.growing++
	m.whenSettled(names, func() {
		c := &change{}
		nodes := make([]*node, len(hosts))
		chosen := map[*node]bool{}
		for i, h := range hosts {
			if nodes[i] = m.nodeFor(h, acquired); nodes[i].phase != up && !chosen[nodes[i]] {
				c.nodes, chosen[nodes[i]] = append(c.nodes, nodes[i]), true
			}
		}
		c.then = func(err *api.Error) {
			if m.growing--; err == nil {
				for i, n := range nodes {
					n.recount(hosts[i])
				}
			}
			then(c.nodes, err)
		}
		m.startGrowth(c)
	})
}

// nodeFor returns the node that h names, adding it to the pool if it is new.
func (m *Machine) nodeFor(h hostfile.Host, acquired string) *node {
	n, found := m.pool.Find(h.Name)
	if !found {
		known := ras.Node{Host: h, Job: acquired}
		if slices.ContainsFunc(m.LocalNames, func(name string) bool { return strings.EqualFold(name, h.Name) }) {
			known.Local, known.Aliases = true, m.LocalNames
		}
		n = m.addNode(known)
		n.transient, n.acquired = true, acquired
	}
	if h.User != "" || h.Port != 0 {
		n.User, n.Port = h.User, h.Port
	}
	return n
}

func (n *node) recount(h hostfile.Host) {
	if h.Slots > 0 {
		n.Slots, n.Soft = h.Slots, false
	}
	if h.Adjust != 0 {
		n.Slots, n.Soft = max(1, n.slots()+h.Adjust), false
	}
	if h.MaxSlots > 0 {
		n.MaxSlots = h.MaxSlots
	}
}

func (m *Machine) acceptChange(c *call) {
	c.change = true
	m.notify(c, nil)
}

func (m *Machine) grow(c *call, change api.Change) *api.Error {
	hosts, err := m.additions(change)
	done := func(_ []*node, err *api.Error) { m.finish(c, m.announce(err)) }
	switch {
	case err != nil:
		return err
	case change.Nodes < 0 || change.Nodes > 0 && len(hosts) > 0:
		return api.Errorf(api.CodeInvalid, "give either hosts or a positive number of nodes")
	case change.Nodes > 0:
		if err := m.vetMore(change.Nodes); err != nil {
			return err
		}
		m.acceptChange(c)
		m.getMore(c, change.Nodes, done)
	default:
		m.acceptChange(c)
		m.bringIn(hosts, "", done)
	}
	return nil
}

func (m *Machine) shrink(c *call, hosts api.Hosts) *api.Error {
	nodes, err := m.named(hosts)
	if err != nil {
		return err
	}
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	m.acceptChange(c)
	m.takeOut(names, "was removed from the DVM", func() { m.finish(c, m.announce(nil)) })
	return nil
}

// takeOut shrinks the DVM by those of the named nodes that it has.
func (m *Machine) takeOut(names []string, why string, then func()) {
	m.whenSettled(names, func() {
		var nodes []*node
		for _, name := range names {
			if n, found := m.pool.Find(name); found {
				nodes, n.transient = append(nodes, n), !n.permanent
			}
		}
		c := &change{waiting: 1, then: func(*api.Error) { then() }}
		m.dismiss(c, nodes, func(n *node) *api.Error { return api.Errorf(api.CodeNodeLost, "node %s %s", n.Name, why) })
		m.progress(c)
	})
}
