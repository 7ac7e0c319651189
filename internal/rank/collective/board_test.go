package collective

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

var epoch = time.Unix(1000, 0)

// board has the jobs "a" and "b", each with rank N on node N of three.
func board(spec api.Spec) *Board {
	b := New()
	for i, name := range []string{"a", "b"} {
		launch := &wire.Launch{Job: wire.JobID(i + 1), Namespace: name, Spec: &spec, Layout: wire.Layout{Size: 3}}
		for rank := range 3 {
			launch.Layout.Shares = append(launch.Layout.Shares, wire.Share{Vpid: wire.Vpid(rank)})
		}
		launch.Layout.Deal(3, func(rank int) int { return rank })
		b.JobStarted(launch)
	}
	return b
}

func fence(jobs ...string) *wire.Contribution {
	m := &wire.Contribution{Key: "k"}
	for _, job := range jobs {
		m.Members = append(m.Members, wire.Members{Job: job})
	}
	return m
}

func sends(m wire.ExchangeMessage, to ...wire.Vpid) Effects { return Effects{Sends: []Send{{to, m}}} }

func TestFencesWithOneKeyCompleteInOrder(t *testing.T) {
	b := board(api.Spec{})
	second := fence("a")
	second.WantID = true
	assert.Equal(t, sends(&wire.WatchExits{Job: "a"}, 0, 1), b.Handle(2, fence("a"), epoch))
	assert.Zero(t, b.Handle(2, second, epoch))
	assert.Zero(t, b.Handle(0, fence("a"), epoch))
	assert.Zero(t, b.Handle(0, fence("a"), epoch))
	assert.Equal(t, sends(&wire.Completion{Key: "k"}, 0, 1, 2), b.Handle(1, fence("a"), epoch))
	assert.Equal(t, sends(&wire.Completion{Key: "k", ID: 1}, 0, 1, 2), b.Handle(1, fence("a"), epoch))
	assert.Empty(t, b.pending)
}

func TestTheEarliestTimeoutRules(t *testing.T) {
	b := board(api.Spec{})
	hasty := fence("a")
	hasty.Timeout = time.Second
	b.Handle(0, fence("a"), epoch)
	assert.Zero(t, b.Deadline())
	b.Handle(1, hasty, epoch)
	require.Equal(t, epoch.Add(time.Second), b.Deadline())
	assert.Zero(t, b.Expire(epoch))
	assert.Equal(t, sends(&wire.Completion{Key: "k", Outcome: wire.OutcomeTimeout}, 0, 1), b.Expire(b.Deadline()))
	assert.Zero(t, b.Deadline())
}

func TestAnotherJobsEndFailsTheCallAndNotTheJob(t *testing.T) {
	unreachable := &wire.Completion{Key: "k", Outcome: wire.OutcomeUnreachable}
	b := board(api.Spec{})
	b.Handle(0, fence("a", "b"), epoch)
	assert.Equal(t, sends(unreachable, 0), b.Handle(1, &wire.CleanExits{Job: "b", All: true}, epoch))
	b.JobEnded(2)
	assert.Equal(t, sends(unreachable, 2), b.Handle(2, fence("a", "b"), epoch))
}

func TestNoFenceWaitsForALostNode(t *testing.T) {
	b := board(api.Spec{Recover: true})
	lost := wire.Cause{How: wire.NodeLost}
	b.Handle(0, fence("a"), epoch)
	b.Handle(1, fence("a"), epoch)
	assert.Equal(t, []Send{
		{[]wire.Vpid{0, 1, 2}, &wire.RanksDead{Job: "a", Ranks: []int{2}, Cause: lost}},
		{[]wire.Vpid{0, 1}, &wire.Completion{Key: "k", Outcome: wire.OutcomePartial}},
	}, b.RanksGone(1, []int{2}, lost, epoch).Sends)
	assert.Zero(t, b.RanksGone(1, []int{2}, lost, epoch))
}

func TestNames(t *testing.T) {
	b := board(api.Spec{})
	a0 := wire.Proc{Job: "a"}
	b1 := wire.Proc{Job: "b", Rank: 1}
	publish := func(key string, scope wire.Scope, lifetime wire.Lifetime) Effects {
		entries := []wire.Entry{{Key: key}}
		return b.Handle(0, &wire.Publish{From: a0, Entries: entries, Scope: scope, Lifetime: lifetime}, epoch)
	}
	outcome := func(e Effects) wire.Outcome { return e.Sends[len(e.Sends)-1].Msg.(*wire.NameAnswer).Outcome }
	lookup := func(keys ...string) wire.Outcome {
		return outcome(b.Handle(1, &wire.Lookup{From: b1, Keys: keys}, epoch))
	}

	assert.Zero(t, b.Handle(1, &wire.Lookup{From: b1, Keys: []string{"once"}, Wait: 1}, epoch))
	assert.Len(t, publish("once", wire.ScopeDVM, wire.LifetimeFirstRead).Sends, 2, "to the publisher and the waiter")
	assert.Equal(t, wire.OutcomeNotFound, lookup("once"))

	publish("ours", wire.ScopeJob, wire.LifetimeJob)
	publish("near", wire.ScopeNode, wire.LifetimeJob)
	publish("brief", wire.ScopeDVM, wire.LifetimeJob)
	publish("lasting", wire.ScopeDVM, wire.LifetimeDVM)
	assert.Equal(t, wire.OutcomeDuplicate, outcome(publish("brief", wire.ScopeDVM, wire.LifetimeDVM)))
	assert.Equal(t, wire.OutcomeNotFound, lookup("ours", "near"))
	assert.Equal(t, wire.OutcomeOK, lookup("brief", "lasting"))
	byAnother := &wire.Unpublish{From: b1, Keys: []string{"lasting"}}
	assert.Equal(t, wire.OutcomeNotFound, outcome(b.Handle(1, byAnother, epoch)))
	b.JobEnded(1)
	assert.Equal(t, wire.OutcomePartial, lookup("brief", "lasting"))
	assert.Equal(t, cost(wire.Entry{Key: "lasting"}), b.names.size)

	huge := &wire.Publish{From: b1, Entries: []wire.Entry{{Key: "huge", Value: make([]byte, maxPublished)}}}
	assert.Equal(t, wire.OutcomeFull, outcome(b.Handle(1, huge, epoch)))
}

func TestRanksThatFailTogetherAreAnnouncedTogether(t *testing.T) {
	b := board(api.Spec{Recover: true})
	dead := func(ranks ...int) Effects { return sends(&wire.RanksDead{Job: "a", Ranks: ranks}, 0, 1, 2) }
	assert.Equal(t, dead(1), b.RanksGone(1, []int{1}, wire.Cause{}, epoch))
	assert.Zero(t, b.RanksGone(1, []int{2}, wire.Cause{}, epoch))
	assert.Zero(t, b.RanksGone(1, []int{0}, wire.Cause{}, epoch))
	assert.Equal(t, dead(0, 2), b.Expire(b.Deadline()))
	assert.Zero(t, b.Deadline())
}
