// Package stacks_test looks at real processes with prtectl stacks. The programs are in
// testdata, and are optimized and without debug information unless a test says otherwise.
package stacks_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

func TestMain(m *testing.M) { harness.Main(m) }

// build compiles a file of testdata into ./app.
func build(t *testing.T, e *harness.Env, compiler, source string, flags ...string) {
	t.Helper()
	source = filepath.Join(harness.Root(t), "test", "stacks", "testdata", source)
	e.Run(append([]string{need.Program(t, compiler), "-O2", "-pthread", "-o", "app", source}, flags...)...).OK()
}

// A job is a plain prterun, and the words that come before each command of its user's.
type job struct {
	*harness.Process
	t   *testing.T
	env *harness.Env
	as  []string
}

// start returns once that many ranks have said that they are ready.
func start(t *testing.T, e *harness.Env, as []string, ranks int, args ...string) *job {
	t.Helper()
	p := e.Start(slices.Concat(as, []string{"prterun", "--oversubscribe", "--bind-to", "none"}, args)...)
	p.AwaitLines(ranks, "ready")
	return &job{p, t, e, as}
}

func (j *job) prtectl(args ...string) harness.Result {
	j.t.Helper()
	return j.env.Run(slices.Concat(j.as, []string{"prtectl", "--dvm", "pid:" + strconv.Itoa(j.Pid)}, args)...)
}

func (j *job) stacks(options ...string) []client.Stack {
	j.t.Helper()
	var answer struct{ Stacks []client.Stack }
	out := j.prtectl(append([]string{"stacks", "--json"}, options...)...).OK()
	require.NoError(j.t, json.Unmarshal([]byte(out.Stdout), &answer))
	return answer.Stacks
}

// shows waits until the stacks match, since ranks say that they are ready just before they
// are. Each pattern is for "RANKS: FRAMES (NOTE)", and * in it stands for any text.
func (j *job) shows(options []string, patterns ...string) (stacks []client.Stack) {
	j.t.Helper()
	var got []string
	defer func() {
		if j.t.Failed() {
			j.t.Logf("the stacks were last:\n%s", strings.Join(got, "\n"))
		}
	}()
	j.Await(strings.Join(patterns, " and "), func() bool {
		stacks = j.stacks(options...)
		got = nil
		for _, s := range stacks {
			got = append(got, strings.TrimSuffix(s.Ranks+": "+strings.Join(s.Frames, " ")+" ("+s.Note+")", " ()"))
		}
		return slices.EqualFunc(patterns, got, func(pattern, text string) bool {
			matches, err := filepath.Match(pattern, text)
			require.NoError(j.t, err)
			return matches
		})
	})
	return stacks
}

func (j *job) end() {
	j.t.Helper()
	j.Signal(syscall.SIGTERM)
	j.Wait().Exits(143)
}

// asNobody returns the words that run a command as an ordinary user.
func asNobody(t *testing.T, e *harness.Env) []string {
	need.Root(t)
	require.NoError(t, os.MkdirAll(e.Path("bin"), 0o755))
	for _, name := range []string{"prterun", "prtectl"} {
		harness.Copy(t, harness.Bin(t, name), e.Path("bin/"+name))
	}
	require.NoError(t, os.Chmod(e.Tmp, 0o777))
	return []string{
		need.Program(t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups",
		"env", "HOME=" + e.Tmp, "PATH=" + e.Path("bin") + ":/usr/bin:/bin",
	}
}

func stuck(t *testing.T, flags ...string) *harness.Env {
	e := harness.New(t)
	build(t, e, "cc", "stuck.c", flags...)
	return e
}

// ways returns the arguments for a rank that is stuck in each of those ways.
func ways(names ...string) (args []string) {
	for _, name := range names {
		args = append(args, ":", "-n", "1", "./app", name)
	}
	return args[1:]
}

func TestEachWayOfBeingStuckIsShown(t *testing.T) {
	args := append(ways("spin", "array", "recurse", "handler", "uninterruptible", "stop"), ":", "-n", "1", "true")
	j := start(t, stuck(t), nil, 6, args...)
	j.shows(nil,
		"0: main spin",
		"1: main with_array doze pause",
		"2: main recurse doze pause",
		"3: main *<signal handler called> handler doze pause",
		"4: main uninterruptible syscall (uninterruptible sleep*)",
		"5: main * (stopped by a signal)",
		"6:  (ended)")
	j.shows([]string{"--all-frames"},
		"0: _start * main spin", "1: *", "2: _start * main recurse recurse recurse doze pause",
		"3: *", "4: *", "5: * (stopped by a signal)", "6: *")
	j.end()
}

// Such a thread does not show its frame pointer.
func TestUnoptimizedCodeIsUnwoundWhereItCannotBePaused(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only on amd64 are its frames searched for")
	}
	for _, linking := range [][]string{{}, {"-fno-plt"}, {"-fcf-protection", "-Wl,-z,ibtplt"}} {
		e := harness.New(t)
		build(t, e, "cc", "stuck.c", "-O0", "-shared", "-fPIC", "-Dmain=unused", "-o", "libstuck.so")
		e.Write("main.c", "void uninterruptible(void);\nint main(void) { uninterruptible(); }\n")
		e.Run(append([]string{"cc", "-o", "app", "main.c", "-L.", "-lstuck", "-Wl,-rpath,$ORIGIN"}, linking...)...).OK()
		j := start(t, e, nil, 1, "-n", "1", "sh", "-c", "echo ready; exec ./app")
		j.shows(nil, "0: main uninterruptible syscall (uninterruptible sleep*)")
		j.end()
	}
	j := start(t, stuck(t, "-O0"), nil, 1, ways("uninterruptible")...)
	j.shows(nil, "0: main uninterruptible syscall (uninterruptible sleep*)")
	j.end()
}

