// Package batchend tells when the batch job that a DVM was started in has ended.
//
// A manager without cgroups ends a job by its process group or its tree of processes, and
// a DVM in the background is in neither. So the DVM watches for itself, by signs that cost
// the manager's server little or nothing.
package batchend

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/resource/batchvars"
)

// interval is the time between two looks at the signs on this host.
const interval = 500 * time.Millisecond

// Signs are what lasts as long as a job. They are plain data, since only a process that
// still descends from the job's script can find them, and another may do the watching.
type Signs struct {
	Job batchvars.Job
	// Path, if set, is a file that the manager removes.
	Path string
	// Starter, if set, is the manager's process from which we descend.
	Starter proc.Identity
}

// Find returns the signs of a job that encloses this process.
func Find(getenv func(string) string, job batchvars.Job) Signs {
	s := Signs{Job: job}
	switch job.Manager {
	case "slurm":
		s.Starter = proc.NamedAncestor("slurmstepd", "salloc")
	case "sge":
		s.Starter = proc.NamedAncestor("sge_shepherd")
	case "pbs":
		// Users point the variable at files of their own, which may go at any time.
		if path := getenv("PBS_NODEFILE"); filepath.Base(path) == job.ID {
			s.Path = path
		}
	case "flux":
		if job.ID == getenv("FLUX_JOB_ID") {
			s.Path = getenv("FLUX_JOB_TMPDIR")
			s.Starter = proc.NamedAncestor("flux-shell")
		} else if socket, local := strings.CutPrefix(getenv("FLUX_URI"), "local://"); local {
			s.Path = socket
			s.Starter = proc.NamedAncestor("flux-broker")
		}
	}
	if isMissing(s.Path) {
		s.Path = ""
	}
	return s
}

// Await reports true once the job has ended, or false once ctx has. It starts no goroutine.
func (s Signs) Await(ctx context.Context) bool {
	ended := func() bool { return s.Starter.HasEnded() || s.Path != "" && isMissing(s.Path) }
	if s.Job.Manager == "slurm" {
		job := &slurmJob{id: s.Job.ID, starter: s.Starter}
		ended = func() bool { return job.hasEnded(ctx, time.Now()) }
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
			if ended() {
				return true
			}
		}
	}
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
