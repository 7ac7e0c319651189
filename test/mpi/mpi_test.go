package mpi_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

const unequalHosts = "node1:1,node2:3,node3:2"

// sums returns what basics.c prints, given how many ranks share each rank's node.
func sums(shared ...int) (lines []string) {
	size := len(shared)
	for rank, n := range shared {
		lines = append(lines, fmt.Sprintf("%d of %d: sum %d shared %d", rank, size, size*(size-1)/2, n))
	}
	return lines
}

// programs returns basics.c and, where the library has mpi4py, its twin.
func programs(t *testing.T, library string) [][]string {
	list := [][]string{{build(t, library, "basics")}}
	if library == openMPI5 || library == mpich5 {
		script := filepath.Join(harness.Root(t), "test", "mpi", "testdata", "allreduce.py")
		list = append(list, []string{filepath.Join(need.Peer(t, library), "bin", "python"), script})
	}
	return list
}

func prterun(e *harness.Env, options string, command ...string) harness.Result {
	return e.Run(slices.Concat([]string{"prterun"}, strings.Fields(options), command)...)
}

func TestOneHost(t *testing.T) {
	each(t, everyMPI, func(t *testing.T, library string) {
		e := harness.New(t)
		for _, program := range programs(t, library) {
			assert.Equal(t, sums(3, 3, 3), prterun(e, "-n 3", program...).OK().Sorted())
			prterun(oneHost(t, library), "-n 2", append(program, "abort", "7")...).Exits(7, "rank 1")
		}
	})
}

func TestThreeHosts(t *testing.T) {
	each(t, everyMPIOverTCP, func(t *testing.T, library string) {
		list := programs(t, library)
		c := harness.NewCluster(t, 3)
		for _, program := range list {
			assert.Equal(t, sums(1, 3, 3, 3, 2, 2), prterun(c.Env, "--host "+unequalHosts, program...).OK().Sorted())
		}
		e := c.With(quick...)
		assert.Equal(t, sums(1, 3, 2, 3, 2, 3), prterun(e, "--map-by node --host "+unequalHosts, list[0]...).OK().Sorted())
		prterun(e, "--host node1,node2,node3", list[0][0], "abort", "7").Exits(7, "rank 2", "node3")
	})
}

func TestPretendHosts(t *testing.T) {
	each(t, slices.Concat(everyMPIOverTCP, onLibpmix3), func(t *testing.T, library string) {
		program := build(t, library, "basics")
		out := prterun(oneHost(t, library), "--launcher local --host a:2,b:2", program).OK()
		assert.Equal(t, sums(2, 2, 2, 2), out.Sorted())
	})
}

func TestAppNumbersAndUniverse(t *testing.T) {
	each(t, slices.Concat(everyMPI, onLibpmix3), func(t *testing.T, library string) {
		program := build(t, library, "basics")
		out := prterun(oneHost(t, library), "--host localhost:5 -n 1",
			program, "attributes", ":", "-n", "2", program, "attributes")
		assert.Equal(t, []string{"0: app 0 universe 5", "1: app 1 universe 5", "2: app 1 universe 5"}, out.OK().Sorted())
	})
}

func TestFailuresEndTheJob(t *testing.T) {
	each(t, slices.Concat(everyMPI, onLibpmix3), func(t *testing.T, library string) {
		program := build(t, library, "basics")
		e := oneHost(t, library)
		prterun(e, "-n 2", program, "unfinalized").Exits(1, "rank 1", "Finalize")
		prterun(e, "-n 2", program, "abort", "0").Exits(1, "rank 1")
		prterun(e, "-n 1", program, ":", "-n", "1", "true").Exits(1, "rank 1", "without joining")
	})
}

func TestAKilledJobLeavesNoSharedMemory(t *testing.T) {
	each(t, slices.Concat(everyMPIOverTCP, onLibpmix3), func(t *testing.T, library string) {
		program := build(t, library, "basics")
		c := harness.NewCluster(t, 2) // whose hosts each have a /dev/shm of their own
		prterun(c.With(quick...), "--host node1:2,node2:2", program, "kill").Exits(137, "rank 3")
		for _, host := range harness.Nodes(2) {
			assert.Empty(t, c.On(host).Run("ls", "-A", "/dev/shm").OK().Stdout, host)
		}
	})
}

func TestSessions(t *testing.T) {
	each(t, []string{openMPI5, mpich5}, func(t *testing.T, library string) {
		program := build(t, library, "sessions")
		e := harness.NewCluster(t, 2).With(quick...)
		assert.Equal(t,
			[]string{"even 0: sum 2", "even 2: sum 2", "mpi://WORLD 0: sum 3", "mpi://WORLD 1: sum 3", "mpi://WORLD 2: sum 3"},
			prterun(e, "--host node1:2,node2:1", program, "even", "mpi://WORLD").OK().Sorted())
	})
}

func TestShrink(t *testing.T) {
	program := build(t, openMPI5, "shrink")
	c := harness.NewCluster(t, 3)
	e := c.With(quick...)
	survivors := []string{"0 of 3: told, sum 3", "1 of 3: told, sum 3", "2 of 3: told, sum 3"}
	assert.Equal(t, survivors, prterun(e, "--with-ft ulfm --host node1:2,node2:2", program).OK().Sorted())

	p := e.Start("prterun", "--with-ft", "ulfm", "--host", "node1:2,node2:1,node3:1", program, "wait")
	p.AwaitLine("waiting")
	c.Crash("node3")
	assert.Equal(t, append(survivors, "waiting"), p.Wait().OK().Sorted())
}

