package state_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
	"github.com/goprte/goprte/test/sim"
)

func TestEachJobRaisesOneOutcomeOfItsLaunchAndOneEnd(t *testing.T) {
	s := dvm(t, "a", "b")
	failing := s.user.Do(job(sim.Program{Runs: 1, Exit: 3}, 4))
	require.Equal(t, []api.EventType{api.EventLaunchComplete, api.EventJobEnded}, failing.Types())
	require.Equal(t, 3, *failing.Events[1].Exit)

	missing := s.user.Do(job(sim.Program{Missing: true}, 4))
	require.Equal(t, []api.EventType{api.EventFailedToLaunch, api.EventJobEnded}, missing.Types())
	require.Equal(t, "program not found", missing.Events[0].Message)
	s.failed(missing, 127, "not found")
}

func TestJobsRunSideBySideAndTheirHostLimitsEndWithThem(t *testing.T) {
	s := dvm(t, "a", "b")
	narrow := s.user.Do(job(lasting, 1, on("b:1")))
	wide := s.user.Do(job(lasting, 3))
	s.running(narrow)
	s.running(wide)
	s.refused(s.user.Do(job(brief, 1)), api.CodeNoRoom, "slots")
	s.stop(narrow)
	s.stop(wide)
	s.succeeded(s.user.Do(job(brief, 4)), "a", "b")
}

func TestAToolThatGoesTakesItsJobsAlongUnlessTheyAreDetached(t *testing.T) {
	s := dvm(t, "a", "b")
	tool := s.Tool("b", "")
	attached := tool.Do(job(lasting, 1))
	free := tool.Do(job(sim.Program{Lines: 3}, 1, detached))
	tool.Close()
	s.failed(s.user.Do(&wire.Follow{Job: attached.Job}), 143, "the tool that started the job has gone")

	late := s.user.Do(&wire.Follow{Job: free.Job, Output: true})
	require.Equal(t, map[string]int{"a": 3}, late.Lines)
	require.False(t, late.Over)
}

func TestAToolOnANodeOutsideThePoolIsServedLikeAnyOther(t *testing.T) {
	config := state.Config{Nodes: sim.Nodes(2, "idle", "a")}
	config.Nodes[0].Inactive = true
	s := begin(t, sim.Options{Config: config}).formed()
	s.succeeded(s.Tool("head", "").Do(job(brief, 1)), "a")
	s.succeeded(s.Tool("a", "").Do(job(brief, 1)), "a")
	s.refused(s.user.Do(&wire.Heartbeat{}), api.CodeUnsupported, "does not know the request")
}

func TestAStalledReaderSlowsOnlyItsOwnJob(t *testing.T) {
	s := dvm(t, "a")
	reader := s.Tool("head", "")
	reader.Stalled = true
	talker := reader.Do(job(sim.Program{Runs: 1, Lines: 2000}, 1))
	require.Less(t, talker.Lines["a"], 300, "what is unread is bounded")
	s.succeeded(s.user.Do(job(sim.Program{Runs: 1, Lines: 500}, 1)), "a")

	reader.Resume()
	s.Settle()
	s.succeeded(talker, "a")
}

func TestAJoinedJobSharesItsParentsOutputAndFate(t *testing.T) {
	s := dvm(t, "a", "b")
	parent := s.user.Do(job(sim.Program{Runs: 5 * time.Second}, 1))
	asParent := s.Tool("a", parent.Job)
	s.failed(asParent.Do(job(sim.Program{Missing: true}, 1, joined)), 127, "not found")
	s.running(parent) // A spawn that fails is the parent's to deal with.

	asParent.Do(job(sim.Program{Runs: 10 * time.Second, Exit: 4}, 1, joined))
	s.Run(5 * time.Second)
	require.Nil(t, parent.Result, "the parent's result waits for its child")
	s.Run(5 * time.Second)
	s.failed(parent, 4, "exited")
}

func TestARecoverableJobOutlivesANode(t *testing.T) {
	s := dvm(t, "a", "b")
	c := s.user.Do(job(sim.Program{Runs: 5 * time.Second}, 4, func(spec *api.Spec) { spec.Recover = true }))
	s.Crash("b")
	s.Run(5 * time.Second)
	require.Contains(t, c.Types(), api.EventRankFailed)
	s.succeeded(c, "a", "b")
}

func TestTimeoutsSayWhatWasWaitedFor(t *testing.T) {
	s := dvm(t, "a")
	slow := s.user.Do(job(lasting, 2, func(spec *api.Spec) { spec.Timeout, spec.ReportState = 5*time.Second, true }))
	behind := s.user.Do(job(brief, 1, queued, func(spec *api.Spec) { spec.SpawnTimeout = 2 * time.Second }))
	s.Run(5 * time.Second)
	s.failed(behind, 110, "it waited for free resources")
	s.failed(slow, 110, "rank 0: running, not initialized")
}

