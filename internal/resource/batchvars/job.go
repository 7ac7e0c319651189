package batchvars

import "cmp"

// A Job is a resource manager's job, or one task of an array.
type Job struct {
	// Manager is "flux", "pbs", "sge", "lsf" or "slurm".
	Manager string
	// ID is as the manager's own commands write it, and tells an array's tasks apart.
	ID string
}

// Jobs returns the jobs that enclose this process. Flux comes first, a job before its
// instance, as it often runs inside another manager's job.
func Jobs(getenv func(string) string) []Job {
	var jobs []Job
	add := func(manager, id string) {
		if id != "" {
			jobs = append(jobs, Job{manager, id})
		}
	}
	add("flux", getenv("FLUX_JOB_ID"))
	// An instance has another URI on each node, so that is for one that is itself no job.
	add("flux", cmp.Or(getenv("FLUX_ENCLOSING_ID"), getenv("FLUX_URI")))

	slurm := cmp.Or(getenv("SLURM_JOB_ID"), getenv("SLURM_JOBID"))
	// Slurm's imitation of PBS sets a job id and no node file.
	if slurm == "" || getenv("PBS_NODEFILE") != "" {
		add("pbs", getenv("PBS_JOBID"))
	}
	add("pbs", getenv("COBALT_JOBID"))
	if getenv("SGE_ROOT") != "" { // Other programs set a variable of so plain a name.
		add("sge", arrayTask(getenv("JOB_ID"), ".", getenv("SGE_TASK_ID"), ""))
	}
	add("lsf", arrayTask(getenv("LSB_JOBID"), "[", getenv("LSB_JOBINDEX"), "]"))
	add("slurm", slurm)
	return jobs
}

// arrayTask is for the managers whose array tasks share a job id. Outside an array, Grid
// Engine's index is "undefined" and LSF's is 0.
func arrayTask(id, before, index, after string) string {
	if id == "" || index == "" || index == "0" || index == "undefined" {
		return id
	}
	return id + before + index + after
}

// JobID returns the ID of a manager's innermost job, or of any manager's if that is
// empty. It returns nothing outside such a job.
func JobID(getenv func(string) string, manager string) string {
	for _, job := range Jobs(getenv) {
		if manager == "" || job.Manager == manager {
			return job.ID
		}
	}
	return ""
}
