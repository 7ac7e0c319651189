package slurm

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/launch/batchlaunch"
	"github.com/goprte/goprte/plm"
)

// A bench is a launcher whose srun is a script, and its Reporter.
type bench struct {
	plm.Launcher
	t        *testing.T
	log      string
	failures chan string
	stderr   strings.Builder
}

func newBench(t *testing.T, version, script string, args ...string) *bench {
	dir := t.TempDir()
	b := &bench{t: t, log: filepath.Join(dir, "log"), failures: make(chan string, 16)}
	script = fmt.Sprintf("#!/bin/sh\necho \"$*\" >>%q\n[ $1 != --version ] || exec echo %q\n%s", b.log, version, script)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "srun"), []byte(script), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "scontrol"), []byte("#!/bin/sh\necho \"$DETAILS\""), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	daemon := plm.Daemon{Executable: "/opt/prte", Args: []string{"--prted"}, Secret: "hush"}
	b.Launcher = New(daemon, "7", batchlaunch.Options{Args: args, Stderr: &b.stderr})
	return b
}

func (b *bench) Connected(plm.Target, io.ReadWriteCloser) {
	b.t.Error("a batch launcher has no links")
}

func (b *bench) Failed(targets []plm.Target, err error) {
	b.failures <- fmt.Sprint(batchlaunch.Nodes(targets), " ", err)
}

// launch waits for the first failure, which a command's end also is.
func (b *bench) launch(ctx context.Context, id uint32, nodes ...string) string {
	plan := plm.Plan{ID: id}
	for _, node := range nodes {
		name, job, _ := strings.Cut(node, "@")
		plan.Targets = append(plan.Targets, plm.Target{Node: name, Allocation: job})
	}
	b.Launch(ctx, plan, b)
	return <-b.failures
}

// calls closes the launcher and returns srun's command lines.
func (b *bench) calls() []string {
	b.Close()
	data, err := os.ReadFile(b.log)
	require.NoError(b.t, err)
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

func TestCommandLine(t *testing.T) {
	t.Setenv("SLURM_CPUS_PER_TASK", "4")
	t.Setenv("SLURM_TRES_PER_TASK_HET_GROUP_1", "cpu=4")
	t.Setenv("SLURM_NETWORK", "kept")
	t.Setenv("PMIX_RANK", "0")
	b := newBench(t, "slurm 23.11.4",
		`echo $PRTE_DVM_SECRET $SLURM_NETWORK $SLURM_CPUS_PER_TASK $SLURM_TRES_PER_TASK_HET_GROUP_1 $PMIX_RANK`,
		"--external-launcher", "-v")
	b.launch(t.Context(), 1, "n1", "n2")
	b.launch(t.Context(), 2, "n3@7+1")
	const common = "--external-launcher --ntasks-per-node=1 --no-kill --kill-on-bad-exit=0 --wait=0 " +
		"--mpi=none --cpu-bind=none --export=ALL -v --jobid=7 "
	require.Equal(t, []string{
		"--version",
		common + "--nodes=2 --ntasks=2 --nodelist=n[1-2] /opt/prte --prted --launch 1 --node-var SLURMD_NODENAME",
		common + "--het-group=1 --nodes=1 --ntasks=1 --nodelist=n3 /opt/prte --prted --launch 2 --node-var SLURMD_NODENAME",
	}, b.calls())
	require.Equal(t, "hush kept\nhush kept\n", b.stderr.String())
}

func TestOneSrunForEachJob(t *testing.T) {
	b := newBench(t, "", "")
	b.launch(t.Context(), 1, "a", "b@9", "c")
	calls := strings.Join(b.calls(), "\n")
	require.Contains(t, calls, "--jobid=7 --nodes=2 --ntasks=2 --nodelist=a,c ")
	require.Contains(t, calls, "--jobid=9 --nodes=1 --ntasks=1 --nodelist=b ")
}

func TestVersions(t *testing.T) {
	for version, want := range map[string]sharing{
		"slurm 19.05.5": implicit, "slurm 20.02.7": implicit, "slurm 20.11.9": overlap,
		"slurm-wlm 22.05.8": overlap, "slurm 23.02.7\n": overlap, "slurm 23": unknown, "slurm 23.11.0": external,
		"slurm 24.05.0-0rc1": named, "srun: warning: x\nslurm 25.11.1": named,
		"": unknown, "slurm": unknown, "slurm x.y": unknown, "wrapper 30.1": unknown, "slurm 20240101": unknown,
	} {
		require.Equal(t, want, sharingFor(version, false), version)
	}
	require.Equal(t, external, sharingFor("", true))
	require.Equal(t, overlap, sharingFor("slurm 22.05.8", true))
}

func TestPlainerCommandLines(t *testing.T) {
	b := newBench(t, "slurm 24.05.1",
		`case $1 in --ext* | --overlap) echo "srun: unrecognized option '$1'" >&2; exit 255; esac`)
	b.launch(t.Context(), 1, "a")
	b.launch(t.Context(), 2, "b")
	var first []string
	for _, call := range b.calls() {
		word, _, _ := strings.Cut(strings.Fields(call)[0], "=")
		first = append(first, word)
	}
	require.Equal(t, []string{
		"--version", "--external-launcher", "--external-launcher", "--overlap", "--ntasks-per-node", "--ntasks-per-node",
	}, first)
	require.Empty(t, b.stderr.String())
}

func TestUsersMistakeIsNotRetried(t *testing.T) {
	b := newBench(t, "slurm 24.05.1", `printf "srun: unrecognized option '--bogus'" >&2; exit 255`, "--bogus")
	require.Equal(t, "[a] srun exited with status 255:\n  srun: unrecognized option '--bogus'",
		b.launch(t.Context(), 1, "a"))
	require.Len(t, b.calls(), 2)
}

func TestOneNodeFailsWhileSrunGoesOn(t *testing.T) {
	b := newBench(t, "", `echo "no route"; echo "srun: error: n2: task 1: Exited with exit code 1"; exec sleep 1000`)
	ctx, cancel := context.WithCancel(t.Context())
	require.Regexp(t, `(?s)^\[n2\] .*no route`, b.launch(ctx, 1, "n1", "n2"))
	cancel()
	require.Len(t, b.calls(), 2)
	require.Empty(t, b.failures)
}

func TestExecutableIsSentThenAskedFor(t *testing.T) {
	b := newBench(t, "", `echo "slurmstepd: error: execve(): /opt/prte: No such file or directory"; exit 2`)
	require.Contains(t, b.launch(t.Context(), 1, "a"), "install this build of goprte there as /opt/prte")
	calls := b.calls()
	require.Len(t, calls, 4)
	require.Regexp(t, `--bcast=/dev/shm/prted-\w+ /opt/prte .* --unlink$`, calls[2])
	require.Contains(t, calls[3], "--bcast=/tmp/prted-")
}

func TestAStepsEndIsShownOnlyWithAReason(t *testing.T) {
	const cancelled = "slurmstepd-a: error: *** STEP 7.0 ON a CANCELLED AT 2030-01-01T00:00:00"
	b := newBench(t, "", fmt.Sprintf("echo '%s ***'; echo '%[1]s DUE TO TIME LIMIT ***'", cancelled))
	b.launch(t.Context(), 1, "a")
	b.Close()
	require.Equal(t, cancelled+" DUE TO TIME LIMIT ***\n", b.stderr.String())
}
