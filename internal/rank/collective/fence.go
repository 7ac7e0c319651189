package collective

import (
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// maxKeyHashes is the most that one barrier hands out in place of PMI's pairs. Nodes keep all
// else within bounds by themselves.
const maxKeyHashes = 64 << 20

// A collective is one fence, connect or group operation that waits for nodes.
type collective struct {
	serial  uint64 // its place among all that were opened
	members []wire.Members
	// missing counts, for each node yet to contribute, its members that still could.
	missing  map[wire.Vpid]int
	arrived  []wire.Vpid
	wantID   bool
	partial  bool
	deadline time.Time
	hashes   int // bytes of wire.KeyHashes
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
	c.result.Withheld = c.result.Withheld || m.Withheld
	for _, p := range m.Parcels {
		if p.Kind == wire.KeyHashes {
			c.hashes += len(p.Data)
		}
	}
	c.result.Parcels = append(c.result.Parcels, m.Parcels...)
	if c.hashes > maxKeyHashes {
		c.result.Parcels = nil
	}
}

func (b *Board) contribute(from wire.Vpid, m *wire.Contribution, now time.Time) {
	b.due = earlier(b.due, after(now, m.Timeout))
	for _, c := range b.pending[m.Key] {
		if c.missing[from] > 0 {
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
	nodes := make([][]wire.Vpid, len(m.Members)) // of each job's members
	for i, members := range m.Members {
		j := b.jobs[members.Job]
		if j == nil {
			b.send(&wire.Completion{Key: m.Key, Outcome: wire.OutcomeUnreachable}, from)
			return
		}
		jobs = append(jobs, j)
		j.countByNode(members.Ranks, func(node wire.Vpid, count int) {
			c.missing[node] += count
			nodes[i] = append(nodes[i], node)
		})
		for rank := range j.left[c.group] {
			c.expectOneFewer(j.nodeOf(rank))
		}
	}
	c.add(from, m, now)
	b.opened++
	c.serial = b.opened
	b.pending[m.Key] = append(b.pending[m.Key], c)
	for _, j := range jobs {
		if j.pending == nil {
			j.pending = map[uint64]*collective{}
		}
		j.pending[c.serial] = c
	}
	for i, j := range jobs {
		if b.applyAbsence(c, j, j.absentAmong(m.Members[i].Ranks)) {
			return
		}
	}
	for i, j := range jobs {
		ask := slices.DeleteFunc(nodes[i], func(node wire.Vpid) bool { return c.missing[node] == 0 || !j.watched.add(node) })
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
	if outcome == wire.OutcomeOK && c.hashes > maxKeyHashes {
		outcome = wire.OutcomeFull
	}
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
	pieces := inPieces(c.result.Parcels)
	if len(pieces) == 1 {
		pieces = nil
	} else {
		c.result.Parcels = nil
	}
	c.result.Pieces = len(pieces)
	b.send(c.result, c.arrived...)
	for _, piece := range pieces {
		b.send(piece, c.arrived...)
	}
}

func inPieces(parcels []wire.Parcel) (pieces []*wire.Parcels) {
	const perParcel = 16
	start, size := 0, 0
	for i, p := range parcels {
		cost := perParcel + len(p.Job) + len(p.Data)
		if i > start && size+cost > wire.PieceSize {
			pieces = append(pieces, &wire.Parcels{Parcels: parcels[start:i]})
			start, size = i, 0
		}
		size += cost
	}
	return append(pieces, &wire.Parcels{Parcels: parcels[start:]})
}

func (b *Board) remove(c *collective) {
	key := c.result.Key
	b.pending[key] = slices.DeleteFunc(b.pending[key], func(other *collective) bool { return other == c })
	if len(b.pending[key]) == 0 {
		delete(b.pending, key)
	}
	for _, m := range c.members {
		if j := b.jobs[m.Job]; j != nil {
			delete(j.pending, c.serial)
		}
	}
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
	for _, c := range j.collectives() {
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
		b.announceDeaths(j) // or those of this node would pass for clean exits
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
	for _, c := range j.pending {
		if c.missing[from] > 0 && j.watched.add(from) {
			b.send(&wire.WatchExits{Job: j.Namespace}, from)
		}
	}
}
