package cmdline

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
)

// loadParameters brings in the parameters of the environment and of files, and acts on
// those that stand for options.
func (p *parser) loadParameters() {
	set := &p.cmd.Params
	p.err = set.Load(p.in.Env, p.in.calledAsMPIs() || p.personality.OpenMPIParameters)
	if p.err == nil && p.personality.OpenMPIParameters {
		if kind, path := p.hiddenLauncher(); kind == p.personality {
			// A distribution's links stay within /usr, and take long to follow.
			if filepath.Dir(path) != "/usr/bin" {
				path, _ = filepath.EvalSymlinks(path) // The search has just done so.
			}
			p.err = set.LoadInstallation(filepath.Dir(filepath.Dir(path)))
		}
	}
	p.applyEquivalents()
}

// applyEquivalents gives the first context the options that parameters stand for.
func (p *parser) applyEquivalents() {
	if len(p.apps) > 0 {
		rest := p.app
		p.app = p.apps[0]
		defer func() { p.apps[0], p.app = p.app, rest }()
	}
	for p.err == nil {
		setting, ok := p.cmd.Params.TakeSetting()
		if !ok {
			return
		}
		p.applyEquivalent(setting)
	}
}

// applyEquivalent makes a warning of what would be an error in the option, since a
// parameter may come from a file that serves many jobs.
func (p *parser) applyEquivalent(s params.Setting) {
	o, _ := lookup(p.in.Tool, s.Option)
	on, notBool := params.ParseBool(s.Text)
	isSwitch := o.Args == "" && !o.Refused || s.Value != ""
	overrules := func(name string) bool {
		return name == s.Option && s.Value == "" || slices.Contains(strings.Fields(s.Unless), name)
	}
	// A zero is how a count or a switch is unset, but is a CPU like any other.
	unset := s.Text == "" || notBool == nil && !on && o.Args != "CPUS"
	elsewhere := o.Tools&p.in.Tool == 0 || o.Tools&Prun == 0 && !p.cmd.FormsDVM(p.in.Tool)
	if unset || slices.ContainsFunc(p.given, overrules) || elsewhere && s.Source < params.CommandLine {
		return
	}
	trial := *p
	trial.words = nil
	switch {
	case isSwitch && notBool != nil:
		trial.err = notBool
	case o.Args == "":
		trial.readOption("--" + s.Option)
	default:
		trial.readOption("--" + s.Option + "=" + cmp.Or(s.Value, s.Text))
	}
	if trial.err != nil {
		p.warnf("%sparameter %s has no effect: %v", s.Where, s.Name, trial.err)
		return
	}
	*p = trial
}

// exports returns what the parameters pass to the ranks, which options overrule.
func (p *parser) exports() (edits []api.EnvEdit) {
	set := &p.cmd.Params
	p.option = "a parameter file's -x"
	for _, item := range set.Exports() {
		edits = append(edits, p.export(item)...)
	}
	p.option = params.EnvList.Name()
	for item := range strings.SplitSeq(set.Text(params.EnvList), cmp.Or(set.Text(params.EnvListDelimiter), ";")) {
		if strings.TrimSpace(item) != "" {
			edits = append(edits, p.export(strings.TrimLeft(item, " \t"))...)
		}
	}
	return edits
}
