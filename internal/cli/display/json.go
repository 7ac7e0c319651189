package display

import (
	"encoding/json"
	"io"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

type jsonDisplay struct {
	Ranks      []jsonRank     `json:"ranks,omitzero"`
	Nodes      []jsonNode     `json:"nodes,omitzero"`
	Topologies []jsonTopology `json:"topologies,omitzero"`
}

type jsonRank struct {
	Rank    int      `json:"rank"`
	App     int      `json:"app"`
	Node    string   `json:"node"`
	CPUs    *string  `json:"cpus"`
	Devices []string `json:"devices,omitempty"`
}

type jsonNode struct {
	Name     string `json:"name"`
	Slots    int    `json:"slots"`
	MaxSlots int    `json:"max_slots"`
	Used     int    `json:"used"`
}

// A jsonTopology gives the CPUs of each object of a level, in logical order.
type jsonTopology struct {
	Nodes    []string `json:"nodes"`
	CPUs     string   `json:"cpus"`
	Packages []string `json:"packages"`
	NUMA     []string `json:"numa,omitempty"`
	L3       []string `json:"l3caches,omitempty"`
	L2       []string `json:"l2caches,omitempty"`
	L1       []string `json:"l1caches,omitempty"`
	Cores    []string `json:"cores,omitempty"`
}

func (v *view) writeJSON(w io.Writer) error {
	var d jsonDisplay
	if v.options.Map || v.options.Bindings {
		d.Ranks = make([]jsonRank, len(v.Ranks))
		for rank, r := range v.Ranks {
			d.Ranks[rank] = jsonRank{Rank: rank, App: r.App, Node: v.Nodes[r.Node].Name, Devices: r.Devices}
			if len(r.CPUs) > 0 {
				d.Ranks[rank].CPUs = new(cpuset.Set(r.CPUs).String())
			}
		}
	}
	if v.options.Allocation {
		d.Nodes = make([]jsonNode, len(v.Nodes))
		for i, n := range v.Nodes {
			d.Nodes[i] = jsonNode{n.Name, n.Slots, n.MaxSlots, n.Used}
		}
	}
	if v.options.Topology || v.options.CPUs {
		d.Topologies = []jsonTopology{}
		for _, k := range v.kinds() {
			if k.topology != nil {
				d.Topologies = append(d.Topologies, k.json(v.options.Topology))
			}
		}
	}
	return json.NewEncoder(w).Encode(d)
}

func (k kind) json(whole bool) jsonTopology {
	list := func(l topo.Level) (sets []string) {
		for _, o := range k.topology.Objects(l) {
			sets = append(sets, o.CPUs.String())
		}
		return sets
	}
	t := jsonTopology{Nodes: k.nodes, CPUs: k.topology.CPUs().String(), Packages: list(topo.Package)}
	if whole {
		t.NUMA = list(topo.NUMA)
		t.L3 = list(topo.L3)
		t.L2 = list(topo.L2)
		t.L1 = list(topo.L1)
		t.Cores = list(topo.Core)
	}
	return t
}
