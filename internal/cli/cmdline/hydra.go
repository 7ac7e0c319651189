package cmdline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/resource/cpuset"
)

// hydraOptions are those of Hydra and of Intel MPI that no other section has.
var hydraOptions = []Option{
	{Names: []string{"rmk"}, Args: "NAME", Tools: Prterun,
		Help: "Whose allocation is read, as the parameter ras says; user is none", set: (*parser).resourceManager},
	{Names: []string{"bootstrap-exec-args"}, Args: "WORDS", Tools: Prterun, whole: true,
		Help: "More arguments for the launcher's command", set: func(p *parser, v string) { p.launcherArgs = v }},
	{Names: []string{"port-range"}, Args: "FROM:TO", Tools: Prterun, whole: true,
		Help: "The ports at which daemons listen, where they dial one another",
		set:  func(p *parser, v string) { p.param(params.Ports, strings.ReplaceAll(v, ":", "-")) }},
	{Names: []string{"hosts-group"}, Args: "LIST", Tools: jobs, whole: true, Help: "The same as -hosts",
		set: (*parser).hydraHostList},
	{Names: []string{"skip-launch-node"}, Tools: jobs, whole: true, Help: "The same as --nolocal",
		set: func(p *parser, _ string) { p.qualify("NOLOCAL") }},
	{Names: []string{"gwdir"}, Args: "DIR", Tools: jobs, whole: true, Help: "--wdir for every context",
		set: (*parser).sharedWorkDir},
	{Names: []string{"usize"}, Args: "N", Tools: jobs,
		Help: "MPI_UNIVERSE_SIZE. SYSTEM and INFINITE give the default, which is the number of slots",
		set:  (*parser).universe},
	{Names: []string{"membind"}, Args: "POLICY", Tools: jobs,
		Help: "The ranks' memory policy: none, firsttouch, bind:NODES or interleave:NODES", set: (*parser).bindMemory},
	{Names: []string{"prepend-pattern"}, Args: "PATTERN", Tools: jobs,
		Help: "Begin each line so: %r is the rank, %h the node and %g the job, from 0",
		set:  func(p *parser, v string) { p.cmd.Job.Output.Style.Prefix = p.pattern(v) }},
	{Names: []string{"outfile-pattern"}, Args: "PATTERN", Tools: jobs, once: true,
		Help: "Write the ranks' standard output to the files of such a pattern, on this host",
		set:  func(p *parser, v string) { p.redirect(api.Stdout, v) }},
	{Names: []string{"errfile-pattern"}, Args: "PATTERN", Tools: jobs, once: true,
		Help: "The same for standard error", set: func(p *parser, v string) { p.redirect(api.Stderr, v) }},
	{Names: []string{"prepend-timestamp"}, Tools: jobs, whole: true, Help: "The same as --output timestamp",
		set: func(p *parser, _ string) { p.output("timestamp") }},
	{Names: []string{"info"}, Tools: jobs, once: true, whole: true, Help: "The same as --version", set: (*parser).version},
	{Names: []string{"print-all-exitcodes"}, Tools: jobs,
		Help: "Name every rank that fails before the job is stopped, which is always so"},
	{Names: []string{"ordered-output"}, Tools: jobs, Help: "Keep lines whole, which is always so"},
	{Names: []string{"disable-x"}, Tools: jobs, Help: "Forward no X11, which is always so"},
	{Names: []string{"demux", "localhost"}, Args: "NAME", Tools: jobs, Help: innerWorkings},
	{Names: []string{"topolib"}, Args: "NAME", Tools: jobs, whole: true, Help: innerWorkings},
	{Names: []string{"disable-hostname-propagation", "hybrid-hosts", "silent-abort"}, Tools: jobs, whole: true,
		Help: innerWorkings},
}

const innerWorkings = "Changes nothing: it tunes Hydra's inner workings"

func (p *parser) resourceManager(name string) {
	switch name {
	case "user":
		name = "none"
	case "cobalt":
		name = "pbs"
	}
	p.param(params.Allocator, p.text(name))
}

