package life

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A rig is a job of two ranks, with a clock and a record of what it decided.
type rig struct {
	*Job
	elapsed time.Duration
	record  []string
}

func launch(spec api.Spec) *rig {
	spec.Apps = []api.App{{Command: []string{"app"}, Procs: 2}}
	share := &wire.Share{Node: "n", Runs: []wire.BlockRun{{Count: 2, Block: 2, Stride: 2}}}
	r := &rig{Job: New(&wire.Launch{Spec: &spec}, share)}
	r.apply(RankStarted{0}, RankStarted{1}, Launched{})
	r.record = nil
	return r
}

func (r *rig) apply(events ...Event) {
	for _, event := range events {
		for _, action := range r.Apply(time.Unix(0, 0).Add(r.elapsed), event) {
			text := strings.TrimPrefix(fmt.Sprintf("%T%v", action, action), "life.")
			if send, ok := action.(Send); ok {
				text = strings.TrimPrefix(fmt.Sprintf("%T", send.Message), "*wire.")
			}
			r.record = append(r.record, fmt.Sprint(r.elapsed, " ", text))
		}
	}
}

// wait lets a minute pass.
func (r *rig) wait(flow Flow) {
	end := r.elapsed + time.Minute
	for due := r.Deadline(); !due.IsZero() && due.Sub(time.Unix(0, 0)) < end; due = r.Deadline() {
		r.elapsed = due.Sub(time.Unix(0, 0))
		r.apply(Tick{flow})
	}
}

func exited(rank, status int) Event {
	return RankExited{Rank: rank, Exit: Exit{Status: status, Signalled: status > api.StatusSignalBase}}
}

func TestEveryWaitOfAStoppedJobHasABound(t *testing.T) {
	r := launch(api.Spec{})
	r.apply(Stop{Grace: 3 * time.Second})
	r.wait(Flow{})
	require.Equal(t, []string{
		"0s Terminate{true}", "250ms TerminateFilters{false}", "250ms Terminate{false}", "2s TerminateFilters{true}",
		"3s Kill{false false}", "3.5s Kill{true false}", "13.5s Warning", "13.5s Flush{}", "13.6s Vacated",
		"14.5s Discard{false}", "14.5s Done", "14.5s End{}",
	}, r.record)
}

func TestLeftoversGetTheGraceAndMoreForASlowReader(t *testing.T) {
	r := launch(api.Spec{})
	r.apply(exited(0, 0), exited(1, 0))
	r.wait(Flow{Stalled: true})
	require.Equal(t, []string{"0s Drain{}"}, r.record)
	r.wait(Flow{})
	require.Equal(t, "1m0s Kill{false true}", r.record[1])
}

func TestOnlyAHurryDropsOutputForAStalledReader(t *testing.T) {
	r := launch(api.Spec{})
	r.apply(exited(0, 0), exited(1, 3), Emptied{}, Stop{Grace: time.Second})
	r.wait(Flow{Stalled: true})
	require.Equal(t, flushing, r.phase)
	r.apply(Stop{Grace: time.Second, Hurry: true})
	r.wait(Flow{Stalled: true})
	require.Contains(t, r.record, "1m0s Discard{true}")
}

func TestAfterAFailureOnlyALikelierCauseIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		events  []Event
		reports int
	}{
		"a crash after an abort":  {[]Event{RankAborted{Rank: 0, Status: 14}, exited(1, 139)}, 2},
		"an abort after a crash":  {[]Event{exited(1, 139), RankAborted{Rank: 0, Status: 14}}, 1},
		"the aborter's own death": {[]Event{RankAborted{Rank: 0, Status: 14}, exited(0, 137)}, 1},
		"a death that we caused":  {[]Event{exited(0, 3), Stop{Grace: time.Second}, RankExcused{1}, exited(1, 143)}, 1},
	} {
		r := launch(api.Spec{})
		r.apply(c.events...)
		require.Equal(t, c.reports, strings.Count(strings.Join(r.record, " "), "RankFailed"), name)
	}
}

func TestAJobThatItsDaemonCutShortIsNeverDone(t *testing.T) {
	r := launch(api.Spec{})
	r.apply(Abandon{}, exited(0, 0), exited(1, 0), Emptied{}, Flushed{})
	require.Contains(t, r.record, "0s End{}")
	require.NotContains(t, r.record, "0s Done")
}

func TestARestartThatFailsEndsTheRank(t *testing.T) {
	r := launch(api.Spec{MaxRestarts: 1})
	r.apply(exited(0, 0), exited(1, 3))
	require.Equal(t, running, r.phase)
	r.apply(CannotStart{Rank: 1, Err: api.Errorf(api.CodeCannotStart, "gone")})
	require.Equal(t, draining, r.phase)
}
