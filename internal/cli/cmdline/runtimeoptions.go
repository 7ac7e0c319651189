package cmdline

import (
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
)

const runtimeDirectives = "error-nonzero-status donotlaunch show-progress notifyerrors recoverable autorestart " +
	"continuous max-restarts exec-agent default-exec-agent output-proctable stop-on-exec stop-in-init stop-in-app " +
	"timeout spawn-timeout report-state-on-timeout get-stack-traces report-child-jobs-separately " +
	"aggregate-help-messages fwd-environment"

// noContinuous is the reason for refusing what is both an option and a directive.
const noContinuous = "restarts are always counted; use --max-restarts N"

// runtimeOptions reads the list of --runtime-options.
func (p *parser) runtimeOptions(list string) {
	job := &p.cmd.Job
	for item := range strings.SplitSeq(list, ",") {
		name, v := p.directive(item, runtimeDirectives)
		switch {
		case p.in.Tool == Prte && name != "timeout" && name != "show-progress" && name != "exec-agent":
			p.failf("%s is for a job; give it to prun", name)
		case p.inTask && (name == "donotlaunch" || name == "show-progress" || name == "output-proctable"):
			p.failf("%s cannot be given in a task", name)
		}
		switch name {
		case "error-nonzero-status":
			p.param(params.AbortOnExitStatus, strconv.FormatBool(p.boolean(v)))
		case "donotlaunch":
			job.DoNotLaunch = p.boolean(v)
		case "show-progress":
			p.cmd.Display.Progress = p.boolean(v)
		case "notifyerrors", "recoverable":
			job.Recover = p.boolean(v)
		case "autorestart":
			if !p.boolean(v) {
				job.MaxRestarts = 0
			} else if job.MaxRestarts == 0 {
				job.MaxRestarts = 1
			}
		case "max-restarts":
			job.MaxRestarts = p.number(v)
		case "exec-agent":
			p.execAgent(v)
		case "default-exec-agent":
			job.ExecAgent = nil
		case "output-proctable":
			p.proctable(v)
		case "stop-on-exec":
			p.hold(api.HoldAtExec, v)
		case "stop-in-init":
			p.hold(api.HoldInInit, v)
		case "timeout":
			job.Timeout = p.seconds(v)
		case "spawn-timeout":
			job.SpawnTimeout = p.seconds(v)
		case "report-state-on-timeout":
			job.ReportState = p.boolean(v)
		case "report-child-jobs-separately":
			job.SeparateChildren = p.boolean(v)
		case "fwd-environment":
			p.forwardEnvironment(v)
		case "aggregate-help-messages":
			p.boolean(v) // There is only ever one message about a failure.
		case "continuous":
			p.refuse(name, v, noContinuous)
		case "stop-in-app":
			p.stopInApp(v)
		case "get-stack-traces":
			job.ReportStacks = p.boolean(v)
		}
	}
}

// stopInApp takes a boolean, or the name of the one breakpoint to stop at.
func (p *parser) stopInApp(value string) {
	if _, err := params.ParseBool(value); err != nil && value != "" {
		p.env = add(p.env, api.EnvEdit{Name: "PMIX_BREAKPOINT", Value: value})
		value = ""
	}
	p.hold(api.HoldInApp, value)
}

func (p *parser) hold(where api.Hold, value string) {
	if p.boolean(value) {
		p.cmd.Job.Hold = where
	} else if p.cmd.Job.Hold == where {
		p.cmd.Job.Hold = api.HoldNever
	}
}

// refuse fails a directive, unless it is being turned off.
func (p *parser) refuse(name, value, reason string) {
	if on, err := params.ParseBool(value); on || err != nil {
		p.failf("%s is not supported: %s", name, reason)
	}
}
