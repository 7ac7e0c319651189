package place

import (
	"cmp"

	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/topo"
)

// A Policy is the parsed --map-by, --rank-by and --bind-to of one app. The zero
// Policy says nothing, which gives PRRTE's defaults.
type Policy struct {
	mapping
	rank      ranking
	rankLevel topo.Level // the object that --rank-by names; the machine for none
	bind      binding
	orte      bool // see AsORTE

	// These qualifiers outlast a change of mapping, so that a site's default of
	// ":oversubscribe" still holds for "--map-by node".
	oversubscribe, hwthreads, noLocal, inherit choice

	// smtError is what is wrong with the policy on a node whose cores have
	// several threads. On others, "core" and "hwthread" are the same thing.
	smtError error
}

// A choice is a flag that may be left open.
type choice uint8

const (
	open choice = iota
	no
	yes
)

func choose(b bool) choice {
	if b {
		return yes
	}
	return no
}

type mapper uint8

const (
	byDefault mapper = iota
	bySlot
	byNode
	byObject
	byDevice
	bySeq
	byRankfile
	byPEList
)

type mapping struct {
	by    mapper
	level topo.Level // of byObject; the machine for ppr:N:node
	ppr   int        // ranks on each object or device; 0 without a pattern
	pe    int        // CPUs for each rank; 0 if not asked
	span  bool
	// straddle lets a rank's pe CPUs lie in several packages, if no one has them free.
	straddle bool

	// perNode ranks go to a node for each of its objects of perLevel, beside another mapping.
	perNode  int
	perLevel topo.Level

	peList  []int // logical CPUs, as written: of pe-list, or of cpu-list beside another mapping
	ordered bool

	device     string // a class, or one device's name
	ndev       int
	shared     bool
	interleave topo.Level // the machine for none

	file     string
	seq      []hostfile.Entry
	seqCPUs  map[int][]slotSpec // by line
	rankfile []rankLine         // indexed by rank
}

type ranking uint8

const (
	rankDefault ranking = iota
	rankSlot
	rankNode
	rankFill
	rankSpan
)

type target uint8

const (
	toDefault target = iota
	toNone
	toObject
)

type binding struct {
	to                            target
	level                         topo.Level
	limit                         int // ranks on an object; 0 for as many as its CPUs
	overload, ifSupported, report bool
	listed, ordered               bool // "cpu-list", and its qualifier
}

// NeedsDevices reports whether placing by p reads Node.Devices.
func (p Policy) NeedsDevices() bool { return p.by == byDevice }

// ReportBindings reports whether --bind-to had the qualifier "report".
func (p Policy) ReportBindings() bool { return p.bind.report }

// CountsThreads reports whether p takes a hardware thread, not a core, as a CPU.
func (p Policy) CountsThreads() bool {
	return p.hwthreads == yes || p.by == byObject && p.level == topo.Thread
}

// ForChildren returns the Request.Default of the jobs that a job placed by p
// spawns: the DVM's defaults with p's leave to oversubscribe, or with all of p if
// it said INHERIT.
func (p Policy) ForChildren(defaults Policy) Policy {
	if p = p.over(defaults); p.inherit != yes || p.by == bySeq || p.by == byRankfile {
		defaults.oversubscribe = p.oversubscribe
		defaults.orte = p.orte
		return defaults
	}
	return p
}

// Hosts returns the nodes that p's rankfile or sequence file names, once for
// each rank. They form the allocation when nothing else does.
func (p Policy) Hosts() []hostfile.Entry {
	hosts := append([]hostfile.Entry(nil), p.seq...)
	for _, line := range p.rankfile {
		hosts = append(hosts, line.host)
	}
	return hosts
}

