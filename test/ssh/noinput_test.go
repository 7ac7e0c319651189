package ssh_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

func TestRemoteShellThatPassesNoInput(t *testing.T) {
	c := newCluster(t)
	// This is the script of Kubernetes' MPI operators, with ssh -n for kubectl exec.
	kubexec := c.Write("kubexec.sh", "#!/bin/sh\npod=$1; shift; exec ssh -n \"$pod\" \"$*\"")
	for name, options := range map[string][]string{
		"argument":      param("plm_ssh_args", "-n"),
		"configuration": param("plm_ssh_args", "-o StdinNull=yes"),
		"background":    param("plm_ssh_agent", "ssh -f -n"),
		"tree":          slices.Concat(param("plm_ssh_agent", kubexec), param("routed_radix", "1")),
		"named daemon":  append(param("plm_ssh_agent", kubexec), "--launch-agent", harness.Bin(t, "prted")),
	} {
		t.Run(name, func(t *testing.T) {
			got := c.For(t).Input("typed\n").Run(slices.Concat([]string{"prterun", "--host", "node1,node2"}, options,
				[]string{"sh", "-c", "echo $(hostname) $(cat)"})...)
			require.Equal(t, []string{"node1 typed", "node2"}, got.OK().Sorted())
			require.Empty(t, got.Stderr)
		})
	}
	c.Run("prtectl", "doctor", "--host", "node1,node2", "--prtemca", "plm_ssh_agent", kubexec).OK()
}

func TestRemoteShellThatNeitherPassesNorClosesInput(t *testing.T) {
	c := newCluster(t)
	// ssh reads a FIFO that only it holds open.
	c.Run("mkfifo", "fifo").OK()
	agent := c.Write("agent", "#!/bin/sh\nexec ssh \"$@\" <>"+c.Path("fifo"))
	require.Equal(t, "node1\n", hostnames(c.Env, "node1", param("plm_ssh_agent", agent)...).OK().Stdout)
}

func TestDaemonsDialBackToOneAllowedPort(t *testing.T) {
	c := newCluster(t)
	got := c.With("PRTE_MCA_plm_ssh_args=-n", "PRTE_MCA_prte_static_ipv4_ports=7010").Run(
		"prterun", "--host", nodeList(3), "sh", "-c", "ss -Htn dport = :7010 | wc -l")
	require.Equal(t, []string{"1", "1", "1"}, got.OK().Lines())
}

func TestNoInputAndNoOtherWay(t *testing.T) {
	c := newCluster(t)
	e := c.With("PRTE_MCA_plm_ssh_args=-n")
	c.Hide("node1", harness.BinDir(t))
	hostnames(e, "node1").Exits(1, "node1", "passes no input", "cannot be sent", "kubectl exec -i", "--prefix")
	hostnames(e, "node2", param("prte_if_include", "lo")...).Exits(1, "node2", "passes no input", "127.0.0.1",
		"prte_if_include")
	doctor := e.With("PRTE_MCA_prte_if_include=lo").Run("prtectl", "doctor", "--host", "node2")
	require.Contains(t, doctor.Stdout, "did not dial back", "the doctor listens where a launch would")
}

func TestOrphanIsRejoinedWithoutInput(t *testing.T) {
	c := newCluster(t)
	dvm := c.With("PRTE_MCA_plm_ssh_args=-n").StartDVM("--host", nodeList(3), "--prtemca", "routed_radix", "1")
	job := dvm.Start("prun", "--host", "node3", "sh", "-c", "echo ready; head -n 1")
	job.AwaitLine("ready")
	c.Crash("node1")
	fmt.Fprintln(job.Stdin, "still here")
	require.Equal(t, "ready\nstill here\n", job.Wait().OK().Stdout)
	dvm.Stop()
	c.Sh(`rm -rf "$TMPDIR"/*`).OK() // node1's
}
