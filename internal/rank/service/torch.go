package service

import (
	"cmp"
	"strings"
)

// torchEnv returns what torchrun sets for all of a node's ranks, but for where they meet.
func (j *Job) torchEnv() (v Vars) {
	job := j.job
	size, local := job.Layout.Size, job.Share().Count()
	v.Forced = []string{
		variable("WORLD_SIZE", size), variable("LOCAL_WORLD_SIZE", local),
		variable("GROUP_RANK", job.Here), variable("GROUP_WORLD_SIZE", len(job.Layout.Shares)),
		"ROLE_NAME=default", variable("ROLE_WORLD_SIZE", size),
		variable("TORCHELASTIC_RESTART_COUNT", job.Retried), variable("TORCHELASTIC_MAX_RESTARTS", job.Spec.Retries),
		"TORCHELASTIC_RUN_ID=" + cmp.Or(job.FirstAttempt, job.Namespace),
		// Rank 0 serves the store, since there is no agent to.
		"TORCHELASTIC_USE_AGENT_STORE=False",
	}
	v.Defaults = []string{"TORCH_NCCL_ASYNC_ERROR_HANDLING=1"}
	hasOwnCores := strings.Contains(strings.ToLower(job.Spec.Apps[0].MapBy), "pe=")
	if local > 1 && !hasOwnCores {
		v.Defaults = append(v.Defaults, "OMP_NUM_THREADS=1")
	}
	return v
}

func torchRankEnv(rank, local int) []string {
	return []string{variable("RANK", rank), variable("LOCAL_RANK", local), variable("ROLE_RANK", rank)}
}
