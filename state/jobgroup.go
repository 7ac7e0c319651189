package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/output"
	"github.com/goprte/goprte/state/internal/timers"
)

// A jobGroup is a job and those that are Joined to it. They share their output, and
// fail together. A follower of its head sees all of it.
type jobGroup struct {
	head *job
	live []*job
	// separate keeps the others' failures from being the head's.
	separate bool
	// err is the first failure that counts.
	err *api.Error
	// blamed is the latest failure of a rank that has failed a job, and blame its weight.
	blamed *api.Error
	blame  wire.Blame
	// joinedCPU is what the jobs other than its head have used.
	joinedCPU time.Duration

	flow output.Flow[*call]
	// retry is set, until the group has ended for good, if its head has Retries.
	retry *retry
	// dependents are the jobs that come after it.
	dependents []*job

	// stallTimer runs from its launch, if it has a stallLimit and is not suspended.
	stallLimit time.Duration
	stallTimer *timers.Timer
	suspended  bool
}

// affected lists the live jobs that a request about j applies to.
func (j *job) affected() []*job {
	if j == j.group.head {
		return slices.Clone(j.group.live)
	}
	if j.state == api.JobEnded {
		return nil
	}
	return []*job{j}
}

// failsGroup reports whether a job's failure is its group's. A job that could not
// start has failed only the call that spawned it.
func (j *job) failsGroup() bool {
	ran := j.run != nil && j.err != nil && j.err.Code != api.CodeCannotStart
	return j == j.group.head || !j.group.separate && ran
}

// replace changes a failure for all of the group that share it.
func (g *jobGroup) replace(old, err *api.Error) {
	if g.err == old {
		g.err = err
	}
	for _, member := range g.live {
		if member.err == old {
			member.err = err
		}
	}
}

// jobEnded takes a job out of the group. With the last, the head's result is the group's.
func (g *jobGroup) jobEnded(j *job) {
	g.live = without(g.live, j)
	if j.failsGroup() {
		g.err = cmp.Or(g.err, j.err)
	}
	if j != g.head {
		g.joinedCPU += j.result.Usage.CPU
	}
	if len(g.live) == 0 {
		result := *g.head.result // The original may be on its way to a tool.
		result.Usage.CPU += g.joinedCPU
		if g.err != nil {
			result.Exit = g.err.Status
			result.Err = g.err
		}
		g.head.result = &result
	}
	g.flow.JobEnded(j.id)
}

// sendResults answers the followers of jobs that have ended.
func (g *jobGroup) sendResults(out *outbox) {
	for _, f := range g.flow.Followers() {
		if followed := f.Call.followed; len(followed.affected()) == 0 {
			g.flow.Remove(f)
			out.finish(f.Call, followed.result)
		}
	}
	out.giveCredit(g)
}
