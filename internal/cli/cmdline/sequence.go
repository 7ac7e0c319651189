package cmdline

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
)

// dealAsSequence gives hosts that were named with Hydra's -hosts or -f the meaning
// that they have there. Counts are no limit: each mention of a host takes its
// count of ranks, or one, and the deal goes round again while ranks are left.
// That order is spelt out as a sequence, unless other options choose one.
func (p *parser) dealAsSequence() {
	first := &p.apps[0]
	if !first.hydraHosts || p.inTask || !p.cmd.FormsDVM(p.in.Tool) || p.oversubscribe == ":NOOVERSUBSCRIBE" ||
		qualifier(first.qualifiers, "nooversubscribe", "nooversubscribe") != "" {
		return
	}
	entries, err := api.SelectHosts(first.Hosts)
	if err != nil || len(entries) == 0 || first.PerNode > 0 || slices.ContainsFunc(entries, beyondHydra) {
		return
	}
	p.oversubscribe = ":OVERSUBSCRIBE"

	ranks := 0
	for i, app := range p.apps {
		chosen := app.mapping != "" || app.qualifiers != "" || app.RankBy != "" || app.PerNode > 0
		if chosen || i > 0 && app.ownHosts || len(p.apps) > 1 && app.Procs == 0 {
			return
		}
		ranks += app.Procs
	}
	if ranks == 0 {
		for _, e := range entries {
			ranks += max(e.Slots, 1)
		}
	}
	if ranks > hostfile.MaxEntries {
		return
	}
	var lines []byte
	for i := 0; ranks > 0; i++ {
		e := entries[i%len(entries)]
		for range min(max(e.Slots, 1), ranks) {
			lines = append(append(lines, e.Name...), '\n')
			ranks--
		}
	}
	first.mapping = "seq"
	first.qualifiers = ":file=hosts"
	first.MapFile = api.File{Name: "hosts", Data: lines}
}

// beyondHydra reports whether an entry says more than "name" or "name:count",
// as one that was written for PRRTE may. PRRTE's rules then hold for the list.
func beyondHydra(e hostfile.Entry) bool {
	return e.Exclude || e.Relative != hostfile.Named || e.MaxSlots > 0 || e.NoSlots() ||
		e.Count != hostfile.Unstated && e.Count != hostfile.Added
}
