package fact

import (
	"maps"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
)

// A Ledger is what a series of facts comes to. The zero Ledger has had none.
type Ledger struct {
	DVM     DVM
	Numbers Numbers
	// Live has the jobs that have not ended, and Drained the reason for each such node.
	Live    map[uint32]*Job
	Drained map[string]string
	// History has the facts of jobs that have ended and the events, oldest first. Its owner may
	// cut it.
	History []Fact
}

// A Job is one that has not ended. Placed is nil while it waits.
type Job struct {
	*Accepted
	Placed *Placed
}

// Apply takes the next fact.
func (l *Ledger) Apply(f Fact) {
	if l.Live == nil {
		l.Live, l.Drained = map[uint32]*Job{}, map[string]string{}
	}
	switch {
	case f.DVM != nil:
		l.DVM = *f.DVM
	case f.Numbers != nil:
		l.Numbers = Numbers{max(l.Numbers.Job, f.Numbers.Job), max(l.Numbers.Vpid, f.Numbers.Vpid)}
	case f.Accepted != nil:
		l.Numbers.Job = max(l.Numbers.Job, f.Accepted.Number)
		l.Live[f.Accepted.Number] = &Job{Accepted: f.Accepted}
	case f.Placed != nil && l.Live[f.Placed.Number] != nil:
		l.Live[f.Placed.Number].Placed = f.Placed
	case f.Drained != nil && f.Drained.Reason == "":
		delete(l.Drained, f.Drained.Node)
	case f.Drained != nil:
		l.Drained[f.Drained.Node] = f.Drained.Reason
	case f.Ended != nil:
		delete(l.Live, f.Ended.Number)
		l.History = append(l.History, f)
	case f.Event != nil:
		l.History = append(l.History, f)
	}
}

// Summary returns the fewest facts that come to the same, leaving out the History.
func (l *Ledger) Summary() []Fact {
	facts := []Fact{{DVM: new(l.DVM)}, {Numbers: new(l.Numbers)}}
	for _, node := range slices.Sorted(maps.Keys(l.Drained)) {
		facts = append(facts, Fact{Drained: &Drained{node, l.Drained[node]}})
	}
	for _, j := range l.Jobs() {
		facts = append(facts, Fact{Accepted: j.Accepted})
		if j.Placed != nil {
			facts = append(facts, Fact{Placed: j.Placed})
		}
	}
	return facts
}

// Jobs lists the Live ones by number.
func (l *Ledger) Jobs() (jobs []*Job) {
	for _, number := range slices.Sorted(maps.Keys(l.Live)) {
		jobs = append(jobs, l.Live[number])
	}
	return jobs
}

// Describe returns the job as tools see it.
func (j *Job) Describe() api.JobInfo {
	info := j.Info
	info.Nodes = []string{}
	if p := j.Placed; p != nil {
		info.State, info.Size, info.Nodes, info.Started = api.JobRunning, p.Size, p.Nodes, &p.Started
	}
	return info
}

// Result returns as much of the job's result as the fact has.
func (e *Ended) Result() *api.Result {
	info := &e.Info
	result := &api.Result{Job: info.ID, Exit: *info.Exit, Nodes: info.Nodes, Submitted: *info.Submitted,
		Ended: *info.Ended}
	result.Usage.CPU = time.Duration(info.CPUSeconds * float64(time.Second))
	result.Usage.Heaviest.MaxRSS = info.MaxRSS
	if info.Started != nil {
		result.Started = *info.Started
		result.Elapsed = result.Ended.Sub(result.Started)
	}
	if result.Exit != 0 {
		result.Err = api.Errorf(api.CodeFailed, "%s", info.Reason).WithStatus(result.Exit)
	}
	return result
}
