package mpi_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

// What docs/mpi.md claims of the libraries that do not get every test.
func TestEssentials(t *testing.T) {
	each(t, slices.Concat(mpichKin, onLibpmix3), func(t *testing.T, library string) {
		basics := build(t, library, "basics")
		dynamic := build(t, library, "dynamic")
		c := harness.NewCluster(t, 3)
		e := c.With(quick...)
		assert.Equal(t, sums(3, 3, 3), prterun(c.Env, "--host node1:3", basics).OK().Sorted())
		assert.Equal(t, sums(1, 3, 3, 3, 2, 2), prterun(c.Env, "--host "+unequalHosts, basics).OK().Sorted())
		prterun(e, "--host node1,node2,node3", basics, "abort", "7").Exits(7, "rank 2", "node3")
		assert.Equal(t,
			[]string{"child 0 (two words) app 0 on node2 in " + filepath.Base(c.Dir) + ": 2", "spawn 0: 2"},
			prterun(e, "--host node1,node2 -n 1", dynamic, "spawn", "1").OK().Sorted())
	})
}
