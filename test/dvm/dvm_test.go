// Package dvm tests a persistent DVM through the real commands.
package dvm

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const where = "echo $PRTE_NODE_NAME"

// walk grows a DVM of node1 and node2, fails to, and uses a reservation. from
// gives an Env on one of its nodes, and bad is a host that cannot be reached.
func walk(t *testing.T, d *harness.DVM, from func(node string) *harness.Env, breakNext func() (bad string)) {
	require.Equal(t, []string{"node1", "node1", "node2", "node2", "node3", "node3"},
		d.Run("prun", "--add-host", "node3:2", "sh", "-c", where).OK().Sorted())
	require.EqualValues(t, 3, *d.Nodes()["node3"].Vpid)
	require.Equal(t, []string{"starts 2 daemons from vpid 1", "starts 1 daemons from vpid 3"}, launches(d.Prte.Stderr()))

	bad := breakNext()
	d.Run("prun", "--add-host", bad, "true").Exits(1, "cannot start a daemon on "+bad)
	require.Len(t, d.Nodes(), 3)
	d.Run("prun", "true").OK()

	id := strings.TrimSpace(d.Run("prtectl", "reserve", "--host", "node3").OK().Stdout)
	inner := "prun --alloc-id " + id + " -n 1 sh -c '" + where + "'"
	require.Equal(t, []string{"node3", "node3"},
		from("node2").Run("prun", "--alloc-id", id, "-n", "1", "sh", "-c", where+"; "+inner).OK().Lines())
	d.Run("prun", "-n", "1", "sh", "-c", inner).Exits(1, "no permission")
	d.Run("prun", "--alloc-id", "0b0e8a3e-0000-4000-8000-000000000000", "true").Exits(1, "not found")
	require.NotContains(t, d.Run("prun", "sh", "-c", where).OK().Lines(), "node3")

	d.Run("prtectl", "release", id).OK()
	d.Run("prtectl", "shrink", "node1").OK()
	require.Equal(t, []string{"node2", "node3"}, d.Run("prun", "-N", "1", "sh", "-c", where).OK().Sorted())
	d.Stop()
}

func launches(log string) (found []string) {
	for line := range strings.Lines(log) {
		if _, rest, ok := strings.Cut(line, " starts "); ok {
			found = append(found, "starts "+strings.Trim(rest, "\"\n"))
		}
	}
	return found
}

func TestGrowingAndReservingOnRealHosts(t *testing.T) {
	c := harness.NewCluster(t, 4)
	d := c.StartDVM("-v", "--host", "node1:2,node2:2")
	walk(t, d, func(node string) *harness.Env { return c.On(node).With(d.Which) }, func() string {
		daemons := 0
		for _, line := range c.Processes("node3") {
			if strings.Contains(line, "--prted login") {
				daemons++
			}
		}
		require.Equal(t, 1, daemons)
		c.Crash("node4")
		t.Cleanup(func() { c.Boot("node4") })
		return "node4"
	})
}

func TestGrowingAndReservingWithNoRootAndNoSshd(t *testing.T) {
	e := harness.New(t)
	agent := e.Write("agent",
		"#!/bin/sh\n[ -e "+e.Path("broken")+" ] && { echo out of order >&2; exit 1; }\nexec prted \"$@\"\n")
	d := e.StartDVM("-v", "--launcher", "local", "--launch-agent", agent, "--host", "node1:2,node2:2")
	walk(t, d, func(string) *harness.Env { return d.Env }, func() string {
		e.Write("broken", "")
		return "node4"
	})
}

func local(t *testing.T) *harness.DVM {
	return harness.New(t).StartDVM("--launcher", "local", "--host", "a:2,b:2")
}

func TestPrunGivesEachJobsStatusAndTheDVMLivesOn(t *testing.T) {
	d := local(t)
	d.Run("prun", "-n", "3", "sh", "-c", "exit 3").Exits(3)
	d.Run("prun", "-n", "1", "sh", "-c", "kill -SEGV $$").Exits(139, "rank 0 on a")
	d.Run("prun", "-n", "1", "no-such-program").Exits(127)
	d.Run("prun", "--timeout", "1", "-n", "1", "sleep", "600").Exits(110)
	d.Run("prun", "-n", "5", "true").Exits(1, "slots")
	d.Stop()
}

