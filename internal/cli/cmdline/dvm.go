package cmdline

import (
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/cli/params"
)

const noSystemServer = "a DVM belongs to one user, so there is no system-level one; name yours with --dvm"

var connectOptions = []Option{
	{Names: []string{"dvm"}, Args: "WHICH", Tools: callers, once: true, Common: true,
		Help: "Use this running DVM: search, pid:N, pid:file:FILE, file:FILE, uri:URI, uri:file:FILE or ns:NAME",
		set:  func(p *parser, v string) { p.cmd.Connect.DVM = p.text(v) }},
	{Names: []string{"dvm-uri"}, Args: "URI|file:FILE", Tools: callers, once: true,
		Help: "Use the DVM that wrote this with --report-uri",
		set:  func(p *parser, v string) { p.cmd.Connect.DVM = "uri:" + p.text(v) }},
	{Names: []string{"pid"}, Args: "PID|file:FILE", Tools: callers, once: true,
		Help: "Use the DVM that wrote this with --report-pid",
		set:  func(p *parser, v string) { p.cmd.Connect.DVM = "pid:" + p.text(v) }},
	{Names: []string{"namespace"}, Args: "NAME", Tools: callers, once: true, Help: "Use the DVM of this name",
		set: func(p *parser, v string) { p.cmd.Connect.DVM = "ns:" + p.text(v) }},
	{Names: []string{"system-server-first"}, Tools: callers, once: true,
		Help: "Search for the user's DVM, there being no system-level one to prefer",
		set:  func(p *parser, _ string) { p.cmd.Connect.DVM = "search" }},
	{Names: []string{"system-server-only"}, Tools: callers, Refused: true, Help: noSystemServer},
	{Names: []string{"wait-to-connect"}, Args: "SECONDS", Tools: callers, once: true,
		Help: "Keep trying for this long if the DVM is not there yet",
		set:  func(p *parser, v string) { p.cmd.Connect.Delay = p.seconds(v) }},
	{Names: []string{"num-connect-retries"}, Args: "N", Tools: callers, once: true,
		Help: "Try N more times if the DVM is not there yet, each for the time above or a second",
		set:  func(p *parser, v string) { p.cmd.Connect.Retries = p.number(v) }},
	{Names: []string{"do-not-connect"}, Tools: Prun, Refused: true,
		Help: "prun can do nothing without a DVM; prterun --do-not-launch places a job without one"},
	{Names: []string{"queue"}, Tools: jobs, Common: true,
		Help: "Wait for free slots, cores and GPUs where the job would be refused",
		set:  func(p *parser, _ string) { p.cmd.Job.Queue = true }},
	{Names: []string{"detach"}, Tools: Prun, once: true, Common: true,
		Help: "Print the job's id and return, leaving it to run; prtectl can attach, wait and kill",
		set:  func(p *parser, _ string) { p.cmd.Job.Detach = true }},
	{Names: []string{"alloc-id"}, Args: "IDS", Tools: jobs,
		Help: "Run in these reservations, separated by commas; default stands for the default pool",
		set: func(p *parser, v string) {
			p.target(v, func(id string) api.Target { return api.Target{ID: id} })
		}},
	{Names: []string{"alloc-refid"}, Args: "LABELS", Tools: jobs, Help: "The same, by the labels that they were given",
		set: func(p *parser, v string) {
			p.target(v, func(label string) api.Target { return api.Target{Label: label} })
		}},
	{Names: []string{"session-id"}, Args: "NUMBERS", Tools: jobs, Help: "The same, by their numbers",
		set: func(p *parser, v string) {
			p.target(v, func(number string) api.Target {
				n, err := strconv.ParseUint(number, 10, 32)
				if err != nil {
					p.failf("%q is not a number from 0 to %d", number, uint32(math.MaxUint32))
				}
				return api.Target{Number: uint32(n), Default: n == 0}
			})
		}},
}

