// Package claims keeps a user's separate runs on a node off each other's cores.
//
// Each controller places its jobs as if it had the node to itself. Before a job's ranks
// start, their daemon claims their cores. If another daemon has any, the ranks whose
// CPUs nobody chose move to free ones, or run unbound if there are too few. Nothing
// waits for another process, which may have been stopped.
package claims

import (
	"errors"
	"slices"
	"sync"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A Table holds one daemon's claims. It is safe for concurrent use.
type Table struct {
	// Scope is the same for all daemons that are to keep off each other's cores.
	Scope string

	mu    sync.Mutex
	locks *locks
	// locked has the CPUs of its claims that no other daemon had first.
	locked cpuset.Set
	claims []*Claim
}

// A Claim is the cores of one job on this node.
type Claim struct {
	// Moved replaces the job's bindings here, unless it is nil.
	Moved []wire.Binding
	// cores has whole cores, even for ranks that are bound to one thread.
	cores cpuset.Set
}

// Take claims the cores for a job's ranks on a node of that topology, until Release. It
// does not block. After an error nothing is claimed, and the bindings stand.
func (t *Table) Take(node *topo.Topology, planned []wire.Binding) (c *Claim, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.locks == nil {
		if t.locks, err = openLocks(t.Scope); err != nil {
			return nil, err
		}
	}
	// Each try that fails has lost a CPU to another run, so these are enough unless
	// runs come and go without pause. The last try then leaves nothing to lose.
	for tries := node.Threads() + 1; ; tries-- {
		others := node.CPUs()
		if tries > 0 {
			if others, err = t.locks.others(0, node.CPUs().Last()+1); err != nil {
				return nil, err
			}
		}
		c = t.plan(node, planned, others)
		wanted := c.cores.Without(others).Without(t.locked)
		if err = t.locks.take(wanted); err == nil {
			t.locked = t.locked.Union(wanted)
			t.claims = append(t.claims, c)
			return c, nil
		} else if !errors.Is(err, errTaken) {
			return nil, err
		}
	}
}

// plan decides what to claim, given the CPUs that other daemons have.
func (t *Table) plan(node *topo.Topology, planned []wire.Binding, others cpuset.Set) *Claim {
	// Our controller knows where it put our other jobs, and may mean this one to share
	// their cores. It may not have heard yet of those that moved.
	unknown := others
	for _, c := range t.claims {
		if c.Moved != nil {
			unknown = unknown.Union(c.cores)
		}
	}
	c := &Claim{cores: coresOf(node, planned)}
	if !c.cores.Intersects(unknown) {
		return c
	}
	fixed := slices.DeleteFunc(slices.Clone(planned), wire.Binding.Movable)
	movable := slices.DeleteFunc(slices.Clone(planned), func(b wire.Binding) bool { return !b.Movable() })
	if !coresOf(node, movable).Intersects(unknown) {
		return c
	}
	busy := others.Union(coresOf(node, fixed))
	for _, other := range t.claims {
		busy = busy.Union(other.cores)
	}
	c.Moved = move(node, planned, busy)
	c.cores = coresOf(node, c.Moved)
	return c
}

// move returns the bindings with the movable ones on free cores, or all unbound.
func move(node *topo.Topology, planned []wire.Binding, busy cpuset.Set) []wire.Binding {
	var needs []place.Need
	for _, b := range planned {
		if b.Movable() {
			rank := place.Rank{CPUs: b.CPUs, Held: b.Held}
			needs = append(needs, place.NeedOf(node, rank, b.Leeway, b.CountsThreads))
		}
	}
	found := place.FindFree(node, busy, needs)
	moved := slices.Clone(planned)
	for i := range moved {
		switch b := &moved[i]; {
		case !b.Movable():
		case len(found) == 0:
			*b = wire.Binding{Devices: b.Devices}
		default:
			b.CPUs, b.Held = found[0].CPUs, found[0].Held
			found = found[1:]
		}
	}
	return moved
}

// coresOf returns all threads of the cores that ranks are counted against.
func coresOf(node *topo.Topology, bindings []wire.Binding) cpuset.Set {
	cores := make(cpuset.Set, len(node.CPUs()))
	for _, b := range bindings {
		for cpu := range cpuset.Set(b.Held).All() {
			if core := node.IndexOf(topo.Core, cpu); core >= 0 {
				for i, word := range node.Objects(topo.Core)[core].CPUs {
					cores[i] |= word
				}
			}
		}
	}
	return cores
}

// Release gives up those of a claim's cores that no other job of ours has.
func (t *Table) Release(c *Claim) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.claims = slices.DeleteFunc(t.claims, func(other *Claim) bool { return other == c })
	freed := c.cores.Intersect(t.locked)
	for _, other := range t.claims {
		if freed.Intersects(other.cores) {
			freed = freed.Without(other.cores)
		}
	}
	t.locks.release(freed)
	t.locked = t.locked.Without(freed)
}
