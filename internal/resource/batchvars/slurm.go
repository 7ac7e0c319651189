package batchvars

import "strings"

// ShapesSlurmStep reports whether a variable states the size of a Slurm job or
// is an option that srun reads. Left in srun's environment it would shrink,
// bind, redirect or kill the daemons' step. Ranks get these from the submitter.
func ShapesSlurmStep(name string) bool {
	if strings.HasPrefix(name, "SRUN_") {
		return Match(name,
			"SRUN_CPUS_PER_TASK", "SRUN_EXPORT_ENV", "SRUN_INPUT", "SRUN_OUTPUT", "SRUN_ERROR", "SRUN_SEGMENT_SIZE")
	}
	name, isSlurm := strings.CutPrefix(name, "SLURM_")
	if !isSlurm || name == "GPUS_ON_NODE" {
		return false
	}
	return strings.Contains(name, "_HET_GROUP_") || strings.Contains(name, "_PACK_GROUP_") || Match(name,
		// How many nodes and tasks, and where.
		"HET_SIZE", "PACK_SIZE", "JOB_NUM_NODES", "NNODES", "JOB_NODELIST", "NODELIST", "HOSTFILE", "ARBITRARY_NODELIST",
		"NTASKS*", "NPROCS", "TASKS_PER_NODE", "DISTRIBUTION", "DIST_*", "CONSTRAINT", "OVERCOMMIT", "SPREAD_*",
		// What a task gets.
		"CPUS_PER_*", "CPU_BIND*", "HINT", "THREADS*", "NCORES_PER_SOCKET", "NSOCKETS_PER_NODE", "MEM_*",
		"TRES_*", "GPUS*", "GPU_BIND", "GRES*", "STEP_GRES", "EXACT", "EXCLUSIVE", "OVERLAP", "EXTERNAL_LAUNCHER",
		// How the step runs and ends.
		"EXPORT_ENV", "MPI_TYPE", "SRUN_MULTI", "BCAST*", "SEND_LIBS", "WAIT", "KILL_BAD_EXIT", "NO_KILL",
		"OOM_KILL_STEP", "TIMELIMIT", "LABELIO", "UNBUFFEREDIO", "STDINMODE", "STDOUTMODE", "STDERRMODE")
}
