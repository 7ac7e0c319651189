package state_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
	"github.com/goprte/goprte/test/sim"
)

func (s *story) reserve(by *sim.Tool, claim api.Claim) *api.Reservation {
	s.t.Helper()
	c := by.Do(&wire.Reserve{Claim: claim})
	require.NotNil(s.t, c.Reservation, "%v", c.Err)
	return c.Reservation
}

func (s *story) reservations() []api.Reservation { return s.Ask(wire.TopicReservations).Reservations }

func TestAJobSeesExactlyTheUnionOfWhatItTargets(t *testing.T) {
	s := dvm(t, "a", "b", "c")
	first := s.reserve(s.user, api.Claim{Hosts: hosts("b"), Label: "mine"})
	second := s.reserve(s.user, api.Claim{Nodes: 1})
	require.NoError(t, uuid.Validate(first.ID))
	require.Equal(t, []string{"c"}, second.Nodes)

	s.succeeded(s.user.Do(job(brief, 0)), "a")
	s.succeeded(s.user.Do(job(brief, 0, in(first, second))), "b", "c")
	for _, target := range []api.Target{{ID: first.ID}, {Number: first.Number}, {Label: "mine"}} {
		withPool := func(spec *api.Spec) { spec.Targets = []api.Target{target, {Default: true}} }
		s.succeeded(s.user.Do(job(brief, 0, withPool)), "a", "b")
	}
	s.refused(s.user.Do(job(brief, 1, on("b"))), api.CodeNoPermission, "is in reservation "+first.ID)
	s.refused(s.user.Do(&wire.Reserve{Claim: api.Claim{Hosts: hosts("b")}}), api.CodeNoRoom, "is in reservation")
	s.refused(s.user.Do(&wire.Reserve{Claim: api.Claim{Nodes: 2}}), api.CodeNoRoom, "the default pool has 1")
}

func TestOwnersAreTheRequesterAndTheJobsSpawnedIn(t *testing.T) {
	s := dvm(t, "a", "b", "c", "d")
	parent := s.user.Do(job(lasting, 1))
	outsider := s.user.Do(job(lasting, 1))
	asParent := s.Tool("a", parent.Job)
	given := s.reserve(asParent, api.Claim{Hosts: hosts("b")})
	kept := s.reserve(asParent, api.Claim{Hosts: hosts("c")})

	child := asParent.Do(job(lasting, 1, in(given)))
	require.Equal(t, []string{parent.Job, child.Job}, s.reservations()[0].Owners)
	asChild := s.Tool("b", child.Job)
	s.succeeded(asChild.Do(job(brief, 1, in(given))), "b")
	s.succeeded(asChild.Do(job(brief, 1)), "b") // With no target it stays where it is.
	extended := asChild.Do(&wire.Extend{Target: api.Target{ID: given.ID}, Claim: api.Claim{Nodes: 1}})
	require.Equal(t, []string{"b", "d"}, extended.Reservation.Nodes)

	s.refused(asChild.Do(job(brief, 1, in(kept))), api.CodeNoPermission, "no permission")
	s.refused(s.Tool("a", outsider.Job).Do(job(brief, 1, in(given))), api.CodeNoPermission, "no permission")
	release := &wire.Release{Target: api.Target{ID: given.ID}}
	s.refused(s.Tool("a", outsider.Job).Do(release), api.CodeNoPermission, "no permission")
	s.succeeded(s.Tool("d", "").Do(job(brief, 1, in(kept))), "c") // Any tool of the user's may.
}

func TestARefusedRequestLeavesNoTrace(t *testing.T) {
	s := dvm(t, "a", "b")
	r := s.reserve(s.user, api.Claim{Hosts: hosts("b")})
	before := s.reservations()
	events := len(s.events.Events)

	s.refused(s.user.Do(job(brief, 1, in(r, &api.Reservation{ID: "nosuch"}), adding("z"))), api.CodeNotFound, "not found")
	s.refused(s.user.Do(job(brief, 3, in(r))), api.CodeNoRoom, "slots")
	s.refused(s.user.Do(job(brief, 1, in(&api.Reservation{}))), api.CodeNotFound, "not found")

	require.Equal(t, before, s.reservations())
	require.Len(t, s.events.Events, events)
	require.Empty(t, s.Ask(wire.TopicJobs).Jobs)
	require.Zero(t, s.Host("z").Starts)
	require.Equal(t, "dvm@1", s.user.Do(job(brief, 1)).Job, "no name was spent")
}

func TestOnlyAToolMayNameAnotherOwner(t *testing.T) {
	s := dvm(t, "a", "b", "c")
	one := s.user.Do(job(lasting, 1))
	two := s.user.Do(job(lasting, 1))
	forTwo := &wire.Reserve{Claim: api.Claim{Nodes: 1, Owner: two.Job}}
	s.refused(s.Tool("a", one.Job).Do(forTwo), api.CodeNoPermission, "another owner")
	s.refused(s.user.Do(&wire.Reserve{Claim: api.Claim{Nodes: 1, Owner: "dvm@9"}}), api.CodeNotFound, "not running")
	require.Equal(t, []string{two.Job}, s.reserve(s.user, api.Claim{Nodes: 1, Owner: two.Job}).Owners)
}

