package cli

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

func TestFiltersFinishAfterTheirRank(t *testing.T) {
	need.Program(t, "bash")
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		bash := func(script string) harness.Result { return e.Run(run("--grace", "50", "bash", "-c", script)...) }
		out := bash(`seq 20000 > >(sleep 0.2; sed s/^/x/)`).OK()
		assert.Len(t, out.Lines(), 40000)
		assert.Empty(t, out.Stderr)

		bash(`seq 20000 > >(sleep 0.2; gzip >$PMIX_RANK.gz)`).OK()
		assert.Len(t, e.Run("gzip", "-dc", "0.gz", "1.gz").OK().Lines(), 40000)

		bash(`(sleep 0.2; echo copied >late.$PMIX_RANK) &`).OK()
		assert.Equal(t, "copied\n", e.Read("late.1"))
	})
}

func TestFiltersDrainAfterAFailure(t *testing.T) {
	need.Program(t, "bash")
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		// Rank 0 fails and rank 1 is stopped. Their helpers must not get the grace.
		const script = `exec > >(sort -n >log.$PMIX_RANK; sleep 0.2; echo sorted); setsid sleep 600 & seq 1000
			[ $PMIX_RANK = 0 ] || { : >ready; sleep 600; }; until [ -e ready ]; do sleep 0.01; done; exit 3`
		out := e.Run(run("--grace", "600", "bash", "-c", script)...).Exits(3)
		assert.Equal(t, "sorted\nsorted\n", out.Stdout)
		assert.Len(t, e.Run("cat", "log.0", "log.1").OK().Lines(), 2000)
	})
}

func TestAFailedRanksFilterGetsToItsLastStep(t *testing.T) {
	need.Program(t, "bash")
	for _, step := range []string{
		`sh -c 'echo >go; sleep 0.5; cat' <tmp >log; true`,
		`exec sh -c ': >go; i=0; while [ $i -lt 500000 ]; do i=$((i+1)); done; cat' <tmp >log`,
	} {
		e := harness.New(t)
		script := `[ $PMIX_RANK = 0 ] || { until [ -e go ]; do sleep 0.01; done; exit 7; }
			exec > >(cat >tmp; ` + step + `); echo text`
		e.Run("prterun", "--grace", "600", "-H", "localhost:2", "bash", "-c", script).Exits(7)
		assert.Equal(t, "text\n", e.Read("log"), step)
	}
}

func TestAFilterThatIsCutShortIsNamed(t *testing.T) {
	const script = `{ echo up >&2; sleep 600; } | sh -c 'cat; exec tail -f /dev/null'`
	p := harness.New(t).Start("prterun", "--grace", "1.5", "-n", "1", "sh", "-c", script)
	p.AwaitLine("up")
	p.Signal(syscall.SIGTERM)
	p.Wait().Exits(143, "tail (pid ", "--grace")
}

func TestAProgramInAPipelineIsStillAskedToStop(t *testing.T) {
	need.Program(t, "bash")
	for _, pipeline := range []string{
		`true | ./app`, `echo unread | ./app`, `./app <<<unread`, `cat < <(./app)`, `echo 1 | xargs ./app`,
		`mkfifo in; true >in & ./app <in`, `mkfifo out; sort out & ./app >out`, `mkfifo out; sort <out & ./app >out`,
		`zsh -c './app >&1 >log; exit'`,
	} {
		t.Run(pipeline, func(t *testing.T) {
			if strings.HasPrefix(pipeline, "zsh") {
				need.Program(t, "zsh")
			}
			t.Parallel()
			e := harness.New(t)
			e.Write("app", "#!/bin/sh\ntrap 'echo saved; exit' TERM; sleep 0.2; echo up >&2; while :; do sleep 0.05; done 2>&-")
			p := e.Start("prterun", "--grace", "600", "-n", "1", "bash", "-c", pipeline+"; exit")
			p.AwaitLine("up")
			p.Signal(syscall.SIGTERM)
			assert.Equal(t, "saved\n", p.Wait().Exits(143).Stdout)
		})
	}
}

func TestWhatOutstaysTheGraceIsNamed(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		// The filter outlives the helper that holds its pipe open, and loses nothing.
		const script = `{ echo b; echo a; tail -f /dev/null & } | sort &`
		out := e.Run(run("-n", "1", "--grace", "0.5", "sh", "-c", script)...)
		out.Exits(0, "warning: killed", "tail (pid ", "--grace")
		assert.Equal(t, "a\nb\n", out.Stdout)
	})
	e := harness.New(t)
	e.Write("tasks", "sh -c 'sleep 600 &'\n")
	e.Run("prterun", "--grace", "0.1", "--tasks", "tasks").Exits(0, "tasks:1: warning: killed")
}

