package state

import (
	"cmp"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/resource/rset"
)

// inventory is the DVM's resources as schedulers have been told of them.
type inventory struct {
	// nextRank is the rank in R of the next node to join the pool.
	nextRank   int
	schedulers []*call
	// told is kept only while there are schedulers.
	told snapshot
}

// A snapshot is the ranks of R, those that are up, and those with each property.
type snapshot struct {
	ranks, up  idset.Set
	properties map[string]idset.Set
}

// listed returns the nodes that R describes, by rank.
func (m *Machine) listed(withExcluded bool) []*node {
	nodes := slices.DeleteFunc(slices.Clone(m.pool.All()), func(n *node) bool {
		absent := n.phase == inactive || n.transient && n.phase != leaving || n.Promise == nil && n.topology == nil
		return absent || n.Excluded && !withExcluded
	})
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Compare(a.rank, b.rank) })
	return nodes
}

// resources describes nodes as R: by their promises, or else as they reported.
// Active features appear as properties.
func (m *Machine) resources(nodes []*node) *rset.R {
	var r rset.R
	if m.Resources != nil {
		r = *m.Resources
	}
	r.Nodes = make([]rset.Node, len(nodes))
	for i, n := range nodes {
		if n.Promise != nil {
			r.Nodes[i] = *n.Promise
		} else {
			r.Nodes[i] = rset.Node{Rank: n.rank, Name: n.Name, Cores: idset.First(n.topology.Cores()), GPUs: idset.First(len(n.gpus()))}
		}
		r.Nodes[i].Properties = n.allFeatures()
	}
	return &r
}

func (n *node) allFeatures() []string {
	all := slices.Concat(n.properties(), n.features.Active)
	slices.Sort(all)
	return slices.Compact(all)
}

func snapshotOf(nodes []*node) snapshot {
	s := snapshot{properties: map[string]idset.Set{}}
	for _, n := range nodes {
		if s.ranks = append(s.ranks, n.rank); n.usable() {
			s.up = append(s.up, n.rank)
		}
		for _, name := range n.allFeatures() {
			s.properties[name] = append(s.properties[name], n.rank)
		}
	}
	return s
}

// acquire opens a scheduler's stream, once R is whole.
func (m *Machine) acquire(c *call) {
	m.whenKnown(func() {
		if c.ended {
			return
		}
		m.publishInventory()
		nodes := m.listed(false)
		m.told = snapshotOf(nodes)
		m.listen(c, &m.schedulers)
		m.notify(c, &api.ResourceUpdate{Resources: m.resources(nodes).Encode(), Up: new(m.told.up.String())})
	})
}

// publishInventory tells the schedulers what has changed.
func (m *Machine) publishInventory() {
	if len(m.schedulers) == 0 {
		return
	}
	nodes := m.listed(false)
	before, now := m.told, snapshotOf(nodes)
	m.told = now
	shrunk, grown := before.ranks.Minus(now.ranks), now.ranks.Minus(before.ranks)
	update := &api.ResourceUpdate{
		Shrink: shrunk.String(), Down: before.up.Minus(now.up).Union(shrunk).String(),
		PropertyAdd: gained(now, before, grown), PropertyRemove: gained(before, now, shrunk),
	}
	if len(grown) > 0 {
		part := m.resources(slices.DeleteFunc(nodes, func(n *node) bool { return !grown.Has(n.rank) }))
		part.Scheduling = nil
		update.Grow = part.Encode()
	}
	if came := now.up.Minus(before.up); len(came) > 0 {
		update.Up = new(came.String())
	}
	if update.Grow != nil || update.Up != nil || update.Down != "" || update.PropertyAdd != nil || update.PropertyRemove != nil {
		for _, c := range m.schedulers {
			m.notify(c, update)
		}
	}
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
