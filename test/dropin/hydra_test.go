package dropin

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

func topology(t *testing.T, name string) string {
	return filepath.Join(harness.Root(t), "internal", "resource", "place", "testdata", name)
}

// placed returns the CPUs that each rank of a line would get on a topology.
func placed(t *testing.T, e *harness.Env, personality, file, line string) (cpus []string) {
	args := []string{"prterun", "--personality", personality, "--do-not-launch", "--display", "map", "--json"}
	args = slices.Concat(args, []string{"--topology", topology(t, file)}, strings.Fields(line), []string{"true"})
	var shown struct {
		Ranks []struct{ CPUs string }
	}
	require.NoError(t, json.Unmarshal([]byte(e.Run(args...).OK().Stdout), &shown))
	for _, r := range shown.Ranks {
		cpus = append(cpus, r.CPUs)
	}
	return cpus
}

func TestBindingsAreHydras(t *testing.T) {
	const ranks = 7
	hydra, e := need.Peer(t, "mpich5")+"/bin/mpiexec", harness.New(t)
	for _, file := range []string{"2pkg-8core-smt2.xml", "2pkg-4numa-12core-smt2-alt.xml", "2pkg-4numa-8l3-16core.xml"} {
		for _, options := range []string{
			"", "-map-by socket", "-bind-to core", "-bind-to core:3", "-bind-to socket", "-bind-to hwthread:2",
			"-bind-to rr", "-bind-to user:0+2,1-3,9", "-bind-to numa", "-bind-to l3cache:2", "-bind-to machine",
			"-bind-to core -map-by socket", "-bind-to socket -map-by core", "-bind-to core:2 -map-by core:3",
			"-bind-to hwthread -map-by core", "-bind-to core:2 -map-by numa", "-bind-to core -map-by l3cache",
			"-bind-to core:2 -map-by core", "-bind-to socket:2 -map-by core", "-bind-to core -map-by core:5",
		} {
			line := fmt.Sprintf("-n %d %s", ranks, options)
			want := make([]string, ranks)
			peer := e.With("HYDRA_TOPO_DEBUG=1", "HWLOC_XMLFILE="+topology(t, file))
			for _, text := range peer.Sh(hydra + " " + line + " true").OK().Lines() {
				var rank int
				var bits string
				_, err := fmt.Sscanf(text, "process %d binding: %s", &rank, &bits)
				require.NoError(t, err, text)
				var set cpuset.Set
				for cpu, bit := range bits {
					if bit == '1' {
						set = set.Union(cpuset.Of(cpu))
					}
				}
				want[rank] = set.String()
			}
			assert.Equal(t, want, placed(t, e, "hydra", file, line), "%s on %s", line, file)
		}
	}
}

// Intel's launcher cannot be given a topology, so these follow its manual.
func TestIntelsDomains(t *testing.T) {
	e := harness.New(t)
	for variables, want := range map[string]string{
		"":                      "0-1,8-9 2-3,10-11 4-5,12-13 6-7,14-15",
		"I_MPI_PIN=off":         "   ",
		"I_MPI_PIN_DOMAIN=core": "0,8 1,9 4,12 5,13",
		"I_MPI_PIN_DOMAIN=core I_MPI_PIN_ORDER=compact":          "0,8 1,9 2,10 3,11",
		"I_MPI_PIN_DOMAIN=core I_MPI_PIN_ORDER=scatter":          "0,8 4,12 1,9 5,13",
		"I_MPI_PIN_DOMAIN=core I_MPI_PIN_ORDER=spread":           "0,8 2,10 4,12 6,14",
		"I_MPI_PIN_DOMAIN=socket":                                "0-3,8-11 4-7,12-15 0-3,8-11 4-7,12-15",
		"I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=2":                 "0,8 1,9 4,12 5,13",
		"I_MPI_PIN_DOMAIN=2:platform I_MPI_PIN_ORDER=range":      "0-1 2-3 4-5 6-7",
		"I_MPI_PIN_DOMAIN=[0x3,c0]":                              "0-1 6-7 0-1 6-7",
		"I_MPI_PIN_PROCESSOR_LIST=9,1-5:2":                       "9 1 3 5",
		"I_MPI_PIN_PROCESSOR_LIST=allcores:map=scatter":          "0 4 1 5",
		"I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=8-15 I_MPI_PIN_ORDER=": "0-1 2-3 4-5 6-7",
	} {
		got := placed(t, e.With(strings.Fields(variables)...), "intel", "2pkg-8core-smt2.xml", "-n 4")
		assert.Equal(t, want, strings.Join(got, " "), variables)
	}
	assert.Equal(t, []string{"3"}, placed(t, e, "intel", "2pkg-8core-smt2.xml", "-n 1 -genv I_MPI_PIN_DOMAIN [8]"))
	e.Sh("I_MPI_PIN_DOMAIN=huge prterun --personality intel true").Exits(2, "I_MPI_PIN_DOMAIN", `"huge"`)
}

func TestAHostfilesBindingIsHeededOrRefused(t *testing.T) {
	e := harness.New(t)
	e.Write("hosts", "a:2 binding=user:3,1+2 port=22\n")
	assert.Equal(t, []string{"3", "1-2"}, placed(t, e, "hydra", "2pkg-8core-smt2.xml", "-f hosts"))
	e.Sh("prterun --do-not-launch --hostfile hosts true").Exits(2, "binding= for a", "--personality hydra")
}

