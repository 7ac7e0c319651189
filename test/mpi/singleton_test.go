package mpi_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// Open MPI 5 starts prte, and MPICH starts mpiexec.
var startALauncher = []string{openMPI5, mpich5}

// firstOnPath puts goprte before the library's own launcher. It fails the test if a
// process that was started in the result is left at the end.
func firstOnPath(t *testing.T, e *harness.Env, library string) *harness.Env {
	links := e.Path("links")
	require.NoError(t, os.Mkdir(links, 0o755))
	require.NoError(t, os.Symlink(harness.Bin(t, "prterun"), filepath.Join(links, "mpiexec")))
	t.Cleanup(func() {
		harness.Eventually(t, "every process to end", func() bool { return len(startedIn(e)) == 0 })
		// An Open MPI singleton makes its own folder, and leaves it under PRRTE too.
		own, _ := filepath.Glob(filepath.Join(e.Tmp, "ompi.*"))
		for _, dir := range own {
			assert.NoError(t, os.RemoveAll(dir))
		}
	})
	path := []string{links, harness.BinDir(t), filepath.Join(need.Peer(t, library), "bin"), os.Getenv("PATH")}
	return e.With("PATH=" + strings.Join(path, ":"))
}

// startedIn returns the arguments of each process that has e's TMPDIR, by its id.
func startedIn(e *harness.Env) map[int][]string {
	found := map[int][]string{}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		environ, _ := os.ReadFile(dir + "/environ") // It may have ended.
		if slices.Contains(strings.Split(string(environ), "\x00"), "TMPDIR="+e.Tmp) {
			args, _ := os.ReadFile(dir + "/cmdline")
			pid, _ := strconv.Atoi(filepath.Base(dir))
			found[pid] = strings.Split(string(args), "\x00")
		}
	}
	return found
}

func spawned(node string, children int) (lines []string) {
	for rank := range children {
		lines = append(lines, fmt.Sprintf("child %d (two words) app 0 on %s in work: %d", rank, node, children+1))
	}
	return append(lines, fmt.Sprintf("spawn 0: %d", children+1))
}

func TestASingletonSpawns(t *testing.T) {
	host, err := os.Hostname()
	require.NoError(t, err)
	each(t, startALauncher, func(t *testing.T, library string) {
		program := build(t, library, "dynamic")
		e := firstOnPath(t, oneHost(t, library), library)
		host := host
		if library == openMPI5 {
			host, _, _ = strings.Cut(host, ".")
		}
		out := e.Run(program, "spawn", "2").OK()
		assert.Equal(t, spawned(host, 2), out.Sorted())
		assert.Empty(t, out.Stderr)

		// The one slot that this names is the child's, and the name is not the one that libpmix has.
		assert.Equal(t, spawned(host, 1), e.Run(program, "spawn", "1", "host", "localhost").OK().Sorted())

		out = e.Run(program, "other", "/no/such/program").Exits(0, "/no/such/program")
		assert.Equal(t, []string{"refused"}, out.Lines(), "only the call fails")
	})
}

func TestASingletonOfMPICHsKinSpawns(t *testing.T) {
	host, err := os.Hostname()
	require.NoError(t, err)
	each(t, mpichKin, func(t *testing.T, library string) {
		e := firstOnPath(t, oneHost(t, library), library)
		assert.Equal(t, spawned(host, 1), e.Run(build(t, library, "dynamic"), "spawn", "1").OK().Sorted())
	})
}

func TestASingletonSpawnsOnAnotherHost(t *testing.T) {
	each(t, startALauncher, func(t *testing.T, library string) {
		program := build(t, library, "dynamic")
		e := firstOnPath(t, harness.NewCluster(t, 2).With(quick...), library)
		if library == mpich5 { // Open MPI passes the info key on to prte.
			e = e.With("HYDRA_HOST_FILE=" + e.Write("hosts", "node2\n"))
		}
		assert.Equal(t, spawned("node2", 1), e.Run(program, "spawn", "1", "host", "node2").OK().Sorted())
	})
}

