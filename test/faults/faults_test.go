// Package faults tests what happens when nodes, links and resources fail.
package faults

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

func TestMain(m *testing.M) {
	if os.Getenv(strangerVar) != "" {
		playStranger(os.Args[1], os.Args[2:])
	}
	harness.Main(m)
}

// shortLinkTimeout makes a silent link fail soon, for tests that must wait one out.
const shortLinkTimeout = "PRTE_MCA_prte_link_timeout=4"

// ownTmp keeps daemons' files on their hosts, where a crash leaves them.
const ownTmp = "PRTE_MCA_prte_remote_tmpdir_base=/dev/shm"

const sleepWithDetachedChild = "setsid env -i sleep 600 & echo up; exec sleep 600"

// daemonOn returns the process id of a host's daemon.
func daemonOn(t *testing.T, c *harness.Cluster, host string) int {
	for _, line := range c.Processes(host) {
		if strings.Contains(line, "--prted login") && !strings.Contains(line, "sh -c") {
			pid, err := strconv.Atoi(strings.Fields(line)[1])
			require.NoError(t, err)
			return pid
		}
	}
	t.Fatalf("%s has no daemon", host)
	return 0
}

func awaitClean(t *testing.T, c *harness.Cluster, host string) {
	harness.Eventually(t, host+" to be clean", func() bool { return len(c.Processes(host)) == 0 })
}

func TestADaemonKilledLeavesNoRanksAndFailsOnlyItsJobs(t *testing.T) {
	c := harness.NewCluster(t, 3)
	d := c.StartDVM("--host", "node1:2,node2:2")
	across := d.Start("prun", "--host", "node1,node2", "sh", "-c", sleepWithDetachedChild)
	beside := d.Start("prun", "--host", "node1", "cat")
	across.AwaitLines(2, "up")

	require.NoError(t, syscall.Kill(daemonOn(t, c, "node2"), syscall.SIGKILL))
	across.Wait().Exits(1, "lost node node2")
	awaitClean(t, c, "node2")
	require.EqualValues(t, "down", d.Nodes()["node2"].State)
	require.NoError(t, beside.Stdin.Close())
	beside.Wait().OK()

	d.Run("prtectl", "grow", "node2").OK()
	d.Run("prun", "-n", "4", "true").OK()
	d.Stop()
}

func TestACutCableIsNoticedByBothSidesAndTheNodeStaysOut(t *testing.T) {
	c := harness.NewCluster(t, 3)
	d := c.With(shortLinkTimeout).StartDVM("--host", "node1,node2")
	job := d.Start("prun", "sh", "-c", sleepWithDetachedChild)
	job.AwaitLines(2, "up")

	c.Cut("node2")
	job.Wait().Exits(1, "lost node node2", "nothing was heard")
	awaitClean(t, c, "node2")
	c.Mend("node2")
	require.EqualValues(t, "down", d.Nodes()["node2"].State)
	d.Run("prun", "true").OK()
	d.Stop()
}

// printUntilStop prints numbered lines without pause until the file "stop" exists, and then
// how many it printed.
const printUntilStop = `i=0; until [ -e stop ]; do echo $PMI_RANK $i; i=$((i+1)); done; echo $PMI_RANK total $i; `

// requireExact checks that each rank's lines have all come, once and in order.
func requireExact(t *testing.T, ranks int, lines []string) {
	t.Helper()
	next := map[string]int{}
	totals := 0
	for _, line := range lines {
		rank, rest, _ := strings.Cut(line, " ")
		want := strconv.Itoa(next[rank])
		switch rest {
		case "total " + want:
			totals++
		case want:
			next[rank]++
		default:
			t.Fatalf("rank %s: got line %q in place of %s", rank, rest, want)
		}
	}
	require.Equal(t, ranks, totals)
}

// barrier, a bash script, speaks PMI-1 on the rank's socket, and needs every rank to put a key.
const barrier = `say() { echo "cmd=$1" >&$PMI_FD; read -r reply <&$PMI_FD; }
say "init pmi_version=1 pmi_subversion=1"; say get_my_kvsname; kvs=${reply##*kvsname=}; kvs=${kvs%% *}
say "put kvsname=$kvs key=k$PMI_RANK value=v$PMI_RANK"
[ $PMI_RANK = 0 ] || { ` + printUntilStop + ` }
say barrier_in; say "get kvsname=$kvs key=k$((1-PMI_RANK))"
case $reply in *v$((1-PMI_RANK))*) ;; *) exit 9;; esac
say finalize; [ $PMI_RANK = 0 ] || exit 7`