func TestASlowReaderDoesNotCostALeftoverItsGrace(t *testing.T) {
	out := harness.New(t).Sh(`prterun -n 1 --grace 0.5 sh -c 'head -c 12000000 /dev/zero &' | { sleep 2; wc -c; }`)
	assert.Equal(t, "12000000\n", out.OK().Stdout)
}

func TestTheSiteChoosesTheRanksStdout(t *testing.T) {
	e := harness.New(t)
	require.NoError(t, os.Symlink(harness.Bin(t, "prterun"), e.Path("mpirun")))
	const ask = ` -n 1 sh -c 'test -t 1 && echo pty || echo pipe'`
	for command, want := range map[string]string{
		"prterun":                                "pipe\n",
		"./mpirun":                               "pty\n",
		"PRTE_MCA_iof_base_stdout=pty prterun":   "pty\n",
		"PRTE_MCA_iof_base_stdout=pipe ./mpirun": "pipe\n",
	} {
		assert.Equal(t, want, e.Sh(command+ask).OK().Stdout, command)
	}
	e.Sh("PRTE_MCA_iof_base_stdout=tty prterun"+ask).Exits(2, "auto, pty or pipe")
	assert.Equal(t, "text\n", e.Sh(`echo text | ./mpirun -n 1 gzip -c | gzip -d`).OK().Stdout)
}

func TestAProgressBarShowsAsItIsDrawn(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		for _, bar := range []string{"10%\r", "\r10%"} {
			p := e.Start(run("-n", "1", "sh", "-c", `printf %s "$0"; read -r _; echo`, bar)...)
			p.Await("the bar", func() bool { return p.Stdout() == bar })
			require.NoError(t, p.Stdin.Close())
			p.Wait().OK()
		}
	})
}

func TestARedirectedStderrKeepsItsLinesBesideATerminal(t *testing.T) {
	e := harness.New(t)
	const script = `prterun -H localhost:2 sh -c 'printf start$PMIX_RANK >&2; sleep 0.3; echo end >&2' 2>errors`
	onTerminal(t, e, "sh", "-c", script).Wait().OK()
	assert.ElementsMatch(t, []string{"start0end", "start1end"}, strings.Fields(e.Read("errors")))
}

func TestAClosedStdoutIsAFailure(t *testing.T) {
	e := harness.New(t)
	e.Sh("prterun -n 1 echo lost >&-; exit").Exits(1, "cannot write to standard output")
	e.Sh("prterun -n 1 true >&-; exit").OK()
	e.Sh("prterun -n 1 echo unwanted >/dev/null; exit").OK()

	// Programs open /dev/null as Go does for a closed descriptor.
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	require.NoError(t, err)
	defer null.Close()
	for _, args := range [][]string{{"prterun", "-n", "1", "echo"}, {"sh", "-c", "prterun -n 1 echo; exit"}} {
		cmd := e.Command(args...)
		cmd.Stdout = null
		e.StartCmd(cmd).Wait().OK()
	}
}

func TestDisplaysLeaveRecordsParseable(t *testing.T) {
	e := harness.New(t)
	run := func(format string) harness.Result {
		args := []string{"prterun", "--output", format, "--display", "map", "--output-proctable", "-n", "1", "echo", "hi"}
		return e.Run(args...).Exits(0, "JOB MAP", "RANK")
	}
	for _, line := range run("jsonl").Lines() {
		assert.True(t, json.Valid([]byte(line)), line)
	}
	document := run("xml").Stdout
	assert.True(t, strings.HasPrefix(document, "<"), document)
	assert.NoError(t, xml.Unmarshal([]byte(document), new(struct{})))
}

// stalled starts a command whose standard output nobody reads.
func stalled(t *testing.T, e *harness.Env, args ...string) (*harness.Process, io.Reader) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { r.Close() })
	defer w.Close()
	cmd := e.Command(args...)
	cmd.Stdout = w
	return e.StartCmd(cmd), r
}

func TestATimeoutHoldsThoughNobodyReads(t *testing.T) {
	t.Parallel()
	p, _ := stalled(t, harness.New(t), "prterun", "--timeout", "0.5", "-n", "1", "yes")
	p.Wait().Exits(110, "time limit", "not being read")
}