func TestASingletonSpawnsByTwoHostfiles(t *testing.T) {
	program := build(t, openMPI5, "alone")
	e := firstOnPath(t, harness.NewCluster(t, 2).With(quick...), openMPI5)
	out := e.Run(program, "files", e.Write("one", "node1\n"), e.Write("two", "node2\n"))
	assert.Equal(t, []string{"children 2"}, out.OK().Lines())
}

func TestASingletonInASlurmAllocation(t *testing.T) {
	program := build(t, mpich5, "dynamic")
	e := firstOnPath(t, harness.NewSlurmCluster(t, 2).With(quick...), mpich5)
	out := e.Run("salloc", "-Q", "-w", "node2", "-n1", program, "spawn", "2")
	assert.Equal(t, spawned("node2", 2), out.OK().Sorted(), "the program's own host is not in the allocation")

	e.Run("sbatch", "-Q", "--wait", "-o", "out", "-w", "node[1-2]", "-n5", "--wrap", program+" spawn 2").OK()
	assert.Equal(t, spawned("node1", 2), e.Run("sort", "out").OK().Lines(), "it is the first of several")
}

func TestASingletonsPoolOfWorkers(t *testing.T) {
	each(t, startALauncher, func(t *testing.T, library string) {
		e := firstOnPath(t, oneHost(t, library), library)
		python := filepath.Join(need.Peer(t, library), "bin", "python")
		script := filepath.Join(harness.Root(t), "test", "mpi", "testdata", "pool.py")
		for _, workers := range [][]string{{"2"}, nil} {
			out := e.With("PRTE_MCA_prte_set_default_slots=2").Run(append([]string{python, "-B", script}, workers...)...).OK()
			assert.Equal(t, []string{"0 1 4 9 16 in job 2"}, out.Lines())
			assert.Empty(t, out.Stderr)
		}
	})
}

func TestASingletonAsksForTheUniverse(t *testing.T) {
	each(t, []string{mpich4, mpich5}, func(t *testing.T, library string) {
		program := build(t, library, "alone")
		e := firstOnPath(t, oneHost(t, library), mpich5).With("PRTE_MCA_prte_default_dash_host=localhost:4")
		out := e.Run(program, "universe").OK()
		assert.Equal(t, "universe 5\n", out.Stdout+out.Stderr)

		// Here the process whose id MPICH gives is the wrapper, which waits for us.
		require.NoError(t, os.Remove(e.Path("links/mpiexec")))
		e.Write("links/mpiexec", "#!/bin/sh\nprterun \"$@\"\nexit\n")
		assert.Equal(t, []string{"universe 5"}, e.Run(program, "universe").OK().Lines())
	})
}

// firstOnPath sees that nothing is left.
func TestHowASingletonEnds(t *testing.T) {
	each(t, startALauncher, func(t *testing.T, library string) {
		program := build(t, library, "alone")
		ends := func(name string, test func(*testing.T, *harness.Env)) {
			t.Run(name, func(t *testing.T) { test(t, firstOnPath(t, oneHost(t, library), library)) })
		}
		waiting := func(e *harness.Env) *harness.Process {
			p := e.Start(program, "wait")
			p.AwaitLines(3, "waiting")
			return p
		}
		ends("it is killed with its group", func(t *testing.T, e *harness.Env) {
			p := waiting(e)
			require.NoError(t, syscall.Kill(-p.Pid, syscall.SIGKILL))
			p.Wait().Exits(-int(syscall.SIGKILL))
		})
		ends("it is killed with its launcher", func(t *testing.T, e *harness.Env) {
			p := waiting(e)
			for pid, args := range startedIn(e) {
				if slices.Contains(args, "-pmi_args") || slices.Contains(args, "--singleton") {
					require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
				}
			}
			p.Signal(syscall.SIGKILL)
			p.Wait()
		})
		ends("it aborts", func(_ *testing.T, e *harness.Env) {
			e.Run(program, "abort").Exits(7)
		})
		ends("a child is killed", func(t *testing.T, e *harness.Env) {
			p := waiting(e)
			for pid, args := range startedIn(e) {
				if args[0] == program && pid != p.Pid {
					require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
					break
				}
			}
			out := p.Wait()
			assert.NotZero(t, out.Status)
			assert.Contains(t, out.Stderr, "SIGKILL")
		})
		ends("its children finish soon after", func(t *testing.T, e *harness.Env) {
			out := e.Sh(program + " outlast | cat").OK()
			assert.Equal(t, "last words\nlast words\n", out.Stdout+out.Stderr)
		})
		ends("its children stay", func(_ *testing.T, e *harness.Env) {
			// cat waits for the launcher too.
			e.Run("sh", "-c", `"$0" leave 2>&1 | cat >&2`, program).Exits(0, "stopped what alone had spawned")
		})
	})
}

