// Package batchvars knows the environment variables of resource managers: which of
// them describe a job, which one node, and which would steer the manager's commands.
package batchvars

import (
	"slices"
	"strings"
)

// NodeVariable reports whether a resource manager sets the variable for each
// node or task, so that ranks must get it from their daemon and not from the
// submitter. Those that describe the job as a whole are not among them.
func NodeVariable(name string) bool {
	if strings.HasPrefix(name, "SLURM") {
		return Match(name, "SLURM_*", "SLURMD_*") && !ShapesSlurmStep(name)
	}
	return DescribesPALSTask(name) || Match(name, "SLINGSHOT_*", "PALS_*", "ALPS_APP_*",
		"PBS_NODENUM", "PBS_TASKNUM", "PBS_VNODENUM", "PBS_MOMPORT",
		"LSF_PM_*", "LS_JOBPID", "LSB_BIND_*", "SGE_JOB_SPOOL_DIR", "SGE_BINDING", "SGE_HGR_*",
		"FLUX_URI", "FLUX_TASK_*", "FLUX_JOB_TMPDIR")
}

// GrantVariable reports whether a resource manager sets the variable to the
// devices or scratch folder that it granted on one node. Users set these too,
// so they are a node's own only where a manager started its daemon and set them.
func GrantVariable(name string) bool {
	return Match(name, "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
		"GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK", "TMPDIR")
}

// Match reports whether name is among patterns, where a final * stands for any
// ending.
func Match(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}
