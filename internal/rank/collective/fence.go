package collective

import (
	"maps"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// maxCollected is the most rank data that one completion carries. Beyond it
// nodes fetch what their ranks ask for.
const maxCollected = 256 << 20

// A collective is one fence, connect or group operation that waits for nodes.
type collective struct {
	members []wire.Members
	// missing counts, for each node yet to contribute, its members that still could.
	missing  map[wire.Vpid]int
	arrived  []wire.Vpid
	wantID   bool
	partial  bool
	deadline time.Time
	size     int // of result.Data
	result   *wire.Completion
	group    uint64           // whose collective it is, or 0
	terms    *wire.GroupTerms // of a construct
}

// expectOneFewer takes a member off a node's count, unless the node has contributed.
func (c *collective) expectOneFewer(node wire.Vpid) {
	c.missing[node]--
	if c.missing[node] <= 0 {
		delete(c.missing, node)
	}
}

func (c *collective) membersOf(j *job) (wire.Members, bool) {
	for _, m := range c.members {
		if m.Job == j.Namespace {
			return m, true
		}
	}
	return wire.Members{}, false
}

func (c *collective) add(from wire.Vpid, m *wire.Contribution, now time.Time) {
	delete(c.missing, from)
	c.arrived = append(c.arrived, from)
	c.wantID = c.wantID || m.WantID
	c.partial = c.partial || m.Partial
	if m.Terms != nil {
		c.terms.Merge(m.Terms)
	}
	c.deadline = earlier(c.deadline, after(now, m.Timeout))
	c.result.Pairs = append(c.result.Pairs, m.Pairs...)
	for _, data := range m.Data {
		for _, e := range data.Entries {
			c.size += len(e.Key) + len(e.Value)
		}
	}
	c.result.Data = append(c.result.Data, m.Data...)
	if c.size > maxCollected {
		c.result.Data = nil
		c.result.Overflow = true
	}
}

func (b *Board) contribute(from wire.Vpid, m *wire.Contribution, now time.Time) {
	for _, c := range b.pending {
		if c.result.Key == m.Key && c.missing[from] > 0 {
			c.add(from, m, now)
			if len(c.missing) == 0 {
				b.complete(c, wire.OutcomeOK)
			}
			return
		}
	}
	b.open(from, m, now)
}

func (b *Board) open(from wire.Vpid, m *wire.Contribution, now time.Time) {
	c := &collective{members: m.Members, missing: map[wire.Vpid]int{}, result: &wire.Completion{Key: m.Key}}
	c.group = m.Group
	if m.Terms != nil {
		c.terms = &wire.GroupTerms{}
	}
	var jobs []*job
	for _, members := range m.Members {
		j := b.jobs[members.Job]
		if j == nil {
			b.send(&wire.Completion{Key: m.Key, Outcome: wire.OutcomeUnreachable}, from)
			return
		}
		jobs = append(jobs, j)
		j.countByNode(members.Ranks, func(node wire.Vpid, count int) { c.missing[node] += count })
		for rank := range j.left[c.group] {
			c.expectOneFewer(j.nodeOf(rank))
		}
	}
	c.add(from, m, now)
	b.pending = append(b.pending, c)
	for _, j := range jobs {
		if b.applyAbsence(c, j, slices.Sorted(maps.Keys(j.absent))) {
			return
		}
	}
	for _, j := range jobs {
		var ask []wire.Vpid
		j.countByNode(nil, func(node wire.Vpid, _ int) {
			if c.missing[node] > 0 && j.watched.add(node) {
				ask = append(ask, node)
			}
		})
		b.send(&wire.WatchExits{Job: j.Namespace}, ask...)
	}
}

// applyAbsence applies to c that some ranks of j, not yet counted as absent, will never
// enter it. It reports whether that is the end of c.
func (b *Board) applyAbsence(c *collective, j *job, absent []int) (ended bool) {
	members, ok := c.membersOf(j)
	if !ok {
		return false
	}
	for _, rank := range absent {
		if !members.Has(rank) || j.left[c.group].has(rank) {
			continue
		}
		node := j.nodeOf(rank)
		switch {
		case c.missing[node] == 0: // it had entered
		case j.Spec.Recover:
			c.partial = true
			c.expectOneFewer(node)
			if c.terms != nil {
				c.terms.Lost = append(c.terms.Lost, wire.Members{Job: j.Namespace, Ranks: []int{rank}})
			}
		case len(c.members) > 1:
			// Another job's rank is no reason to end this one, which may cope.
			b.complete(c, wire.OutcomeUnreachable)
			return true
		default:
			// The waiters get no answer: they would only add their own errors.
			b.remove(c)
			b.fail(j, rank, exitedBeforeFence)
			return true
		}
	}
	if len(c.missing) == 0 {
		b.complete(c, wire.OutcomeOK)
	}
	return len(c.missing) == 0
}

func (b *Board) complete(c *collective, outcome wire.Outcome) {
	b.remove(c)
	if c.terms != nil {
		outcome = b.formGroup(c, outcome)
	}
	if outcome != wire.OutcomeOK {
		c.result = &wire.Completion{Key: c.result.Key, Outcome: outcome}
	} else if c.partial {
		c.result.Outcome = wire.OutcomePartial
	}
	if c.wantID {
		c.result.ID = b.newID()
	}
	slices.Sort(c.arrived)
	b.send(c.result, c.arrived...)
}

func (b *Board) remove(c *collective) {
	b.pending = slices.DeleteFunc(b.pending, func(other *collective) bool { return other == c })
}

const (
	exitedBeforeFence = "exited without joining the fence that other ranks wait in"
	exitedBeforeInit  = "exited without calling MPI_Init, for which MPI_Comm_spawn in its parent waits"
)

func (b *Board) fail(j *job, rank int, reason string) {
	b.out.Failures = append(b.out.Failures, Failure{Job: j.Job, Rank: rank, Status: api.StatusFailure, Reason: reason})
}

func (b *Board) markAbsent(j *job, ranks []int) {
	var fresh []int
	for _, rank := range ranks {
		if rank >= 0 && rank < j.Layout.Size && j.absent.add(rank) {
			fresh = append(fresh, rank)
		}
	}
	for _, c := range slices.Clone(b.pending) {
		b.applyAbsence(c, j, fresh)
	}
}

func (b *Board) cleanExits(from wire.Vpid, m *wire.CleanExits) {
	j := b.jobs[m.Job]
	if j == nil {
		if m.Keeps {
			b.send(&wire.ForgetNamespace{Job: m.Job}, from)
		}
		return
	}
	if m.Keeps {
		j.holders.add(from)
	}
	ranks := m.Ranks
	if m.All {
		ranks = nil
		if share := j.Layout.On(from); share >= 0 {
			for _, rank := range j.Layout.Shares[share].Ranks() {
				ranks = append(ranks, rank)
			}
		}
	}
	delete(j.watched, from)
	b.markAbsent(j, ranks)
	if m.All || m.Keeps { // the node has no ranks left to tell of
		j.watched.add(from)
	}
	for _, c := range b.pending {
		if _, ok := c.membersOf(j); ok && c.missing[from] > 0 && j.watched.add(from) {
			b.send(&wire.WatchExits{Job: j.Namespace}, from)
		}
	}
}
