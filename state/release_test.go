package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/test/sim"
)

func TestReleasingSomeNodesKeepsTheRest(t *testing.T) {
	s := dvm(t, "a", "b")
	r := s.reserve(s.user, api.Claim{Hosts: hosts("b,c,d")})
	outsider := s.Tool("a", s.user.Do(job(lasting, 1)).Job)
	s.refused(outsider.Do(&wire.ReleaseNodes{Hosts: hosts("c")}), api.CodeNoPermission, "no permission")
	s.refused(s.user.Do(&wire.ReleaseNodes{Target: api.Target{ID: r.ID}, Hosts: hosts("c,a")}),
		api.CodeNotFound, "node a is not in reservation")
	s.refused(s.user.Do(&wire.ReleaseNodes{Target: api.Target{ID: r.ID}, Nodes: 4}), api.CodeInvalid, "has 3")

	require.Nil(t, s.Tool("head", "").Do(&wire.ReleaseNodes{Hosts: hosts("b,c")}).Err)
	require.Equal(t, []string{"d"}, s.reservations()[0].Nodes)
	s.nodes("a up 1", "b up 2", "d up 4")

	require.Nil(t, s.user.Do(&wire.ReleaseNodes{Target: api.Target{ID: r.ID}, Nodes: 1}).Err)
	require.Empty(t, s.reservations())
	s.nodes("a up 1", "b up 2")
}

func TestANumberOfNodesIsReleasedOnlyFromWhatThePoolGrewBy(t *testing.T) {
	s := dvm(t, "a")
	s.changed(s.user.Do(grow("b,c")), api.EventDVMReady)
	busy := s.user.Do(job(lasting, 1, on("c")))
	s.refused(s.user.Do(&wire.ReleaseNodes{Nodes: 3}), api.CodeInvalid, "has grown by 2")
	require.Nil(t, s.user.Do(&wire.ReleaseNodes{Nodes: 1}).Err)
	s.nodes("a up 1", "c up 3")
	s.running(busy)
}

func TestAJobThatOutlivesACrashOutlivesAShrink(t *testing.T) {
	for name, program := range map[string]sim.Program{
		"alone": {Runs: 5 * time.Second}, "in fences": {Runs: 5 * time.Second, Fences: 3},
		"deaf to SIGTERM": {Runs: 5 * time.Second, Fences: 3, Stubborn: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := dvm(t, "a", "b")
			survivor := s.user.Do(job(program, 2, mapped("node"), func(spec *api.Spec) { spec.Recover = true }))
			plain := s.user.Do(job(program, 2, mapped("node")))
			shrink := s.user.Do(&wire.Shrink{Hosts: hosts("b")})
			s.Run(time.Minute)
			s.changed(shrink, api.EventDVMReady)
			require.Contains(t, survivor.Types(), api.EventRankFailed)
			s.succeeded(survivor, "a", "b")
			require.ErrorContains(t, plain.Result.Err, "node b was removed from the DVM")
		})
	}
}