func TestThreadsAreShownWhenAskedFor(t *testing.T) {
	j := start(t, stuck(t), nil, 2, "-n", "2", "./app", "threads")
	j.shows(nil, "0-1: main spin")
	j.shows([]string{"--all-threads"}, "0-1: main spin", "0-1: * helper doze pause")
	j.end()
}

func TestLinesComeFromDebugInformation(t *testing.T) {
	e := stuck(t, "-g")
	j := start(t, e, nil, 1, ways("array")...)
	lines := j.shows(nil, "0: main with_array doze pause")[0].Lines
	source, err := os.ReadFile("testdata/stuck.c")
	require.NoError(t, err)
	for i, call := range []string{"with_array(100", "doze();\n\tarray", "pause();"} {
		before, _, _ := strings.Cut(string(source), call)
		assert.Equal(t, "stuck.c:"+strconv.Itoa(1+strings.Count(before, "\n")), lines[i])
	}
	j.end()
}

func TestAStrippedProgramThatHasBeenRemovedIsStillUnwound(t *testing.T) {
	e := stuck(t, "-s")
	j := start(t, e, nil, 2, "-n", "2", "./app", "spin")
	require.NoError(t, os.Remove(e.Path("app")))
	assert.Len(t, j.shows(nil, "0-1: app+0x* app+0x*")[0].Frames, 2)
	j.end()
}

func TestTheProgramIsFoundBehindWrappers(t *testing.T) {
	scripts := []string{
		"./app doze; true", "./app doze | cat", "echo | ./app doze", "sleep 1000 & ./app doze; true",
		`timeout 1000 sh -c "./app doze; true"`, "exec 3>&1; x=$(./app doze >&3; true)",
	}
	var args []string
	for _, script := range scripts {
		args = append(args, ":", "-n", "1", "sh", "-c", script)
	}
	j := start(t, stuck(t), nil, len(scripts), args[1:]...)
	j.shows(nil, "0-5: main doze pause")
	j.end()
}

func TestARankThatMayNotBeTracedIsExplained(t *testing.T) {
	e := stuck(t)
	j := start(t, e, asNobody(t, e), 2, ways("spin", "private")...)
	j.shows(nil, "0: main spin", "1:  (ptrace is forbidden*; state S (sleeping)*)")
	j.end()
}

func TestARankUnderADebuggerIsExplained(t *testing.T) {
	j := start(t, stuck(t), nil, 1, ways("spin")...)
	pid := strings.Fields(j.AwaitLine("ready"))[1]
	need.Root(t)
	gdb := j.env.Start(need.Program(t, "gdb"), "-nx", "-batch", "-p", pid, "-ex", "continue")
	gdb.Await("gdb to attach, which it cannot during a look", func() bool {
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		return strings.Contains(string(status), "TracerPid:\t"+strconv.Itoa(gdb.Pid)+"\n")
	})
	j.shows(nil, "0:  (a debugger is attached; state R (running))")
	gdb.Signal(syscall.SIGKILL)
	gdb.Wait()
	j.shows(nil, "0: main spin")
	j.end()
}

func TestPythonsFramesComeFromPySpy(t *testing.T) {
	e := harness.New(t).With("PATH=" + harness.BinDir(t) + ":" + need.Peer(t, "pyspy") + "/bin:/usr/bin:/bin")
	need.Root(t) // Under Yama py-spy may not read what is not its own child.
	e.Write("train.py", "import time\ndef load():\n    print('ready', flush=True)\n    time.sleep(1000)\nload()\n")
	j := start(t, e, nil, 2, "-n", "2", "python3", "train.py")
	stacks := j.shows(nil, "0-1: <module> load *nanosleep")
	assert.Equal(t, []string{"train.py:5", "train.py:4"}, stacks[0].Lines[:2])
	j.end()
}

func TestStacksArePrintedAtATimeout(t *testing.T) {
	e := stuck(t)
	out := e.Run("prterun", "-n", "1", "--timeout", "0.5", "--get-stack-traces", "./app", "doze").Exits(110)
	assert.Regexp(t, `time limit of 500ms\n(.* 0 on \S+|rank 0 on \S+: not started)`, out.Stderr)
}

func TestAJobIsChosenByItsNameOrItsId(t *testing.T) {
	e := stuck(t)
	d := e.StartDVM("--host", "localhost:2")
	d.Run("prtectl", "stacks").Exits(1, "no job is running")
	id := d.Run("prun", "--detach", "-n", "1", "./app", "doze").OK().Lines()[0]
	d.Run("prun", "--detach", "-n", "1", "--name", "second", "./app", "recurse").OK()
	d.Run("prtectl", "stacks").Exits(2, "2 jobs are running", id)
	harness.Eventually(t, "the stacks of both", func() bool {
		return strings.Contains(d.Run("prtectl", "stacks", "second").OK().Stdout, "└─ recurse") &&
			strings.Contains(e.Run("prtectl", "stacks", id).OK().Stdout, "└─ doze") // The id names the DVM too.
	})
	d.Stop()
}
