package runner

import (
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A meter has what a rank's processes have used, over all its restarts.
type meter struct {
	started, ended time.Time
	used           proc.Usage
}

// usage sums up the job's ranks that have ended. It needs the lock.
func (j *job) usage() (sum api.Usage) {
	var orphans map[int]proc.Usage
	if j.family != nil {
		orphans = j.family.OrphanUsage()
	}
	for _, r := range j.ranks {
		if r.status == nil {
			continue
		}
		used := r.used.Plus(orphans[r.process.Pid])
		delete(orphans, r.process.Pid)
		if len(j.ranks) == 1 { // Whatever left its group can only be its own.
			used = used.Plus(together(orphans))
			clear(orphans)
		}
		sum = api.SumUsage(sum, api.UsageOf(api.RankUsage{
			Rank: r.number, Node: j.node.Node, Wall: r.ended.Sub(r.started), CPU: used.CPU, MaxRSS: used.RSS,
		}))
	}
	// Those that left their rank's process group are the job's, but no rank's that we know.
	detached := together(orphans)
	sum.CPU += detached.CPU
	sum.Memory += detached.RSS
	return sum
}

func together(groups map[int]proc.Usage) (all proc.Usage) {
	for _, used := range groups {
		all = all.Plus(used)
	}
	return all
}

// answer says what the job's ranks are doing. Reading their usage can wait for a process
// that is stuck, so that has a goroutine, which the controller does not wait long for.
func (j *job) answer(q *wire.AskRanks) {
	states := &wire.RankStates{Question: q.Question, Ranks: j.describe()}
	if !q.Usage {
		j.node.Send(states)
		return
	}
	go func() {
		for i, r := range j.ranks {
			used := j.usedBy(r)
			states.Ranks[i].CPUSeconds = used.CPU.Seconds()
			states.Ranks[i].RSS = used.RSS
		}
		j.node.Send(states)
	}()
}

// usedBy returns a rank's CPU time so far, and its memory now.
func (j *job) usedBy(r *rank) (used proc.Usage) {
	j.mu.Lock()
	process := r.process
	runs := process != nil && r.status == nil
	before := r.used.CPU
	j.mu.Unlock()
	if runs {
		used = process.Usage()
	}
	used.CPU += before
	return used
}
