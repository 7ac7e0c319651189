package cmdline

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/place"
)

var hostOptions = []Option{
	{Names: []string{"host", "H"}, Args: "LIST", Tools: jobs | Prte, Common: true,
		Help: "The nodes, as NAME[:SLOTS] with commas between; a bare name is one slot, and n[01-16] is a range",
		set:  func(p *parser, v string) { p.hostList(p.ownHosts(), v) }},
	{Names: []string{"hostfile", "machinefile"}, Args: "FILE", Tools: jobs | Prte, Common: true,
		Help: "The nodes, one a line, as NAME [slots=N]",
		set:  func(p *parser, v string) { p.hostFile(p.ownHosts(), v) }},
	{Names: []string{"hosts"}, Args: "LIST", Tools: jobs | Prte,
		Help: "As --host, but prterun deals the ranks round the list as Hydra does, however many there are",
		set:  func(p *parser, v string) { p.hostList(p.ownHosts(), v); p.app.hydraHosts = true }},
	{Names: []string{"f"}, Args: "FILE", Tools: jobs | Prte,
		Help: "The same from a hostfile of NAME[:COUNT] lines",
		set:  func(p *parser, v string) { p.hostFile(p.ownHosts(), v); p.app.hydraHosts = true }},
	{Names: []string{"default-hostfile"}, Args: "FILE", Tools: forming,
		Help: "A hostfile that forms the pool, within which --host and --hostfile select",
		set:  func(p *parser, v string) { p.param(params.DefaultHostfile, p.text(v)) }},
	{Names: []string{"add-host"}, Args: "LIST", Tools: jobs,
		Help: "Grow the DVM by these nodes first; NAME:+N and NAME:-N change a node's slots",
		set:  func(p *parser, v string) { p.hostList(&p.cmd.Job.AddHosts, v) }},
	{Names: []string{"add-hostfile"}, Args: "FILE", Tools: jobs,
		Help: "The same from a hostfile",
		set:  func(p *parser, v string) { p.hostFile(&p.cmd.Job.AddHosts, v) }},
	{Names: []string{"activate"}, Args: "LIST", Tools: jobs,
		Help: "Start daemons first on nodes of the allocation that have none: names, +all, +nK or file=FILE",
		set: func(p *parser, v string) {
			hosts := &p.cmd.Job.Activate
			if len(v) >= len("file=") && strings.EqualFold(v[:len("file=")], "file=") {
				p.hostFile(hosts, v[len("file="):])
			} else {
				hosts.Lists = add(hosts.Lists, p.text(v))
			}
		}},
	{Names: []string{"constraint"}, Args: "EXPR", Tools: jobs,
		Help: "The node features that the job needs, such as 'gpu&(nps1|nps2)'",
		set:  func(p *parser, v string) { p.cmd.Job.Constraint = p.text(v) }},
}

var placementOptions = []Option{
	{Names: []string{"map-by", "mapby"}, Args: "POLICY", Tools: jobs | Prte, Common: true,
		Choices: "slot node core hwthread l1cache l2cache l3cache numa package seq device=gpu",
		Help: "Where ranks go: slot, node, core, hwthread, l1cache, l2cache, l3cache, numa, package, ppr:N:OBJECT, seq, " +
			"rankfile:file=FILE, pe-list=CPUS or device=KIND, then qualifiers such as :PE=N, :SPAN and :OVERSUBSCRIBE",
		set: (*parser).mapByOption},
	{Names: []string{"bind-to", "bindto"}, Args: "OBJECT", Tools: jobs | Prte, Common: true,
		Choices: "none hwthread core l1cache l2cache l3cache numa package",
		Help:    "The CPUs that each rank may use: none, hwthread, core, l1cache, l2cache, l3cache, numa or package",
		set:     (*parser).bindToOption},
	{Names: []string{"rank-by", "rankby"}, Args: "ORDER", Tools: jobs | Prte,
		Choices: "slot node fill span",
		Help:    "How ranks are numbered: slot, node, fill or span",
		set:     (*parser).rankByOption},
	{Names: []string{"N", "npernode"}, Args: "N", Tools: jobs, Common: true,
		Help: "N ranks on each node (ppr:N:node)",
		set:  func(p *parser, v string) { p.mapTo("ppr:" + strconv.Itoa(p.positive(v)) + ":node") }},
	{Names: []string{"ppn", "perhost", "grr"}, Args: "N", Tools: jobs,
		Help: "Deal ranks to the nodes N at a time, as Hydra does",
		set:  func(p *parser, v string) { p.app.PerNode = p.positive(v) }},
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
		set: func(p *parser, _ string) { p.mapTo("node") }},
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
	{Names: []string{"membind"}, Tools: jobs, Refused: true,
		Help: "the runtime sets no memory policy; put numactl before the program"},
}

