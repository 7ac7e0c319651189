package state

import (
	"cmp"
	"errors"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/session"
)

// A reach is the nodes that one attempt to place a job may use, and how it is to
// see them.
type reach struct {
	// nodes are offered, in order. A constraint narrows them from scope.
	nodes, scope []*node
	// idle has them seen as if nothing ran there, and claimed as if full.
	idle    bool
	claimed map[*node]bool

	offered, scoped map[*node]bool
}

func (r *reach) offers(n *node) bool      { return member(&r.offered, r.nodes, n) }
func (r *reach) withinScope(n *node) bool { return member(&r.scoped, r.scope, n) }

// member tests for n in nodes, through a set that it builds on first use.
func member(set *map[*node]bool, nodes []*node, n *node) bool {
	if *set == nil {
		*set = make(map[*node]bool, len(nodes))
		for _, n := range nodes {
			(*set)[n] = true
		}
	}
	return (*set)[n]
}

// A fit is a placement that nothing has been committed to yet.
type fit struct {
	*place.Map
	// nodes are those that the Map's indexes refer to.
	nodes []*node
	// changes are what must first be done to the features of those that it uses.
	changes []features.Choice
}

// used lists the nodes that have ranks, by their lowest ranks.
func (f *fit) used() (nodes []*node) {
	seen := make([]bool, len(f.nodes))
	for _, r := range f.Ranks {
		if !seen[r.Node] {
			nodes, seen[r.Node] = append(nodes, f.nodes[r.Node]), true
		}
	}
	return nodes
}

func (m *Machine) hasEnded(r *session.Reservation) bool { return !m.book.Live(r) }

// inScope reports whether a node is in the union of what a job targets.
func (m *Machine) inScope(j *job, n *node) bool {
	if j.inPool && m.book.Holder(n.Name) == nil {
		return true
	}
	return len(j.targets) > 0 && slices.Contains(j.targets, m.book.Home(n.Name))
}

func (m *Machine) reach(j *job, wanted func(*node) bool) *reach {
	nodes := make([]*node, 0, len(m.pool.All()))
	for _, n := range m.pool.All() {
		if wanted(n) && m.inScope(j, n) {
			nodes = append(nodes, n)
		}
	}
	return &reach{nodes: nodes, scope: nodes}
}

// fitNow places a job on what is free, keeping off the claimed nodes.
func (m *Machine) fitNow(j *job, claimed map[*node]bool) (*fit, *api.Error) {
	if j.host != nil {
		return m.fitWithin(j)
	}
	r := m.reach(j, func(n *node) bool { return n.usable() && (n.heldFor == nil || n.heldFor == j) })
	r.claimed = claimed
	return m.fit(j, r)
}

// fitEver places a job as if every node that it may one day have were idle. A
// drained or offline node counts only for a job that was told to queue.
func (m *Machine) fitEver(j *job) (*fit, *api.Error) {
	hopeful := j.spec.Queue && j.setback == ""
	r := m.reach(j, func(n *node) bool {
		present := n.phase == up || n.changing || hopeful && n.phase != leaving && n.phase != inactive && m.expectedBack(n)
		return present && !n.Excluded && (n.drained == "" || hopeful)
	})
	r.idle = true
	return m.fit(j, r)
}

func (m *Machine) fit(j *job, r *reach) (*fit, *api.Error) {
	if j.constraint != nil && len(r.nodes) > 0 {
		return m.fitFeatures(j, r)
	}
	return m.fitOn(j, r, j.request.Default)
}

// fitOn places a job on the nodes of r, whatever their features.
func (m *Machine) fitOn(j *job, r *reach, fallback place.Policy) (*fit, *api.Error) {
	request := j.request
	request.Apps, request.Default = slices.Clone(request.Apps), fallback
	for i := range request.Apps {
		var err *api.Error
		if request.Apps[i].Hosts, err = m.selection(j, request.Apps[i].Hosts, r); err != nil {
			return nil, err
		}
	}
	if len(r.nodes) == 0 {
		return nil, m.whyNowhere(j)
	}
	views := make([]place.Node, len(r.nodes))
	for i, n := range r.nodes {
		views[i] = n.view(r)
	}
	if f := m.fitAsManagerWishes(j, r, request, views); f != nil {
		return f, nil
	}
	placed, err := place.Place(request, views)
	switch {
	case errors.Is(err, place.ErrInvalid):
		return nil, invalid(err)
	case errors.Is(err, place.ErrBusy) && !j.spec.Queue:
		return nil, api.Errorf(api.CodeNoRoom, "%v", err)
	case err != nil:
		return nil, api.Errorf(api.CodeNoRoom, "%v%s", err, m.missing(j))
	case j.spec.Stdin == api.StdinOne && j.spec.StdinRank >= len(placed.Ranks):
		return nil, api.Errorf(api.CodeInvalid, "--stdin names rank %d, but the job has %d ranks", j.spec.StdinRank, len(placed.Ranks))
	}
	return &fit{Map: placed, nodes: r.nodes}, nil
}

