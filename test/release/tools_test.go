package release

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

// toolsRunJobs gives today's DVM work with the release's tools, which stand for
// any program that was built on the release's client.
func toolsRunJobs(t *testing.T, r release) {
	d := startDVM(harness.New(t))
	old := r.in(d.Env)

	placed := old.Run("prun", "-n", "3", "--map-by", "node", "--output", "rank", "printenv", "PRTE_NODE_NAME").OK()
	assert.Equal(t, []string{"[0]<stdout>: a", "[1]<stdout>: b", "[2]<stdout>: a"}, placed.Sorted())
	apps := old.Sh("prun -n 1 -x WORD=x printenv WORD : -n 1 --wdir / pwd").OK()
	assert.Equal(t, []string{"/", "x"}, apps.Sorted())
	input := strings.Repeat("more than fits in one message\n", 1<<15)
	assert.True(t, old.Input(input).Run("prun", "-n", "1", "cat").OK().Stdout == input, "the input comes back whole")

	old.Run("prun", "-n", "1", "sh", "-c", "echo unwell >&2; exit 7").Exits(7, "unwell", "status 7")
	old.Run("prun", "-n", "1", "./absent").Exits(127, "absent")
	old.Run("prun", "-n", "5", "true").Exits(1, "slots")
	old.Run("prun", "-n", "1", "--timeout", "0.1", "tail", "-f", "/dev/null").Exits(110)

	detached := strings.TrimSpace(old.Sh("prun --detach -n 1 sh -c 'echo kept; exit 3'").OK().Stdout)
	assert.Equal(t, "kept\n", old.Run("prtectl", "attach", detached).Exits(3).Stdout)
	old.Run("prtectl", "wait", detached).Exits(3)

	prun, id := startIdleJob(old)
	assert.Regexp(t, id+" .*running", old.Run("prtectl", "jobs").OK().Stdout)
	old.Run("prtectl", "kill", id).OK()
	prun.Wait().Exits(128 + int(syscall.SIGTERM))
	prun, id = startIdleJob(old)
	old.Run("prtectl", "kill", "--signal", "USR1", id).OK()
	prun.Wait().Exits(128 + int(syscall.SIGUSR1))

	old.Write("tasks", "-n 2 echo first\nsh -c 'echo second; exit 4'\n")
	tasks := old.Run("prun", "--tasks", "tasks", "--results", "results", "--retries", "1").Exits(1)
	assert.Equal(t, []string{"first", "first", "second", "second"}, tasks.Sorted())
	assert.Regexp(t, `"line":2,"exit":4,"nodes":\["[ab]"\].*"attempts":2`, old.Read("results"))

	scheduled := old.Input("echo scheduled\n").Sh(`scheduler -dvm "$PRTE_DVM"`).OK()
	assert.Equal(t, "scheduled\n", scheduled.Stdout)

	old.Run("pterm").OK()
	d.Prte.Wait().OK()
}

// toolsSteerTheDVM changes today's DVM with the release's prtectl, which must then
// see what today's sees. A field that no longer reached it would show as empty.
func toolsSteerTheDVM(t *testing.T, r release) {
	d := startDVM(harness.New(t))
	old := r.in(d.Env)
	events := followEvents(old)
	acquire := old.Start("prtectl", "acquire")
	acquire.AwaitLine(`"up":"0-1"`)

	old.Sh("prtectl grow c:3,d && prtectl shrink d && prtectl drain b unwell").OK()
	events.AwaitLine(`"node":"b","message":"unwell"`)
	acquire.AwaitLine(`"shrink":"3"`)
	held := strings.TrimSpace(old.Sh("prtectl reserve --host c --label held --time 3600").OK().Stdout)
	old.Run("prtectl", "extend", held, "--host", "a").OK()
	old.Run("prun", "--alloc-id", held, "-n", "1", "false").Exits(1)
	prun, job := startIdleJob(old, "--alloc-refid", "held", "--name", "idle")
	events.AwaitLines(2, "launch_complete")

	nodes := d.Nodes()
	assert.NotContains(t, nodes, "d")
	assert.Equal(t, 3, nodes["c"].Slots)
	assert.Equal(t, held, nodes["a"].Reservation)
	for _, verb := range []string{
		"status", "nodes", "jobs", "jobs 1", "jobs " + job, "reservations", "devices", "topology a", "resources",
	} {
		script := "prtectl --json " + verb
		assertKeepsValues(t, script, old.Sh(script).OK().Stdout, d.Sh(script).OK().Stdout)
	}

	old.Run("prtectl", "release", held).OK()
	assert.Empty(t, d.Nodes()["a"].Reservation)
	old.Run("pterm").OK()
	d.Prte.Wait().OK()
	assert.NotZero(t, prun.Wait().Status, "the DVM's end fails its job")
}
