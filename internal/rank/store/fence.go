package store

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/clock"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A Kind is what a collective does besides making its members wait for each other.
type Kind uint8

// The values of Kind.
const (
	// Fence does nothing more.
	Fence Kind = iota
	// Barrier shares what was put in the PMI store.
	Barrier
	// Connect makes each job hear if the other fails, until Disconnect.
	Connect
	Disconnect
	// Construct makes Name stand for the members, until Destruct.
	Construct
	Destruct
)

// A Collective is a request to meet others. Those that agree in Kind, Name and
// Members are the same one.
type Collective struct {
	Kind Kind
	Name string
	// Members may be in any order, and may repeat.
	Members []wire.Members
	// Collect brings what the members have committed to each of their nodes.
	Collect bool
	// WantID asks for a number that is unique in the DVM.
	WantID  bool
	Timeout time.Duration
}

// A Result is how a collective ended.
type Result struct {
	Outcome wire.Outcome
	ID      uint64
	// Jobs are those of the members.
	Jobs []*Job
}

// A gathering is this node's part in one collective. It waits first for the
// local members, and then, if there are others, for the board.
type gathering struct {
	Collective
	key     string
	jobs    []*Job // one for each of Members
	local   []*Peer
	missing map[*Peer]bool
	waiters map[*Peer]func(Result)
	partial bool
	sent    bool
	ended   bool

	deadline time.Time
	timer    clock.Timer // runs until the board takes over the deadline
}

// Canonical returns the same members with each job once, and everything sorted.
func Canonical(members []wire.Members) []wire.Members {
	ranks, whole := map[string][]int{}, map[string]bool{}
	for _, m := range members {
		ranks[m.Job] = append(ranks[m.Job], m.Ranks...)
		whole[m.Job] = whole[m.Job] || len(m.Ranks) == 0
	}
	var out []wire.Members
	for _, job := range slices.Sorted(maps.Keys(ranks)) {
		m := wire.Members{Job: job}
		if !whole[job] {
			slices.Sort(ranks[job])
			m.Ranks = slices.Compact(ranks[job])
		}
		out = append(out, m)
	}
	return out
}

func (c *Collective) key() string {
	b := append([]byte{byte(c.Kind)}, c.Name...)
	for _, m := range c.Members {
		b = append(append(append(b, 0), m.Job...), 0)
		b = binary.AppendUvarint(b, uint64(len(m.Ranks)))
		for _, rank := range m.Ranks {
			b = binary.AppendUvarint(b, uint64(rank))
		}
	}
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:16])
}

// Enter makes a rank wait for the other members, of whom it must be one. If a
// member of its own job has exited instead, the job fails and done is not called.
func (p *Peer) Enter(c Collective, done func(Result)) {
	n := p.node
	c.Members = Canonical(c.Members)
	key := c.key()
	defer n.lock().unlock()
	refuse := func(outcome wire.Outcome) { n.later(func() { done(Result{Outcome: outcome}) }) }
	if p.job == nil || !slices.ContainsFunc(c.Members, p.among) {
		refuse(wire.OutcomeInvalid)
		return
	}
	jobs, unknown := make([]*Job, len(c.Members)), len(c.Members)
	outcome := wire.OutcomeOK
	for i, m := range c.Members {
		n.withJob(m.Job, func(j *Job) {
			if jobs[i] = j; j == nil {
				outcome = wire.OutcomeUnreachable
			} else if len(m.Ranks) > 0 && (m.Ranks[0] < 0 || m.Ranks[len(m.Ranks)-1] >= j.Layout.Size) {
				outcome = wire.OutcomeInvalid
			}
			if unknown--; unknown > 0 {
				return
			}
			if outcome != wire.OutcomeOK {
				refuse(outcome)
			} else {
				n.arrive(p, c, key, jobs, done)
			}
		})
	}
}

func (p *Peer) among(m wire.Members) bool { return m.Job == p.Job && m.Has(p.Rank) }

func (n *Node) arrive(p *Peer, c Collective, key string, jobs []*Job, done func(Result)) {
	var g *gathering
	i := slices.IndexFunc(n.gatherings[key], func(g *gathering) bool { return g.missing[p] })
	if i >= 0 {
		g = n.gatherings[key][i]
	} else {
		g = n.open(c, key, jobs)
	}
	delete(g.missing, p)
	g.waiters[p] = done
	p.entries++
	p.unsentEntries++
	g.Collect, g.WantID = g.Collect || c.Collect, g.WantID || c.WantID
	if c.Timeout > 0 && g.timer == nil {
		g.deadline = n.cfg.Clock.Now().Add(c.Timeout)
		g.timer = n.after(c.Timeout, func() {
			if !g.sent {
				n.finish(g, Result{Outcome: wire.OutcomeTimeout})
			}
		})
	}
	if i < 0 {
		for _, member := range g.local {
			if member.absent {
				n.doWithout(g, member)
			}
		}
	}
	n.advance(g)
}

func (n *Node) open(c Collective, key string, jobs []*Job) *gathering {
	g := &gathering{Collective: c, key: key, jobs: jobs, missing: map[*Peer]bool{}, waiters: map[*Peer]func(Result){}}
	for i, j := range jobs {
		if j.Here < 0 {
			continue
		}
		for _, rank := range j.Share().Ranks() {
			if c.Members[i].Has(rank) {
				g.local = append(g.local, j.peer(rank))
				g.missing[j.peer(rank)] = true
			}
		}
	}
	n.gatherings[key] = append(n.gatherings[key], g)
	return g
}

