package tasks

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

var awkward = []string{"two\nlines", "a\u3000b\u00a0c\u200b", ":", "", "--help", `"$HOME"\`}

func TestJSONLinesKeepEveryCharacter(t *testing.T) {
	e := harness.New(t)
	line, err := json.Marshal(map[string][]string{"command": append([]string{"printf", "<%s>"}, awkward...)})
	require.NoError(t, err)
	e.Write("sub/here", "")
	e.Write("tasks", string(line)+"\necho plain\n"+
		`{"command":["sh","-c","echo $WHO *"],"options":["-n","2"],"env":{"WHO":"me"},"dir":"sub"}`+"\n")
	e.Run(slots(2, "--tasks", "tasks", "--output", "file=%t:pattern")...).OK()
	assert.Equal(t, "<"+strings.Join(awkward, "><")+">", e.Read("1.out"))
	assert.Equal(t, "plain\nme here\nme here\n", e.Read("2.out")+e.Read("3.out"))
}

func TestFaultyJSONIsNamedWithItsLine(t *testing.T) {
	e := harness.New(t)
	e.Write("tasks", `{"comand":["true"]}
{"command":"true"}
{"command":["true"],"priority":"high"}
{"command":["true"],"after":["later"]}
{"command":["true"],"name":"later"
{"command":["true"],"options":["ls"]}
`)
	e.Run("prterun", "--tasks", "tasks").Exits(2, `tasks:1: unknown key "comand"`, `tasks:2: "command" must be a list`,
		`tasks:3: "priority" must be a whole number`, "tasks:4: --after: no earlier task", "tasks:5: ", "tasks:6: ")
}

func TestMarksOfOtherFormatsAreNotTakenForTasks(t *testing.T) {
	e := harness.New(t)
	e.Write("tasks", "```sh\n// made today\n"+`[{"command":["true"]}]`+"\n\x1b[32mtrue\x1b[0m\ntouch ran\n")
	e.Run("prterun", "--tasks", "tasks").Exits(2,
		"tasks:1: this is Markdown", "tasks:2: a comment", "tasks:3: a JSON list", "tasks:4: the line begins with a terminal")
	assert.NoFileExists(t, e.Path("ran"))

	e.Write("tasks", "[ -e tasks ]\necho \\\n// b\n"+`{"command":["true"],"priority":1.0}`)
	assert.Equal(t, []string{"// b"}, e.Run("prterun", "--tasks", "tasks").OK().Lines())
}

func TestTasksThatWaitForOthersLetTheRestPass(t *testing.T) {
	e := harness.New(t)
	e.Write("tasks", "--name gate sh -c '"+untilGo+"'\n"+numbered(100, "--after gate test -e go")+"touch go\n")
	e.Run(slots(2, "--tasks", "tasks", "--results", "results")...).OK()
	eachSucceededOnce(t, e.Read("results"), 102)
}

func TestATaskAfterAFailureIsNotRunUntilThatIsMended(t *testing.T) {
	e := harness.New(t)
	run := []string{"prterun", "--tasks", "tasks", "--results", "results", "--resume"}
	e.Write("tasks", "--name a true\n--name b test -e go\n--name c --after a,b echo c\n--after c echo d\n")
	assert.Empty(t, e.Run(run...).Exits(1).Stdout)
	results := parse(t, e.Read("results"))
	assert.Contains(t, results[2].Error, "it comes after task b of line 2")
	assert.Contains(t, results[3].Error, "it comes after task c of line 3")
	e.Write("go", "")
	assert.Equal(t, "c\nd\n", e.Run(run...).OK().Stdout)
}

func TestPriorityReachesAcrossAFile(t *testing.T) {
	e := harness.New(t)
	e.Write("note", "#!/bin/sh\necho $1 >>order\n")
	e.Write("tasks", "--priority -1 ./note last\n"+numbered(50, "./note @")+"--priority 9 ./note first\n")
	e.Run(slots(1, "--tasks", "tasks")...).OK()
	assert.Equal(t, "first\n"+numbered(50, "@")+"last\n", e.Read("order"))
}

func TestMemory(t *testing.T) {
	e := harness.New(t)
	e.Run("prterun", "-n", "1", "--mem-per-rank", "1M", "true").OK()
	e.Run("prterun", "-n", "1", "--mem-per-rank", "999T", "true").Exits(1, "MiB of memory")
	e.Run("prterun", "-n", "1", "--mem-per-rank", "4", "true").Exits(2, "512M or 4G")
	for _, option := range []string{"--mem", "--memory"} {
		e.Run("prterun", option, "4G", "true").Exits(2, "--mem-per-rank")
	}
}

func TestASickNodeIsDrained(t *testing.T) {
	e, _ := startDVM(harness.New(t), "--launcher", "local", "--host", "sick:1,b:2")
	e.Write("tasks", numbered(30, "sh -c 'test $PRTE_NODE_NAME != sick'"))
	e.Run("prun", "--tasks", "tasks", "--retries", "1", "--results", "results").Exits(0, "node sick is drained")
	eachSucceededOnce(t, e.Read("results"), 30)
	first := parse(t, e.Read("results"))[0].Earlier
	require.Len(t, first, 1)
	assert.Regexp(t, "^sick 1 rank 0 on sick .* status 1$",
		fmt.Sprint(first[0].Node, " ", first[0].Exit, " ", first[0].Error))
}

func TestAKilledTaskIsNotRetried(t *testing.T) {
	e, _ := startDVM(harness.New(t))
	e.Write("tasks", "--name victim sh -c 'echo begun; exec sleep 1000'\n")
	p := e.Start("prun", "--tasks", "tasks", "--retries", "5")
	p.AwaitLine("begun")
	e.Run("prtectl", "kill", "victim").OK()
	assert.Equal(t, "begun\n", p.Wait().Exits(1, "stopped on request").Stdout)
}

func TestRecordsOfOutputNameTheirTask(t *testing.T) {
	e := harness.New(t)
	e.Write("tasks", "--name one echo a\necho b\n")
	lines := e.Run(slots(1, "--tasks", "tasks", "--output", "jsonl")...).OK().Lines()
	assert.Contains(t, lines[0], `"task":"one","line":1,`)
	assert.Contains(t, lines[1], `"task":"2","line":2,`)
}

func TestADetachedCampaignIsAJob(t *testing.T) {
	e, _ := startDVM(harness.New(t), "--launcher", "local", "--host", "a:1")
	e.Write("tasks", "sh -c '"+untilGo+"; echo first'\nfalse\n")
	id := e.Run("prun", "--detach", "--tasks", "tasks", "--results", "results").OK().Lines()[0]
	e.Write("tasks", "") // It has been handed over.
	assert.Contains(t, e.Run("prtectl", "jobs").OK().Stdout, id)
	attached := e.Start("prtectl", "attach", id)
	e.Write("go", "")
	assert.Equal(t, "first\n", attached.Wait().Exits(1, "1 task succeeded and 1 failed").Stdout)
	e.Run("prtectl", "wait", id).Exits(1)
	assert.Equal(t, []string{"1:0", "2:1"}, outcomes(t, e.Read("results")))

	e.Input(numbered(50, "sh -c 'touch begun; exec sleep 1000'")).
		Run("prun", "--detach", "--name", "long", "--tasks", "-").OK()
	e.Sh("until test -e begun; do sleep 0.02; done; prtectl kill long").OK()
	e.Run("prtectl", "wait", "--all").Exits(143)
	assert.Contains(t, e.Run("prtectl", "status").OK().Stdout, "0 running, 0 waiting")
	e.Run("prtectl", "wait", "--all").OK()
}

func TestTheManualsPythonPassesAwkwardArguments(t *testing.T) {
	python := need.Program(t, "python3")
	manual, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "tasks.md"))
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(manual), "```python\n")
	example, _, _ = strings.Cut(example, "```")
	e := harness.New(t).With("PYTHONUTF8=1")
	out := e.Run(append([]string{python, e.Write("example.py", example)}, awkward...)...).OK()
	for i, text := range awkward {
		assert.Equal(t, fmt.Sprintf("write%d exited with 0", i), out.Lines()[i])
		assert.Equal(t, text, e.Read(fmt.Sprint(i, ".txt")))
	}
}

// Tasks that are alike are sent as their differences, which must not blur them.
func TestEachOfManyLikeTasksKeepsItsOwnOptions(t *testing.T) {
	e, _ := startDVM(harness.New(t), "--host", "localhost:1")
	var tasks strings.Builder
	var want []string
	for i := range 120 {
		fmt.Fprintf(&tasks, "--name t%d -x RUN=%d sh -c 'echo %[1]d $RUN'\n", i, i/30%3)
		want = append(want, fmt.Sprint(i, i/30%3))
	}
	e.Write("tasks", tasks.String())
	assert.ElementsMatch(t, want, e.Run("prun", "--tasks", "tasks").OK().Lines())
	assert.Contains(t, e.Run("prtectl", "jobs", "t119").OK().Stdout, "echo 119")
}
