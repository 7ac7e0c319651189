package mpi_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// lastWords returns the commands of lastwords.* for a version of Open MPI, by language.
func lastWords(t *testing.T, library string) map[string][]string {
	fortran := []string{"mpif90.openmpi"}
	python := "/usr/bin/python3"
	if library == openMPI5 {
		prefix := need.Peer(t, library)
		fortran = []string{"gfortran", "-I" + prefix + "/include", "-L" + prefix + "/lib", "-Wl,-rpath," + prefix + "/lib"}
		python = prefix + "/bin/python"
	}
	if exec.Command(python, "-c", "import mpi4py").Run() != nil {
		need.Missing(t, "mpi4py for "+python)
	}
	need.Program(t, "gfortran")
	program := filepath.Join(t.TempDir(), "lastwords")
	args := append(fortran[1:], "-o", program, "testdata/lastwords.f90", "-lmpi_mpifh")
	out, err := exec.Command(need.Program(t, fortran[0]), args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	script, err := filepath.Abs("testdata/lastwords.py")
	require.NoError(t, err)
	return map[string][]string{"C": {build(t, library, "lastwords")}, "Fortran": {program}, "Python": {python, script}}
}

func TestLastWordsAreKept(t *testing.T) {
	const words = "the mesh is tangled\n"
	each(t, []string{openMPI4, openMPI5}, func(t *testing.T, library string) {
		programs := lastWords(t, library)
		e := oneHost(t, library)
		mpirun := e.Path("mpirun")
		require.NoError(t, os.Symlink(harness.Bin(t, "prterun"), mpirun))
		wrapper := e.Write("wrapper", "#!/bin/sh\n\"$@\"\n")
		for language, program := range programs {
			assert.Equal(t, words, prterun(e, "-n 1", program...).Exits(7).Stdout, language)
			assert.Equal(t, words, prterun(e, "-n 1 env A=1 nice", program...).Exits(7).Stdout, language)
			wrapped := append([]string{mpirun, "-n", "1", wrapper}, program...)
			assert.Equal(t, words, e.Run(wrapped...).Exits(7).Stdout, language)
		}
		p := e.Start("prterun", "-n", "1", programs["C"][0], "hang")
		p.AwaitLine("hanging")
		p.Signal(syscall.SIGTERM)
		assert.Equal(t, words, p.Wait().Exits(143).Stdout)
	})
}

func TestAProgramOutlivesItsWrapperToSaveItsState(t *testing.T) {
	program := build(t, openMPI4, "checkpoint")
	p := oneHost(t, openMPI4).Start("prterun", "--grace", "50", "-n", "1", "sh", "-c", program+"; exit")
	p.AwaitLine("up")
	p.Signal(syscall.SIGTERM)
	assert.Equal(t, "up\nsaved\n", p.Wait().Exits(143).Stdout)
}

func TestACrashOutranksTheAbortsThatItProvokes(t *testing.T) {
	program := build(t, openMPI5, "basics")
	e := harness.NewCluster(t, 3).With(quick...)
	const hosts = "--host node1:2,node2:2,node3:2"
	for range 5 { // Which is heard first is a race.
		prterun(e, hosts, program, "segfault").Exits(139, "rank 5 on node3", "SIGSEGV")
		prterun(e, hosts, "sh", "-c", program+" segfault; exit $?").Exits(139, "rank 5 on node3")
	}
}

func TestPMIxLogWaitsForAStalledReader(t *testing.T) {
	client := build(t, pmix5, "client")
	e := harness.New(t)
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	cmd := e.Command("prterun", "--timeout", "3", "-n", "1", client, "chatter", "progress")
	cmd.Stdout = w
	p := e.StartCmd(cmd)
	w.Close()
	p.Wait().Exits(110)
	assert.Less(t, len(e.Read("progress")), 200, "lines of 64 KiB that were taken and not read")
}
