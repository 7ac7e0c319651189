package place

import (
	"cmp"
	"errors"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// domains is Intel MPI's pinning: a node is cut into domains, and each rank gets one.
type domains struct {
	// A domain is an object of level or, if that is the thread, size threads. With no
	// size the ranks share the threads out.
	level topo.Level
	size  int
	// layout orders the threads before they are cut, and order the domains afterwards.
	layout, order string
	// firstThread narrows each to one.
	firstThread bool
	exclude     cpuset.Set
}

// IntelPinning reads the values of I_MPI_PIN_DOMAIN, I_MPI_PIN_ORDER,
// I_MPI_PIN_PROCESSOR_LIST and I_MPI_PIN_PROCESSOR_EXCLUDE_LIST. The size "omp" must have
// been replaced by its number.
func IntelPinning(domain, order, processors, exclude string) (Pinning, error) {
	d := domains{level: topo.Thread, order: cmp.Or(strings.ToLower(order), "bunch")}
	var err error
	if d.exclude, err = cpuset.Parse(exclude); err != nil {
		return nil, invalid("I_MPI_PIN_PROCESSOR_EXCLUDE_LIST: %v", err)
	}
	if !slices.Contains([]string{"bunch", "compact", "range", "scatter", "spread"}, d.order) {
		return nil, invalid("I_MPI_PIN_ORDER: %q is not bunch, compact, range, scatter or spread", order)
	}
	switch {
	case strings.HasPrefix(domain, "["):
		return parseMasks(domain)
	case domain == "" && processors != "":
		return d.withProcessors(strings.ToLower(processors))
	}
	return d.withDomain(strings.ToLower(domain))
}

func (d domains) withDomain(domain string) (Pinning, error) {
	shape, layout, _ := strings.Cut(domain, ":")
	d.layout = layout
	size, err := strconv.Atoi(shape)
	levels := map[string]topo.Level{
		"node": topo.Machine, "socket": topo.Package, "sock": topo.Package, "numa": topo.NUMA, "core": topo.Core,
		"cache1": topo.L1, "cache2": topo.L2, "cache3": topo.L3, "cache": topo.L3,
	}
	level, isShape := levels[shape]
	switch {
	case !slices.Contains([]string{"", "compact", "platform", "scatter"}, layout):
		return nil, invalid("I_MPI_PIN_DOMAIN: the layout %q is not compact, platform or scatter", layout)
	case isShape:
		d.level = level
	case err == nil && size > 0:
		d.size = size
	case shape != "" && shape != "auto":
		return nil, invalid("I_MPI_PIN_DOMAIN: %q is not auto, omp, a number, a list of masks, "+
			"core, socket, numa, node or a cache", shape)
	}
	return d, nil
}

func (d domains) withProcessors(list string) (Pinning, error) {
	which, order, ordered := strings.Cut(strings.TrimPrefix(list, "map="), ":map=")
	if ordered {
		d.order = order
	}
	d.firstThread = true
	switch which {
	case "all":
		d.size = 1
	case "allcores":
		d.level = topo.Core
	case "allsocks", "allsockets":
		d.level = topo.Package
	case "bunch", "scatter", "spread":
		d.level = topo.Core
		d.order = which
	default:
		return parseProcessors(list)
	}
	return d, nil
}

// parseProcessors reads "3,0-4:2", which is four ranks with a CPU each.
func parseProcessors(list string) (Pinning, error) {
	l := cpuList{repeats: true}
	for item := range strings.SplitSeq(list, ",") {
		span, stepText, _ := strings.Cut(item, ":")
		step, _ := strconv.Atoi(cmp.Or(stepText, "1"))
		set, err := cpuset.Parse(span)
		if err != nil || set.Empty() || step < 1 {
			return nil, invalid("I_MPI_PIN_PROCESSOR_LIST: %q is not CPUs' numbers, all, allcores or allsocks "+
				"with an optional :map=; for more use I_MPI_PIN_DOMAIN", list)
		}
		for cpu := range set.All() {
			if (cpu-set.First())%step == 0 {
				l.sets = append(l.sets, cpuset.Of(cpu))
			}
		}
	}
	return l, nil
}

// parseMasks reads "[0x3,c]".
func parseMasks(list string) (Pinning, error) {
	l := cpuList{repeats: true}
	for item := range strings.SplitSeq(strings.Trim(list, "[]"), ",") {
		mask, ok := new(big.Int).SetString(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(item)), "0x"), 16)
		if !ok || mask.Sign() <= 0 {
			return nil, invalid("I_MPI_PIN_DOMAIN: %q is no hexadecimal mask of CPUs", item)
		}
		var cpus []int
		for cpu := range mask.BitLen() {
			if mask.Bit(cpu) == 1 {
				cpus = append(cpus, cpu)
			}
		}
		l.sets = append(l.sets, cpuset.Of(cpus...))
	}
	return l, nil
}

