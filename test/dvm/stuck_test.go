package dvm

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
)

// pmi makes a bash script a rank that speaks PMI-1. dash cannot name a descriptor above 9.
const pmi = `say() { echo "cmd=$1" >&$PMI_FD; read -r reply <&$PMI_FD; }; say "init pmi_version=1 pmi_subversion=1"; `

// awaitRanks waits until the ranks of job 1 are in the given states.
func awaitRanks(t *testing.T, d *harness.DVM, want string) (info client.JobInfo) {
	harness.Eventually(t, "ranks that are "+want, func() bool {
		d.JSON(&info, "jobs", "1")
		var states []string
		for _, r := range info.Ranks {
			states = append(states, string(r.State))
		}
		return strings.Join(states, " ") == want
	})
	return info
}

func TestAStuckJobShowsWhoHasNotReachedTheFence(t *testing.T) {
	const stuck = pmi + `[ $PMI_RANK != 2 ] || exec sleep 600; say barrier_in`
	d := local(t)
	d.Run("prun", "--detach", "bash", "-c", stuck).OK()
	awaitRanks(t, d, "in_fence in_fence initialized in_fence")
	d.Stop()

	d.Run("prterun", "--launcher", "local", "--host", "a:2,b:2",
		"--timeout", "4", "--report-state-on-timeout", "bash", "-c", stuck).
		Exits(110, "ranks 0-1,3: waiting in a fence", "rank 2: running, initialized, not yet at the fence")
}

// Scripts signal the pids that they are shown, and 0 would be their own group.
func TestARankIsNotRunningUntilItHasAPid(t *testing.T) {
	const ranks = 150
	d := local(t)
	d.Run("prun", "--detach", "--oversubscribe", "-n", strconv.Itoa(ranks), "sleep", "600").OK()
	harness.Eventually(t, "the ranks to start", func() bool {
		var info client.JobInfo
		d.JSON(&info, "jobs", "1")
		running := 0
		for _, r := range info.Ranks {
			if r.State == "running" {
				require.NotZero(t, r.Pid, "rank %d", r.Rank)
				running++
			}
		}
		return running == ranks
	})
	d.Stop()
}

func TestStopOnExecHoldsRanksUntilTheyAreContinued(t *testing.T) {
	d := local(t)
	d.Run("prun", "--detach", "--stop-on-exec", "-n", "3", "touch", "ran").OK()
	for _, r := range awaitRanks(t, d, "running running running").Ranks {
		harness.Eventually(t, "the rank to be stopped", func() bool {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", r.Pid))
			require.NoError(t, err)
			return strings.Contains(string(stat), "(touch) T ")
		})
	}
	require.NoFileExists(t, d.Path("ran"))
	d.Run("prtectl", "kill", "--signal", "CONT", "1").OK()
	d.Run("prtectl", "wait", "1").OK()
	require.FileExists(t, d.Path("ran"))
	d.Stop()
}

func TestStopInInitHoldsRanksUntilTheyAreContinued(t *testing.T) {
	d := local(t)
	d.Run("prun", "--detach", "--stop-in-init", "-n", "3", "bash", "-c", pmi+"touch ran; say finalize").OK()
	awaitRanks(t, d, "initialized initialized initialized")
	require.NoFileExists(t, d.Path("ran"))
	d.Run("prtectl", "kill", "--signal", "CONT", "1").OK()
	d.Run("prtectl", "wait", "1").OK()
	require.FileExists(t, d.Path("ran"))
	d.Stop()
}
