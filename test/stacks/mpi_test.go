package stacks_test

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// quick spares the libraries their probing for fabrics.
var quick = []string{
	"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader,tcp", "OMPI_MCA_mtl=^ofi,psm,psm2", "OMPI_MCA_osc=^ucx",
	"UCX_TLS=self,tcp", "UCX_LOG_LEVEL=error",
}

var deadlocks = []struct {
	compiler, source string
	flags            []string
	waiting, odd     string
}{
	{"mpicc", "deadlock.c", nil, "main finish_step PMPI_Barrier", "main exchange_halo PMPI_Recv"},
	{
		"mpicxx", "deadlock.cc", nil,
		"main solver::finish_step PMPI_Barrier", "main solver::Grid<double>::exchange_halo PMPI_Recv",
	},
	{
		"mpif90", "deadlock.f90", []string{"-fno-inline"},
		"main MAIN__ solver::finish_step pmpi_barrier_", "main MAIN__ solver::exchange_halo pmpi_recv_",
	},
}

func TestADeadlockShowsItsClassesAsGdbDoes(t *testing.T) {
	gdb := need.Program(t, "gdb")
	c := harness.NewCluster(t, 2)
	for _, node := range harness.Nodes(2) {
		c.Mount(node, "--bind", "/dev/null", gdb)
	}
	user := c.On("node1").With(quick...)
	as := asNobody(t, user)
	for _, library := range []string{"openmpi", "mpich"} {
		for _, d := range deadlocks {
			t.Run(d.compiler+"."+library, func(t *testing.T) {
				e := c.For(t).With(quick...)
				build(t, e, d.compiler+"."+library, d.source, d.flags...)
				want := []string{"0,2: " + d.waiting, "1: " + d.odd}

				j := start(t, e, nil, 3, "--host", "node1,node2", "--map-by", "node", "-n", "3", "./app")
				stacks := j.shows(nil, want...)
				assert.Equal(t, []string{"node1", "node2"}, []string{stacks[0].Nodes, stacks[1].Nodes})
				for rank, stack := range stacks {
					pid := strings.Fields(j.AwaitLine("ready " + strconv.Itoa(rank)))[2]
					theirs := backtrace(e, pid)
					require.GreaterOrEqual(t, len(theirs), len(stack.Frames))
					for i, ours := range stack.Frames {
						assert.Equal(t, plain(theirs[i]), plain(ours))
					}
				}
				j.end()

				j = start(t, user.For(t), as, 3, "-n", "3", "./app")
				j.shows(nil, want...)
				j.end()
			})
		}
	}
}

// backtrace returns the functions that gdb sees, from main on. It is kept from any debug
// information that this machine has for the libraries.
func backtrace(e *harness.Env, pid string) (functions []string) {
	out := e.Run("gdb", "-nx", "-batch", "-iex", "set debug-file-directory", "-p", pid, "-ex", "bt -past-main").OK()
	for _, match := range regexp.MustCompile(`(?m)^#\d+ +(?:0x\w+ in )?([^ (]+)`).FindAllStringSubmatch(out.Stdout, -1) {
		functions = append(functions, match[1])
	}
	functions = functions[:1+slices.Index(functions, "main")]
	slices.Reverse(functions)
	return functions
}

// plain gives one name to all that MPI has for a function, and undoes gfortran's mangling.
func plain(function string) string {
	function = strings.ToLower(strings.Trim(strings.Replace(function, "_MOD_", "::", 1), "_"))
	return regexp.MustCompile(`^[po]?mpi_([a-z]+)(_f|_f08)?$`).ReplaceAllString(function, "mpi_$1")
}

func TestAJobThatIsSampledAHundredTimesIsUnharmed(t *testing.T) {
	e := harness.New(t).With(quick...).With("OMPI_MCA_btl=self,vader")
	build(t, e, "mpicc.openmpi", "delicate.c")
	j := start(t, e, nil, 2, "-n", "2", "./app")
	for range 100 {
		inMain := 0
		for _, stack := range j.stacks("--all-threads") {
			if slices.Contains(stack.Frames, "main") {
				inMain++
			}
		}
		require.NotZero(t, inMain)
	}
	e.Write("done", "")
	want := "wrong sums 0, lost signals 0, unwritten 0, interrupted "
	if runtime.GOARCH == "amd64" { // Elsewhere a call that has failed cannot be restarted.
		want += "0\n"
	}
	out := j.Wait().OK()
	assert.Equal(t, 2, strings.Count(out.Stdout, want), out.Stdout)
}

func TestTheManualsDeadlockLooksAsItSays(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "troubleshooting.md"))
	require.NoError(t, err)
	walkthrough := regexp.MustCompile("(?s)## A job hangs.*?```c\n(.*?)```.*?```text\n(.*?)```")
	blocks := walkthrough.FindStringSubmatch(string(page))
	require.NotNil(t, blocks)
	c := harness.NewCluster(t, 2)
	e := c.With(quick...)
	e.Write("app.c", blocks[1])
	e.Run(need.Program(t, "mpicc.openmpi"), "-O2", "-g", "-o", "app", "app.c").OK()
	j := start(t, e, nil, 0, "--host", "node1:4,node2:4", "./app")
	var shown string
	defer func() { assert.Equal(t, blocks[2], shown) }()
	harness.Eventually(t, "the deadlock", func() bool {
		shown = c.On("node2").Run("prtectl", "stacks").Stdout
		return strings.Contains(shown, "0-4,6-7") && strings.Count(shown, "\n") == 4 && strings.Contains(shown, "Barrier")
	})
	j.end()
}
