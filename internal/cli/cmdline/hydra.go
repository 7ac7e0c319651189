package cmdline

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
)

// dealAsHydra gives hosts that were named with Hydra's -hosts or -f the meaning
// that they have there. Counts are no limit: each mention of a host takes its
// count of ranks, or one, and the deal goes round again while ranks are left.
// That order is spelt out as a sequence, unless other options choose one.
func (p *parser) dealAsHydra() {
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
	first.mapping, first.qualifiers, first.MapFile = "seq", ":file=hosts", api.File{Name: "hosts", Data: lines}
}

// beyondHydra reports whether an entry says more than "name" or "name:count",
// as one that was written for PRRTE may. PRRTE's rules then hold for the list.
func beyondHydra(e hostfile.Entry) bool {
	return e.Exclude || e.Relative != hostfile.Named || e.MaxSlots > 0 || e.NoSlots() ||
		e.Count != hostfile.Unstated && e.Count != hostfile.Added
}

// foreignOptions are those of Hydra, Intel MPI and older Open MPI that have no
// counterpart here. They are listed so that a script's author learns what to do.
var foreignOptions = []Option{
	{Names: []string{"rmk"}, Tools: jobs, Refused: true,
		Help: "the resource manager is found by itself; --prtemca ras NAME chooses one"},
	{Names: []string{"demux", "localhost", "novm", "disable-x"}, Tools: jobs, Refused: true,
		Help: "it tunes another launcher's inner workings; leave it out"},
	{Names: []string{"enable-x"}, Tools: jobs, Refused: true, Help: "X11 is not forwarded; give the ranks a display with -x DISPLAY=HOST:0"},
	{Names: []string{"localonly"}, Tools: jobs, Refused: true, Help: "use --host 'localhost:*'"},
	{Names: []string{"usize"}, Tools: jobs, Refused: true, Help: "the universe's size is the number of slots; set those with --host NAME:N"},
	{Names: []string{"print-all-exitcodes"}, Tools: jobs, Refused: true,
		Help: "the first failure is reported; --enable-recovery lets every rank run to its end"},
	{Names: []string{"ordered-output"}, Tools: jobs, Refused: true, Help: "lines always arrive whole; leave it out"},
	{Names: []string{"loadbalance"}, Tools: jobs, Refused: true, Help: "use --map-by node, or --map-by package:SPAN"},
	{Names: []string{"slot-list"}, Tools: jobs, Refused: true, Help: "use --cpu-list, or a rankfile"},
	{Names: []string{"check_mpi", "check-mpi", "trace", "gtool", "aps"}, Tools: jobs, Refused: true,
		Help: "Intel's tools are not built in; put the tool before the program, or its library in -x LD_PRELOAD=FILE"},
	{Names: []string{"IB", "psm2", "ofi", "prot"}, Tools: jobs, Refused: true,
		Help: "the MPI library chooses its network; set its own variable or parameter with -x or --mca"},
}
