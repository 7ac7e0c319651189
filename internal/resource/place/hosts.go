package place

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/hostlist"
)

type hostEntry = hostfile.Entry

const unlimited = math.MaxInt32

// A pick is a node that an app may use, with the slots and max_slots that its hosts give it there.
type pick struct{ node, cap, most int }

func whole(node int) pick { return pick{node, unlimited, unlimited} }

// A nameIndex finds nodes by name. It is built only if Nodes.Named does not know.
type nameIndex struct {
	nodes Nodes
	exact map[string]int
	short map[string][]int
}

// find returns a node's index, or -1. Case does not matter, and a name without
// a domain matches one with, unless that would be ambiguous.
func (x *nameIndex) find(name string) int {
	if i := x.nodes.Named(name); i >= 0 {
		return i
	}
	if x.exact == nil {
		x.build()
	}
	name = strings.ToLower(name)
	if i, ok := x.exact[name]; ok {
		return i
	}
	if short := hostlist.WithoutDomain(name); short != name {
		if i, ok := x.exact[short]; ok {
			return i
		}
	} else if len(x.short[name]) == 1 {
		return x.short[name][0]
	}
	return -1
}

func (x *nameIndex) build() {
	nodes := listOf(x.nodes)
	x.exact = make(map[string]int, len(nodes))
	x.short = map[string][]int{}
	add := func(i int, names ...string) {
		for _, name := range names {
			name = strings.ToLower(name)
			if _, taken := x.exact[name]; taken {
				continue
			}
			x.exact[name] = i
			if short := hostlist.WithoutDomain(name); short != name && !slices.Contains(x.short[short], i) {
				x.short[short] = append(x.short[short], i)
			}
		}
	}
	for i := range nodes {
		add(i, nodes[i].Name)
	}
	for i := range nodes {
		add(i, nodes[i].Aliases...)
		if nodes[i].Local {
			add(i, "localhost", "127.0.0.1", "::1")
		}
	}
}

// locate returns the node of an entry that is a name or "+nK".
func (j *job) locate(e hostEntry) (int, error) {
	if e.Relative == hostfile.Nth {
		if e.Index >= j.nodes.Len() {
			return 0, noRoom("%s: %s is past the end of the allocation, which has %s counted from +n0",
				e.Where(), e, plural(j.nodes.Len(), "node"))
		}
		return e.Index, nil
	}
	if i := j.names.find(e.Name); i >= 0 {
		return i, nil
	}
	names := make([]string, j.nodes.Len())
	for i := range names {
		names[i] = j.nodes.At(i).Name
	}
	return 0, noRoom("%s: %s is not among the nodes that the job may use (%s)", e.Where(), e.Name, brief(names))
}

func brief(names []string) string {
	const most = 200
	list := hostlist.Compress(names)
	if len(list) > most {
		return list[:most] + "..."
	}
	return list
}

// A hostRef is a host entry with the node that it means.
type hostRef struct {
	entry *hostEntry
	node  int
}

// resolve returns the nodes that entries name, in order, and those that they exclude.
func (j *job) resolve(entries []hostEntry) (named []hostRef, excluded map[int]bool, err error) {
	excluded = map[int]bool{}
	mentioned := map[int]bool{} // "+e" passes over a node that the list names anywhere
	unwanted := map[string]bool{}
	for _, e := range entries {
		if e.Exclude {
			unwanted[strings.ToLower(e.Name)] = true
		}
	}
	nodes := make([]int, len(entries))
	for i, e := range entries {
		switch {
		case e.Relative == hostfile.Empty:
			continue
		case e.Relative == hostfile.Named && (unwanted[strings.ToLower(e.Name)] || e.NoSlots()):
			// An allocation made from this very list does not hold the node.
			if nodes[i] = j.names.find(e.Name); nodes[i] < 0 {
				continue
			}
		default:
			if nodes[i], err = j.locate(e); err != nil {
				return nil, nil, err
			}
		}
		mentioned[nodes[i]] = true
		if e.Exclude {
			excluded[nodes[i]] = true
		}
	}
	for i := range entries {
		e := &entries[i]
		if e.Relative != hostfile.Empty {
			if nodes[i] >= 0 && !excluded[nodes[i]] && !e.NoSlots() {
				named = append(named, hostRef{e, nodes[i]})
			}
			continue
		}
		found := 0
		for j.firstUnused < j.nodes.Len() && !j.isUnused(j.firstUnused) {
			j.firstUnused++
		}
		for n := j.firstUnused; n < j.nodes.Len() && (e.Index == 0 || found < e.Index); n++ {
			if j.isUnused(n) && !mentioned[n] {
				found++
				mentioned[n] = true
				if e.Exclude {
					excluded[n] = true
				} else {
					named = append(named, hostRef{e, n})
				}
			}
		}
		if found < max(e.Index, 1) && !e.Exclude {
			return nil, nil, noRoom("%s: %s asks for nodes that are not yet used, and there are %d", e.Where(), e, found)
		}
	}
	return named, excluded, nil
}

func (j *job) isUnused(node int) bool {
	s := j.states[node]
	return j.nodes.At(node).Used == 0 && (s == nil || s.ranks == 0)
}

// selectNodes applies an app's hosts, with the same rules for repeats as an allocation has.
func (j *job) selectNodes(entries []hostEntry) ([]pick, error) {
	named, excluded, err := j.resolve(entries)
	if err != nil {
		return nil, err
	}
	picks := make([]pick, 0, len(named))
	if !slices.ContainsFunc(entries, func(e hostEntry) bool { return !e.Exclude }) {
		for i := range j.nodes.Len() {
			if !excluded[i] {
				picks = append(picks, whole(i))
			}
		}
		return picks, nil
	}
	spelled := make([]hostEntry, len(named))
	nodeOf := make(map[string]int, len(named))
	for i, m := range named {
		e := *m.entry
		if e.Relative != hostfile.Named {
			if e.Count == hostfile.Unstated {
				e.Line = max(e.Line, 1) // as in a hostfile, it means the whole node
			}
			e.Name = "+n" + strconv.Itoa(m.node)
			e.Relative = hostfile.Named
		}
		spelled[i] = e
		nodeOf[e.Name] = m.node
	}
	hosts, err := hostfile.Merge(spelled)
	if err != nil {
		return nil, invalid("%v", err)
	}
	at := make(map[int]int, len(hosts)) // a node's several names add up
	for _, h := range hosts {
		p := pick{nodeOf[h.Name], cmp.Or(h.Slots, unlimited), cmp.Or(h.MaxSlots, unlimited)}
		if i, ok := at[p.node]; ok {
			picks[i] = pick{p.node, min(picks[i].cap+p.cap, unlimited), min(picks[i].most+p.most, unlimited)}
		} else {
			at[p.node] = len(picks)
			picks = append(picks, p)
		}
	}
	return picks, nil
}
