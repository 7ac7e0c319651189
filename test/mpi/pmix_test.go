package mpi_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

func TestClient(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		client := build(t, library, "client")
		e := harness.NewCluster(t, 2).Env
		const hosts = "--host node1:2,node2:1"
		toRemove := e.Write("to-remove", "")
		assert.Equal(t, []string{
			"0 of 3 on node1: local 0 of 2; node1,node2", "1 of 3 on node1: local 1 of 2; node1,node2",
			"2 of 3 on node2: local 0 of 1; node1,node2", "child 0", "child 1",
		}, prterun(e, hosts, client, "tour", toRemove).Exits(0, "logged by rank 0").Sorted())
		assert.NoFileExists(t, toRemove)

		prterun(e, "--host node1:3,node2:1", client, "timeouts").OK()
		assert.Equal(t, []string{"0 in air of air,ocean; ocean has 1 from 1", "1 in ocean of air,ocean; ocean has 1 from 1"},
			prterun(e, "--host node1,node2 -n 1 --pset air", client, "psets", ":",
				"-n", "1", "--pset", "ocean", client, "psets").OK().Sorted())
		assert.Empty(t, prterun(e, "--grace 0.2 "+hosts, client, "abort").Exits(7, "rank 2", "on purpose").Stdout)
		assert.Equal(t, []string{"0 lost 2", "1 lost 2"},
			prterun(e, hosts+" --enable-recovery", client, "survive").OK().Sorted())
		assert.Equal(t, []string{"0 in life 0", "1 in life 0", "2 in life 2"},
			prterun(e, hosts+" --max-restarts 2", client, "restart").OK().Sorted())
	})
}

func TestARankOnAnotherNodeThatNeverJoins(t *testing.T) {
	client := build(t, pmix5, "client")
	e := harness.New(t)
	prterun(e, "--launcher local --host a:1,b:1 -n 1", client, "fence", ":", "-n", "1", "true").
		Exits(1, "rank 1 on b", "without joining")
	// Its neighbour never joins either, but might yet.
	prterun(e, "--launcher local --host a:1,b:2 -n 1", client, "fence",
		":", "-n", "1", "true", ":", "-n", "1", "sleep", "600").
		Exits(1, "rank 1 on b", "without joining")
}

func TestAStuckJobSaysWhoIsMissing(t *testing.T) {
	client := build(t, pmix5, "client")
	e := harness.New(t)
	pid := strconv.Itoa(dvm(e, t, "--launcher", "local", "--host", "a:2,b:2").Pid)
	states := func(job string) (list []api.RankState) {
		var info api.JobInfo
		out := e.Run("prtectl", "--dvm", "pid:"+pid, "jobs", job, "--json").OK()
		require.NoError(t, json.Unmarshal([]byte(out.Stdout), &info))
		for _, rank := range info.Ranks {
			list = append(list, rank.State)
		}
		return list
	}
	job := e.Run("prun", "--pid", pid, "--detach",
		"-n", "1", client, "fence", ":", "-n", "1", "sleep", "600").OK().Lines()[0]
	harness.Eventually(t, "rank 0 to wait for rank 1", func() bool {
		return slices.Equal(states(job), []api.RankState{api.RankInFence, api.RankRunning})
	})
}

func TestAToolThatARankStarts(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		out := prterun(harness.New(t), "-n 1", build(t, library, "tool"), "list")
		assert.Regexp(t, `^prterun-.*@1\n$`, out.OK().Stdout)
	})
}

func TestDevices(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		client := build(t, library, "client")
		c := harness.NewCluster(t, 2)
		node2 := c.On("node2")
		node2.Sh("ip link add fab0 type veth peer name fab1 && " +
			"ip addr add 10.78.0.2/24 dev fab0 && ip addr add 10.78.0.3/24 dev fab1 && " +
			"ip link set fab0 up && ip link set fab1 up && ip link add fab2 type bridge").OK()
		t.Cleanup(func() { node2.Sh("ip link del fab0; ip link del fab2").OK() })

		p := c.Start("prterun", "--host", "node1,node2", client, "devices")
		p.AwaitLines(4, "before")
		node2.Run("ip", "link", "set", "fab0", "down").OK()
		const first, second = " eth0=10.77.0.1", " eth0=10.77.0.2"
		const fabric = " fab0=10.78.0.2 fab1=10.78.0.3"
		assert.Equal(t, []string{
			"after 0 sees 1:" + second, "after 1 sees 1:" + second,
			"before 0 sees 0:" + first, "before 0 sees 1:" + second + fabric,
			"before 1 sees 0:" + first, "before 1 sees 1:" + second + fabric,
			"event fab0 down",
		}, p.Wait().OK().Sorted())
	})
}

func TestTool(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		tool := build(t, library, "tool")
		client := build(t, library, "client")
		c := harness.NewSlurmCluster(t, 2) // Where munged runs, the system's libpmix offers its credential.
		dvm(c.Env, t, "--host", "node1:1,node2:1", "--prtemca", "prte_tmpdir_base", c.Tmp)
		for _, host := range []string{"head", "node2"} { // through the controller, and through a daemon
			assert.Equal(t, []string{"rank 0 on node1", "rank 1 on node2", "ended with 138"},
				c.On(host).Run(tool, "tour").OK().Lines())
		}
		assert.ElementsMatch(t, []string{"held", "0 passed", "1 passed"}, c.Run(tool, "debug", client, "fence").OK().Lines())
		assert.ElementsMatch(t, []string{"running on node2", "failed with 127", "warned of brief"},
			c.Run(tool, "reserve", "node2").OK().Lines())
	})
}

func TestOnlyAToolNamesAnotherOwner(t *testing.T) {
	client := build(t, pmix5, "client")
	e := harness.New(t)
	pid := strconv.Itoa(dvm(e, t, "--launcher", "local", "--host", "a:2,b:1").Pid)
	other := e.Run("prun", "--pid", pid, "--detach", "-n", "1", "sleep", "600").OK().Lines()[0]
	assert.Equal(t, []string{"reserved b"}, e.Run("prun", "--pid", pid, "-n", "1", client, "reserve", other).OK().Lines())
}

func TestPRRTEsOwnTools(t *testing.T) {
	bin := filepath.Join(need.Peer(t, openMPI5), "bin")
	prun, pterm := filepath.Join(bin, "prun"), filepath.Join(bin, "pterm")
	e := harness.New(t).With("PRTE_ALLOW_RUN_AS_ROOT=1", "PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1")
	p := dvm(e, t, "--launcher", "local", "--host", "a:1,b:1", "--report-uri", "uri")
	pid := strconv.Itoa(p.Pid)

	assert.Equal(t, []string{"a x", "b x"},
		e.Run(prun, "--pid", pid, "-n", "2", "-x", "WORD=x", "sh", "-c", "echo $PMIX_HOSTNAME $WORD").OK().Sorted())
	assert.Equal(t, "one\ntwo\n", e.Input("one\ntwo\n").Run(prun, "--dvm-uri", "file:uri", "-n", "1", "cat").OK().Stdout)
	assert.Equal(t, "[3,0]<stdout>: hi\n",
		e.Run(prun, "--pid", pid, "--output", "tag", "-n", "1", "echo", "hi").OK().Stdout)
	e.Run(pterm, "--pid", pid).OK()
	p.Wait().OK()
}
