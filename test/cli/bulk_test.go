package cli

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/goprte/goprte/test/harness"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLargePreloadedFilesArriveWhole(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		e.Sh("mkdir far; head -c 9000001 /dev/urandom >large; : >empty; echo small >small").OK()
		const sum = "cat large empty small | cksum"
		out := e.Run(run("--wdir", "far", "--preload-files", "large,empty,small", "sh", "-c", sum)...).OK()
		assert.Equal(t, strings.Repeat(e.Sh(sum).OK().Stdout, 2), out.Stdout)
		assert.Empty(t, listing(e, "far"))
	})
}

// Node b is stopped, so the files wait for it, and a has only a part of them when the job is.
func TestAJobThatWaitsForItsFilesCanBeStopped(t *testing.T) {
	e := harness.New(t)
	e.Sh("mkdir far; truncate -s 20M large").OK()
	e.Start("prte", "--launcher", "local", "-H", "a:2,b", "--report-pid", "dvm").AwaitLine("DVM ready")
	prun := []string{"prun", "--pid", "file:dvm"}
	pid, err := strconv.Atoi(e.Run(append(prun, "-H", "b", "sh", "-c", "echo $PPID")...).OK().Lines()[0])
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	job := e.Start(append(prun, "-H", "a,b", "--wdir", "far", "--preload-files", "large", "echo", "unseen")...)
	job.Await("its launch", func() bool {
		return strings.Contains(e.Run("prtectl", "jobs", "--dvm", "pid:file:dvm", "--json").OK().Stdout, "unseen")
	})
	e.Run(append(prun, "-H", "a", "true")...).OK()
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	assert.Empty(t, job.Wait().Exits(1, "lost node b").Stdout)
	assert.Empty(t, listing(e, "far"))
}

func TestTooMuchToPreloadIsRefused(t *testing.T) {
	e := harness.New(t)
	e.Sh("truncate -s 220M 1 2 3 4 5").OK()
	e.Run("prterun", "-n", "1", "--preload-files", "1,2,3,4,5", "true").Exits(2, "--preload-files", "at most 1000 MiB")
}
