package faults

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/link"
	"github.com/goprte/goprte/internal/need"
	"github.com/goprte/goprte/test/harness"
)

const nobody = 65534

// strangerVar makes the test binary a tool that dials the socket that it names,
// without asking whose that is.
const strangerVar = "GOPRTE_TEST_STRANGER"

func playStranger(socket string) {
	conn, err := net.Dial("unix", socket)
	if err == nil {
		_, err = client.New(link.New(conn)).Status(context.Background())
	}
	fmt.Println(err)
	os.Exit(0)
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

func toolSocket(d *harness.DVM) string {
	var status client.Status
	d.JSON(&status, "status")
	return fmt.Sprintf("@goprte/%d/%s/0", os.Geteuid(), status.Name)
}

func TestAnotherUserIsRefusedOnTheToolSocket(t *testing.T) {
	need.Root(t)
	d := harness.New(t).StartDVM()
	asNobody := func(e *harness.Env, args ...string) harness.Result {
		cmd := e.Command(args...)
		cmd.Dir, cmd.SysProcAttr.Credential = "/", &syscall.Credential{Uid: nobody, Gid: nobody}
		return e.StartCmd(cmd).Wait()
	}
	asNobody(d.Env, sharedCopy(t, harness.Bin(t, "pterm"))).Exits(1, "permission denied")
	require.Contains(t, asNobody(d.With(strangerVar+"="+toolSocket(d)), sharedCopy(t, os.Args[0])).OK().Stdout, "permission denied")
	d.Stop()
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
		text, _ := os.ReadFile("/proc/net/" + table)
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
	e := harness.New(t)
	require.NoError(t, os.WriteFile(e.Path("key"), []byte(rand.Text()), 0o600))
	require.NoError(t, os.WriteFile(e.Path("other"), []byte(rand.Text()), 0o600))
	e.Write("R", `{"version":1,"execution":{"R_lite":[{"rank":"0-1","children":{"core":"0"}}],"nodelist":["a,b"]}}`)
	d := e.StartDVM("--resources", "R", "--key-file", "key", "--prtemca", "prte_static_ipv4_ports", "21000-21999")
	addresses, controller := map[string]string{toolSocket(d): "unix"}, ""
	for _, port := range ports(t, d.Prte.Pid) {
		address := "127.0.0.1:" + strconv.Itoa(port)
		if addresses[address] = "tcp"; port/1000 == 21 {
			controller = address
		}
	}
	prted := e.Start("prted", "--controller", controller, "--key-file", "key", "--node", "a")
	harness.Eventually(t, "a to be up", func() bool { return d.Nodes()["a"].State == "up" })
	job := d.Start("prun", "sh", "-c", talker)
	job.AwaitLine("0 0")
	for _, port := range slices.Concat(ports(t, d.Prte.Pid), ports(t, prted.Pid)) {
		addresses["127.0.0.1:"+strconv.Itoa(port)] = "tcp"
	}
	require.Len(t, addresses, 5, "the tool socket, and each daemon's ports for daemons and for PMIx")

	impostor := e.Start("prted", "--controller", controller, "--key-file", "other", "--node", "b")
	impostor.AwaitLine("does not have this DVM's secret")
	impostor.Signal(syscall.SIGKILL)
	for address, network := range addresses {
		for i := range 120 {
			conn, err := net.Dial(network, address)
			require.NoError(t, err)
			defer conn.Close()
			if i%2 == 0 {
				_, _ = conn.Write([]byte(strings.Repeat(rand.Text(), i))) // It may have hung up already.
			}
		}
	}
	require.EqualValues(t, "down", d.Nodes()["b"].State)
	d.Write("stop", "")
	requireExact(t, 1, job.Wait().OK().Lines())
	d.Stop()
	prted.Wait().OK()
}

func TestAbsurdSizesAreRefusedAtOnce(t *testing.T) {
	e := harness.New(t)
	limited := func(command string) harness.Result { return e.Sh("ulimit -d 1000000; exec " + command) }
	limited("prterun -n 2000000000 true").Exits(2, "4194304")
	limited("prterun --do-not-launch --host 'n[1-99999][1-99999]' true").Exits(2, "1048576")
	limited("prterun --hostfile /dev/zero true").Exits(2, "/dev/zero")
}
