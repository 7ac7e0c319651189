// Package tasks tests runs of many tasks, through the real commands and through
// the Go API.
package tasks

import (
	"encoding/json"
	"fmt"
	"io"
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

func TestMain(m *testing.M) { harness.Main(m) }

// A result is a line of --results, as the manual describes it.
type result struct {
	Line, Exit, Attempts, Version int
	Nodes                         []string
	Seconds                       float64
	Name, Job, Error              string
	Earlier                       []struct {
		Node, Error string
		Exit        int
	} `json:"earlier_attempts"`
}

// parse returns the results in the order of their tasks.
func parse(t *testing.T, text string) (results []result) {
	t.Helper()
	for line := range strings.Lines(text) {
		var r result
		require.NoError(t, json.Unmarshal([]byte(line), &r), line)
		results = append(results, r)
	}
	slices.SortStableFunc(results, func(a, b result) int { return a.Line - b.Line })
	return results
}

// outcomes returns "LINE:EXIT" for each result.
func outcomes(t *testing.T, text string) (list []string) {
	t.Helper()
	for _, r := range parse(t, text) {
		list = append(list, fmt.Sprintf("%d:%d", r.Line, r.Exit))
	}
	return list
}

func eachSucceededOnce(t *testing.T, text string, tasks int) {
	t.Helper()
	results := parse(t, text)
	require.Equal(t, tasks, len(results))
	for i, r := range results {
		require.True(t, r.Line == i+1 && r.Exit == 0, "%+v where line %d was due", r, i+1)
	}
}

// numbered returns n lines, with each line's number in place of every @.
func numbered(n int, line string) string {
	var text strings.Builder
	for i := 1; i <= n; i++ {
		text.WriteString(strings.ReplaceAll(line, "@", strconv.Itoa(i)) + "\n")
	}
	return text.String()
}

func lineCount(path string) int {
	data, _ := os.ReadFile(path)
	return strings.Count(string(data), "\n")
}

// slots begins a prterun that has so many slots on this host.
func slots(n int, args ...string) []string {
	return append([]string{"prterun", "--host", "localhost:" + strconv.Itoa(n)}, args...)
}

// startDVM starts a DVM that the returned Env's commands use.
func startDVM(e *harness.Env, args ...string) (*harness.Env, *harness.Process) {
	p := e.Start(append([]string{"prte", "--report-pid", "dvm"}, args...)...)
	p.AwaitLine("DVM ready")
	return e.With("PRTE_DVM=pid:file:" + e.Path("dvm")), p
}

// untilGo is a shell command that waits for the file "go".
const untilGo = "until test -e go; do sleep 0.02; done"

func TestEachLineIsAJobOfItsOwn(t *testing.T) {
	e, _ := startDVM(harness.New(t), "--launcher", "local", "--host", "a:2,b:2")
	e.Write("tasks", `# A comment, and then a blank line.

echo '$HOME' "two  words" *.c a\ b   # neither expanded nor globbed
--name wide -n 4 -x WHO=own printenv WHO
-H b --output rank printenv WHO : -H b echo second
sh -c 'exit 3'
no-such-program
-n 5 true
`)
	out := e.Run("prun", "-x", "WHO=default", "--tasks", "tasks", "--results", "results").
		Exits(1, "tasks:6: ", "tasks:7: ", "tasks:8: ", "3 tasks succeeded and 3 failed")
	assert.Equal(t, []string{
		"$HOME two  words *.c a b", "[0]<stdout>: default", "[1]<stdout>: second", "own", "own", "own", "own",
	}, out.Sorted())
	assert.Equal(t, []string{"3:0", "4:0", "5:0", "6:3", "7:127", "8:1"}, outcomes(t, e.Read("results")))
	wide := parse(t, e.Read("results"))[1]
	assert.Positive(t, wide.Seconds)
	assert.Equal(t, result{
		Line: 4, Name: "wide", Nodes: []string{"a", "b"}, Attempts: 1, Version: 1, Job: wide.Job, Seconds: wide.Seconds,
	}, wide)
}

func TestAFileIsCheckedWholeFirst(t *testing.T) {
	e := harness.New(t)
	e.Write("tasks", "touch ran\necho it's\n--map-by nothing true\n--hostfiel x true\n")
	e.Run("prterun", "--tasks", "tasks", "--results", "results").
		Exits(2, "tasks:2: ", "tasks:3: ", "tasks:4: ", "no task was run")
	e.Sh("prterun --tasks - <tasks").Exits(2, "stdin:2: ")
	assert.NoFileExists(t, e.Path("ran"))
	assert.NoFileExists(t, e.Path("results"))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	e := harness.New(t)
	const plain = "# first\n\t-n 1\techo a \\\n b\n\necho c"
	var wide strings.Builder
	for _, c := range []byte(strings.ReplaceAll(plain, "\n", "\r\n")) {
		wide.Write([]byte{c, 0})
	}
	for _, text := range []string{
		plain, plain + "\n\n", "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"), strings.ReplaceAll(plain, "\n", "\r"),
		"\xff\xfe" + wide.String(),
	} {
		e.Write("tasks", text)
		out := e.Run(slots(1, "--tasks", "tasks", "--results", "-")...).OK()
		assert.ElementsMatch(t, []string{"a b\n", "c\n"}, slices.Collect(strings.Lines(out.Stderr)), "%q", text)
		assert.Equal(t, []string{"2:0", "5:0"}, outcomes(t, out.Stdout), "%q", text)
	}
}

