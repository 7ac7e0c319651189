package faults

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// strangerVar makes the test binary a client of the DVM that the test has started,
// which can then be run on any host and as any user.
const strangerVar = "GOPRTE_TEST_STRANGER"

func playStranger(part string, addresses []string) {
	switch part {
	case "ask": // a tool that does not check whose socket it has dialled
		_, err := client.New(link.New(dial(addresses[0]))).Status(context.Background())
		fmt.Println(err)
	case "listen":
		n, err := io.Copy(io.Discard, dial(addresses[0]))
		fmt.Println(n, err)
	case "pester": // garbage and silence, until its input ends
		var conns []net.Conn
		for _, address := range addresses {
			for i := range 120 {
				conns = append(conns, dial(address))
				if i%2 == 0 {
					_, _ = conns[len(conns)-1].Write([]byte(strings.Repeat(rand.Text(), i))) // It may have hung up already.
				}
			}
		}
		fmt.Println("pestering")
		_, _ = io.Copy(io.Discard, os.Stdin)
		runtime.KeepAlive(conns)
	}
	os.Exit(0)
}

func dial(address string) net.Conn {
	network := "tcp"
	if strings.HasPrefix(address, "@") {
		network = "unix"
	}
	conn, err := net.Dial(network, address)
	if err != nil {
		log.Fatal(err)
	}
	return conn
}

// stranger returns the command that plays a part.
func stranger(t *testing.T, part string, addresses ...string) []string {
	return append([]string{"env", strangerVar + "=1", sharedCopy(t, os.Args[0]), part}, addresses...)
}

// pester returns once a stranger holds its connections. They last as long as the test.
func pester(t *testing.T, e *harness.Env, command []string) {
	p := e.Start(command...)
	p.AwaitLine("pestering")
	t.Cleanup(func() {
		require.NoError(t, p.Stdin.Close())
		p.Wait().OK()
	})
}

// sharedCopy returns a copy of a command that every user may run.
func sharedCopy(t *testing.T, path string) string {
	dir, err := os.MkdirTemp("/tmp", "shared")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o755))
	copied := filepath.Join(dir, filepath.Base(path))
	harness.Copy(t, path, copied)
	return copied
}

func toolSocket(d *harness.DVM, vpid int) string {
	var status client.Status
	d.JSON(&status, "status")
	return fmt.Sprintf("@goprte/%d/%s/%d", os.Geteuid(), status.Name, vpid)
}

func TestAnotherUserIsRefused(t *testing.T) {
	c := harness.NewCluster(t, 3)
	d := c.StartDVM("--host", "node1")
	node1 := c.On("node1").With(d.Which)
	as := []string{need.Program(t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"}
	tools := toolSocket(d, 1)
	pmix := "127.0.0.1:" + strconv.Itoa(ports(t, daemonOn(t, c, "node1"))[0])
	job := d.Start("prun", "-n", "1", "sh", "-c", printUntilStop)
	job.AwaitLine("0 0")

	node1.Run(append(as, sharedCopy(t, harness.Bin(t, "pterm")))...).Exits(1, "permission denied")
	require.Contains(t, node1.Run(append(as, stranger(t, "ask", tools)...)...).OK().Stdout, "permission denied")
	require.Equal(t, "0 <nil>\n", node1.Run(append(as, stranger(t, "listen", pmix)...)...).OK().Stdout)
	pester(t, node1, append(as, stranger(t, "pester", tools, pmix)...))

	d.Write("stop", "")
	requireExact(t, 1, job.Wait().OK().Lines())
	d.Stop()
	require.Equal(t, 1, strings.Count(d.Prte.Stderr(), "refused a PMIx connection"), "a stranger cannot fill the log")
}

// ports returns the TCP ports on which a process listens.
func ports(t *testing.T, pid int) (found []int) {
	sockets := map[string]bool{}
	fds, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	for _, fd := range fds {
		target, _ := os.Readlink(fd)
		sockets[target] = true
	}
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, table))
		for line := range strings.Lines(string(text)) {
			if f := strings.Fields(line); f[3] == "0A" && sockets["socket:["+f[9]+"]"] {
				port, err := strconv.ParseInt(f[1][strings.Index(f[1], ":")+1:], 16, 32)
				require.NoError(t, err)
				found = append(found, int(port))
			}
		}
	}
	return found
}

func TestGarbageAndIdleConnectionsLeaveJobsUntouched(t *testing.T) {
	c := harness.NewCluster(t, 3)
	const port = "7817"
	require.NoError(t, os.WriteFile(c.Path("key"), []byte(rand.Text()), 0o600))
	require.NoError(t, os.WriteFile(c.Path("other"), []byte(rand.Text()), 0o600))
	c.Write("R", `{"version":1,"execution":{"R_lite":[{"rank":"0-1","children":{"core":"0"}}],"nodelist":["node[1-2]"]}}`)
	d := c.StartDVM("--resources", "R", "--key-file", "key", "--prtemca", "prte_static_ipv4_ports", port)
	prted := c.On("node1").Start("prted", "--controller", "head", "--key-file", "key")
	harness.Eventually(t, "node1 to be up", func() bool { return d.Nodes()["node1"].State == "up" })
	job := d.Start("prun", "sh", "-c", printUntilStop)
	job.AwaitLine("0 0")

	impostor := c.On("node2").Start("prted", "--controller", "head", "--key-file", "other")
	impostor.AwaitLine("does not have this DVM's secret")
	impostor.Signal(syscall.SIGKILL)
	pester(t, c.On("node3"), stranger(t, "pester", "head:"+port, "node1:"+port))
	for vpid, daemon := range []struct {
		host string
		pid  int
	}{{"head", d.Prte.Pid}, {"node1", prted.Pid}} {
		addresses := []string{toolSocket(d, vpid)}
		for _, port := range ports(t, daemon.pid) {
			addresses = append(addresses, "127.0.0.1:"+strconv.Itoa(port))
		}
		require.Len(t, addresses, 3, "the tool socket, and the ports for daemons and for PMIx")
		pester(t, c.On(daemon.host), stranger(t, "pester", addresses...))
	}

	require.EqualValues(t, "down", d.Nodes()["node2"].State)
	d.Write("stop", "")
	requireExact(t, 1, job.Wait().OK().Lines())
	d.Stop()
	prted.Wait().OK()
}

func TestAbsurdSizesAreRefusedAtOnce(t *testing.T) {
	e := harness.New(t)
	limited := func(command string) harness.Result { return e.Sh("ulimit -d 850000; exec " + command) }
	limited("prterun -n 2000000000 true").Exits(2, "4194304")
	limited("prterun --do-not-launch --host 'n[1-99999][1-99999]' true").Exits(2, "1048576")
	limited("prterun --hostfile /dev/zero true").Exits(2, "/dev/zero")
}
