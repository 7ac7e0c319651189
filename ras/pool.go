package ras

import (
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/resource/rset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// A Node is what is known of a node before any daemon reports from it.
type Node struct {
	// Host has its name, how to log in, and its slots.
	hostfile.Host
	// Aliases are its other names, and Local says that it is the controller's.
	Aliases []string
	Local   bool
	// Soft says that nobody chose its slots, so a job may exceed them.
	Soft bool
	// ExtraSlots are added to its slots, however those are counted.
	ExtraSlots int
	// Inactive nodes get no daemon until they are activated.
	Inactive bool
	// Excluded nodes never run jobs.
	Excluded bool
	// Job is the resource manager's job that holds it; see Grant.
	Job string
	// Promise is its share of a configured or inherited R, if there is one.
	Promise *rset.Node
	// OnlyGPUs, if not nil, names the GPUs that it may use.
	OnlyGPUs []string
	// Assumed and AssumedDevices, if set, replace what its daemon finds.
	Assumed        *topo.Topology
	AssumedDevices []topo.Device
}

// A Pool is an ordered set of nodes, of which the caller keeps a T each. A node
// is found by any of its names, in any letter case. The zero Pool is empty.
type Pool[T comparable] struct {
	members []T
	byName  map[string]T
	// byShort is keyed by names less their domains. It holds the zero T where
	// two nodes have the same.
	byShort map[string]T
}

// All returns the members in the order added. The caller must not change the
// slice; Add and Remove leave one that was returned as it is.
func (p *Pool[T]) All() []T { return p.members }

// Add adds a member under its node's names.
func (p *Pool[T]) Add(member T, n *Node) {
	if p.byName == nil {
		p.byName, p.byShort = map[string]T{}, map[string]T{}
	}
	p.members = append(p.members, member)
	for _, name := range n.names() {
		p.index(member, name)
	}
}

func (p *Pool[T]) index(member T, name string) {
	p.byName[name] = member
	var none T
	short := hostlist.WithoutDomain(name)
	if other, taken := p.byShort[short]; taken && other != member {
		p.byShort[short] = none
	} else {
		p.byShort[short] = member
	}
}

// Alias gives a member's node one more name, unless that already finds a member.
func (p *Pool[T]) Alias(member T, n *Node, name string) {
	if _, taken := p.Find(name); !taken {
		n.Aliases = append(slices.Clip(n.Aliases), name)
		p.index(member, strings.ToLower(name))
	}
}

// Remove undoes Add.
func (p *Pool[T]) Remove(member T, n *Node) {
	if i := slices.Index(p.members, member); i >= 0 {
		p.members = slices.Concat(p.members[:i], p.members[i+1:])
	}
	for _, name := range n.names() {
		delete(p.byName, name)
		if short := hostlist.WithoutDomain(name); p.byShort[short] == member {
			delete(p.byShort, short)
		}
	}
}

// Find returns the member of that name. Failing that, a name with a domain
// finds the one node that is known without, and the reverse.
func (p *Pool[T]) Find(name string) (T, bool) {
	name = strings.ToLower(name)
	member, found := p.byName[name]
	if found {
		return member, true
	}
	if short := hostlist.WithoutDomain(name); short != name {
		member, found = p.byName[short]
		return member, found
	}
	var none T
	member = p.byShort[name]
	return member, member != none
}

func (n *Node) names() []string {
	names := []string{strings.ToLower(n.Name)}
	for _, alias := range n.Aliases {
		names = append(names, strings.ToLower(alias))
	}
	return names
}