// allGatherings lists them in a fixed order, so that the same events give the same messages.
func (n *Node) allGatherings() (list []*gathering) {
	for _, key := range slices.Sorted(maps.Keys(n.gatherings)) {
		list = append(list, n.gatherings[key]...)
	}
	return list
}

// unsent returns the gatherings that still wait for local members.
func (n *Node) unsent() []*gathering {
	return slices.DeleteFunc(n.allGatherings(), func(g *gathering) bool { return g.sent })
}

// markAbsent says that p will enter no more collectives.
func (n *Node) markAbsent(p *Peer) {
	if p.absent = true; !p.everInit && p.job.awaited {
		n.cfg.Send(&wire.Desertion{Proc: p.Proc})
	}
	p.job.settleHolds()
	for _, g := range n.unsent() {
		n.doWithout(g, p)
		n.advance(g)
	}
}

// doWithout applies the same rules to a local member as the board does to a node.
func (n *Node) doWithout(g *gathering, p *Peer) {
	switch {
	case g.ended || !g.missing[p]:
	case p.job.Spec.Recover:
		delete(g.missing, p)
		g.partial = true
	case len(g.jobs) > 1:
		n.finish(g, Result{Outcome: wire.OutcomeUnreachable})
	default:
		n.cfg.Send(&wire.Desertion{Proc: p.Proc})
	}
}

// withdraw takes a failed rank out of what it had entered, since its next
// process, if it gets one, will enter again.
func (n *Node) withdraw(p *Peer) {
	for _, g := range n.unsent() {
		if g.waiters[p] != nil {
			delete(g.waiters, p)
			g.missing[p] = true
			p.entries--
			p.unsentEntries--
		}
	}
}

// advance moves a gathering on if every local member has arrived.
func (n *Node) advance(g *gathering) {
	if g.ended || len(g.missing) > 0 {
		return
	}
	size := 0
	for i, m := range g.Members {
		if size += len(m.Ranks); len(m.Ranks) == 0 {
			size += g.jobs[i].Layout.Size
		}
	}
	if size == len(g.local) && !g.WantID || len(g.waiters) == 0 {
		result := Result{}
		if g.partial {
			result.Outcome = wire.OutcomePartial
		}
		n.finish(g, result)
		return
	}
	n.cfg.Send(g.contribution(n.cfg.Clock.Now()))
	g.leaveLocalStage()
}

func (g *gathering) contribution(now time.Time) *wire.Contribution {
	m := &wire.Contribution{Key: g.key, Members: g.Members, WantID: g.WantID, Partial: g.partial}
	if g.timer != nil {
		m.Timeout = max(g.deadline.Sub(now), 1)
	}
	wholeJob := len(g.Members) == 1 && len(g.Members[0].Ranks) == 0
	for _, p := range g.local {
		// Without Collect, data still goes along if stale copies of it are about.
		d := &p.data
		if d.unshared && (g.Collect || d.copied) || d.committed && g.Collect && len(g.jobs) > 1 {
			m.Data = append(m.Data, p.export())
			d.unshared = d.unshared && !wholeJob
		}
	}
	if g.Kind == Barrier {
		store := &g.jobs[0].pairs
		if m.Pairs = slices.Clip(store.fresh); wholeJob {
			store.fresh = nil
		}
	}
	return m
}

func (g *gathering) leaveLocalStage() {
	g.sent = true
	stop(g.timer)
	for p := range g.waiters {
		p.unsentEntries--
	}
	for _, j := range g.jobs {
		j.reportExits()
	}
}

func (n *Node) completion(m *wire.Completion) {
	i := slices.IndexFunc(n.gatherings[m.Key], func(g *gathering) bool { return g.sent })
	if i < 0 {
		return
	}
	g := n.gatherings[m.Key][i]
	if m.Overflow {
		for _, j := range g.jobs {
			clear(j.remote)
		}
	}
	n.store(m.Data)
	for _, pair := range m.Pairs {
		g.jobs[0].pairs.set(pair.Key, string(pair.Value))
	}
	n.finish(g, Result{Outcome: m.Outcome, ID: m.ID})
}

func (n *Node) finish(g *gathering, result Result) {
	if g.ended {
		return
	}
	if g.ended = true; !g.sent {
		g.leaveLocalStage()
	}
	queue := slices.DeleteFunc(n.gatherings[g.key], func(other *gathering) bool { return other == g })
	if n.gatherings[g.key] = queue; len(queue) == 0 {
		delete(n.gatherings, g.key)
	}
	if result.Outcome.Succeeded() {
		result.Jobs = g.jobs
		n.apply(g)
	}
	for _, p := range g.local {
		if done := g.waiters[p]; done != nil {
			p.entries--
			n.later(func() { done(result) })
		}
	}
}

// apply makes the lasting change that a kind of collective stands for.
func (n *Node) apply(g *gathering) {
	switch g.Kind {
	case Construct:
		n.groups[g.Name] = g.Members
	case Destruct:
		delete(n.groups, g.Name)
	case Connect, Disconnect:
		for _, j := range g.jobs {
			for _, other := range g.jobs {
				if j != other && g.Kind == Connect {
					j.linked[other.Namespace] = true
				} else {
					delete(j.linked, other.Namespace)
				}
			}
		}
	}
}

// Groups returns the names of the groups with a member on this node, sorted.
func (n *Node) Groups() []string {
	defer n.lock().unlock()
	return slices.Sorted(maps.Keys(n.groups))
}

// Group returns the members of one of those groups, or nil.
func (n *Node) Group(name string) []wire.Members {
	defer n.lock().unlock()
	return n.groups[name]
}
