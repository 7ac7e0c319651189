package mpi_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// In a tree of radix 2, a and b stand between the controller and the nodes of the job. Each is
// stopped as the ranks begin a step, so that it dies with their messages in it.
func TestGetsOnDemandOutliveInnerDaemons(t *testing.T) {
	each(t, []string{openMPI5, mpich5}, func(t *testing.T, library string) {
		const ranks = 5
		program := build(t, library, "gated")
		e := oneHost(t, library)
		dvm(e, t, "--launcher", "local", "--host", "a,b,c:2,d,e,f",
			"--prtemca", "routed_radix", "2", "--prtemca", "prte_fence_broadcast", "0")
		job := e.Start("prun", "--host", "c:2,d,e,f", "--bind-to", "none", program)
		for _, step := range []struct{ name, inner string }{{"init", "a"}, {"talk", "b"}} {
			job.AwaitLines(ranks, "before "+step.name)
			pid, err := strconv.Atoi(e.Run("prun", "--host", step.inner, "sh", "-c", "echo $PPID").OK().Lines()[0])
			require.NoError(t, err)
			require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
			e.Write(step.name, "")
			job.Await("every rank to go on", func() bool {
				gone, _ := filepath.Glob(e.Path(step.name + ".*"))
				return len(gone) == ranks
			})
			require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		assert.Equal(t, ranks, strings.Count(job.Wait().OK().Stdout, "sum 10\n"))
	})
}
