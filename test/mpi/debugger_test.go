package mpi_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

// Three ranks fill these, so a daemon that took a slot would be refused.
var full = []string{"--launcher", "local", "--host", "a:2,b:1"}

var (
	ranksRan = []string{"rank 0 ran", "rank 1 ran", "rank 2 ran"}
	perNode  = []string{"daemon on a sees 2", "daemon on b sees 1", "daemon done", "daemon done"}
	perRank  = append([]string{"daemon on a sees 2", "daemon done"}, perNode...)
)

// debugged runs a debugger, and clears away the marks that its daemons leave.
func debugged(t *testing.T, e *harness.Env, args ...string) []string {
	t.Helper()
	out := e.Run(args...).OK().Stdout
	marks, _ := filepath.Glob(e.Path("*ked*"))
	for _, mark := range marks {
		require.NoError(t, os.Remove(mark))
	}
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\r' || r == '\n' }) // A launcher is given a terminal.
}

// findable waits until a launcher has written the file by which tools find it.
func findable(t *testing.T, e *harness.Env, p *harness.Process) (pid string) {
	pid = strconv.Itoa(p.Pid)
	harness.Eventually(t, "the rendezvous file", func() bool {
		files, _ := filepath.Glob(filepath.Join(e.Tmp, "*", "pmix.*.tool."+pid))
		return len(files) > 0
	})
	return pid
}

func TestADebuggerLaunchesDirectly(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		debugger := build(t, library, "debugger")
		e := harness.New(t)
		dvm(e, t, full...)
		for _, where := range []string{"init", "exec", "app"} {
			assert.ElementsMatch(t, slices.Concat(ranksRan, perNode), debugged(t, e, debugger, "direct", where, "node"), where)
		}
		assert.ElementsMatch(t, slices.Concat(ranksRan, perRank), debugged(t, e, debugger, "direct", "init", "rank"))
		together := []string{"daemon on a sees 3", "daemon on b sees 2", "daemon done", "daemon done"}
		assert.ElementsMatch(t, slices.Concat(ranksRan, together), debugged(t, e, debugger, "cospawn"))
	})
}

func TestADebuggerStartsTheLauncher(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		debugger := build(t, library, "debugger")
		e := harness.New(t)
		job := []string{"-n", "3", debugger, "program"}
		want := slices.Concat(ranksRan, perNode, []string{"job ended with 0"})
		for _, where := range []string{"init", "exec", "app"} {
			line := slices.Concat([]string{debugger, "indirect", where, "prterun"}, full, job)
			assert.ElementsMatch(t, want, debugged(t, e, line...), where)
		}
		// The harness finds any process that a debugger's death leaves behind.
		assert.Empty(t, debugged(t, e, slices.Concat([]string{debugger, "indirect", "leave", "prterun"}, full, job)...))

		// A launcher that fails does not leave its debugger waiting.
		e.Run(debugger, "indirect", "doomed", "prun", "--pid", "1", "true").OK()

		pid := strconv.Itoa(dvm(e, t, full...).Pid)
		line := slices.Concat([]string{debugger, "indirect", "init", "prun", "--pid", pid}, job)
		assert.ElementsMatch(t, want, debugged(t, e, line...))
	})
}

func TestALauncherSaysWhyItCannotReachItsDebugger(t *testing.T) {
	e := harness.New(t).With("PMIX_LAUNCHER_RNDZ_URI=nonsense")
	e.Run("prterun", "touch", "ran").Exits(1, "PMIX_LAUNCHER_RNDZ_URI", "not of the form")
	assert.NoFileExists(t, e.Path("ran"))
}

func TestADebuggerAttachesToPrterun(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		debugger := build(t, library, "debugger")
		c := harness.NewCluster(t, 2)
		p := c.Start("prterun", "--host", "node1:2,node2:1", "-n", "3", debugger, "program", "wait")
		assert.ElementsMatch(t,
			[]string{"daemon on node1 sees 2", "daemon on node2 sees 1", "daemon done", "daemon done", "attached to the end"},
			debugged(t, c.Env, debugger, "attach", findable(t, c.Env, p), "nowhere"))
		assert.Equal(t, ranksRan, p.Wait().OK().Sorted())
	})
}

func TestOpenMPIStopsInItsInit(t *testing.T) {
	debugger := build(t, pmix5, "debugger")
	program := build(t, openMPI5, "basics")
	e := oneHost(t, openMPI5)
	p := e.Start("prterun", "--stop-in-app", "--oversubscribe", "-n", "2", program, "allreduce")
	pid := findable(t, e, p)
	job := e.Run(debugger, "held", pid).OK().Lines()[0]
	assert.Empty(t, p.Stdout())
	e.Run("prtectl", "--dvm", pid, "kill", "--signal", "CONT", job).OK()
	assert.NotEmpty(t, p.Wait().OK().Stdout)
}

func TestABreakpointIsNamedToTheRanks(t *testing.T) {
	e := harness.New(t)
	echo := []string{"-n", "1", "sh", "-c", "echo ${PMIX_BREAKPOINT:-any}"}
	assert.Equal(t, "solve\n", e.Run(append([]string{"prterun", "--rtos", "stop-in-app=solve"}, echo...)...).OK().Stdout)
	assert.Equal(t, "any\n", e.Run(append([]string{"prterun", "--rtos", "stop-in-app"}, echo...)...).OK().Stdout)
}
