// Package rset holds resource sets, and reads and writes them as R version 1
// (Flux's RFC 20). It does no I/O.
package rset

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/resource/idset"
)

// An R is a resource set. Its methods return new sets that share memory with
// the old, so nothing in one is changed in place.
type R struct {
	// Nodes ascend by rank. Ranks need not start at 0 or be consecutive, and
	// several may have the same name.
	Nodes []Node
	// Slots is the number in a scheduler's allocation; 0 in an inventory.
	Slots int
	// Start and Expiration are Unix times, or 0.
	Start, Expiration float64
	// Scheduling belongs to the scheduler and is passed on as it came.
	Scheduling json.RawMessage
}

// A Node is one rank's share of an R.
type Node struct {
	Rank int
	Name string
	// Cores and GPUs are logical numbers.
	Cores, GPUs idset.Set
	// Properties are sorted.
	Properties []string
}

// New returns the set of the given nodes, whose ranks must differ.
func New(nodes []Node) (*R, error) {
	r := &R{Nodes: slices.Clone(nodes)}
	slices.SortFunc(r.Nodes, func(a, b Node) int { return a.Rank - b.Rank })
	for i := range r.Nodes {
		n := &r.Nodes[i]
		if n.Rank < 0 {
			return nil, fmt.Errorf("node %s has the negative rank %d", n.Name, n.Rank)
		}
		if i > 0 && n.Rank == r.Nodes[i-1].Rank {
			return nil, fmt.Errorf("nodes %s and %s both have rank %d", r.Nodes[i-1].Name, n.Name, n.Rank)
		}
		if names, _ := hostlist.ExpandFlux(n.Name); len(names) != 1 || names[0] != n.Name {
			return nil, fmt.Errorf("R cannot hold the node name %q", n.Name)
		}
		n.Properties = slices.Compact(slices.Sorted(slices.Values(n.Properties)))
		for _, name := range n.Properties {
			if err := checkProperty(name); err != nil {
				return nil, fmt.Errorf("node %s: %w", n.Name, err)
			}
		}
	}
	return r, nil
}

// OneToOne reports whether every rank is on a host of its own, as it must be
// for ranks to pair with daemons.
func (r *R) OneToOne() error {
	ranks := make(map[string]int, len(r.Nodes))
	for _, n := range r.Nodes {
		if first, repeated := ranks[n.Name]; repeated {
			return fmt.Errorf("ranks %d and %d are both on %s, but a host has one daemon", first, n.Rank, n.Name)
		}
		ranks[n.Name] = n.Rank
	}
	return nil
}

// Rerank makes a job's share into the inventory of a DVM that runs within it.
// Ranks are numbered from 0 in the order of hosts, or in their own order if
// hosts is nil. Each node's cores are numbered from 0, since that is how its
// daemon sees them; GPUs keep their numbers. What described the parent is left
// out: Slots, and properties that begin with "+". Rerank fails unless hosts
// and ranks pair one to one.
func (r *R) Rerank(hosts []string) (*R, error) {
	if err := r.OneToOne(); err != nil {
		return nil, err
	}
	out := *r
	out.Slots = 0
	out.Nodes = slices.Clone(r.Nodes)
	if hosts != nil {
		if len(hosts) != len(r.Nodes) {
			return nil, fmt.Errorf("R has %d ranks for %d hosts", len(r.Nodes), len(hosts))
		}
		left := make(map[string]Node, len(hosts))
		for _, n := range r.Nodes {
			left[n.Name] = n
		}
		for i, host := range hosts {
			n, found := left[host]
			if !found {
				return nil, fmt.Errorf("R has no rank left for the host %s", host)
			}
			out.Nodes[i] = n
			delete(left, host)
		}
	}
	for i := range out.Nodes {
		n := &out.Nodes[i]
		inherited := n.Properties
		n.Rank = i
		n.Cores = idset.First(len(n.Cores))
		n.Properties = nil
		for _, name := range inherited {
			if name[0] != '+' {
				n.Properties = append(n.Properties, name)
			}
		}
	}
	return &out, nil
}

// Verify checks the node's share against the numbers of cores and GPUs that its
// daemon found. More than promised is fine. The error is the reason to drain.
func (n Node) Verify(cores, gpus int) error {
	var lacks []string
	check := func(kind string, promised idset.Set, found int) {
		if missing := promised.Minus(idset.First(found)); len(missing) > 0 {
			lacks = append(lacks, fmt.Sprintf("%s %s (promised %s, found %d)", kind, missing, promised, found))
		}
	}
	check("core", n.Cores, cores)
	check("gpu", n.GPUs, gpus)
	if lacks == nil {
		return nil
	}
	return fmt.Errorf("resource verification failed: missing %s", strings.Join(lacks, " and "))
}
