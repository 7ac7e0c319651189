package usage

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

const killDaemon = "kill -KILL $PPID; sleep 1000"

func TestTheLogOfADVMInTheBackground(t *testing.T) {
	e := harness.New(t)
	e.Sh("prte --daemonize --report-pid pid --log dvm.log --launcher local --host a,b 2>err").OK()
	e = e.With("PRTE_DVM=pid:file:pid")
	e.Run("prun", "true").OK()
	e.Run("prun", "--name", "doomed", "--host", "b", "sh", "-c", killDaemon).Exits(1)
	e.Run("prtectl", "drain", "a", "two\nlines").OK()
	e.Run("pterm").OK()
	harness.Eventually(t, "the last line", func() bool { return strings.Contains(e.Read("dvm.log"), "dvm_ended") })
	assert.Regexp(t, strings.ReplaceAll(`^T dvm_started +\S+ has 2 slots on a,b
T job_ended +\S+@2 \(doomed\) .*exit 1 .*lost node b.*
T node_down +b .*
T node_drained +a two lines
T dvm_ended +exit 0
$`, "T ", `20\S+T\S+  `), e.Read("dvm.log"))
	assert.Contains(t, e.Read("err"), "lost node b")
}

func TestALogThatCannotBeWritten(t *testing.T) {
	e := harness.New(t)
	e.Run("prte", "--daemonize", "--log", "no/such/log").Exits(2, "--log", "no/such/log")
	d := e.StartDVM("--log", "/dev/full")
	d.Prte.AwaitLine("--log is losing lines")
	d.Run("prun", "-n", "1", "true").OK()
}

func TestEventsBeginWithThePast(t *testing.T) {
	d := harness.New(t).StartDVM("--launcher", "local", "--host", "a:4,b")
	d.Run("prun", "--host", "b", "sh", "-c", killDaemon).Exits(1)
	d.Input(strings.Repeat("false\ntrue\n", 300)).Run("prun", "--tasks", "-").Exits(1)
	events := d.Start("prtectl", "events")
	assert.Contains(t, events.AwaitLine("node_down"), `"past":true`)
	d.Stop()
	assert.NotContains(t, events.Wait().Stdout, `"exit":0`)
}

func TestWatchShowsLoadsAndEndsAtQ(t *testing.T) {
	need.Program(t, "script")
	d := harness.New(t).StartDVM("--launcher", "local", "--host", "a")
	watch := d.Start("script", "-qec", "prtectl status --watch; echo status $?; stty -a", "/dev/null")
	assert.Regexp(t, `0/1 +\d+\.\d +[\d.]+[MGT]/[\d.]+[MGT]`, watch.AwaitLine("0/1"))
	_, err := watch.Stdin.Write([]byte("q"))
	assert.NoError(t, err)
	assert.Regexp(t, `(?s)status 0.* icanon .* echo `, watch.Wait().OK().Stdout)
}