func TestTheChildrenOfALostDaemonJoinAnAncestorAndLoseNothing(t *testing.T) {
	for _, launcher := range []string{"ssh", "slurm"} {
		for _, fault := range []string{"crash", "cut"} {
			t.Run(launcher+" "+fault, func(t *testing.T) {
				c := harness.NewSlurmCluster(t, 3)
				e := c.With(shortLinkTimeout, ownTmp, "PRTE_MCA_routed_radix=1")
				if launcher == "slurm" {
					out := c.Run("salloc", "--no-shell", "-N3").OK()
					id := strings.Fields(out.Stderr[strings.Index(out.Stderr, "Granted job allocation"):])[3]
					t.Cleanup(func() { c.Run("scancel", id) })
					e = e.With("SLURM_JOB_ID="+id, "SLURM_JOB_NODELIST=node[1-3]", "SLURM_TASKS_PER_NODE=1(x3)")
				}
				d := e.StartDVM("--host", "node1,node2,node3")
				// Rank 0 is in the barrier when the daemon above it goes, and rank 1 talks.
				job := d.Start("prun", "--host", "node2,node3", "bash", "-c", barrier)
				job.Await("output", func() bool { return len(job.Stdout()) > 1000 })
				if fault == "crash" {
					c.Crash("node1")
					defer c.Boot("node1")
				} else {
					c.Cut("node1")
					defer c.Mend("node1")
				}
				harness.Eventually(t, "node1 to be down", func() bool { return d.Nodes()["node1"].State == "down" })
				d.Write("stop", "")
				requireExact(t, 1, job.Wait().Exits(7, "rank 1 on node3").Lines())
				require.Zero(t, *d.Nodes()["node2"].Parent)
				d.Stop()
			})
		}
	}
}

func TestNeitherSuspensionNorBusyCPUsRaiseAFalseAlarm(t *testing.T) {
	c := harness.NewCluster(t, 3)
	job := c.With(shortLinkTimeout).Start("prterun", "--host", "node1:8,node2:8", "--prtemca", "routed_radix", "1",
		"sh", "-c", "echo up; until [ -e stop ]; do :; done")
	job.AwaitLines(16, "up")
	const pastTheTimeout = 5 * time.Second // What is tested is that nothing happens in this time.
	time.Sleep(pastTheTimeout)
	job.Signal(syscall.SIGTSTP)
	harness.Eventually(t, "prterun to stop", func() bool { return status(t, job.Pid, "State") == "T" })
	time.Sleep(pastTheTimeout)
	job.Signal(syscall.SIGCONT)
	c.Write("stop", "")
	job.Wait().OK()
}

func TestASuspendedLauncherThatIsCutOffAndKilledLeavesNothing(t *testing.T) {
	c := harness.NewCluster(t, 3)
	job := c.With(shortLinkTimeout).Start("prterun", "--host", "node1,node2", "sh", "-c", sleepWithDetachedChild)
	job.AwaitLines(2, "up")
	job.Signal(syscall.SIGTSTP)
	harness.Eventually(t, "prterun to stop", func() bool { return status(t, job.Pid, "State") == "T" })
	c.Cut("node2")
	job.Signal(syscall.SIGKILL)
	awaitClean(t, c, "node1")
	awaitClean(t, c, "node2")
	c.Mend("node2")
}

// status returns the first word of a field of /proc/PID/status.
func status(t *testing.T, pid int, field string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(t, err)
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	return strings.Fields(rest)[0]
}