func TestSharePutsNewNodesInTheDefaultPool(t *testing.T) {
	s := dvm(t, "a")
	r := s.reserve(s.user, api.Claim{Hosts: hosts("new:2"), Share: true})
	s.succeeded(s.user.Do(job(brief, 0)), "a", "new")
	s.user.Do(&wire.Release{Target: api.Target{ID: r.ID}})
	s.nodes("a up 1")
}

func TestInheritanceSaysWhatHappensWhenTheOwnerEnds(t *testing.T) {
	for _, c := range []struct {
		inherit          api.Inherit
		awaitsDescendant bool
		after            []string
	}{
		{api.InheritDefault, false, []string{"a up 1", "new up 2"}},
		{api.InheritNone, false, []string{"a up 1"}},
		{api.InheritChildDefault, true, []string{"a up 1", "new up 2"}},
		{api.InheritChild, true, []string{"a up 1"}},
	} {
		t.Run(string(c.inherit), func(t *testing.T) {
			s := dvm(t, "a")
			owner := s.user.Do(job(lasting, 1))
			asOwner := s.Tool("a", owner.Job)
			r := s.reserve(asOwner, api.Claim{Hosts: hosts("new:2"), Inherit: c.inherit})
			child := asOwner.Do(job(lasting, 1, in(r), detached))
			grandchild := s.Tool("new", child.Job).Do(job(lasting, 1, detached))

			s.stop(owner)
			s.stop(child)
			require.Equal(t, c.awaitsDescendant, len(s.reservations()) == 1)
			require.Equal(t, c.inherit == api.InheritNone, s.user.Do(&wire.Follow{Job: grandchild.Job}).Over)
			s.stop(grandchild)
			require.Empty(t, s.reservations())
			s.nodes(c.after...)
		})
	}
}

func TestAToolsReservationEndsWithItUnlessKept(t *testing.T) {
	s := dvm(t, "a", "b")
	tool := s.Tool("a", "")
	s.reserve(tool, api.Claim{Nodes: 1})
	kept := s.reserve(tool, api.Claim{Nodes: 1, Keep: true})
	tool.Close()
	s.Settle()
	require.Equal(t, []api.Reservation{*kept}, s.reservations())
}

func TestReleasingRemovesBroughtNodesAndReturnsTheOthers(t *testing.T) {
	s := dvm(t, "a", "old")
	r := s.reserve(s.user, api.Claim{Hosts: hosts("old,new")})
	stays := s.user.Do(job(lasting, 1, in(r), on("old")))
	goes := s.user.Do(job(lasting, 1, in(r), on("new")))
	waits := s.user.Do(job(brief, 3, in(r), queued))

	require.True(t, s.user.Do(&wire.Release{Target: api.Target{ID: r.ID}}).Over)
	s.running(stays)
	s.failed(goes, 1, "node new left the DVM when reservation "+r.ID+" was released")
	s.failed(waits, 1, "has ended")
	s.succeeded(s.user.Do(job(brief, 0)), "a", "old")
}

func TestAReservationWhoseGrowthFailsKeepsNothing(t *testing.T) {
	s := dvm(t, "a")
	s.Host("bad").Refusal = "no route to host"
	s.refused(s.user.Do(&wire.Reserve{Claim: api.Claim{Hosts: hosts("a,bad")}}), api.CodeCannotStart, "bad")
	require.Empty(t, s.reservations())
	s.succeeded(s.user.Do(job(brief, 1)), "a")
}

func TestAReservationExpiresAfterAWarningUnlessExtended(t *testing.T) {
	s := dvm(t, "a")
	r := s.reserve(s.user, api.Claim{Nodes: 1, Time: time.Minute, Warn: 10 * time.Second})
	s.user.Do(&wire.Extend{Target: api.Target{ID: r.ID}, Claim: api.Claim{Time: time.Minute}})
	s.Run(105 * time.Second)
	require.Equal(t, []api.EventType{api.EventReserved}, s.events.Types())
	s.Run(5 * time.Second)
	require.Equal(t, []api.EventType{api.EventReserved, api.EventReservationWarning}, s.events.Types())
	require.Len(t, s.reservations(), 1)
	s.Run(10 * time.Second)
	require.Empty(t, s.reservations())
}

func TestNodesFromTheResourceManagerGoBackOnRelease(t *testing.T) {
	config := state.Config{Nodes: sim.Nodes(2, "a"), Closed: true, CanAcquire: true}
	s := begin(t, sim.Options{Config: config, Callback: true}).formed()
	r := s.reserve(s.user, api.Claim{Nodes: 2})
	require.Equal(t, []string{"a", "more1-0"}, r.Nodes)
	require.Equal(t, "job1", s.Plans[1].Targets[0].Allocation)
	s.user.Do(&wire.Release{Target: api.Target{ID: r.ID}})
	require.Equal(t, []string{"more1-0"}, s.Released)
	s.nodes("a up 1")
}

func TestAReservationReleasedWhileItGrowsTakesNoOthersNodeAlong(t *testing.T) {
	s := dvm(t, "a")
	s.Host("slow").Delay = 10 * time.Second
	first := s.user.Do(&wire.Reserve{Claim: api.Claim{Hosts: hosts("a,slow")}})
	s.user.Do(&wire.Release{Target: api.Target{Number: 1}})
	second := s.reserve(s.user, api.Claim{Hosts: hosts("a")})
	s.Run(10 * time.Second)
	s.refused(first, api.CodeNotFound, "ended while its nodes were starting")
	require.Equal(t, second.ID, s.node("a").Reservation)
	s.nodes("a up 1")
}