// over returns p with what it leaves open taken from base.
func (p Policy) over(base Policy) Policy {
	if p.by == byDefault {
		own := p.mapping
		p.mapping = base.mapping
		p.pe = cmp.Or(own.pe, base.pe)
		p.span = own.span || base.span
		p.straddle = base.straddle && own.pe == 0
		if own.perNode > 0 {
			p.perNode, p.perLevel = own.perNode, own.perLevel
		}
		if own.peList != nil {
			p.peList, p.ordered = own.peList, own.ordered
		}
	}
	if p.bind.to == toDefault && !p.bind.listed {
		own := p.bind
		p.bind = base.bind
		p.bind.limit = cmp.Or(own.limit, base.bind.limit)
		p.bind.overload = own.overload || base.bind.overload
		p.bind.ifSupported = own.ifSupported || base.bind.ifSupported
	}
	if p.rank == rankDefault {
		p.rank, p.rankLevel = base.rank, base.rankLevel
	}
	p.orte = p.orte || base.orte
	p.oversubscribe = cmp.Or(p.oversubscribe, base.oversubscribe)
	p.hwthreads = cmp.Or(p.hwthreads, base.hwthreads)
	p.noLocal = cmp.Or(p.noLocal, base.noLocal)
	p.inherit = cmp.Or(p.inherit, base.inherit)
	return p
}

// cpu returns the level whose objects count as CPUs.
func (p Policy) cpu() topo.Level {
	if p.CountsThreads() {
		return topo.Thread
	}
	return topo.Core
}

// withDefaults fills in the default mapping and ranking, and checks the whole.
func (p Policy) withDefaults(defaults Policy) (Policy, error) {
	if p.pe > 0 || p.peList != nil || p.by == byRankfile {
		defaults.bind.to = toDefault // the job has named its CPUs, so a site's default binding yields
	}
	p = p.over(defaults)
	if p.bind.to == toObject && p.bind.level == topo.Thread {
		p.hwthreads = cmp.Or(p.hwthreads, yes)
	}
	p.ordered = p.ordered || p.bind.ordered
	if p.orte {
		p = p.withORTEDefaults()
	}
	if p.smtError = p.check(); p.smtError != nil {
		plain := p
		plain.level = min(p.level, topo.Core)
		plain.bind.level = min(p.bind.level, topo.Core)
		plain.hwthreads = no
		if plain.check() != nil {
			return p, p.smtError
		}
	}
	if p.by == byDefault && !p.orte {
		switch {
		case p.pe > 0 || p.bind.to == toNone && !p.span:
			p.by = bySlot
		case p.bind.to == toObject:
			p.by, p.level = byObject, p.bind.level
		default:
			p.by, p.level = byObject, p.cpu()
		}
	}
	if p.rank == rankDefault {
		switch {
		case p.by == byNode:
			p.rank = rankNode
		case p.span:
			p.rank = rankSpan
		case p.ppr == 0 && (p.by == byObject || p.by == byDevice):
			p.rank = rankFill
		default:
			p.rank = rankSlot
		}
	}
	return p, nil
}

func (p Policy) check() error {
	bound := p.bind.to == toObject
	switch {
	case bound && p.bind.level == topo.Thread && !p.CountsThreads():
		return invalid("--bind-to hwthread needs hardware threads to count as CPUs, which contradicts CORECPUS")
	case p.bind.listed && p.peList == nil:
		return invalid("--bind-to cpu-list needs the CPUs; give --cpu-list")
	case p.pe > 0 && p.bind.to == toNone && !p.orte:
		return invalid("PE=%d binds each rank to that many CPUs, which contradicts --bind-to none; drop one of the two", p.pe)
	case p.pe > 0 && bound && p.bind.level < p.cpu():
		return invalid("PE=%d binds each rank to that many %ss, which contradicts --bind-to %s; drop one of the two",
			p.pe, p.cpu(), p.bind.level)
	case p.pe > 0 && p.by == byRankfile:
		return invalid("PE=%d contradicts the rankfile, which gives each rank its CPUs", p.pe)
	case bound && p.bind.level < p.cpu() && (p.peList != nil || p.by == byRankfile):
		return invalid("the mapping names each rank's CPUs, which contradicts --bind-to %s; drop --bind-to", p.bind.level)
	case bound && p.by == byObject && p.bind.level < p.level && !p.orte:
		return invalid("cannot bind to a %s, which is wider than the %s that ranks are mapped to; try --map-by %[1]s",
			p.bind.level, p.level)
	case p.span && p.by != byDefault && p.by != byObject && p.by != byDevice && p.by != byNode:
		return invalid("SPAN needs a mapping by an object, as in --map-by package:SPAN")
	}
	return nil
}
