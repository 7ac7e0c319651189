package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
	"github.com/goprte/goprte/test/sim"
)

func task(s *api.Spec)          { s.Queue, s.Task = true, true }
func retries(n int) option      { return func(s *api.Spec) { s.Retries = n } }
func priority(n int) option     { return func(s *api.Spec) { s.Queue, s.Priority = true, n } }
func memory(bytes int64) option { return func(s *api.Spec) { s.MemPerRank = bytes } }

func after(c *sim.Call) option {
	return func(s *api.Spec) { s.Queue, s.After = true, append(s.After, c.Job) }
}

var aMinute = sim.Program{Runs: time.Minute}

func TestASickNodeFailsNoTaskAndIsDrained(t *testing.T) {
	s := dvm(t, "a", "b")
	s.Host("a").Sick = true
	var tasks []*sim.Call
	for range 20 {
		tasks = append(tasks, s.user.Send(job(sim.Program{Runs: time.Second}, 1, task, retries(1))))
	}
	s.Run(time.Minute)
	for _, c := range tasks {
		s.succeeded(c, "b")
	}
	require.Equal(t, "a", tasks[0].Result.Earlier[0].Node)
	require.Equal(t, api.NodeDrained, s.node("a").State)
	require.Contains(t, s.node("a").Reason, "3 tasks in a row failed on it")
}

func TestTasksThatFailEverywhereDrainNothing(t *testing.T) {
	s := dvm(t, "a", "b")
	for range 10 {
		c := s.user.Do(job(sim.Program{Runs: 1, Exit: 3}, 1, task, retries(2)))
		s.failed(c, 3, "rank 0")
		require.Equal(t, 3, c.Result.Attempts)
	}
	s.nodes("a up 1", "b up 2")
}

func TestATaskWaitsForALostNodeForABoundedTime(t *testing.T) {
	s := dvm(t, "a", "b")
	s.Crash("b")
	s.Settle()
	patient := s.user.Do(job(brief, 4, task, retries(1)))
	s.waiting(patient)
	require.Contains(t, patient.Events[0].Message, "node b to come back, for up to 30s")
	s.user.Do(grow("b"))
	s.succeeded(patient, "a", "b")
	require.Equal(t, 1, patient.Result.Attempts)

	s.Crash("b")
	s.Settle()
	hopeless := s.user.Do(job(brief, 4, task, retries(1)))
	s.Run(30 * time.Second)
	s.failed(hopeless, 1, "node b is down")
}

func TestAJobRunsAgainOnItsGoodNodesAndASpareAheadOfTheQueue(t *testing.T) {
	s := dvm(t, "a", "b", "c", "spare")
	long := s.user.Do(job(aMinute, 6, retries(1)))
	behind := s.user.Do(job(aMinute, 4, queued))
	s.Crash("b")
	s.Run(time.Minute + time.Second)
	s.succeeded(long, "a", "spare", "c")
	require.NotEqual(t, long.Job, long.Result.Job)
	require.Contains(t, long.Result.Earlier[0].Error, "lost node b")
	s.running(behind)
}

func TestASpareAmongTheNamedHostsTakesTheLostOnesRanks(t *testing.T) {
	s := dvm(t, "a", "b", "c", "spare")
	long := s.user.Do(job(aMinute, 6, retries(1), on("a:2,b:2,c:2,spare:2")))
	s.Crash("b")
	s.Run(time.Minute + time.Second)
	s.succeeded(long, "a", "spare", "c")
}

func TestUnderRejoinARetryWaitsForItsNode(t *testing.T) {
	config := func() state.Config { return state.Config{Nodes: sim.Nodes(2, "a", "b"), Rejoin: time.Minute} }
	underBothLaunchers(t, config, func(s *story) {
		long := s.user.Do(job(aMinute, 4, retries(1)))
		s.Host("b").Refusal = "connection refused"
		s.Crash("b")
		s.Run(30 * time.Second)
		s.Host("b").Refusal = ""
		s.Run(2 * time.Minute)
		s.succeeded(long, "a", "b")
	})
}

func TestWithoutASpareTheStatusIsThatOfTheAttempt(t *testing.T) {
	s := dvm(t, "a", "b")
	long := s.user.Do(job(aMinute, 4, retries(3)))
	s.Crash("b")
	s.Settle()
	s.failed(long, 1, "lost node b")
	s.failed(long, 1, "it was not run again")
}

func TestAJobThatItsUserStopsIsNotRetried(t *testing.T) {
	s := dvm(t, "a")
	stopped := s.user.Do(job(lasting, 1, retries(3)))
	s.stop(stopped)
	s.failed(stopped, 143, "on request")
	signalled := s.user.Do(job(lasting, 1, task, retries(3)))
	s.user.Do(&wire.SignalJob{Job: signalled.Job, Signal: 9})
	s.failed(signalled, 137, "rank 0")
}

func TestAJobRunsAfterTheLastAttemptOfThoseThatItNames(t *testing.T) {
	s := dvm(t, "a")
	first := s.user.Do(job(sim.Program{Runs: time.Minute, Exit: 3, Fails: 1}, 1, retries(1)))
	second := s.user.Do(job(sim.Program{Runs: 1, Exit: 4}, 1, after(first)))
	third := s.user.Do(job(brief, 1, after(first), after(second)))
	s.Run(time.Minute)
	s.waiting(second)
	late := s.user.Do(job(brief, 1, after(first))) // It names an attempt that has failed.
	s.Run(time.Minute)
	s.succeeded(late, "a")
	s.failed(second, 4, "rank 0")
	s.failed(third, 1, "it comes after job "+second.Job)
}

func TestNoJobComesAfterAMerePartOfAnother(t *testing.T) {
	s := dvm(t, "a")
	parent := s.user.Do(job(lasting, 1))
	child := s.Tool("a", parent.Job).Do(job(sim.Program{Missing: true}, 1, joined))
	s.failed(child, 127, "not found")
	s.refused(s.user.Do(job(brief, 1, after(child))), api.CodeInvalid, "is part of job "+parent.Job)
}

func TestAHigherPriorityStartsFirst(t *testing.T) {
	s := dvm(t, "a")
	blocker := s.user.Do(job(lasting, 2))
	low, high := s.user.Do(job(lasting, 1, priority(0))), s.user.Do(job(lasting, 2, priority(5)))
	s.stop(blocker)
	s.running(high)
	s.waiting(low)
}

func TestMemoryIsCountedAsSlotsAre(t *testing.T) {
	s := dvm(t, "a", "b")
	s.succeeded(s.user.Do(job(brief, 2, memory(3<<30))), "a", "b")
	s.refused(s.user.Do(job(brief, 1, queued, memory(5<<30))), api.CodeNoRoom, "node a has 4096 MiB of memory")
	holder := s.user.Do(job(lasting, 2, memory(3<<30)))
	next := s.user.Do(job(brief, 1, queued, memory(2<<30)))
	s.waiting(next)
	s.stop(holder)
	s.succeeded(next, "a")
}
