package managers

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// slurm24 is slurm with release 24.11 in place of 22.05.
func slurm24(t *testing.T) *harness.Cluster {
	c := cluster(t)
	c.UseSlurm24(t)
	endsIdle(t, c)
	return c
}

// onEachSlurm runs test under each of the real releases.
func onEachSlurm(t *testing.T, test func(t *testing.T, c *harness.Cluster)) {
	t.Run("22.05", func(t *testing.T) { test(t, slurm(t)) })
	t.Run("24.11", func(t *testing.T) { test(t, slurm24(t)) })
}

// batch runs script as a job of the given shape, and returns its lines in order.
func batch(t *testing.T, c *harness.Cluster, shape, script string) []string {
	t.Helper()
	c.Write("job", "#!/bin/sh\n"+script+"\n")
	c.Run(words("sbatch -Q -o out " + shape + " job")...).OK()
	awaitIdle(t, c)
	return c.Run("sort", "out").OK().Lines()
}

// mortal is for a DVM that is to lose a node, where no process is left to remove its files.
func mortal(c *harness.Cluster) *harness.Env { return c.With("TMPDIR=" + c.Dir) }

// fail has Slurm take a node for dead, and returns what brings it back.
func fail(c *harness.Cluster, node string) (resume func()) {
	// Unless it is drained, it comes back when its slurmd is next heard from.
	c.Run("scontrol", "update", "nodename="+node, "state=drain", "reason=test").OK()
	c.Run("scontrol", "update", "nodename="+node, "state=down", "reason=test").OK()
	return func() { c.Run("scontrol", "update", "nodename="+node, "state=resume").OK() }
}

func awaitSlots(t *testing.T, c *harness.Cluster, want map[string]int) {
	t.Helper()
	harness.Eventually(t, "the failed node alone to be lost", func() bool { return maps.Equal(want, slots(t, c.Env)) })
}

const showGPUs = `--map-by ppr:1:node --bind-to none sh -c 'echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES'`

func TestDVMOutlivesAFailedNode(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		dvm(t, mortal(c), words("salloc -Q --no-kill -w node[1-3] -c3 --gpus-per-node=2 prte")...)
		// The daemons' step has all of the job's CPUs, and keeps nothing from others.
		require.Contains(t, c.Run("scontrol", "show", "step").OK().Stdout, " CPUs=9 ")
		c.Sh("srun --jobid=$(squeue -h -o %A) -N3 -n3 -c3 --gres=gpu:2 true").OK()
		defer fail(c, "node3")()
		awaitSlots(t, c, map[string]int{"node1": 1, "node2": 1})
		require.Equal(t, []string{"node1 0,1", "node2 0,1"}, c.Sh("prun "+showGPUs).OK().Sorted())
	})
}

func TestJobOutlivesAFailedNode(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		p := mortal(c).Start(words("salloc -Q --no-kill -w node[1-3] prterun --enable-recovery --stdin all sh -c",
			"echo $SLURMD_NODENAME waits; read word; echo $SLURMD_NODENAME $word")...)
		harness.Eventually(t, "three ranks", func() bool { return strings.Count(p.Stdout(), "waits") == 3 })
		defer fail(c, "node3")()
		harness.Eventually(t, "the loss", func() bool { return strings.Contains(p.Stderr(), "lost node") })
		_, err := p.Stdin.Write([]byte("lives\n"))
		require.NoError(t, err)
		require.Equal(t, []string{"node1 lives", "node1 waits", "node2 lives", "node2 waits", "node3 waits"},
			p.Wait().Sorted())
	})
}

func TestGrownJobOutlivesAFailedNode(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		p := dvm(t, mortal(c), words("salloc -Q -w node1 prte")...)
		c.Run("prtectl", "grow", "--nodes", "3").OK()
		defer fail(c, "node3")()
		awaitSlots(t, c, map[string]int{"node1": 1, "node2": 4, "node4": 4})
		require.Equal(t, []string{"node1", "node2 0,1,2,3", "node4 0,1,2,3"}, c.Sh("prun "+showGPUs).OK().Sorted())
		c.Run("pterm").OK()
		require.NotContains(t, p.Wait().OK().Stderr, "cannot give")
	})
}

