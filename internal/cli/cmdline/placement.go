package cmdline

import (
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
)

var placementOptions = []Option{
	{Names: []string{"map-by", "mapby"}, Args: "POLICY", Tools: jobs | Prte, Common: true,
		Choices: "slot node core hwthread l1cache l2cache l3cache numa package seq device=gpu",
		Help: "Where ranks go: slot, node, core, hwthread, l1cache, l2cache, l3cache, numa, package, ppr:N:OBJECT, seq, " +
			"rankfile:file=FILE, pe-list=CPUS or device=KIND, then qualifiers such as :PE=N, :SPAN and :OVERSUBSCRIBE",
		set: (*parser).anyMapBy},
	{Names: []string{"bind-to", "bindto"}, Args: "OBJECT", Tools: jobs | Prte, Common: true,
		Choices: "none hwthread core l1cache l2cache l3cache numa package",
		Help:    "The CPUs that each rank may use: none, hwthread, core, l1cache, l2cache, l3cache, numa or package",
		set:     (*parser).anyBindTo},
	{Names: []string{"rank-by", "rankby"}, Args: "ORDER", Tools: jobs | Prte,
		Choices: "slot node fill span",
		Help:    "How ranks are numbered: slot, node, fill or span",
		set:     (*parser).rankByOption},
	{Names: []string{"N", "npernode"}, Args: "N", Tools: jobs, Common: true,
		Help: "N ranks on each node (ppr:N:node)",
		set:  func(p *parser, v string) { p.mapTo("ppr:" + strconv.Itoa(p.positive(v)) + ":node") }},
	{Names: []string{"ppn", "perhost", "grr"}, Args: "N", Tools: jobs,
		Help: "Deal ranks to the nodes N at a time, as Hydra does",
		set:  (*parser).perNode},
	{Names: []string{"oversubscribe"}, Tools: jobs | Prte, Common: true,
		Help: "Allow more ranks than slots",
		set:  func(p *parser, _ string) { p.oversubscribe = ":OVERSUBSCRIBE" }},
	{Names: []string{"nooversubscribe"}, Tools: jobs | Prte,
		Help: "Forbid more ranks than slots, or than cores where no hosts are named",
		set:  func(p *parser, _ string) { p.oversubscribe = ":NOOVERSUBSCRIBE" }},
	{Names: []string{"use-hwthread-cpus"}, Tools: jobs | Prte,
		Help: "Count hardware threads as CPUs, not cores",
		set:  func(p *parser, _ string) { p.cpu = ":HWTCPUS" }},
	{Names: []string{"rankfile", "rf"}, Args: "FILE", Tools: jobs,
		Help: "Place each rank as a line of FILE says: rank R=HOST slot=CPUS",
		set: func(p *parser, v string) {
			p.mapTo("rankfile")
			p.app.MapFile = p.file(v)
			// The content travels in MapFile, and the real name may hold a colon.
			p.app.qualifiers += ":file=" + strings.ReplaceAll(v, ":", "_")
		}},
	{Names: []string{"cpu-set", "cpu-list"}, Args: "CPUS", Tools: jobs,
		Help: "Use only these CPUs of each node (pe-list=CPUS)",
		set:  func(p *parser, v string) { p.mapTo("pe-list=" + p.text(v)) }},
	{Names: []string{"cpus-per-proc", "cpus-per-rank"}, Args: "N", Tools: jobs,
		Help: "Bind each rank to N CPUs (:PE=N)",
		set:  func(p *parser, v string) { p.qualify("PE=" + strconv.Itoa(p.positive(v))) }},
	{Names: []string{"pernode"}, Tools: jobs, Help: "One rank on each node (ppr:1:node)",
		set: func(p *parser, _ string) { p.mapTo("ppr:1:node") }},
	{Names: []string{"npersocket"}, Args: "N", Tools: jobs, Help: "N ranks on each package (ppr:N:package)",
		set: func(p *parser, v string) { p.mapTo("ppr:" + strconv.Itoa(p.positive(v)) + ":package") }},
	{Names: []string{"ppr"}, Args: "N:OBJECT", Tools: jobs, Help: "N ranks on each such object (ppr:N:OBJECT)",
		set: func(p *parser, v string) { p.mapByOption("ppr:" + v) }},
	{Names: []string{"bynode", "rr"}, Tools: jobs, Help: "The same as --map-by node",
		set: (*parser).roundRobin},
	{Names: []string{"byslot"}, Tools: jobs, Help: "The same as --map-by slot",
		set: func(p *parser, _ string) { p.mapTo("slot") }},
	{Names: []string{"bycore"}, Tools: jobs, Help: "The same as --map-by core",
		set: func(p *parser, _ string) { p.mapTo("core") }},
	{Names: []string{"bysocket"}, Tools: jobs, Help: "The same as --map-by package",
		set: func(p *parser, _ string) { p.mapTo("package") }},
	{Names: []string{"bind-to-core"}, Tools: jobs, Help: "The same as --bind-to core",
		set: func(p *parser, _ string) { p.app.BindTo = "core" }},
	{Names: []string{"bind-to-socket"}, Tools: jobs, Help: "The same as --bind-to package",
		set: func(p *parser, _ string) { p.app.BindTo = "package" }},
	{Names: []string{"bind-to-none"}, Tools: jobs, Help: "The same as --bind-to none",
		set: func(p *parser, _ string) { p.app.BindTo = "none" }},
	{Names: []string{"nolocal"}, Tools: jobs, Help: "Put no rank on the launcher's node (:NOLOCAL)",
		set: func(p *parser, _ string) { p.qualify("NOLOCAL") }},
	{Names: []string{"cpu-bind", "binding"}, Tools: jobs, Refused: true, Help: "binding is chosen with --bind-to"},
	{Names: []string{"depth", "d"}, Tools: jobs, Refused: true,
		Help: "for N CPUs a rank use --cpus-per-rank N, and for diagnostics -v"},
}

