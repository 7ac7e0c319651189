package harness

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/need"
)

// NewGridEngineCluster is NewCluster with Grid Engine running, as contrib/testcluster-sge
// sets it up. That changes every host, so the cluster is the test's alone and goes with it.
func NewGridEngineCluster(t testing.TB, nodes int) *Cluster {
	t.Helper()
	need.Peer(t, "gridengine")
	c := NewCluster(t, nodes)
	c.spent = true
	if shared.nodes > nodes { // Grid Engine would take them all.
		c.up(nodes, false)
	}
	outside := *c.Env
	outside.prefix = nil
	exports := outside.Run(filepath.Join(Root(t), "contrib", "testcluster-sge")).OK().Stdout
	variables, found := strings.CutPrefix(exports, "export ")
	require.True(t, found, exports)
	c.Env = c.With(strings.Fields(variables)...)
	return c
}
