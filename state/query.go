package state

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/daemontree"
)

func (m *Machine) query(c *call, q *wire.Query) *api.Error {
	switch q.Topic {
	case wire.TopicJob:
		j, err := m.jobs.find(q.Name)
		if err != nil {
			return err
		}
		if j.run == nil {
			m.out.finish(c, j.facts(nil))
		} else {
			m.askRanks(j, c)
		}
	case wire.TopicLoads:
		m.askLoads(c)
	case wire.TopicReady:
		m.attempt(pendingQuery{call: c, query: q})
	case wire.TopicResources, wire.TopicDevices, wire.TopicTopology:
		m.attempt(pendingQuery{call: c, query: q, hardware: true})
	default:
		m.answerQuery(c, q)
	}
	return nil
}

func (m *Machine) answerQuery(c *call, q *wire.Query) {
	facts := &wire.Facts{}
	var err *api.Error
	switch q.Topic {
	case wire.TopicResources:
		facts.Document = m.pool.resources(m.pool.listed(true)).Encode()
	case wire.TopicStatus, wire.TopicReady:
		facts.Status = m.status()
	case wire.TopicNodes:
		for _, n := range m.pool.All() {
			facts.Nodes = append(facts.Nodes, m.pool.describe(n))
		}
	case wire.TopicJobs:
		facts.Jobs = m.jobs.describe()
	case wire.TopicReservations:
		for _, r := range m.book.All() {
			facts.Reservations = append(facts.Reservations, r.Describe())
		}
	case wire.TopicDevices:
		facts.Devices, err = m.pool.describeDevices(q.Name)
	case wire.TopicTopology:
		var n *node
		if n, err = m.pool.reportedNode(q.Name); err == nil {
			facts.Document = n.topology.XML(n.devices)
		}
	case wire.TopicShare:
		facts.Share, err = describeShares(m.jobs.findLive(c.tool.Name))
	default:
		const format = "this DVM (goprte %s) knows nothing of %q; the tool is newer"
		err = api.Errorf(api.CodeUnsupported, format, m.Status.Version, q.Topic)
	}
	if err != nil {
		m.out.refuse(c, err)
	} else {
		m.out.finish(c, facts)
	}
}

func (m *Machine) status() *api.Status {
	s := m.Status
	s.Ready = m.formed
	s.Reservations = len(m.book.All())
	m.pool.count(&s)
	m.jobs.count(&s)
	return &s
}

// count fills in the numbers of nodes and slots, and the nodes that somebody waits for.
func (p *nodePool) count(s *api.Status) {
	s.Nodes = len(p.All())
	s.Pending = []string{}
	for _, n := range p.All() {
		s.Used += n.used
		if n.usable() {
			s.NodesUp++
			s.Slots += n.slots()
		}
		if n.phase == starting && n.growth.purpose != nil {
			s.Pending = append(s.Pending, n.Name)
		}
	}
}

func (p *nodePool) describe(n *node) api.Node {
	info := api.Node{
		Name: n.Name, Slots: n.slots(), Used: n.used,
		Features:  append(append([]string{}, n.properties()...), n.features.Active...),
		Available: append(append([]string{}, n.properties()...), n.features.Available...),
	}
	info.State, info.Reason = n.state()
	if d := n.daemon; d != nil && d.Phase() != daemontree.Expected {
		info.Vpid = new(d.Vpid)
		if d.Parent() != nil {
			info.Parent = new(d.Parent().Vpid)
		}
	}
	if r := p.book.Holder(n.Name); r != nil {
		info.Reservation = r.ID
	}
	return info
}

// facts is the answer to a query about the job alone.
func (j *job) facts(ranks []api.RankInfo) *wire.Facts {
	info := j.describe()
	info.Ranks = ranks
	info.History = j.events.All()
	return &wire.Facts{Jobs: []api.JobInfo{info}}
}

// reportedNode finds a node whose hardware is known.
func (p *nodePool) reportedNode(name string) (*node, *api.Error) {
	n, found := p.Find(name)
	if !found {
		return nil, errNoNode(name)
	}
	if n.topology == nil {
		return nil, api.Errorf(api.CodeNotFound, "no daemon has reported from node %s", n.Name).WithNode(n.Name)
	}
	return n, nil
}

func errNoNode(name string) *api.Error {
	return api.Errorf(api.CodeNotFound, `node %s not found in this DVM; "prtectl nodes" lists its nodes`, name)
}

func (p *nodePool) describeDevices(name string) (devices []api.Device, err *api.Error) {
	nodes := p.All()
	if name != "" {
		nodes = make([]*node, 1)
		if nodes[0], err = p.reportedNode(name); err != nil {
			return nil, err
		}
	}
	for _, n := range nodes {
		for _, d := range n.devices {
			device := api.Device{Node: n.Name, UUID: d.UUID, OSName: d.OSName, Type: d.Type.String(), Up: d.Up}
			devices = append(devices, device)
		}
	}
	return devices, nil
}

// describeShares says what a job holds on each of its nodes. j is nil if it is not live.
func describeShares(j *job) (holdings []api.Holding, err *api.Error) {
	if j == nil || j.run == nil {
		return nil, api.Errorf(api.CodeNotFound, "this tool was not started by a rank of a running job")
	}
	for _, s := range j.shares {
		if s.node.phase == up && !j.spec.OnController {
			holdings = append(holdings, s.describe())
		}
	}
	return holdings, nil
}

func (s *share) describe() api.Holding {
	cpus, devices := s.holdings()
	if cpus == nil {
		cpus = s.node.topology.CPUs()
	}
	cores := s.node.topology.Touched(topo.Core, cpus).Count()
	h := api.Holding{Node: s.Node, Slots: s.Count(), Cores: cores, Properties: s.node.properties()}
	for number, gpu := range s.node.gpus() {
		if slices.Contains(osNames(devices), gpu.OSName) {
			h.GPUs = append(h.GPUs, gpu.OSName)
			h.GPUNumbers = append(h.GPUNumbers, number)
		}
	}
	return h
}
