package cmdline

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/shell"
)

// inFolder makes a folder of files the current one.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o700))
	}
}

// try parses a line that begins with the command's name.
func try(line string, env ...string) (*Command, error) {
	words, err := shell.Split(line)
	if err != nil {
		return nil, err
	}
	tool := Prterun // under any of its names
	for _, other := range Tools {
		if other.String() == words[0] {
			tool = other
		}
	}
	return Parse(Invocation{Tool: tool, Name: words[0], Args: words[1:], Env: env, Dir: "/here"})
}

func parse(t *testing.T, line string, env ...string) *Command {
	t.Helper()
	cmd, err := try(line, env...)
	require.NoError(t, err, line)
	return cmd
}

func TestSpellingsOfAnOption(t *testing.T) {
	counts := []string{"-n 4", "--n 4", "-np 4", "--np 4", "--np=4", "-np=4", "-c 4", "-n4", "-np4", "-n 9 -n 4"}
	for _, option := range counts {
		assert.Equal(t, []api.App{{Command: []string{"a"}, Procs: 4}}, parse(t, "prterun "+option+" a").Job.Apps, option)
	}
	for _, option := range []string{"--oversubscribe", "-oversubscribe", "--oversub", "-overs"} {
		assert.Equal(t, ":OVERSUBSCRIBE", parse(t, "prterun "+option+" a").Job.Apps[0].MapBy, option)
	}
}

func TestOptionsEndAtTheProgram(t *testing.T) {
	app := parse(t, "prterun a -n 2 --help '' --").Job.Apps[0]
	assert.Equal(t, []string{"a", "-n", "2", "--help", "", "--"}, app.Command)
	assert.Equal(t, []string{"-odd", "x:y"}, parse(t, "prterun -n 1 -- -odd x:y").Job.Apps[0].Command)
}

func TestLegacyPlacement(t *testing.T) {
	inFolder(t, map[string]string{"r:f": "rank 0=a slot=0\n"})
	for options, want := range map[string]string{
		"-N 2":                                      "ppr:2:node",
		"-npernode 2 -map-by slot":                  "ppr:2:node",
		"--map-by slot:PE=2 -N 2":                   "ppr:2:node:PE=2",
		"--pernode --nolocal":                       "ppr:1:node:NOLOCAL",
		"--npersocket 3":                            "ppr:3:package",
		"--ppr 2:numa:pe=2":                         "ppr:2:numa:pe=2",
		"--bynode --cpus-per-proc 2":                "node:PE=2",
		"--byslot --use-hwthread-cpus":              "slot:HWTCPUS",
		"--bycore --nooversubscribe":                "core:NOOVERSUBSCRIBE",
		"--mca hwloc_base_use_hwthreads_as_cpus 1":  ":HWTCPUS",
		"--cpu-set 0,2-3":                           "pe-list=0,2-3",
		"--map-by :pe=1 --cpus-per-rank 2":          ":PE=2",
		"--oversubscribe --map-by node:oversub":     "node:oversub",
		"-rf r:f":                                   "rankfile:file=r_f",
		"--prtemca mapby node:span,x --map-by core": "core",
		"--mca mapby numa:pe=2 --oversubscribe":     "numa:OVERSUBSCRIBE:pe=2",
		"--mca mapby :oversubscribe --map-by node":  "node:oversubscribe",
		"--mca rmaps_base_oversubscribe 1 -N 1":     "ppr:1:node:OVERSUBSCRIBE",
	} {
		assert.Equal(t, want, parse(t, "prterun "+options+" a").Job.Apps[0].MapBy, options)
	}
	assert.Equal(t, "core", parse(t, "prterun --bind-to-core a").Job.Apps[0].BindTo)
	assert.True(t, parse(t, "prterun --bind-to core:report a").Display.Bindings)
}

