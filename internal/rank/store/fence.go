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
	// Construct is entered by Peer.Construct, and its group lasts until Destruct.
	Construct
	Destruct
)

// A Collective is a request to meet others. Those that agree in Kind, Name, Members
// and Group are the same one.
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
	// Group is the ID of the group that Members are, or 0. Those who have left it are
	// not waited for.
	Group uint64
	// Terms go with Construct.
	Terms *wire.GroupTerms
}

// A Result is how a collective ended.
type Result struct {
	Outcome wire.Outcome
	ID      uint64
	// Jobs are those of the members.
	Jobs []*Job
	// Group is what a Construct has formed, without those that were lost.
	Group *wire.Group
	lost  []wire.Members
}

// An operation is this node's part in one collective. It waits first for the
// local members, and then, if there are others, for the board.
type operation struct {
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

func (c *Collective) key() string {
	b := append(binary.AppendUvarint([]byte{byte(c.Kind)}, c.Group), c.Name...)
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
	c.Members = wire.Canonical(c.Members)
	key := c.key()
	defer n.lock().unlock()
	refuse := func(outcome wire.Outcome) { n.later(func() { done(Result{Outcome: outcome}) }) }
	if p.job == nil || !slices.ContainsFunc(c.Members, p.among) {
		refuse(wire.OutcomeInvalid)
		return
	}
	jobs := make([]*Job, len(c.Members))
	unknown := len(c.Members)
	outcome := wire.OutcomeOK
	for i, m := range c.Members {
		n.withJob(m.Job, func(j *Job) {
			jobs[i] = j
			if j == nil {
				outcome = wire.OutcomeUnreachable
			} else if len(m.Ranks) > 0 && (m.Ranks[0] < 0 || m.Ranks[len(m.Ranks)-1] >= j.Layout.Size) {
				outcome = wire.OutcomeInvalid
			}
			unknown--
			if unknown > 0 {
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

// NewID gets a rank a number that no collective or group of the DVM has.
func (p *Peer) NewID(done func(uint64)) {
	p.Enter(Collective{Members: []wire.Members{p.Alone()}, WantID: true}, func(r Result) { done(r.ID) })
}

func (p *Peer) among(m wire.Members) bool { return m.Job == p.Job && m.Has(p.Rank) }

func (n *Node) arrive(p *Peer, c Collective, key string, jobs []*Job, done func(Result)) {
	var op *operation
	i := slices.IndexFunc(n.operations[key], func(op *operation) bool { return op.missing[p] })
	if i >= 0 {
		op = n.operations[key][i]
	} else {
		op = n.open(c, key, jobs)
	}
	delete(op.missing, p)
	op.waiters[p] = done
	p.entries++
	p.unsentEntries++
	op.Collect = op.Collect || c.Collect
	op.WantID = op.WantID || c.WantID
	if c.Terms != nil {
		op.Terms.Merge(c.Terms)
	}
	if c.Timeout > 0 && op.timer == nil {
		op.deadline = n.cfg.Clock.Now().Add(c.Timeout)
		op.timer = n.after(c.Timeout, func() {
			if !op.sent {
				n.finish(op, Result{Outcome: wire.OutcomeTimeout})
			}
		})
	}
	if i < 0 {
		for _, member := range op.local {
			if member.absent {
				n.doWithout(op, member)
			}
		}
	}
	n.advance(op)
}

func (n *Node) open(c Collective, key string, jobs []*Job) *operation {
	op := &operation{Collective: c, key: key, jobs: jobs, missing: map[*Peer]bool{}, waiters: map[*Peer]func(Result){}}
	if c.Terms != nil {
		op.Terms = &wire.GroupTerms{}
	}
	for i, j := range jobs {
		if j.Here < 0 {
			continue
		}
		for _, rank := range j.Share().Ranks() {
			if c.Members[i].Has(rank) && !j.peer(rank).groups.left[c.Group] {
				op.local = append(op.local, j.peer(rank))
				op.missing[j.peer(rank)] = true
			}
		}
	}
	n.operations[key] = append(n.operations[key], op)
	return op
}

// allOperations lists them in a fixed order, so that the same events give the same messages.
func (n *Node) allOperations() (list []*operation) {
	for _, key := range slices.Sorted(maps.Keys(n.operations)) {
		list = append(list, n.operations[key]...)
	}
	return list
}

// unsent returns the operations that still wait for local members.
func (n *Node) unsent() []*operation {
	return slices.DeleteFunc(n.allOperations(), func(op *operation) bool { return op.sent })
}

// markAbsent says that p will enter no more collectives.
func (n *Node) markAbsent(p *Peer) {
	p.absent = true
	if !p.everInit && p.job.awaited {
		n.cfg.Send(&wire.Desertion{Proc: p.Proc})
	}
	p.job.settleGets()
	for _, op := range n.unsent() {
		n.doWithout(op, p)
		n.advance(op)
	}
}

// doWithout applies the same rules to a local member as the board does to a node.
func (n *Node) doWithout(op *operation, p *Peer) {
	switch {
	case op.ended || !op.missing[p]:
	case p.job.Spec.Recover:
		delete(op.missing, p)
		op.partial = true
		if op.Terms != nil {
			op.Terms.Lost = append(op.Terms.Lost, p.Alone())
		}
	case len(op.jobs) > 1:
		n.finish(op, Result{Outcome: wire.OutcomeUnreachable})
	default:
		n.cfg.Send(&wire.Desertion{Proc: p.Proc})
	}
}

// withdraw takes a failed rank out of what it had entered, since its next
// process, if it gets one, will enter again.
func (n *Node) withdraw(p *Peer) {
	for _, op := range n.unsent() {
		if op.waiters[p] != nil {
			delete(op.waiters, p)
			op.missing[p] = true
			p.entries--
			p.unsentEntries--
		}
	}
}

// advance moves an operation on if every local member has arrived.
func (n *Node) advance(op *operation) {
	if op.ended || len(op.missing) > 0 {
		return
	}
	size := 0
	for i, m := range op.Members {
		size += len(m.Ranks)
		if len(m.Ranks) == 0 {
			size += op.jobs[i].Layout.Size
		}
	}
	if size == len(op.local) && !op.WantID && op.Terms == nil || len(op.waiters) == 0 {
		result := Result{}
		if op.partial {
			result.Outcome = wire.OutcomePartial
		}
		n.finish(op, result)
		return
	}
	m := op.contribution(n.cfg.Clock.Now())
	n.pack(op, m)
	n.cfg.Send(m)
	op.leaveLocalStage()
}

func (op *operation) contribution(now time.Time) *wire.Contribution {
	m := &wire.Contribution{Key: op.key, Members: op.Members, WantID: op.WantID, Partial: op.partial}
	m.Group = op.Group
	m.Terms = op.Terms
	if op.timer != nil {
		m.Timeout = max(op.deadline.Sub(now), 1)
	}
	return m
}

func (op *operation) leaveLocalStage() {
	op.sent = true
	stop(op.timer)
	for p := range op.waiters {
		p.unsentEntries--
	}
	for _, j := range op.jobs {
		j.reportExits()
	}
}

func (n *Node) completion(m *wire.Completion) {
	i := slices.IndexFunc(n.operations[m.Key], func(op *operation) bool { return op.sent })
	if i < 0 {
		return
	}
	op := n.operations[m.Key][i]
	n.unpack(op, m)
	n.finish(op, Result{Outcome: m.Outcome, ID: m.ID, Group: m.Group, lost: m.Lost})
}

func (n *Node) finish(op *operation, result Result) {
	if op.ended {
		return
	}
	op.ended = true
	if !op.sent {
		op.leaveLocalStage()
	}
	queue := slices.DeleteFunc(n.operations[op.key], func(other *operation) bool { return other == op })
	n.operations[op.key] = queue
	if len(queue) == 0 {
		delete(n.operations, op.key)
	}
	if result.Outcome.Succeeded() {
		result.Jobs = op.jobs
		op.apply(result)
	}
	for _, p := range op.local {
		if done := op.waiters[p]; done != nil {
			p.entries--
			n.later(func() { done(result) })
		}
	}
}

// apply makes the lasting change that a kind of collective stands for.
func (op *operation) apply(result Result) {
	switch op.Kind {
	case Construct, Destruct:
		op.applyToGroups(result)
	case Connect, Disconnect:
		for _, j := range op.jobs {
			for _, other := range op.jobs {
				if j != other && op.Kind == Connect {
					j.linked[other.Namespace] = true
				} else {
					delete(j.linked, other.Namespace)
				}
			}
		}
	}
}
