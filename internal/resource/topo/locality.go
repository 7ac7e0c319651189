package topo

import (
	"slices"

	"github.com/goprte/goprte/internal/resource/cpuset"
)

// Locality returns PMIx's locality string for a binding, such as
// "SK0:L30:L20-1:L10-1:CR0-1:HT0-1:NM0", or "" for an unbound process.
func (t *Topology) Locality(cpus cpuset.Set) string {
	var b []byte
	for _, l := range [...]Level{Package, L3, L2, L1, Core, Thread, NUMA} {
		if touched := t.Touched(l, cpus); !touched.Empty() {
			if len(b) > 0 {
				b = append(b, ':')
			}
			b = touched.Append(append(b, [...]string{"", "SK", "NM", "L3", "L2", "L1", "CR", "HT"}[l]...))
		}
	}
	return string(b)
}

// Touched returns the logical indexes of the objects of a level that hold any of cpus.
func (t *Topology) Touched(l Level, cpus cpuset.Set) cpuset.Set {
	indexes := make([]int, 0, 64)
	for c := range cpus.All() {
		if i := t.IndexOf(l, c); i >= 0 {
			indexes = append(indexes, i)
		}
	}
	return cpuset.Of(indexes...)
}

// A Distance says how far a device is from the nearest and the farthest thread
// of a binding. Only the order of distances has meaning.
type Distance struct {
	Device   Device
	Min, Max uint16
}

// Distances returns, in the order of devices, the distance of each NIC and GPU
// that is up, by OpenPMIx's measure. An unbound process is taken to be anywhere.
func (t *Topology) Distances(cpus cpuset.Set, devices []Device) []Distance {
	if cpus = cpus.Intersect(t.CPUs()); cpus.Empty() {
		cpus = t.CPUs()
	}
	// hwloc hangs a NUMA node beside the tree, so it adds a level only where it
	// groups CPUs in a way that no other object does.
	notLevel := func(b *branch) bool { return b.level == NUMA && t.numaCoincides(b) }
	height := uint16(len(slices.DeleteFunc(t.pathTo(cpuset.Of(cpus.First())), notLevel)))
	var distances []Distance
	for _, d := range devices {
		if !d.Up || d.Type == Block {
			continue
		}
		// A device hangs from the topmost object that has its CPUs.
		path := slices.DeleteFunc(t.pathTo(d.CPUs.Intersect(t.CPUs())), notLevel)
		for len(path) > 1 && path[len(path)-2].CPUs.Equal(path[len(path)-1].CPUs) {
			path = path[:len(path)-1]
		}
		dist := Distance{Device: d, Min: ^uint16(0)}
		for c := range cpus.All() {
			depth := uint16(len(path) - 1)
			for !path[depth].CPUs.Has(c) {
				depth--
			}
			n := height - min(depth, height)
			if depth == 0 {
				n = 2*height - 1
			}
			dist.Min, dist.Max = min(dist.Min, n), max(dist.Max, n)
		}
		distances = append(distances, dist)
	}
	return distances
}

// numaCoincides reports whether the machine or a package has just the CPUs of a NUMA node.
func (t *Topology) numaCoincides(numa *branch) bool {
	return numa.CPUs.Equal(t.CPUs()) || numa.CPUs.Equal(t.objects[Package][t.IndexOf(Package, numa.CPUs.First())].CPUs)
}
