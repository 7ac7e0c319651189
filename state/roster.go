package state

import "math/bits"

// Which nodes a job may be offered changes seldom, and how full they are with every task. So
// the first is worked out once for each epoch of the pool, and the second is kept up bit by bit.
// A task then costs the same however many nodes there are.

// An eligibility says which nodes an attempt to place a job counts on.
type eligibility uint8

const (
	freeToTake eligibility = iota // usable, and held for no job
	usableNow
	// The rest are for what a job may one day have. They are toCome plus any of the flags.
	toCome      eligibility = 2
	withAwaited eligibility = 4 // those that are absent
	withRepairs eligibility = 8 // those that are drained or offline
)

func (e eligibility) admits(n *node) bool {
	if e < toCome {
		return n.usable() && (e == usableNow || n.heldFor == nil)
	}
	waitsForRepair := e&withRepairs != 0
	mayReturn := waitsForRepair && n.phase != leaving && n.phase != inactive && n.expectedBack()
	isAwaited := e&withAwaited != 0 && n.absence != nil
	present := n.phase == up || n.changing || mayReturn || isAwaited
	return present && !n.Excluded && (n.drained == "" || waitsForRepair && (!n.sick || isAwaited))
}

// A roster is the nodes of one eligibility in one scope, in the pool's order.
type roster struct {
	nodes []*node
	// members has their positions in the pool, and indexes the index in nodes of each position.
	members positions
	indexes []int32
	// slots is their total.
	slots int
}

// A rosterKey names a roster. targets joins the ids of reservations.
type rosterKey struct {
	eligibility
	inPool  bool
	targets string
}

// rosters is what is remembered of the pool until it changes.
type rosters struct {
	byKey map[rosterKey]*roster
	// open has the nodes that are not full, counting cores and counting hardware threads.
	open, openByThreads positions
}

// positions is a set of nodes, with a bit for each by its place in the pool.
type positions []uint64

func (s positions) has(i int) bool { return s[i/64]>>(i%64)&1 != 0 }

func (s positions) set(i int, member bool) {
	s[i/64] &^= 1 << (i % 64)
	if member {
		s[i/64] |= 1 << (i % 64)
	}
}

// nextIn returns the lowest position from i on that both sets have, or -1.
func (s positions) nextIn(t positions, i int) int {
	mask := ^uint64(0) << (i % 64)
	for word := i / 64; word < len(s); word++ {
		if both := s[word] & t[word] & mask; both != 0 {
			return word*64 + bits.TrailingZeros64(both)
		}
		mask = ^uint64(0)
	}
	return -1
}

// roster returns the nodes of an eligibility that are in a job's scope.
func (p *placer) roster(j *submission, e eligibility) *roster {
	pool := p.pool
	if pool.changed || pool.rosters.byKey == nil {
		pool.beginRosters()
	}
	key := rosterKey{eligibility: e, inPool: j.inPool}
	for _, r := range j.targets {
		key.targets += r.ID
	}
	if r := pool.rosters.byKey[key]; r != nil {
		return r
	}
	r := &roster{members: make(positions, len(pool.rosters.open)), indexes: make([]int32, len(pool.All()))}
	for position, n := range pool.All() {
		if e.admits(n) && j.mayUse(p.book, n) {
			r.members.set(position, true)
			r.indexes[position] = int32(len(r.nodes))
			r.nodes = append(r.nodes, n)
			r.slots += n.slots()
		}
	}
	pool.rosters.byKey[key] = r
	return r
}

// slotIsFree reports whether a node of the default pool has one.
func (p *placer) slotIsFree() bool {
	r := p.roster(&submission{inPool: true}, freeToTake)
	return r.nextOpen(0, p.pool.rosters.open) < len(r.nodes)
}

func (p *nodePool) beginRosters() {
	words := (len(p.All()) + 63) / 64
	p.rosters = rosters{map[rosterKey]*roster{}, make(positions, words), make(positions, words)}
	for position, n := range p.All() {
		n.position = position
		p.rosters.count(n)
	}
}

// count notes whether a node is full.
func (r *rosters) count(n *node) {
	v := n.view(&nodeOffer{})
	r.open.set(n.position, !v.Full(false))
	r.openByThreads.set(n.position, !v.Full(true))
}

// useChanged must follow each change of what jobs hold on a node.
func (n *node) useChanged() {
	p := n.pool
	if p == nil { // It is the placer's home.
		return
	}
	all := p.All()
	if !p.changed && p.rosters.byKey != nil && n.position < len(all) && all[n.position] == n {
		p.rosters.count(n)
	}
	p.waiting.Stir(n)
}

// holdsChanged must follow the holding of nodes for a job, and their release.
func (p *nodePool) holdsChanged() {
	p.rosters = rosters{}
	p.waiting.WakeAll()
}

// index returns a node's index in the roster, or -1.
func (r *roster) index(n *node) int {
	if n.position < len(r.indexes) && r.members.has(n.position) && r.nodes[r.indexes[n.position]] == n {
		return int(r.indexes[n.position])
	}
	return -1
}

// nextOpen returns the index of the first node from i on that is not full, or their number.
func (r *roster) nextOpen(i int, open positions) int {
	if i < len(r.nodes) {
		if position := r.members.nextIn(open, r.nodes[i].position); position >= 0 {
			return int(r.indexes[position])
		}
	}
	return len(r.nodes)
}
