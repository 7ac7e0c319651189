package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/state"
	"github.com/goprte/goprte/test/sim"
)

func twoNodes() state.Config { return state.Config{Nodes: sim.Nodes(2, "a", "b")} }

// chain is head, a, b and c, each the parent of the next.
func chain() state.Config { return state.Config{Nodes: sim.Nodes(2, "a", "b", "c"), Radix: 1} }

func TestASecondLaunchStartsExactlyOneDaemonUnderAFreshVpid(t *testing.T) {
	underBothLaunchers(t, twoNodes, func(s *story) {
		s.succeeded(s.user.Do(job(brief, 5, adding("c"))), "a", "b", "c")
		require.Len(s.t, s.Plans, 2)
		require.Equal(s.t, []plm.Target{{Node: "c", Vpid: 3}}, s.Plans[1].Targets)
		require.NotEqual(s.t, s.Plans[0].ID, s.Plans[1].ID)
	})
}

func TestAJobThatAddsNoNodePlansNoDaemon(t *testing.T) {
	s := dvm(t, "a", "b")
	s.succeeded(s.user.Do(job(brief, 1)), "a")
	s.succeeded(s.user.Do(job(brief, 1, adding("b"))), "a")
	require.Len(t, s.Plans, 1)
	require.Equal(t, 2, s.node("b").Slots, "a bare name leaves a known node's slots alone")
}

func TestAddHostSetsAndAdjustsSlots(t *testing.T) {
	s := dvm(t, "a")
	for _, step := range []struct {
		list  string
		slots int
	}{{"a:+3", 5}, {"a:-1", 4}, {"a:2", 2}} {
		s.changed(s.user.Do(grow(step.list)), api.EventDVMReady)
		require.Equal(t, step.slots, s.node("a").Slots, step.list)
	}
	s.refused(s.user.Do(grow("a:-2")), api.CodeInvalid, "cannot lose 2")
	s.refused(s.user.Do(grow("z:+1")), api.CodeNotFound, "no slots to adjust")
}

func TestABareNameKeepsTheCountOfANodeThatCameMeanwhile(t *testing.T) {
	s := dvm(t, "a")
	s.Host("slow").Delay = 10 * time.Second
	s.user.Do(grow("slow"))
	late := s.user.Do(grow("slow,b"))
	s.changed(s.user.Do(grow("b:4")), api.EventDVMReady)
	s.Run(time.Minute)
	s.changed(late, api.EventDVMReady)
	require.Equal(t, 4, s.node("b").Slots)
}

func TestANodeThatLeftReturnsUnderANewVpid(t *testing.T) {
	underBothLaunchers(t, twoNodes, func(s *story) {
		s.changed(s.user.Do(&wire.Shrink{Hosts: hosts("a")}), api.EventDVMReady)
		s.nodes("a inactive", "b up 2")
		require.False(s.t, s.Host("a").Running())
		s.changed(s.user.Do(grow("a")), api.EventDVMReady)
		s.nodes("a up 3", "b up 2")
	})
}

func TestAJobThatComesDuringAGrowthWaitsOnlyIfItMust(t *testing.T) {
	s := dvm(t, "a")
	s.Host("slow").Delay = 10 * time.Second
	growth := s.user.Do(grow("quick:2,slow:2"))
	require.True(t, growth.Answered && !growth.Over, "the growth is accepted at once")

	s.succeeded(s.user.Do(job(brief, 0)), "a") // quick has reported, but is not wired in.
	large := s.user.Do(job(brief, 6))
	s.waiting(large)

	s.Run(10 * time.Second)
	s.changed(growth, api.EventDVMReady)
	s.succeeded(large, "a", "quick", "slow")
}

func TestAGrowthThatLosesOneDaemonIsRolledBackWhole(t *testing.T) {
	underBothLaunchers(t, twoNodes, func(s *story) {
		bystander := s.user.Do(job(lasting, 1))
		s.Host("bad").Refusal = "no route to host"
		s.Host("bad").Delay = 500 * time.Millisecond

		own := s.user.Do(job(brief, 1, adding("good,bad,a:+2")))
		s.failed(own, 1, "cannot start a daemon on bad: no route to host")
		require.Contains(s.t, own.Types(), api.EventFailedToLaunch)
		s.nodes("a up 1", "b up 2")
		require.Equal(s.t, 2, s.node("a").Slots)
		require.Equal(s.t, 1, s.Host("good").Starts)
		require.False(s.t, s.Host("good").Running())
		s.running(bystander)
	})
}

