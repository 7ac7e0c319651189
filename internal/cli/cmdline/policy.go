package cmdline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/place"
)

// mapBy joins all that was said of a context's mapping into one value. It is
// empty for a later context that follows the first.
func (p *parser) mapBy(app *draft, first bool) string {
	if !first && app.mapping == "" && app.qualifiers == "" {
		return ""
	}
	usual, usualQualifiers := splitMapping(p.cmd.Params.Text(params.MapBy))
	if p.cmd.Params.Bool(params.Oversubscribe, false) && oversubscription(usualQualifiers) == "" {
		usualQualifiers += ":OVERSUBSCRIBE"
	}
	if p.cmd.Params.Bool(params.HWThreads, false) && cpuKind(usualQualifiers) == "" {
		usualQualifiers += ":HWTCPUS"
	}
	mapping, qualifiers := app.mapping, app.qualifiers
	if oversubscription(qualifiers) == "" {
		qualifiers += cmp.Or(p.oversubscribe, oversubscription(usualQualifiers))
	}
	if cpuKind(qualifiers) == "" {
		qualifiers += cmp.Or(p.cpu, cpuKind(usualQualifiers))
	}
	if p.personality.PlaceAsORTE && usual != "" && p.goesBeside(app.aside, usual) {
		mapping = ""
		qualifiers += ":" + app.aside
	}
	if mapping != "" || app.PerNode > 0 {
		return mapping + qualifiers
	}
	for q := range strings.SplitSeq(usualQualifiers, ":") {
		name, _, _ := strings.Cut(q, "=")
		settled := oversubscription(q) != "" || cpuKind(q) != ""
		if q != "" && !settled && without(qualifiers, name) == qualifiers {
			qualifiers += ":" + q
		}
	}
	return usual + qualifiers
}

// placed returns context i with its placement settled.
func (p *parser) placed(i int) api.App {
	d := &p.apps[i]
	p.useSequence(d)
	app := d.App
	app.MapBy = p.mapBy(d, i == 0)
	if i == 0 {
		app.RankBy = cmp.Or(app.RankBy, p.cmd.Params.Text(params.RankBy))
		app.BindTo = cmp.Or(app.BindTo, p.cmd.Params.Text(params.BindTo))
	} else if app.PerNode == 0 && d.mapping == "" {
		app.PerNode = p.apps[0].PerNode
	}
	p.applyPolicy(p.checkPolicy(&app))
	// One rank is what a line of a task file means, unless its mapping says.
	if p.inTask && !d.counted && app.PerNode == 0 && !setsCount(app.MapBy) {
		app.Procs = 1
	}
	return app
}

func setsCount(mapBy string) bool {
	name, qualifiers, _ := strings.Cut(mapBy, ":")
	if qualifier(qualifiers, "npernode", "npersocket") != "" {
		return true
	}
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

// applyPolicy acts on what a policy asks of more than the placement.
func (p *parser) applyPolicy(policy place.Policy) {
	c := &p.cmd
	c.Display.Bindings = c.Display.Bindings || policy.ReportBindings()
	if p.inTask {
		return
	}
	// A rankfile's nodes are the DVM's, unless they are relative to others.
	entries := policy.Hosts()
	isRelative := func(e hostfile.Entry) bool { return e.Relative != hostfile.Named }
	if p.hostsNamed || len(entries) == 0 || slices.ContainsFunc(entries, isRelative) {
		return
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name
	}
	c.Form.Hosts = append(c.Form.Hosts, api.Hosts{Lists: []string{strings.Join(names, ",")}})
}
