// Package fact is what a journal says of a DVM for good: enough to list its history, and
// to form it afresh with its queue. Later releases read these types, so they only gain
// fields. docs/journal.md describes them.
package fact

import (
	"time"

	"github.com/goprte/goprte/internal/api"
)

// A Fact has exactly one field set.
type Fact struct {
	DVM      *DVM
	Numbers  *Numbers
	Accepted *Accepted
	Placed   *Placed
	Ended    *Ended
	Drained  *Drained
	Event    *api.Event
}

// DVM says that one has begun or, if Closed, ended with all its daemons.
type DVM struct {
	Name, BatchJob string
	Closed         bool
}

// Numbers says that the ids of jobs and the vpids up to these have been used.
type Numbers struct{ Job, Vpid uint32 }

// Accepted is a job, or one attempt of it, that has been named.
type Accepted struct {
	Number uint32
	// Info describes it as it then was.
	Info api.JobInfo
	// Spec is nil for a job that no later DVM is to run.
	Spec *api.Spec
	// SameEnv is for the file alone, where it stands for the Env of the Spec before.
	SameEnv bool
	// After has the first attempts of the jobs that it waits for.
	After []uint32
	// Retry is nil unless it is a second or later attempt.
	Retry *Retry
}

// A Retry is what an attempt has from those before it.
type Retry struct {
	// First is the number of the first, and Attempt that of this one, from 1.
	First   uint32
	Attempt int
	Earlier []api.Attempt
}

// Placed says that a job's ranks may have started.
type Placed struct {
	Number  uint32
	Size    int
	Nodes   []string
	Started time.Time
}

// Ended is how a job, or one attempt of it, fared.
type Ended struct {
	Number uint32
	Info   api.JobInfo
	// Origin is that of its Spec.
	Origin string
}

// Drained says why a node takes no jobs. With no Reason it takes them again.
type Drained struct{ Node, Reason string }

// Whole reports whether a fact that was read has the fields that are never left out.
func (f *Fact) Whole() bool {
	if job := f.Accepted; job != nil {
		return job.Info.Submitted != nil && (job.Retry == nil || len(job.Retry.Earlier) > 0)
	}
	job := f.Ended
	return job == nil || job.Info.Exit != nil && job.Info.Submitted != nil && job.Info.Ended != nil
}
