package managers

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

const (
	byGPU       = "prterun --map-by device=gpu --bind-to none "
	showVisible = ` sh -c 'env | grep -E "^[A-Z_]*(VISIBLE_DEV|_ORDINAL|ZE_AFF)"'`
)

func withGPUs(e *harness.Env, n int) *harness.Env {
	e.DescribeGPUs("root", n)
	return e.With("PRTE_MCA_sysfs_root=" + e.Path("root"))
}

func TestOnlyGrantedGPUsAreHandedOut(t *testing.T) {
	e := withGPUs(harness.New(t), 4)
	slurms := e.With("CUDA_VISIBLE_DEVICES=2,3", "ROCR_VISIBLE_DEVICES=2,3",
		"GPU_DEVICE_ORDINAL=2,3", "ZE_AFFINITY_MASK=2,3")
	assert.Equal(t, []string{"CUDA_VISIBLE_DEVICES=GPU-2", "CUDA_VISIBLE_DEVICES=GPU-3"},
		slurms.Sh(byGPU+"--host localhost:4"+showVisible).OK().Sorted())
	slurms.Sh(byGPU+"--host localhost:4 -n 3 true").Exits(1, "too few GPUs", "CUDA_VISIBLE_DEVICES=2,3")
	assert.Equal(t, []string{"CUDA_VISIBLE_DEVICES=MIG-a", "CUDA_VISIBLE_DEVICES=MIG-b"},
		e.With("CUDA_VISIBLE_DEVICES=MIG-a,MIG-b").Sh(byGPU+"--host localhost:4"+showVisible).OK().Sorted())
}

func TestFluxGrantsGPUsByR(t *testing.T) {
	for found, want := range map[int]string{4: "GPU-3", 1: "GPU-0"} {
		t.Run(want, func(t *testing.T) {
			c := cluster(t)
			e := withGPUs(standIn(t, c, "flux"), found).With("STANDIN_HOSTS=node1")
			const children = `{"core": "0", "gpu": "3"}`
			c.Write("R",
				`{"version": 1, "execution": {"nodelist": ["node1"],
				"R_lite": [{"rank": "0", "children": `+children+`}]}}`)
			assert.Equal(t, []string{"CUDA_VISIBLE_DEVICES=" + want}, e.Sh(byGPU+showVisible).OK().Lines())
		})
	}
}

func TestFluxsRanksSeeTheirOwnNodesGPUs(t *testing.T) {
	c := cluster(t)
	e := withGPUs(standIn(t, c, "flux"), 4).With("CUDA_VISIBLE_DEVICES=2,3")
	c.Write("R", `{"version": 1, "execution": {"nodelist": ["node[1-2]"], "R_lite": [
		{"rank": "0", "children": {"core": "0", "gpu": "2-3"}}, {"rank": "1", "children": {"core": "0", "gpu": "0-1"}}]}}`)
	assert.Equal(t, []string{"node1 2,3", "node2 0,1"},
		e.Run("prterun", "sh", "-c", "echo $(hostname) $CUDA_VISIBLE_DEVICES").OK().Sorted())
}
