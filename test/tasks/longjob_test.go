package tasks

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// compile builds a program of testdata with MPICH.
func compile(t *testing.T, e *harness.Env, name string) {
	mpich := need.Peer(t, "mpich5")
	e.With("MPICH_CC="+need.Program(t, "cc")).Run(mpich+"/bin/mpicc", "-Wl,-rpath,"+mpich+"/lib", "-o", name,
		filepath.Join(harness.Root(t), "test/tasks/testdata", name+".c")).OK()
}

func TestAJobRunsAgainWholeWithItsInput(t *testing.T) {
	e := harness.New(t).Input("input\n")
	const script = `echo $PRTE_ATTEMPT $(cat); exit $((PRTE_ATTEMPT < 3 ? PRTE_ATTEMPT + 10 : 0))`
	out := e.Run("prterun", "-n", "1", "--retries", "5", "sh", "-c", script).
		Exits(0, "attempt 1 of 6 has failed", "status 11", "attempt 2 of 6 has failed", "status 12")
	assert.Equal(t, "1 input\n2 input\n3 input\n", out.Stdout)
	e.Run("prterun", "-n", "1", "--retries", "1", "sh", "-c", script).Exits(12)
}

func TestASilentJobHasHung(t *testing.T) {
	e := harness.New(t)
	const script = `test $PRTE_ATTEMPT = 2 || exec sleep 1000`
	e.Run("prterun", "-n", "1", "--stall-timeout", "0.3", "sh", "-c", script).
		Exits(110, "having written nothing for 300ms")
	e.Run("prterun", "-n", "1", "--stall-timeout", "3", "--retries", "1", "sh", "-c", script).Exits(0, "as hung")
	e.Run("prterun", "-n", "1", "--stall-timeout", "3", "--output", "file=out:nocopy",
		"sh", "-c", "for i in $(seq 40); do printf .; sleep 0.1; done").OK()
}

func TestAJobComesAfterAnother(t *testing.T) {
	e, _ := startDVM(harness.New(t), "--host", "localhost:2")
	e.Run("prun", "--detach", "-n", "1", "--name", "first", "sh", "-c", untilGo).OK()
	e.Run("prun", "--detach", "-n", "1", "--name", "second", "--queue", "--after", "first", "sh", "-c",
		"test -e go && exit 7").OK()
	e.Write("go", "")
	e.Run("prun", "--after", "second", "true").Exits(1, "comes after job second, which has failed with status 7")
	e.Run("prun", "--after", "nobody", "true").Exits(1, "--after: job nobody not found")
}

func TestTorchsRanksCanMeet(t *testing.T) {
	c := harness.NewCluster(t, 2)
	const script = `test $TORCHELASTIC_RESTART_COUNT = 1 && echo $RANK $GROUP_RANK $GROUP_WORLD_SIZE ` +
		`$TORCHELASTIC_MAX_RESTARTS $MASTER_ADDR`
	address := strings.Fields(c.On("node1").Run("getent", "hosts", "node1").OK().Stdout)[0]
	out := c.Run("prterun", "--host", "node1,node2", "--personality", "torch", "--retries", "2", "sh", "-c", script)
	assert.Equal(t, []string{"0 0 2 2 " + address, "1 1 2 2 " + address}, out.OK().Sorted())
}

func TestAJobGoesOnFromItsCheckpointOnASpare(t *testing.T) {
	c := harness.NewCluster(t, 3)
	compile(t, c.Env, "steps")
	e, _ := startDVM(c.Env, "--host", "node1:2,node2:2,node3:2")
	want := e.Run("prun", "-n", "4", "./steps", "undisturbed").OK().Lines()
	p := e.Start("prun", "-n", "4", "--retries", "1", "./steps", "disturbed", "pause")
	p.AwaitLine("paused")
	c.Crash("node2")
	out := p.Wait().Exits(0, "attempt 1 of 2 has failed", "node2")
	assert.Equal(t, []string{"from step 0", "paused", "from step 50", want[1]}, out.Lines())
	c.Boot("node2")
}

// A node is sick, another crashes and reboots, and the submitter is gone from the start.
func TestACampaignFinishesAlthoughNodesFail(t *testing.T) {
	c := harness.NewCluster(t, 4)
	compile(t, c.Env, "sum")
	e, _ := startDVM(c.Env, "--rejoin", "60", "--host", "node1:2,node2:2,node3:2,node4:2")
	e.Write("task", "#!/bin/sh -e\ntest $PRTE_NODE_NAME != node1\necho $1 >>done.$PRTE_NODE_NAME\n")
	var tasks strings.Builder
	const total = 2000
	stages := []string{"--name prepare", "--name solve --after prepare", "--name gather --after solve"}
	for i := range total {
		if i%100 == 50 {
			fmt.Fprintln(&tasks, stages[3*i/total], "-n 3 --map-by node ./sum")
		} else {
			fmt.Fprintln(&tasks, stages[3*i/total], "./task", i+1)
		}
	}
	e.Write("tasks", tasks.String())
	e.Sh("prun --detach --tasks tasks --retries 3 --results results && kill -HUP 0")
	e.Sh("until test $(cat results | wc -l) -gt 300; do sleep 0.02; done").OK()
	c.Crash("node3")
	c.Boot("node3")
	e.Run("prtectl", "wait", "tasks").OK()

	eachSucceededOnce(t, e.Read("results"), total)
	var order []string
	for line := range strings.Lines(e.Read("results")) {
		order = append(order, parse(t, line)[0].Name)
	}
	assert.Equal(t, []string{"prepare", "solve", "gather"}, slices.Compact(order))
	require.Regexp(t, `node1 .* drained .*tasks in a row failed on it(.|\n)*node3 .* up `, e.Run("prtectl", "nodes").
		OK().Stdout)
}
