package state

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/session"
)

// A nodeOffer is the nodes that one attempt to place a job may use, and how it is to
// see them.
type nodeOffer struct {
	pool *nodePool
	// nodes are offered, in order. A constraint or a retry narrows them from scope, which is
	// otherwise nil.
	nodes, scope []*node
	// roster is set if they are just those of one.
	roster *roster
	// idle has them seen as if nothing ran there. With yields, those that the queue keeps from
	// jobs of that priority are seen as full.
	idle, yields bool
	priority     int
	// memPerRank is counted against their memory.
	memPerRank int64
	// terse says that nobody will see a refusal.
	terse bool

	indexes map[*node]int
	scoped  map[*node]bool
}

// narrowed returns an offer of only some of the nodes.
func (offer *nodeOffer) narrowed(nodes []*node) *nodeOffer {
	narrowed := *offer
	narrowed.nodes, narrowed.roster, narrowed.indexes = nodes, nil, nil
	if offer.scope == nil {
		narrowed.scope = offer.nodes
	}
	return &narrowed
}

// Len is for place.Nodes.
func (offer *nodeOffer) Len() int { return len(offer.nodes) }

// At is for place.Nodes.
func (offer *nodeOffer) At(i int) place.Node { return offer.nodes[i].view(offer) }

// Named is for place.Nodes.
func (offer *nodeOffer) Named(name string) int {
	if n, found := offer.pool.Find(name); found && strings.EqualFold(n.Name, name) {
		return offer.index(n)
	}
	return -1
}

// NextOpen is for place.Nodes.
func (offer *nodeOffer) NextOpen(i int, threads bool) int {
	switch {
	case offer.roster == nil || offer.idle:
		return i
	case threads:
		return offer.roster.nextOpen(i, offer.pool.rosters.openByThreads)
	}
	return offer.roster.nextOpen(i, offer.pool.rosters.open)
}

// index returns a node's index in the offer, or -1.
func (offer *nodeOffer) index(n *node) int {
	if offer.roster != nil {
		return offer.roster.index(n)
	}
	if offer.indexes == nil {
		offer.indexes = make(map[*node]int, len(offer.nodes))
		for i, n := range offer.nodes {
			offer.indexes[n] = i
		}
	}
	if i, offered := offer.indexes[n]; offered {
		return i
	}
	return -1
}

func (offer *nodeOffer) offers(n *node) bool { return offer.index(n) >= 0 }

// leavesOut reports whether a node that is not offered is in its scope all the same.
func (offer *nodeOffer) leavesOut(n *node) bool {
	return offer.scope != nil && member(&offer.scoped, offer.scope, n)
}

func (offer *nodeOffer) isClaimed(n *node) bool {
	return offer.yields && offer.pool.waiting.Claimed(n, offer.priority)
}

// member tests for n in nodes, through a set that it builds on first use.
func member(set *map[*node]bool, nodes []*node, n *node) bool {
	if *set == nil {
		*set = make(map[*node]bool, len(nodes))
		for _, n := range nodes {
			(*set)[n] = true
		}
	}
	return (*set)[n]
}

// view describes a node to package place.
func (n *node) view(offer *nodeOffer) place.Node {
	v := place.Node{
		Name: n.Name, Aliases: n.Aliases, Local: n.Local, Slots: n.Slots, MaxSlots: n.MaxSlots,
		Soft: n.Soft, Topo: n.topology, Devices: n.devices, Withheld: n.withheld,
	}
	if n.ExtraSlots > 0 {
		v.Slots = n.slots()
		if v.MaxSlots > 0 {
			v.MaxSlots += n.ExtraSlots
		}
	}
	if !offer.idle {
		v.Used = n.used
		v.Load = &n.load
	}
	switch room := n.ranksInMemory(offer); {
	case room == 0 || offer.isClaimed(n):
		v.Slots = max(1, n.slots())
		v.Used = max(v.Used, v.Slots)
		v.MaxSlots = v.Slots
	case room > 0:
		v.MaxSlots = min(cmp.Or(v.MaxSlots, math.MaxInt), v.Used+room)
		if v.MaxSlots < n.slots() {
			v.Slots = v.MaxSlots
		}
	}
	return v
}

func (p *placer) hasEnded(r *session.Reservation) bool { return !p.book.Live(r) }

// mayUse reports whether a node is in its scope, which is the union of what it targets.
func (s *submission) mayUse(book *session.Book, n *node) bool {
	if s.inPool && book.Holder(n.Name) == nil {
		return true
	}
	return len(s.targets) > 0 && slices.Contains(s.targets, book.Home(n.Name))
}

