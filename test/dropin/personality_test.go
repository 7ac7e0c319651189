package dropin

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

func TestTheVersionSaysWhoseLauncherWeHide(t *testing.T) {
	all := []string{"Open MPI", "HYDRA", "MPICH", "Intel(R) MPI"}
	for peer, words := range map[string]string{
		"openmpi5": "Open MPI 5", "ompi416": "Open MPI 4", "mpich5": "HYDRA MPICH", "mvapich": "HYDRA MPICH",
		"impi": "Intel(R) MPI",
	} {
		t.Run(peer, func(t *testing.T) {
			_, e := withPeer(t, harness.New(t), peer)
			lines := e.Run("mpirun", "--version").OK().Lines()
			require.Len(t, lines, 2)
			assert.True(t, strings.HasPrefix(lines[0], "mpirun (goprte) "), lines[0])
			for _, word := range append(all, "MPI 4", "MPI 5") {
				assert.Equal(t, strings.Contains(words, word), strings.Contains(lines[1], word), "%q in %q", word, lines[1])
			}
		})
	}
	assert.Len(t, harness.New(t).Run("prterun", "--version").OK().Lines(), 1)
}

func TestTheStrongestClueDecides(t *testing.T) {
	e := harness.New(t)
	mpiexec := linked(t) + "/mpiexec -v --do-not-launch "
	actsAs := func(e *harness.Env, args, launcher, why string) {
		t.Helper()
		e.Sh(mpiexec+args).Exits(0, launcher, why)
	}
	alone := e.With("PATH=" + e.Dir)
	e.Write("sh", "#!/bin/sh\nexec /bin/sh \"$@\"\n")
	actsAs(alone, "app", "Open MPI 5", "nothing points")
	actsAs(alone, "-genv A=1 -n 1 app", "HYDRA", "-genv")
	actsAs(alone, "-perhost 1 app", "Intel", "-perhost")

	_, hiding := withPeer(t, e, "impi")
	actsAs(hiding, "-genv A 1 app", "Intel", "impi/bin/mpiexec")
	for peer, launcher := range map[string]string{"mpich5": "HYDRA", "openmpi5": "Open MPI 5", "ompi416": "Open MPI 4"} {
		program := build(t, peer, "endings")
		e.Write("apps", "-n 1 "+program+"\n")
		for _, args := range []string{"-n 1 " + program, "-n 1 env A=1 " + program, "-configfile apps"} {
			actsAs(hiding, args, launcher, "links its library")
		}
		actsAs(hiding.With("PRTE_MCA_personality=prte"), program, "PRRTE", "the parameter")
		actsAs(hiding.With("PRTE_MCA_personality=prte"), "--personality intel,torch "+program, "Intel", "--personality")
	}
	e.Sh(mpiexec+"--personality slurm app").Exits(2, `"slurm" is not`)
}

func TestOpenMPI4sOutputFolderKeepsEarlierRunsUnderTheirOwnNames(t *testing.T) {
	e := harness.New(t)
	for _, word := range []string{"first", "second"} {
		e.Run("prterun", "--personality", "ompi4", "--output-filename", "log", "-n", "1", "echo", word).OK()
		assert.Equal(t, word+"\n", e.Read("log/1/rank.0/stdout"))
		assert.Empty(t, e.Read("log/1/rank.0/stderr"))
	}
	links, err := filepath.Glob(e.Path("log.prterun-*@1.0.out"))
	require.NoError(t, err)
	assert.Equal(t, []string{"first", "second"}, e.Run(append([]string{"cat"}, links...)...).OK().Sorted())
}
