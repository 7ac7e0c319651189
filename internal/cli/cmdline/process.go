package cmdline

import (
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/shell"
)

var processOptions = []Option{
	{Names: []string{"n", "np", "c"}, Args: "N", Tools: jobs, Common: true,
		Help: "Start N ranks. Without it, or with 0, fill every slot",
		set: func(p *parser, v string) {
			p.app.Procs = p.number(v)
			p.app.counted = true
		}},
	{Names: []string{"wdir", "wd"}, Args: "DIR", Tools: jobs, Common: true,
		Help: "Start the ranks in DIR, not in the current folder",
		set: func(p *parser, v string) {
			p.app.Dir = p.path(v)
			if p.personality.SharesWorkDir && len(p.apps) == 0 {
				p.sharedWorkDir(v)
			}
		}},
	{Names: []string{"set-cwd-to-session-dir"}, Tools: jobs,
		Help: "Start the ranks in a private folder on their node, which is removed after the job",
		set:  func(p *parser, _ string) { p.cmd.Job.SessionDir = true }},
	{Names: []string{"path"}, Args: "DIRS", Tools: jobs,
		Help: "Look for the program in these folders before $PATH",
		set:  func(p *parser, v string) { p.app.Path = p.text(v) }},
	{Names: []string{"app", "configfile"}, Args: "FILE", Tools: jobs, once: true,
		Help: "Read the app contexts from FILE, one a line",
		set:  func(p *parser, v string) { p.appFile = p.text(v) }},
	{Names: []string{"name"}, Args: "NAME", Tools: jobs,
		Help: "Label the job in listings, or a task in its result",
		set:  func(p *parser, v string) { p.cmd.Job.Name = p.text(v) }},
	{Names: []string{"pset"}, Args: "NAME", Tools: jobs,
		Help: "Name this context's ranks as a PMIx process set",
		set:  func(p *parser, v string) { p.app.Pset = p.text(v) }},
	{Names: []string{"preload-binary", "s"}, Tools: jobs,
		Help: "Copy the program to a private folder on each node, and start the ranks there",
		set: func(p *parser, _ string) {
			if p.takesStdinRanks() {
				p.stdin(p.take("RANK"))
			} else {
				p.preloadBinary = true
			}
		}},
	{Names: []string{"preload-files"}, Args: "FILES", Tools: jobs,
		Help: "Copy these files, separated by commas, into the ranks' working folder for as long as the job runs",
		set: func(p *parser, v string) {
			paths := strings.Split(v, ",")
			if !p.hasRoomFor(paths...) {
				return
			}
			for _, path := range paths {
				p.preload(path, api.PreloadPath(path))
			}
		}},
	{Names: []string{"exec-agent"}, Args: "COMMAND", Tools: jobs | Prte,
		Help: "Put COMMAND before each rank's own", set: (*parser).execAgent},
	{Names: []string{"personality"}, Args: "NAME", Tools: jobs,
		Choices: "prte ompi ompi4 hydra intel torch",
		Help: "Whose launcher to act as: prte, ompi, ompi4, hydra or intel. With torch, alone or after a comma, " +
			"also set the variables that torchrun does",
		set: (*parser).personalities},
	{Names: []string{"do-not-launch"}, Tools: jobs, once: true,
		Help: "Place the ranks, but start nothing and contact no host",
		set:  func(p *parser, _ string) { p.cmd.Job.DoNotLaunch = true }},
	{Names: []string{"stop-on-exec"}, Tools: jobs,
		Help: "Stop each rank before its first instruction, for a debugger; SIGCONT releases it",
		set:  func(p *parser, _ string) { p.cmd.Job.Hold = api.HoldAtExec }},
	{Names: []string{"stop-in-init"}, Tools: jobs,
		Help: "Hold each rank in PMI's or PMIx's init until SIGCONT",
		set:  func(p *parser, _ string) { p.cmd.Job.Hold = api.HoldInInit }},
	{Names: []string{"stop-in-app"}, Tools: jobs,
		Help: "Ask each rank to wait at a place of its own, as Open MPI 5 does in MPI_Init, until SIGCONT",
		set:  func(p *parser, _ string) { p.cmd.Job.Hold = api.HoldInApp }},
	{Names: []string{"soft"}, Tools: jobs, Refused: true,
		Help: "a job gets all the ranks it asks for or none; leave out -n to fill the slots there are"},
	{Names: []string{"arch"}, Tools: jobs, Refused: true,
		Help: "nodes are chosen with --host or --constraint"},
	{Names: []string{"file"}, Tools: jobs, Refused: true,
		Help: "the MPI standard leaves this file's format open; use --app, --hostfile or --tune"},
}

func (p *parser) execAgent(command string) {
	words, err := shell.Split(p.text(command))
	p.check(err)
	p.cmd.Job.ExecAgent = words
	if p.in.Tool == Prte {
		p.param(params.ExecAgent, command)
	}
}
