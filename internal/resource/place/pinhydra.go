package place

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/topo"
)

// A Pinning gives CPUs to the ranks that a Deal has put on one node.
type Pinning interface {
	// pin returns a set for each of so many ranks, in order. Nil leaves one unbound.
	pin(t *topo.Topology, ranks int) ([]cpuset.Set, error)
}

// HydraPinning reads the values of Hydra's -bind-to and -map-by. The result is nil if
// they bind nothing.
func HydraPinning(bindTo, mapBy string) (Pinning, error) {
	bindTo = strings.ToLower(bindTo)
	bind, bindErr := parseStride(bindTo)
	step, mapErr := parseStride(cmp.Or(strings.ToLower(mapBy), bindTo))
	switch list, isList := strings.CutPrefix(bindTo, "user:"); {
	case mapBy != "" && mapErr != nil:
		return nil, mapErr
	case bindTo == "" || bindTo == "none":
		return nil, nil
	case bindTo == "rr":
		return byOSNumber{}, nil
	case isList:
		return parseUserBinding(list)
	}
	return strides{bind, step}, bindErr
}

// A stride is some objects of one level in a row.
type stride struct {
	level topo.Level
	count int
}

func parseStride(text string) (stride, error) {
	name, count, counted := strings.Cut(text, ":")
	s := stride{count: 1}
	switch name {
	case "machine", "board":
		s.level = topo.Machine
	case "socket", "package":
		s.level = topo.Package
	case "numa":
		s.level = topo.NUMA
	case "l3cache", "l3ucache", "l3dcache":
		s.level = topo.L3
	case "l2cache", "l2ucache", "l2dcache":
		s.level = topo.L2
	case "l1cache", "l1ucache", "l1dcache":
		s.level = topo.L1
	case "core":
		s.level = topo.Core
	case "hwthread":
		s.level = topo.Thread
	default:
		return s, invalid("%q is not socket, numa, core, hwthread, a cache or machine", name)
	}
	if counted {
		s.count, _ = strconv.Atoi(count)
	}
	if s.count < 1 || s.count > hostfile.MaxCount {
		return s, invalid("%q is no count of objects", count)
	}
	return s, nil
}

// strides cuts the node into domains of one step each, round and round until one ends
// where the node does, and deals the ranks to them. Each visit to a domain binds to its
// next stride of objects.
type strides struct{ bind, step stride }

func (s strides) pin(t *topo.Topology, ranks int) ([]cpuset.Set, error) {
	targets, steps := t.Objects(s.bind.level), t.Objects(s.step.level)
	if len(targets) == 0 || len(steps) == 0 {
		return nil, fmt.Errorf("it has no %s", min(max(s.bind.level, s.step.level), topo.L1))
	}
	domains := 1
	for domains*s.step.count%len(steps) != 0 {
		domains++
	}
	cpus := make([]cpuset.Set, ranks)
	for rank := range cpus {
		at := rank * s.step.count
		var domain cpuset.Set
		for i := range min(s.step.count, len(steps)) {
			domain = domain.Union(steps[(at+i)%len(steps)].CPUs)
		}
		first := slices.IndexFunc(targets, func(o topo.Object) bool { return o.End > steps[at%len(steps)].First })
		width := 0
		for _, o := range targets {
			if !o.CPUs.Intersect(domain).Empty() {
				width++
			}
		}
		width = max(width, s.bind.count)
		for i := range min(s.bind.count, len(targets)) {
			offset := (rank/domains*s.bind.count + i) % width
			cpus[rank] = cpus[rank].Union(targets[(max(first, 0)+offset)%len(targets)].CPUs)
		}
	}
	return cpus, nil
}

// byOSNumber gives each rank one thread, in the order of the system's numbers.
type byOSNumber struct{}

func (byOSNumber) pin(t *topo.Topology, ranks int) ([]cpuset.Set, error) {
	var threads []cpuset.Set
	for cpu := range t.CPUs().All() {
		threads = append(threads, cpuset.Of(cpu))
	}
	return cycle(threads, ranks), nil
}

func cycle(sets []cpuset.Set, ranks int) []cpuset.Set {
	cpus := make([]cpuset.Set, ranks)
	for rank := range cpus {
		cpus[rank] = sets[rank%len(sets)]
	}
	return cpus
}

// A cpuList has each rank's CPUs by the system's numbers. Ranks beyond its end begin it
// again if it repeats, and otherwise are unbound.
type cpuList struct {
	sets    []cpuset.Set
	repeats bool
}

// parseUserBinding reads "0+2,4-7", which is two ranks.
func parseUserBinding(list string) (Pinning, error) {
	var l cpuList
	for item := range strings.SplitSeq(list, ",") {
		set, err := cpuset.Parse(strings.ReplaceAll(item, "+", ","))
		if err != nil || set.Empty() {
			return nil, invalid("%q is no list of CPUs, such as 0+2 or 4-7", item)
		}
		l.sets = append(l.sets, set)
	}
	return l, nil
}

func (l cpuList) pin(t *topo.Topology, ranks int) ([]cpuset.Set, error) {
	cpus := cycle(l.sets, ranks)
	for rank, set := range cpus {
		cpus[rank] = set.Intersect(t.CPUs())
		switch {
		case rank >= len(l.sets) && !l.repeats:
			cpus[rank] = nil
		case cpus[rank].Empty():
			return nil, fmt.Errorf("its CPUs are %v, and a rank is to have %v", t.CPUs(), set)
		}
	}
	return cpus, nil
}

// Pinnings has a value of each type of Pinning, for writing them down.
func Pinnings() []any { return []any{strides{}, byOSNumber{}, cpuList{}, domains{}} }
