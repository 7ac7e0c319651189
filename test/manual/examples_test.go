package manual

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/test/harness"
)

// TestExamplesRun runs each block of the kind "console" in a shell and an empty
// folder of its own. "console cluster" runs on the head of a test cluster with
// node1 and node2, and "console slurm" on one with Slurm.
//
//   - A line that begins with "$ " is a command. The lines up to the next are its
//     output, of both streams, in which "..." stands for any text.
//   - A command must succeed, unless the next is "echo $?".
//   - "cat FILE" before any other command makes the file that it shows.
func TestExamplesRun(t *testing.T) {
	found := 0
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			if place, ok := strings.CutPrefix(b.kind, "console"); ok {
				found++
				t.Run(fmt.Sprintf("%s:%d", p.name, b.line), func(t *testing.T) {
					t.Parallel()
					run(t, setting(t, strings.TrimSpace(place)), steps(t, b))
				})
			}
		}
	}
	require.NotZero(t, found)
}

func setting(t *testing.T, place string) *harness.Env {
	switch place {
	case "cluster":
		return harness.NewCluster(t, 2).Env
	case "slurm":
		return harness.NewSlurmCluster(t, 2).Env
	}
	require.Empty(t, place, "the places are cluster and slurm")
	return harness.New(t)
}

// A step is a command and what the page says that it prints.
type step struct{ command, output string }

func steps(t *testing.T, b block) (list []step) {
	for _, line := range b.lines {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			list = append(list, step{command: command})
			continue
		}
		require.NotEmpty(t, list, "the block must begin with a command")
		list[len(list)-1].output += line + "\n"
	}
	return list
}

// prelude ties the tools to the example's own DVM. A page supposes that its
// reader has no other, but here other tests do, and pterm must not end theirs.
const prelude = `exec 2>&1
pidfile=$PWD/.dvm
export PRTE_DVM="pid:file:$pidfile"
prte() { command prte --report-pid "$pidfile" "$@"; }
trap '[ ! -e "$pidfile" ] || pterm >/dev/null 2>&1' EXIT
ended() { printf '\036%d\037' "$1"; return "$1"; }
`

func run(t *testing.T, e *harness.Env, list []step) {
	for len(list) > 0 && strings.HasPrefix(list[0].command, "cat ") {
		e.Write(strings.TrimPrefix(list[0].command, "cat "), list[0].output)
		list = list[1:]
	}
	script := prelude
	for _, s := range list {
		script += s.command + "\nended $?\n"
	}
	results := strings.Split(e.Sh(script).Stdout, "\037")
	require.Len(t, results, len(list)+1, "the shell ended early")
	for i, s := range list {
		output, status, _ := strings.Cut(results[i], "\036")
		if i+1 == len(list) || list[i+1].command != "echo $?" {
			require.Equal(t, "0", status, "$ %s\n%s", s.command, output)
		}
		pattern := "(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(s.output), `\.\.\.`, ".*") + "$"
		if !regexp.MustCompile(pattern).MatchString(output) {
			require.Equal(t, s.output, output, "$ %s", s.command)
		}
	}
}

// The other examples need the reader's own programs and hosts. Their command
// lines must at least be accepted, as far as the first file that is missing.
func TestOtherExamplesParse(t *testing.T) {
	tools := map[string]cmdline.Tool{
		"prterun": cmdline.Prterun, "mpirun": cmdline.Prterun, "mpiexec": cmdline.Prterun,
		"prte": cmdline.Prte, "prun": cmdline.Prun, "pterm": cmdline.Pterm, "prted": cmdline.Prted,
	}
	pages := readPages(t)
	dir := t.TempDir()
	found := 0
	t.Chdir(dir)
	require.NoError(t, os.WriteFile("hosts", []byte("a\nb\n"), 0o644))
	for _, p := range pages {
		for _, b := range slices.DeleteFunc(p.blocks, func(b block) bool { return b.kind != "sh" }) {
			for _, line := range b.lines {
				name, rest, _ := strings.Cut(line, " ")
				tool, ok := tools[name]
				if !ok {
					continue
				}
				found++
				rest, _, _ = strings.Cut(rest, " #")
				args, err := shell.Split(rest)
				require.NoError(t, err, line)
				_, err = cmdline.Parse(cmdline.Invocation{Tool: tool, Name: name, Args: args, Dir: dir})
				assert.True(t, err == nil || errors.Is(err, fs.ErrNotExist), "%s:%d: %s: %v", p.name, b.line, line, err)
			}
		}
	}
	require.NotZero(t, found)
}
