package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// placeOnPaper returns each rank's "node:cpus" on nodes that have two packages of four
// cores, in which core N has the threads N and N+8.
func placeOnPaper(t *testing.T, e *harness.Env, line string) string {
	t.Helper()
	xml := filepath.Join(harness.Root(t), "internal", "resource", "place", "testdata", "2pkg-8core-smt2.xml")
	out := e.Sh("prterun --do-not-launch --topology " + xml + " --display map --json " + line + " true").OK()
	var got struct{ Ranks []struct{ Node, CPUs string } }
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &got))
	var ranks []string
	for _, rank := range got.Ranks {
		ranks = append(ranks, rank.Node+":"+rank.CPUs)
	}
	return strings.Join(ranks, " ")
}

func TestWhatHasOneMeaningIsPlacedUnderAnyName(t *testing.T) {
	e := harness.New(t)
	e.Write("first", "rank 0=a slot=1\nrank 1=a slot=2\n")
	e.Write("second", "rank 0=b slot=1:0\n")
	e.Write("order", "# a CPU list is optional\nb 1:0-1\n\na 2,3\nb 0\n")
	for line, want := range map[string]string{
		"-H a,b --map-by node:PE=6":                                       "a:0-5,8-13 b:0-5,8-13",
		"-H a:3 --bind-to hwthread":                                       "a:0 a:8 a:1",
		"-n 2 -rf first true : -n 1 -rf second":                           "a:1,9 a:2,10 b:4,12",
		"--map-by seq:file=order":                                         "b:4-5,12-13 a:2-3,10-11 b:0,8",
		"--hostfile order --map-by seq -n 1 true : -n 2":                  "b:4-5,12-13 a:2-3,10-11 b:0,8",
		"-H a:4 --map-by core --rank-by core":                             "a:0,8 a:1,9 a:2,10 a:3,11",
		"-H a:8 -n 6 --map-by core --rank-by socket":                      "a:0,8 a:4,12 a:1,9 a:5,13 a:2,10 a:3,11",
		"-H a:4,b:4 -npernode 2 --map-by socket:PE=1":                     "a:0,8 a:4,12 b:0,8 b:4,12",
		"-H a:4,b:4 --map-by node -N 2 --bind-to core":                    "a:0,8 b:0,8 a:1,9 b:1,9",
		"-H a:4,b:4 -n 3 --cpu-list 2,5 --map-by node":                    "a:2,5,10,13 b:2,5,10,13 a:2,5,10,13",
		"-H a:4,b:4 -N 2 --cpu-list 5,2 --bind-to cpu-list:ordered":       "a:5,13 a:2,10 b:5,13 b:2,10",
		"-H a:4,b:4 -n 2 --map-by socket:PE=2,span":                       "a:0-1,8-9 b:0-1,8-9",
		"-H a:2 --bind-to board":                                          "a: a:",
		"-H a:4,b:4 --mca rmaps_base_n_pernode 1":                         "a:0,8 b:0,8",
		"-H a:4,b:4 --mca rmaps_base_n_pernode 1 -N 2 --bind-to core":     "a:0,8 a:1,9 b:0,8 b:1,9",
		"-H a:2 --mca hwloc_base_bind_to_socket 1 --bind-to core":         "a:0,8 a:1,9",
		"-H a:1 --mca hwloc_default_cpu_list 0 --mca rmaps_base_bynode 0": "a:0,8",
	} {
		assert.Equal(t, want, placeOnPaper(t, e, line), line)
	}
	e.Sh("prterun --do-not-launch --hostfile order true").Exits(2, "order:2:")
	e.Sh("prterun --do-not-launch -H a:4,b:4 -n 5 -N 2 --map-by node true").Exits(1, "the pattern yields 4")
}

func TestEveryOptionOfOpenMPI4IsKnown(t *testing.T) {
	e := harness.New(t)
	help := e.Run(filepath.Join(need.Peer(t, "ompi416"), "bin", "mpirun"), "--allow-run-as-root", "--help", "all").Stdout
	options := regexp.MustCompile(`(?m)^ {0,3}(-\S+)`).FindAllStringSubmatch(help, -1)
	require.Greater(t, len(options), 80)
	ours := e.Run("prterun", "--help=all").OK().Stdout
	for _, option := range options {
		for spelling := range strings.SplitSeq(option[1], "|") {
			if name := strings.TrimLeft(spelling, "-"); !regexp.MustCompile(`-` + name + `[ ,\n[]`).MatchString(ours) {
				e.Run("prterun", spelling).Exits(2, "is not supported: ")
			}
		}
	}
	assert.Contains(t, e.Run("prterun", "-d", "-n", "1", "true").OK().Stderr, "launcher ssh")
	e.Run("prterun", "-d", "4", "true").Exits(2, "--cpus-per-rank")
}

// withMpirun returns an Env in which mpirun is ours.
func withMpirun(t *testing.T) *harness.Env {
	e := harness.New(t)
	dir := t.TempDir()
	require.NoError(t, os.Symlink(harness.Bin(t, "prterun"), filepath.Join(dir, "mpirun")))
	return e.With("PATH=" + dir + ":" + os.Getenv("PATH"))
}

