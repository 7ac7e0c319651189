package ssh_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// parents maps each node to the last number of the address that logged in to it.
func parents(e *harness.Env, hosts string, options ...string) map[string]string {
	got := e.Run(slices.Concat([]string{"prterun", "--host", hosts}, options,
		[]string{"sh", "-c", `echo $(hostname) $(grep -z ^SSH_CLIENT= /proc/$PPID/environ | tr -d '\0')`})...)
	from := map[string]string{}
	for _, line := range got.OK().Lines() {
		fields := strings.Fields(line)
		from[fields[0]] = strings.TrimPrefix(fields[1], "SSH_CLIENT=10.77.0.")
	}
	return from
}

const head = "254"

func TestEveryCountAndRadixWithOnlyPort22(t *testing.T) {
	c := newCluster(t)
	c.OnlySSH(append(harness.Nodes(7), "head")...)
	// The counts cross each point where a level of the tree fills up.
	for radix, most := range map[int]int{1: 3, 2: 7, 3: 5, 64: 2} {
		for n := 1; n <= most; n++ {
			from := parents(c.Env, nodeList(n), param("routed_radix", fmt.Sprint(radix))...)
			require.Len(t, from, n)
			children := map[string]int{}
			for _, parent := range from {
				children[parent]++
				require.LessOrEqual(t, children[parent], radix, "radix %d: %v", radix, from)
			}
			require.Equal(t, min(n, radix), children[head], "radix %d: %v", radix, from)
		}
	}
	require.Zero(t, sshRuns(c.Env))
}

func TestNoTreeSpawn(t *testing.T) {
	c := newCluster(t)
	from := parents(c.With("PRTE_MCA_plm_ssh_no_tree_spawn=1", "PRTE_MCA_plm_ssh_num_concurrent=1"),
		nodeList(3), param("routed_radix", "1")...)
	require.Equal(t, map[string]string{"node1": head, "node2": head, "node3": head}, from)
}

func TestInnerDaemonHandsALaunchBack(t *testing.T) {
	c := newCluster(t)
	// node1 can be logged in to, but has no key to go further.
	c.Sh(`touch empty`).OK()
	c.Mount("node1", "--bind", c.Path("empty"), strings.TrimSpace(c.Sh("echo ~root/.ssh/id_ed25519").OK().Stdout))
	from := parents(c.Env, nodeList(3), param("routed_radix", "1")...)
	require.Len(t, from, 3)
	require.Equal(t, head, from["node2"])
}

func TestFailingHostIsNamed(t *testing.T) {
	c := newCluster(t)
	c.Crash("node3")
	c.Cut("node4")
	for _, test := range []struct {
		hosts, culprit, reason string
		options                []string
	}{
		{"node1,node2,node3", "node3", "Connection refused", nil},
		{"node1,node2,node3", "node3", "Connection refused", param("routed_radix", "1")},
		{"node1,nonesuch", "nonesuch", "Could not resolve hostname", nil},
		{"node1,nobody@node2", "node2", "Permission denied", nil},
		{"node4", "node4", "timed out", param("plm_ssh_connect_timeout", "1")},
		{"node4", "node4", "timed out after 1s", param("plm_ssh_args", "-o ConnectTimeout=1")},
		// The failure does not wait for a host that would take an hour.
		{"node4,node3", "node3", "Connection refused", param("plm_ssh_connect_timeout", "3600")},
		{"node4,node3", "node3", "Connection refused",
			append(param("plm_ssh_connect_timeout", "3600"), param("plm_ssh_agent", "ssh")...)},
	} {
		got := hostnames(c.Env, test.hosts, test.options...).Exits(1, test.culprit, test.reason)
		require.Empty(t, got.Stdout)
		require.NotContains(t, got.Stderr, "node1")
		c.NoOrphans()
	}
}

func TestWaitForHosts(t *testing.T) {
	c := newCluster(t)
	c.Crash("node2")
	hostnames(c.Env, "node1,node2", "--wait-for-hosts", "1").Exits(1, "node2", "gave up", "refused")
	sshRuns(c.Env)

	p := c.Start("prterun", "--host", "node1,node2", "--wait-for-hosts", "600", "hostname")
	p.Await("a second try", func() bool {
		log, _ := os.ReadFile(c.Path("ssh.log"))
		return len(log) > 1
	})
	c.Boot("node2")
	require.Equal(t, harness.Nodes(2), p.Wait().OK().Sorted())
}

func TestInterruptedLaunch(t *testing.T) {
	c := newCluster(t)
	c.Cut("node2")
	for _, agent := range []string{"ssh : rsh", "ssh"} {
		for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -9} {
			p := c.With("PRTE_MCA_plm_ssh_connect_timeout=3600", "PRTE_MCA_plm_ssh_agent="+agent).
				Start("prterun", "--host", "node1,node2", "hostname")
			p.Await("node1's daemon", func() bool { return len(c.Processes("node1")) > 0 })
			p.Signal(signal)
			p.Wait().Exits(status)
			c.NoOrphans()
		}
	}
}