var formOptions = []Option{
	{Names: []string{"daemonize"}, Tools: Prte, Common: true, Help: "Go to the background, and return once the DVM is ready",
		set: func(p *parser, _ string) { p.cmd.Form.Daemonize = true }},
	{Names: []string{"no-ready-msg"}, Tools: Prte, Help: `Do not print "DVM ready"`,
		set: func(p *parser, _ string) { p.cmd.Form.NoReadyMessage = true }},
	{Names: []string{"report-uri"}, Args: "DEST", Tools: jobs | Prte, once: true, Common: true,
		Help: "Write the DVM's address to a file, - (standard output) or + (standard error)",
		set:  func(p *parser, v string) { p.cmd.ReportURI = p.text(v) }},
	{Names: []string{"report-pid"}, Args: "DEST", Tools: jobs | Prte, once: true,
		Help: "Write our pid likewise. A file is removed when we exit",
		set:  func(p *parser, v string) { p.cmd.ReportPid = p.text(v) }},
	{Names: []string{"launcher", "bootstrap"}, Args: "NAME", Tools: forming, Common: true,
		Choices: "ssh local slurm lsf pals pbs sge flux",
		Help:    "How daemons are started: ssh, slurm, lsf, pals, pbs, sge, flux, or local for one daemon a named host, all on this machine",
		set:     func(p *parser, v string) { p.param(params.Launcher, p.text(v)) }},
	{Names: []string{"launcher-exec", "bootstrap-exec", "rsh"}, Args: "COMMAND", Tools: forming,
		Help: "The remote shell to run in place of the built-in ssh client",
		set:  func(p *parser, v string) { p.param(params.SSHAgent, p.text(v)) }},
	{Names: []string{"iface"}, Args: "NAME", Tools: forming, Help: "The interface on which daemons dial one another",
		set: func(p *parser, v string) { p.param(params.IncludeInterfaces, p.text(v)) }},
	{Names: []string{"wait-for-hosts"}, Args: "SECONDS", Tools: forming, Help: "Keep trying hosts that are still coming up",
		set: func(p *parser, v string) { p.cmd.Form.WaitForHosts = p.seconds(v) }},
	{Names: []string{"launch-agent"}, Args: "COMMAND", Tools: forming,
		Help: "The daemon's command on other nodes, in place of finding or sending this executable",
		set:  func(p *parser, v string) { p.param(params.LaunchAgent, p.text(v)) }},
	{Names: []string{"prefix"}, Args: "DIR", Tools: forming,
		Help: "Put DIR/bin and DIR/lib first in the ranks' search paths and, unless DIR is an MPI's or PRRTE's, run DIR/bin/prted as the daemon",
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
	{Names: []string{"features"}, Args: "FILE", Tools: forming, Help: "A helpers.conf of the node features that can change on demand",
		set: func(p *parser, v string) { p.cmd.Form.Features = p.file(v) }},
	{Names: []string{"topology"}, Args: "[HOST=]FILE", Tools: forming,
		Help: "Place on this hwloc XML, for one node or for all; repeatable. It replaces what the nodes have, so it suits --do-not-launch",
		set:  (*parser).topology},
	{Names: []string{"tmpdir"}, Args: "DIR", Tools: forming, Help: "Make the session folders in DIR, not in $TMPDIR",
		set: func(p *parser, v string) { p.param(params.TmpDir, p.path(v)) }},
	{Names: []string{"hetero-nodes", "uniform-nodes"}, Tools: forming,
		Help: "Changes nothing: every node reports its own topology, and equal ones travel once"},
	{Names: []string{"debug-daemons"}, Tools: forming, Help: "Have every daemon log its steps to standard error",
		set: func(p *parser, _ string) { p.cmd.Form.DebugDaemons = true }},
	{Names: []string{"leave-session-attached"}, Tools: forming, Help: "Keep showing what daemons print, which is always so"},
	{Names: []string{"debug-daemons-file"}, Tools: forming, Refused: true,
		Help: "use --debug-daemons and send standard error to a file"},
	{Names: []string{"set-sid"}, Tools: forming, Help: "Leave the terminal's session, so that its signals do not reach us",
		set: func(p *parser, _ string) { p.cmd.Form.SetSid = true }},
	{Names: []string{"keepalive"}, Args: "PIPE", Tools: forming,
		Help: "End when the other end of this pipe, a descriptor's number or a path, is closed",
		set:  func(p *parser, v string) { p.cmd.Form.Keepalive = p.text(v) }},
	{Names: []string{"system-server"}, Tools: forming, Refused: true, Help: noSystemServer},
	{Names: []string{"singleton"}, Tools: Prte, Refused: true,
		Help: "a program that spawns must itself be started by the runtime, as with prterun -n 1"},
}

var generalOptions = []Option{
	{Names: []string{"help", "h"}, Args: "[=TOPIC]", Tools: every, once: true, Common: true,
		Help: "Show the common options or, given a topic, all of them (all), the parameters (parameters) or one option",
		set: func(p *parser, topic string) {
			if topic == "" && len(p.words) > 0 {
				topic = p.words[0]
			}
			p.cmd.Print, p.helpTopic, p.words = "help", &topic, nil
		}},
	{Names: []string{"version", "V"}, Tools: every, once: true, Common: true, Help: "Name the build",
		set: func(p *parser, _ string) { p.cmd.Print, p.words = Version(p.in.Name), nil }},
	{Names: []string{"verbose", "v"}, Tools: callers | Prte, once: true, Help: "Say what was chosen and why; given twice, log every step",
		set: func(p *parser, _ string) { p.cmd.Verbose++ }},
	{Names: []string{"debug"}, Tools: callers | Prte, once: true, Help: "The same as -v -v",
		set: func(p *parser, _ string) { p.cmd.Verbose += 2 }},
	{Names: []string{"quiet", "q"}, Tools: callers | Prte, once: true, Help: "Print no notes, warnings or progress; failures are still reported",
		set: func(p *parser, _ string) { p.cmd.Quiet = true }},
	{Names: []string{"allow-run-as-root"}, Tools: every, Help: "Changes nothing: root may always run it"},
	{Names: []string{"no-aggregate-help"}, Tools: jobs | Prte, Help: "Have every rank print Open MPI's help messages itself",
		set: func(p *parser, _ string) { p.library("opal_base_help_aggregate", "0") }},
}

// Version is what a command of that name prints for --version.
func Version(name string) string { return name + " (goprte) " + build.Version() + "\n" }

// target reads a list of reservations. A task's replace its default.
func (p *parser) target(list string, read func(string) api.Target) {
	job := &p.cmd.Job
	if p.targetedBy == "" {
		job.Targets = nil
	} else if p.targetedBy != p.option {
		p.errorf("%s and %s both name reservations; give only one of them", p.targetedBy, p.option)
	}
	p.targetedBy = p.option
	for item := range strings.SplitSeq(list, ",") {
		if item == "default" {
			job.Targets = append(job.Targets, api.Target{Default: true})
		} else {
			job.Targets = append(job.Targets, read(p.text(item)))
		}
	}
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