// view describes a node to package place.
func (n *node) view(r *reach) place.Node {
	v := place.Node{
		Name: n.Name, Aliases: n.Aliases, Local: n.Local, Slots: n.Slots, MaxSlots: n.MaxSlots,
		Soft: n.Soft, Topo: n.topology, Devices: n.devices,
	}
	if !r.idle {
		v.Used, v.Load = n.used, &n.load
	}
	if r.claimed[n] {
		v.Slots = max(1, n.slots())
		v.Used, v.MaxSlots = max(v.Used, v.Slots), v.Slots
	}
	return v
}

// fitAsManagerWishes follows the resource manager's binding for a job whose user
// chose none. It returns nil if there is no such wish or the job cannot meet it.
func (m *Machine) fitAsManagerWishes(j *job, r *reach, request place.Request, views []place.Node) *fit {
	if j.chosePlacement {
		return nil
	}
	if m.Suggested != nil {
		request.Default = *m.Suggested
		if placed, err := place.Place(request, views); err == nil {
			return &fit{Map: placed, nodes: r.nodes}
		}
	}
	app := request.Apps[0]
	size := cmp.Or(app.Procs, len(m.Pins))
	if size == 0 || size > len(m.Pins) || len(request.Apps) > 1 || len(app.Hosts) > 0 {
		return nil
	}
	index := make(map[*node]int, len(r.nodes))
	for i, n := range r.nodes {
		index[n] = i
	}
	f := &fit{Map: &place.Map{}, nodes: r.nodes}
	for _, pin := range m.Pins[:size] {
		n, _ := m.pool.Find(pin.Node)
		i, offered := index[n]
		if !offered || views[i].Used > 0 {
			return nil
		}
		cpus := cpuset.Of(pin.CPUs...)
		f.Ranks = append(f.Ranks, place.Rank{Node: i, CPUs: cpus, Held: cpus})
	}
	return f
}

// missing names, for a refusal, a node that the job could otherwise have used.
func (m *Machine) missing(j *job) string {
	for _, n := range m.pool.All() {
		if state, reason := n.state(); m.inScope(j, n) && (state == api.NodeDown || state == api.NodeDrained) {
			return " (node " + n.Name + " is " + string(state) + ": " + reason + ")"
		}
	}
	return ""
}

func (m *Machine) whyNowhere(j *job) *api.Error {
	if i := slices.IndexFunc(j.targets, m.hasEnded); i >= 0 {
		return api.Errorf(api.CodeNotFound, "reservation %s has ended", j.targets[i].ID)
	}
	if len(j.targets) == 0 && len(m.book.All()) > 0 {
		return api.Errorf(api.CodeNoRoom, "the default pool has no node that takes jobs%s; --alloc-id runs a job in a reservation", m.missing(j))
	}
	return api.Errorf(api.CodeNoRoom, "no node takes jobs%s", m.missing(j))
}

// fitWithin puts one rank on each node that a job names, on all that its host job
// has there.
func (m *Machine) fitWithin(j *job) (*fit, *api.Error) {
	if j.host.run == nil {
		return nil, api.Errorf(api.CodeNotFound, "job %s has ended", j.host.name)
	}
	f := &fit{Map: &place.Map{}}
	for _, e := range j.request.Apps[0].Hosts {
		n, _ := m.pool.Find(e.Name)
		if n == nil || n.daemon == nil || j.host.byVpid[n.daemon.Vpid] == nil || n.phase != up || slices.Contains(f.nodes, n) {
			return nil, api.Errorf(api.CodeNoPermission, "job %s has no share of node %s", j.host.name, e.Name)
		}
		cpus, devices := j.host.byVpid[n.daemon.Vpid].holdings()
		f.Ranks, f.nodes = append(f.Ranks, place.Rank{Node: len(f.nodes), CPUs: cpus, Devices: devices}), append(f.nodes, n)
	}
	if len(f.Ranks) == 0 || len(j.request.Apps) > 1 {
		return nil, api.Errorf(api.CodeInvalid, "a job within another has one program, and names its nodes")
	}
	return f, nil
}

// holdings returns all the CPUs and devices of a share. The CPUs are nil if any
// of its ranks is unbound.
func (s *share) holdings() (cpus cpuset.Set, devices []topo.Device) {
	bound := len(s.seats) == s.Count()
	for _, seat := range s.seats {
		cpus, bound = cpus.Union(seat.CPUs), bound && seat.CPUs != nil
		for _, d := range seat.Devices {
			if !slices.ContainsFunc(devices, func(have topo.Device) bool { return have.OSName == d.OSName }) {
				devices = append(devices, d)
			}
		}
	}
	if !bound {
		cpus = nil
	}
	return cpus, devices
}
