package cli

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

// A way builds the command line that runs two ranks, with the given options and
// program.
type way func(args ...string) []string

// everyWay runs a test of two ranks: under the local daemon, under daemons of
// their own, and in a persistent DVM.
func everyWay(t *testing.T, test func(t *testing.T, e *harness.Env, run way)) {
	for name, prefix := range map[string][]string{
		"local":   {"prterun", "-H", "localhost:2"},
		"daemons": {"prterun", "--launcher", "local", "-H", "a,b"},
		"prun":    {"prun", "--pid", "file:dvm"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			if name == "prun" {
				e.Start("prte", "--launcher", "local", "-H", "a,b", "--report-pid", "dvm").AwaitLine("DVM ready")
			}
			test(t, e, func(args ...string) []string { return slices.Concat(prefix, args) })
		})
	}
}

// state returns the letter that ps shows for a process, or 0 if it has gone.
func state(pid int) byte {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0
	}
	if letter := stat[bytes.LastIndexByte(stat, ')')+2]; letter != 'Z' && letter != 'X' {
		return letter
	}
	return 0
}

// pids waits for n lines of the form "pid N".
func pids(t *testing.T, p *harness.Process, n int) (found []int) {
	for _, line := range p.AwaitLines(n, "pid ") {
		pid, err := strconv.Atoi(strings.TrimSpace(line[strings.LastIndex(line, "pid ")+len("pid "):]))
		require.NoError(t, err)
		found = append(found, pid)
	}
	return found
}

func await(t *testing.T, what string, pids []int, wanted func(state byte) bool) {
	t.Helper()
	harness.Eventually(t, what, func() bool {
		return !slices.ContainsFunc(pids, func(pid int) bool { return !wanted(state(pid)) })
	})
}

func gone(state byte) bool    { return state == 0 }
func stopped(state byte) bool { return state == 'T' }
func running(state byte) bool { return state != 0 && state != 'T' }

func TestArgumentsAndVariablesArriveExactly(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		odd := "a  b\n\t'\"\\$HOME `x` * é \xff"
		const script = `printf '%s|' "$ODD" "$SET" "$@"`
		out := e.With("ODD=" + odd).Run(run("-n", "1", "-x", "SET="+odd, "sh", "-c", script, "sh", odd, "", "-n")...).OK()
		assert.Equal(t, odd+"|"+odd+"|"+odd+"||-n|", out.Stdout)
	})
}

func TestOutputIsCompleteAndInOrder(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		const lines = 100_000
		var next [2]int
		for _, line := range e.Run(run("-l", "seq", strconv.Itoa(lines))...).OK().Lines() {
			rank := line[1] - '0'
			next[rank]++
			if line[3:] != "<stdout>: "+strconv.Itoa(next[rank]) {
				t.Fatalf("got %q where rank %d's line %d was due", line, rank, next[rank])
			}
		}
		assert.Equal(t, [2]int{lines, lines}, next)
	})
}

func TestLinesOfAMebibyteArriveWhole(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		script := `for i in 1 2; do head -c 1048576 /dev/zero | tr '\0' $PMIX_RANK; echo; done`
		zeros, ones := strings.Repeat("0", 1<<20), strings.Repeat("1", 1<<20)
		assert.True(t, slices.Equal([]string{zeros, zeros, ones, ones}, e.Run(run("sh", "-c", script)...).OK().Sorted()))
		zeros, ones = "[0]<stdout>: "+zeros, "[1]<stdout>: "+ones
		tagged := e.Run(run("-l", "sh", "-c", script)...).OK().Sorted()
		assert.True(t, slices.Equal([]string{zeros, zeros, ones, ones}, tagged))
	})
}

func TestLargeInputIsExact(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		sent, received := sha256.New(), sha256.New()
		cmd := e.Command(run("--stdin", "1", "cat")...)
		cmd.Stdin = io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), 24<<20), sent)
		cmd.Stdout = received
		e.StartCmd(cmd).Wait().OK()
		assert.Equal(t, sent.Sum(nil), received.Sum(nil))
	})
}

func TestAJobEndsWhileOurInputIsOpen(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) { e.Start(run("true")...).Wait().OK() })
}

func TestSignalsAreForwarded(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		script := `for s in USR1 USR2 ALRM ABRT; do trap "echo got $s" $s; done; ` +
			`ulimit -c 0; echo pid $$; while :; do sleep 0.05; done 2>&-`
		p := e.Start(run("sh", "-c", script)...)
		pids(t, p, 2)
		for name, sig := range map[string]syscall.Signal{
			"USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2, "ALRM": syscall.SIGALRM, "ABRT": syscall.SIGABRT,
		} {
			p.Signal(sig)
			p.AwaitLines(2, "got "+name)
		}
		p.Signal(syscall.SIGTERM)
		p.Wait().Exits(143)
	})
}

func TestSuspendAndResume(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		p := e.Start(run("--stdin", "all", "sh", "-c", "echo pid $$; exec cat")...)
		all := append(pids(t, p, 2), p.Pid)
		for range 2 {
			p.Signal(syscall.SIGTSTP)
			await(t, "all to stop", all, stopped)
			p.Signal(syscall.SIGCONT)
			await(t, "all to go on", all, running)
		}
		require.NoError(t, p.Stdin.Close())
		p.Wait().OK()
	})
}

func TestRanksGetSIGTERMWhenWeAreToldToStop(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			// The grace ends as soon as they have gone, and their 0 is not ours.
			const script = `trap 'echo saved; exit 0' TERM; echo pid $$; while :; do sleep 0.05; done 2>&-`
			p := e.Start(run("--grace", "1000", "sh", "-c", script)...)
			pids(t, p, 2)
			p.Signal(sig)
			out := p.Wait().Exits(128+int(sig), "stopped by SIG")
			assert.Equal(t, 2, strings.Count(out.Stdout, "saved"))
		}
	})
}

