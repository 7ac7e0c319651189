package state

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/output"
)

// newRun turns a fit into a job's shares and the message that launches them.
func newRun(config *Config, j *job, f *fit, now time.Time) *run {
	spec := j.specForDaemons(config)
	launch := &wire.Launch{Job: j.id, Namespace: j.name, Parent: j.parent, Spec: spec}
	j.group.describeAttempt(launch)
	how := f.summarize(j)
	launch.Policies = wire.Policies{Mapping: how.Mapping, Ranking: how.Ranking, Binding: how.Binding}
	launch.Universe = max(cmp.Or(spec.Universe, f.slots()), len(f.Ranks))
	nodes, shareOf := f.usedByRank()
	shareCount := len(nodes)
	launch.Window = output.Window(shareCount)

	layout := &launch.Layout
	layout.Shares = make([]wire.Share, shareCount)
	r := &run{
		launch: launch, byVpid: make(map[wire.Vpid]*share, shareCount), began: now,
		unstarted: shareCount, occupied: shareCount, undone: shareCount,
	}
	counts := make([]int, shareCount)
	for _, i := range shareOf {
		counts[i]++
	}
	for i, n := range nodes {
		r.addShare(j, n, counts[i])
	}
	for rank, where := range f.Ranks {
		s := r.shares[shareOf[rank]]
		s.placement = append(s.placement, where)
		spec.Apps[where.App].Procs++
	}
	layout.Deal(len(f.Ranks), func(rank int) int { return int(shareOf[rank]) })
	for _, s := range r.shares {
		_, s.Oversubscribed = slices.BinarySearch(f.Oversubscribed, s.placement[0].Node)
	}
	known := map[string]int{}
	rule := claimRule{openings: j.openings(f)}
	for _, s := range r.shares {
		rule.leeway = config.leeway(s.node)
		s.BindingSet = internBindings(layout, known, s.placement, rule)
	}
	return r
}

// specForDaemons returns the job's spec with the DVM's defaults, and without what only
// placement needs. Its counts of ranks are 0.
func (j *job) specForDaemons(config *Config) *api.Spec {
	spec := *j.spec
	spec.AddHosts, spec.Activate, spec.After = api.Hosts{}, api.Hosts{}, nil
	spec.Input, spec.Origin = nil, ""
	spec.StallTimeout = j.group.stallLimit
	if len(spec.ExecAgent) == 0 && j.outer == nil {
		spec.ExecAgent = config.ExecAgent
	}
	spec.Apps = slices.Clone(spec.Apps)
	for i := range spec.Apps {
		app := &spec.Apps[i]
		app.Procs = 0
		app.Hosts = api.Hosts{}
		app.MapFile = api.File{}
		app.Env = slices.Concat(config.Env, app.Env)
	}
	return &spec
}

// addShare gives the layout's next share to a node, with room for that many ranks.
func (r *run) addShare(j *job, n *node, ranks int) {
	s := &share{
		Share: &r.launch.Layout.Shares[len(r.shares)], job: j, node: n,
		placement: make([]place.Rank, 0, ranks), spec: j.spec,
		sender: output.Sender{Daemon: n.daemon.Vpid, Job: j.id, Window: r.launch.Window},
	}
	s.Node = n.Name
	s.Vpid = n.daemon.Vpid
	r.byVpid[s.Vpid] = s
	r.shares = append(r.shares, s)
}

// internBindings returns the index in the layout of one node's bindings, adding them
// if no other node has the same. known finds them by their content.
func internBindings(layout *wire.Layout, known map[string]int, ranks []place.Rank, rule claimRule) int {
	key := appendSet(make([]byte, 0, 64), rule.leeway)
	plain := true
	for _, r := range ranks {
		plain = plain && r.CPUs == nil && r.Devices == nil
		key = appendSet(key, r.CPUs)
		if rule.leeway != nil {
			key = binary.AppendUvarint(appendSet(key, r.Held), uint64(r.App))
		}
		for _, d := range r.Devices {
			key = append(append(key, d.OSName...), ',')
		}
		key = append(key, 0)
	}
	if plain {
		key, ranks = nil, nil
	}
	if i, seen := known[string(key)]; seen {
		return i
	}
	bindings := make([]wire.Binding, len(ranks))
	for i, r := range ranks {
		bindings[i] = rule.binding(r)
		bindings[i].Devices = osNames(r.Devices)
	}
	known[string(key)] = len(layout.Bindings)
	layout.Bindings = append(layout.Bindings, bindings)
	return len(layout.Bindings) - 1
}

func appendSet(key []byte, set []uint64) []byte {
	key = binary.AppendUvarint(key, uint64(len(set)))
	for _, word := range set {
		key = binary.AppendUvarint(key, word)
	}
	return key
}

func osNames(devices []topo.Device) (names []string) {
	for _, d := range devices {
		names = append(names, d.OSName)
	}
	return names
}

// summarize names the policies that a fit was made by.
func (f *fit) summarize(j *job) place.Summary {
	how := j.request.Summarize(f.Map)
	if f.dictated {
		how.Mapping, how.Ranking = "BYUSER", "BYUSER"
	}
	return how
}

// describe returns a fit as tools see it.
func (f *fit) describe(j *job) *api.Map {
	described := &api.Map{Job: j.name, Nodes: make([]api.MapNode, len(f.nodes)), Ranks: make([]api.MapRank, len(f.Ranks))}
	how := f.summarize(j)
	described.Mapping, described.Ranking = how.Mapping, how.Ranking
	described.Binding, described.CPUType = how.Binding, how.CPU
	topologies := map[*topo.Topology]int{}
	for i, n := range f.nodes {
		described.Nodes[i] = api.MapNode{Name: n.Name, Slots: n.slots(), MaxSlots: n.MaxSlots, Used: n.used}
		if !j.spec.WantTopologies || n.topology == nil {
			continue
		}
		if _, seen := topologies[n.topology]; !seen {
			topologies[n.topology] = len(described.Topologies)
			described.Topologies = append(described.Topologies, n.topology.Encode())
		}
		described.Nodes[i].Topology = topologies[n.topology]
	}
	for i, r := range f.Ranks {
		described.Ranks[i] = api.MapRank{App: r.App, Node: r.Node, CPUs: r.CPUs, Devices: osNames(r.Devices)}
	}
	return described
}
