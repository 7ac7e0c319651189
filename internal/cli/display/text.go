package display

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/resource/topo"
)

func (v *view) writeAllocation(w *bufio.Writer) {
	fmt.Fprint(w, "ALLOCATED NODES\n")
	for _, n := range v.Nodes {
		fmt.Fprintf(w, "  %s: slots=%d max_slots=%d slots_inuse=%d\n", n.Name, n.Slots, n.MaxSlots, n.Used)
	}
}

func (v *view) writeMap(w *bufio.Writer) {
	ranks := make([][]int, len(v.Nodes))
	for rank, r := range v.Ranks {
		ranks[r.Node] = append(ranks[r.Node], rank)
	}
	fmt.Fprintf(w, "JOB MAP of %s\n", v.Job)
	if v.Mapping != "" {
		const policies = "Mapping policy: %s  Ranking policy: %s  Binding policy: %s  Cpu Type: %s\n"
		fmt.Fprintf(w, policies, v.Mapping, v.Ranking, v.Binding, v.CPUType)
	}
	for i, n := range v.Nodes {
		if len(ranks[i]) == 0 {
			continue
		}
		const heading = "Data for node: %s  Num slots: %d  Max slots: %d  Num procs: %d\n"
		fmt.Fprintf(w, heading, n.Name, n.Slots, n.MaxSlots, len(ranks[i]))
		for _, rank := range ranks[i] {
			r := v.Ranks[rank]
			bound := "N/A"
			if len(r.CPUs) > 0 {
				bound = v.binding(r).words
			}
			fmt.Fprintf(w, "  App: %d Process rank: %d Bound: %s%s\n", r.App, rank, bound, devices(r))
		}
	}
}

func (v *view) writeBindings(w *bufio.Writer) {
	for rank, r := range v.Ranks {
		fmt.Fprintf(w, "[%s] Rank %d ", v.Nodes[r.Node].Name, rank)
		if len(r.CPUs) == 0 {
			fmt.Fprintf(w, "is not bound%s\n", devices(r))
			continue
		}
		text := v.binding(r)
		fmt.Fprintf(w, "bound to %s%s%s\n", text.words, text.drawing, devices(r))
	}
}

func devices(r api.MapRank) string {
	if len(r.Devices) == 0 {
		return ""
	}
	return " Devices: " + strings.Join(r.Devices, ",")
}

// Ranks of like nodes have the same few bindings, so each is rendered once.
type bindingKey struct {
	topology *topo.Topology
	cpus     string
}

type bindingText struct{ words, drawing string }

func (v *view) binding(r api.MapRank) bindingText {
	mask := make([]byte, 0, 64)
	for _, word := range r.CPUs {
		mask = binary.LittleEndian.AppendUint64(mask, word)
	}
	t := v.topologies[r.Node]
	cpus := cpuset.Set(r.CPUs)
	key := bindingKey{t, string(mask)}
	text, ok := v.texts[key]
	if !ok {
		text.words = "cpus " + cpus.String()
		if t != nil {
			text = bindingText{describe(t, cpus, v.options.Physical) + " " + text.words, " " + draw(t, cpus)}
		}
		v.texts[key] = text
	}
	return text
}

// describe names a binding as "package[0][core:L0-1]", or by threads if it divides a core.
func describe(t *topo.Topology, cpus cpuset.Set, physical bool) string {
	level, unit := topo.Core, "core"
	for i := range t.Touched(topo.Core, cpus).All() {
		if !cpus.Contains(t.Objects(topo.Core)[i].CPUs) {
			level, unit = topo.Thread, "hwt"
		}
	}
	var b strings.Builder
	for i := range t.Touched(topo.Package, cpus).All() {
		p := t.Objects(topo.Package)[i]
		part := cpus.Intersect(p.CPUs)
		if physical {
			fmt.Fprintf(&b, "package[%d][hwt:P%s]", p.ID, part)
		} else {
			fmt.Fprintf(&b, "package[%d][%s:L%s]", i, unit, t.Touched(level, part))
		}
	}
	return b.String()
}

// draw shows every thread, as "[BB/..][../..]": brackets are packages, slashes part cores, and B is bound.
func draw(t *topo.Topology, cpus cpuset.Set) string {
	var b strings.Builder
	for _, p := range t.Objects(topo.Package) {
		b.WriteByte('[')
		for i := p.First; i < p.End; i++ {
			if i > p.First && t.Above(topo.Core, i).First == i {
				b.WriteByte('/')
			}
			if cpus.Has(t.Objects(topo.Thread)[i].ID) {
				b.WriteByte('B')
			} else {
				b.WriteByte('.')
			}
		}
		b.WriteByte(']')
	}
	return b.String()
}

// A kind is a topology and the shown nodes that have it.
type kind struct {
	topology *topo.Topology
	nodes    []string
}

func (v *view) kinds() []kind {
	var kinds []kind
	index := map[*topo.Topology]int{}
	for _, node := range v.shown {
		t := v.topologies[node]
		i, ok := index[t]
		if !ok {
			i = len(kinds)
			index[t] = i
			kinds = append(kinds, kind{topology: t})
		}
		kinds[i].nodes = append(kinds[i].nodes, v.Nodes[node].Name)
	}
	return kinds
}

func (v *view) writeHardware(w *bufio.Writer, title string, render func(*topo.Topology) string) {
	for _, k := range v.kinds() {
		fmt.Fprintf(w, "%s of %s:\n", title, hostlist.Compress(k.nodes))
		if k.topology == nil {
			fmt.Fprint(w, "unknown\n")
		} else {
			fmt.Fprint(w, render(k.topology))
		}
	}
}

func listCPUs(t *topo.Topology) string {
	var b strings.Builder
	for i, p := range t.Objects(topo.Package) {
		fmt.Fprintf(&b, "  package[%d]: cores L%s, cpus %s\n", i, t.Touched(topo.Core, p.CPUs), p.CPUs)
	}
	return b.String()
}
