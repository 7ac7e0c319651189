package state

import (
	"cmp"
	"math"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/session"
)

// A nodeOffer is the nodes that one attempt to place a job may use, and how it is to
// see them.
type nodeOffer struct {
	// nodes are offered, in order. A constraint narrows them from scope.
	nodes, scope []*node
	// idle has them seen as if nothing ran there, and claimed as if full.
	idle    bool
	claimed map[*node]bool
	// memPerRank is counted against their memory.
	memPerRank int64

	offered, scoped map[*node]bool
}

func (offer *nodeOffer) offers(n *node) bool { return member(&offer.offered, offer.nodes, n) }

func (offer *nodeOffer) withinScope(n *node) bool { return member(&offer.scoped, offer.scope, n) }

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
	case offer.claimed[n] || room == 0:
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

// inScope reports whether a node is in the union of what a job targets.
func (p *placer) inScope(j *job, n *node) bool {
	if j.inPool && p.book.Holder(n.Name) == nil {
		return true
	}
	return len(j.targets) > 0 && slices.Contains(j.targets, p.book.Home(n.Name))
}

// offer returns the wanted nodes that are in a job's scope.
func (p *placer) offer(j *job, wanted func(*node) bool) *nodeOffer {
	nodes := make([]*node, 0, len(p.pool.All()))
	for _, n := range p.pool.All() {
		if wanted(n) && p.inScope(j, n) {
			nodes = append(nodes, n)
		}
	}
	offer := &nodeOffer{nodes: nodes, scope: nodes, memPerRank: j.spec.MemPerRank}
	if j.isRetry() {
		// It passes over the hosts that it names and cannot have, since its size is fixed.
		offer.scope = slices.DeleteFunc(slices.Clone(p.pool.All()), func(n *node) bool { return !p.inScope(j, n) })
		offer.nodes = j.retries().arrange(nodes)
	}
	return offer
}

// selection returns an app's hosts as placement is to see them: under names
// that it knows, and less those that a job passes over without complaint.
// It fails if a host is one that the job cannot have now.
func (p *placer) selection(j *job, hosts []hostfile.Entry, offer *nodeOffer) ([]hostfile.Entry, *api.Error) {
	canAddHosts := p.config.Settings.Purpose == wire.Persistent && !p.config.Closed
	var kept []hostfile.Entry
	wanted, left := false, false
	for _, e := range hosts {
		wanted = wanted || !e.Exclude
		if all := p.pool.All(); e.Relative == hostfile.Nth && e.Index < len(all) && len(j.targets) == 0 {
			n := all[e.Index] // It counts nodes that are not offered too.
			if e.Index = slices.Index(offer.nodes, n); e.Index < 0 {
				e.Relative, e.Name = hostfile.Named, n.Name
			}
		}
		if n, found := p.pool.Find(e.Name); found && e.Relative == hostfile.Named {
			if !slices.Contains(n.Aliases, e.Name) {
				e.Name = n.Name
			}
			if !offer.offers(n) {
				if e.Exclude || n.Excluded || offer.withinScope(n) {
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
	case !p.inScope(j, n) && holder != nil:
		const format = "no permission: node %s is in reservation %s, which the job does not target; see --alloc-id"
		return api.Errorf(api.CodeNoPermission, format, n.Name, holder.ID)
	case !p.inScope(j, n):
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
		if state, reason := n.state(); p.inScope(j, n) && (state == api.NodeDown || state == api.NodeDrained) {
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
