package managers

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// A gridEngine is one subtest's view of the cluster that TestGridEngine has.
type gridEngine struct {
	*harness.Env
	t *testing.T
}

// run submits a script, waits for its job, and returns what that printed.
func (g gridEngine) run(options, script string) string {
	g.t.Helper()
	name := filepath.Base(g.t.Name())
	// A job's login shell resets PATH.
	g.Write(name, "PATH="+harness.BinDir(g.t)+":$PATH\nset -e\n"+script+"\n")
	g.Write(name+".out", "")
	result := g.Run(words("qsub -sync y -cwd -j y -o " + name + ".out " + options + " " + name)...)
	out := g.Read(name + ".out")
	require.Zero(g.t, result.Status, "%v\n%s", result, out)
	return out
}

// second is shell text for the job's second node.
const second = `$(awk 'NR == 2 { print $1 }' "$PE_HOSTFILE")`

// The subtests share a cluster, since starting Grid Engine takes longer than any of them.
func TestGridEngine(t *testing.T) {
	c := withoutSSH(t, harness.NewGridEngineCluster(t, 3))
	test := func(name string, f func(*testing.T, gridEngine)) {
		t.Run(name, func(t *testing.T) { f(t, gridEngine{c.For(t), t}) })
	}

	for _, peer := range []string{"openmpi5", "mpich5"} {
		test(peer, func(t *testing.T, g gridEngine) {
			python := filepath.Join(need.Peer(t, peer), "bin", "python")
			g.Write("count.py", `from mpi4py import MPI
names = MPI.COMM_WORLD.allgather(MPI.Get_processor_name())
if MPI.COMM_WORLD.rank == 0: print(len(names), "ranks on", len(set(names)))`)
			require.Equal(t, "4 ranks on 3\n", g.run("-pe mpi 4", "prterun "+python+" count.py"))
		})
	}

	test("TheSecretIsInNoFileOrArgument", func(t *testing.T, g gridEngine) {
		g.Write("seek", seekSecret)
		require.Equal(t, "looked\n", g.run("-pe mpi 2", "prterun --host "+second+` sh seek "$SGE_ROOT/spool"`))
	})

	test("AKilledDaemonCostsOnlyItsNode", func(t *testing.T, g gridEngine) {
		out := g.run("-pe mpi 3", `prte --daemonize 2>/dev/null
prun --host `+second+` sh -c 'kill -KILL $PPID' 2>/dev/null || true
# Once qmaster has accounted for the task, it has judged it too.
until grep -q ":$JOB_ID:sge:" "$SGE_ROOT/default/common/accounting" 2>/dev/null; do sleep 0.1; done
prun hostname | wc -l
pterm`)
		require.Equal(t, "2\n", out)
		require.NotContains(t, g.Sh(`cat "$SGE_ROOT/spool/qmaster/messages"`).OK().Stdout, "killing job")
	})

	test("ALooseEnvironmentGetsARemedy", func(t *testing.T, g gridEngine) {
		out := g.run("-pe loose 2", "! prterun true")
		for _, phrase := range []string{"didn't accept task", "control_slaves TRUE", "qconf -mp loose", "--launcher ssh"} {
			require.Contains(t, out, phrase)
		}
	})

	test("ArrayTasksFindTheirOwnDVM", func(t *testing.T, g gridEngine) {
		require.Equal(t, "own\nown\n", g.run("-t 1-2 -q all.q@node1 -pe mpi 1", "task=$SGE_TASK_ID\n"+findOwnDVM))
	})

	test("OurNodeNamedInFullGetsNoSecondDaemon", func(t *testing.T, g gridEngine) {
		// Here qrsh would be refused.
		require.Regexp(t, `^node\d\.cluster\.test\nnode\d\n$`, g.run("-pe loose 1", `cut -d' ' -f1 "$PE_HOSTFILE"
prterun hostname`))
	})

	test("CommandsTakeTurns", func(t *testing.T, g gridEngine) {
		// Each agent counts the controller's commands, which last as long as their daemons.
		agent := g.Write("agent", "#!/bin/sh\npgrep -cx -P $(cat "+g.Path("pid")+") qrsh >>"+g.Path("started")+
			"\nexec "+harness.Bin(t, "prte")+` "$@"`)
		g.run("-pe mpi 3", "prterun --report-pid pid --prtemca plm_ssh_num_concurrent 1 --launch-agent "+agent+" true")
		require.Equal(t, "1\n2\n", g.Read("started"))
	})

	test("TheDoctorUsesQrsh", func(t *testing.T, g gridEngine) {
		require.Regexp(t, `(?s)login +ok +node\S+ +through sge.*connections +ok +(node\S+,){2}node.*No fault found`,
			g.run("-pe mpi 3", "prtectl doctor"))
		require.Regexp(t, "(?s)FAULT.*control_slaves TRUE", g.run("-pe loose 2", "! prtectl doctor"))
	})

	test("ADVMEndsWithItsJob", func(t *testing.T, g gridEngine) {
		for _, options := range []string{"-pe mpi 2", ""} {
			g.run(options, abandonDVM)
			awaitNone(t, c, "prte", "sleep")
		}
	})
}
