package state

import (
	"cmp"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/resource/rset"
)

// An inventory keeps schedulers told of the DVM's resources.
type inventory struct {
	pool *nodePool
	out  *outbox

	schedulers []*call
}

// A listing is what schedulers were last told of a node. It is kept up only while there are any.
type listing struct {
	inR, toldUp    bool
	toldProperties []string
}

func (n *node) relist() {
	n.listing = listing{inR: n.isListed(false), toldUp: n.usable(), toldProperties: n.allFeatures()}
}

// subscribe opens a scheduler's stream, unless it has given up. R must be whole.
func (v *inventory) subscribe(c *call) {
	if c.ended {
		return
	}
	v.publish()
	if len(v.schedulers) == 0 {
		for _, n := range v.pool.All() {
			n.relist()
		}
	}
	nodes := v.pool.listed(false)
	c.subscribed = true
	v.schedulers = append(v.schedulers, c)
	v.out.notify(c, nil)
	up := snapshotOf(nodes).up.String()
	v.out.notify(c, &api.ResourceUpdate{Resources: v.pool.resources(nodes).Encode(), Up: &up})
}

// publish tells the schedulers what has changed, looking only at the nodes that were touched.
func (v *inventory) publish() {
	nodes := v.pool.touched
	v.pool.touched = nil
	if len(v.schedulers) == 0 || len(nodes) == 0 {
		return
	}
	slices.SortFunc(nodes, byRank)
	nodes = slices.Compact(nodes)
	before := snapshotOf(nodes)
	for _, n := range nodes {
		n.relist()
	}
	now := snapshotOf(nodes)
	shrunk := before.ranks.Minus(now.ranks)
	grown := now.ranks.Minus(before.ranks)
	update := &api.ResourceUpdate{
		Shrink: shrunk.String(), Down: before.up.Minus(now.up).Union(shrunk).String(),
		PropertyAdd: gained(now, before, grown), PropertyRemove: gained(before, now, shrunk),
	}
	if len(grown) > 0 {
		part := v.pool.resources(slices.DeleteFunc(nodes, func(n *node) bool { return !grown.Has(n.rank) }))
		part.Scheduling = nil
		update.Grow = part.Encode()
	}
	if came := now.up.Minus(before.up); len(came) > 0 {
		update.Up = new(came.String())
	}
	propertiesChanged := update.PropertyAdd != nil || update.PropertyRemove != nil
	if update.Grow != nil || update.Up != nil || update.Down != "" || propertiesChanged {
		for _, c := range v.schedulers {
			v.out.notify(c, update)
		}
	}
}

// A snapshot is the ranks of R, those that are up, and those with each property.
type snapshot struct {
	ranks, up  idset.Set
	properties map[string]idset.Set
}

// snapshotOf gathers the listings of nodes, which are in the order of their ranks.
func snapshotOf(nodes []*node) snapshot {
	s := snapshot{properties: map[string]idset.Set{}}
	for _, n := range nodes {
		if !n.inR {
			continue
		}
		s.ranks = append(s.ranks, n.rank)
		if n.toldUp {
			s.up = append(s.up, n.rank)
		}
		for _, name := range n.toldProperties {
			s.properties[name] = append(s.properties[name], n.rank)
		}
	}
	return s
}

// gained returns the properties that ranks have in a and not in b, leaving out
// the ranks of skip.
func gained(a, b snapshot, skip idset.Set) (properties map[string]string) {
	for name, ranks := range a.properties {
		if ranks = ranks.Minus(b.properties[name]).Minus(skip); len(ranks) > 0 {
			if properties == nil {
				properties = map[string]string{}
			}
			properties[name] = ranks.String()
		}
	}
	return properties
}

// listed returns the nodes that R describes, by rank.
func (p *nodePool) listed(withExcluded bool) []*node {
	nodes := slices.DeleteFunc(slices.Clone(p.All()), func(n *node) bool { return !n.isListed(withExcluded) })
	slices.SortFunc(nodes, byRank)
	return nodes
}

func (n *node) isListed(withExcluded bool) bool {
	absent := n.phase == inactive || n.transient && n.phase != leaving || n.Promise == nil && n.topology == nil
	return !absent && (withExcluded || !n.Excluded)
}

func byRank(a, b *node) int { return cmp.Compare(a.rank, b.rank) }

// resources describes nodes as R: by their promises, or else as they reported.
// Active features appear as properties.
func (p *nodePool) resources(nodes []*node) *rset.R {
	var r rset.R
	if p.config.Resources != nil {
		r = *p.config.Resources
	}
	r.Nodes = make([]rset.Node, len(nodes))
	for i, n := range nodes {
		if n.Promise != nil {
			r.Nodes[i] = *n.Promise
		} else {
			cores := idset.First(n.topology.Cores())
			r.Nodes[i] = rset.Node{Rank: n.rank, Name: n.Name, Cores: cores, GPUs: idset.First(len(n.gpus()))}
		}
		r.Nodes[i].Properties = n.allFeatures()
	}
	return &r
}
