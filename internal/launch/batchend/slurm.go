package batchend

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/launch/batchsys"
	"github.com/goprte/goprte/internal/proc"
)

// slowestPoll is the time between questions to Slurm while nothing suggests an end.
const slowestPoll = time.Minute

// A slurmJob has to be asked about: it outlasts the step that started us, and may be
// cancelled under an salloc that goes on. The starter's end only makes us ask sooner.
type slurmJob struct {
	id      string
	starter proc.Identity
	// real is set once the job is known to be one of this Slurm's. Variables alone do
	// not show that, and must not end a DVM.
	real  bool
	next  time.Time
	pause time.Duration
}

func (j *slurmJob) hasEnded(ctx context.Context, now time.Time) bool {
	if j.starter.HasEnded() {
		*j = slurmJob{id: j.id, real: true, pause: interval}
	}
	if now.Before(j.next) {
		return false
	}
	if j.pause == 0 {
		j.pause = slowestPoll
	}
	j.next = now.Add(j.pause)
	j.pause = min(2*j.pause, slowestPoll)

	env := batchsys.Without(os.Environ(), func(name string) bool { return strings.HasPrefix(name, "SQUEUE_") })
	out, err := batchsys.Ask(ctx, env, "squeue", "--noheader", "--states=all", "--format=%A %T", "--jobs="+j.id)
	if err != nil {
		// Any other failure may be that of a server that will be back.
		return j.real && strings.Contains(err.Error(), "Invalid job id")
	}
	// The answer also has the other tasks of an array that bears this id.
	for line := range strings.Lines(out) {
		if id, state, _ := strings.Cut(strings.TrimSpace(line), " "); id == j.id {
			over := slices.Contains(endedStates, state)
			j.real = j.real || !over
			return j.real && over
		}
	}
	return false
}

// endedStates are those of a job that has had nodes and has them no more. One that has
// been requeued is pending.
var endedStates = []string{
	"COMPLETING", "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE",
	"OUT_OF_MEMORY", "PENDING", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT",
}