func TestSpawn(t *testing.T) {
	each(t, slices.Concat(everyMPIOverTCP, onLibpmix3), func(t *testing.T, library string) {
		program := build(t, library, "dynamic")
		c := harness.NewCluster(t, 3)
		e := c.With(quick...)
		here := filepath.Base(c.Dir)
		child := func(rank int, word string, app int, node, dir string, total int) string {
			return fmt.Sprintf("child %d (%s) app %d on %s in %s: %d", rank, word, app, node, dir, total)
		}
		spawn := func(args ...string) []string {
			return prterun(e, "--host node1:3,node2:2 -n 1", append([]string{program, "spawn"}, args...)...).OK().Sorted()
		}
		require.NoError(t, os.Mkdir(e.Path("elsewhere"), 0o755))
		assert.Equal(t, []string{child(0, "two words", 0, "node2", "elsewhere", 2), "spawn 0: 2"},
			spawn("1", "host", "node2", "wdir", e.Path("elsewhere")))
		if library == mpich5 { // Open MPI does not pass this key on
			assert.Equal(t, []string{child(0, "two words", 0, "node1", here, 2), "spawn 0: 2"},
				spawn("1", "path", filepath.Dir(program)))
		}
		assert.Equal(t, []string{child(0, "two words", 0, "node2", here, 2), "spawn 0: 2"},
			spawn("1", "hostfile", e.Write("hosts", "node2\n")))
		assert.Equal(t, []string{child(0, "two words", 0, "node3", here, 2), "spawn 0: 2"},
			spawn("1", "add-host", "node3:1", "host", "node3"))
		assert.Equal(t, []string{
			child(0, "two words", 0, "node1", here, 3), child(1, "two words", 0, "node2", here, 3), "spawn 0: 3",
		}, spawn("2", "map_by", "node"))

		assert.Equal(t, []string{
			child(0, "a", 0, "node1", here, 5), child(1, "b", 1, "node2", here, 5), child(2, "b", 1, "node2", here, 5),
			"multiple 0: 5", "multiple 1: 5",
		}, prterun(e, "--host node1:3,node2:2 -n 2", program, "multiple").OK().Sorted())

		prterun(e, "--host node1,node2 -n 1", program, "failing").Exits(9)
	})
}

func TestSpawnOfNoMPIProgram(t *testing.T) {
	each(t, slices.Concat(everyMPIOverTCP, onLibpmix3), func(t *testing.T, library string) {
		program := build(t, library, "dynamic")
		e := oneHost(t, library)
		out := prterun(e, "--host localhost:2 -n 1", program, "other", "/no/such/program")
		assert.Equal(t, []string{"refused"}, out.Exits(0, "/no/such/program").Lines(), "only the call fails")
		prterun(e, "--host localhost:2 -n 1", program, "other", "true").Exits(1, "without calling MPI_Init")
	})
}

func TestConnectAndAccept(t *testing.T) {
	each(t, slices.Concat(everyMPIOverTCP, onLibpmix3), func(t *testing.T, library string) {
		program := build(t, library, "dynamic")
		e := harness.NewCluster(t, 2).With(quick...)
		dvm(e, t, "--host", "node1:2,node2:2")
		server := e.Start("prun", "-n", "2", "--map-by", "node", program, "accept")
		server.AwaitLine("published")
		assert.Equal(t, []string{"connect 0: 3"}, e.Run("prun", "-n", "1", program, "connect").OK().Lines())
		assert.Equal(t, []string{"accept 0: 3", "accept 1: 3", "published"}, server.Wait().OK().Sorted())
	})
}

func TestVariables(t *testing.T) {
	e := harness.New(t).With(
		"MPIR_CVAR_PMI_VERSION=2", "PMI_RANK=9", "PMI_PORT=elsewhere:1", "PMIX_SERVER_URI4=elsewhere", "MASTER_PORT=1234")
	out := prterun(e, "--launcher local --host a:1,b:2 --personality torch", "sh", "-c",
		`echo $PMI_RANK $OMPI_COMM_WORLD_LOCAL_RANK $MPIR_CVAR_PMI_VERSION ${PMI_PORT-no} ${PMIX_SERVER_URI4-no} `+
			`$RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $MASTER_PORT`)
	assert.Equal(t, []string{"0 0 2 no no 0/3 0/1 1234", "1 0 2 no no 1/3 0/2 1234", "2 1 2 no no 2/3 1/2 1234"},
		out.OK().Sorted())
}

// Slurm's variables make each library look for Slurm's own PMI.
func TestInsideASlurmAllocation(t *testing.T) {
	each(t, slices.Concat(everyMPIOverTCP, onLibpmix3), func(t *testing.T, library string) {
		program := build(t, library, "basics")
		e := harness.NewSlurmCluster(t, 2).With(quick...)
		out := e.Run("salloc", "-Q", "-N2", "--ntasks-per-node=2", "prterun", "--bind-to", "none", program)
		assert.Equal(t, sums(2, 2, 2, 2), out.OK().Sorted())
	})
}