func TestAKilledPrunTakesItsJobAlongUnlessDetached(t *testing.T) {
	d := local(t)
	attached := d.Start("prun", "-n", "1", "sh", "-c", "echo pid $$; exec sleep 600")
	pid, err := strconv.Atoi(strings.TrimPrefix(attached.AwaitLine("pid"), "pid "))
	require.NoError(t, err)
	attached.Signal(syscall.SIGKILL)
	d.Run("prtectl", "wait", "1").Exits(143)
	require.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)

	require.NoError(t, syscall.Mkfifo(d.Path("go"), 0o600))
	id := strings.TrimSpace(d.Run("prun", "--detach", "-n", "1", "sh", "-c", "echo early; cat go; exit 5").OK().Stdout)
	var info client.JobInfo
	d.JSON(&info, "jobs", id)
	require.EqualValues(t, "running", info.State)
	require.Positive(t, info.Ranks[0].Pid)

	follower := d.Start("prtectl", "attach", id)
	follower.AwaitLine("early")
	require.NoError(t, os.WriteFile(d.Path("go"), []byte("late\n"), 0o600))
	require.Equal(t, []string{"early", "late"}, follower.Wait().Exits(5).Lines())
	d.Stop()
}

func TestKillDrainAndEvents(t *testing.T) {
	d := local(t)
	events := d.Start("prtectl", "events")
	events.Await("the subscription", func() bool {
		d.Run("prtectl", "drain", "a", "bad fan").OK()
		return strings.Contains(events.Stdout(), "node_drained")
	})
	require.Equal(t, "bad fan", d.Nodes()["a"].Reason)
	require.Equal(t, []string{"b", "b"}, d.Run("prun", "sh", "-c", where).OK().Lines())
	d.Run("prtectl", "undrain", "a").OK()

	id := strings.TrimSpace(d.Run("prun", "--detach", "sleep", "600").OK().Stdout)
	d.Run("prtectl", "kill", id).OK()
	d.Run("prtectl", "wait", id).Exits(143)
	d.Stop()

	var types []string
	for _, line := range events.Wait().OK().Lines() {
		var e client.Event
		require.NoError(t, json.Unmarshal([]byte(line), &e))
		if e.Job == id {
			types = append(types, string(e.Type))
		}
	}
	require.Equal(t, []string{"launch_complete", "job_ended"}, types)
}

func TestAReservationForACommandEndsWithIt(t *testing.T) {
	d := local(t)
	require.Equal(t, []string{"c"},
		d.Run("prtectl", "reserve", "--host", "c", "--inherit", "none", "--", "prun", "sh", "-c", where).OK().Lines()[1:])
	harness.Eventually(t, "c to leave", func() bool { return len(d.Nodes()) == 2 })

	id := strings.TrimSpace(d.Run("prtectl", "reserve", "--nodes", "1", "--alloc-refid", "mine").OK().Stdout)
	d.Run("prtectl", "extend", id, "--nodes", "1").OK()
	var all []client.Reservation
	d.JSON(&all, "reservations")
	require.ElementsMatch(t, []string{"a", "b"}, all[0].Nodes)
	require.Len(t, d.Run("prun", "--alloc-refid", "mine", "echo").OK().Lines(), 4)
	require.Len(t, d.Run("prun", "--session-id", strconv.Itoa(int(all[0].Number)), "echo").OK().Lines(), 4)
	d.Stop()
}

func TestAKilledDVMMisleadsNobodyAndLeavesNothing(t *testing.T) {
	e := harness.New(t)
	d := e.StartDVM("--launcher", "local", "--host", "a", "--report-uri", "uri")
	name := "prte-" // The rest of its name is the host's and its pid.
	suffix := "-" + strconv.Itoa(d.Prte.Pid)
	require.Regexp(t, name+`\S+`+suffix, e.With("TMPDIR=/nowhere").Run("prtectl", "dvms").OK().Stdout)
	e.Run("prun", "--dvm-uri", "file:uri", "true").OK()

	job := d.Start("prun", "sh", "-c", "echo up; exec sleep 600")
	job.AwaitLine("up")
	d.Prte.Signal(syscall.SIGKILL)
	job.Wait().Exits(1, "DVM")
	harness.Eventually(t, "its daemons to go", func() bool {
		return !strings.Contains(e.Run("prtectl", "dvms").OK().Stdout, suffix+" ")
	})
	e.Run("prun", "--dvm-uri", "file:uri", "true").Exits(1, "no DVM")
}

func TestAnEmptyLaunchAgentIsAnError(t *testing.T) {
	e := harness.New(t)
	e.Run("prte", "--launch-agent", "", "--host", "a").Exits(2, "empty")
	e.Run("prte", "--prtemca", "plm_ssh_agent", "", "--host", "a").Exits(2, "empty")
}
