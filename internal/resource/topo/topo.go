// Package topo describes a node's hardware: which CPUs share a core, a cache,
// a NUMA node or a package, and which devices are near them.
//
// A Topology holds only what like nodes have in common, so that thousands of
// nodes can share one. What is a node's own, such as addresses and link states,
// is in its list of Device values.
package topo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/goprte/goprte/internal/resource/cpuset"
)

// MaxCPUs is one more than the highest CPU number that a Topology can hold.
// It is the kernel's own limit.
const MaxCPUs = 8192

const usualLineSize = 64

// A Level is a kind of object. Lower levels usually contain higher ones.
type Level uint8

// The levels, from the widest to the narrowest.
const (
	Machine Level = iota
	Package
	NUMA
	L3
	L2
	L1
	Core
	Thread
	levels
)

// String returns the level's name on the command line.
func (l Level) String() string {
	return [...]string{"node", "package", "numa", "l3cache", "l2cache", "l1cache", "core", "hwthread"}[l]
}

// An Object is one package, cache, core or the like. Its logical index is its
// position in Topology.Objects.
type Object struct {
	// CPUs is never empty, and shares no CPU with another object of its level.
	CPUs cpuset.Set
	// ID is the system's number for a package, NUMA node or thread.
	ID int
	// Size is a cache's, in bytes, or 0 if unknown.
	Size uint64
	// Its threads are those with logical indexes from First to End-1.
	First, End int
}

// A Topology is the CPUs of a node that we may use. It never changes, and
// callers must not change what its methods return. Every CPU is in a package,
// a NUMA node and a core; caches may be missing.
type Topology struct {
	objects  [levels][]Object
	owner    [levels][]int32 // by CPU number: the logical index of its object, or -1
	lineSize int             // of the caches, in bytes
	root     *branch
}

// Objects returns the objects of a level in hwloc's logical order.
func (t *Topology) Objects(l Level) []Object { return t.objects[l] }

// IndexOf returns the logical index of the object that holds a CPU, or -1.
func (t *Topology) IndexOf(l Level, cpu int) int {
	if cpu < 0 || cpu >= len(t.owner[l]) {
		return -1
	}
	return int(t.owner[l][cpu])
}

// Above returns the object of a level that holds the thread of a logical index, or nil.
func (t *Topology) Above(l Level, thread int) *Object {
	i := t.owner[l][t.objects[Thread][thread].ID]
	if i < 0 {
		return nil
	}
	return &t.objects[l][i]
}

// CPUs returns all of the hardware threads.
func (t *Topology) CPUs() cpuset.Set { return t.objects[Machine][0].CPUs }

// Cores returns the number of cores, counting those that are partly allowed.
func (t *Topology) Cores() int { return len(t.objects[Core]) }

// Threads returns the number of hardware threads.
func (t *Topology) Threads() int { return len(t.objects[Thread]) }

// Restrict returns the part of t within allowed, or nil if there is none. An
// empty set restricts nothing.
func (t *Topology) Restrict(allowed cpuset.Set) *Topology {
	if allowed.Empty() || allowed.Contains(t.CPUs()) {
		return t
	}
	part, _ := draft{t.objects, t.lineSize}.build(t.CPUs().Intersect(allowed))
	return part
}

// Flat returns a node of n cores with one thread each, for when nothing more is known.
func Flat(n int) *Topology {
	t, _ := draft{}.build(cpuset.Range(0, min(max(n, 1), MaxCPUs)-1))
	return t
}

// Enclosing returns the smallest object that holds all of cpus that are in t.
// If there are none, that is the whole machine.
func (t *Topology) Enclosing(cpus cpuset.Set) *Object {
	path := t.pathTo(cpus.Intersect(t.CPUs()))
	return &path[len(path)-1].Object
}

// A draft is objects as they were read: in any order, perhaps incomplete, and
// perhaps contradictory. Its machine and threads are ignored.
type draft struct {
	objects  [levels][]Object
	lineSize int
}