func TestAGrowthIsRolledBackWhenADaemonThatHadReportedDies(t *testing.T) {
	s := dvm(t, "a")
	s.Host("slow").Delay = 5 * time.Second
	growth := s.user.Do(grow("early,slow"))
	s.Crash("early")
	s.Run(10 * time.Second)
	s.changed(growth, api.EventDVMChangeFailed)
	require.Contains(t, growth.Events[0].Message, "early")
	s.nodes("a up 1")
}

func TestAGrowthIsBoundedInTime(t *testing.T) {
	s := dvm(t, "a")
	s.Host("never").Delay = time.Hour
	growth := s.user.Do(grow("never"))
	s.Run(time.Minute)
	s.changed(growth, api.EventDVMChangeFailed)
	require.Contains(t, growth.Events[0].Message, "never: its daemon did not report within 1m0s")
}

func TestOverlappingChangesAreAccountedApart(t *testing.T) {
	s := dvm(t, "a")
	s.Host("bad").Refusal = "no route to host"
	s.Host("bad").Delay = 3 * time.Second
	doomed := s.user.Do(grow("both,bad"))
	separate := s.user.Do(grow("other"))
	s.changed(separate, api.EventDVMReady)

	sharing := s.user.Do(grow("both"))
	s.Run(5 * time.Second)
	s.changed(doomed, api.EventDVMChangeFailed)
	s.changed(sharing, api.EventDVMReady)
	s.nodes("a up 1", "other up 4", "both up 5")
}

func TestShrinkingEndsTheJobsThereAndHandsChildrenToAnAncestor(t *testing.T) {
	underBothLaunchers(t, chain, func(s *story) {
		there := s.user.Do(job(lasting, 1, on("b")))
		below := s.user.Do(job(lasting, 1, on("c")))
		s.changed(s.user.Do(&wire.Shrink{Hosts: hosts("b")}), api.EventDVMReady)
		s.failed(there, 1, "node b was removed from the DVM")
		s.running(below)
		require.Equal(s.t, s.node("a").Vpid, s.node("c").Parent)
		s.succeeded(s.user.Do(job(brief, 1, on("c"))), "c")
	})
}

func TestADeadDaemonFailsOnlyTheJobsWithRanksThere(t *testing.T) {
	underBothLaunchers(t, twoNodes, func(s *story) {
		across := s.user.Do(job(lasting, 2, on("a,b")))
		beside := s.user.Do(job(lasting, 1, on("a")))
		s.Crash("b")
		s.Settle()
		s.failed(across, 1, "lost node b, which ran rank 1")
		s.running(beside)
		s.nodes("a up 1", "b down")
		s.refused(s.user.Do(job(brief, 1, on("b"))), api.CodeNoRoom, "node b is down")

		s.changed(s.user.Do(grow("b")), api.EventDVMReady)
		s.nodes("a up 1", "b up 3")
	})
}

func TestTheChildrenOfALostDaemonLoseNoOutput(t *testing.T) {
	for name, lose := range map[string]func(*sim.World, string){"crash": (*sim.World).Crash, "cut": (*sim.World).Cut} {
		t.Run(name, func(t *testing.T) {
			underBothLaunchers(t, chain, func(s *story) {
				talker := s.user.Send(job(sim.Program{Runs: time.Millisecond, Lines: 900}, 1, on("c")))
				for talker.Lines["c"] == 0 {
					s.Run(100 * time.Microsecond)
				}
				require.Less(s.t, talker.Lines["c"], 900)
				lose(s.World, "a")
				s.Run(2 * sim.LinkTimeout)
				s.succeeded(talker, "c")
				require.Equal(s.t, 900, talker.Lines["c"])
				s.nodes("a down", "b up 2", "c up 3")
			})
		})
	}
}

