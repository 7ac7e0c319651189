package cmdline

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
)

var formOptions = []Option{
	{Names: []string{"daemonize"}, Tools: Prte, Common: true,
		Help: "Go to the background, and return once the DVM is ready",
		set:  func(p *parser, _ string) { p.cmd.Form.Daemonize = true }},
	{Names: []string{"no-ready-msg"}, Tools: Prte, Help: `Do not print "DVM ready"`,
		set: func(p *parser, _ string) { p.cmd.Form.NoReadyMessage = true }},
	{Names: []string{"report-uri"}, Args: "DEST", Tools: jobs | Prte, once: true, Common: true,
		Help: "Write the DVM's address to a file, - (standard output) or + (standard error)",
		set:  func(p *parser, v string) { p.cmd.ReportURI = p.text(v) }},
	{Names: []string{"report-pid"}, Args: "DEST", Tools: jobs | Prte, once: true,
		Help: "Write our pid likewise. A file is removed when we exit",
		set:  func(p *parser, v string) { p.cmd.ReportPid = p.text(v) }},
	{Names: []string{"log"}, Args: "FILE", Tools: Prte, whole: true,
		Help: "Append a timed line to FILE for each change to the DVM and its nodes, and each job that fails",
		set:  func(p *parser, v string) { p.cmd.Form.Log = p.path(v) }},
	{Names: []string{"launcher", "bootstrap"}, Args: "NAME", Tools: forming, Common: true,
		Choices: "ssh local slurm lsf pals pbs sge flux",
		Help: "How daemons are started: ssh, slurm, lsf, pals, pbs, sge, flux, " +
			"or local for one daemon a named host, all on this machine",
		set: (*parser).launcher},
	{Names: []string{"launcher-exec", "bootstrap-exec", "rsh"}, Args: "COMMAND", Tools: forming,
		Help: "The remote shell to run in place of the built-in ssh client",
		set:  func(p *parser, v string) { p.param(params.SSHAgent, p.text(v)) }},
	{Names: []string{"iface"}, Args: "NAME", Tools: forming, Help: "The interface on which daemons dial one another",
		set: func(p *parser, v string) { p.param(params.IncludeInterfaces, p.text(v)) }},
	{Names: []string{"wait-for-hosts"}, Args: "SECONDS", Tools: forming,
		Help: "Keep trying hosts that are still coming up",
		set:  func(p *parser, v string) { p.cmd.Form.WaitForHosts = p.seconds(v) }},
	{Names: []string{"journal"}, Args: "DIR", Tools: Prte, whole: true,
		Help: "Keep the DVM in this folder, so that it outlives its controller; or take over, or form afresh, the one there",
		set:  func(p *parser, v string) { p.cmd.Form.Journal = p.path(v) }},
	{Names: []string{"controller-wait"}, Args: "SECONDS", Tools: Prte, whole: true,
		Help: "With --journal, how long daemons and tools wait for a new controller; the default is 600",
		set:  func(p *parser, v string) { p.cmd.Form.ControllerWait = max(p.seconds(v), time.Nanosecond) }},
	{Names: []string{"rejoin"}, Args: "SECONDS", Tools: forming, whole: true,
		Help: "Keep trying to bring a lost node back for this long. Queued jobs and retries wait for it",
		set:  func(p *parser, v string) { p.cmd.Form.Rejoin = p.seconds(v) }},
	{Names: []string{"launch-agent"}, Args: "COMMAND", Tools: forming,
		Help: "The daemon's command on other nodes, in place of finding or sending this executable",
		set:  func(p *parser, v string) { p.param(params.LaunchAgent, p.text(v)) }},
	{Names: []string{"prefix"}, Args: "DIR", Tools: forming,
		Help: "Put DIR/bin and DIR/lib first in the ranks' search paths and, unless DIR is an MPI's or PRRTE's, " +
			"run DIR/bin/prted as the daemon",
		set: func(p *parser, v string) {
			p.cmd.Form.Prefix = p.path(v)
			p.env = add(p.env, searchFirst("PATH", p.path(v)+"/bin"), searchFirst("LD_LIBRARY_PATH", p.path(v)+"/lib"))
		}},
	{Names: []string{"noprefix"}, Tools: forming, Help: "Derive no prefix from the command's path, which is always so"},
	{Names: []string{"pmix-prefix"}, Tools: forming, Refused: true,
		Help: "the daemons use no PMIx library; for the ranks' library use --app-pmix-prefix"},
	{Names: []string{"max-vm-size"}, Args: "N", Tools: forming, Help: "Start at most N daemons",
		set: func(p *parser, v string) { p.param(params.MaxDaemons, v) }},
	{Names: []string{"resources"}, Args: "FILE", Tools: forming, Help: "Take the nodes from this R version 1 document",
		set: func(p *parser, v string) { p.cmd.Form.Resources = p.file(v) }},
	{Names: []string{"key-file"}, Args: "FILE", Tools: forming | Prted,
		Help: "The secret that a controller shares with daemons that the site starts. With it, prte starts none itself",
		set:  func(p *parser, v string) { p.cmd.Form.KeyFile = p.path(v) }},
	{Names: []string{"controller"}, Args: "HOST[:PORT]", Tools: Prted, Help: "Where prte runs",
		set: func(p *parser, v string) { p.cmd.Form.Controller = p.text(v) }},
	{Names: []string{"node"}, Args: "NAME", Tools: Prted, Help: "This node's name in the R, if that is not its host name",
		set: func(p *parser, v string) { p.cmd.Form.Node = p.text(v) }},
	{Names: []string{"exclude"}, Args: "HOSTLIST", Tools: forming, Help: "Nodes that run no jobs",
		set: func(p *parser, v string) {
			p.cmd.Form.Exclude = strings.TrimPrefix(p.cmd.Form.Exclude+","+p.text(v), ",")
		}},
	{Names: []string{"features"}, Args: "FILE", Tools: forming,
		Help: "A helpers.conf of the node features that can change on demand",
		set:  func(p *parser, v string) { p.cmd.Form.Features = p.file(v) }},
	{Names: []string{"topology"}, Args: "[HOST=]FILE", Tools: forming,
		Help: "Place on this hwloc XML, for one node or for all; repeatable. " +
			"It replaces what the nodes have, so it suits --do-not-launch",
		set: (*parser).topology},
	{Names: []string{"tmpdir"}, Args: "DIR", Tools: forming, Help: "Make the session folders in DIR, not in $TMPDIR",
		set: func(p *parser, v string) { p.param(params.TmpDir, p.path(v)) }},
	{Names: []string{"hetero-nodes", "uniform-nodes"}, Tools: forming,
		Help: "Changes nothing: every node reports its own topology, and equal ones travel once"},
	{Names: []string{"debug-daemons"}, Tools: forming, Help: "Have every daemon log its steps to standard error",
		set: func(p *parser, _ string) { p.cmd.Form.DebugDaemons = true }},
	{Names: []string{"leave-session-attached"}, Tools: forming,
		Help: "Keep showing what daemons print, which is always so"},
	{Names: []string{"debug-daemons-file"}, Tools: forming, Refused: true,
		Help: "use --debug-daemons and send standard error to a file"},
	{Names: []string{"set-sid"}, Tools: forming, Help: "Leave the terminal's session, so that its signals do not reach us",
		set: func(p *parser, _ string) { p.cmd.Form.SetSid = true }},
	{Names: []string{"keepalive"}, Args: "PIPE", Tools: forming,
		Help: "End when the other end of this pipe, a descriptor's number or a path, is closed",
		set:  func(p *parser, v string) { p.cmd.Form.Keepalive = p.text(v) }},
	{Names: []string{"system-server"}, Tools: forming, Refused: true, Help: noSystemServer},
	{Names: []string{"singleton"}, Args: "NAME.0", Tools: Prte, whole: true,
		Help: "Serve the Open MPI program that has started us, and end with it. --report-uri then takes a descriptor",
		set:  func(p *parser, v string) { p.cmd.Form.Singleton = p.text(v) }},
}

