package inventory

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

// helper keeps each node's mode in the file NODE.mode, and logs what it is asked
// to set. A word in NODE.fault makes it misbehave. With "boot" as its name, a
// new mode waits in NODE.next for the node to reboot.
const helper = `#!/bin/sh
node=${0%/*}/$PRTE_NODE_NAME
[ $# != 0 ] || exec cat "$node.mode"
echo "$PRTE_NODE_NAME $*" >>"${0%/*}/log"
case $(cat "$node.fault" 2>/dev/null) in
lie) exit 0 ;;
fail) echo the firmware is locked >&2; exit 1 ;;
hang) exec sleep 1000 ;;
esac
case $0 in */boot) echo "$1" >"$node.next" ;; *) echo "$1" >"$node.mode" ;; esac
`

const (
	rebootless = "Feature=nps1,nps4 Helper=./live Flags=rebootless\nMutuallyExclusive=nps1,nps4\n"
	// The reboot program only asks; the test pulls the plug.
	rebooting = "Feature=nps1,nps4 Helper=./boot\nMutuallyExclusive=nps1,nps4\nRebootProgram=./ask\n"
)

// site starts a DVM on node1 and on, which begin in the given modes.
func site(t *testing.T, e *harness.Env, conf, modes string, options ...string) {
	e.Write("live", helper)
	e.Write("boot", helper)
	e.Write("ask", "#!/bin/sh\necho \"$PRTE_NODE_NAME reboot\" >>\"${0%/*}/log\"\n")
	e.Write("log", "")
	names := harness.Nodes(len(strings.Fields(modes)))
	for i, mode := range strings.Fields(modes) {
		e.Write(names[i]+".mode", mode+"\n")
	}
	if len(options) == 0 {
		options = []string{"--host", strings.Join(names, ",")}
	}
	dvm(t, e, append(options, "--features", e.Write("helpers.conf", conf))...)
}

// place runs a job and returns the node of each rank.
func place(e *harness.Env, constraint string, options ...string) string {
	args := append([]string{"prun", "--constraint", constraint}, options...)
	return strings.Join(e.Run(append(args, "printenv", "PRTE_NODE_NAME")...).OK().Sorted(), " ")
}

func TestChangeWithoutReboot(t *testing.T) {
	c := harness.NewCluster(t, 3)
	site(t, c.Env, rebootless, "nps1 nps4 nps1")
	require.Equal(t, []string{"nps1"}, nodes(t, c.Env)["node1"].Features)
	require.Equal(t, []string{"nps1", "nps4"}, nodes(t, c.Env)["node1"].Available)

	require.Equal(t, "node2", place(c.Env, "nps4", "-n", "1"))
	require.Empty(t, c.Read("log"))
	require.Equal(t, "node1 node2", place(c.Env, "nps4", "-n", "2"))
	require.Equal(t, "node1 nps4\n", c.Read("log"))
	require.Equal(t, []string{"nps4"}, nodes(t, c.Env)["node1"].Features)
	require.Regexp(t, `node1 .*nps4`, c.Run("prtectl", "nodes").OK().Stdout)
}

func TestChangeWithReboot(t *testing.T) {
	c := harness.NewCluster(t, 3)
	site(t, c.Env, rebooting, "nps1 nps1")
	job := c.Start("prun", "--constraint", "nps4", "-n", "1", "sh", "-c", "echo $(hostname) $(cat $(hostname).mode)")
	job.Await("the reboot", func() bool { return c.Read("log") == "node1 nps4\nnode1 reboot\n" })
	c.Crash("node1")
	require.NoError(t, os.Rename(c.Path("node1.next"), c.Path("node1.mode")))
	require.Equal(t, "node2", place(c.Env, "nps1", "-n", "1"))
	c.Boot("node1")
	require.Equal(t, "node1 nps4\n", job.Wait().OK().Stdout)
	require.Contains(t, job.Stderr(), "nps4")
	require.Equal(t, []string{"nps4"}, nodes(t, c.Env)["node1"].Features)
}

func TestNodeThatDoesNotReturn(t *testing.T) {
	c := harness.NewCluster(t, 3)
	site(t, c.Env, rebooting+"BootTime=1 ExecTime=2", "nps1")
	job := c.Start("prun", "--constraint", "nps4", "true")
	job.Await("the reboot", func() bool { return strings.Contains(c.Read("log"), "reboot") })
	c.Crash("node1")
	job.Wait().Exits(1, "node1", "BootTime")
}

func TestLyingHelperDrainsItsNode(t *testing.T) {
	c := harness.NewCluster(t, 3)
	c.Write("node1.fault", "lie")
	site(t, c.Env, rebootless, "nps1 nps1")
	require.Equal(t, "node2", place(c.Env, "nps4", "-n", "1"))
	require.Contains(t, awaitState(t, c.Env, "node1", "drained").Reason, "nps4 is not active")
}

func TestFailingHelperDrainsWithoutReboot(t *testing.T) {
	for fault, cause := range map[string]string{"fail": "the firmware is locked", "hang": "ExecTime"} {
		t.Run(fault, func(t *testing.T) {
			e := local(t)
			e.Write("node1.fault", fault)
			site(t, e, rebooting+"ExecTime=2", "nps1")
			e.Run("prun", "--constraint", "nps4", "true").Exits(1, "node1", cause)
			require.Contains(t, awaitState(t, e, "node1", "drained").Reason, cause)
			require.Equal(t, "node1 nps4\n", e.Read("log"))
		})
	}
}

func TestBusyNodeChangesOnlyOnceIdle(t *testing.T) {
	e := local(t)
	site(t, e, rebootless, "nps1", "--host", "node1:2")
	first := e.Start("prun", "-n", "1", "sh", "-c", "echo running; cat")
	first.AwaitLine("running")
	second := e.Start("prun", "--constraint", "nps4", "-n", "1", "cat", "node1.mode")
	second.AwaitLine("features nps4")
	require.Empty(t, e.Read("log"))
	require.NoError(t, first.Stdin.Close())
	first.Wait().OK()
	require.Equal(t, "nps4\n", second.Wait().OK().Stdout)
}

func TestImpossibleConstraints(t *testing.T) {
	e := local(t)
	site(t, e, strings.ReplaceAll(rebooting, "RebootProgram", "#"), "nps1 nps1")
	for constraint, reason := range map[string]string{
		"nps1&nps4": "mutually exclusive",
		"gpu":       "no node has the feature gpu",
		"nps1*3":    "3 nodes",
		"nps4":      "RebootProgram",
		"nps1&(":    "expected a feature",
	} {
		out := e.Run("prun", "--queue", "--constraint", constraint, "true")
		require.NotZero(t, out.Status)
		require.Contains(t, out.Stderr, reason)
	}
	require.Empty(t, e.Read("log"))
}

func TestCounts(t *testing.T) {
	e := local(t)
	site(t, e, rebootless, "nps1 nps1 nps1", "--host", "node1:2,node2:2,node3:2")
	require.Equal(t, "node1 node2 node3", place(e, "[nps1*1&nps4*2]", "-n", "3"))
	require.ElementsMatch(t, []string{"node2", "nps4", "node3", "nps4"}, strings.Fields(e.Read("log")))
	e.Run("prun", "--constraint", "nps4*2", "-n", "1", "true").Exits(1, "2 nodes")
}

func TestWeightOutranksReadiness(t *testing.T) {
	e := local(t)
	site(t, e, rebootless+"NodeRebootWeight=10", "nps4 nps1",
		"--hostfile", e.Write("hosts", "node1 weight=100\nnode2 weight=1\n"))
	require.Equal(t, "node2", place(e, "nps4", "-n", "1"))
}

func TestKeyValueHelper(t *testing.T) {
	e := local(t)
	e.Write("sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never\n")
	helper := filepath.Join(harness.Root(t), "contrib/features/thp")
	conf := e.Write("helpers.conf", `Feature=thp Flags=keyvalue,rebootless Helper="`+helper+`"`)
	out := e.With("SYSFS="+e.Path("sys")).Run("prterun", "--features", conf, "--constraint", "thp=never", "-n", "1",
		"cat", "sys/kernel/mm/transparent_hugepage/enabled").OK()
	require.Equal(t, "never\n", out.Stdout)
}

func TestFaultyConfIsRefused(t *testing.T) {
	e := harness.New(t)
	out := e.Run("prterun", "--features", e.Write("helpers.conf", rebootless+"BootTme=5"), "true")
	require.NotZero(t, out.Status)
	require.Contains(t, out.Stderr, `helpers.conf:3: unknown key "BootTme"`)
}

func TestARebootOutlivesTheController(t *testing.T) {
	c := harness.NewCluster(t, 3)
	site(t, c.Env, rebooting, "nps1", "--host", "node1", "--journal", "journal")
	const crash = `kill -KILL $(prtectl status | sed -n 's/^Controller *pid \([0-9]*\).*/\1/p')`
	job := c.Start("prun", "--constraint", "nps4", "-n", "1", "sh", "-c", "cat $(hostname).mode")
	job.Await("the reboot", func() bool { return c.Read("log") == "node1 nps4\nnode1 reboot\n" })
	c.Sh(crash).OK()
	c.Crash("node1")
	require.NoError(t, os.Rename(c.Path("node1.next"), c.Path("node1.mode")))
	c.Sh(crash).OK()
	c.Boot("node1")
	require.Equal(t, "nps4\n", job.Wait().OK().Stdout)
	require.Equal(t, "node1 nps4\nnode1 reboot\n", c.Read("log"))
}
