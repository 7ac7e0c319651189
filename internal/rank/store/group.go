package store

import (
	"maps"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/clock"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A membership is what one rank knows of one of its groups. The name belongs to the
// members alone, so unrelated ranks of a node may use the same.
type membership struct {
	*wire.Group
	left []wire.Members
}

// groups is a rank's part in groups.
type groups struct {
	byName map[string]*membership
	left   map[uint64]bool // the IDs of those that it has left
	// A summons may come before the call that waits for it, or after.
	summoned []*wire.Summons
	waiting  map[string]func(*wire.Summons) // called with the lock held
	// describers holds the Describe of each Founding that is under way.
	describers map[string]func(uint64) []wire.Entry
}

func (p *Peer) join(g *wire.Group) {
	if p.groups.byName == nil {
		p.groups.byName = map[string]*membership{}
	}
	p.groups.byName[g.Name] = &membership{Group: g}
	for _, m := range g.Members {
		p.node.withJob(m.Job, func(*Job) {}) // for its size, and to hear of its deaths
	}
}

// Join makes the rank a member of a group that it has formed by invitation.
func (p *Peer) Join(g *wire.Group) {
	defer p.node.lock().unlock()
	p.join(g)
}

// Group returns one of the rank's groups as it was formed, or nil.
func (p *Peer) Group(name string) *wire.Group {
	defer p.node.lock().unlock()
	if g := p.groups.byName[name]; g != nil {
		return g.Group
	}
	return nil
}

// neighbours returns the ranks whose groups a peer can name, itself first: for a rank
// those of its job on this node, and for a tool all on this node.
func (p *Peer) neighbours() []*Peer {
	list := []*Peer{p}
	for _, name := range slices.Sorted(maps.Keys(p.node.jobs)) {
		if j := p.node.jobs[name]; !j.closed() && (p.job == nil || p.job == j) {
			for _, rank := range j.Share().Ranks() {
				list = append(list, j.peer(rank))
			}
		}
	}
	return list
}

// GroupNames returns the names of the groups that the peer can name, sorted.
func (p *Peer) GroupNames() (names []string) {
	defer p.node.lock().unlock()
	for _, member := range p.neighbours() {
		names = slices.AppendSeq(names, maps.Keys(member.groups.byName))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// GroupMembers returns, in their order, those who have not left a group that the peer
// can name. It returns nil if there is no such group.
func (p *Peer) GroupMembers(name string) []wire.Proc {
	n := p.node
	defer n.lock().unlock()
	if n.jobs[name] != nil {
		return nil
	}
	for _, member := range p.neighbours() {
		if g := member.groups.byName[name]; g != nil {
			return n.present(g)
		}
	}
	return nil
}

func (n *Node) present(g *membership) (procs []wire.Proc) {
	for _, m := range g.Members {
		size := 0 // of a job that has ended
		if j := n.jobs[m.Job]; j != nil {
			size = j.Layout.Size
		}
		for _, rank := range m.Each(size) {
			if p := (wire.Proc{Job: m.Job, Rank: rank}); !p.Among(g.left) {
				procs = append(procs, p)
			}
		}
	}
	return procs
}

// Leave takes the rank out of one of its groups, whose collectives then go on without
// it. The other members get an event with info. It reports whether there is such a group.
func (p *Peer) Leave(name string, info []byte) bool {
	n := p.node
	defer n.lock().unlock()
	g := p.groups.byName[name]
	if g == nil {
		return false
	}
	delete(p.groups.byName, name)
	if p.groups.left == nil {
		p.groups.left = map[uint64]bool{}
	}
	p.groups.left[g.ID] = true
	// Any contribution goes first, or the board would give up on those who have entered here.
	for _, op := range n.unsent() {
		if op.Group == g.ID {
			delete(op.missing, p)
			n.advance(op)
		}
	}
	n.cfg.Send(&wire.Notification{
		Code: wire.NotifyGroupLeft, Source: p.Proc, Targets: wire.Canonical(g.Members),
		Group: &wire.Group{ID: g.ID, Name: name}, Info: info,
	})
	return true
}

// hearOfGroup applies an event about a group to a rank that is to get it. It reports
// whether the event is news to the rank.
func (p *Peer) hearOfGroup(m *wire.Notification) bool {
	g := p.groups.byName[m.Group.Name]
	member := g != nil && g.ID == m.Group.ID
	if m.Code == wire.NotifyGroupComplete {
		if !member {
			p.join(m.Group)
		}
		return !member
	}
	if member {
		g.left = append(g.left, m.Source.Alone())
	}
	return member
}

// tellWatchers tells of failed ranks those members of their groups who asked to hear.
func (n *Node) tellWatchers(dead wire.Members) {
	for _, j := range n.jobs {
		for _, p := range j.peers {
			for _, g := range p.groups.byName {
				if g.Watched {
					p.tellOfLoss(g, dead)
				}
			}
		}
	}
}

func (p *Peer) tellOfLoss(g *membership, dead wire.Members) {
	for _, rank := range dead.Ranks {
		if who := (wire.Proc{Job: dead.Job, Rank: rank}); who.Among(g.Members) && !who.Among(g.left) {
			p.tell(memberFailed(g.Group, who.Alone()))
		}
	}
}

func memberFailed(g *wire.Group, lost wire.Members) *wire.Notification {
	return &wire.Notification{
		Code: wire.NotifyGroupMemberFailed, Source: wire.Proc{Job: lost.Job, Rank: lost.Ranks[0]}, Affected: lost, Group: g,
	}
}

// applyToGroups makes the lasting change of a Construct or Destruct that has succeeded.
func (op *operation) applyToGroups(result Result) {
	for _, p := range op.local {
		switch {
		case op.waiters[p] == nil:
		case op.Kind == Destruct:
			delete(p.groups.byName, op.Name)
		case result.Group != nil:
			p.join(result.Group)
			if describe := p.groups.describers[op.Name]; describe != nil && result.Group.ShowsID {
				entries := describe(result.Group.ID)
				p.commit(entries, entries)
			}
			for _, lost := range result.lost {
				p.tell(memberFailed(result.Group, lost))
			}
		}
	}
}

// A Founding is one rank's call to construct a group.
type Founding struct {
	wire.GroupTerms
	// Callers are those that the rank knows to make the same call. One that knows
	// of none waits to be added by another.
	Callers []wire.Members
	// Leaders, unless it is 0, is how many ranks bootstrap the group, each with
	// Callers of its own.
	Leaders int
	Timeout time.Duration
	// Describe, unless nil, returns what the rank commits once the group has a context id,
	// before any member can ask for it. It is called with the Node locked.
	Describe func(id uint64) []wire.Entry
}

// Construct forms a group. If it succeeds, the result has the group.
func (p *Peer) Construct(f Founding, done func(Result)) {
	n, g := p.node, &p.groups
	n.lock()
	if g.describers == nil {
		g.describers = map[string]func(uint64) []wire.Entry{}
	}
	g.describers[f.Name] = f.Describe
	n.unlock()
	p.construct(f, func(result Result) {
		n.lock()
		delete(g.describers, f.Name)
		n.unlock()
		done(result)
	})
}

func (p *Peer) construct(f Founding, done func(Result)) {
	if len(f.Callers) == 0 || f.Leaders > 0 {
		p.awaitSummons(f, done)
		return
	}
	deadline := p.node.cfg.Clock.Now().Add(f.Timeout)
	c := Collective{
		Kind: Construct, Name: f.Name, Members: f.Callers, Collect: true, Terms: &f.GroupTerms, Timeout: f.Timeout,
	}
	p.Enter(c, func(result Result) {
		if !result.Outcome.Succeeded() || result.Group != nil {
			done(result)
			return
		}
		// Somebody has added members, so all meet again with those.
		next := f
		next.Timeout = p.node.remaining(f.Timeout, deadline)
		p.awaitSummons(next, done)
	})
}

// remaining returns what is left of a timeout, which is 0 only if there was none.
func (n *Node) remaining(timeout time.Duration, deadline time.Time) time.Duration {
	if timeout == 0 {
		return 0
	}
	return max(deadline.Sub(n.cfg.Clock.Now()), 1)
}

// awaitSummons enrols the rank if it is a leader, and constructs the group once the
// board has said who is in it.
func (p *Peer) awaitSummons(f Founding, done func(Result)) {
	n, g := p.node, &p.groups
	defer n.lock().unlock()
	if g.waiting[f.Name] != nil {
		n.later(func() { done(Result{Outcome: wire.OutcomeDuplicate}) })
		return
	}
	known := append(slices.Clone(f.Callers), p.Alone())
	if f.AddedCall {
		known = append(known, f.Added...)
		f.Added = nil
		f.AddedCall = false
	}
	if f.Leaders > 0 {
		n.cfg.Send(&wire.Enrolment{Name: f.Name, From: p.Proc, Leaders: f.Leaders, Members: known})
	}
	deadline := n.cfg.Clock.Now().Add(f.Timeout)
	var timer clock.Timer
	ended := false
	proceed := func(m *wire.Summons) {
		ended = true
		stop(timer)
		delete(g.waiting, f.Name)
		p.entries--
		if m.Outcome != wire.OutcomeOK {
			n.later(func() { done(Result{Outcome: m.Outcome}) })
			return
		}
		next := Founding{GroupTerms: f.GroupTerms, Callers: m.Members, Timeout: n.remaining(f.Timeout, deadline)}
		n.later(func() { p.construct(next, done) })
	}
	if g.waiting == nil {
		g.waiting = map[string]func(*wire.Summons){}
	}
	g.waiting[f.Name] = proceed
	p.entries++
	if f.Timeout > 0 {
		timer = n.after(f.Timeout, func() {
			if !ended {
				p.abandonSummons(f.Name, wire.OutcomeTimeout)
			}
		})
	}
	i := slices.IndexFunc(g.summoned, func(m *wire.Summons) bool { return m.Name == f.Name })
	if i >= 0 && f.Leaders == 0 {
		m := g.summoned[i]
		g.summoned = slices.Delete(g.summoned, i, i+1)
		proceed(m)
	}
}

func (p *Peer) abandonSummons(name string, outcome wire.Outcome) {
	p.node.cfg.Send(&wire.Enrolment{Name: name, From: p.Proc, Withdrawn: true})
	p.groups.waiting[name](&wire.Summons{Outcome: outcome})
}

// abandonSummonses ends the waits of a rank that has exited.
func (p *Peer) abandonSummonses() {
	for _, name := range slices.Sorted(maps.Keys(p.groups.waiting)) {
		p.abandonSummons(name, wire.OutcomeUnreachable)
	}
}

func (n *Node) summons(m *wire.Summons) {
	for _, members := range m.Members {
		j := n.jobs[members.Job]
		if j == nil || j.closed() {
			continue
		}
		for _, rank := range j.Share().Ranks() {
			g := &j.peer(rank).groups
			switch {
			case !members.Has(rank):
			case g.waiting[m.Name] != nil:
				g.waiting[m.Name](m)
			default:
				g.summoned = append(g.summoned, m)
			}
		}
	}
}