func TestAPipeIsAnsweredLineByLine(t *testing.T) {
	p := harness.New(t).Start("prterun", "--tasks", "-", "--results", "-")
	for i, line := range []string{"cat", "--bad", "echo noise"} {
		_, err := io.WriteString(p.Stdin, line+"\n")
		require.NoError(t, err)
		p.AwaitLine(fmt.Sprintf(`{"line":%d,`, i+1))
	}
	require.NoError(t, p.Stdin.Close())
	out := p.Wait().Exits(1, "stdin:2: unknown option --bad", "noise")
	assert.Equal(t, []string{"1:0", "2:2", "3:0"}, outcomes(t, out.Stdout))
}

func TestOnlyAFewAreSubmittedAhead(t *testing.T) {
	e, _ := startDVM(harness.New(t), "--host", "localhost:2")
	p := e.Start("sh", "-c", `yes 'sleep 1000' | { exec prun --tasks - --report-pid pid; }`)
	var status struct{ Running, Waiting int }
	p.Await("the queue to fill", func() bool {
		require.NoError(t, json.Unmarshal([]byte(e.Run("prtectl", "status", "--json").OK().Stdout), &status))
		return status.Running+status.Waiting >= 12
	})
	assert.Equal(t, 12, status.Running+status.Waiting)
	e.Sh("kill -INT $(cat pid)").OK()
	p.Wait().Exits(130)
	assert.Contains(t, e.Run("prtectl", "status").OK().Stdout, "0 running, 0 waiting, 12 ended")
}

func TestRetries(t *testing.T) {
	e := harness.New(t)
	e.Write("tasks", "sh -c 'echo >>tries; test $(wc -l <tries) = 3'\nfalse\ntrue\n")
	e.Run("prterun", "--tasks", "tasks", "--retries", "3", "--results", "results").
		Exits(1, "2 tasks succeeded and 1 failed")
	var attempts []int
	for _, r := range parse(t, e.Read("results")) {
		attempts = append(attempts, r.Attempts)
	}
	assert.Equal(t, []int{3, 4, 1}, attempts)
	assert.Equal(t, []string{"1:0", "2:1", "3:0"}, outcomes(t, e.Read("results")))
}

func TestHaltOnError(t *testing.T) {
	e := harness.New(t)
	e.Write("tasks", "sh -c 'touch begun; until test -s results; do sleep 0.02; done'\n"+
		"sh -c 'until test -e begun; do sleep 0.02; done; false'\n"+numbered(20, "touch ran"))
	e.Run(slots(2, "--tasks", "tasks", "--halt-on-error", "--results", "results")...).Exits(1, "20 did not finish")
	assert.Equal(t, []string{"1:0", "2:1"}, outcomes(t, e.Read("results")))
	assert.NoFileExists(t, e.Path("ran"))
}

