package batchvars

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNodeVariable(t *testing.T) {
	for _, name := range []string{
		"SLURMD_NODENAME", "SLURM_NODEID", "SLURM_GPUS_ON_NODE", "SLURM_STEP_GPUS", "SLINGSHOT_VNIS", "PALS_NODEID",
	} {
		require.True(t, NodeVariable(name), name)
	}
	for _, name := range []string{
		"PATH", "SLURM_CPUS_PER_TASK", "SLURM_NTASKS", "SLURM_EXTERNAL_LAUNCHER", "PBS_O_WORKDIR",
	} {
		require.False(t, NodeVariable(name), name)
	}
}
