// Package ssh_test runs prterun and prtectl doctor against the real sshd of the
// test cluster.
package ssh_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

func TestMain(m *testing.M) { harness.Main(m) }

// newCluster keeps the caches inside the test's folder, and logs each run of the
// ssh program on head.
func newCluster(t *testing.T) *harness.Cluster {
	t.Helper()
	c := harness.NewCluster(t, 7)
	c.Write("spy/ssh", "#!/bin/sh\necho >>"+shell.Quote(c.Path("ssh.log"))+"\nexec "+need.Program(t, "ssh")+` "$@"`)
	c.Env = c.With("PRTE_MCA_plm_ssh_cache_dir="+c.Path("cache"), "XDG_CACHE_HOME="+c.Path("xdg"),
		"PATH="+c.Path("spy")+":"+harness.BinDir(t)+":"+os.Getenv("PATH"))
	return c
}

// sshRuns counts the runs of ssh on head since it was last called.
func sshRuns(e *harness.Env) int {
	log, _ := os.ReadFile(e.Path("ssh.log"))
	_ = os.Remove(e.Path("ssh.log"))
	return len(log)
}

// hostnames runs one hostname on each of hosts, a list with commas.
func hostnames(e *harness.Env, hosts string, options ...string) harness.Result {
	return e.Run(slices.Concat([]string{"prterun", "--host", hosts}, options, []string{"hostname"})...)
}

func nodeList(n int) string { return strings.Join(harness.Nodes(n), ",") }

func param(name, value string) []string { return []string{"--prtemca", name, value} }

// ownSSHFolder gives head a ~/.ssh of its own, a copy of the cluster's, which is
// "dot" in the test's folder. It returns the host key's line without the names.
func ownSSHFolder(t *testing.T, c *harness.Cluster) (hostKey string) {
	t.Helper()
	dot := strings.TrimSpace(c.Sh(`cp -a ~root/.ssh dot && rm dot/config && echo ~root/.ssh`).OK().Stdout)
	c.Mount("head", "--bind", c.Path("dot"), dot)
	_, hostKey, found := strings.Cut(c.Read("dot/known_hosts"), " ")
	require.True(t, found)
	return hostKey
}

// startSSHD runs a second sshd on host, at port 2222, until the test ends.
func startSSHD(c *harness.Cluster, host string, options ...string) *harness.Process {
	sshd := c.On(host).Start(append([]string{
		"/usr/sbin/sshd", "-De", "-p", "2222", "-o", "PidFile=none", "-o", "LogLevel=INFO",
	}, options...)...)
	sshd.AwaitLine("Server listening on 0.0.0.0")
	return sshd
}