func TestResumeRepeatsOnlyWhatWasRunning(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		e := harness.New(t)
		e.Write("tasks", numbered(40, "sh -c 'echo @ >>begun; test @ -le 20 || "+untilGo+"'"))
		run := slots(2, "--tasks", "tasks", "--results", "results")
		p := e.Start(run...)
		p.Await("half of the tasks", func() bool {
			return lineCount(e.Path("results")) == 20 && lineCount(e.Path("begun")) == 22
		})
		p.Signal(sig)
		require.NotZero(t, p.Wait().Status)
		e.Write("results", e.Read("results")+`{"line":21,"exit":0,"no`)
		e.Write("go", "")

		e.Run(run...).Exits(2, "--resume")
		e.Run(append(run, "--resume")...).Exits(0, "20 tasks succeeded", "20 had succeeded before")
		eachSucceededOnce(t, e.Read("results"), 40)
		assert.ElementsMatch(t, strings.Fields(numbered(40, "@")+"21 22"), strings.Fields(e.Read("begun")), sig)
	}
}

func TestResumeAfterTheFileWasEdited(t *testing.T) {
	e := harness.New(t)
	resume := func(tasks string) harness.Result {
		e.Write("tasks", tasks)
		return e.Run("prterun", "--tasks", "tasks", "--results", "results", "--resume")
	}
	assert.Equal(t, []string{"one", "twin", "twin"}, resume("echo one\necoh two\necho twin\necho twin\n").Exits(1).
		Sorted())
	assert.Equal(t, "two\n", resume("echo one\necho two\necho twin\necho twin\n").OK().Stdout)
	assert.Empty(t, resume("# moved\necho twin\r\necho   'two' # quoted\n").OK().Stdout)
	assert.Equal(t, []string{"new", "twin"}, resume("echo new\necho twin\necho one\necho twin\necho twin\n").OK().Sorted())
}

func TestAFullDiskStopsTheRun(t *testing.T) {
	e := harness.New(t)
	e.Write("tasks", "true\n"+numbered(50, "sleep 1000"))
	e.Run(slots(2, "--tasks", "tasks", "--results", "/dev/full")...).
		Exits(1, "cannot record the result of line 1", "no space left")

	// A task whose output was lost has not succeeded.
	e.Write("tasks", "echo lost\n")
	e.Sh("prterun --tasks tasks --results results >/dev/full").Exits(1, "cannot write to standard output")
	assert.Empty(t, e.Read("results"))
}

func TestTheEndOfTheDVMStopsTheRun(t *testing.T) {
	e, dvm := startDVM(harness.New(t), "--host", "localhost:1")
	p := e.Start("prun", "--tasks", "-", "--retries", "1000000")
	_, err := io.WriteString(p.Stdin, "sh -c 'echo begun; exec sleep 1000'\n")
	require.NoError(t, err)
	p.AwaitLine("begun")
	e.Run("pterm").OK()
	dvm.Wait().OK()
	p.Wait().Exits(1)
}

func TestEachTaskHasItsOwnFiles(t *testing.T) {
	e := harness.New(t)
	e.Write("tasks", "echo one\n--name second echo two\n")
	assert.Empty(t, e.Run("prterun", "--tasks", "tasks", "--output", "file=logs/%t:pattern:nocopy").OK().Stdout)
	assert.Equal(t, "one\ntwo\n", e.Read("logs/1.out")+e.Read("logs/second.out"))
}

func TestOneGPUTasksRunFourAtATime(t *testing.T) {
	e := harness.New(t)
	e.DescribeGPUs("root", 4)
	// A folder is the lock on a GPU. The first four tasks wait for one another.
	e.Write("task", "#!/bin/sh -e\nmkdir $CUDA_VISIBLE_DEVICES\ntouch used.$CUDA_VISIBLE_DEVICES\n"+
		"until test $(ls used.* | wc -l) = 4; do sleep 0.02; done\nsleep 0.01\nrmdir $CUDA_VISIBLE_DEVICES\n")
	e.Write("tasks", numbered(64, "./task"))
	onGPUs := slots(16, "--prtemca", "sysfs_root", "root", "--map-by", "device=gpu")
	e.Run(append(onGPUs, "--tasks", "tasks", "--results", "results")...).OK()
	eachSucceededOnce(t, e.Read("results"), 64)
}