func TestAStalledReaderCostsBoundedMemoryAndHoldsUpNoOtherJob(t *testing.T) {
	c := harness.NewCluster(t, 3)
	d := c.StartDVM("--host", "head:3,node1:3")
	stalled := d.Start("prun", "-N", "2", "yes")
	stalled.AwaitLine("y")
	stalled.Signal(syscall.SIGSTOP)
	for range 5 {
		require.Equal(t, "40000000", strings.TrimSpace(d.Sh("prun -N 1 head -c 20000000 /dev/zero | wc -c").OK().Stdout))
	}
	for _, pid := range []int{d.Prte.Pid, daemonOn(t, c, "node1")} {
		peak, err := strconv.Atoi(status(t, pid, "VmHWM"))
		require.NoError(t, err)
		require.Less(t, peak, 150<<10, "kB")
	}
	d.Run("prtectl", "kill", "1").OK()
	d.Run("prtectl", "wait", "1").Exits(143)
	d.Run("prun", "-n", "6", "true").OK() // Its slots are free, though its output is unread.
	stalled.Signal(syscall.SIGKILL)
	d.Stop()
}

func TestRunningOutOfDescriptorsFailsOnlyTheJobAtHand(t *testing.T) {
	e := harness.New(t)
	require.Equal(t, "64\n", e.Sh("ulimit -Sn 64; prterun -n 100 sh -c 'ulimit -Sn' | sort -u").OK().Stdout)

	prte := e.Start("sh", "-c", "ulimit -n 64; exec prte")
	prte.AwaitLine("DVM ready")
	e = e.With("PRTE_DVM=pid:" + strconv.Itoa(prte.Pid))
	e.Run("prun", "-n", "100", "sleep", "600").Exits(1, "limit on open files is 64", "ulimit -Hn")
	e.Run("prun", "-n", "2", "true").OK()
	e.Run("pterm").OK()
	prte.Wait().OK()
}

func TestRunningOutOfDescriptorsOnAnotherHostNamesIt(t *testing.T) {
	c := harness.NewCluster(t, 3)
	agent := c.Write("agent", "#!/bin/sh\nulimit -n 64\nexec "+harness.Bin(t, "prted")+" \"$@\"\n")
	c.Run("prterun", "--launch-agent", agent, "--host", "node1:100", "sleep", "600").
		Exits(1, "on node1", "limit on open files is 64")
}

func TestRunningOutOfProcessesNamesTheLimit(t *testing.T) {
	e := harness.NewCluster(t, 3).On("node1")
	prterun := sharedCopy(t, harness.Bin(t, "prterun"))
	// This uid has no other processes, and the limit does not bind root.
	e.Run(need.Program(t, "setpriv"), "--reuid", "64123", "--regid", "64123", "--clear-groups",
		need.Program(t, "prlimit"), "--nproc=60",
		prterun, "--wdir", "/", "-n", "100", "sleep", "600").Exits(1, "limit on processes", "ulimit -u")
}

func TestRunningOutOfDiskNamesTheCause(t *testing.T) {
	c := harness.NewCluster(t, 3)
	require.NoError(t, os.Mkdir(c.Path("small"), 0o755))
	c.Mount("node1", "-t", "tmpfs", "-o", "size=64k", "tmpfs", c.Path("small"))
	c.Run("prterun", "--host", "node1", "--output", "file=small/out:nocopy", "yes").
		Exits(1, "rank 0 on node1", "no space left", "free some disk")
}

func TestRunningOutOfMemoryNamesTheLimit(t *testing.T) {
	c := harness.NewCluster(t, 3)
	agent := c.Write("agent", "#!/bin/sh\nulimit -d 409600\nexec "+harness.Bin(t, "prted")+" \"$@\"\n")
	d := c.StartDVM("--launch-agent", agent, "--host", "node1:2")
	beside := d.Start("prun", "-n", "1", "sh", "-c", "echo up; exec cat")
	beside.AwaitLine("up")
	// tail keeps a line whole. The abort is what a C++ program does then.
	d.Run("prun", "-n", "1", "sh", "-c", "tail /dev/zero || kill -ABRT $$").
		Exits(134, "rank 0 on node1", `"ulimit -d" limits to 400 MiB`)
	// A cgroup's limit would end the rank with this signal. The test makes none.
	d.Run("prun", "-n", "1", "sh", "-c", "kill -KILL $$").Exits(137, "memory")
	require.NoError(t, beside.Stdin.Close())
	beside.Wait().OK()
	d.Stop()
}
