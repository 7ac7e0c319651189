package runner

import (
	"fmt"
	"strings"
	"syscall"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/wire"
)

// reaped deals with the end of a rank's process.
func (j *job) reaped(e exit) (well, restarted bool) {
	r, status := e.rank, e.status
	ignored := status.Signal == 0 && j.Spec.IgnoreExitStatus && !j.Spec.Recover && r.restarts >= j.Spec.MaxRestarts
	unfinalized := j.exchange.RankExited(r.number, status.Code != 0 && !ignored)

	j.mu.Lock()
	if r.status = &status; r.stdin != nil {
		r.stdin.Close()
		r.stdin = nil
	}
	quiet, pid := j.failed || j.stopping, r.process.Pid
	// A SIGKILL from outside is news even then, as it may be what the other ranks
	// failed of. One such report is enough.
	late := quiet && status.Signal == syscall.SIGKILL && !r.excused && !j.halted && !j.toldOfKill
	j.toldOfKill = j.toldOfKill || late
	j.mu.Unlock()
	if status.Code == 0 && !unfinalized {
		return true, false
	}
	if quiet && !late {
		return false, false
	}

	how, what := j.judge(status)
	err := api.Errorf(api.CodeRankFailed, "rank %d on %s (%s, pid %d) %s",
		r.number, j.node.Node, j.Spec.Apps[r.app].Command[0], pid, what).WithStatus(status.Code)
	switch {
	case late:
		j.node.Send(&wire.RankFailed{Job: j.Job, Rank: r.number, How: how, Err: err})
	case r.restarts < j.Spec.MaxRestarts && status.Code != 0:
		r.restarts++
		j.logged(r.number, api.Stderr, fmt.Sprintf("rank %d on %s %s; restart %d of %d\n", r.number, j.node.Node, status, r.restarts, j.Spec.MaxRestarts))
		j.exchange.RankRestarted(r.number)
		return false, j.start(r)
	default:
		j.fail(r.number, how, err)
	}
	return false, false
}

// judge describes the end of a rank that has failed.
func (j *job) judge(status proc.Status) (how wire.Failure, what string) {
	how, what = wire.Exited, status.String()
	switch {
	case status.Signal != 0:
		how = wire.Signalled
	case status.Code == 0:
		what = "exited without calling MPI_Finalize or its like"
		if !j.Spec.Recover {
			how = wire.Fatal
		}
	}
	if suspicion := status.Suspicion(); suspicion != "" {
		what += "; " + suspicion
	}
	return how, what
}

// fail reports a failure, unless one that ends the job has been.
func (j *job) fail(rank int, how wire.Failure, err *api.Error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failed {
		return
	}
	j.failed = how == wire.Fatal || !j.Spec.Recover && (how == wire.Signalled || !j.Spec.IgnoreExitStatus)
	j.node.Send(&wire.RankFailed{Job: j.Job, Rank: rank, How: how, Err: err})
}

func (j *job) aborted(number, status int, message string) {
	j.mu.Lock()
	for _, r := range j.ranks {
		r.excused = r.excused || r.number == number
	}
	j.mu.Unlock()
	text := fmt.Sprintf("rank %d on %s aborted the job with status %d", number, j.node.Node, status)
	if message = strings.TrimSpace(message); message != "" && message != "N/A" {
		text += ": " + message
	}
	j.fail(number, wire.Fatal, api.Errorf(api.CodeRankFailed, "%s", text).WithStatus(status))
}