// fromEverySource returns a script for each way of giving mpirun a parameter.
func fromEverySource(e *harness.Env, name, value, rest string) []string {
	line := name + " = " + value + "\n"
	e.Write("home/.openmpi/mca-params.conf", line)
	e.Write("site/etc/openmpi-mca-params.conf", line)
	e.Write("site/bin/mpirun", "#!/bin/sh\n")
	e.Write("site/bin/orted", "#!/bin/sh\n")
	e.Write("tune", line)
	const mpirun = "mpirun --personality ompi4 "
	return []string{
		mpirun + "--mca " + name + " '" + value + "' " + rest,
		"OMPI_MCA_" + name + "='" + value + "' " + mpirun + rest,
		"HOME=$PWD/home " + mpirun + rest,
		"PATH=${PATH%%:*}:$PWD/site/bin:$PATH " + mpirun + rest,
		"OMPI_MCA_mca_base_param_files=tune " + mpirun + rest,
		mpirun + "--tune tune " + rest,
		mpirun + "--mca mca_base_envar_file_prefix tune " + rest,
	}
}

func TestOpenMPIsParametersActFromEverySource(t *testing.T) {
	e := withMpirun(t).With("OURS=2")
	const show = `--fwd-environment=false -x C=4 -n 1 sh -c 'echo $A $OURS $C'`
	for _, script := range fromEverySource(e, "mca_base_env_list", "A=1 =1;OURS;C=3;", show) {
		assert.Equal(t, "1 =1 2 4\n", e.Sh(script).OK().Stdout, script)
	}
	const delimited = "mpirun --mca mca_base_env_list 'A=1;1+OURS' --mca mca_base_env_list_delimiter + " + show
	assert.Equal(t, "1;1 2 4\n", e.Sh(delimited).OK().Stdout)

	const oneDies = `-n 2 sh -c '[ $PMIX_RANK = 0 ] || kill -9 $$'`
	for _, script := range fromEverySource(e, "orte_enable_recovery", "1", oneDies) {
		e.Sh(script).OK()
	}
	e.Sh("OMPI_MCA_orte_enable_recovery=1 mpirun --disable-recovery " + oneDies).Exits(137)

	agent := e.Write("agent", "#!/bin/sh\necho the agent ran >&2; exit 1\n")
	for _, script := range fromEverySource(e, "orte_rsh_agent", agent, "-H nobody@127.0.0.2 true") {
		e.Sh(script).Exits(1, "the agent ran")
	}
	for _, script := range fromEverySource(e, "odls_base_sigkill_timeout", "9", "-n 1 true") {
		assert.Contains(t, e.Sh(script).OK().Stderr, "odls_base_sigkill_timeout has no effect: use --grace", script)
	}
	for _, script := range fromEverySource(e, "orte_base_help_aggregate", "0", "-n 1 true") {
		assert.Empty(t, e.Sh(script).OK().Stderr, script)
	}
	assert.Contains(t, e.Sh("OMPI_MCA_orte_tag_outptu=1 mpirun -n 1 true").OK().Stderr, "prte_tag_output")
	assert.Contains(t, e.Sh("OMPI_MCA_orte_xterm=1 mpirun -n 1 true").OK().Stderr, "orte_xterm has no effect: --xterm is")
	assert.Empty(t, e.Sh("mpirun -n 1 mpirun -n 1 true").OK().Stderr)
}

func TestEveryParameterOfOpenMPI4sLauncherIsKnown(t *testing.T) {
	e := withMpirun(t)
	info := filepath.Join(need.Peer(t, "ompi416"), "bin", "ompi_info")
	all := e.Run(info, "--all", "--parsable", "--level", "9").OK().Stdout
	var file, names string
	for _, found := range regexp.MustCompile(`:param:(\w+):value:(.*)`).FindAllStringSubmatch(all, -1) {
		if found[2] == "" {
			names += found[1] + " = 0\n"
		} else if !strings.HasPrefix(found[1], "mca_") {
			file += found[1] + " = " + found[2] + "\n"
		}
	}
	require.Contains(t, file, "orte_rsh_agent")
	e.Write("home/.openmpi/mca-params.conf", file)
	out := e.Sh("HOME=$PWD/home mpirun --do-not-launch -n 1 true").OK()
	assert.Contains(t, out.Stderr, "has no effect")
	assert.NotContains(t, out.Stderr, "unknown parameter")

	// Those without a default get a value that may not suit, so only their names are judged.
	var set params.Set
	require.NoError(t, set.Parse("names", []byte(names), params.OpenMPIFile))
	assert.NotContains(t, strings.Join(set.Warnings, "\n"), "unknown parameter")
}

func TestOneHostNeedsNoLauncher(t *testing.T) {
	for _, plm := range []string{"isolated", "^rsh", "^rsh,slurm"} {
		e := withMpirun(t).With("OMPI_MCA_plm=" + plm)
		assert.Equal(t, "x\nx\n", e.Run("mpirun", "-H", "localhost:2", "echo", "x").OK().Stdout)
		e.Run("mpirun", "-H", "nobody@127.0.0.2", "true").Exits(1, "leaves no launcher for other hosts")
	}
}

func TestATuneFileHoldsOptions(t *testing.T) {
	e := harness.New(t).With("OURS=2")
	e.Write("tune", "-x A=1 -x OURS --mca btl self,tcp -mca pml 'ob1 -x Z'  # both\n-x B = \"b b\" -x C=3\n")
	const show = `echo "$A|$OURS|$B|$C|$OMPI_MCA_btl|$OMPI_MCA_pml"`
	out := e.Run("prterun", "-x", "C=4", "--tune", "tune", "--fwd-environment=false", "-n", "1", "sh", "-c", show)
	assert.Equal(t, "1|2|b b|4|self,tcp|ob1 -x Z\n", out.OK().Stdout)
	for _, line := range []string{"--mca btl -x A=1", "-x", "-x A B", "--bind-to core"} {
		require.NoError(t, os.WriteFile(e.Path("tune"), []byte("\n"+line), 0o600))
		e.Run("prterun", "--tune", "tune", "true").Exits(2, "tune:2: expected")
	}
}
