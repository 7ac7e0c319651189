package tasks

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

func TestMPITasksOutliveGrowthAndALostNode(t *testing.T) {
	c := harness.NewCluster(t, 4)
	compile(t, c.Env, "sum")
	e, dvm := startDVM(c.Env, "--host", "node1:2,node2:2,node3:2")

	later := strings.Repeat("-n 2 ./sum\n-n 1 ./sum\n-n 4 ./sum\n", 2)
	// The first three hold every slot, so one of them is on the node that is lost.
	e.Write("tasks", "-n 3 ./sum wait\n-n 2 ./sum wait\n-n 1 ./sum wait\n"+later)
	p := e.Start("prun", "--tasks", "tasks", "--retries", "1", "--results", "results")
	p.AwaitLines(6, "waiting")
	e.Run("prtectl", "grow", "node4:2").OK()
	c.Crash("node3")
	p.Await("the loss to be noticed", func() bool {
		return strings.Contains(e.Run("prtectl", "nodes").OK().Stdout, " down ")
	})
	e.Write("go", "")
	p.Wait().OK()

	eachSucceededOnce(t, e.Read("results"), 9)
	results := parse(t, e.Read("results"))
	assert.True(t, slices.ContainsFunc(results, func(r result) bool { return r.Attempts == 2 }), "%+v", results)
	onNewNode := func(r result) bool { return slices.Contains(r.Nodes, "node4") }
	assert.True(t, slices.ContainsFunc(results, onNewNode), "%+v", results)
	e.Run("pterm").OK()
	dvm.Wait().OK()
	c.Boot("node3")
}