func TestAnInnerDaemonHandsBackALaunchThatItCannotDo(t *testing.T) {
	s := begin(t, sim.Options{Config: chain()})
	s.Host("b").Shy = true
	s.formed().nodes("a up 1", "b up 2", "c up 3")
	require.Zero(t, *s.node("b").Parent)
}

func TestADVMThatCannotFormEndsAndNamesTheHost(t *testing.T) {
	s := begin(t, sim.Options{Config: twoNodes()})
	s.Host("b").Refusal = "host key verification failed"
	s.Settle()
	require.True(t, s.Ended)
	require.EqualError(t, s.Failure, "cannot start a daemon on b: host key verification failed")
	require.False(t, s.Host("a").Running())
}

func TestActivateStartsTheAllocationsOtherNodesAndAddHostIsRefused(t *testing.T) {
	config := state.Config{Nodes: sim.Nodes(2, "a", "b", "c"), Closed: true}
	config.Nodes[0].Inactive, config.Nodes[1].Inactive = true, true
	s := begin(t, sim.Options{Config: config, Callback: true}).formed()
	s.nodes("a inactive", "b inactive", "c up 1")
	s.refused(s.user.Do(job(brief, 1, on("a"))), api.CodeNoRoom, "--activate a")
	s.refused(s.user.Do(grow("z")), api.CodeNoPermission, "outside the allocation")
	s.refused(s.user.Do(grow("c:+1")), api.CodeNoPermission, "only it can give more")

	s.changed(s.user.Do(&wire.Grow{Change: api.Change{Activate: hosts("+n1")}}), api.EventDVMReady)
	s.changed(s.user.Do(&wire.Grow{Change: api.Change{Activate: hosts("+all")}}), api.EventDVMReady)
	s.nodes("a up 3", "b up 2", "c up 1")
}

func TestADaemonIsKnownByItsNameThenItsIndexOrElseRefused(t *testing.T) {
	s := begin(t, sim.Options{Config: twoNodes(), Callback: true})
	s.Host("a").Delay, s.Host("b").Delay = 30*time.Second, 30*time.Second
	s.Settle()
	launch := s.Plans[0].ID

	s.Dial("b", wire.Join{Launch: launch, Node: "b.cluster", Index: 0}) // The name outranks the index.
	s.Settle()
	s.Dial("twin", wire.Join{Launch: launch, Node: "b", Index: -1})
	s.Dial("stray", wire.Join{Launch: launch, Node: "stray", Index: -1})
	s.Dial("stale", wire.Join{Launch: launch + 7, Node: "a", Index: 0})
	s.Settle()
	for _, host := range []string{"twin", "stray", "stale"} {
		require.False(t, s.Host(host).Running(), host)
	}
	require.Contains(t, s.Log, `refused a daemon on "b": vpid 2 is held by a live daemon`)

	s.Dial("a", wire.Join{Launch: launch, Node: "nid0001", Index: 0})
	s.Settle()
	s.nodes("a up 1", "b up 2")
}

func TestANodeGivenUpForDeadCannotComeBackAndAct(t *testing.T) {
	s := begin(t, sim.Options{Config: twoNodes(), Callback: true}).formed()
	s.Cut("b")
	s.Run(sim.LinkTimeout)
	s.Mend("b")
	s.Dial("b", wire.Join{Identity: wire.Identity{Vpid: 2, Incarnation: 2}, Node: "b"})
	s.Settle()
	require.False(t, s.Host("b").Running())
	s.nodes("a up 1", "b down")
}

func TestADrainedNodeFinishesItsJobsAndTakesNoMore(t *testing.T) {
	s := dvm(t, "a", "b")
	old := s.user.Do(job(lasting, 1))
	s.user.Do(&wire.Drain{Hosts: hosts("a"), Reason: "bad fan"})
	s.running(old)
	s.succeeded(s.user.Do(job(brief, 0)), "b")
	s.refused(s.user.Do(job(brief, 3)), api.CodeNoRoom, "node a is drained: bad fan")

	patient := s.user.Do(job(brief, 3, queued))
	s.waiting(patient)
	s.user.Do(&wire.Drain{Hosts: hosts("a"), Undo: true})
	s.succeeded(patient, "a", "b")
}
