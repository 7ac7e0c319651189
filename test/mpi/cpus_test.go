package mpi_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

func TestPMIxTellsWhereAMovedRankRuns(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		program := build(t, library, "cpus")
		e, cores := harness.New(t).OnTwoCores()
		other := e.Start("prterun", "--launcher", "local", "--host", "b", "sh", "-c", "echo up; cat")
		other.AwaitLine("up")
		both := " hwloc:" + cores.First + " hwloc:" + cores.Second
		assert.Equal(t, []string{"0:" + both, "1:" + both},
			prterun(e, "--launcher local --host a,b", program).OK().Sorted())
		other.Stdin.Close()
		other.Wait().OK()
	})
}
