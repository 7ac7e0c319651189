package life

import (
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// reports is what the controller has been told of the job's failures.
type reports struct {
	// failed is set once a failure that ends the job has been reported.
	failed bool
	// blame is the heaviest that has been reported.
	blame wire.Blame
}

// Fails reports whether an exit will be dealt with as a failure, by a restart or by
// the controller. Otherwise the rank has simply gone.
func (j *Job) Fails(number int, exit Exit) bool {
	spec := j.launch.Spec
	goesOn := spec.IgnoreExitStatus || spec.OutliveExits && !exit.Owing
	ignored := !exit.Signalled && goesOn && !spec.Recover && j.ranks[number].restarts >= spec.MaxRestarts
	return exit.Status != 0 && !ignored
}

// Excused reports whether a rank was asked to end, so that its exit decides nothing.
func (j *Job) Excused(number int) bool { return j.stopping && j.ranks[number].excused }

func (j *Job) rankExited(e RankExited) {
	r, spec := j.ranks[e.Rank], j.launch.Spec
	switch {
	case e.Exit.Status == 0 && !e.Unfinalized:
		j.succeeded = true
	case r.excused || j.killed != killedNone:
	case e.Exit.Status != 0 && r.restarts < spec.MaxRestarts && !j.failed && !j.stopping:
		r.restarts++
		j.ranks[e.Rank] = r
		const notice = "rank %d on %s %s; restart %d of %d\n"
		j.do(Restart{e.Rank, fmt.Sprintf(notice, e.Rank, j.node, e.Exit.Text, r.restarts, spec.MaxRestarts)})
		return
	default:
		j.reportExit(e)
	}
	j.rankGone()
}

func (j *Job) reportExit(e RankExited) {
	how, what := wire.Exited, e.Exit.Text
	switch {
	case e.Exit.Signalled:
		how = wire.Signalled
	case e.Exit.Status != 0 && j.launch.Spec.OutliveExits && !e.Exit.Owing:
		how = wire.Outlived
	case e.Exit.Status == 0:
		how, what = wire.Unfinalized, "exited without calling MPI_Finalize or its like"
	}
	if e.Exit.Detail != "" {
		what += "; " + e.Exit.Detail
	}
	app, _ := j.launch.AppOf(e.Rank)
	program := j.launch.Spec.Apps[app].Command[0]
	err := api.Errorf(api.CodeRankFailed, "rank %d on %s (%s, pid %d) %s", e.Rank, j.node, program, e.Pid, what)
	if !j.stopping || how.Blame(j.launch.Spec, e.Exit.Status) > wire.BlameAbort {
		j.report(e.Rank, how, err.WithStatus(e.Exit.Status))
	}
}

func (j *Job) rankAborted(e RankAborted) {
	j.excuse(e.Rank, true)
	text := fmt.Sprintf("rank %d on %s aborted the job with status %d", e.Rank, j.node, e.Status)
	if message := strings.TrimSpace(e.Message); message != "" && message != "N/A" {
		text += ": " + message
	}
	j.report(e.Rank, wire.Aborted, api.Errorf(api.CodeRankFailed, "%s", text).WithStatus(e.Status))
}

// report tells of a failure. Once one has ended the job, only a likelier cause is news.
func (j *Job) report(number int, how wire.Failure, err *api.Error) {
	blame := how.Blame(j.launch.Spec, err.Status)
	if j.failed && !blame.Replaces(j.blame) {
		return
	}
	j.failed = how.Ends(j.launch.Spec)
	j.blame = blame
	j.send(&wire.RankFailed{Job: j.launch.Job, Rank: number, How: how, Err: err.WithNode(j.node)})
}
