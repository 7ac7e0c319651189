// Package collective is the controller's side of what ranks do together:
// fences, connects and groups, published names, gets on demand, and events.
// Package store is the nodes' side.
//
// A Board does no I/O, starts no goroutine and reads no clock. Each call
// returns what must be done, and the same calls always give the same effects.
package collective

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// Effects are what a call asks its caller to do.
type Effects struct {
	// Sends go out in order. One may name a daemon that has since been lost.
	Sends []Send
	// Failures may name a job that is already failing.
	Failures []Failure
}

// A Send is one message for some daemons.
type Send struct {
	To  []wire.Vpid
	Msg wire.ExchangeMessage
}

// A Failure ends a job because of one of its ranks.
type Failure struct {
	Job          wire.JobID
	Rank, Status int
	// Reason completes a sentence that begins "rank N on NODE".
	Reason string
}

// A Board holds everything that is under way between nodes.
type Board struct {
	jobs map[string]*job
	byID map[wire.JobID]*job
	// pending has the collectives of each key, oldest first, and opened counts all there have been.
	pending map[string][]*collective
	opened  uint64
	// due is no later than the first deadline of anything. Only Expire puts it back.
	due time.Time
	// askers has, for each daemon, those whose fetches the board has passed to it.
	askers map[wire.Vpid]set[wire.Vpid]
	lastID uint64
	names  names
	tools  map[string]wire.Vpid
	// bootstraps holds the leaders that have come so far, by their group's name.
	bootstraps map[string][]*wire.Enrolment

	out Effects // of the call in progress
}

type set[T comparable] map[T]struct{}

// add makes the map on first use, as most jobs never need theirs. It reports
// whether v is new.
func (s *set[T]) add(v T) bool {
	if *s == nil {
		*s = set[T]{}
	}
	had := s.has(v)
	(*s)[v] = struct{}{}
	return !had
}

func (s set[T]) has(v T) bool {
	_, ok := s[v]
	return ok
}

type job struct {
	*wire.Launch
	// absent ranks will enter no more collectives; dead are those that failed.
	absent  set[int]
	dead    []int
	left    map[uint64]set[int]    // by the ID of a group, the ranks that have left it
	watched set[wire.Vpid]         // nodes with a WatchExits that they have not answered
	holders set[wire.Vpid]         // nodes that wait for ForgetNamespace
	held    set[wire.Vpid]         // nodes whose ranks wait for a debugger
	pending map[uint64]*collective // those that it has members in, by serial
	// untold are deaths that wait for others to be announced with, until quietUntil.
	untold     []wire.RanksDead
	quietUntil time.Time
}

// collectives lists those that wait with members of the job, oldest first.
func (j *job) collectives() []*collective {
	return slices.SortedFunc(maps.Values(j.pending), bySerial)
}

func bySerial(a, b *collective) int { return cmp.Compare(a.serial, b.serial) }

// absentAmong returns, in order, the absent ones of ranks, or of the whole job if there are none.
func (j *job) absentAmong(ranks []int) []int {
	if len(ranks) == 0 {
		return slices.Sorted(maps.Keys(j.absent))
	}
	return slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return !j.absent.has(rank) })
}

// nodeOf returns the daemon of a rank that exists.
func (j *job) nodeOf(rank int) wire.Vpid {
	share, _ := j.Layout.Find(rank)
	return j.Layout.Shares[share].Vpid
}

// countByNode calls add with each node that has any of ranks, or of the whole
// job if there are none, and how many. A node may come up more than once.
func (j *job) countByNode(ranks []int, add func(node wire.Vpid, count int)) {
	for _, rank := range ranks {
		if share, _ := j.Layout.Find(rank); share >= 0 {
			add(j.Layout.Shares[share].Vpid, 1)
		}
	}
	if len(ranks) > 0 {
		return
	}
	for i := range j.Layout.Shares {
		add(j.Layout.Shares[i].Vpid, j.Layout.Shares[i].Count())
	}
}

// New returns an empty Board.
func New() *Board {
	return &Board{
		jobs: map[string]*job{}, byID: map[wire.JobID]*job{}, tools: map[string]wire.Vpid{},
		bootstraps: map[string][]*wire.Enrolment{}, pending: map[string][]*collective{},
		askers: map[wire.Vpid]set[wire.Vpid]{},
	}
}

// JobStarted tells of a job whose Launch goes out before any later effects do.
func (b *Board) JobStarted(launch *wire.Launch) Effects {
	j := &job{Launch: launch}
	b.jobs[launch.Namespace], b.byID[launch.Job] = j, j
	return Effects{}
}

// JobEnded tells that all of a job's ranks have ended.
func (b *Board) JobEnded(id wire.JobID) Effects {
	j := b.byID[id]
	if j == nil {
		return Effects{}
	}
	b.announceDeaths(j)
	delete(b.byID, id)
	delete(b.jobs, j.Namespace)
	for _, c := range j.collectives() {
		b.complete(c, wire.OutcomeUnreachable)
	}
	b.abandonBootstraps(j.Namespace)
	b.names.ownerEnded(j.Namespace)
	b.send(&wire.ForgetNamespace{Job: j.Namespace}, sorted(j.holders)...)
	return b.take()
}

