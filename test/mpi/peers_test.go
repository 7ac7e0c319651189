// Package mpi_test runs real MPI libraries, and real libpmix clients and tools,
// under goprte's commands. The programs are in testdata.
package mpi_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The libraries, by the names that subtests get.
const (
	openMPI4 = "openmpi4"
	openMPI5 = "openmpi5"
	ompi405  = "ompi405"
	ompi416  = "ompi416"
	mpich34  = "mpich34"
	mvapich  = "mvapich"
	intelMPI = "impi"
	mpich4   = "mpich4"
	mpich5   = "mpich5"
	pmix4    = "pmix4"
	pmix5    = "pmix5"
	pmix6    = "pmix6"
	slurmPMI = "pmi2"
)

var (
	everyMPI  = []string{openMPI4, openMPI5, mpich4, mpich5}
	everyPMIx = []string{pmix4, pmix5, pmix6}

	// Over TCP, even on one host, MPICH 4.0 often deadlocks in its own finalize
	// under any launcher. See docs/mpi.md.
	everyMPIOverTCP = []string{openMPI4, openMPI5, mpich5}

	// MPICH's kin speak as it does, so they get only the essential tests.
	mpichKin = []string{mpich34, mvapich, intelMPI}

	// These have their own libpmix, 3.1 and 3.2, and get the tests that bear on it.
	onLibpmix3 = []string{ompi405, ompi416}
)

// quick spares Open MPI a second or two of probing for fabrics, in the tests
// that are not about its defaults. For MPICH, it keeps UCX's address short
// enough for a port name, and UCX's warnings out of the output.
var quick = []string{
	"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader,tcp", "OMPI_MCA_mtl=^ofi,psm,psm2",
	"OMPI_MCA_osc=^ucx", "OMPI_MCA_coll=^ucc",
	"UCX_TLS=self,tcp", "UCX_LOG_LEVEL=error",
}

// oneHost returns this machine, with quick ranks that keep to its loopback.
func oneHost(t *testing.T, library string) *harness.Env {
	e := harness.New(t).With(quick...).With("OMPI_MCA_btl_tcp_if_include=lo", "UCX_NET_DEVICES=lo", "FI_TCP_IFACE=lo")
	if !slices.Contains(everyMPIOverTCP, library) {
		return e.With("UCX_TLS=self,sm")
	}
	return e
}

func each(t *testing.T, libraries []string, test func(t *testing.T, library string)) {
	for _, library := range libraries {
		t.Run(library, func(t *testing.T) { test(t, library) })
	}
}

// compiler returns the words that come before and after a source file.
func compiler(t *testing.T, library string) (before, after []string) {
	cc := need.Program(t, "cc")
	switch library {
	case openMPI4:
		return []string{need.Program(t, "mpicc.openmpi")}, nil
	case mpich4:
		return []string{need.Program(t, "mpicc.mpich")}, nil
	case intelMPI: // It is packaged without headers, and keeps MPICH's ABI.
		lib := filepath.Join(need.Peer(t, library), "lib")
		return []string{cc, "-I" + need.Peer(t, mpich34) + "/include"}, []string{"-L" + lib, "-Wl,-rpath," + lib, "-lmpi"}
	case openMPI5, mpich5, ompi405, ompi416, mpich34, mvapich:
		prefix := need.Peer(t, library)
		return []string{"env", "OMPI_CC=" + cc, "MPICH_CC=" + cc, prefix + "/bin/mpicc"},
			[]string{"-Wl,-rpath," + prefix + "/lib"}
	case slurmPMI:
		if _, err := os.Stat("/usr/include/slurm/pmi2.h"); err != nil {
			need.Missing(t, "Slurm's libpmi2, with its header")
		}
		return []string{cc}, []string{"-lpmi2"}
	}
	// The later libraries are packaged without headers, and keep the system's ABI.
	flags, err := exec.Command(need.Program(t, "pkg-config"), "--cflags", "--libs", "pmix").Output()
	if err != nil {
		need.Missing(t, "the system's libpmix, with its headers")
	}
	if peer := map[string]string{pmix5: openMPI5, pmix6: pmix6}[library]; peer != "" {
		lib := filepath.Join(need.Peer(t, peer), "lib")
		after = []string{"-L" + lib, "-Wl,-rpath," + lib}
	}
	return []string{cc}, append(after, strings.Fields(string(flags))...)
}

// build returns the path of testdata/NAME.c built with a library.
func build(t *testing.T, library, name string) string {
	t.Helper()
	before, after := compiler(t, library)
	program := filepath.Join(t.TempDir(), name)
	words := slices.Concat(before, []string{"-o", program, filepath.Join("testdata", name+".c")}, after)
	out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

// dvm starts a persistent DVM, which ends with the test.
func dvm(e *harness.Env, t *testing.T, args ...string) *harness.Process {
	p := e.Start(append([]string{"prte"}, args...)...)
	p.AwaitLine("DVM ready")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("prte said:", p.Stderr()) // It gives the reason when it refuses a connection.
		}
		if p.Running() {
			e.Run("pterm", "--pid", strconv.Itoa(p.Pid)).OK()
		}
		p.Wait().OK()
	})
	return p
}