const stubborn = `trap 'echo not yet' TERM; echo pid $$; while :; do sleep 0.05; done 2>&-`

func TestStubbornRanksAreKilledAfterTheGrace(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		p := e.Start(run("--grace", "0.1", "sh", "-c", stubborn)...)
		ranks := pids(t, p, 2)
		p.Signal(syscall.SIGTERM)
		p.Wait().Exits(143)
		assert.Equal(t, []byte{0, 0}, []byte{state(ranks[0]), state(ranks[1])})
	})
}

func TestASecondInterruptKillsAtOnce(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		p := e.Start(run("--grace", "1000", "sh", "-c", stubborn)...)
		ranks := pids(t, p, 2)
		p.Signal(syscall.SIGINT)
		p.AwaitLines(2, "not yet")
		p.Signal(syscall.SIGINT)
		p.Wait().Exits(130)
		await(t, "the ranks to go", ranks, gone)
	})
}

func TestTheInterruptThatTimeoutRepeatsIsNoSecondOne(t *testing.T) {
	const script = `trap 'echo stopping; read -r _; echo saved; exit' TERM; echo pid $PPID; sleep 600 & wait`
	p := harness.New(t).Start("timeout", "600", "prterun", "--grace", "600", "-n", "1", "sh", "-c", script)
	launcher := pids(t, p, 1)[0]
	require.NoError(t, syscall.Kill(launcher, syscall.SIGINT))
	p.AwaitLine("stopping")
	require.NoError(t, syscall.Kill(launcher, syscall.SIGINT))
	require.NoError(t, p.Stdin.Close())
	assert.Contains(t, p.Wait().Exits(130).Stdout, "saved")
}

func TestAStalledReaderSlowsTheRanksButNotASignal(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		r, w, err := os.Pipe()
		require.NoError(t, err)
		defer r.Close()
		const script = "echo $$ >pid.$PMIX_RANK; yes | head -c 500000000; touch finished"
		cmd := e.Command(run("--grace", "0", "sh", "-c", script)...)
		cmd.Stdout = w
		p := e.StartCmd(cmd)
		w.Close()
		_, err = io.CopyN(io.Discard, r, 1<<20)
		require.NoError(t, err)
		p.Signal(syscall.SIGTERM)
		p.Wait().Exits(143)
		assert.NoFileExists(t, e.Path("finished"))
		if pid, err := os.ReadFile(e.Path("pid.0")); err == nil && len(pid) > 0 {
			rank, _ := strconv.Atoi(strings.TrimSpace(string(pid)))
			await(t, "the rank to go", []int{rank}, gone)
		}
	})
}

func TestNoDescendantSurvives(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		const script = `setsid sh -c 'echo pid $$; exec sleep 1000' & echo pid $$; read line`
		for _, end := range []func(*harness.Process){
			func(p *harness.Process) { _, _ = io.WriteString(p.Stdin, "go\n") },
			func(p *harness.Process) { p.Signal(syscall.SIGKILL) },
		} {
			p := e.Start(run("--stdin", "all", "sh", "-c", script)...)
			all := pids(t, p, 4)
			end(p)
			p.Wait()
			await(t, "every process to go", all, gone)
		}
	})
}

func TestNohupIsHeeded(t *testing.T) {
	p := harness.New(t).Start("nohup", "prterun", "-n", "1", "sh", "-c", "echo pid $$; read line")
	pids(t, p, 1)
	p.Signal(syscall.SIGHUP)
	_, _ = io.WriteString(p.Stdin, "go\n")
	p.Wait().OK()
}

func TestRanksInheritNoIgnoredOrBlockedSignal(t *testing.T) {
	e := harness.New(t)
	assert.Equal(t, e.Run("grep", "^Sig[IB]", "/proc/self/status").OK().Stdout,
		e.Run("prterun", "-n", "1", "grep", "^Sig[IB]", "/proc/self/status").OK().Stdout)
}

func TestPrteEnds(t *testing.T) {
	e := harness.New(t)
	p := e.Start("prte", "--launcher", "local", "-H", "a", "--report-uri", "-", "--report-pid", "dvm")
	p.AwaitLine("DVM ready")
	e.Run("pterm", "--dvm-uri", strings.Fields(p.Stdout())[0]).OK()
	assert.Regexp(t, `^prte-\S+\nDVM ready\n$`, p.Wait().OK().Stdout)

	p = e.Start("prte", "--report-pid", "dvm")
	p.AwaitLine("DVM ready")
	job := e.Start("prun", "--pid", "file:dvm", "-n", "1", "sh", "-c", "echo pid $$; exec sleep 1000")
	rank := pids(t, job, 1)
	p.Signal(syscall.SIGTERM)
	p.Wait().Exits(143)
	assert.NotZero(t, job.Wait().Status)
	assert.Zero(t, state(rank[0]))
	assert.NoFileExists(t, e.Path("dvm"))

	e.Run("prte", "--timeout", "0.1").Exits(110, "time limit")

	p = e.Start("prte", "--keepalive", "0")
	p.AwaitLine("DVM ready")
	require.NoError(t, p.Stdin.Close())
	p.Wait().Exits(129)
}

func TestPrunWaitsForADVMThatIsComing(t *testing.T) {
	e := harness.New(t)
	job := e.Start("prun", "--pid", "file:dvm", "--wait-to-connect", "50", "-n", "1", "echo", "hi")
	e.Start("prte", "--report-pid", "dvm")
	assert.Equal(t, "hi\n", job.Wait().OK().Stdout)
}