func TestASingletonsStackIsTheProgramsOwn(t *testing.T) {
	need.Root(t) // Yama lets nobody else trace an ancestor.
	each(t, startALauncher, func(t *testing.T, library string) {
		e := firstOnPath(t, oneHost(t, library), library)
		p := e.Start(build(t, library, "alone"), "wait")
		p.AwaitLines(3, "waiting")
		assert.Regexp(t, `^main +0 on `, e.Run("prtectl", "stacks", "1").OK().Stdout)
		p.Signal(syscall.SIGTERM)
		p.Wait()
	})
}

func TestASingletonDoesNotWaitForADVMThatCannotForm(t *testing.T) {
	each(t, startALauncher, func(t *testing.T, library string) {
		e := firstOnPath(t, oneHost(t, library), library).With("PRTE_MCA_prte_default_hostfile=missing")
		out := e.Run(build(t, library, "alone"), "wait")
		assert.NotZero(t, out.Status)
		assert.Contains(t, out.Stderr, "missing")
	})
}

func TestASingletonsWordsFromAnyoneElse(t *testing.T) {
	e := harness.New(t)
	other := e.Start("sleep", "600")
	e.Run("prterun", "-pmi_args", "1", "i", "k", strconv.Itoa(other.Pid)).Exits(2, "is not the id of this process")
	e.Run("prterun", "-pmi_args", "70000", "i", "k", "1").Exits(2, `"70000" is not a port`)
	e.Run("prterun", "-pmi_args", "1").Exits(2, "PORT INTERFACE KEY PID")
	e.Run("prte", "--singleton", "name").Exits(2, "followed by .0")
	e.Run("prte", "--singleton", "name.0").Exits(2, "--report-uri")
	assert.True(t, other.Running())
}

// Whoever answers on a singleton's port could spawn as the user.
func TestASingletonOfAnotherUserIsRefused(t *testing.T) {
	need.Root(t)
	const listener = `import os, socket
os.setuid(65534)
s = socket.create_server(("127.0.0.1", 0))
print("port", s.getsockname()[1], flush=True)
f = s.accept()[0].makefile("rw")
f.readline()
print("cmd=singinit pmi_version=1 pmi_subversion=1 stdio=yes authtype=none", file=f, flush=True)
print("told", len(f.read()))`
	e := harness.New(t)
	stranger := e.Start(need.Program(t, "python3"), "-c", listener)
	port := strings.Fields(stranger.AwaitLine("port"))[1]
	// The shell plays the program, in a file so that it is not taken for a wrapper.
	e.Run(e.Write("program", "#!/bin/sh\nprterun -pmi_args "+port+" i k $$ &\nwait\n")).
		Exits(-int(syscall.SIGTERM), "uid 65534 is not uid 0")
	assert.Contains(t, stranger.Wait().OK().Lines(), "told 0")
}
