package state

import (
	"cmp"
	"errors"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/session"
)

// A placer vets jobs and finds where they fit. It commits nothing, though it may
// have the pool ask for the nodes' devices.
type placer struct {
	config *Config
	pool   *nodePool
	book   *session.Book
	// home stands for the controller's host, for jobs that run there. It is not in the pool.
	home *node
}

// A fit is a placement that nothing has been committed to yet.
type fit struct {
	*place.Map
	// nodes are those that the Map's indexes refer to.
	nodes []*node
	// roster is set if they are just those of one.
	roster *roster
	// changes are what must first be done to the features of those that it uses.
	changes []features.Choice
	// dictated says that a resource manager or an outer job chose the CPUs.
	dictated bool
}

// fit returns a placement on the offer's nodes as a fit.
func (offer *nodeOffer) fit(placed *place.Map, dictated bool) *fit {
	return &fit{Map: placed, nodes: offer.nodes, roster: offer.roster, dictated: dictated}
}

// used lists the nodes that have ranks, by their lowest ranks.
func (f *fit) used() []*node {
	nodes, _ := f.usedByRank()
	return nodes
}

// usedByRank is used, with the index there of each rank's node.
func (f *fit) usedByRank() (nodes []*node, byRank []int32) {
	byRank = make([]int32, len(f.Ranks))
	seen := map[int]int32{}
	for rank := range f.Ranks {
		at := f.Ranks[rank].Node
		i, known := seen[at]
		if !known {
			i = int32(len(nodes))
			seen[at] = i
			nodes = append(nodes, f.nodes[at])
		}
		byRank[rank] = i
	}
	return nodes, byRank
}

// slots counts those of all its nodes, used or not.
func (f *fit) slots() (slots int) {
	if f.roster != nil {
		return f.roster.slots
	}
	for _, n := range f.nodes {
		slots += n.slots()
	}
	return slots
}

// fitNow places a job on what is free. With yields it keeps off the nodes that others have claimed.
func (p *placer) fitNow(j *job, yields bool) (*fit, *api.Error) {
	if j.outer != nil {
		return p.fitWithin(j)
	}
	if j.spec.OnController {
		return &fit{Map: &place.Map{Ranks: []place.Rank{{}}}, nodes: []*node{p.home}, dictated: true}, nil
	}
	offer := p.offer(j, freeToTake)
	offer.yields = yields
	offer.terse = j.spec.Queue // It will wait, or be told why it would not fit even on idle nodes.
	if j.beside != nil || slices.ContainsFunc(j.spec.Apps, isDebugger) {
		return p.fitBeside(j, offer)
	}
	return p.fit(j, offer)
}

// fitEver places a job as if every node that it may one day have were idle. A
// drained or offline node counts only for a job that was told to queue, and one that is
// absent only with awaited.
func (p *placer) fitEver(j *job, awaited bool) (*fit, *api.Error) {
	e := toCome
	if j.spec.Queue && j.featureFault == "" {
		e |= withRepairs
	}
	if awaited {
		e |= withAwaited
	}
	return p.fitIdle(j, e)
}

// fitIdle places a job on the eligible nodes as if nothing ran there.
func (p *placer) fitIdle(j *job, e eligibility) (*fit, *api.Error) {
	offer := p.offer(j, e)
	offer.idle = true
	return p.fit(j, offer)
}

func (p *placer) fit(j *job, offer *nodeOffer) (*fit, *api.Error) {
	if j.constraint != nil && len(offer.nodes) > 0 {
		return p.fitFeatures(j, offer)
	}
	return p.fitOn(j, offer, j.request.Default)
}

// fitOn places a job on the offered nodes, whatever their features.
func (p *placer) fitOn(j *job, offer *nodeOffer, fallback place.Policy) (*fit, *api.Error) {
	f, err := p.fitSlots(j, offer, fallback)
	if err != nil {
		err.Message += lackOfMemory(offer)
		return nil, err
	}
	return f, overMemory(offer, f.Map)
}

func (p *placer) fitSlots(j *job, offer *nodeOffer, fallback place.Policy) (*fit, *api.Error) {
	request := j.request
	request.Apps = slices.Clone(request.Apps)
	request.Default = fallback
	request.Terse = offer.terse
	for i := range request.Apps {
		var err *api.Error
		if request.Apps[i].Hosts, err = p.selection(j, request.Apps[i].Hosts, offer); err != nil {
			return nil, err
		}
	}
	if len(offer.nodes) == 0 {
		return nil, p.whyNowhere(j)
	}
	if f := p.fitAsManagerSuggests(j, offer, request); f != nil {
		return f, nil
	}
	// The default binding may be to one core, where the manager meant a rank to have more.
	unbind := !j.chosePlacement && (p.config.Suggested != nil || len(p.config.Pins) > 0)
	if unbind {
		request.Default = request.Default.Unbound()
	}
	placed, err := place.Among(request, offer)
	switch {
	case err != nil && offer.terse:
		return nil, &api.Error{Code: api.CodeNoRoom, Message: err.Error()}
	case errors.Is(err, place.ErrInvalid):
		return nil, invalid(err)
	case errors.Is(err, place.ErrBusy) && !j.spec.Queue:
		return nil, api.Errorf(api.CodeNoRoom, "%v%s", err, p.whoseSlots(j, offer, err))
	case err != nil:
		return nil, api.Errorf(api.CodeNoRoom, "%v%s%s", err, p.missing(j), p.whoseSlots(j, offer, err))
	}
	if unbind && placed.Ranks[0].CPUs == nil {
		placed.Notes = append(placed.Notes, "the ranks run unbound, since they do not fit the CPUs that the "+
			"resource manager planned for its tasks; --map-by or --bind-to chooses a binding")
	}
	return offer.fit(placed, false), j.vetStdin(len(placed.Ranks))
}