func TestARankfileNamesTheNodesWhenNothingElseDoes(t *testing.T) {
	inFolder(t, map[string]string{"rf": "rank 0=a slot=0\nrank 1=b slot=0\nrank 2=a slot=1\n"})
	assert.Equal(t, []api.Hosts{{Lists: []string{"a,b,a"}}}, parse(t, "prterun --map-by rankfile:file=rf x").Form.Hosts)
	cmd := parse(t, "prterun -H a:2,b,c --rankfile rf x")
	assert.Equal(t, []api.Hosts{{Lists: []string{"a:2,b,c"}}}, cmd.Form.Hosts)
}

func TestContexts(t *testing.T) {
	cmd := parse(t, "prterun -x A=1 -env B 2 -H a -n 1 --wdir w one x : "+
		"-genv C=3 -x D=4 --oversubscribe --map-by node -H b -n 2 two : "+
		"-n 3 three")
	a := api.EnvEdit{Name: "A", Value: "1"}
	b := api.EnvEdit{Name: "B", Value: "2"}
	c := api.EnvEdit{Name: "C", Value: "3"}
	d := api.EnvEdit{Name: "D", Value: "4"}
	hostA, hostB := api.Hosts{Lists: []string{"a"}}, api.Hosts{Lists: []string{"b"}}
	assert.Equal(t, []api.App{
		{
			Command: []string{"one", "x"}, Procs: 1, Dir: "/here/w", Hosts: hostA,
			Env: []api.EnvEdit{a, c, b}, MapBy: ":OVERSUBSCRIBE",
		},
		{Command: []string{"two"}, Procs: 2, Hosts: hostB, Env: []api.EnvEdit{a, c, d}, MapBy: "node:OVERSUBSCRIBE"},
		{Command: []string{"three"}, Procs: 3, Env: []api.EnvEdit{a, c}},
	}, cmd.Job.Apps)
	assert.Equal(t, []api.Hosts{hostA, hostB}, cmd.Form.Hosts)
}

func TestAppFile(t *testing.T) {
	inFolder(t, map[string]string{
		"apps":   "\ufeff# two programs\r\n-genv A 1\r\n-n 1 one 'a b' # first\r\n\r\n-n 2 \\\r\n  two#2 :\r\n",
		"broken": "-n 1 one\n-n x two\n",
		"bare":   "-n 1 one\n-n 2\n# end\n",
		"loop":   "--app loop\n",
	})
	apps := parse(t, "prterun --app apps").Job.Apps
	require.Len(t, apps, 2)
	assert.Equal(t, []string{"one", "a b"}, apps[0].Command)
	assert.Equal(t, api.App{Command: []string{"two#2"}, Procs: 2, Env: []api.EnvEdit{{Name: "A", Value: "1"}}}, apps[1])
	for file, want := range map[string]string{
		"broken": `broken:2: -n: "x"`,
		"bare":   "bare:2: no program",
		"loop":   "loop:1: one file",
	} {
		_, err := try("prterun -configfile " + file)
		assert.ErrorContains(t, err, want)
	}
}

func TestEnvironment(t *testing.T) {
	env := []string{"KEEP_A=1", "KEEP_B=x=y", "OTHER=2", "OMPI_MCA_btl=self"}
	const edits = "-x 'KEEP_*' -x GONE -x E= --unset-env 'O*' --prepend-env 'P[;]' v --append-env Q w"
	cmd := parse(t, "prterun "+edits+" a", env...)
	assert.Equal(t, env, cmd.Job.Env)
	assert.Equal(t, []api.EnvEdit{
		{Name: "KEEP_A", Value: "1"}, {Name: "KEEP_B", Value: "x=y"}, {Name: "E"}, {Op: api.EnvUnset, Name: "O*"},
		{Op: api.EnvPrepend, Name: "P", Value: "v", Separator: ";"},
		{Op: api.EnvAppend, Name: "Q", Value: "w", Separator: ":"},
	}, cmd.Job.Apps[0].Env)
	assert.Equal(t, []string{"-x GONE: no such variable is set"}, cmd.Params.Warnings)

	cmd = parse(t, "prterun -genvlist OTHER a", env...)
	assert.Empty(t, cmd.Job.Env)
	passed := []api.EnvEdit{{Name: "OMPI_MCA_btl", Value: "self"}, {Name: "OTHER", Value: "2"}}
	assert.Equal(t, passed, cmd.Job.Apps[0].Env)
}