// splitMapping cuts a value of --map-by before its first qualifier.
func splitMapping(value string) (mapping, qualifiers string) {
	fields := 1
	if len(value) > len("ppr:") && strings.EqualFold(value[:len("ppr:")], "ppr:") {
		fields = 3
	}
	for i := range len(value) {
		if value[i] == ':' {
			fields--
			if fields == 0 {
				return value[:i], value[i:]
			}
		}
	}
	return value, ""
}

func (p *parser) mapByOption(value string) {
	mapping, qualifiers := splitMapping(p.text(value))
	if mapping != "" {
		p.mapTo(mapping)
	}
	for q := range strings.SplitSeq(qualifiers, ":") {
		if q != "" {
			p.qualify(q)
		}
	}
}

// bindToOption also takes Open MPI 4's "cpu-list:ordered", which goes with
// --cpu-list, and Hydra's "core:N".
func (p *parser) bindToOption(value string) {
	object, rest, _ := strings.Cut(strings.ToLower(p.text(value)), ":")
	switch cores, err := strconv.Atoi(rest); {
	case object == "cpu-list" && rest == "ordered":
		p.qualify("ordered")
	case object == "core" && err == nil && cores > 0:
		p.qualify("PE=" + rest)
		p.app.BindTo = object
	default:
		p.app.BindTo = value
	}
}

func (p *parser) rankByOption(value string) {
	p.app.RankBy = p.text(value)
	switch strings.ToLower(value) {
	case "core", "hwthread":
		p.failf("Open MPI 4's %s is not supported; fill numbers the ranks in the order of their CPUs", value)
	case "socket", "package", "numa":
		const advice = "with --map-by %[1]s, slot numbers a node's ranks round those objects"
		p.failf("Open MPI 4's %s is not supported; "+advice, value)
	}
}

// mapTo sets the context's mapping. Scripts often give -N or a rankfile beside
// "--map-by slot", which says nothing against them; other pairs conflict.
func (p *parser) mapTo(mapping string) {
	app := &p.app
	switch {
	case app.mappedBy == "" && app.mapping != "":
		app.qualifiers = without(app.qualifiers, "file")
		app.MapFile = api.File{}
	case app.mappedBy == "", strings.EqualFold(app.mapping, mapping):
	case app.mappedBy == p.option:
		p.errorf("%s is given twice, for %s and for %s; give only one", p.option, app.mapping, mapping)
	case strings.EqualFold(app.mapping, "slot"):
	case strings.EqualFold(mapping, "slot"):
		return
	default:
		p.errorf("%s asks to map by %s, and %s by %s; give only one", app.mappedBy, app.mapping, p.option, mapping)
	}
	app.mapping = mapping
	app.mappedBy = p.option
}

// qualify adds a qualifier to the context's mapping, in place of any of its name.
func (p *parser) qualify(qualifier string) {
	name, _, _ := strings.Cut(qualifier, "=")
	p.app.qualifiers = without(p.app.qualifiers, name) + ":" + qualifier
	if abbreviates(name, "file") {
		p.app.MapFile = api.File{} // checkPolicy reads it.
	}
}

func without(qualifiers, name string) (rest string) {
	for q := range strings.SplitSeq(qualifiers, ":") {
		if n, _, _ := strings.Cut(q, "="); q != "" && !strings.EqualFold(n, name) {
			rest += ":" + q
		}
	}
	return rest
}

func abbreviates(short, word string) bool {
	return short != "" && len(short) <= len(word) && strings.EqualFold(short, word[:len(short)])
}

// qualifier returns the one of the two words that the qualifiers hold, with
// its colon, or the empty string.
func qualifier(qualifiers, yes, no string) string {
	for q := range strings.SplitSeq(qualifiers, ":") {
		// Three letters tell these from every other qualifier.
		if name, _, _ := strings.Cut(q, "="); len(name) >= 3 && (abbreviates(name, yes) || abbreviates(name, no)) {
			return ":" + q
		}
	}
	return ""
}

func oversubscription(qualifiers string) string {
	return qualifier(qualifiers, "oversubscribe", "nooversubscribe")
}

func cpuKind(qualifiers string) string { return qualifier(qualifiers, "hwtcpus", "corecpus") }