func TestFirstNodeIsInTheStep(t *testing.T) {
	const show = ` sh -c 'echo $SLURMD_NODENAME $SLURM_NODEID step=$SLURM_STEP_ID'`
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		require.Equal(t, []string{"node1 0 step=0", "node2 1 step=0"}, batch(t, c, "-w node[1-2]", "prterun"+show))
		require.Equal(t, []string{"node1 0 step=", "node2 0 step=0"},
			batch(t, c, "-w node[1-2]", "prterun --prtemca ras_base_launch_orted_on_hn 0"+show))
		require.Equal(t, []string{"node1 0 step=", "node1 0 step=0"},
			batch(t, c, "-w node1", "prterun"+show+"; prterun --prtemca ras_base_launch_orted_on_hn 1"+show))
	})
}

// The first node has the controller and a daemon, and is still one node, the local one.
func TestFirstNodeIsStillLocal(t *testing.T) {
	const script = `prte --daemonize >/dev/null
echo servers for tools $(dirname $TMPDIR/*/pmix.node1.tool.* | sort -u | wc -l)
echo here $(prun --host localhost hostname)
echo there $(prun --map-by :NOLOCAL hostname)
echo all $(echo | prun hostname | sort)
pterm >/dev/null`
	require.Equal(t, []string{"all node1 node2", "here node1", "servers for tools 1", "there node2"},
		batch(t, slurm(t), "-w node[1-2]", script))
}

func TestDaemonsSeeAllTheJobsGPUs(t *testing.T) {
	const all = " 0,1,2,3"
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		for shape, want := range map[string][]string{
			"-w node[1-2] -n2 --gpus=8":          {"node1" + all, "node2" + all},
			"-w node[1-2] -n8 --gpus-per-task=1": {"node1" + all, "node2" + all},
			"-w node[1-3] -n7 --gpus-per-task=1": {"node1" + all, "node2 0,1", "node3 0"},
		} {
			for _, options := range []string{"", "--enable-recovery", "--host node2"} {
				out := c.Run(words("salloc -Q "+shape+" sh -c", "prterun "+options+" "+showGPUs)...).OK()
				if strings.HasPrefix(options, "--host") {
					require.Equal(t, want[1:2], out.Sorted(), shape)
				} else {
					require.Equal(t, want, out.Sorted(), shape, options)
				}
				require.Empty(t, out.Stderr)
			}
		}
		require.Equal(t, []string{"node1" + all, "node2" + all},
			batch(t, c, "-w node[1-2] -n2 --gpus=8", "prterun "+showGPUs))
		require.Equal(t, []string{"node1 0", "node2 0,1", "node3 0,1"}, c.Run(words(
			"salloc -Q -w node1 --gpus=1 : -w node[2-3] -n2 --gpus-per-task=2 sh -c", "prterun "+showGPUs)...).OK().Sorted())
	})
}

func TestOnlySlurmsGPUsAreHandedOut(t *testing.T) {
	const script = byGPU + `sh -c 'echo $SLURMD_NODENAME $(env | grep -E "^[A-Z_]*(VISIBLE_DEV|_ORDINAL|ZE_AFF)")'`
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		e := withGPUs(c.Env, 4)
		c.Run(words("salloc -Q --no-shell --job-name=other -w node1 --gpus=2")...).OK()
		c.Run(words("salloc -Q --no-shell --job-name=other -w node2 --gpus=1")...).OK()
		c.Write("job", "#!/bin/sh\n"+script+"\n")
		want := []string{
			"node1 CUDA_VISIBLE_DEVICES=GPU-2", "node1 CUDA_VISIBLE_DEVICES=GPU-3",
			"node2 CUDA_VISIBLE_DEVICES=GPU-1", "node2 CUDA_VISIBLE_DEVICES=GPU-2",
		}
		// In a job of one node the grant is the script's own, and otherwise the step's.
		for nodes, ranks := range map[string]int{"node1": 2, "node[1-2]": 4} {
			e.Run(words("sbatch -Q -o out --ntasks-per-node=2 --gpus-per-node=2 -w " + nodes + " job")...).OK()
			awaitJobs(t, c, 2)
			require.Equal(t, want[:ranks], c.Run("sort", "out").OK().Lines())
		}
		c.Run("scancel", "--name=other").OK()
	})
}

// planned returns the CPUs of each rank of a job on nodes that have two packages of four
// cores, each with two threads, and what was said about them.
func planned(t *testing.T, e *harness.Env, command string) (cpus []string, notes string) {
	t.Helper()
	topology := filepath.Join(harness.Root(t), "internal", "resource", "place", "testdata", "2pkg-8core-smt2.xml")
	return plannedOn(t, e, topology, command)
}

