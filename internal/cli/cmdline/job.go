package cmdline

import (
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
)

// finishJob turns the drafts into the job's apps.
func (p *parser) finishJob() {
	if len(p.apps) == 0 && p.in.ProgramOptional {
		p.apps = []draft{p.app}
		p.preloadBinary = false
	} else if len(p.apps) == 0 {
		p.failWithoutProgram()
		return
	}
	p.deal()
	job := &p.cmd.Job
	set := &p.cmd.Params
	job.Dir = p.in.Dir
	env := slices.Concat(set.Library, p.exports(), p.env)
	if set.Bool(params.ForwardEnvironment, true) {
		job.Env = p.in.Env
	} else {
		env = slices.Concat(p.matching(params.OpenMPIPrefix), p.matching(params.PMIxPrefix), env)
	}
	if set.Bool(params.ForwardLimits, true) {
		job.Limits = p.in.Limits
	}
	job.IgnoreExitStatus = !set.Bool(params.AbortOnExitStatus, true)
	for _, variable := range p.personality.RankDefaults {
		name, value, _ := strings.Cut(variable, "=")
		env = append(env, api.EnvEdit{Op: api.EnvDefault, Name: name, Value: value})
	}
	job.OutliveExits = p.personality.OutliveExits && !job.Recover
	job.AllowUnfinalized = set.Bool(params.AllowUnfinalized, p.personality.AllowUnfinalized)
	job.PlaceAsORTE = p.personality.PlaceAsORTE
	job.Apps = make([]api.App, len(p.apps))
	for i := range p.apps {
		app := &job.Apps[i]
		*app = p.placed(i)
		app.Env = add(env, app.Env...)
		if p.preloadBinary {
			p.preloadProgram(app)
		}
	}
	job.WantMap = p.cmd.Display.Any()
	job.WantTopologies = p.cmd.Display.NeedsTopologies()
	if job.Detach && p.cmd.Display.ofJob() {
		p.errorf("--detach returns before there is anything to display; use prtectl jobs JOB")
	} else if p.inTask && p.cmd.Display.ofJob() {
		p.errorf("a task cannot report its bindings; try its line with prun")
	}
	p.chooseStdout()
	p.checkOutput()
}

func (p *parser) failWithoutProgram() {
	args := p.in.Args
	switch {
	case p.inTask:
		p.errorf("no program to run")
	case len(args) > 1 && strings.HasPrefix(args[len(args)-1], "./"):
		last := args[len(args)-1]
		p.errorf("no program to run, since %s took %s as its value; give it one before the program", p.option, last)
	default:
		p.errorf("no program to run; try %[1]s -n 2 hostname, or %[1]s --help", p.in.Name)
	}
}
