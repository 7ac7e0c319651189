// Package managers tests goprte inside the jobs of resource managers: under the
// test cluster's real Slurm, and under the stand-in commands in testdata.
package managers

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// cluster has four nodes under Slurm, and refuses every ssh login.
func cluster(t *testing.T) *harness.Cluster {
	return withoutSSH(t, harness.NewSlurmCluster(t, 4))
}

func withoutSSH(t *testing.T, c *harness.Cluster) *harness.Cluster {
	const keys = `"/tmp/testcluster-$TESTCLUSTER/home/.ssh/authorized_keys"`
	c.Sh("mv " + keys + " " + keys + ".off").OK()
	t.Cleanup(func() { c.Sh("mv " + keys + ".off " + keys).OK() })
	return c
}

// dvm starts a DVM, which ends with the test.
func dvm(t *testing.T, e *harness.Env, command ...string) *harness.Process {
	p := e.Start(command...)
	p.AwaitLine("DVM ready")
	t.Cleanup(func() {
		if !t.Failed() && p.Running() {
			e.Run("pterm").OK()
			p.Wait().OK()
		}
	})
	return p
}

// slots returns the slots of the nodes that are up, having checked that no two
// have the same vpid.
func slots(t *testing.T, e *harness.Env) map[string]int {
	t.Helper()
	var nodes []client.Node
	require.NoError(t, json.Unmarshal([]byte(e.Run("prtectl", "nodes", "--json").OK().Stdout), &nodes))
	slots := map[string]int{}
	vpids := map[uint32]string{}
	for _, n := range nodes {
		if n.State == "up" && n.Slots > 0 {
			require.Empty(t, vpids[*n.Vpid], "has the vpid of %s", n.Name)
			slots[n.Name] = n.Slots
			vpids[*n.Vpid] = n.Name
		}
	}
	return slots
}

// hosts runs hostname on every slot, and counts the ranks of each host.
func hosts(e *harness.Env, command ...string) map[string]int {
	counts := map[string]int{}
	for _, host := range e.Run(append(command, "--bind-to", "none", "hostname")...).OK().Lines() {
		counts[host]++
	}
	return counts
}