// offer returns the eligible nodes that are in a job's scope.
func (p *placer) offer(j *job, e eligibility) *nodeOffer {
	offer := &nodeOffer{pool: p.pool, priority: j.priority, memPerRank: j.spec.MemPerRank}
	if e == freeToTake && len(j.held) > 0 {
		heldForAnother := func(n *node) bool { return n.heldFor != nil && n.heldFor != j }
		offer.nodes = slices.DeleteFunc(slices.Clone(p.roster(j.submission, usableNow).nodes), heldForAnother)
	} else {
		offer.roster = p.roster(j.submission, e)
		offer.nodes = offer.roster.nodes
	}
	if j.isRetry() {
		offer = offer.narrowed(j.retries().arrange(slices.Clone(offer.nodes)))
		// It passes over the hosts that it names and cannot have, since its size is fixed.
		offer.scope = slices.DeleteFunc(slices.Clone(p.pool.All()), func(n *node) bool { return !j.mayUse(p.book, n) })
	}
	return offer
}

// selection returns an app's hosts as placement is to see them: under names
// that it knows, and less those that a job passes over without complaint.
// It fails if a host is one that the job cannot have now.
func (p *placer) selection(j *job, hosts []hostfile.Entry, offer *nodeOffer) ([]hostfile.Entry, *api.Error) {
	canAddHosts := p.config.Settings.Purpose == wire.Persistent && !p.config.Closed
	if j.isRetry() {
		hosts = p.withStandIns(j.retries(), hosts, offer)
	}
	var kept []hostfile.Entry
	wanted, left := false, false
	for _, e := range hosts {
		wanted = wanted || !e.Exclude
		if all := p.pool.All(); e.Relative == hostfile.Nth && e.Index < len(all) && len(j.targets) == 0 {
			n := all[e.Index] // It counts nodes that are not offered too.
			if e.Index = offer.index(n); e.Index < 0 {
				e.Relative, e.Name = hostfile.Named, n.Name
			}
		}
		if n, found := p.pool.Find(e.Name); found && e.Relative == hostfile.Named {
			if !slices.Contains(n.Aliases, e.Name) {
				e.Name = n.Name
			}
			if !offer.offers(n) {
				if e.Exclude || n.Excluded || offer.leavesOut(n) {
					continue
				}
				return nil, p.whyNot(j, n)
			}
		} else if e.Relative == hostfile.Named && !e.Exclude && canAddHosts {
			const format = "%s: node %s is not in this DVM; --add-host %[2]s brings it in"
			return nil, api.Errorf(api.CodeNotFound, format, e.Where(), e.Name)
		}
		kept = append(kept, e)
		left = left || !e.Exclude
	}
	if wanted && !left {
		return nil, api.Errorf(api.CodeNoRoom, "every host that the job names is excluded or lacks its features")
	}
	return kept, nil
}

// whyNot says why a job cannot have a node that it names.
func (p *placer) whyNot(j *job, n *node) *api.Error {
	state, reason := n.state()
	switch holder := p.book.Holder(n.Name); {
	case !j.mayUse(p.book, n) && holder != nil:
		const format = "no permission: node %s is in reservation %s, which the job does not target; see --alloc-id"
		return api.Errorf(api.CodeNoPermission, format, n.Name, holder.ID)
	case !j.mayUse(p.book, n):
		return api.Errorf(api.CodeNoRoom, "node %s is not in the reservation that the job targets", n.Name).WithNode(n.Name)
	case state == api.NodeInactive && reason == "":
		return api.Errorf(api.CodeNoRoom, "node %s has no daemon; start one with --activate %[1]s", n.Name).WithNode(n.Name)
	case state == api.NodeUp:
		return api.Errorf(api.CodeNoRoom, "node %s is held for a job that is changing its features", n.Name).WithNode(n.Name)
	}
	return api.Errorf(api.CodeNoRoom, "node %s is %s: %s", n.Name, state, reason).WithNode(n.Name)
}

// missing names, for a refusal, a node that the job could otherwise have used.
func (p *placer) missing(j *job) string {
	for _, n := range p.pool.All() {
		if state, reason := n.state(); j.mayUse(p.book, n) && (state == api.NodeDown || state == api.NodeDrained) {
			return " (node " + n.Name + " is " + string(state) + ": " + reason + ")"
		}
	}
	return ""
}

func (p *placer) whyNowhere(j *job) *api.Error {
	if i := slices.IndexFunc(j.targets, p.hasEnded); i >= 0 {
		return api.Errorf(api.CodeNotFound, "reservation %s has ended", j.targets[i].ID)
	}
	if len(j.targets) == 0 && len(p.book.All()) > 0 {
		const format = "the default pool has no node that takes jobs%s; --alloc-id runs a job in a reservation"
		return api.Errorf(api.CodeNoRoom, format, p.missing(j))
	}
	return api.Errorf(api.CodeNoRoom, "no node takes jobs%s", p.missing(j))
}
