package cmdline

import (
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/place"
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
		Choices: "slot node fill span core numa package",
		Help:    "How ranks are numbered: slot, node, fill, span, or round an object, which takes :span or :fill",
		set:     (*parser).rankByOption},
	{Names: []string{"N", "npernode"}, Args: "N", Tools: jobs, Common: true,
		Help: "N ranks on each node (ppr:N:node, or :npernode=N beside --map-by)",
		set:  func(p *parser, v string) { p.countFor("node", v) }},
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
		Help: "Use only these CPUs of each node (pe-list=CPUS, or :cpu-list=CPUS beside --map-by)",
		set:  func(p *parser, v string) { p.mapOrQualify("pe-list="+p.text(v), "cpu-list="+v) }},
	{Names: []string{"cpus-per-proc", "cpus-per-rank"}, Args: "N", Tools: jobs,
		Help: "Bind each rank to N CPUs (:PE=N)",
		set:  func(p *parser, v string) { p.qualify("PE=" + strconv.Itoa(p.positive(v))) }},
	{Names: []string{"pernode"}, Tools: jobs, Help: "One rank on each node (ppr:1:node)",
		set: func(p *parser, _ string) { p.countFor("node", "1") }},
	{Names: []string{"npersocket"}, Args: "N", Tools: jobs, Help: "N ranks on each package (ppr:N:package)",
		set: func(p *parser, v string) { p.countFor("package", v) }},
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
	{Names: []string{"depth"}, Tools: jobs, Refused: true, Help: noDepth},
}

// splitMapping cuts a value of --map-by before its first qualifier.
func splitMapping(value string) (mapping, qualifiers string) {
	value = place.WithColons(value)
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
	if mapping == "" && p.personality.PlaceAsORTE && p.app.mapping == "" && without(qualifiers, "PE") != qualifiers {
		p.app.mapping = "package" // It is a default, so another option may replace it.
	}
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
	// Open MPI 4 takes a qualifier on these, to no effect.
	if head, _, _ := strings.Cut(value, ":"); p.personality.PlaceAsORTE && (head == "slot" || head == "node") {
		p.app.RankBy = head
	}
}

// mapTo sets the context's mapping. Scripts often give -N or a rankfile beside
// "--map-by slot", which says nothing against them. Other pairs conflict, unless one
// can qualify the other.
func (p *parser) mapTo(mapping string) {
	app := &p.app
	switch {
	case app.mappedBy == "" && app.mapping != "":
		for _, name := range []string{"file", "npernode", "npersocket", "cpu-list"} {
			app.qualifiers = without(app.qualifiers, name)
		}
		app.MapFile = api.File{}
	case app.mappedBy == "", strings.EqualFold(app.mapping, mapping):
	case app.mappedBy == p.option:
		p.errorf("%s is given twice, for %s and for %s; give only one", p.option, app.mapping, mapping)
	case p.goesBeside(app.aside, mapping):
		p.qualify(app.aside)
	case strings.EqualFold(app.mapping, "slot"):
	case strings.EqualFold(mapping, "slot"):
		return
	default:
		p.errorf("%s asks to map by %s, and %s by %s; give only one", app.mappedBy, app.mapping, p.option, mapping)
	}
	app.mapping = mapping
	app.mappedBy = p.option
	app.aside = ""
}

// countFor is -npernode and -npersocket.
func (p *parser) countFor(object, count string) {
	n := strconv.Itoa(p.positive(count))
	aside := "npernode="
	if object == "package" {
		aside = "npersocket="
	}
	p.mapOrQualify("ppr:"+n+":"+object, aside+n)
}

// mapOrQualify is mapTo for an option that, beside another mapping, is the qualifier aside.
func (p *parser) mapOrQualify(mapping, aside string) {
	if p.app.mappedBy != "" && p.app.mappedBy != p.option && p.goesBeside(aside, p.app.mapping) {
		p.qualify(aside)
		return
	}
	p.mapTo(mapping)
	p.app.aside = aside
}

// goesBeside reports whether a mapping takes a qualifier of mapOrQualify's.
func (p *parser) goesBeside(aside, mapping string) bool {
	name, _, _ := strings.Cut(aside, "=")
	mapping = strings.ToLower(mapping)
	word, _, _ := strings.Cut(mapping, "=")
	switch {
	case name == "" || word == "seq" || word == "rankfile" || word == "pe-list":
		return false
	case word == "slot": // Only ORTE tells that from the option alone.
		return p.personality.PlaceAsORTE && name != "cpu-list"
	case name == "npernode":
		return !strings.HasSuffix(mapping, ":node")
	case name == "npersocket":
		return !strings.HasSuffix(mapping, ":package") && !strings.HasSuffix(mapping, ":socket")
	}
	return true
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
