package harness

import (
	"path/filepath"
	"testing"

	"github.com/goprte/goprte/test/need"
)

// UseSlurm24 starts Slurm 24.11 beside the cluster's own, unless it runs, and has c's
// commands run under it. They and its jobs see the /usr of contrib/testcluster-slurm24.
// What On returns does not.
func (c *Cluster) UseSlurm24(t testing.TB) {
	t.Helper()
	tool := filepath.Join(Root(t), "contrib", "testcluster-slurm24")
	outside := *c.Env
	outside.prefix = nil
	outside.Run(tool, "up", need.Peer(t, "slurm24")).OK()
	inside := *c.Env
	inside.prefix = []string{tool, "run"}
	c.Env = &inside
}
