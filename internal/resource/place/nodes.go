package place

import (
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/topo"
)

// Nodes are those that a job may use, in order. Placement asks only about the ones that it
// needs, so a task costs the same among ten thousand as among ten.
type Nodes interface {
	Len() int
	At(i int) Node
	// Named returns the index of the node that has that Name, in any letter case. It may
	// return -1 even so, and all names are then read.
	Named(name string) int
	// NextOpen returns an index from i on, or Len, such that all that it passes over are Full.
	NextOpen(i int, threads bool) int
}

// A List is the plainest Nodes.
type List []Node

// Len is for Nodes.
func (l List) Len() int { return len(l) }

// At is for Nodes.
func (l List) At(i int) Node { return l[i] }

// Named is for Nodes.
func (List) Named(string) int { return -1 }

// NextOpen is for Nodes.
func (List) NextOpen(i int, _ bool) int { return i }

func listOf(nodes Nodes) List {
	list := make(List, nodes.Len())
	for i := range list {
		list[i] = nodes.At(i)
	}
	return list
}

// Full reports whether other jobs have all of a node's slots. With threads, a node that has
// no count of its own has a slot for each hardware thread, and otherwise for each core.
func (n *Node) Full(threads bool) bool {
	cpu := topo.Core
	if threads {
		cpu = topo.Thread
	}
	return n.Used > 0 && n.Used >= slotsOf(n, cpu)
}

// anyInUse reports whether other jobs are on any of the nodes.
func anyInUse(nodes Nodes) bool {
	for i := range nodes.Len() {
		if n := nodes.At(i); n.Used > 0 || !n.Load.idle() {
			return true
		}
	}
	return false
}

// asIfIdle shows nodes without their other jobs.
type asIfIdle struct{ Nodes }

func (a asIfIdle) At(i int) Node {
	n := a.Nodes.At(i)
	n.Used, n.Load = 0, nil
	return n
}

func (asIfIdle) NextOpen(i int, _ bool) int { return i }

// NeedsOpenNode reports whether a request is sure not to fit on nodes that are all Full, counting cores.
func (r *Request) NeedsOpenNode() bool {
	first := r.Apps[0]
	p, err := first.Policy.withDefaults(r.Default)
	keepsToSlots := r.Exclusive && p.oversubscribe != yes && r.Deal == nil && first.PerNode == 0 && !p.orte
	return err == nil && keepsToSlots && !p.CountsThreads()
}

// NamedHosts returns the names of the only nodes whose use decides whether a request fits.
// It returns nil if any node's may.
func (r *Request) NamedHosts() (names []string) {
	for _, app := range r.Apps {
		p := app.Policy.over(r.Apps[0].Policy).over(r.Default)
		if r.Deal != nil || len(app.Hosts) == 0 || p.by == bySeq || p.by == byRankfile {
			return nil
		}
		for _, e := range app.Hosts {
			if e.Exclude || e.Relative != hostfile.Named {
				return nil
			}
			names = append(names, e.Name)
		}
	}
	return names
}