func TestWithdrawingSparesAJobThatHasItsNodes(t *testing.T) {
	s := dvm(t, "a")
	ahead := s.user.Do(job(sim.Program{Runs: 5 * time.Second}, 2))
	behind := s.user.Do(job(brief, 1, queued))
	s.user.Do(&wire.StopJob{Job: ahead.Job, IfWaiting: true})
	s.user.Do(&wire.StopJob{Job: behind.Job, IfWaiting: true})
	s.failed(behind, 143, "stopped")
	s.Run(5 * time.Second)
	s.succeeded(ahead, "a")
}

func TestTheQueueRunsJobsInOrderAndRefusesWhatCouldNeverFit(t *testing.T) {
	s := dvm(t, "a")
	s.refused(s.user.Do(job(brief, 3, queued)), api.CodeNoRoom, "slots")
	var want []string
	for i := range 20 {
		s.user.Send(job(sim.Program{Runs: 10 * time.Millisecond}, 2, queued))
		want = append(want, fmt.Sprint("dvm@", i+1))
	}
	s.Settle()
	var started []string
	for _, e := range s.events.Events {
		if e.Type == api.EventLaunchComplete {
			started = append(started, e.Job)
		}
	}
	require.Equal(t, want, started)
}

func TestSmallJobsFillGapsButNeverStarveALargeOne(t *testing.T) {
	s := dvm(t, "a", "b")
	s.user.Do(job(sim.Program{Runs: 2500 * time.Millisecond}, 1))
	large := s.user.Send(job(brief, 4, queued))
	var small []*sim.Call
	for i := range 200 {
		program := sim.Program{Runs: time.Second + time.Duration(i%7)*100*time.Millisecond}
		small = append(small, s.user.Send(job(program, 1, queued)))
	}
	s.Settle()
	s.running(small[2])
	s.Run(3 * time.Second)
	s.succeeded(large, "a", "b")
	require.Less(t, slices.IndexFunc(small, func(c *sim.Call) bool { return c.Result == nil }), 12)
}

func TestAQueuedJobFailsOnceItCouldNeverFit(t *testing.T) {
	s := dvm(t, "a", "b")
	s.user.Do(job(lasting, 1))
	large := s.user.Do(job(brief, 4, queued))
	s.Crash("b")
	s.Settle()
	s.failed(large, 1, "node b is down")
}

func TestOnlyTheLatestEndedJobsAreRemembered(t *testing.T) {
	s := begin(t, sim.Options{Config: state.Config{Nodes: sim.Nodes(2, "a")}, Measure: true}).formed()
	for range 1200 {
		s.user.Send(job(brief, 1, queued))
	}
	s.Run(time.Minute)
	require.Len(t, s.Ask(wire.TopicJobs).Jobs, 1000)
	s.refused(s.user.Do(&wire.Follow{Job: "1"}), api.CodeNotFound, "only the last 1000")
	require.Zero(t, s.user.Do(&wire.Follow{Job: "1200"}).Result.Exit)
}

func TestEndingTheDVMAnswersEverything(t *testing.T) {
	s := dvm(t, "a")
	s.Host("slow").Delay = 30 * time.Second
	runs := s.user.Do(job(lasting, 2))
	waits := s.user.Do(job(brief, 1, queued))
	growth := s.user.Do(&wire.Reserve{Claim: api.Claim{Hosts: hosts("slow")}})
	s.Tool("a", "").Do(&wire.Shutdown{})
	require.True(t, s.Ended)
	s.failed(runs, 1, "the DVM was told to end")
	s.failed(waits, 1, "the DVM was told to end")
	s.refused(growth, api.CodeDVMLost, "the DVM was told to end")
}

func TestAChildsFailureIsToldEvenWhenItDoesNotCount(t *testing.T) {
	s := dvm(t, "a")
	parent := s.user.Do(job(sim.Program{Runs: time.Second}, 1, func(spec *api.Spec) { spec.SeparateChildren = true }))
	s.Tool("a", parent.Job).Do(job(sim.Program{Runs: time.Millisecond, Exit: 7}, 1, joined))
	s.Run(2 * time.Second)
	s.succeeded(parent, "a")
	told := func(e api.Event) bool {
		return e.Type == api.EventNote && strings.Contains(e.Message, "ended with status 7")
	}
	require.True(t, slices.ContainsFunc(parent.Events, told), "%+v", parent.Events)
}
