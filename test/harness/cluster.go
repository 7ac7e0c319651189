package harness

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/need"
)

// shared is the package's one cluster.
var shared struct {
	sync.Mutex // held by the test that has the cluster

	nodes int
	slurm bool
	// teardown takes the cluster down when its input, release, is closed: by
	// Main, or by the kernel if the test binary dies.
	teardown *exec.Cmd
	release  io.Closer
}

var mayUnshare = sync.OnceValue(func() bool {
	return exec.Command("unshare", "--net", "--mount", "--uts", "--ipc", "true").Run() == nil
})

// A Cluster is the hosts head and node1, node2... of contrib/testcluster, lent
// to one test. Its Env runs commands on head. All hosts share /tmp, and so Dir
// and Tmp. The test fails if it leaves a process on any host.
type Cluster struct {
	*Env
	tool    string
	damaged []string // hosts to restore for the next test
	spent   bool     // it cannot be restored
}

// NewCluster lends the test a cluster of at least so many nodes, bringing it up
// if need be. Tests take turns, so a subtest cannot ask while its parent has it.
func NewCluster(t testing.TB, nodes int) *Cluster {
	t.Helper()
	return borrow(t, nodes, false)
}

// NewSlurmCluster is NewCluster with Slurm running.
func NewSlurmCluster(t testing.TB, nodes int) *Cluster {
	t.Helper()
	for _, program := range []string{"/usr/sbin/munged", "/usr/sbin/slurmctld", "/usr/sbin/slurmd", "srun"} {
		need.Program(t, program)
	}
	return borrow(t, nodes, true)
}

func borrow(t testing.TB, nodes int, slurm bool) *Cluster {
	t.Helper()
	need.Root(t)
	for _, program := range []string{"bash", "ip", "ps", "nsenter", "ssh", "/usr/sbin/sshd"} {
		need.Program(t, program)
	}
	if !mayUnshare() {
		need.Missing(t, "the right to make namespaces")
	}
	shared.Lock()
	t.Cleanup(shared.Unlock)
	c := &Cluster{Env: New(t).With(clusterName()), tool: filepath.Join(Root(t), "contrib", "testcluster")}
	c.Env = c.On("head")
	if nodes > shared.nodes || slurm && !shared.slurm {
		c.up(max(nodes, shared.nodes), slurm || shared.slurm)
	}
	t.Cleanup(c.giveBack)
	return c
}

func clusterName() string { return "TESTCLUSTER=test" + strconv.Itoa(os.Getpid()) }

func (c *Cluster) up(nodes int, slurm bool) {
	c.t.Helper()
	if shared.teardown == nil {
		teardown := exec.Command("sh", "-c", `read -r _; exec "$0" down`, c.tool)
		teardown.Env = append(os.Environ(), clusterName())
		teardown.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		release, err := teardown.StdinPipe()
		require.NoError(c.t, err)
		require.NoError(c.t, teardown.Start())
		shared.teardown = teardown
		shared.release = release
	}
	args := []string{"up", strconv.Itoa(nodes)}
	if slurm {
		args = append(args, "--slurm")
	}
	shared.nodes = 0
	c.do(args...)
	shared.nodes = nodes
	shared.slurm = slurm
}

func takeDown() (ok bool) {
	if shared.teardown == nil {
		return true
	}
	shared.release.Close()
	err := shared.teardown.Wait()
	if err != nil {
		fmt.Fprintf(os.Stderr, "cannot take down %s: %v\n", clusterName(), err)
	}
	return err == nil
}

// giveBack leaves the cluster as new. After a failure it is rebuilt.
func (c *Cluster) giveBack() {
	nodes := shared.nodes
	shared.nodes = 0
	if !c.t.Failed() {
		c.NoOrphans()
	}
	if c.t.Failed() || c.spent {
		c.do("down")
		return
	}
	for _, host := range c.damaged {
		c.do("mend", host)
		c.do("crash", host)
		c.do("boot", host)
	}
	shared.nodes = nodes
}

// do runs a verb of the tool and returns its output.
func (c *Cluster) do(args ...string) string {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*Bound)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.tool, args...)
	cmd.Env = append(os.Environ(), clusterName())
	var stderr strings.Builder
	cmd.Stderr = &stderr
	cmd.WaitDelay = Bound
	out, err := cmd.Output()
	require.NoError(c.t, err, "testcluster %v: %s", args, &stderr)
	return string(out)
}

// On returns an Env that runs commands on host.
func (c *Cluster) On(host string) *Env {
	changed := *c.Env
	changed.prefix = []string{c.tool, "run", host, "--"}
	return &changed
}

// Nodes returns the names node1 to nodeN.
func Nodes(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = "node" + strconv.Itoa(i+1)
	}
	return names
}

// Cut silently drops all of host's packets.
func (c *Cluster) Cut(host string) {
	c.t.Helper()
	c.damage(host)
	c.do("cut", host)
}

// Mend undoes Cut.
func (c *Cluster) Mend(host string) {
	c.t.Helper()
	c.do("mend", host)
}

// Crash kills every process on host, its sshd included.
func (c *Cluster) Crash(host string) {
	c.t.Helper()
	c.damage(host)
	c.do("crash", host)
}

// Boot undoes Crash.
func (c *Cluster) Boot(host string) {
	c.t.Helper()
	c.do("boot", host)
}

// OnlySSH makes hosts drop all but TCP port 22, for the rest of the test.
func (c *Cluster) OnlySSH(hosts ...string) {
	c.t.Helper()
	need.Program(c.t, "/usr/sbin/nft")
	const rules = `table inet onlyssh { chain in { type filter hook input priority 0; policy drop; ` +
		`iif lo accept; tcp dport 22 accept; tcp sport 22 accept; }; }`
	for _, host := range hosts {
		if c.On(host).Run("/usr/sbin/nft", rules).Status != 0 {
			need.Missing(c.t, "nftables in the kernel")
		}
		c.t.Cleanup(func() {
			c.Boot(host) // the rules outlast a crash
			c.On(host).Run("/usr/sbin/nft", "delete table inet onlyssh").OK()
		})
	}
}

// Hide covers dir on host with an empty folder, for the rest of the test.
func (c *Cluster) Hide(host, dir string) {
	c.t.Helper()
	c.Mount(host, "-t", "tmpfs", "-o", "mode=755", "tmpfs", dir)
}

// Mount runs mount on host. The change lasts for the rest of the test.
func (c *Cluster) Mount(host string, args ...string) {
	c.t.Helper()
	c.damage(host)
	c.On(host).Run(append([]string{"mount"}, args...)...).OK()
}

func (c *Cluster) damage(host string) {
	if !slices.Contains(c.damaged, host) {
		c.damaged = append(c.damaged, host)
	}
}

// Processes returns "HOST PID COMMAND" for each process on host, or on all
// hosts if none is named, apart from the cluster's own services.
func (c *Cluster) Processes(host ...string) []string {
	c.t.Helper()
	return lines(c.do(append([]string{"ps"}, host...)...))
}

// NoOrphans waits until no process is left on any host, or fails the test.
func (c *Cluster) NoOrphans() {
	c.t.Helper()
	assert.Empty(c.t, settle(func() []string { return c.Processes() }), "processes left on the cluster")
}
