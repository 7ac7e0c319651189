package managers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// binding is shell text for the CPUs that a rank may use.
const binding = "$(sed -n 's/^Cpus_allowed_list:\\s*//p' /proc/self/status)"

func allowedCPUs(t *testing.T) []int {
	cpus := slices.Collect(topo.Allowed().All())
	if len(cpus) < 2 {
		need.Missing(t, "two CPUs")
	}
	return cpus
}

// slurm is the cluster, which must have no job left when the test ends.
func slurm(t *testing.T) *harness.Cluster {
	c := cluster(t)
	endsIdle(t, c)
	return c
}

func endsIdle(t *testing.T, c *harness.Cluster) {
	t.Cleanup(func() {
		if !t.Failed() {
			awaitIdle(t, c)
		}
	})
}

// awaitIdle waits until Slurm would place a job as on a new cluster.
func awaitIdle(t *testing.T, c *harness.Cluster) {
	t.Helper()
	harness.Eventually(t, "idle nodes", func() bool { return c.Sh("squeue -h; sinfo -h -o %T").OK().Stdout == "idle\n" })
}

func awaitJobs(t *testing.T, c *harness.Cluster, n int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(n, " jobs in squeue"), func() bool {
		return len(c.Run("squeue", "-h").OK().Lines()) == n
	})
}

func words(text string, more ...string) []string { return append(strings.Fields(text), more...) }

func TestSSHIsUnusable(t *testing.T) {
	cluster(t).Run("ssh", "node1", "true").Exits(255, "Permission denied")
}

func TestMPIUnderSlurm(t *testing.T) {
	const program = `from mpi4py import MPI
names = MPI.COMM_WORLD.allgather(MPI.Get_processor_name())
if MPI.COMM_WORLD.rank == 0: print(*names)`
	for _, peer := range []string{"openmpi5", "mpich5"} {
		t.Run(peer, func(t *testing.T) {
			python := filepath.Join(need.Peer(t, peer), "bin", "python")
			onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
				c.Write("hello.py", program)
				c.Write("job", "#!/bin/sh\nprterun "+python+" hello.py\n")
				// Slurm's four CPUs a node make these 4,1 and 2,1.
				for shape, want := range map[string]string{
					"-N2 -n5":                   "node1 node1 node1 node1 node2\n",
					"-N2 -n3 --cpus-per-task=2": "node1 node1 node2\n",
				} {
					require.Equal(t, want, c.Run(words("salloc -Q "+shape+" ./job")...).OK().Stdout, shape)
					awaitIdle(t, c)
					c.Run(words("sbatch -Q -o out -e err " + shape + " job")...).OK()
					awaitIdle(t, c)
					require.Equal(t, want, c.Read("out"), "%s: %s", shape, c.Read("err"))
				}
			})
		})
	}
}

func TestCPUsPerTask(t *testing.T) {
	allowedCPUs(t)
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		widths := func(options string) (widths []int) {
			out := c.Run(words("salloc -Q -N2 -n2 -c2 prterun "+options+" sh -c", "echo $SLURM_CPUS_PER_TASK "+binding)...).OK()
			for _, line := range out.Lines() {
				list, inherited := strings.CutPrefix(line, "2 ")
				require.True(t, inherited, line)
				cpus, err := cpuset.Parse(list)
				require.NoError(t, err)
				widths = append(widths, cpus.Count())
			}
			return widths
		}
		require.Equal(t, []int{2, 2}, widths(""))
		require.Equal(t, []int{1, 1}, widths("--map-by hwthread --bind-to hwthread"))
	})
}

func TestInsideAStep(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		require.Equal(t, map[string]int{"node1": 4, "node2": 2, "node3": 1},
			hosts(c.Env, words("salloc -Q -N3 -n7 srun -N1 -n1 prterun")...))
	})
}

func TestHeterogeneousJob(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		require.Equal(t, map[string]int{"node1": 1, "node2": 2, "node3": 2},
			hosts(c.Env, words("salloc -Q -w node1 -n1 : -w node[2-3] -n4 -c2 prterun")...))
	})
}

func TestScancelLeavesNothing(t *testing.T) {
	for _, submit := range []string{"salloc -Q", "sbatch -Q -o /dev/null"} {
		t.Run(words(submit)[0], func(t *testing.T) {
			onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
				c.Write("job", "#!/bin/sh\nprterun sh -c 'setsid sleep 1000 & touch up.$PMI_RANK; exec sleep 1000'\n")
				p := c.Start(words(submit + " -N3 --job-name=job ./job")...)
				harness.Eventually(t, "three ranks", func() bool {
					up, _ := filepath.Glob(c.Path("up.*"))
					return len(up) == 3
				})
				require.Regexp(t, `(?m)^prterun node\[1-3\]$`, c.Run("squeue", "-h", "-s", "-o", "%j %N").OK().Stdout)
				c.Run("scancel", "--name=job").OK()
				out := p.Wait()
				if strings.HasPrefix(submit, "salloc") {
					require.NotZero(t, out.Status, out.String())
				}
			})
		})
	}
}

