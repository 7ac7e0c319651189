package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

const (
	sleeper = `sh -c 'echo pid $$; exec sleep 600'`
	unlimit = "prlimit --locks=unlimited --rttime=unlimited "
)

// leave runs a rank that starts a process in the background, and waits for its input.
func leave(t *testing.T, e *harness.Env, tool, background string) (*harness.Process, []int) {
	p := e.Start(tool, "-n", "1", "--grace", "0.1", "sh", "-c", background+" & read -r _; true")
	return p, pids(t, p, 1)
}

func TestNoDisguiseHidesADescendant(t *testing.T) {
	for name, c := range map[string]struct{ program, script string }{
		"tcsh":                {"tcsh", `tcsh -fc 'unlimit; exec sh sleeper'`},
		"ulimit":              {"bash", `bash -c 'ulimit -x unlimited; exec env -i setsid sh sleeper'`},
		"only its group":      {"prlimit", unlimit + "env -i sh sleeper"},
		"only its variable":   {"prlimit", unlimit + "setsid sh sleeper"},
		"another credentials": {"sg", `setsid sg daemon -c 'exec env -i sh sleeper'`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			need.Program(t, c.program)
			if c.program == "sg" {
				need.Root(t)
			}
			e := harness.New(t)
			e.Write("sleeper", "echo pid $$; exec sleep 600")
			d := e.StartDVM("--host", "localhost:2")
			bystander, spared := leave(t, d.Env, "prun", "("+c.script+" &)")
			p, doomed := leave(t, d.Env, "prun", c.script)
			require.NoError(t, p.Stdin.Close())
			p.Wait().OK()
			assert.True(t, gone(state(doomed[0])))
			assert.True(t, running(state(spared[0])))

			d.Prte.Signal(syscall.SIGKILL)
			bystander.Wait()
			await(t, "the keeper to kill it", spared, gone)
		})
	}
}

func TestAnOrphanWithNoTraceIsEndedButNotOneOfTheShells(t *testing.T) {
	need.Program(t, "prlimit")
	e := harness.New(t)
	p, doomed := leave(t, e, "prterun", unlimit+"setsid env -i "+sleeper)
	require.NoError(t, p.Stdin.Close())
	p.Wait().OK()
	assert.True(t, gone(state(doomed[0])))

	out := e.Sh("sleep 600 >/dev/null 2>&1 & echo $!; exec prterun -n 1 true").OK()
	monitor, err := strconv.Atoi(out.Lines()[0])
	require.NoError(t, err)
	assert.True(t, running(state(monitor)))
	require.NoError(t, syscall.Kill(monitor, syscall.SIGKILL))
}

func TestADelegatedCgroupHoldsWhatHasNoOtherTrace(t *testing.T) {
	need.Root(t)
	need.Program(t, "prlimit")
	mounts := []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}
	writable := func(mount string) bool { return unix.Access(mount+"/cgroup.subtree_control", unix.W_OK) == nil }
	i := slices.IndexFunc(mounts, writable)
	if i < 0 {
		t.Skip("no cgroup of version 2 can be made here, as in most containers")
	}
	group, err := os.MkdirTemp(mounts[i], "goprte-test")
	require.NoError(t, err)
	defer harness.Eventually(t, "the cgroup to be empty", func() bool { return os.Remove(group) == nil })
	require.NoError(t, unix.Setxattr(group, "user.delegate", []byte("1"), 0))

	const script = `echo $$ >"$0/cgroup.procs"; exec prterun -n 1 sh -c "$1 & read -r _"`
	p := harness.New(t).Start("sh", "-c", script, group, "("+unlimit+"setsid env -i "+sleeper+" &)")
	doomed := pids(t, p, 1)
	p.Signal(syscall.SIGKILL)
	await(t, "the keeper to kill it", doomed, gone)
}

func TestALimitOnLocksIsLeftAsItIs(t *testing.T) {
	need.Program(t, "bash")
	out := harness.New(t).Run("bash", "-c", `ulimit -x 10000; prterun -n 1 bash -c 'ulimit -x'`)
	assert.Equal(t, "10000\n", out.OK().Stdout)
}

// withArgument lists the live processes that have the text in their command line.
func withArgument(text string) (found []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if args, _ := os.ReadFile(file); strings.Contains(string(args), text) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			found = append(found, pid)
		}
	}
	return found
}

