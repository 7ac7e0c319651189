package place

import (
	"errors"
	"fmt"
	"slices"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// Place is Among for a List.
func Place(req Request, nodes []Node) (*Map, error) { return Among(req, List(nodes)) }

// Among maps a job onto nodes. Its time is linear in the ranks, and it looks
// no further down nodes than it must.
func Among(req Request, nodes Nodes) (*Map, error) {
	if req.Deal != nil {
		return req.Deal.place(req, listOf(nodes))
	}
	if err := refuseBindings(req.Apps); err != nil {
		return nil, err
	}
	policies, size, err := vet(req)
	if err != nil {
		return nil, err
	}
	attempt := func(nodes Nodes, avoidSharing bool) (*Map, error) {
		j := job{req: req, policies: policies, nodes: nodes, size: size, avoidSharing: avoidSharing}
		m, err := j.place()
		if err == nil && size == 0 && len(m.Ranks) <= smallJob {
			// The default binding depends on the size, which is known only now.
			j = job{req: req, policies: policies, nodes: nodes, size: len(m.Ranks), avoidSharing: avoidSharing}
			return j.place()
		}
		return m, err
	}
	m, err := attempt(nodes, true)
	if !errors.Is(err, ErrNoRoom) || req.Exclusive && req.Terse || !anyInUse(nodes) {
		return m, err
	}
	if !req.Exclusive && slices.ContainsFunc(policies, func(p Policy) bool { return p.pe > 0 || p.by == byDevice }) {
		if m, err = attempt(nodes, false); err == nil {
			m.Notes = append(m.Notes,
				"the job shares cores or GPUs with other jobs, since too few are free; --queue would wait for its own")
			return m, nil
		}
	}
	if _, never := attempt(asIfIdle{nodes}, true); never != nil {
		return nil, never
	}
	return nil, &refusal{ErrBusy, err.Error() + "; the job would fit once others have ended, which --queue waits for"}
}

// smallJob is the largest job whose slot and node maps bind to a CPU by default, not to a NUMA node.
const smallJob = 2

// small reports whether the job is known to be no larger than that.
func (j *job) small() bool { return j.size > 0 && j.size <= smallJob }

// vet returns each app's full policy, and the job's size if the apps state it.
func vet(req Request) (policies []Policy, size int, err error) {
	if len(req.Apps) == 0 {
		return nil, 0, invalid("the job has no program")
	}
	policies = make([]Policy, len(req.Apps))
	sized := true
	for i, app := range req.Apps {
		p, err := app.Policy.over(req.Apps[0].Policy).withDefaults(req.Default)
		patterned := p.ppr > 0 || p.perNode > 0 || p.by == bySeq || p.by == byRankfile
		switch {
		case err != nil:
			return nil, 0, err
		case app.Procs < 0 || app.PerNode < 0:
			return nil, 0, invalid("the number of ranks cannot be negative")
		case app.Procs > MaxRanks-size || app.PerNode > MaxRanks:
			return nil, 0, tooLarge()
		case app.PerNode > 0 && patterned:
			return nil, 0, invalid("-ppn and the mapping both say how many ranks each node gets; drop one of the two")
		case app.Procs == 0 && len(req.Apps) > 1 && !patterned && app.PerNode == 0:
			return nil, 0, invalid("program %d of %d has no -n; with several programs, each needs one", i+1, len(req.Apps))
		}
		policies[i] = p
		size += app.Procs
		sized = sized && app.Procs > 0
	}
	if !sized {
		size = 0
	}
	return policies, size, nil
}

func tooLarge() error { return invalid("a job may have at most %d ranks", MaxRanks) }

// A job is one attempt at a placement.
type job struct {
	req          Request
	policies     []Policy
	nodes        Nodes
	size         int  // 0 if not known beforehand
	avoidSharing bool // keep off the PE cores and GPUs that other jobs hold

	Map
	states  map[int]*nodeState // only the nodes that were looked at closely
	names   nameIndex
	runs    map[run]cpuset.Set
	seqUsed map[string]int // by its first line, how much of a sequence earlier apps took
	scratch []pricedCPU

	// These keep the time for many apps from growing with their square.
	frontier    frontier
	firstUnused int                      // every node before it has a rank
	seqLines    map[*hostEntry][]hostRef // the latest sequence, by its first entry
}

// A nodeState is what the job has put on one node.
type nodeState struct {
	Node
	index      int
	ranks      int
	held       []int32          // by logical thread: this job's ranks that are counted against it
	full       int              // the threads below this are all held
	devices    map[string]int32 // by name: how many ranks of this job have it
	overloaded bool             // its ranks outnumber its CPUs
	appState                    // of the app being placed
}

// An appState is one app's use of a node.
type appState struct {
	app    *app
	order  int // among the app's nodes
	slots  int
	cap    int // the most that the app's hosts allow
	most   int // and the most that they allow when oversubscribed
	count  int
	cursor int     // the next object or device group
	groups []group // of devices
	listed cpuset.Set
	wide   bool // PE is more than any package holds
}

func (j *job) place() (*Map, error) {
	j.Ranks = make([]Rank, 0, j.size)
	j.states = map[int]*nodeState{}
	j.names.nodes = j.nodes
	for i, spec := range j.req.Apps {
		a := &app{job: j, Policy: j.policies[i], spec: spec, index: i, first: len(j.Ranks), slotsInAll: unlimited}
		if err := a.place(); err != nil {
			return nil, err
		}
	}
	j.finish()
	m := j.Map // so that the rest of the job can be collected
	return &m, nil
}

// finish notes the nodes that are overfull, and unbinds the ranks there that did not ask to be bound.
func (j *job) finish() {
	var overfull []int
	for i, s := range j.states {
		if s.ranks > 0 && s.Used+s.ranks > s.slots {
			j.Oversubscribed = append(j.Oversubscribed, i)
		}
		if s.ranks > s.slots || s.overloaded {
			overfull = append(overfull, i)
		}
	}
	slices.Sort(j.Oversubscribed)
	if len(overfull) == 0 {
		return
	}
	// ORTE binds no rank by default once any node has more ranks than slots.
	beyondSlots := slices.ContainsFunc(overfull, func(i int) bool { return j.states[i].ranks > j.states[i].slots })
	bound := false
	for i := range j.Ranks {
		r := &j.Ranks[i]
		s := j.states[r.Node]
		p := &j.policies[r.App]
		if p.bindsByDefault() && (s.overloaded || (s.ranks > s.slots || p.orte && beyondSlots) && p.pe == 0) {
			r.CPUs, r.Held = nil, nil
		}
		bound = bound || r.CPUs != nil
	}
	if s := j.states[slices.Min(overfull)]; s.Soft && s.ranks > s.slots && s.app.oversubscribe != yes {
		how := "run unbound"
		if bound {
			how = "share them"
		}
		j.note("%d ranks outnumber the %s of %s, so they %s", s.ranks, plural(s.slots, s.app.cpu().String()), s.Name, how)
	}
}

func (j *job) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.Notes, text) {
		j.Notes = append(j.Notes, text)
	}
}

// bindsByDefault reports whether the binding is only a default, which gives way on an overfull node.
func (p *Policy) bindsByDefault() bool {
	return p.bind.to == toDefault && !p.bind.overload && p.by != byDevice && p.peList == nil &&
		p.by != byRankfile && len(p.seqCPUs) == 0
}

// slotsOf returns a node's slots when its CPUs are objects of the given level.
func slotsOf(n *Node, cpu topo.Level) int {
	slots := n.Slots
	if slots == 0 {
		slots = 1
		if n.Topo != nil {
			slots = len(n.Topo.Objects(cpu))
		}
	}
	if n.MaxSlots > 0 {
		return min(slots, n.MaxSlots)
	}
	return slots
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
