package state_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
	"github.com/goprte/goprte/test/sim"
)

func beside(target *sim.Call, perNode, perRank int, ranks ...int) option {
	return func(s *api.Spec) {
		s.Beside = &api.Colocation{Ranks: []api.JobRanks{{Job: target.Job, Ranks: ranks}}, PerNode: perNode, PerRank: perRank}
	}
}

func debugger(s *api.Spec) { s.Apps[0].Debugger = true }

func mapped(by string) option { return func(s *api.Spec) { s.Apps[0].MapBy = by } }

// ranksOn requires that a job runs, with its ranks on those nodes in turn.
func (s *story) ranksOn(c *sim.Call, want ...string) {
	s.t.Helper()
	s.running(c)
	var got []string
	for _, r := range s.user.Do(&wire.Query{Topic: wire.TopicJob, Name: c.Job}).Facts.Jobs[0].Ranks {
		got = append(got, r.Node)
	}
	require.Equal(s.t, want, got)
}

func TestADebuggersDaemonsTakeNoSlots(t *testing.T) {
	s := dvm(t, "a", "b", "c")
	target := s.user.Do(job(lasting, 3, on("b:2,c:1")))
	s.ranksOn(s.user.Do(job(lasting, 0, debugger, beside(target, 0, 0))), "b", "c")
	s.ranksOn(s.user.Do(job(lasting, 1, debugger, beside(target, 2, 0))), "b", "b", "c", "c")
	s.ranksOn(s.user.Do(job(lasting, 0, debugger, beside(target, 0, 1))), "b", "b", "c")
	s.ranksOn(s.user.Do(job(lasting, 0, debugger, beside(target, 0, 3, 2))), "c", "c", "c")
	s.ranksOn(s.user.Do(job(lasting, 1, debugger, beside(target, 0, 0), mapped("ppr:1:node"))), "b")
	s.ranksOn(s.user.Do(job(lasting, 0, debugger, beside(target, 0, 0), mapped("ppr:1:node"))), "b", "c", "a")
	s.ranksOn(s.user.Do(job(lasting, 2, debugger, on("b:2"))), "b", "b")
	require.Equal(t, 3, s.Ask(wire.TopicStatus).Status.Used)
	s.stop(target)
	s.succeeded(s.user.Do(job(brief, 6)), "a", "b", "c")
	s.refused(s.user.Do(job(brief, 0, debugger, beside(target, 1, 0))), api.CodeNotFound, "is not running")
}

func TestTheControllersHostIsOneSiteThoughItIsInThePoolToo(t *testing.T) {
	config := state.Config{Nodes: sim.Nodes(2, "head", "a")}
	config.Nodes[0].Local = true
	s := begin(t, sim.Options{Config: config}).formed()
	target := s.user.Do(job(lasting, 1, func(spec *api.Spec) { spec.OnController = true }))
	s.ranksOn(s.user.Do(job(lasting, 0, debugger, beside(target, 0, 0), mapped("ppr:1:node"))), "head", "a")
}

func TestDaemonsInTheirTargetsJobAreDealtRoundItsNodes(t *testing.T) {
	s := dvm(t, "a", "b", "c")
	withDaemons := func(spec *api.Spec) {
		daemons := spec.Apps[0]
		daemons.Debugger, daemons.Procs = true, 0
		spec.Apps = []api.App{daemons, spec.Apps[0]}
	}
	both := s.user.Do(job(lasting, 4, withDaemons))
	s.ranksOn(both, "a", "b", "a", "a", "b", "b")
	require.Equal(t, 4, s.Ask(wire.TopicStatus).Status.Used)
	s.stop(both)
	require.Zero(t, s.Ask(wire.TopicStatus).Status.Used)
}

func TestOtherRanksBesideAJobTakeSlotsInItsReservation(t *testing.T) {
	s := dvm(t, "a", "b", "c")
	target := s.user.Do(job(lasting, 2, mapped("node"), in(s.reserve(s.user, api.Claim{Hosts: hosts("b,c")}))))
	s.refused(s.user.Do(job(lasting, 0, beside(target, 2, 0))), api.CodeNoRoom, "slots")
	s.ranksOn(s.user.Do(job(lasting, 0, beside(target, 0, 1))), "b", "c")
	s.refused(s.user.Do(job(brief, 0, beside(target, 1, 1))), api.CodeInvalid, "not both")
	s.refused(s.user.Do(job(brief, 0, beside(target, 1, 0, 2))), api.CodeInvalid, "only the ranks 0 to 1")
	s.refused(s.user.Do(job(brief, 0, beside(target, 1, 0), queued)), api.CodeInvalid, "cannot wait")
	stranger := s.Tool("a", s.user.Do(job(lasting, 1)).Job)
	s.refused(stranger.Do(job(brief, 0, debugger, beside(target, 1, 0))), api.CodeNoPermission, "no permission")
}

func TestTheNthNodeComesWithAllItsSlots(t *testing.T) {
	s := dvm(t, "a", "b", "c")
	s.user.Do(&wire.Drain{Hosts: hosts("a")})
	s.succeeded(s.user.Do(job(brief, 2, on("+n1"))), "b")
	s.refused(s.user.Do(job(brief, 3, on("+n1"))), api.CodeNoRoom, "slots")
	s.refused(s.user.Do(job(brief, 2, on("+n1:1"))), api.CodeNoRoom, "slots")
	activateEmpty := func(spec *api.Spec) { spec.Activate = hosts("+e") }
	s.refused(s.user.Do(job(brief, 1, activateEmpty)), api.CodeInvalid, "use +all or +nK")
	s.refused(s.user.Do(job(brief, 1, on("+n0"))), api.CodeNoRoom, "node a is drained")
}
