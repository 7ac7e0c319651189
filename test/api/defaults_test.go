package api

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/limits"
	"github.com/goprte/goprte/test/harness"
)

// withoutParameters hides the sources of defaults that only the commands read.
func withoutParameters(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PRTE_") || name == "MPIEXEC_TIMEOUT" {
			t.Setenv(name, "") // for restoring it
			require.NoError(t, os.Unsetenv(name))
		}
	}
}

func parsePrun(t *testing.T, args ...string) *cmdline.Command {
	dir, err := os.Getwd()
	require.NoError(t, err)
	in := cmdline.Invocation{Tool: cmdline.Prun, Name: "prun", Args: args, Env: os.Environ(), Dir: dir}
	in.Limits = limits.AtStart()
	cmd, err := cmdline.Parse(in)
	require.NoError(t, err)
	return cmd
}

func TestTheConstructorsGiveWhatTheCommandLineGives(t *testing.T) {
	for name, variables := range map[string]map[string]string{
		"plain":          nil,
		"a chosen DVM":   {"PRTE_DVM": "pid:1"},
		"in reservation": {"PRTE_DVM": "pid:1", "PRTE_RESERVATION": "mine"},
	} {
		t.Run(name, func(t *testing.T) {
			withoutParameters(t)
			for variable, value := range variables {
				t.Setenv(variable, value)
			}
			spec, err := client.NewSpec("./app", "input")
			require.NoError(t, err)
			assert.Equal(t, parsePrun(t, "--stdin", "none", "./app", "input").Job, *spec)

			task, err := client.NewTask("./app", "input")
			require.NoError(t, err)
			line, _, err := parsePrun(t, "--tasks", "file").Task([]string{"./app", "input"})
			require.NoError(t, err)
			assert.Equal(t, client.Task{Spec: line}, *task)
		})
	}
}

func TestTheConstructorsFailInARemovedFolder(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	require.NoError(t, os.Remove(dir))
	_, err := client.NewSpec("true")
	assert.ErrorContains(t, err, "cannot find the current folder")
	_, err = client.NewTask("true")
	assert.ErrorContains(t, err, "cannot find the current folder")
}

// run runs a job, and returns its lines of output and its refusal or failure.
func run(t *testing.T, c *client.Client, spec client.Spec) ([]string, error) {
	job, err := c.Spawn(t.Context(), &spec)
	if err != nil {
		return nil, err
	}
	var out strings.Builder
	result, err := job.Wait(t.Context(), &out, nil)
	require.NoError(t, err)
	if result.Err != nil {
		return nil, result.Err
	}
	return strings.Fields(out.String()), nil
}

func script(procs int, text string, edits ...client.EnvEdit) []client.App {
	return []client.App{{Command: []string{"sh", "-c", text}, Procs: procs, Env: edits}}
}

func TestZeroValuesDoWhatTheirCommentsSay(t *testing.T) {
	home := t.TempDir()
	dvm := harness.New(t).With("HOME="+home, "WHOSE=daemon").StartDVM("--launcher", "local", "--host", "a:2,b:1")
	defer dvm.Stop()
	t.Setenv("WHOSE", "submitter")
	c, err := client.Dial(t.Context(), "pid:"+strconv.Itoa(dvm.Prte.Pid))
	require.NoError(t, err)
	defer c.Close()

	prepend := client.EnvEdit{Op: client.EnvPrepend, Name: "WHOSE", Value: "the"}
	for claim, test := range map[string]struct {
		spec client.Spec
		want string
	}{
		"Procs and Hosts take every slot": {client.Spec{Apps: script(0, "echo $PRTE_NODE_NAME")}, "a a b"},
		"Dir is the home folder":          {client.Spec{Apps: script(1, "pwd")}, home},
		"Env is the daemon's":             {client.Spec{Apps: script(1, "echo $WHOSE")}, "daemon"},
		"Stdin is at its end":             {client.Spec{Apps: script(1, "wc -c")}, "0"},
		"Output is a pipe":                {client.Spec{Apps: script(1, "test -p /dev/stdout && echo pipe")}, "pipe"},
		"Output keeps stderr apart":       {client.Spec{Apps: script(1, "echo out; echo err >&2")}, "out"},
		"Separator is nothing":            {client.Spec{Apps: script(1, "echo $WHOSE", prepend)}, "thedaemon"},
		"Op sets, and Value is empty": {
			client.Spec{Apps: script(1, "echo [${WHOSE-unset}]", client.EnvEdit{Name: "WHOSE"})}, "[]",
		},
	} {
		got, err := run(t, c, test.spec)
		require.NoError(t, err, claim)
		assert.ElementsMatch(t, strings.Fields(test.want), got, claim)
	}

	for claim, test := range map[string]struct {
		spec client.Spec
		want client.Code
	}{
		"Apps is refused":         {client.Spec{}, client.CodeInvalid},
		"Command is refused":      {client.Spec{Apps: []client.App{{}}}, client.CodeInvalid},
		"Procs is for a lone app": {client.Spec{Apps: append(script(0, "true"), script(1, "true")...)}, client.CodeInvalid},
		"Target is not found":     {client.Spec{Apps: script(1, "true"), Targets: []client.Target{{}}}, client.CodeNotFound},
		"a failure ends the ranks": {
			client.Spec{Apps: script(2, "test $PMIX_RANK = 0 && sleep 1000")}, client.CodeRankFailed,
		},
	} {
		_, err := run(t, c, test.spec)
		if failure, ok := errors.AsType[*client.Error](err); assert.True(t, ok, claim) {
			assert.Equal(t, test.want, failure.Code, "%s: %v", claim, err)
		}
	}

	var ranks int
	bareTask := func(yield func(*client.Task, error) bool) {
		yield(&client.Task{Spec: client.Spec{Apps: script(0, "echo")}}, nil)
	}
	countLines := func(_ *client.Task, update client.Update) error {
		if update.Output != nil {
			ranks++
		}
		return nil
	}
	_, err = c.RunTasks(bareTask, client.TaskOptions{Update: countLines}).Wait()
	require.NoError(t, err)
	assert.Equal(t, 3, ranks, "a Task without Procs fills every slot")
}

func TestAnErrorKeepsItsNode(t *testing.T) {
	sent := (&client.Error{Code: client.CodeNodeLost, Message: "gone", Status: 1}).WithNode("n7")
	assert.Equal(t, "n7", command.Failure(fmt.Errorf("wrapped: %w", sent)).Node)

	data, err := msgpack.Marshal(sent)
	require.NoError(t, err)
	var received client.Error
	require.NoError(t, msgpack.Unmarshal(data, &received))
	assert.Equal(t, *sent, received)
}
