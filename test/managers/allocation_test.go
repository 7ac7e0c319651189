package managers

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

func TestJobsThatShareANodeFindTheirOwnDVM(t *testing.T) {
	for name, pair := range map[string][2][]string{
		"lsf array": {{"LSB_JOBID=7", "LSB_JOBINDEX=1"}, {"LSB_JOBID=7", "LSB_JOBINDEX=2"}},
		"cobalt":    {{"COBALT_JOBID=7"}, {"COBALT_JOBID=8"}},
		"flux":      {{"SLURM_JOB_ID=7", "FLUX_URI=local:///a"}, {"SLURM_JOB_ID=7", "FLUX_URI=local:///b"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := cluster(t)
			var pids [2]int
			for i, job := range pair {
				pids[i] = dvm(t, c.With(job...), "prte", "--prtemca", "ras", "none").Pid
			}
			for i, job := range pair {
				require.Equal(t, fmt.Sprintln(pids[i]), c.With(job...).Sh("prun -n 1 sh -c 'echo $PPID'").OK().Stdout)
			}
		})
	}
}

// findOwnDVM is a script for tasks 1 and 2 of an array, which know their number as $task.
const findOwnDVM = `meet() {
	touch $1.$task
	until [ -e $1.1 -a -e $1.2 ]; do sleep 0.1; done
}
prte --daemonize --report-pid pid.$task >/dev/null
meet started
[ "$(prun sh -c 'echo $PPID')" = "$(cat pid.$task)" ] && echo own
meet asked
pterm >/dev/null`

func TestSlurmsArrayTasksFindTheirOwnDVM(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		require.Equal(t, []string{"own", "own"},
			batch(t, c, "--array=1-2 -w node1 --open-mode=append", "task=$SLURM_ARRAY_TASK_ID\n"+findOwnDVM))
	})
}

// seekSecret is a rank that names those of its arguments' files, and of all processes'
// command lines, that hold its daemon's secret.
const seekSecret = `tr '\0' '\n' </proc/$PPID/environ | sed -n 's/^PRTE_DVM_SECRET=//p' >secret
test -s secret && echo looked
grep -rlFf secret "$@" /dev/shm /proc/[0-9]*/cmdline 2>/dev/null
env | grep -Ff secret
exit 0`

func TestSlurmKeepsTheSecretInNoFile(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		c.Write("seek", seekSecret)
		const folders = `$(scontrol show config | sed -n 's/^\(SlurmdSpoolDir\|StateSaveLocation\) *= //p')`
		require.Equal(t, []string{"looked"}, batch(t, c, "-w node[1-2]", "prterun --host node2 sh seek "+folders))
	})
}

func TestAFluxJobFindsItsInstancesDVM(t *testing.T) {
	e := standIn(t, cluster(t), "flux").With("FLUX_ENCLOSING_ID=f9")
	dvm(t, e, "prte", "--host", "node4")
	e.With("FLUX_URI=local:///other-node", "FLUX_JOB_ID=f1").Run("prun", "true").OK()
}

func TestFluxsDrainedNodesGetNoRanks(t *testing.T) {
	c := cluster(t)
	e := standIn(t, c, "flux").With("STANDIN_R_UP=" + c.Write("up", `{"version": 1, "execution": {
		"nodelist": ["node[1,3]"], "R_lite": [{"rank": "0,2", "children": {"core": "0"}}]}}`))
	require.Equal(t, map[string]int{"node1": 1, "node3": 1}, hosts(e, "prterun"))
}

func TestPBSIsFoundWhereItIsInstalled(t *testing.T) {
	c := cluster(t)
	e := standIn(t, c, "pbs").With("PATH=" + harness.BinDir(t) + ":" + os.Getenv("PATH"))
	e.Run("prterun", "true").Exits(1, "using ssh", "pbs_tmrsh")

	tmrsh := filepath.Join(harness.Root(t), "test", "managers", "testdata", "pbs", "pbs_tmrsh")
	c.Write("pbs/bin/pbs_tmrsh", "#!/bin/sh\nexec "+tmrsh+` "$@"`)
	require.Equal(t, uneven, hosts(e.With("PBS_EXEC="+c.Path("pbs")), "prterun"))
	conf := c.Write("pbs.conf", "PBS_SERVER=head\nPBS_EXEC="+c.Path("pbs")+"\n")
	require.Equal(t, uneven, hosts(e.With("PBS_CONF_FILE="+conf), "prterun"))
}

func TestOurNodeNamedInFullGetsNoSecondDaemon(t *testing.T) {
	c := cluster(t)
	e := standIn(t, c, "pbs").With("PBS_NODEFILE=" + c.Write("full", "head.cluster.test\n"))
	require.Equal(t, map[string]int{"head": 1}, hosts(e, "prterun"))
	require.Empty(t, e.Read("calls"))
}

func TestRanksGetNoneOfTheirDaemonsPALSTask(t *testing.T) {
	e := standIn(t, cluster(t), "pals").With("PALS_RANKID=9")
	require.Equal(t, []string{"PALS_APID=app", "PALS_NODEID=0"},
		e.Sh("prterun --host node1 env | grep ^PALS_").OK().Sorted())
}

func TestTheDoctorTriesTheManagersLauncher(t *testing.T) {
	for _, dir := range []string{"pbs", "pals"} {
		t.Run(dir, func(t *testing.T) {
			e := standIn(t, cluster(t), dir)
			require.Regexp(t, `login +ok +node\[1-4\] +through `+dir, e.Run("prtectl", "doctor").OK().Stdout)
			broken := e.With("STANDIN_BROKEN=the licence has run out").Run("prtectl", "doctor").Exits(1)
			require.Contains(t, broken.Stdout, "the licence has run out")
		})
	}
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		out := c.Run(words("salloc -Q -N2 prtectl doctor")...).OK().Stdout
		require.Regexp(t, `login +ok +node\[1-2\] +through slurm`, out)
	})
}

func TestCommandsForOneNodeTakeTurns(t *testing.T) {
	c := cluster(t)
	// The agent fails if the command for a later node has been started.
	agent := c.Write("agent", fmt.Sprintf(`#!/bin/sh
[ "$(grep -c ^blaunch %s)" = "$(hostname | tr -cd 0-9)" ] && exec %s "$@"`, c.Path("calls"), harness.Bin(t, "prte")))
	// Turns that ended only for want of an answer would outlast this.
	e := standIn(t, c, "lsf").With("PRTE_MCA_plm_ssh_num_concurrent=1", "PRTE_MCA_prte_startup_timeout=25")
	require.Equal(t, uneven, hosts(e, "prterun", "--launch-agent", agent))
}
