package cmdline

import (
	"github.com/goprte/goprte/internal/api"
)

var taskOptions = []Option{
	{Names: []string{"tasks"}, Args: "FILE", Tools: jobs, once: true, Common: true,
		Help: "Run a task for each line of FILE, or of standard input for -. A line is the arguments of one prun",
		set:  func(p *parser, v string) { p.cmd.Tasks.File = p.text(v) }},
	{Names: []string{"results"}, Args: "FILE", Tools: jobs, once: true,
		Help: "Append a JSON line to FILE, or to standard output for -, as each task ends",
		set:  func(p *parser, v string) { p.cmd.Tasks.Results = p.text(v) }},
	{Names: []string{"resume"}, Tools: jobs, once: true,
		Help: "Run only the tasks that have no successful result in that file",
		set:  func(p *parser, _ string) { p.cmd.Tasks.Resume = true }},
	{Names: []string{"retries"}, Args: "N", Tools: jobs, once: true,
		Help: "Run a failed task again, up to N times",
		set:  func(p *parser, v string) { p.cmd.Tasks.Retries = p.number(v) }},
	{Names: []string{"halt-on-error"}, Tools: jobs, once: true,
		Help: "Once a task has failed, let those that run finish and start no more",
		set:  func(p *parser, _ string) { p.cmd.Tasks.Halt = true }},
}

// Task reads the words of one task, with the command's options as defaults.
// It may be called from several goroutines.
func (c *Command) Task(words []string) (job api.Spec, warnings []string, err error) {
	p := *c.defaults
	p.cmd.Params = p.cmd.Params.Fork()
	p.given = nil
	p.contexts(words)
	p.applyEquivalents()
	if p.err == nil {
		p.finishJob()
	}
	return p.cmd.Job, p.cmd.Params.Warnings, p.err
}

// finishTasks checks the options of a run of tasks, and keeps them as each task's defaults.
func (p *parser) finishTasks() {
	c := &p.cmd
	switch {
	case len(p.apps) > 0:
		program := p.apps[0].Command[0]
		p.errorf("the programs are in the file of --tasks, so the command line cannot name one too (%s)", program)
	case c.Tasks.Resume && (c.Tasks.Results == "" || c.Tasks.Results == "-"):
		p.errorf("--resume needs the --results FILE of the earlier run")
	case c.Job.Detach:
		p.errorf("--detach cannot go with --tasks, which must stay to feed the DVM")
	case c.Job.DoNotLaunch:
		p.errorf("--do-not-launch cannot go with --tasks, whose results would say that they had run")
	case c.Display.ofJob():
		p.errorf("displays cannot go with --tasks; try them on one task's line with prun")
	}
	defaults := *p
	if c.FormsDVM(p.in.Tool) {
		defaults.app.Hosts = api.Hosts{} // They are the DVM.
	}
	defaults.app.mappedBy = ""
	defaults.app.ownHosts = false
	defaults.targetedBy = ""
	defaults.base = defaults.app
	defaults.inTask = true
	c.defaults = &defaults
}