// ownHosts returns the context's hosts, less any that were only its default.
func (p *parser) ownHosts() *api.Hosts {
	if !p.app.ownHosts {
		p.app.Hosts, p.app.ownHosts = api.Hosts{}, true
	}
	return &p.app.Hosts
}

func (p *parser) hostList(hosts *api.Hosts, list string) {
	_, err := hostfile.ParseHosts(p.text(list))
	switch isFile := isHostfile(list); {
	case err != nil && isFile:
		p.failf("%s is a file; name it with --hostfile", list)
	case err != nil:
		p.errorf("%w", err)
	case isFile:
		p.warnf("%s is taken as a host's name; for the file of that name use --hostfile", list)
	}
	hosts.Lists = add(hosts.Lists, list)
}

func (p *parser) hostFile(hosts *api.Hosts, name string) {
	if _, err := os.Stat(name); err != nil && strings.ContainsAny(name, ",:") && !strings.Contains(name, "/") {
		p.failf("there is no file %s; a list of hosts goes with --host", name)
	}
	file := p.file(name)
	if _, err := hostfile.Parse(name, file.Data); err != nil {
		p.errorf("%w", err)
	}
	hosts.Files = add(hosts.Files, file)
}

// splitMapping cuts a value of --map-by before its first qualifier.
func splitMapping(value string) (mapping, qualifiers string) {
	fields := 1
	if len(value) > len("ppr:") && strings.EqualFold(value[:len("ppr:")], "ppr:") {
		fields = 3
	}
	for i := range len(value) {
		if value[i] == ':' {
			if fields--; fields == 0 {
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
	switch p.app.RankBy = p.text(value); strings.ToLower(value) {
	case "core", "hwthread":
		p.failf("Open MPI 4's %s is not supported; fill numbers the ranks in the order of their CPUs", value)
	case "socket", "package", "numa":
		p.failf("Open MPI 4's %s is not supported; with --map-by %[1]s, slot numbers a node's ranks round those objects", value)
	}
}

// mapTo sets the context's mapping. Scripts often give -N or a rankfile beside
// "--map-by slot", which says nothing against them; other pairs conflict.
func (p *parser) mapTo(mapping string) {
	app := &p.app
	switch {
	case app.mappedBy == "" && app.mapping != "":
		app.qualifiers, app.MapFile = without(app.qualifiers, "file"), api.File{}
	case app.mappedBy == "", strings.EqualFold(app.mapping, mapping):
	case app.mappedBy == p.option:
		p.errorf("%s is given twice, for %s and for %s; give only one", p.option, app.mapping, mapping)
	case strings.EqualFold(app.mapping, "slot"):
	case strings.EqualFold(mapping, "slot"):
		return
	default:
		p.errorf("%s asks to map by %s, and %s by %s; give only one", app.mappedBy, app.mapping, p.option, mapping)
	}
	app.mapping, app.mappedBy = mapping, p.option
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

// mapBy joins all that was said of a context's mapping into one value. It is
// empty for a later context that follows the first.
func (p *parser) mapBy(app *draft, first bool) string {
	if !first && app.mapping == "" && app.qualifiers == "" {
		return ""
	}
	usual, usualQualifiers := splitMapping(p.cmd.Params.Text(params.MapBy))
	if p.cmd.Params.Bool(params.Oversubscribe, false) && qualifier(usualQualifiers, "oversubscribe", "nooversubscribe") == "" {
		usualQualifiers += ":OVERSUBSCRIBE"
	}
	if p.cmd.Params.Bool(params.HWThreads, false) && qualifier(usualQualifiers, "hwtcpus", "corecpus") == "" {
		usualQualifiers += ":HWTCPUS"
	}
	mapping, qualifiers := app.mapping, app.qualifiers
	if qualifier(qualifiers, "oversubscribe", "nooversubscribe") == "" {
		qualifiers += cmp.Or(p.oversubscribe, qualifier(usualQualifiers, "oversubscribe", "nooversubscribe"))
	}
	if qualifier(qualifiers, "hwtcpus", "corecpus") == "" {
		qualifiers += cmp.Or(p.cpu, qualifier(usualQualifiers, "hwtcpus", "corecpus"))
	}
	if mapping != "" || app.PerNode > 0 {
		return mapping + qualifiers
	}
	for q := range strings.SplitSeq(usualQualifiers, ":") {
		name, _, _ := strings.Cut(q, "=")
		settled := qualifier(q, "oversubscribe", "nooversubscribe") != "" || qualifier(q, "hwtcpus", "corecpus") != ""
		if q != "" && !settled && without(qualifiers, name) == qualifiers {
			qualifiers += ":" + q
		}
	}
	return usual + qualifiers
}

// placed returns context i with its placement settled.
func (p *parser) placed(i int) api.App {
	d := &p.apps[i]
	app := d.App
	app.MapBy = p.mapBy(d, i == 0)
	if i == 0 {
		app.RankBy = cmp.Or(app.RankBy, p.cmd.Params.Text(params.RankBy))
		app.BindTo = cmp.Or(app.BindTo, p.cmd.Params.Text(params.BindTo))
	} else if app.PerNode == 0 && d.mapping == "" {
		app.PerNode = p.apps[0].PerNode
	}
	p.heed(p.checkPolicy(&app))
	// One rank is what a line of a task file means, unless its mapping says.
	if mapping, _ := splitMapping(app.MapBy); p.inTask && !d.counted && app.PerNode == 0 && !setsCount(mapping) {
		app.Procs = 1
	}
	return app
}

func setsCount(mapping string) bool {
	name, _, _ := strings.Cut(mapping, ":")
	return len(name) >= 2 && (abbreviates(name, "ppr") || abbreviates(name, "rankfile") || abbreviates(name, "seq"))
}

// checkPolicy finds a misspelt policy, or a fault in its file, before any
// daemon is started.
func (p *parser) checkPolicy(app *api.App) place.Policy {
	if name := place.MapFileName(app.MapBy); name != "" && app.MapFile.Name == "" {
		p.option = "--map-by"
		app.MapFile = p.file(name)
	}
	policy, err := place.ParsePolicy(app.MapBy, app.RankBy, app.BindTo, app.MapFile.Name, app.MapFile.Data)
	if err != nil {
		p.errorf("%w", err)
	}
	return policy
}

// heed acts on what a policy asks of more than the placement.
func (p *parser) heed(policy place.Policy) {
	c := &p.cmd
	if c.Display.Bindings = c.Display.Bindings || policy.ReportBindings(); p.inTask {
		return
	}
	// A rankfile's nodes are the DVM's, unless they are relative to others.
	entries := policy.Hosts()
	if p.hostsNamed || len(entries) == 0 || slices.ContainsFunc(entries, func(e hostfile.Entry) bool { return e.Relative != hostfile.Named }) {
		return
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name
	}
	c.Form.Hosts = append(c.Form.Hosts, api.Hosts{Lists: []string{strings.Join(names, ",")}})
}