func TestOutput(t *testing.T) {
	for options, want := range map[string]api.OutputOptions{
		"--output TAG,time":                 {Style: api.Style{Tag: api.TagJob, Timestamp: true}},
		"--output tag-d:raw":                {Style: api.Style{Tag: api.TagDetailed}, Raw: true},
		"--tag-output --output tag=no":      {},
		"-l --merge-stderr-to-stdout":       {Style: api.Style{Tag: api.TagRank}, Merge: true},
		"--output jsonl":                    {Style: api.Style{JSONL: true}},
		"--output dir=/a:b:nocopy":          {Dir: "/a:b", NoCopy: true},
		"--output file=o.%r:pattern:copy=0": {File: "/here/o.%r", Pattern: true, NoCopy: true},
		"--output-filename a,b":             {File: "/here/a,b"},
		"--stream-buffering 1":              {PTY: true},
	} {
		if !want.PTY {
			want.KeepLines = api.KeepMPILines
		}
		assert.Equal(t, want, parse(t, "prterun "+options+" a").Job.Output, options)
	}
}

func TestTimesAndSignals(t *testing.T) {
	assert.Equal(t, 7*time.Second, parse(t, "prterun a", "MPIEXEC_TIMEOUT=7").Job.Timeout)
	assert.Equal(t, 500*time.Millisecond, parse(t, "prterun --timeout .5 a", "MPIEXEC_TIMEOUT=7").Job.Timeout)
	assert.Equal(t, time.Hour+3*time.Second, parse(t, "prterun --rtos timeout=1:00:03,recov a").Job.Timeout)
	assert.Negative(t, parse(t, "prterun --grace 0 a").Job.Grace)
	forwarded := parse(t, "prterun --forward-signals SIGUSR1,winch a").Signals
	assert.Equal(t, []syscall.Signal{syscall.SIGUSR1, syscall.SIGWINCH}, forwarded)
	assert.Empty(t, parse(t, "prterun --forward-signals none a").Signals)
}

func TestAnOptionOutranksItsParameter(t *testing.T) {
	cmd := parse(t, "prte --launcher local --prtemca plm ssh --map-by node --oversubscribe -x A=1", "PRTE_MCA_plm=slurm")
	assert.Equal(t, "local", cmd.Params.Text(params.Launcher))
	assert.Equal(t, "node:OVERSUBSCRIBE", cmd.Params.Text(params.MapBy))
	assert.Equal(t, []api.EnvEdit{{Name: "A", Value: "1"}}, cmd.Form.Env)
	assert.Equal(t, []string{"parameter plm has no effect on a running DVM; give it to prte"},
		parse(t, "prun --mca plm ssh a", "PRTE_MCA_plm_ssh_args=-v").Params.Warnings)
}

