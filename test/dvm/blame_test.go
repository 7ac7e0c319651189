package dvm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
)

// inState waits until every thread of a process has the given letter for its state.
func inState(t *testing.T, pid int, letter string) {
	harness.Eventually(t, "a process in state "+letter, func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
		require.NotEmpty(t, threads)
		return !slices.ContainsFunc(threads, func(path string) bool {
			stat, _ := os.ReadFile(path)
			return !strings.Contains(string(stat), ") "+letter+" ")
		})
	})
}

func TestADeathIsBlamedThoughItsPeerIsHeardFirst(t *testing.T) {
	const abort = pmi + "echo cmd=abort exitcode=14 >&$PMI_FD; sleep 600"
	t.Run("a kill over an exit", func(t *testing.T) { heardLast(t, "exit 3", syscall.SIGKILL, 137, "SIGKILL") })
	t.Run("a crash over an abort", func(t *testing.T) { heardLast(t, abort, syscall.SIGSEGV, 139, "SIGSEGV") })
	t.Run("an exit over an abort", func(t *testing.T) { heardLast(t, abort, syscall.SIGUSR1, 5, "status 5") })
}

// heardLast ends rank 1 with a signal, and keeps that from the controller until rank 0
// has failed as well.
func heardLast(t *testing.T, peer string, sig syscall.Signal, status int, phrase string) {
	d := local(t)
	const victim = `ulimit -c 0; trap 'exit 5' USR1; sleep 600 & echo pids $$ $PPID; wait`
	p := d.Start("prun", "-N", "1", "bash", "-c", `[ $PMI_RANK = 1 ] || { read -r _; `+peer+`; }; `+victim)
	var rank, daemon int
	_, err := fmt.Sscanf(p.AwaitLine("pids"), "pids %d %d", &rank, &daemon)
	require.NoError(t, err)

	require.NoError(t, syscall.Kill(daemon, syscall.SIGSTOP))
	resume := func() { _ = syscall.Kill(daemon, syscall.SIGCONT) }
	defer resume()
	inState(t, daemon, "T")
	require.NoError(t, syscall.Kill(rank, sig))
	inState(t, rank, "Z")
	require.NoError(t, p.Stdin.Close())
	harness.Eventually(t, "the job to be stopping", func() bool {
		var jobs []client.JobInfo
		d.JSON(&jobs, "jobs")
		return len(jobs) == 1 && jobs[0].State == "stopping"
	})
	resume()
	p.Wait().Exits(status, "rank 1 on b", phrase)
	d.Stop()
}

func TestACoreDumpIsReportedWithItsNode(t *testing.T) {
	e := harness.New(t)
	const crash = "ulimit -c unlimited; kill -SEGV $$"
	probe := e.Command("sh", "-c", crash)
	require.Error(t, probe.Run())
	if !probe.ProcessState.Sys().(syscall.WaitStatus).CoreDump() {
		t.Skip("this machine dumps no cores")
	}
	e.Run("prterun", "--launcher", "local", "-H", "b", "sh", "-c", crash).Exits(139, "dumped core on b")
}

func TestASIGKILLThatFollowsFromAFailureIsNotBlamed(t *testing.T) {
	const failsOnceReady = `[ $PMI_RANK = 1 ] || { until [ -e ready ]; do sleep 0.01; done; rm ready; exit 3; }; `
	d := local(t)
	for _, onTerm := range []string{`kill -9 $$`, ``} { // its own, and ours after the grace
		d.Run("prun", "-N", "1", "sh", "-c", failsOnceReady+"trap '"+onTerm+"' TERM; : > ready; sleep 600 & wait").
			Exits(3, "rank 0 on a")
	}
	d.Run("prun", "-n", "1", "bash", "-c", pmi+`trap '' TERM; echo cmd=abort exitcode=7 >&$PMI_FD; kill -9 $$`).
		Exits(7, "aborted")
	d.Stop()
}

// A batch system sends SIGTERM to the daemons when it cancels a job.
func TestRanksThatTheirDaemonEndsOnASignalHaveNotSucceeded(t *testing.T) {
	for name, c := range map[string]struct {
		options, script string
		status          int
	}{
		"the ranks die of it": {"-n 1 --host b", `echo daemon $PPID; exec sleep 600`, 1},
		"the ranks exit 0":    {"-n 1 --host b", `trap 'exit 0' TERM; echo daemon $PPID; sleep 600 & wait`, 1},
		"survivors do not wait": {"-N 1 --enable-recovery",
			pmi + `[ $PMI_RANK = 0 ] || { echo daemon $PPID; exec sleep 600; }; say barrier_in; say finalize`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			d := local(t)
			p := d.Start(slices.Concat([]string{"prun"}, strings.Fields(c.options), []string{"bash", "-c", c.script})...)
			var daemon int
			_, err := fmt.Sscanf(p.AwaitLine("daemon"), "daemon %d", &daemon)
			require.NoError(t, err)
			require.NoError(t, syscall.Kill(daemon, syscall.SIGTERM))
			p.Wait().Exits(c.status, "lost node b")
			d.Stop()
		})
	}
}
