package cli

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

func TestNoWriterDestroysAnothersOutput(t *testing.T) {
	e := harness.New(t)
	run := func(options, tasks string) {
		e.Write("tasks", tasks)
		e.Sh("prterun --launcher local -H a,b -n 1 --tasks tasks " + options).OK()
	}
	for range 2 { // The second run starts afresh.
		run("--output file=logs/all:pattern", "echo 1\necho 2\necho 3\n")
		assert.ElementsMatch(t, []string{"1", "2", "3"}, strings.Fields(e.Read("logs/all.out")))
	}
	run("--output file=%t:pattern", "--name same echo 1\n--name same echo 2\n")
	assert.ElementsMatch(t, []string{"1", "2"}, strings.Fields(e.Read("same.out")))

	const flaky = `sh -c 'if [ -e tried ]; then echo good; else : >tried; echo bad; echo why >&2; exit 1; fi'` + "\n"
	run("--output file=try:pattern --retries 1", flaky)
	assert.Equal(t, "bad\ngood\n", e.Read("try.out"))
	assert.Equal(t, "why\n", e.Read("try.err"))
	run("--output file=try:pattern", flaky)
	assert.Equal(t, "good\n", e.Read("try.out"))
	assert.Empty(t, e.Read("try.err"))

	run("--output file=kept:pattern --results results", "echo 1\n")
	run("--output file=kept:pattern --results results --resume", "echo 1\necho 2\n")
	assert.Equal(t, "1\n2\n", e.Read("kept.out"))
}

func TestASpawnedJobLeavesItsParentsFile(t *testing.T) {
	d := harness.New(t).StartDVM("--host", "localhost:2")
	const prun = "prun -n 1 --output file=f:pattern:nocopy "
	d.Sh(prun + `sh -c 'echo parent; until [ -s f.out ]; do sleep 0.01; done; ` + prun + `echo child'`).OK()
	assert.Equal(t, "parent\nchild\n", d.Read("f.out"))
	d.Stop()
}

func TestRanksThatShareAFileKeepTheirLinesWhole(t *testing.T) {
	e := harness.New(t)
	e.Sh(`prterun -H localhost:2 --output file=f:pattern sh -c 'printf "$PMIX_RANK\r"; sleep 0.3; echo end'`).OK()
	assert.ElementsMatch(t, []string{"0\rend", "1\rend", ""}, strings.Split(e.Read("f.out"), "\n"))
}

// A FIFO that nobody reads is what a hung file system looks like.
func TestAHungOutputFileHoldsUpNoEnding(t *testing.T) {
	const hung = " --grace 0.2 -n 1 --output file=f:pattern sh -c 'echo hi; touch wrote'"
	setUp := func(t *testing.T) *harness.Env {
		t.Parallel()
		e := harness.New(t)
		require.NoError(t, syscall.Mkfifo(e.Path("f.out"), 0o600))
		return e
	}
	start := func(e *harness.Env, tool string) *harness.Process {
		p := e.Start("sh", "-c", "exec "+tool+hung)
		p.Await("the rank", func() bool { return os.Remove(e.Path("wrote")) == nil })
		return p
	}
	t.Run("timeout", func(t *testing.T) {
		setUp(t).Sh("prterun --timeout 0.5"+hung).Exits(110, "gave up on writing", "f.out")
	})
	t.Run("signal", func(t *testing.T) {
		p := start(setUp(t), "prterun --launcher local -H a")
		p.Signal(syscall.SIGTERM)
		assert.NotContains(t, p.Wait().Exits(143, "f.out").Stderr, "context canceled")
	})
	t.Run("DVM", func(t *testing.T) {
		d := setUp(t).StartDVM()
		p := start(d.Env, "prun")
		d.Run("prtectl", "kill", "1").OK()
		p.Wait().Exits(143, "f.out")
		p = start(d.Env, "prun")
		d.Stop()
		p.Wait().Exits(1, "f.out")
	})
}

func listing(e *harness.Env, dir string) []string {
	return e.Run("find", dir, "-mindepth", "1", "-printf", `%P\n`).OK().Sorted()
}

func TestPreloadedFilesComeAndGoAndResultsStay(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		e.Write("in/mesh", "cells\n")
		const script = "cat in/mesh mesh; echo done >result"
		out := e.Run(run("--preload-files", "in/mesh", "sh", "-c", script)...).OK()
		assert.Equal(t, strings.Repeat("cells\n", 4), out.Stdout)
		assert.Subset(t, listing(e, "."), []string{"in/mesh", "result"})
		assert.NoFileExists(t, e.Path("mesh"))

		require.NoError(t, os.Mkdir(e.Path("far"), 0o700))
		far := func(script string) harness.Result {
			return e.Run(run("--wdir", "far", "--preload-files", "in/mesh", "sh", "-c", script)...)
		}
		assert.Equal(t, strings.Repeat("cells\n", 4), far(script).OK().Stdout)
		assert.Equal(t, []string{"result"}, listing(e, "far"))

		// What a rank has changed is the user's, and is neither removed nor replaced.
		e.Run(run("-n", "1", "--wdir", "far", "--preload-files", "in/mesh", "sh", "-c", "echo more >>in/mesh")...).OK()
		far("true").Exits(1, "far/in/mesh exists and differs")
		assert.Equal(t, []string{"in", "in/mesh", "result"}, listing(e, "far"))
		assert.Equal(t, "cells\nmore\n", e.Read("far/in/mesh"))
	})
}

func TestAPreloadedFileStaysWhileAnyJobNeedsIt(t *testing.T) {
	e := harness.New(t)
	e.Write("mesh", "cells\n")
	require.NoError(t, os.Mkdir(e.Path("far"), 0o700))
	start := func() *harness.Process {
		const script = "echo up; read -r _; cat mesh; cat"
		p := e.Start("prterun", "-n", "1", "--wdir", "far", "--preload-files", "mesh", "sh", "-c", script)
		p.AwaitLine("up")
		return p
	}
	first, second := start(), start()
	require.NoError(t, first.Stdin.Close())
	first.Wait().OK()
	_, err := io.WriteString(second.Stdin, "go\n")
	require.NoError(t, err)
	second.AwaitLine("cells")
	second.Signal(syscall.SIGKILL)
	harness.Eventually(t, "the keeper to clean up", func() bool {
		left, err := os.ReadDir(e.Path("far"))
		return err == nil && len(left) == 0
	})
}

func TestFilesLeftInASessionFolderAreNamed(t *testing.T) {
	e := harness.New(t)
	e.Write("app", "#!/bin/sh\n[ -z \"$1\" ] || echo >\"$1\"\n")
	e.Run("prterun", "-n", "1", "--preload-binary", "./app", "result").Exits(0, "session folder", ": result;", "--wdir")
	assert.Empty(t, e.Run("prterun", "-n", "1", "--preload-binary", "./app").OK().Stderr)
}