func plannedOn(t *testing.T, e *harness.Env, topology, command string) (cpus []string, notes string) {
	t.Helper()
	out := e.Run(words(command, "--topology", topology, "--do-not-launch", "--display", "map", "--json", "true")...).OK()
	var shown struct{ Ranks []struct{ CPUs string } }
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &shown))
	for _, r := range shown.Ranks {
		cpus = append(cpus, r.CPUs)
	}
	return cpus, out.Stderr
}

func TestHintGivesWholeCores(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		cpus, _ := planned(t, c.Env, "salloc -Q -N1 -n2 -c2 --hint=nomultithread prterun")
		require.Equal(t, []string{"0-1,8-9", "2-3,10-11"}, cpus)
	})
}

func TestATaskWiderThanAPackage(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		topology := c.Write("small.xml", harness.New(t).Run(need.Program(t, "lstopo-no-graphics"),
			"--input", "package:2 core:2 pu:1", "--of", "xml").OK().Stdout)
		cpus, _ := plannedOn(t, c.Env, topology, "salloc -Q -N1 -n1 -c3 prterun")
		require.Equal(t, []string{"0-2"}, cpus)
	})
}

func TestTasksAreNeverNarrowed(t *testing.T) {
	job := harness.New(t).With("SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=a")
	for _, c := range []struct {
		tasks, cpus, options string
		want                 []string
	}{
		{"1", "12", "", []string{"0-5,8-13"}},
		{"1", "12", "--oversubscribe", []string{"0-5,8-13"}},
		{"3", "5", "", []string{"0-2,8-9", "4-6,12-13", "3,7,10-11,14"}},
		{"2", "12", "", []string{"", ""}},
		{"1", "12", "--bind-to core", []string{"0,8"}},
	} {
		e := job.With("SLURM_TASKS_PER_NODE="+c.tasks, "SLURM_CPUS_PER_TASK="+c.cpus)
		cpus, notes := planned(t, e, "prterun "+c.options)
		require.Equal(t, c.want, cpus, c)
		require.Equal(t, c.want[0] == "", strings.Contains(notes, "the ranks run unbound"), notes)
	}
	cpus, _ := planned(t, job.With("SLURM_HET_SIZE=2",
		"SLURM_JOB_NODELIST_HET_GROUP_0=a", "SLURM_TASKS_PER_NODE_HET_GROUP_0=1", "SLURM_CPUS_PER_TASK_HET_GROUP_0=4",
		"SLURM_JOB_NODELIST_HET_GROUP_1=b", "SLURM_TASKS_PER_NODE_HET_GROUP_1=1"), "prterun")
	require.Equal(t, []string{"", ""}, cpus)
}

func TestGrowInAHiddenPartition(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		c.Run("scontrol", "update", "partition=main", "hidden=yes").OK()
		defer func() { c.Run("scontrol", "update", "partition=main", "hidden=no").OK() }()
		// Nothing is hidden from root.
		for _, name := range []string{"prte", "prun", "prtectl", "pterm"} {
			harness.Copy(t, harness.Bin(t, name), c.Path("bin/"+name))
		}
		c.Run("chmod", "-R", "a+rwX", c.Dir, c.Tmp).OK()
		const script = `prte --daemonize >/dev/null; prtectl grow --nodes 9; prtectl grow --nodes 1 >/dev/null
prun --map-by ppr:1:node hostname; pterm >/dev/null`
		const nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups "
		out := c.With("HOME=" + c.Dir).Run(words(nobody+"salloc -Q -w node1 sh -c",
			"PATH="+c.Path("bin")+":/usr/bin; "+script)...).OK()
		require.Equal(t, harness.Nodes(2), out.Sorted(), out.Stderr)
		require.Contains(t, out.Stderr, "only 3 besides ours")
	})
}

func TestGrowUnderAStepManager(t *testing.T) {
	const script = `echo managed by $SLURM_STEPMGR
prte --daemonize >/dev/null; prtectl grow --nodes 1 >/dev/null; prun --map-by ppr:1:node hostname; pterm >/dev/null`
	require.Equal(t, []string{"managed by node1", "node1", "node2", "node3"},
		batch(t, slurm24(t), "--stepmgr -w node[1-2]", script))
}