// Handle takes a message from a daemon.
func (b *Board) Handle(from wire.Vpid, m wire.ExchangeMessage, now time.Time) Effects {
	switch m := m.(type) {
	case *wire.Contribution:
		b.contribute(from, m, now)
	case *wire.CleanExits:
		b.cleanExits(from, m)
	case *wire.Desertion:
		if j := b.jobs[m.Proc.Job]; j != nil && m.OfParent {
			b.fail(j, m.Proc.Rank, exitedBeforeInit)
		} else if j != nil {
			b.fail(j, m.Proc.Rank, exitedBeforeFence)
		}
	case *wire.DescribeJob:
		b.describe(from, m.Job)
	case *wire.Fetch:
		askers := b.askers[m.To]
		askers.add(m.From)
		b.askers[m.To] = askers
		b.send(m, m.To)
	case *wire.Fetched:
		b.send(m, m.To)
	case *wire.ServerURI:
		b.send(m, m.To)
	case *wire.Publish:
		b.publish(from, m)
	case *wire.Lookup:
		b.due = earlier(b.due, after(now, m.Timeout))
		b.lookup(from, m, now)
	case *wire.Unpublish:
		b.unpublish(from, m)
	case *wire.Notification:
		b.route(m)
		if m.Code == wire.NotifyGroupLeft && m.Group != nil {
			b.memberLeft(m.Group.ID, m.Source)
		}
	case *wire.Enrolment:
		b.enrol(m)
	case *wire.ToolPresence:
		b.toolPresence(from, m)
	case *wire.RanksHeld:
		b.ranksHeld(from, m.Job)
	}
	return b.take()
}

// Deadline returns when Expire must next be called, or the zero time.
// What it was for may have ended meanwhile.
func (b *Board) Deadline() time.Time { return b.due }

// Expire ends the requests whose time is up.
func (b *Board) Expire(now time.Time) Effects {
	if !due(b.due, now) {
		return Effects{}
	}
	b.due = time.Time{}
	// isDue keeps a deadline that is still to come.
	isDue := func(deadline time.Time) bool {
		if !due(deadline, now) {
			b.due = earlier(b.due, deadline)
		}
		return due(deadline, now)
	}
	for _, id := range sorted(b.byID) {
		if j := b.byID[id]; len(j.untold) > 0 && isDue(j.quietUntil) {
			j.quietUntil = now.Add(deathInterval)
			b.announceDeaths(j)
		}
	}
	var late []*collective
	for _, queue := range b.pending {
		for _, c := range queue {
			if isDue(c.deadline) {
				late = append(late, c)
			}
		}
	}
	slices.SortFunc(late, bySerial)
	for _, c := range late {
		b.complete(c, wire.OutcomeTimeout)
	}
	b.names.waiting = slices.DeleteFunc(b.names.waiting, func(w waiter) bool {
		if isDue(w.deadline) {
			b.send(&wire.NameAnswer{ID: w.ID, Outcome: wire.OutcomeTimeout}, w.node)
		}
		return due(w.deadline, now)
	})
	return b.take()
}

// describe sends what PMIx tells one job about another, which leaves out the
// environment and any files.
func (b *Board) describe(to wire.Vpid, namespace string) {
	answer := &wire.JobDescription{Job: namespace}
	if j := b.jobs[namespace]; j != nil {
		j.holders.add(to)
		launch := *j.Launch
		spec := j.Spec
		launch.Spec = &api.Spec{Dir: spec.Dir, Recover: spec.Recover, Joined: spec.Joined, ParentRank: spec.ParentRank}
		for _, app := range spec.Apps {
			brief := api.App{Command: app.Command, Procs: app.Procs, Dir: app.Dir, Pset: app.Pset}
			launch.Spec.Apps = append(launch.Spec.Apps, brief)
		}
		answer.Launch = &launch
		answer.Dead = slices.Clone(j.dead)
	}
	b.send(answer, to)
}

func (b *Board) send(m wire.ExchangeMessage, to ...wire.Vpid) {
	if len(to) > 0 {
		b.out.Sends = append(b.out.Sends, Send{to, m})
	}
}

// newID returns a number that no other collective or group of the DVM has.
func (b *Board) newID() uint64 {
	b.lastID++
	return b.lastID
}

func (b *Board) take() Effects {
	out := b.out
	b.out = Effects{}
	return out
}

func sorted[V any](nodes map[wire.Vpid]V) []wire.Vpid { return slices.Sorted(maps.Keys(nodes)) }

// In the three functions below, the zero time is never.

func after(now time.Time, timeout time.Duration) time.Time {
	if timeout <= 0 {
		return time.Time{}
	}
	return now.Add(timeout)
}

func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func due(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }
