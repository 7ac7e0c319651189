// Package inventory tests a DVM's resource set and its nodes' features, from the
// command line.
package inventory

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/resource/rset"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

func TestMain(m *testing.M) { harness.Main(m) }

// dvm starts a DVM, which ends with the test.
func dvm(t *testing.T, e *harness.Env, options ...string) *harness.Process {
	p := start(t, e, options...)
	p.AwaitLine("DVM ready")
	return p
}

// local keeps a test's daemons on this machine, and its tools to its own DVM.
func local(t *testing.T) *harness.Env {
	e := harness.New(t)
	return e.With("PRTE_MCA_plm=local", "PRTE_DVM=pid:file:"+e.Path("dvm.pid"))
}

func start(t *testing.T, e *harness.Env, options ...string) *harness.Process {
	p := e.Start(append([]string{"prte", "--report-pid", e.Path("dvm.pid")}, options...)...)
	t.Cleanup(func() {
		if !t.Failed() && p.Running() {
			e.Run("pterm").OK()
			p.Wait().OK()
		}
	})
	return p
}

func nodes(t *testing.T, e *harness.Env) map[string]client.Node {
	t.Helper()
	var list []client.Node
	require.NoError(t, json.Unmarshal([]byte(e.Run("prtectl", "nodes", "--json").OK().Stdout), &list))
	byName := map[string]client.Node{}
	for _, n := range list {
		byName[n.Name] = n
	}
	return byName
}

func awaitState(t *testing.T, e *harness.Env, name, state string) (n client.Node) {
	t.Helper()
	harness.Eventually(t, name+" to be "+state, func() bool {
		n = nodes(t, e)[name]
		return string(n.State) == state
	})
	return n
}

// shares sums up R as "RANK:NAME:CORES" for each node.
func shares(t *testing.T, document string) string {
	t.Helper()
	r, err := rset.Parse("R", []byte(document))
	require.NoError(t, err)
	var words []string
	for _, n := range r.Nodes {
		words = append(words, fmt.Sprintf("%d:%s:%s", n.Rank, n.Name, n.Cores))
	}
	return strings.Join(words, " ")
}

// oneCoreEach is an R that every machine can honour.
func oneCoreEach(ranks, hosts string) string {
	return fmt.Sprintf(
		`{"version": 1, "execution": {"R_lite": [{"rank": %q, "children": {"core": "0"}}], "nodelist": [%q]}}`,
		ranks, hosts)
}

func TestDiscovered(t *testing.T) {
	c := harness.NewCluster(t, 3)
	dvm(t, c.Env, "--hostfile", c.Write("hosts", "node[1-3]\n"), "--prtemca", "routed_radix", "1")
	cores := strings.TrimSuffix(fmt.Sprintf("0-%d", nodes(t, c.Env)["node1"].Slots-1), "-0")
	require.Regexp(t, fmt.Sprintf(`\d:node1:%s \d:node2:%[1]s \d:node3:%[1]s$`, cores),
		shares(t, c.Run("prtectl", "resources").OK().Stdout))
}

const configured = `{"version": 1,
 "execution": {
  "R_lite": [{"rank": "0,2", "children": {"core": "0"}}, {"rank": "5", "children": {"core": "0-4095"}}],
  "nodelist": ["node[1-3]"],
  "properties": {"fast": "2"}},
 "scheduling": {"writer": "mine", "graph": [1.50, "<a>"]}}`

func TestConfigured(t *testing.T) {
	c := harness.NewCluster(t, 3)
	dvm(t, c.Env, "--resources", c.Write("R", "\ufeff"+strings.ReplaceAll(configured, "\n", "\r\n")))
	require.JSONEq(t, configured, c.Run("prtectl", "resources").OK().Stdout)

	all := nodes(t, c.Env)
	for name, vpid := range map[string]uint32{"node1": 1, "node2": 3, "node3": 6} {
		require.Equal(t, vpid, *all[name].Vpid)
	}
	require.EqualValues(t, "drained", all["node3"].State)
	require.Regexp(t, `resource verification failed.*-4095`, all["node3"].Reason)
	require.Equal(t, harness.Nodes(2), c.Run("prun", "hostname").OK().Sorted())
	require.Equal(t, "node2\n", c.Run("prun", "--constraint", "fast", "hostname").OK().Stdout)
}

func TestOfflineNodeJoinsWhenItComes(t *testing.T) {
	c := harness.NewCluster(t, 3)
	c.Crash("node2")
	dvm(t, c.Env, "--resources", c.Write("R", oneCoreEach("0-1", "node[1-2]")))
	require.Equal(t, "0:node1:0 1:node2:0", shares(t, c.Run("prtectl", "resources").OK().Stdout))
	require.Equal(t, "node1\n", c.Run("prun", "hostname").OK().Stdout)
	c.Boot("node2")
	require.EqualValues(t, 2, *awaitState(t, c.Env, "node2", "up").Vpid)
	require.Equal(t, harness.Nodes(2), c.Run("prun", "hostname").OK().Sorted())
}

func TestFaultyRIsRefused(t *testing.T) {
	e := local(t)
	out := e.Run("prterun", "--resources", e.Write("R", strings.Replace(configured, "1-3", "1-2", 1)), "true")
	require.NotZero(t, out.Status)
	require.Contains(t, out.Stderr, "R:4: execution.nodelist")
}

func TestResourcesFromXML(t *testing.T) {
	e := local(t)
	p := dvm(t, e, "--host", "a")
	e.Write("a.xml", e.Run("prtectl", "topology", "a").OK().Stdout)
	cores := strings.SplitAfter(shares(t, e.Run("prtectl", "resources").OK().Stdout), ":a:")[1]
	e.Run("pterm").OK()
	p.Wait().OK()

	document := e.Run("prtectl", "resources", "--from", "x=a.xml", "--from", "y=a.xml").OK().Stdout
	require.Equal(t, "0:x:"+cores+" 1:y:"+cores, shares(t, document))
	e.Run("prterun", "--resources", e.Write("R", document), "true").OK()
}

func TestExclude(t *testing.T) {
	for _, exclude := range []string{"b", "3"} {
		t.Run(exclude, func(t *testing.T) {
			e := local(t)
			dvm(t, e, "--resources", e.Write("R", oneCoreEach("2-4", "a,b,c")), "--exclude", exclude)
			require.EqualValues(t, "excluded", nodes(t, e)["b"].State)
			var first client.ResourceUpdate
			acquire := e.Start("prtectl", "acquire")
			require.NoError(t, json.Unmarshal([]byte(acquire.AwaitLine("resources")), &first))
			require.Equal(t, "2:a:0 4:c:0", shares(t, string(first.Resources)))
			require.Equal(t, "2,4", *first.Up)

			require.Len(t, e.Run("prun", "echo", "here").OK().Lines(), 2)
			e.Run("prun", "--queue", "-n", "3", "true").Exits(1)
			e.Run("prun", "--host", "b", "true").Exits(1, "exclude")
		})
	}
}

func TestDaemonsStartedByHand(t *testing.T) {
	c := harness.NewCluster(t, 3)
	key := c.Write("key", strings.Repeat("0123456789abcdef", 4))
	require.NoError(t, os.Chmod(key, 0o600))
	c.Write("R", oneCoreEach("0,4,9", "node[1-3]"))
	prted := func(host string) *harness.Process {
		return c.On(host).Start("prted", "--controller", "head", "--key-file", key)
	}
	// One comes before the controller, and one not until later.
	node3 := prted("node3")
	controller := start(t, c.Env, "--resources", "R", "--key-file", key)
	node2 := prted("node2")
	controller.AwaitLine("DVM ready")
	require.EqualValues(t, 10, *awaitState(t, c.Env, "node3", "up").Vpid)
	require.EqualValues(t, 5, *awaitState(t, c.Env, "node2", "up").Vpid)
	require.Equal(t, []string{"node2", "node3"}, c.Run("prun", "hostname").OK().Sorted())

	node2.Signal(os.Kill)
	awaitState(t, c.Env, "node2", "down")
	node1, node2 := prted("node1"), prted("node2")
	require.EqualValues(t, 1, *awaitState(t, c.Env, "node1", "up").Vpid)
	require.EqualValues(t, 5, *awaitState(t, c.Env, "node2", "up").Vpid)
	require.Equal(t, harness.Nodes(3), c.Run("prun", "hostname").OK().Sorted())

	second := prted("node3")
	second.AwaitLine("vpid 10 is held by a live daemon")
	second.Signal(os.Kill)
	c.Run("pterm").OK()
	for _, p := range []*harness.Process{controller, node1, node2, node3} {
		p.Wait().OK()
	}
}

// where is shell text for a rank's host and CPUs.
const where = `echo $(hostname) $(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)`

func TestNestedRunStaysWithinItsShare(t *testing.T) {
	if runtime.NumCPU() < 2 {
		need.Missing(t, "two CPUs")
	}
	c := harness.NewCluster(t, 3)
	dvm(t, c.Env, "--host", "node1:2,node2:2,node3:2")
	// Another job takes the first CPU of the nodes, so that the share is not
	// what counting from 0 would give.
	placed := []string{"prun", "--host", "node2,node3", "--map-by", "node:HWTCPUS", "--bind-to", "hwthread", "sh", "-c"}
	other := c.Start(append(placed, "echo holding; sleep 1000")...)
	other.AwaitLines(2, "holding")
	share := c.Run(append(placed, where)...).OK().Sorted()

	// Only rank 0 acts: the share must last although rank 1 has ended.
	c.Write("where", "#!/bin/sh\n"+where)
	nested := func(script string) harness.Result {
		return c.With("PRTE_MCA_plm_ssh_agent=false").Run(append(placed, `[ $PMI_RANK != 0 ] || { `+script+`; }`)...)
	}
	require.Equal(t, share, nested("prterun ./where").OK().Sorted())
	require.Equal(t, share, nested("prterun --bind-to none ./where").OK().Sorted())
	nested("prterun -n 3 true").Exits(1, "slots")
	require.Equal(t, "0:node2:0 1:node3:0",
		shares(t, nested("prte --daemonize --report-pid pid && prtectl --dvm pid:file:pid resources").OK().Stdout))

	// That inner DVM was never told to end, but its job has.
	harness.Eventually(t, "the inner DVM to end", func() bool {
		dvms := func(host string) int { return len(c.On(host).Run("prtectl", "dvms").OK().Lines()) }
		return dvms("node2") == dvms("node1")
	})
}

func TestNestedRunStaysOnItsGPUs(t *testing.T) {
	e := harness.New(t)
	e.DescribeGPUs("root", 4)
	e = e.With("PRTE_MCA_sysfs_root="+e.Path("root"), "PRTE_DVM=pid:file:"+e.Path("dvm.pid"))
	dvm(t, e, "--launcher", "local", "--host", "a:4")

	prun := []string{"prun", "--map-by", "device=gpu", "--bind-to", "none", "-n", "2", "sh", "-c"}
	e.Start(append(prun, "echo holding; sleep 1000")...).AwaitLines(2, "holding")
	nested := func(command string) harness.Result { return e.Run(append(prun, "[ $PMI_RANK != 0 ] || "+command)...) }
	require.Equal(t, []string{"GPU-2", "GPU-3"},
		nested("prterun --map-by device=gpu --bind-to none printenv CUDA_VISIBLE_DEVICES").OK().Sorted())
	require.Equal(t, "GPU-2,GPU-3\n", nested("prterun -n 1 printenv CUDA_VISIBLE_DEVICES").OK().Stdout)
}

func TestAcquireFollowsChanges(t *testing.T) {
	e := local(t)
	dvm(t, e, "--resources", e.Write("R", oneCoreEach("0-1", "a,b")))
	acquire := e.Start("prtectl", "acquire")
	require.Contains(t, acquire.AwaitLine(`"resources"`), `"up":"0-1"`)
	e.Run("prtectl", "drain", "b").OK()
	acquire.AwaitLine(`{"down":"1"}`)
	e.Run("prtectl", "undrain", "b").OK()
	acquire.AwaitLine(`{"up":"1"}`)

	e.Run("prtectl", "grow", "c:1").OK()
	var grown client.ResourceUpdate
	require.NoError(t, json.Unmarshal([]byte(acquire.AwaitLine(`"grow"`)), &grown))
	require.Regexp(t, `^2:c:\S+$`, shares(t, string(grown.Grow)))
	acquire.AwaitLine(`"up":"2"`)
	e.Run("prtectl", "shrink", "a").OK()
	acquire.AwaitLine(`"shrink":"0"`)
}

func TestExampleScheduler(t *testing.T) {
	scheduler := filepath.Join(t.TempDir(), "scheduler")
	harness.New(t).Run("go", "build", "-C", harness.Root(t), "-o", scheduler, "./examples/scheduler").OK()
	c := harness.NewCluster(t, 3)
	dvm(t, c.Env, "--host", "node1,node2")
	c.Run("prtectl", "drain", "node2").OK()

	// The first command keeps node1 until a node that is not there yet has run the second.
	p := c.Input("echo first on $(hostname); until [ -e done ]; do sleep 0.05; done\n" +
		"echo second on $(hostname); touch done\n").Start(scheduler)
	p.AwaitLine("first on node1")
	c.Run("prtectl", "grow", "node3").OK()
	require.Equal(t, []string{"first on node1", "second on node3"}, p.Wait().OK().Lines())
	c.Input("exit 3\n").Run(scheduler).Exits(1, "1 commands failed")
}