func TestMistakes(t *testing.T) {
	inFolder(t, map[string]string{"hosts": "a\nb slots=many\n"})
	for line, want := range map[string]string{
		"prterun":                                    "no program to run",
		"prterun -n 2":                               "no program to run",
		"prterun -n":                                 "-n must be followed by N",
		"prterun -n ./a":                             `-n: "./a" is not a whole number`,
		"prterun -n -1 a":                            `"-1" is not a whole number`,
		"prterun -N 0 a":                             "at least 1",
		"prterun \u2013n 2 a":                        "typographic dash",
		"prterun --hostfiel f a":                     "did you mean --hostfile?",
		"prterun --zzzzzz a":                         "unknown option --zzzzzz; see prterun --help",
		"prterun --rep a":                            "--rep is short for several options",
		"prterun --oversubscribe=1 a":                "takes no value",
		"prterun --xterm 0 a":                        "--xterm is not supported: run xterm",
		"prun --launcher ssh a":                      "--launcher is an option of prterun or prte, not of prun",
		"prterun --dvm search --launcher ssh a":      "--launcher is for forming a DVM",
		"prte hostname":                              "prte runs no program",
		"prterun a :":                                "on either side",
		"prterun : a":                                "on either side",
		"prterun a : -n 2 : b":                       "on either side",
		"prterun ''":                                 "name is empty",
		"prterun --host '' a":                        "--host: the value is empty",
		"prterun --hostfile absent a":                "--hostfile: open absent",
		"prterun --hostfile hosts a":                 "hosts:2",
		"prterun -N 2 --map-by seq a":                "give only one",
		"prterun --map-by slot --map-by numa a":      "given twice",
		"prun --detach --report-bindings a":          "--detach returns",
		"prun --stdin all --tasks f":                 "read no input",
		"prterun --map-by nodule a":                  "nodule",
		"prterun --mca btl=self a b":                 "give the name and the value as two words",
		"prterun --mca rml_base_radix wide a":        `parameter rml_base_radix: "wide"`,
		"prterun --output t a":                       "short for several",
		"prterun --output tag:loud a":                `"loud" is not one of`,
		"prterun --output file=a,dir=b a":            "not to both",
		"prterun --output tag:nocopy a":              "would go nowhere",
		"prterun --forward-signals TERM a":           "cannot be forwarded",
		"prterun --timeout soon a":                   "is not a time",
		"prun --alloc-id a --session-id 1 a":         "give only one",
		"prun --resume a":                            "need --tasks",
		"prun --tasks f --resume":                    "--resume needs",
		"prun --tasks f a":                           "cannot name one too",
		"prterun -iface a --mca prte_if_exclude b x": "exclude each other",
	} {
		_, err := try(line)
		assert.ErrorContains(t, err, want, line)
	}
}

func task(t *testing.T, cmd *Command, line string) (api.Spec, error) {
	t.Helper()
	words, err := shell.Split(line)
	require.NoError(t, err)
	spec, _, err := cmd.Task(words)
	return spec, err
}

func TestTasksStartFromTheCommandLine(t *testing.T) {
	cmd := parse(t, "prun --tasks f -n 2 -H a --map-by node -x A=1 --mca btl self "+
		"--timeout 5 --alloc-id r --output dir=/d")
	plain, err := task(t, cmd, "one")
	require.NoError(t, err)
	own, err := task(t, cmd, "--name x -n 3 -H b -N 3 -x B=2 --mca pml ob1 --session-id 4 --output file=/f two")
	require.NoError(t, err)
	again, err := task(t, cmd, "one")
	require.NoError(t, err)

	btl := api.EnvEdit{Name: "OMPI_MCA_btl", Value: "self"}
	a := api.EnvEdit{Name: "A", Value: "1"}
	assert.Equal(t, api.Spec{
		Dir: "/here", Timeout: 5 * time.Second, Targets: []api.Target{{ID: "r"}},
		Output: api.OutputOptions{Dir: "/d", KeepLines: api.KeepMPILines},
		Apps: []api.App{{Command: []string{"one"}, Procs: 2, Hosts: api.Hosts{Lists: []string{"a"}}, MapBy: "node",
			Env: []api.EnvEdit{btl, a}}},
	}, plain)
	assert.Equal(t, api.Spec{
		Name: "x", Dir: "/here", Timeout: 5 * time.Second, Targets: []api.Target{{Number: 4}},
		Output: api.OutputOptions{File: "/f", KeepLines: api.KeepMPILines},
		Apps: []api.App{{Command: []string{"two"}, Procs: 3, Hosts: api.Hosts{Lists: []string{"b"}}, MapBy: "ppr:3:node",
			Env: []api.EnvEdit{btl, {Name: "OMPI_MCA_pml", Value: "ob1"}, a, {Name: "B", Value: "2"}}}},
	}, own)
	assert.Equal(t, plain, again, "one task must leave no trace in the next")
}

