package slurm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParseGrant(t *testing.T) {
	for list, want := range map[string]grant{
		"":                      {},
		"gpu:4(IDX:0-3)":        {hasGPUs: true},
		"gpu(CNT:2)":            {hasGPUs: true},
		"shard:8(4/4,4/4)":      {others: "shard:8"},
		"tmp(CNT:0),nic(CNT:1)": {others: "nic:1"},
		"gpu:a100:2(IDX:0,2),gpu:1g.5gb:1(IDX:3),nic:mlx:2(IDX:0-1),shard:8(4/4,4/4)": {true, "nic:2"},
	} {
		require.Equal(t, want, parseGrant(list), list)
	}
}

func TestStepsAskForTheJobsGrants(t *testing.T) {
	t.Setenv("DETAILS", `JobId=7 JobName=x
   JOB_GRES=gpu:5
     Nodes=n[1-2] CPU_IDs=0-3 Mem=0 GRES=gpu:2(IDX:0-1),nic(CNT:1)
     Nodes=n3 CPU_IDs=0 Mem=0 GRES=gpu:1(IDX:3),nic(CNT:1)
     Nodes=n4 CPU_IDs=0 Mem=0 GRES=`)
	calls := func(b *bench, nodes ...string) string {
		b.launch(t.Context(), 1, nodes...)
		return strings.Join(b.calls(), "\n")
	}
	mixed := calls(newBench(t, "slurm 22.05.8", ""), "n2", "n3", "n4")
	require.Contains(t, mixed, "ALL --gpus-per-socket=1 --gres=nic:1 --jobid=7 --nodes=2 ")
	require.Contains(t, mixed, "ALL --jobid=7 --nodes=1 --ntasks=1 --nodelist=n4 ")
	require.Contains(t, calls(newBench(t, "slurm 22.05.8", "", "--gres=none"), "n1"), "ALL --gres=none --jobid")
	require.Contains(t, calls(newBench(t, "slurm 24.11.5", ""), "n1"), "ALL --jobid")
}
