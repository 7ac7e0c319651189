// Package cli tests what users type and see, through the real commands.
package cli

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/goprte/goprte/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// TestScripts runs testdata/*.txt. Beside testscript's own commands they have:
//
//	exits N COMMAND...   run the command, which must exit with status N
//	sorted LINE...       the last output was these lines, in any order
//
// The commands of prun, pterm and prtectl find the script's own DVM, if it has
// written its pid to the file "dvm".
func TestScripts(t *testing.T) {
	bin := harness.BinDir(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("BIN", bin)
			env.Setenv("PRTE_DVM", "pid:file:"+env.WorkDir+"/dvm")
			env.Defer(func() {
				if _, err := os.Stat(env.WorkDir + "/dvm"); err == nil {
					_ = exec.Command(bin+"/pterm", "--pid", "file:"+env.WorkDir+"/dvm").Run() // The script has failed already.
				}
			})
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "sorted": sorted},
	})
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the status is %d, not %s", status, args[0])
	}
}

func sorted(ts *testscript.TestScript, _ bool, want []string) {
	got := strings.Split(strings.TrimSuffix(ts.ReadFile("stdout"), "\n"), "\n")
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		ts.Fatalf("the lines are %q, not %q", got, want)
	}
}
