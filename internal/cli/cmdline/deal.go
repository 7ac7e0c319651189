package cmdline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/resource/place"
)

// deal has the job placed as Hydra does, under a personality that does so. A line that
// asks for what only PRRTE's policies can say gets those, still unbound and with no
// limit of slots unless it says otherwise.
func (p *parser) deal() {
	if !p.personality.Deals {
		p.dealAsSequence()
		return
	}
	first := &p.apps[0]
	deal := &api.Deal{BindTo: p.hydraBindTo, MapBy: p.hydraMapBy, NoLocal: first.qualifiers == ":NOLOCAL"}
	if !p.canDeal() {
		p.fallBackOnPolicies()
		return
	}
	first.qualifiers = ""
	p.oversubscribe = ""
	p.cpu = ""
	if p.personality.DealsByCores {
		p.countTurnsAsIntel(deal)
	}
	if p.personality.PinsToDomains && deal.BindTo == "" {
		p.pinToDomains(deal)
	}
	p.cmd.Job.Deal = deal
}

func (p *parser) canDeal() bool {
	if p.inTask || p.cmd.Job.Queue || !p.cmd.FormsDVM(p.in.Tool) || p.oversubscribe == ":NOOVERSUBSCRIBE" {
		return false
	}
	for _, id := range []params.ID{params.MapBy, params.BindTo, params.RankBy} {
		if p.cmd.Params.Text(id) != "" {
			return false
		}
	}
	return !slices.ContainsFunc(p.apps, func(app draft) bool {
		qualified := app.qualifiers != "" && app.qualifiers != ":NOLOCAL"
		return app.mapping != "" || qualified || app.RankBy != "" || app.BindTo != ""
	})
}

func (p *parser) fallBackOnPolicies() {
	first := &p.apps[0]
	pending := p.app
	p.app = *first
	if p.hydraMapBy != "" {
		p.option = "-map-by"
		p.mapByOption(p.hydraMapBy)
	}
	if p.hydraBindTo != "" {
		p.option = "-bind-to"
		p.bindToOption(p.hydraBindTo)
	}
	*first, p.app = p.app, pending
	if p.inTask || p.cmd.Job.Queue {
		return
	}
	p.oversubscribe = cmp.Or(p.oversubscribe, ":OVERSUBSCRIBE")
	namesCPUs := first.MapFile.Name != "" || strings.Contains(strings.ToLower(first.mapping+first.qualifiers), "=")
	if !namesCPUs && p.cmd.Params.Text(params.BindTo) == "" {
		first.BindTo = cmp.Or(first.BindTo, "none")
	}
}

func (p *parser) anyMapBy(value string) {
	if !p.takesAsHydras("", value) {
		p.mapByOption(value)
	}
}

func (p *parser) anyBindTo(value string) {
	if !p.takesAsHydras(value, "") {
		p.bindToOption(value)
	}
}

func (p *parser) roundRobin(string) {
	if p.personality.Deals {
		p.app.PerNode = 1
	} else {
		p.mapTo("node")
	}
}

// takesAsHydras keeps a value of -map-by or -bind-to for a deal, if it is one that Hydra
// takes and the personality means it so.
func (p *parser) takesAsHydras(bindTo, mapBy string) bool {
	if !p.personality.Deals || len(p.apps) > 0 || bindTo+mapBy == "" {
		return false
	}
	_, err := place.HydraPinning(bindTo, mapBy)
	if err != nil && strings.HasPrefix(bindTo, "user:") {
		p.check(err)
	}
	if err == nil {
		p.hydraBindTo = cmp.Or(bindTo, p.hydraBindTo)
		p.hydraMapBy = cmp.Or(mapBy, p.hydraMapBy)
	}
	return err == nil
}

// countTurnsAsIntel heeds a host's count only in a machine file, and then nothing else.
func (p *parser) countTurnsAsIntel(deal *api.Deal) {
	first := &p.apps[0]
	deal.ByCores = !p.machineFile
	switch {
	case p.machineFile:
		first.PerNode = 0
	case len(p.apps) > 1 && !first.Hosts.Empty() && !p.everyCore:
		first.PerNode = cmp.Or(first.PerNode, 1)
	}
}

func (p *parser) pinToDomains(deal *api.Deal) {
	if on, err := params.ParseBool(p.rankVariable("I_MPI_PIN")); err == nil && !on {
		return
	}
	deal.PinDomain = p.rankVariable("I_MPI_PIN_DOMAIN")
	deal.PinOrder = p.rankVariable("I_MPI_PIN_ORDER")
	deal.PinProcessors = cmp.Or(p.rankVariable("I_MPI_PIN_PROCESSOR_LIST"), p.rankVariable("I_MPI_PIN_PROCS"))
	deal.PinExclude = p.rankVariable("I_MPI_PIN_PROCESSOR_EXCLUDE_LIST")
	if layout, byThreads := strings.CutPrefix(strings.ToLower(deal.PinDomain), "omp"); byThreads {
		outermost, _, _ := strings.Cut(p.rankVariable("OMP_NUM_THREADS"), ",")
		deal.PinDomain = "node"
		if threads, err := strconv.Atoi(outermost); err == nil && threads > 0 {
			deal.PinDomain = outermost + layout
		}
	}
	if deal.PinProcessors == "" {
		deal.PinDomain = cmp.Or(deal.PinDomain, "auto")
	}
	if _, err := place.IntelPinning(deal.PinDomain, deal.PinOrder, deal.PinProcessors, deal.PinExclude); err != nil {
		p.errorf("%w", err)
	}
}

// rankVariable returns the value that the first context's ranks will see.
func (p *parser) rankVariable(name string) string {
	value, _ := p.getenv(name)
	for _, edit := range slices.Concat(p.env, p.apps[0].Env) {
		if edit.Name == name && (edit.Op == api.EnvSet || edit.Op == api.EnvUnset) {
			value = edit.Value
		}
	}
	return value
}