func TestActivateOneByOne(t *testing.T) {
	c := slurm(t)
	dvm(t, c.Env, words("salloc -Q -N4 -n11 prte --hostfile", c.Write("last", "node3\nnode4\n"))...)
	require.Equal(t, map[string]int{"node3": 2, "node4": 1}, slots(t, c.Env))
	c.Run("prun", "--activate", "node1", "-n", "1", "true").OK()
	c.Run("prun", "--activate", "node2", "-n", "1", "true").OK()
	want := map[string]int{"node1": 4, "node2": 4, "node3": 2, "node4": 1}
	require.Equal(t, want, slots(t, c.Env))
	require.Equal(t, want, hosts(c.Env, "prun"))
	require.Len(t, c.Run("squeue", "-h", "-s").OK().Lines(), 3)
}

func TestHostOutsideTheAllocation(t *testing.T) {
	c := slurm(t)
	c.Run(words("salloc -Q -N1 prterun --add-host node3 true")...).Exits(1, "node3", "allocation")
	c.Run(words("salloc -Q -N1 prterun --host node3 true")...).Exits(2, "node3", "allocation")
}

func TestGrowByASecondJob(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		p := dvm(t, c.Env, words("salloc -Q -N1 --time=30 prte")...)
		c.Run("prtectl", "grow", "--nodes", "2").OK()
		require.Equal(t, map[string]int{"node1": 1, "node2": 4, "node3": 4}, hosts(c.Env, "prun"))
		require.Equal(t, []string{"node1 30:00", "node[2-3] 30:00"}, c.Run("squeue", "-h", "-o", "%N %l").OK().Sorted())

		c.Run("prtectl", "shrink", "node2").OK()
		harness.Eventually(t, "node2 to go back", func() bool {
			return slices.Equal([]string{"node1", "node3"}, c.Run("squeue", "-h", "-o", "%N").OK().Sorted())
		})
		require.Equal(t, map[string]int{"node1": 1, "node3": 4}, hosts(c.Env, "prun"))
		c.Run("prtectl", "shrink", "node3").OK()
		awaitJobs(t, c, 1)

		id := strings.TrimSpace(c.Run("prtectl", "reserve", "--nodes", "2").OK().Stdout)
		awaitJobs(t, c, 2)
		c.Run("prtectl", "release", id).OK()
		awaitJobs(t, c, 1)

		c.Run("prtectl", "grow", "--nodes", "9").Exits(1, "only 3 besides ours")
		c.Run("prtectl", "grow", "--nodes", "1").OK()
		c.Run("pterm").OK()
		require.Empty(t, p.Wait().OK().Stderr)
		// Slurm miscounts a node that left an exclusive job, until this.
		c.Run("scontrol", "reconfigure").OK()
		left, _ := filepath.Glob(c.Path("slurm*"))
		require.Empty(t, left)
	})
}

func TestNoJobOutlivesAKilledDVM(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		// The parent job stays, so only we can have ended the others.
		parent := c.Start(words("salloc -Q -N1 sh -c", "prte --report-pid pid; cat")...)
		parent.AwaitLine("DVM ready")
		c.Run("prtectl", "grow", "--nodes", "1").OK()
		c.Run(words("salloc -Q -N1 --exclusive --no-shell --job-name=other")...).OK()
		pending := c.Start("prtectl", "grow", "--nodes", "2")
		awaitJobs(t, c, 4)
		require.Len(t, c.Run("squeue", "-h", "--states=PENDING").OK().Lines(), 1)

		pid, err := strconv.Atoi(strings.TrimSpace(c.Read("pid")))
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		require.NotZero(t, pending.Wait().Status)
		awaitJobs(t, c, 2)
		c.Run("scancel", "--name=other").OK()
		require.NoError(t, parent.Stdin.Close())
		parent.Wait()
	})
}

func TestTreeOutlivesOneTask(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		p := dvm(t, c.With("SLURM_KILL_BAD_EXIT=1", "SLURM_WAIT=1"), words("salloc -Q -w node[1-3] prte")...)
		c.Run("prun", "--host", "node2", "sh", "-c", "kill -KILL $PPID; sleep 1000").Exits(1, "lost node node2")
		require.Equal(t, map[string]int{"node1": 1, "node3": 1}, hosts(c.Env, "prun"))
		c.Run("pterm").OK()
		p.Wait()
	})
}

func TestSrunsOwnWords(t *testing.T) {
	slurm(t).Run(words("salloc -Q -N2 prterun --prtemca plm_slurm_args --bogus true")...).
		Exits(1, "unrecognized option '--bogus'")
}

func TestExecutableIsBroadcast(t *testing.T) {
	c := slurm(t)
	prterun := c.Path("bin/prterun")
	harness.Copy(t, harness.Bin(t, "prterun"), prterun)
	c.Hide("node2", c.Path("bin"))
	c.Hide("node3", c.Path("bin"))
	// This one has another build, which is to say so and exit.
	c.On("node3").Sh(`printf '#!/bin/sh\nexit 86\n' >bin/prterun; chmod +x bin/prterun`).OK()

	out := c.Run("salloc", "-Q", "-N3", prterun, "hostname").OK()
	require.Equal(t, harness.Nodes(3), out.Sorted())
	require.Empty(t, out.Stderr)
	require.Empty(t, c.On("node2").Run("ls", "/dev/shm").OK().Stdout)
	_, err := os.Stat(prterun)
	require.NoError(t, err)
}
