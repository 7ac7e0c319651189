package state

import (
	"cmp"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/place"
)

// A site is a node of the ranks that a job runs beside, and how many of them it has.
type site struct {
	node  *node
	ranks int
}

func isDebugger(app api.App) bool { return app.Debugger }

// vetBeside finds the jobs that j is to run beside. Unless it names reservations, it runs in theirs.
func (t *jobTable) vetBeside(j *job, by *tool) *api.Error {
	beside, debuggers := j.spec.Beside, slices.ContainsFunc(j.spec.Apps, isDebugger)
	switch {
	case beside == nil && !debuggers:
		return nil
	case j.spec.Queue || j.spec.Within || j.constraint != nil || j.spec.Retries > 0 || j.spec.After != nil:
		return api.Errorf(api.CodeInvalid, "a job beside other ranks cannot wait, be retried, or have an outer job")
	case beside == nil:
		return nil
	case len(beside.Ranks) == 0 || min(beside.PerNode, beside.PerRank) < 0 || min(beside.PerNode, beside.PerRank) > 0:
		return api.Errorf(api.CodeInvalid, "name the ranks to run beside, and how many a node or a rank, but not both")
	case max(beside.PerNode, beside.PerRank) > maxBeside:
		return api.Errorf(api.CodeInvalid, "at most %d ranks can run beside each node or rank", maxBeside)
	}
	for _, wanted := range beside.Ranks {
		other, err := t.findControlled(by, wanted.Job)
		if own := t.findLive(by.Name); err != nil && own != nil && own.parent == wanted.Job {
			other, err = t.find(wanted.Job)
		}
		switch {
		case err != nil:
			return err
		case other.run == nil:
			return errNotRunning(other)
		case slices.ContainsFunc(wanted.Ranks, func(rank int) bool { return rank < 0 || rank >= other.size }):
			return api.Errorf(api.CodeInvalid, "job %s has only the ranks 0 to %d", other.name, other.size-1)
		}
		j.beside = append(j.beside, other)
		if len(j.spec.Targets) > 0 {
			continue
		}
		j.inPool = j.inPool || other.inPool
		for _, r := range other.targets {
			if !slices.Contains(j.targets, r) {
				j.targets = append(j.targets, r)
			}
		}
	}
	return nil
}

// maxBeside is the most that PMIx can ask for, and keeps a count of ranks from overflowing.
const maxBeside = 1<<16 - 1

func errNotRunning(j *job) *api.Error {
	return api.Errorf(api.CodeNotFound, "job %s is not running, so nothing can run beside it", j.name)
}

// sites lists the nodes that are up and have ranks that j runs beside, in the order of those.
func (j *job) sites() ([]site, *api.Error) {
	var sites []site
	index := map[*node]int{}
	for i, other := range j.beside {
		if other.run == nil {
			return nil, errNotRunning(other)
		}
		wanted := slices.Sorted(slices.Values(j.spec.Beside.Ranks[i].Ranks))
		for _, s := range other.shares {
			for _, rank := range s.Ranks() {
				_, named := slices.BinarySearch(wanted, rank)
				if len(wanted) > 0 && !named || s.node.phase != up || !slices.Contains(s.node.shares, s) {
					continue
				}
				n := s.node.asInPool()
				if _, seen := index[n]; !seen {
					index[n] = len(sites)
					sites = append(sites, site{node: n})
				}
				sites[index[n]].ranks++
			}
		}
	}
	if len(j.beside) > 0 && len(sites) == 0 {
		return nil, api.Errorf(api.CodeNoRoom, "the ranks to run beside have gone with their nodes")
	}
	return sites, nil
}

// asInPool returns, for the placer's home, the pool's node of the same daemon if that is up, since
// a daemon takes only one share of a job. Any other node that is up is returned as it is.
func (n *node) asInPool() *node {
	if pooled := n.daemon.Node; pooled != nil && pooled.phase == up {
		return pooled
	}
	return n
}

// count returns how many ranks of each app a site gets.
func (s site) count(beside *api.Colocation) int {
	return cmp.Or(beside.PerNode, beside.PerRank*s.ranks, 1)
}

