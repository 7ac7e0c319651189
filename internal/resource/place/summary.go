package place

import (
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/resource/topo"
)

// A Summary names the policies of a job's first app, in PRRTE's words.
type Summary struct{ Mapping, Ranking, Binding, CPU string }

// Summarize says how a request came to be placed as m.
func (req *Request) Summarize(m *Map) Summary {
	p, _ := req.Apps[0].Policy.withDefaults(req.Default) // It has been placed by.
	a := &app{job: &job{size: len(m.Ranks)}, Policy: p}
	s := Summary{
		Mapping: p.mappingName(), Binding: levelName(a.target()), CPU: "CORE",
		Ranking: [...]string{"SLOT", "SLOT", "NODE", "FILL", "SPAN"}[p.rank],
	}
	if p.CountsThreads() {
		s.CPU = "HWT"
	}
	if p.pe > 0 || p.peList != nil || p.by == byRankfile {
		s.Binding = levelName(p.cpu())
	}
	if req.Deal != nil {
		s.Mapping, s.Ranking, s.Binding = "BYSLOT", "SLOT", "BYUSER"
	}
	switch {
	case p.bind.to != toObject && !slices.ContainsFunc(m.Ranks, func(r Rank) bool { return r.CPUs != nil }):
		s.Binding = "NONE"
	case req.Deal != nil:
	case p.bind.overload:
		s.Binding += ":OVERLOAD-ALLOWED"
	case p.bind.ifSupported || p.bindsByDefault():
		s.Binding += ":IF-SUPPORTED"
	}
	return s
}

func levelName(l topo.Level) string { return strings.ToUpper(l.String()) }

func (p *Policy) mappingName() string {
	name := [...]string{
		byDefault: "BYSLOT", bySlot: "BYSLOT", byNode: "BYNODE", byObject: "BY" + levelName(p.level),
		byDevice: "BYDEVICE", bySeq: "SEQUENTIAL", byRankfile: "BYUSER", byPEList: "PE-LIST",
	}[p.by]
	var qualifiers []string
	if p.noLocal == yes {
		qualifiers = append(qualifiers, "NO_USE_LOCAL")
	}
	if p.oversubscribe == yes {
		qualifiers = append(qualifiers, "OVERSUBSCRIBE")
	} else {
		qualifiers = append(qualifiers, "NOOVERSUBSCRIBE")
	}
	if p.span {
		qualifiers = append(qualifiers, "SPAN")
	}
	return name + ":" + strings.Join(qualifiers, ",")
}