func TestAChainOfForksDoesNotOutrunTheEnd(t *testing.T) {
	e := harness.New(t)
	chain := e.Write("chain", "#!/bin/sh\n"+`f() { if [ $1 = 0 ]; then sleep 600; :; else f $(($1 - 1)) & fi; }; f 20`)
	e.Write("tasks", strings.Repeat(chain+"\n", 400))
	e.Run("prterun", "--host", "localhost:4", "-n", "1", "--grace", "0", "--tasks", "tasks").OK()
	for _, pid := range withArgument(chain) {
		t.Errorf("process %d has survived", pid)
		group, err := syscall.Getpgid(pid)
		if err == nil {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
	}
}

// keeperOf waits for the keeper of a process, other than the one given.
func keeperOf(t *testing.T, parent, not int) (keeper int) {
	harness.Eventually(t, "a keeper", func() bool {
		for _, keeper = range withArgument("keeper") {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", keeper))
			ready := strings.Contains(string(status), fmt.Sprintf("PPid:\t%d\n", parent)) && state(keeper) == 'S'
			if ready && keeper != not {
				return true
			}
		}
		return false
	})
	return keeper
}

func TestTheKeeperIsHardToLose(t *testing.T) {
	p, doomed := leave(t, harness.New(t), "prterun", "setsid "+sleeper)
	first := keeperOf(t, p.Pid, 0)
	assert.NotContains(t, withArgument("prte"), first, "pkill -f prte would match it")
	require.NoError(t, syscall.Kill(first, syscall.SIGKILL))
	second := keeperOf(t, p.Pid, first)

	p.Signal(syscall.SIGSTOP) // It cannot replace this one.
	await(t, "prterun to stop", []int{p.Pid}, stopped)
	require.NoError(t, syscall.Kill(second, syscall.SIGTERM))
	p.Signal(syscall.SIGKILL)
	await(t, "the keeper to kill it", doomed, gone)
}

func TestRanksThatUseUpTheProcessLimitHarmOnlyTheirJob(t *testing.T) {
	need.Root(t)
	const hog = `import os, threading, time
if os.fork(): time.sleep(600)
os.setsid()
try:
    while True: threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
except RuntimeError: print("pid", os.getpid(), flush=True)
time.sleep(600)`
	e := harness.New(t)
	require.NoError(t, exec.Command("chmod", "-R", "a+rwx", filepath.Dir(e.Dir)).Run())
	harness.Copy(t, harness.Bin(t, "prterun"), e.Path("prterun"))
	// A user of its own, since the limit counts all of a user's processes.
	user := strconv.Itoa(1<<30 + os.Getpid())
	as := []string{
		"env", "GOMAXPROCS=64", "HOME=/", "PATH=/usr/bin:/bin", need.Program(t, "prlimit"), "--nproc=100",
		need.Program(t, "setpriv"), "--reuid=" + user, "--regid=" + user, "--clear-groups", "./prterun",
	}
	need.Program(t, "/usr/bin/python3")
	for sig, status := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGKILL: -9} {
		p := e.Start(slices.Concat(as, []string{"-H", "localhost:5", "-n", "1", "python3", "-c", hog, ":", "-n", "4",
			"sh", "-c", "until [ -e go ]; do :; done; i=0; while [ $i -lt 50000 ]; do echo $i; i=$((i+1)); done; echo all"})...)
		doomed := pids(t, p, 1)
		e.Write("go", "")
		p.AwaitLines(4, "all")
		require.NoError(t, os.Remove(e.Path("go")))
		p.Signal(sig)
		p.Wait().Exits(status)
		await(t, "the hog to go", doomed, gone)
	}
}

func TestQuitEndsTheJobWithoutAStackDump(t *testing.T) {
	everyWay(t, func(t *testing.T, e *harness.Env, run way) {
		p := e.Start(run("--grace", "600", "sh", "-c", stubborn)...)
		ranks := pids(t, p, 2)
		p.Signal(syscall.SIGQUIT)
		assert.NotContains(t, p.Wait().Exits(131, "stopped by SIGQUIT").Stderr, "goroutine")
		await(t, "the ranks to go", ranks, gone)
	})
}

func TestRunsInSeparatePidNamespacesDoNotCollide(t *testing.T) {
	need.Root(t)
	e := harness.New(t)
	contained := []string{need.Program(t, "unshare"), "--pid", "--fork", "--mount-proc", "prterun", "-n", "1", "sh", "-c"}
	first := e.Start(append(slices.Clip(contained), "echo up; cat")...)
	first.AwaitLine("up")
	e.Run(append(contained, "true")...).OK()
	require.NoError(t, first.Stdin.Close())
	first.Wait().OK()
}
