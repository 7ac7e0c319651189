package dvm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

const allowedCPUs = `echo $PMI_RANK $(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)`

func needTwoCores(t *testing.T, d *harness.DVM) {
	var status client.Status
	d.JSON(&status, "status")
	if status.Slots < 2 {
		d.Stop()
		need.Missing(t, "two cores")
	}
}

func TestRanksAreBoundAsTheMapSaysAndJobsGetDifferentCores(t *testing.T) {
	d := harness.New(t).StartDVM()
	needTwoCores(t, d)
	var placed struct{ Ranks []struct{ CPUs string } }
	shown := d.Run("prun", "-n", "2", "--bind-to", "core", "--do-not-launch", "--display", "map", "--json", "true").OK()
	require.NoError(t, json.Unmarshal([]byte(shown.Stdout), &placed))
	want := []string{"0 " + placed.Ranks[0].CPUs, "1 " + placed.Ranks[1].CPUs}
	require.NotEqual(t, placed.Ranks[0], placed.Ranks[1])
	require.Equal(t, want, d.Run("prun", "-n", "2", "--bind-to", "core", "sh", "-c", allowedCPUs).OK().Sorted())

	first := d.Start("prun", "-n", "1", "sh", "-c", allowedCPUs+"; cat")
	require.Equal(t, want[0], first.AwaitLine("0 "))
	require.Equal(t, []string{"0 " + placed.Ranks[1].CPUs}, d.Run("prun", "-n", "1", "sh", "-c", allowedCPUs).OK().Lines())
	require.NoError(t, first.Stdin.Close())
	first.Wait().OK()
	d.Stop()
}

func TestANICThatFailsIsShownAndAvoidedUntilItReturns(t *testing.T) {
	c := harness.NewCluster(t, 4)
	node := c.On("node1")
	node.Sh("ip link add fab0 type veth peer name far0 && ip link set fab0 up && ip link set far0 up").OK()
	t.Cleanup(func() { node.Run("ip", "link", "delete", "fab0") })
	d := c.StartDVM("--host", "node1")
	events := d.Start("prtectl", "events")
	events.Await("the subscription", func() bool {
		d.Run("prun", "--map-by", "device=fab0", "true")
		return strings.Contains(events.Stdout(), `"exit":0`)
	})

	for _, state := range []string{"down", "up"} {
		node.Run("ip", "link", "set", "fab0", state).OK()
		events.Await("the event", func() bool {
			return slices.ContainsFunc(strings.Split(events.Stdout(), "\n"), func(line string) bool {
				return strings.Contains(line, `"device_`+state+`"`) && strings.Contains(line, `"fab0"`)
			})
		})
		var devices []client.Device
		d.JSON(&devices, "devices", "node1")
		i := slices.IndexFunc(devices, func(d client.Device) bool { return d.OSName == "fab0" })
		require.Equal(t, state == "up", devices[i].Up)
		require.Equal(t, state == "up", d.Run("prun", "--map-by", "device=fab0", "true").Status == 0)
	}
	d.Stop()
}

func TestHwlocLoadsANodesTopology(t *testing.T) {
	calc := need.Program(t, "hwloc-calc")
	d := harness.New(t).StartDVM()
	for name, node := range d.Nodes() {
		d.Write("node.xml", d.Run("prtectl", "topology", name).OK().Stdout)
		require.Equal(t, fmt.Sprintln(node.Slots), d.Run(calc, "-i", "node.xml", "-N", "core", "all").OK().Stdout)
	}
	d.Stop()
}