// build makes the topology of the given CPUs. Firmware does describe objects
// that overlap; as in hwloc, the one that does not fit is dropped.
func (d draft) build(cpus cpuset.Set) (*Topology, error) {
	if cpus.Empty() {
		return nil, errors.New("there is no CPU that we may use")
	}
	if cpus.Last() >= MaxCPUs {
		return nil, fmt.Errorf("CPU %d is beyond the limit of %d", cpus.Last(), MaxCPUs-1)
	}
	t := &Topology{lineSize: cmp.Or(d.lineSize, usualLineSize), root: &branch{Object: Object{CPUs: cpus}}}
	for _, l := range [...]Level{Package, Core, NUMA, L3, L2, L1, Thread} {
		rest := cpus
		nextID := 0
		for _, o := range d.objects[l] {
			o.CPUs = o.CPUs.Intersect(cpus)
			if l != Thread && !o.CPUs.Empty() && rest.Contains(o.CPUs) && t.root.insert(l, o) {
				rest = rest.Without(o.CPUs)
				nextID = max(nextID, o.ID+1)
			}
		}
		switch {
		case rest.Empty():
		case l == Thread:
			for c := range rest.All() {
				t.root.insert(l, Object{CPUs: cpuset.Of(c), ID: c})
			}
		case l == Core:
			for c := range rest.All() {
				t.root.insert(l, Object{CPUs: cpuset.Of(c)})
			}
		case l == Package || l == NUMA:
			if !t.root.insert(l, Object{CPUs: rest, ID: nextID}) {
				d.objects[l] = nil // what is left cuts across other objects, so trust none of the level
				return d.build(cpus)
			}
		}
	}
	for l := range t.owner {
		t.owner[l] = slices.Repeat([]int32{-1}, cpus.Last()+1)
	}
	t.number(t.root)
	return t, nil
}

// A branch is an object in the tree that inclusion of CPUs gives.
type branch struct {
	Object
	level     Level
	index     int       // logical
	low, high int       // its first and last CPU, which tell most siblings apart cheaply
	children  []*branch // by their first CPU
}

// insert puts an object below b, and reports whether it nests with those already there.
func (b *branch) insert(l Level, o Object) bool {
	n := &branch{Object: o, level: l, low: o.CPUs.First(), high: o.CPUs.Last()}
	for _, c := range b.children {
		switch {
		case c.high < n.low || c.low > n.high || !c.CPUs.Intersects(o.CPUs):
		case c.CPUs.Contains(o.CPUs) && (c.level < l || !o.CPUs.Contains(c.CPUs)):
			return (c.level != Core || l == Thread) && c.insert(l, o) // only threads divide a core
		case o.CPUs.Contains(c.CPUs):
			n.children = append(n.children, c)
		default:
			return false
		}
	}
	if len(n.children) > 0 {
		b.children = slices.DeleteFunc(b.children, func(c *branch) bool { return c.CPUs.Intersects(o.CPUs) })
	}
	at, _ := slices.BinarySearchFunc(b.children, n.low, func(c *branch, low int) int { return c.low - low })
	b.children = slices.Insert(b.children, at, n)
	return true
}

// number lists the objects depth first, which is hwloc's logical order.
func (t *Topology) number(b *branch) {
	b.index = len(t.objects[b.level])
	b.First = len(t.objects[Thread])
	b.End = b.First + b.CPUs.Count()
	t.objects[b.level] = append(t.objects[b.level], b.Object)
	for c := range b.CPUs.All() {
		t.owner[b.level][c] = int32(b.index)
	}
	for _, c := range b.children {
		t.number(c)
	}
}

// pathTo returns the objects that hold all of cpus, from the machine down.
func (t *Topology) pathTo(cpus cpuset.Set) []*branch {
	path := []*branch{t.root}
	for !cpus.Empty() {
		children := path[len(path)-1].children
		i := slices.IndexFunc(children, func(c *branch) bool { return c.CPUs.Contains(cpus) })
		if i < 0 {
			break
		}
		path = append(path, children[i])
	}
	return path
}
