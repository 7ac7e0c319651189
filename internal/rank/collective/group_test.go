package collective

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

func some(job string, ranks ...int) wire.Members { return wire.Members{Job: job, Ranks: ranks} }

// construct has every node enter a construct of both jobs, the last with terms, and returns its end.
func construct(b *Board, terms wire.GroupTerms) *wire.Completion {
	var out Effects
	for node, terms := range []wire.GroupTerms{{}, {}, terms} {
		m := fence("a", "b")
		m.Terms = &terms
		out = b.Handle(wire.Vpid(node), m, epoch)
	}
	return out.Sends[len(out.Sends)-1].Msg.(*wire.Completion)
}

func TestAGroupsOrder(t *testing.T) {
	for name, c := range map[string]struct{ order, want []wire.Members }{
		"none":     {nil, []wire.Members{some("a"), some("b")}},
		"by job":   {[]wire.Members{some("b"), some("a")}, []wire.Members{some("b"), some("a")}},
		"in part":  {[]wire.Members{some("b", 1)}, []wire.Members{some("b", 1), some("a"), some("b", 0, 2)}},
		"the rest": {[]wire.Members{some("b", 2), some("b")}, []wire.Members{some("b", 2), some("b", 0, 1), some("a")}},
	} {
		assert.Equal(t, c.want, construct(board(api.Spec{}), wire.GroupTerms{Order: c.order}).Group.Members, name)
	}
}

func TestAGroupCannotHaveThoseWhoDoNotExist(t *testing.T) {
	outcome := func(terms wire.GroupTerms) wire.Outcome { return construct(board(api.Spec{}), terms).Outcome }
	assert.Equal(t, wire.OutcomeInvalid, outcome(wire.GroupTerms{Order: []wire.Members{some("c")}}))
	assert.Equal(t, wire.OutcomeUnreachable, outcome(wire.GroupTerms{Added: []wire.Members{some("c")}}))
	assert.Equal(t, wire.OutcomeInvalid, outcome(wire.GroupTerms{Added: []wire.Members{some("a", 3)}}))
}

func TestOneWhoHasLeftMayExit(t *testing.T) {
	b := board(api.Spec{})
	ofGroup := fence("a")
	ofGroup.Group = 7
	left := &wire.Notification{Code: wire.NotifyGroupLeft, Source: wire.Proc{Job: "a", Rank: 2}, Group: &wire.Group{ID: 7}}
	b.Handle(0, ofGroup, epoch)
	b.Handle(2, left, epoch)
	assert.Zero(t, b.Handle(2, &wire.CleanExits{Job: "a", All: true}, epoch))
	done := sends(&wire.Completion{Key: "k"}, 0, 1)
	assert.Equal(t, done, b.Handle(1, ofGroup, epoch))
	assert.Empty(t, b.Handle(0, ofGroup, epoch).Failures)
	assert.Equal(t, done, b.Handle(1, ofGroup, epoch))
}

func TestABootstrapEndsWithALeadersJob(t *testing.T) {
	b := board(api.Spec{})
	enrol := func(job string, rank, leaders int) Effects {
		from := wire.Proc{Job: job, Rank: rank}
		m := &wire.Enrolment{Name: "g", From: from, Leaders: leaders, Members: []wire.Members{from.Alone()}}
		return b.Handle(wire.Vpid(rank), m, epoch)
	}
	outcome := func(e Effects) wire.Outcome { return e.Sends[0].Msg.(*wire.Summons).Outcome }
	assert.Zero(t, enrol("a", 0, 3))
	assert.Zero(t, enrol("b", 1, 3))
	assert.Equal(t, wire.OutcomeUnreachable, outcome(b.JobEnded(1)))

	assert.Zero(t, enrol("b", 0, 2))
	assert.Equal(t, wire.OutcomeInvalid, outcome(enrol("b", 1, 3)), "the leaders disagree on their number")
	assert.Empty(t, b.bootstraps)
}