func (j *job) vetStdin(size int) *api.Error {
	if j.spec.Stdin == api.StdinOne && j.spec.StdinRank >= size {
		return api.Errorf(api.CodeInvalid, "--stdin names rank %d, but the job has %d ranks", j.spec.StdinRank, size)
	}
	return nil
}

// fitAsManagerSuggests follows the resource manager's binding for a job whose user
// chose none. It returns nil if there is no such binding or the job cannot meet it.
func (p *placer) fitAsManagerSuggests(j *job, offer *nodeOffer, request place.Request) *fit {
	if j.chosePlacement {
		return nil
	}
	if p.config.Suggested != nil {
		request.Default = *p.config.Suggested
		if placed, err := place.Among(request, offer); err == nil && j.vetStdin(len(placed.Ranks)) == nil {
			return offer.fit(placed, true)
		}
	}
	app := request.Apps[0]
	size := cmp.Or(app.Procs, len(p.config.Pins))
	if size == 0 || size > len(p.config.Pins) || len(request.Apps) > 1 || len(app.Hosts) > 0 {
		return nil
	}
	f := offer.fit(&place.Map{}, true)
	for _, pin := range p.config.Pins[:size] {
		n, found := p.pool.Find(pin.Node)
		if !found || !offer.offers(n) || n.view(offer).Used > 0 {
			return nil
		}
		i := offer.index(n)
		cpus := cpuset.Of(pin.CPUs...)
		f.Ranks = append(f.Ranks, place.Rank{Node: i, CPUs: cpus, Held: cpus})
	}
	return f
}

// fitWithin puts one rank on each node that a job names, on all that its outer job
// has there.
func (p *placer) fitWithin(j *job) (*fit, *api.Error) {
	if j.outer.run == nil {
		return nil, api.Errorf(api.CodeNotFound, "job %s has ended", j.outer.name)
	}
	f := &fit{Map: &place.Map{}, dictated: true}
	for _, e := range j.request.Apps[0].Hosts {
		n, _ := p.pool.Find(e.Name)
		shared := n != nil && n.daemon != nil && j.outer.byVpid[n.daemon.Vpid] != nil
		if !shared || n.phase != up || slices.Contains(f.nodes, n) {
			return nil, api.Errorf(api.CodeNoPermission, "job %s has no share of node %s", j.outer.name, e.Name)
		}
		cpus, devices := j.outer.byVpid[n.daemon.Vpid].holdings()
		f.Ranks = append(f.Ranks, place.Rank{Node: len(f.nodes), CPUs: cpus, Devices: devices})
		f.nodes = append(f.nodes, n)
	}
	if len(f.Ranks) == 0 || len(j.request.Apps) > 1 {
		return nil, api.Errorf(api.CodeInvalid, "a job within another has one program, and names its nodes")
	}
	return f, nil
}

// fitFeatures places a job on the first set of offered nodes that meets its
// constraint, now or after a change of features.
func (p *placer) fitFeatures(j *job, offer *nodeOffer) (*fit, *api.Error) {
	candidates := make([]features.Node, len(offer.nodes))
	for i, n := range offer.nodes {
		candidates[i] = features.Node{
			Name: n.Name, Static: n.properties(), State: n.features, Weight: int64(n.Weight),
			Unread: n.topology == nil, Idle: len(n.shares) == 0 && !offer.isClaimed(n),
		}
	}
	if err := j.constraint.Possible(candidates); err != nil {
		return nil, api.Errorf(api.CodeNoRoom, "%v%s", err, p.missing(j))
	}
	alternatives := j.constraint.Alternatives
	if offer.idle {
		alternatives = j.constraint.Eventually
	}
	refusal := api.Errorf(api.CodeNoRoom, "no idle node can have the features %q", j.constraint)
	for _, a := range alternatives(candidates) {
		f, err := p.fitAlternative(j, offer, a)
		if err == nil {
			return f, nil
		}
		refusal = api.Errorf(err.Code, "with the constraint %q: %s", j.constraint, err.Message).WithNode(err.Node)
	}
	return nil, refusal
}

func (p *placer) fitAlternative(j *job, offer *nodeOffer, a features.Alternative) (*fit, *api.Error) {
	narrowed := offer.narrowed(nil)
	choices := map[*node]features.Choice{}
	for _, choice := range a.Nodes {
		// The DVM would not outlive a reboot of its controller.
		if n, _ := p.pool.Find(choice.Node); !choice.Reboot || !n.Local {
			narrowed.nodes = append(narrowed.nodes, n)
			choices[n] = choice
		}
	}
	if len(narrowed.nodes) == 0 {
		return nil, api.Errorf(api.CodeNoRoom, "the controller's own node would have to reboot")
	}
	// A job that fills its first nodes can miss a count that it meets when spread.
	byNode, _ := place.ParsePolicy("node", "", "", "", nil)
	var unmet error
	for _, fallback := range []place.Policy{j.request.Default, byNode} {
		f, err := p.fitOn(j, narrowed, fallback)
		if err != nil {
			return nil, err
		}
		var names []string
		for _, n := range f.used() {
			names = append(names, n.Name)
			if len(choices[n].Set) > 0 {
				f.changes = append(f.changes, choices[n])
			}
		}
		if unmet = a.Check(names); unmet == nil {
			return f, nil
		}
	}
	return nil, api.Errorf(api.CodeNoRoom, "%v", unmet)
}