// fitBeside places a job that runs beside others or has a debugger's daemons.
func (p *placer) fitBeside(j *job, offer *nodeOffer) (*fit, *api.Error) {
	sites, err := j.sites()
	if err != nil {
		return nil, err
	}
	beside := cmp.Or(j.spec.Beside, &api.Colocation{})
	first := j.spec.Apps[0]
	counted := beside.PerNode > 0 || beside.PerRank > 0 ||
		len(sites) > 0 && first.Procs == 0 && first.MapBy == "" && first.Hosts.Empty()

	// The ranks that take slots are placed as a job of their own.
	ordinary := j.withApps(func(app api.App) bool { return !app.Debugger })
	if len(ordinary.request.Apps) == 0 && !counted {
		return p.fitDebuggers(j, sites, offer)
	}
	f := &fit{Map: &place.Map{}, dictated: true}
	if len(ordinary.request.Apps) > 0 {
		if len(sites) > 0 {
			ordinary.confine(sites, beside, counted)
		}
		if f, err = p.fit(ordinary, offer); err != nil {
			return nil, err
		}
	}
	if len(sites) == 0 {
		for _, n := range f.used() {
			sites = append(sites, site{node: n})
		}
	}
	f.addDebuggers(j.spec.Apps, sites, beside)
	return f, j.vetStdin(len(f.Ranks))
}

// withApps returns a stand-in for placing some of a job's apps.
func (j *job) withApps(wanted func(api.App) bool) *job {
	part := *j.submission
	part.request.Apps = nil
	for i, app := range j.spec.Apps {
		if wanted(app) {
			part.request.Apps = append(part.request.Apps, j.request.Apps[i])
		}
	}
	return &job{submission: &part}
}

// confine gives a stand-in's apps the sites as their hosts, and if they are counted, just that many ranks.
func (j *job) confine(sites []site, beside *api.Colocation, counted bool) {
	j.request.Deal = nil
	for i := range j.request.Apps {
		app := &j.request.Apps[i]
		app.Hosts = nil
		if counted {
			app.Procs = 0
		}
		for _, s := range sites {
			count := s.node.slots()
			if counted {
				count = s.count(beside)
				app.Procs += count
			}
			app.Hosts = append(app.Hosts, hostfile.Entry{Name: s.node.Name, Count: hostfile.Added, Slots: count})
		}
	}
}

// addDebuggers completes a fit that has the ranks of all other apps. An app's own number
// of ranks is dealt round the sites, unless beside gives one for each.
func (f *fit) addDebuggers(apps []api.App, sites []site, beside *api.Colocation) {
	f.nodes, f.roster = slices.Clone(f.nodes), nil
	index := make(map[*node]int, len(f.nodes))
	for i, n := range f.nodes {
		index[n] = i
	}
	for _, s := range sites {
		if _, offered := index[s.node]; !offered {
			index[s.node] = len(f.nodes)
			f.nodes = append(f.nodes, s.node)
		}
	}
	placed, ordinary := f.Ranks, 0
	f.Ranks = nil
	for i, app := range apps {
		switch {
		case !app.Debugger:
			for ; len(placed) > 0 && placed[0].App == ordinary; placed = placed[1:] {
				placed[0].App = i
				f.Ranks = append(f.Ranks, placed[0])
			}
			ordinary++
		case app.Procs > 0 && beside.PerNode == 0 && beside.PerRank == 0:
			for turn := range min(app.Procs, maxBeside*len(sites)) {
				f.Ranks = append(f.Ranks, place.Rank{App: i, Node: index[sites[turn%len(sites)].node]})
			}
		default:
			for _, s := range sites {
				f.Ranks = append(f.Ranks, slices.Repeat([]place.Rank{{App: i, Node: index[s.node]}}, s.count(beside))...)
			}
		}
	}
}

// fitDebuggers places a debugger's daemons by their own policies, as if the nodes were
// idle. The sites come first, so that few daemons still land where the ranks are.
func (p *placer) fitDebuggers(j *job, sites []site, offer *nodeOffer) (*fit, *api.Error) {
	nodes := make([]*node, 0, len(offer.nodes))
	isSite := map[*node]bool{}
	for _, s := range sites {
		nodes = append(nodes, s.node)
		isSite[s.node] = true
	}
	nodes = append(nodes, slices.DeleteFunc(slices.Clone(offer.nodes), func(n *node) bool { return isSite[n] })...)

	unbound, _ := place.ParsePolicy(":oversubscribe", "", "none", "", nil)
	daemons := j.withApps(isDebugger)
	daemons.request.Deal = nil
	daemons.chosePlacement = true
	f, err := p.fitOn(daemons, &nodeOffer{pool: p.pool, nodes: nodes, idle: true}, unbound)
	if err != nil {
		return nil, err
	}
	ranks := make([]place.Rank, len(f.Ranks))
	for i, r := range f.Ranks {
		ranks[i] = place.Rank{App: r.App, Node: r.Node}
	}
	return &fit{Map: &place.Map{Ranks: ranks}, nodes: nodes, dictated: true}, nil
}

// takesSlot reports whether one of a share's ranks counts against its node.
func (s *share) takesSlot(rank place.Rank) bool { return !s.spec.Apps[rank.App].Debugger }
