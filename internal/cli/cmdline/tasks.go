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
	{Names: []string{"retries"}, Args: "N", Tools: jobs,
		Help: "Run a failed task, or the whole of a failed job, again, up to N times. Ranks get PRTE_ATTEMPT, from 1",
		set:  func(p *parser, v string) { p.cmd.Job.Retries = p.number(v) }},
	{Names: []string{"after"}, Args: "NAMES", Tools: jobs, whole: true,
		Help: "Start only once these earlier tasks or jobs have succeeded, with commas between; it implies --queue",
		set:  (*parser).after},
	{Names: []string{"priority"}, Args: "N", Tools: jobs, whole: true,
		Help: "Start before the waiting tasks and jobs whose number is lower; the default is 0",
		set:  (*parser).priority},
	{Names: []string{"mem-per-rank"}, Args: "SIZE", Tools: jobs, whole: true,
		Help: "Count this much, such as 512M or 4G, against the node's memory for each rank. It is not enforced",
		set:  func(p *parser, v string) { p.cmd.Job.MemPerRank = p.size(v) }},
	{Names: []string{"halt-on-error"}, Tools: jobs, once: true,
		Help: "Once a task has failed, let those that run finish and start no more",
		set:  func(p *parser, _ string) { p.cmd.Tasks.Halt = true }},
}

// Task reads the words of one task, with the command's options as defaults.
// It may be called from several goroutines.
func (c *Command) Task(words []string) (job api.Spec, warnings []string, err error) {
	p := c.taskParser()
	p.contexts(words)
	return p.finishTask()
}

// TaskOf is Task for a command that is apart from its options, and is taken as it is.
func (c *Command) TaskOf(options, command []string) (job api.Spec, warnings []string, err error) {
	p := c.taskParser()
	p.words = options
	p.options()
	if len(p.words) > 0 {
		p.errorf(`%q is no option; the program and its arguments go in "command"`, p.words[0])
	}
	p.app.Command = command
	p.apps = []draft{p.app}
	return p.finishTask()
}

// Invocation returns what a command that runs tasks was made from.
func (c *Command) Invocation() Invocation { return *c.defaults.in }

func (c *Command) taskParser() *parser {
	p := *c.defaults
	p.cmd.Params = p.cmd.Params.Fork()
	p.given = nil
	return &p
}

func (p *parser) finishTask() (job api.Spec, warnings []string, err error) {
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
	case c.Job.Detach && c.Tasks.Results == "-":
		p.errorf("--detach returns before there are any results; give --results a file")
	case c.Job.DoNotLaunch:
		p.errorf("--do-not-launch cannot go with --tasks, whose results would say that they had run")
	case c.Display.ofJob():
		p.errorf("displays cannot go with --tasks; try them on one task's line with prun")
	}
	defaults := *p
	if c.FormsDVM(p.in.Tool) {
		defaults.app.Hosts = api.Hosts{} // They are the DVM.
	}
	defaults.cmd.Job.After = nil // They are jobs, for which the whole run waits.
	if c.Job.Detach {
		defaults.cmd.Job.Name = "" // It is the campaign's.
	}
	defaults.app.mappedBy = ""
	defaults.app.ownHosts = false
	defaults.targetedBy = ""
	defaults.base = defaults.app
	defaults.inTask = true
	c.defaults = &defaults
}
