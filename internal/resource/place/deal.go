package place

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/topo"
)

// A Deal places a job as Hydra does, in place of the apps' policies. The hosts take
// turns, each for its count of ranks, and the round goes on while ranks are left. So
// slots never refuse, and a rank's CPUs depend only on its place among its node's.
type Deal struct {
	// ByCores gives each host a turn of as many ranks as it has cores, whatever its count.
	ByCores bool
	// NoLocal leaves out the launching node.
	NoLocal bool
	// Pinning is nil for unbound ranks.
	Pinning Pinning
}

// refuseBindings is for a job with no Deal, which would not heed a hostfile's binding=.
func refuseBindings(apps []App) error {
	for _, app := range apps {
		for _, host := range app.Hosts {
			if host.Binding != "" {
				return invalid("binding= for %s is Hydra's; give --personality hydra, and none of PRRTE's policies", host)
			}
		}
	}
	return nil
}

// A turn is some ranks for one node.
type turn struct {
	node, count int
	// binding is what the node's line in a hostfile says, if anything.
	binding string
}

// A round is the turns of a list of hosts, and how far the deal has come.
type round struct {
	turns []turn
	// taken counts the ranks that turns[at] has had.
	at, taken int
}

func (r *round) size() (ranks int) {
	for _, t := range r.turns {
		ranks += t.count
	}
	return ranks
}

func (r *round) next() turn {
	if r.taken == r.turns[r.at].count {
		r.at = (r.at + 1) % len(r.turns)
		r.taken = 0
	}
	r.taken++
	return r.turns[r.at]
}

func (d *Deal) place(req Request, nodes List) (*Map, error) {
	j := &job{req: req, nodes: nodes}
	j.names.nodes = nodes
	counts := make([]int, len(nodes))
	bindings := map[int]string{}
	var r *round
	for i, app := range req.Apps {
		if i == 0 || len(app.Hosts) > 0 {
			var err error
			if r, err = d.round(j, app); err != nil {
				return nil, err
			}
		}
		procs := cmp.Or(app.Procs, r.size())
		if procs > MaxRanks-len(j.Ranks) {
			return nil, tooLarge()
		}
		for range procs {
			t := r.next()
			counts[t.node]++
			if n := &nodes[t.node]; n.MaxSlots > 0 && n.Used+counts[t.node] > n.MaxSlots {
				return nil, noRoom("%s is at its max_slots=%d", n.Name, n.MaxSlots)
			}
			if t.binding != "" {
				bindings[t.node] = t.binding
			}
			j.Ranks = append(j.Ranks, Rank{App: i, Node: t.node})
		}
	}
	for i := range nodes {
		if counts[i] > 0 && nodes[i].Used+counts[i] > slotsOf(&nodes[i], topo.Core) {
			j.Oversubscribed = append(j.Oversubscribed, i)
		}
	}
	if err := d.bind(j, counts, bindings); err != nil {
		return nil, err
	}
	m := j.Map // so that the rest of the job can be collected
	return &m, nil
}

// round lists an app's turns. It begins where the ranks that run already left off, as
// those of a job's parent have.
func (d *Deal) round(j *job, app App) (*round, error) {
	turns, err := d.turns(j, app.Hosts)
	if err != nil {
		return nil, err
	}
	turns = slices.DeleteFunc(turns, func(t turn) bool { return d.NoLocal && j.nodes.At(t.node).Local })
	if len(turns) == 0 {
		return nil, noRoom("no node is left for the job's ranks")
	}
	r := &round{turns: turns}
	used := map[int]int{}
	for i, t := range turns {
		turns[i].count = cmp.Or(app.PerNode, t.count)
		used[t.node] = j.nodes.At(t.node).Used
	}
	running := 0
	for _, ranks := range used {
		running += ranks
	}
	for range running % r.size() {
		r.next()
	}
	return r, nil
}

func (d *Deal) turns(j *job, hosts []hostfile.Entry) (turns []turn, err error) {
	named, excluded, err := j.resolve(hosts)
	if len(named) == 0 {
		for i := range j.nodes.Len() {
			n := j.nodes.At(i)
			count := slotsOf(&n, topo.Core)
			if n.Soft && !d.ByCores {
				count = 1
			}
			full := n.MaxSlots > 0 && n.Used >= n.MaxSlots
			if !excluded[i] && !full {
				turns = append(turns, turn{node: i, count: count})
			}
		}
	}
	for _, host := range named {
		t := turn{host.node, max(host.entry.Slots, 1), host.entry.Binding}
		if d.ByCores || host.entry.Count == hostfile.AllCores {
			t.count = slotsOf(&Node{Topo: j.nodes.At(host.node).Topo}, topo.Core)
		}
		// Lines in a row that name one host are one turn.
		switch last := len(turns) - 1; {
		case last < 0 || turns[last].node != t.node:
			turns = append(turns, t)
		case !d.ByCores:
			turns[last].count += t.count
		}
	}
	return turns, err
}

// bind pins the ranks. counts has their number on each node, and bindings the nodes
// with a pinning of their own.
func (d *Deal) bind(j *job, counts []int, bindings map[int]string) error {
	type likeNodes struct {
		topology *topo.Topology
		ranks    int
		binding  string
	}
	known := map[likeNodes][]cpuset.Set{}
	local := make([]int, j.nodes.Len())
	for i := range j.Ranks {
		r := &j.Ranks[i]
		n := j.nodes.At(r.Node)
		kind := likeNodes{n.Topo, counts[r.Node], bindings[r.Node]}
		if n.Topo == nil || d.Pinning == nil && kind.binding == "" {
			continue
		}
		if known[kind] == nil {
			var err error
			if known[kind], err = d.pinNode(n.Topo, kind.ranks, kind.binding); err != nil {
				return invalid("cannot bind the ranks on %s: %v", n.Name, err)
			}
		}
		r.CPUs = known[kind][local[r.Node]]
		local[r.Node]++
	}
	return nil
}

func (d *Deal) pinNode(t *topo.Topology, ranks int, binding string) (cpus []cpuset.Set, err error) {
	pinning := d.Pinning
	if binding != "" {
		if pinning, err = HydraPinning(strings.TrimSpace(binding), ""); err != nil {
			return nil, err
		}
	}
	if pinning == nil {
		return make([]cpuset.Set, ranks), nil
	}
	return pinning.pin(t, ranks)
}