func TestATaskHasOneRankUnlessItSays(t *testing.T) {
	cmd := parse(t, "prterun -H a:4 --tasks f")
	for line, want := range map[string]int{"a": 1, "-n 0 a": 0, "-N 2 a": 0, "-ppn 2 a": 0, "--map-by node a": 1} {
		spec, err := task(t, cmd, line)
		require.NoError(t, err)
		assert.Equal(t, want, spec.Apps[0].Procs, line)
		assert.Empty(t, spec.Apps[0].Hosts)
	}
	for _, line := range []string{
		"--tasks g", "--launcher ssh a", "--help", "--report-bindings a", "--rtos donotlaunch a", "-n 2",
	} {
		_, err := task(t, cmd, line)
		assert.Error(t, err, line)
	}
}

func TestJoiner(t *testing.T) {
	var j Joiner
	var got []Line
	for i, text := range []string{"  # c", `a "#" '#' \# b#c # it's gone \`, `d\`, `#e "f \`, `g"`, `'\'`} {
		line, err := j.Add(i+1, text)
		require.NoError(t, err)
		if len(line.Words) > 0 {
			got = append(got, line)
		}
	}
	assert.Equal(t, []Line{
		{2, []string{"a", "#", "#", "#", "b#c"}},
		{3, []string{"d#e", "f g"}},
		{6, []string{`\`}},
	}, got)
	_, err := j.Add(7, "it's")
	assert.Error(t, err)
	_, _ = j.Add(8, `cut \`)
	line, err := j.End()
	assert.Error(t, err)
	assert.Equal(t, 8, line.Number)
}

func TestHelp(t *testing.T) {
	short := parse(t, "mpirun --help").Print
	all := parse(t, "mpirun -h all").Print
	assert.Contains(t, short, "Usage: mpirun [options] PROGRAM")
	assert.NotContains(t, short, "--rankfile")
	assert.Contains(t, all, "--rankfile")
	assert.NotContains(t, all, "--daemonize")
	for line := range strings.Lines(all + parse(t, "prte --help parameters").Print) {
		assert.LessOrEqual(t, len(line), 82, line)
	}
	assert.Contains(t, parse(t, "prun --help map-by").Print, "ppr:N:OBJECT")
	assert.Regexp(t, `^pterm \(goprte\) \S+\n$`, parse(t, "pterm -V").Print)
}

func FuzzParse(f *testing.F) {
	f.Add("-n 2 --map-by ppr:2:node:PE=2 -x A=b a : --output tag,dir=x:nocopy b")
	f.Add("--rtos timeout=1:2,max-r=3 --display topo=a;b:parse -genv A B --prepend-env 'X[:]' y z")
	f.Fuzz(func(t *testing.T, line string) {
		if strings.ContainsAny(line, "/.") {
			t.Skip("only the package's own folder may be read")
		}
		var j Joiner
		parsed, err := j.Add(1, line)
		if err != nil {
			return
		}
		cmd, err := Parse(Invocation{Tool: Prterun, Name: "prterun", Args: parsed.Words, Dir: "/"})
		if err == nil && cmd.Print == "" && cmd.Tasks.File == "" {
			require.NotEmpty(t, cmd.Job.Apps)
			require.NotEmpty(t, cmd.Job.Apps[0].Command[0])
		}
	})
}

func BenchmarkTask(b *testing.B) {
	cmd, err := try("prun --tasks f")
	require.NoError(b, err)
	words := []string{"-n", "4", "--name", "x", "--map-by", "core", "./app", "input"}
	for b.Loop() {
		_, _, _ = cmd.Task(words)
	}
}