func (d domains) pin(t *topo.Topology, ranks int) ([]cpuset.Set, error) {
	if !d.exclude.Empty() {
		allowed := t.CPUs().Without(d.exclude)
		if allowed.Empty() {
			return nil, errors.New("all its CPUs are excluded")
		}
		t = t.Restrict(allowed)
	}
	all := d.cut(t, ranks)
	if len(all) == 0 {
		return nil, errors.New("it has no " + d.level.String())
	}
	return cycle(d.arrange(t, all, ranks), ranks), nil
}

// cut returns the node's domains, neighbours first.
func (d domains) cut(t *topo.Topology, ranks int) (all []cpuset.Set) {
	if d.level != topo.Thread {
		for _, o := range t.Objects(d.level) {
			if d.firstThread {
				o = t.Objects(topo.Thread)[o.First]
			}
			all = append(all, o.CPUs)
		}
		return all
	}
	var threads []cpuset.Set
	for _, o := range t.Objects(topo.Thread) {
		threads = append(threads, o.CPUs)
	}
	switch d.layout {
	case "platform":
		slices.SortFunc(threads, byFirstCPU)
	case "scatter":
		threads = alternate(byPackage(t, threads), len(threads))
	}
	size := min(cmp.Or(d.size, max(len(threads)/ranks, 1)), len(threads))
	for chunk := range slices.Chunk(threads[:len(threads)/size*size], size) {
		var domain cpuset.Set
		for _, thread := range chunk {
			domain = domain.Union(thread)
		}
		all = append(all, domain)
	}
	return all
}

// arrange puts the domains in the order in which ranks take them.
func (d domains) arrange(t *topo.Topology, all []cpuset.Set, ranks int) (ordered []cpuset.Set) {
	switch d.order {
	case "range":
		return slices.SortedFunc(slices.Values(all), byFirstCPU)
	case "scatter":
		return alternate(byPackage(t, all), len(all))
	case "spread":
		for rank := range min(ranks, len(all)) {
			ordered = append(ordered, all[rank*len(all)/min(ranks, len(all))])
		}
		return ordered
	case "bunch": // Each package gets its share of the ranks, side by side.
		ordered = alternate(byPackage(t, all), min(ranks, len(all)))
		return slices.Concat(byPackage(t, ordered)...)
	}
	return all
}

func byFirstCPU(a, b cpuset.Set) int { return cmp.Compare(a.First(), b.First()) }

func byPackage(t *topo.Topology, sets []cpuset.Set) [][]cpuset.Set {
	groups := make([][]cpuset.Set, len(t.Objects(topo.Package)))
	for _, set := range sets {
		i := t.IndexOf(topo.Package, set.First())
		groups[i] = append(groups[i], set)
	}
	return groups
}

// alternate takes n sets, one from each group in turn.
func alternate(groups [][]cpuset.Set, n int) (sets []cpuset.Set) {
	for i := 0; len(sets) < n; i++ {
		for _, group := range groups {
			if i < len(group) && len(sets) < n {
				sets = append(sets, group[i])
			}
		}
	}
	return sets
}