// splitTopology reads "[HOST=]FILE". A file whose name holds "=" is still found.
func splitTopology(arg string) (host, path string) {
	host, path, named := strings.Cut(arg, "=")
	if _, err := os.Stat(arg); !named || err == nil {
		return "", arg
	}
	return host, path
}

func (p *parser) topology(arg string) {
	host, path := splitTopology(arg)
	form := &p.cmd.Form
	if form.Topologies == nil {
		form.Topologies = map[string]api.File{}
	}
	form.Topologies[host] = p.file(path)
}

// finishForm gathers the hosts of a new DVM, and checks the options that form it.
func (p *parser) finishForm() {
	c := &p.cmd
	p.giveLauncherArgs()
	for _, app := range add(p.apps, p.app) {
		if !app.Hosts.Empty() {
			c.Form.Hosts = append(c.Form.Hosts, app.Hosts)
		}
	}
	if list := c.Params.Text(params.DefaultHost); list != "" {
		p.hostList(&c.Form.DefaultHosts, list)
	}
	if name := c.Params.Text(params.DefaultHostfile); name != "" && name != "none" && !isStockHostfile(name) {
		p.option = "the default hostfile"
		p.hostFile(&c.Form.DefaultHosts, name)
	}
	if name := c.Params.Text(params.TopologyFile); name != "" && c.Form.Topologies == nil {
		p.option = "parameter " + params.TopologyFile.Name()
		c.Form.Topologies = map[string]api.File{"": p.file(name)}
		c.Form.TopologyFile, _ = filepath.Abs(name) // Without it, this copy stands for all.
	}
	p.hostsNamed = len(c.Form.Hosts) > 0 || c.Form.Resources.Name != "" || !c.Form.DefaultHosts.Empty()
	if c.Params.Text(params.IncludeInterfaces) != "" && c.Params.Text(params.ExcludeInterfaces) != "" {
		p.errorf("%s and %s exclude each other", params.IncludeInterfaces.Name(), params.ExcludeInterfaces.Name())
	}
	if c.Form.KeyFile != "" && c.Form.Resources.Name == "" {
		p.errorf("--key-file needs --resources FILE, which says what daemons to expect")
	}
	if len(p.apps) == 0 {
		p.finishDefaults()
	}
}

// finishDefaults makes what would rule one job the default of prte's jobs, or of tasks.
func (p *parser) finishDefaults() {
	c := &p.cmd
	p.useSequence(&p.app)
	usual := api.App{
		MapBy:   p.mapBy(&p.app, true),
		MapFile: p.app.MapFile,
		RankBy:  cmp.Or(p.app.RankBy, c.Params.Text(params.RankBy)),
		BindTo:  cmp.Or(p.app.BindTo, c.Params.Text(params.BindTo)),
	}
	p.checkPolicy(&usual)
	if p.in.Tool == Prte {
		if usual.MapFile.Name != "" {
			p.errorf("a mapping from a file is for one job; give it to prun")
		}
		c.Form.Env = slices.Concat(c.Params.Library, p.exports(), p.env)
		p.param(params.MapBy, usual.MapBy)
		p.param(params.RankBy, usual.RankBy)
		p.param(params.BindTo, usual.BindTo)
	}
}