func TestSlotsNeverRefuse(t *testing.T) {
	c := harness.NewSlurmCluster(t, 2)
	_, e := withPeer(t, c.Env, "mpich5")
	const where = ` sh -c 'echo $PMI_RANK $(hostname)'`
	const allocation = "salloc -Q -N 2 --ntasks-per-node 2 "
	for line, want := range map[string]string{
		allocation + "mpiexec":                   "0 node1,1 node1,2 node2,3 node2",
		allocation + "mpiexec -n 5":              "0 node1,1 node1,2 node2,3 node2,4 node1",
		allocation + "mpiexec -n 4 -ppn 3":       "0 node1,1 node1,2 node1,3 node2",
		"mpiexec -hosts node1 -n 1 mpiexec -n 3": "0 node1,1 node1,2 node1",
	} {
		assert.Equal(t, want, strings.Join(e.Sh(line+where).OK().Sorted(), ","), line)
	}
}

func build(t *testing.T, peer, name string) string {
	prefix := need.Peer(t, peer)
	program := filepath.Join(t.TempDir(), name)
	cc := need.Program(t, "cc")
	out, err := exec.Command(cc, "-o", program, "testdata/"+name+".c", "-I"+prefix+"/include", "-L"+prefix+"/lib",
		"-Wl,-rpath,"+prefix+"/lib", "-lmpi").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

func TestMPICHsProgramsEndAsUnderHydra(t *testing.T) {
	program := build(t, "mpich5", "endings")
	e := harness.New(t).With("UCX_TLS=self,sm", "UCX_LOG_LEVEL=error")
	mpiexec := func(args string) harness.Result { return e.Sh(linked(t) + "/mpiexec " + args) }
	mpiexec("-n 2 " + program + " unfinalized").OK()
	mpiexec("-n 2 "+program+" fails").Exits(3, "rank 1")
	mpiexec("-n 1 "+program+" fails : -n 1 sh -c 'exit 4'").Exits(4, "rank 1")
	assert.Equal(t, "late\n", mpiexec("-n 2 "+program+" fails-last").Exits(3).Stdout)
	assert.Equal(t, "5\n", mpiexec("-n 1 -usize 5 "+program+" universe").OK().Stdout)
	assert.Equal(t, strings.Repeat("child\n", 3), mpiexec("-hosts localhost:1 "+program+" spawn").OK().Stdout)
}

func TestMemoryIsBound(t *testing.T) {
	e := harness.New(t)
	policy := func(option string) harness.Result {
		return e.Sh("prterun -n 1 -membind " + option + " head -n 1 /proc/self/numa_maps")
	}
	if policy("firsttouch").Status != 0 {
		t.Skip("this kernel, or this container, has no memory policies")
	}
	assert.Contains(t, policy("interleave:0").OK().Stdout, " interleave:0 ")
	assert.Contains(t, policy("bind:0").OK().Stdout, " bind:0 ")
	policy("bind:900").Exits(1, "rank 0", "NUMA")
	policy("nexttouch").Exits(2, "firsttouch")
}

func TestPatternsNameFilesOnThisHost(t *testing.T) {
	e := harness.New(t)
	e.Write("all", "stale\n")
	const patterns = " -prepend-pattern '%g.%r%% ' -outfile-pattern all -errfile-pattern e.%h"
	out := e.Sh("prterun --launcher local -hosts a,b" + patterns + " sh -c 'echo out; echo err >&2'").OK()
	assert.Empty(t, out.Stdout+out.Stderr)
	assert.ElementsMatch(t, []string{"0.0% out", "0.1% out", ""}, strings.Split(e.Read("all"), "\n"))
	assert.Equal(t, "0.1% err\n", e.Read("e.b"))
	e.Sh("prterun -n 1 -outfile-pattern absent/f echo hi").Exits(1, "absent/f")
	e.Sh("prterun -outfile-pattern f.%p true").Exits(2, "r (the rank)")
}

func TestAVariableIsHeededOrNamed(t *testing.T) {
	e := harness.New(t)
	e.Write("hosts", "a\nb\n")
	const where = " --launcher local printenv PRTE_NODE_NAME"
	hydra := e.With("PRTE_MCA_personality=hydra", "HYDRA_HOST_FILE=hosts", "HYDRA_PROXY_RETRY_COUNT=3")
	out := hydra.Sh("prterun"+where).Exits(0, "$HYDRA_PROXY_RETRY_COUNT has no effect")
	assert.Equal(t, []string{"a", "b"}, out.Sorted())
	assert.Equal(t, []string{"c"}, hydra.With("HYDRA_HOST_FILE=absent").Sh("prterun -host c"+where).OK().Lines())
	hydra.With("HYDRA_HOST_FILE=absent").Sh("prterun"+where).Exits(2, "$HYDRA_HOST_FILE", "absent")
	e.With("I_MPI_JOB_TIMEOUT=1").Sh("prterun --personality intel -n 1 sleep 600").Exits(110)
}
