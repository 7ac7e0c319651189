package mpi_test

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
)

func TestAnotherToolReleasesNodesByName(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		tool := build(t, library, "elastic")
		d := harness.New(t).StartDVM("--launcher", "local", "--host", "a:1")
		holder := d.Start(tool, "hold", "b:2,c:2,d:3")
		id := strings.Fields(holder.AwaitLine("holding"))[1]
		assert.Equal(t, []string{"8 slots on a:1 b:2 c:2 d:3", id + " has b:2 c:2 d:3"}, d.Run(tool, "describe").OK().Lines())

		job := d.Sh("prun --detach --alloc-id " + id + " --enable-recovery --map-by node -n 2 sleep 600").OK().Lines()[0]
		assert.Equal(t, "c\n", d.Run(tool, "colocate", job, "printenv", "PRTE_NODE_NAME").OK().Stdout)
		d.Run(tool, "release", "c").OK()
		d.Run("prtectl", "release", "--host", "d").OK()
		assert.Equal(t, []string{"3 slots on a:1 b:2", id + " has b:2"}, d.Run(tool, "describe").OK().Lines())
		var jobs []client.JobInfo
		d.JSON(&jobs, "jobs")
		assert.Equal(t, client.JobRunning, jobs[0].State)
		holder.Signal(syscall.SIGKILL)
		holder.Wait()
	})
}

func TestSessionsAreReservations(t *testing.T) {
	tool := build(t, pmix6, "elastic")
	d := harness.New(t).StartDVM("--launcher", "local", "--host", "a:1,b:1,c:1")
	control := func(args ...string) harness.Result { return d.Run(append([]string{tool, "session"}, args...)...) }
	reservations := func() (list []client.Reservation) {
		d.JSON(&list, "reservations")
		return list
	}

	control("42", "pmix.ssn.inst", "b").OK()
	control("42", "pmix.ssn.inst", "c").Exits(1, "BAD")
	control("42", "pmix.ssn.xtend", "c").OK()
	assert.Equal(t, []string{"b", "c"}, reservations()[0].Nodes)
	p := d.Start("prun", "--session-id", "42", "-n", "1", "sh", "-c", "echo pid $$; exec sleep 600")
	pid := strings.Fields(p.AwaitLine("pid"))[1]
	stopped := func() bool {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		return strings.Contains(string(stat), ") T ")
	}
	control("42", "pmix.ssn.pause").OK()
	harness.Eventually(t, "the pause", stopped)
	control("42", "pmix.ssn.resume").OK()
	harness.Eventually(t, "the resumption", func() bool { return !stopped() })
	control("42", "pmix.ssn.terminate").OK()
	p.Wait().Exits(143, "session 42 was terminated")
	assert.Empty(t, reservations())
	control("42", "pmix.ssn.pause").Exits(1, "NOT")

	control("7", "pmix.ssn.inst", "c", "sleep", "600").OK()
	require.Len(t, reservations()[0].Jobs, 1)
	control("7", "pmix.ssn.sig", strconv.Itoa(int(syscall.SIGTERM))).OK()
	harness.Eventually(t, "the session to end with its job", func() bool { return len(reservations()) == 0 })
}
