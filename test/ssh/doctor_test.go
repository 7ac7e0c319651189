package ssh_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/cli/doctor"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

func TestDoctorFindsHealthyHostsHealthy(t *testing.T) {
	c := newCluster(t)
	c.Hide("node3", harness.BinDir(t))
	got := c.Run("prtectl", "doctor", "--host", "head,"+nodeList(3), "hostname").OK()
	require.Regexp(t, `(?m)^connections +ok +head,node\[1-3\]$`, got.Stdout)
	require.Regexp(t, `(?m)^daemon +ok +node3 +runs from .*/cache$`, got.Stdout)
	require.True(t, strings.HasSuffix(got.Stdout, "\nNo fault found.\n"), got)
}

func TestDoctorGroupsFaults(t *testing.T) {
	c := newCluster(t)
	c.Write("dot/known_hosts", "node*,!node3 "+ownSSHFolder(t, c))
	program := c.Write("job/run", "#!/bin/sh\n")
	c.Crash("node1")
	c.Crash("node2")
	c.Hide("node4", c.Dir)
	c.OnlySSH("node5")
	got := c.Run("prtectl", "doctor", "--json", "--host", nodeList(6), "--wdir", c.Path("job"), program).Exits(1)
	var report doctor.Report
	require.NoError(t, json.Unmarshal([]byte(got.Stdout), &report))
	var faults []string
	for _, f := range report.Findings {
		if !f.OK {
			require.NotEmpty(t, f.Remedy, f)
			faults = append(faults, string(f.Check)+" "+strings.Join(f.Hosts, ","))
		}
	}
	require.Equal(t, []string{
		"login node1,node2", "host key node3", "directory node4",
		"connections node4,node6", "connections node5", "program node4",
	}, faults, got)
}

func TestDoctorKnowsTheMPIAndMissesALibrary(t *testing.T) {
	compiler := need.Program(t, "mpicc.openmpi")
	c := newCluster(t)
	c.Write("lib/x.c", "int x(void) { return 0; }")
	c.Write("main.c", "#include <mpi.h>\nint x(void);\nint main(void) { return MPI_Init(0, 0) + x(); }")
	c.Sh(compiler + " -shared -fPIC -o lib/libx.so lib/x.c && " + compiler + " -o app main.c -Llib -lx").OK()
	c.Hide("node2", c.Path("lib"))
	got := c.With("LD_LIBRARY_PATH="+c.Path("lib")).Run("prtectl", "doctor", "--host", "node1,node2", "./app").Exits(1)
	require.Regexp(t, `(?m)^libraries +FAULT +node2 +not found: libx.so\n +-> .*LD_LIBRARY_PATH`, got.Stdout)
	require.Regexp(t, `(?m)^mpi +ok +node1 +Open MPI \(/`, got.Stdout)
}