// launcher also takes the names that Hydra and Intel MPI have for ours.
func (p *parser) launcher(name string) {
	ours := map[string]string{
		"fork": "local", "srun": "slurm", "blaunch": "lsf", "qrsh": "sge", "pbsdsh": "pbs", "pdsh": "ssh",
	}
	if name == "rsh" && p.personality.Deals && p.cmd.Params.Text(params.SSHAgent) == "" {
		p.param(params.SSHAgent, "rsh")
	}
	p.param(params.Launcher, cmp.Or(ours[name], p.text(name)))
}

// giveLauncherArgs passes them to the launcher that was named, or else to ssh. Slurm sets
// them in every job, with the launcher, for its own sake.
func (p *parser) giveLauncherArgs() {
	takers := map[string]params.ID{
		"slurm": params.SlurmArgs, "lsf": params.LSFArgs, "pals": params.PALSArgs, "pbs": params.PBSArgs,
		"sge": params.SGEArgs, "flux": params.FluxArgs,
	}
	id, named := takers[p.cmd.Params.Text(params.Launcher)]
	args := strings.TrimSpace(p.launcherArgs)
	if !named {
		id = params.SSHArgs
		args = strings.TrimSpace(strings.ReplaceAll(args, "--external-launcher", ""))
	}
	if args != "" {
		p.param(id, args)
	}
}

func (p *parser) hydraHostList(list string) {
	p.hostList(p.ownHosts(), list)
	p.app.hydraHosts = true
}

// perNode also takes Intel MPI's words for a rank on each core, which is its default.
func (p *parser) perNode(count string) {
	p.everyCore = p.personality.DealsByCores && (count == "allcores" || count == "all")
	if !p.everyCore {
		p.app.PerNode = p.positive(count)
	}
}

func (p *parser) sharedWorkDir(dir string) {
	p.app.Dir = p.path(dir)
	p.base.Dir = p.app.Dir
}

func (p *parser) universe(size string) {
	if !strings.EqualFold(size, "SYSTEM") && !strings.EqualFold(size, "INFINITE") {
		p.cmd.Job.Universe = p.number(size)
	}
}

func (p *parser) bindMemory(policy string) {
	name, list, _ := strings.Cut(strings.ToLower(policy), ":")
	nodes, err := cpuset.Parse(strings.ReplaceAll(list, "+", ","))
	binding := api.MemoryBinding{Nodes: slices.Collect(nodes.All())}
	switch {
	case name == "none":
	case name == "firsttouch":
		binding.Mode = api.MemoryLocal
	case name == "bind" && err == nil && !nodes.Empty():
		binding.Mode = api.MemoryBound
	case name == "interleave" && err == nil && !nodes.Empty():
		binding.Mode = api.MemoryInterleaved
	default:
		p.failf("%q is not none, firsttouch, bind:NODES or interleave:NODES, which are all that Linux has", policy)
	}
	p.cmd.Job.Memory = binding
}

func (p *parser) pattern(text string) string {
	for rest := strings.ReplaceAll(p.text(text), "%%", ""); strings.Contains(rest, "%"); {
		_, rest, _ = strings.Cut(rest, "%")
		if rest == "" || !strings.Contains("rhg", rest[:1]) {
			p.failf("a %% must be followed by r (the rank), h (the node), g (the job) or %%; " +
				"for times use --output timestamp")
		}
	}
	return text
}

func (p *parser) redirect(stream api.Stream, pattern string) {
	if p.cmd.Redirect == nil {
		p.cmd.Redirect = map[api.Stream]string{}
	}
	p.cmd.Redirect[stream] = p.pattern(pattern)
}

// takesStdinRanks reports whether -s is Intel MPI's, which says who reads standard input.
func (p *parser) takesStdinRanks() bool {
	if !p.personality.PinsToDomains || len(p.words) == 0 {
		return false
	}
	_, err := strconv.Atoi(p.words[0])
	return err == nil || p.words[0] == "all" || p.words[0] == "none"
}
