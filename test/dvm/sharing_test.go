package dvm

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

func TestASecondAttachSkipsNothing(t *testing.T) {
	d := local(t)
	const script = `await() { until [ -e $1 ]; do sleep 0.01; done; }; echo 1; await 2; echo 2; await 3; echo 3`
	d.Run("prun", "--detach", "-n", "1", "sh", "-c", script).OK()
	first := d.Start("prtectl", "attach", "1")
	first.AwaitLine("1")
	d.Write("2", "")
	first.AwaitLine("2")
	first.Signal(syscall.SIGTERM)
	first.Wait()
	d.Write("3", "")
	d.Run("prtectl", "wait", "1").OK()
	assert.Equal(t, "1\n2\n3\n", d.Run("prtectl", "attach", "1").OK().Stdout)

	d.Run("prun", "-n", "1", "echo", "read").OK()
	d.Run("prtectl", "attach", "2").Exits(0, "5 bytes of earlier output")
	d.Stop()
}

func TestAnotherBatchJobsDVMIsNotUsedUnlessNamed(t *testing.T) {
	c := harness.NewCluster(t, 1) // whose hosts show no other test's DVM
	d := c.With("SLURM_JOB_ID=101", "SLURM_JOB_NODELIST=head", "SLURM_TASKS_PER_NODE=2").StartDVM()
	other := c.With("SLURM_JOB_ID=202")
	for _, command := range []string{"prun true", "pterm", "prtectl kill 1"} {
		other.Sh(command).Exits(1, "batch job 202", "batch job 101", "--dvm prte-")
	}
	other.Sh(fmt.Sprintf("prun --dvm pid:%d true", d.Prte.Pid)).OK()
	c.With("SLURM_JOB_ID=101").Run("prun", "true").OK()
	c.Run("prun", "true").OK()
	d.Stop()
}

func TestShortRanksWaitForAStalledReaderAndGiveUpTheirSlots(t *testing.T) {
	const ranks, each = 1000, 60000 // which fits a pipe, so that every rank exits
	d := harness.New(t).StartDVM("--host", fmt.Sprint("localhost:", ranks))
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	d.Write("data", strings.Repeat(strings.Repeat("x", 99)+"\n", each/100))
	cmd := d.Command("prun", "cat", "data")
	cmd.Stdout = w
	job := d.StartCmd(cmd)
	w.Close()
	_, err = io.CopyN(io.Discard, r, 1)
	require.NoError(t, err)

	d.Run("prun", "--queue", "-n", "1", "true").OK()
	var jobs []struct{ State string }
	d.JSON(&jobs, "jobs")
	assert.Equal(t, "running", jobs[0].State, "the controller has taken all the output")
	n, err := io.Copy(io.Discard, r)
	require.NoError(t, err)
	assert.EqualValues(t, ranks*each-1, n)
	job.Wait().OK()
	d.Stop()
}