func TestSIGKILLLeavesNothing(t *testing.T) {
	for name, agent := range map[string]string{"in process": "ssh : rsh", "by ssh": "ssh"} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			e := c.With("PRTE_MCA_plm_ssh_agent="+agent, "PRTE_MCA_routed_radix=2")
			p := e.Start("prterun", "--host", "head,"+nodeList(5),
				"sh", "-c", `trap '' TERM HUP; setsid sleep 1000 & echo ready; wait`)
			p.AwaitLines(6, "ready")
			p.Signal(syscall.SIGKILL)
			p.Wait().Exits(-9)
			c.NoOrphans()
			for _, host := range harness.Nodes(5) {
				require.Empty(t, c.On(host).Run("ls", "-A", "/dev/shm").OK().Stdout)
			}
		})
	}
}

func TestLostHostEndsTheJob(t *testing.T) {
	c := newCluster(t)
	p := c.Start("prterun", "--host", nodeList(3), "sh", "-c", "echo ready; exec sleep 1000")
	p.AwaitLines(3, "ready")
	c.Crash("node2")
	p.Wait().Exits(1, "node2")
	// A crash takes the keeper too, and the hosts share TMPDIR.
	c.Sh(`rm -rf "$TMPDIR"/*`).OK()
}

func TestDaemonsOutliveTheLoginThatStartedThem(t *testing.T) {
	c := newCluster(t)
	c.OnlySSH(append(harness.Nodes(3), "head")...)
	dvm := c.Start("prte", "--host", nodeList(3), "--prtemca", "routed_radix", "1")
	dvm.AwaitLine("DVM ready")
	e := c.With(fmt.Sprint("PRTE_DVM=pid:", dvm.Pid))
	job := e.Start("prun", "--host", "node3", "sh", "-c", "echo ready; head -n 1")
	job.AwaitLine("ready")
	c.Crash("node1")
	fmt.Fprintln(job.Stdin, "still here")
	require.Equal(t, "ready\nstill here\n", job.Wait().OK().Stdout)
	e.Run("pterm").OK()
	dvm.Wait().OK()
	c.Sh(`rm -rf "$TMPDIR"/*`).OK() // node1's
}

// When a node shuts down, sshd may go before the daemon does. To the daemon that
// looks like the controller's death.
func TestABrokenLoginCostsOnlyItsOwnNode(t *testing.T) {
	c := newCluster(t)
	options := []string{"--host", nodeList(3), "--prtemca", "routed_radix", "1", "--prtemca", "plm_ssh_agent", "ssh"}
	const rank = `[ $(hostname) = node3 ] || exec sleep 600; echo ready; ` +
		`until [ -e go ]; do sleep 0.02; done; echo still here`
	breakLogin := func(job *harness.Process) {
		job.AwaitLine("ready")
		logins := slices.DeleteFunc(c.Processes("head"), func(line string) bool {
			return filepath.Base(strings.Fields(line)[2]) != "ssh"
		})
		require.Len(t, logins, 1)
		c.Run("sh", "-c", "kill -KILL "+strings.Fields(logins[0])[1]).OK()
		harness.Eventually(t, "node1's daemon to end", func() bool { return len(c.Processes("node1")) == 0 })
		c.Write("go", "")
		require.Equal(t, "ready\nstill here\n", job.Wait().OK().Stdout)
		require.NoError(t, os.Remove(c.Path("go")))
	}

	d := c.StartDVM(options...)
	breakLogin(d.Start("prun", "--host", "node3", "sh", "-c", rank))
	d.Stop()
	program := []string{"sh", "-c", `[ $(hostname) != node2 ] || exit 0; ` + rank}
	breakLogin(c.Start(slices.Concat([]string{"prterun", "--enable-recovery"}, options, program)...))
}

func TestSlowLaunchShowsProgressOnATerminal(t *testing.T) {
	script := need.Program(t, "script")
	c := newCluster(t)
	c.Crash("node2")
	p := c.With("TERM=xterm").Start(script, "-qec", "prterun --host node1,node2 --wait-for-hosts 600 true", os.DevNull)
	p.Await("the pending host", func() bool { return strings.Contains(p.Stdout(), "node2") })
	c.Boot("node2")
	p.Wait().OK()
}

func TestBulkDataCrossesTheLinks(t *testing.T) {
	c := newCluster(t)
	c.Sh("head -c 6000000 /dev/urandom >data").OK()
	for _, agent := range []string{"ssh : rsh", "ssh"} {
		c.With("PRTE_MCA_plm_ssh_agent=" + agent).
			Sh("prterun --prtemca routed_radix 1 --stdin 1 --host node1,node2 cat <data >copy && cmp data copy").OK()
	}
}
