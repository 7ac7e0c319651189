package state

import (
	"cmp"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
)

func (m *Machine) query(c *call, q *wire.Query) *api.Error {
	answer := func() {
		if facts, err := m.facts(c.tool, q); err != nil {
			m.refuse(c, err)
		} else {
			m.finish(c, facts)
		}
	}
	switch q.Topic {
	case wire.TopicJob:
		return m.queryJob(c, q.Name)
	case wire.TopicReady:
		m.when(func() bool { return m.formed }, answer)
	case wire.TopicResources, wire.TopicDevices, wire.TopicTopology:
		m.whenKnown(answer)
	default:
		answer()
	}
	return nil
}

func (m *Machine) facts(t *tool, q *wire.Query) (facts *wire.Facts, err *api.Error) {
	facts = &wire.Facts{}
	switch q.Topic {
	case wire.TopicResources:
		facts.Document = m.resources(m.listed(true)).Encode()
	case wire.TopicStatus, wire.TopicReady:
		facts.Status = m.status()
	case wire.TopicNodes:
		for _, n := range m.pool.All() {
			facts.Nodes = append(facts.Nodes, m.describeNode(n))
		}
	case wire.TopicJobs:
		jobs := append(inOrder(m.past), m.liveJobs()...)
		slices.SortFunc(jobs, func(a, b *job) int { return cmp.Compare(a.id, b.id) })
		for _, j := range jobs {
			facts.Jobs = append(facts.Jobs, j.describe())
		}
	case wire.TopicReservations:
		for _, r := range m.book.All() {
			facts.Reservations = append(facts.Reservations, r.Describe())
		}
	case wire.TopicDevices:
		facts.Devices, err = m.queryDevices(q.Name)
	case wire.TopicTopology:
		var n *node
		if n, err = m.reportedNode(q.Name); err == nil {
			facts.Document = n.topology.XML(n.devices)
		}
	case wire.TopicShare:
		facts.Share, err = m.queryShare(t)
	default:
		err = api.Errorf(api.CodeUnsupported, "this DVM (goprte %s) knows nothing of %q; the tool is newer", m.Status.Version, q.Topic)
	}
	return facts, err
}

func (m *Machine) status() *api.Status {
	s := m.Status
	s.Ready, s.Nodes, s.Ended, s.Reservations = m.formed, len(m.pool.All()), m.endings, len(m.book.All())
	s.Pending = []string{}
	for _, n := range m.pool.All() {
		if s.Used += n.used; n.usable() {
			s.NodesUp, s.Slots = s.NodesUp+1, s.Slots+n.slots()
		}
		if n.phase == starting && !n.growth.background {
			s.Pending = append(s.Pending, n.Name)
		}
	}
	for _, j := range m.jobs {
		if j.state == api.JobWaiting {
			s.Waiting++
		}
	}
	s.Running = len(m.jobs) - s.Waiting
	return &s
}

func (m *Machine) describeNode(n *node) api.Node {
	info := api.Node{
		Name: n.Name, Slots: n.slots(), Used: n.used,
		Features:  append(append([]string{}, n.properties()...), n.features.Active...),
		Available: append(append([]string{}, n.properties()...), n.features.Available...),
	}
	info.State, info.Reason = n.state()
	if d := n.daemon; d != nil && d.phase != expected {
		if info.Vpid = new(d.Vpid); d.parent != nil {
			info.Parent = new(d.parent.Vpid)
		}
	}
	if r := m.book.Holder(n.Name); r != nil {
		info.Reservation = r.ID
	}
	return info
}

func (j *job) describe() api.JobInfo {
	info := api.JobInfo{ID: j.name, Name: j.label, State: j.state, Size: j.size, Command: j.command, Parent: j.parent}
	switch {
	case j.state == api.JobWaiting:
		info.Reason = "waiting for " + j.waitsFor
	case j.err != nil:
		info.Reason = j.err.Message
	}
	if j.result != nil {
		info.Exit = new(j.result.Exit)
	}
	return info
}

func (m *Machine) queryJob(c *call, name string) *api.Error {
	j, err := m.find(name)
	if err != nil {
		return err
	}
	answer := func(ranks []api.RankInfo) {
		info := j.describe()
		info.Ranks, info.History = ranks, slices.Clone(j.events)
		m.finish(c, &wire.Facts{Jobs: []api.JobInfo{info}})
	}
	if j.run == nil {
		answer(nil)
	} else {
		m.askRanks(j, answer)
	}
	return nil
}

// reportedNode finds a node whose hardware is known.
func (m *Machine) reportedNode(name string) (*node, *api.Error) {
	n, found := m.pool.Find(name)
	if !found {
		return nil, errNoNode(name)
	}
	if n.topology == nil {
		return nil, api.Errorf(api.CodeNotFound, "no daemon has reported from node %s", n.Name)
	}
	return n, nil
}

func errNoNode(name string) *api.Error {
	return api.Errorf(api.CodeNotFound, `node %s not found in this DVM; "prtectl nodes" lists its nodes`, name)
}

func (m *Machine) queryDevices(name string) (devices []api.Device, err *api.Error) {
	nodes := m.pool.All()
	if name != "" {
		nodes = make([]*node, 1)
		if nodes[0], err = m.reportedNode(name); err != nil {
			return nil, err
		}
	}
	for _, n := range nodes {
		for _, d := range n.devices {
			devices = append(devices, api.Device{Node: n.Name, UUID: d.UUID, OSName: d.OSName, Type: d.Type.String(), Up: d.Up})
		}
	}
	return devices, nil
}

func (m *Machine) queryShare(t *tool) (holdings []api.Holding, err *api.Error) {
	j := m.live(t.Name)
	if j == nil || j.run == nil {
		return nil, api.Errorf(api.CodeNotFound, "this tool was not started by a rank of a running job")
	}
	for _, s := range j.shares {
		if s.node.phase != up {
			continue
		}
		cpus, devices := s.holdings()
		if cpus == nil {
			cpus = s.node.topology.CPUs()
		}
		h := api.Holding{Node: s.Node, Slots: s.Count(), Cores: s.node.topology.Touched(topo.Core, cpus).Count(), Properties: s.node.properties()}
		for number, gpu := range s.node.gpus() {
			if slices.Contains(osNames(devices), gpu.OSName) {
				h.GPUs, h.GPUNumbers = append(h.GPUs, gpu.OSName), append(h.GPUNumbers, number)
			}
		}
		holdings = append(holdings, h)
	}
	return holdings, nil
}
