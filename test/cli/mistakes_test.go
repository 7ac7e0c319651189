package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

// A newcomer's likeliest mistakes each get their cause and their remedy, in a
// few lines. test/ssh has those that need a login.
func TestMistakesAreExplained(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	e.Write("app", "#!/bin/sh\n")
	e.Write("dos", "#!/bin/sh\r\n")
	for name, text := range map[string]string{
		"plain.sh": "true\n", "main.c": "\n", "train.py": "\n", "hosts": "a\n", "typo": "a slot=4\n", "count": "a 4\n",
		"redirects": "true > out\n", "launches": "mpirun -n 2 true\n", "tasks": "true\n", "results": "{}\n",
	} {
		e.Write(name, text)
	}
	const local = "prterun --launcher local "
	for _, m := range []struct {
		line          string
		status        int
		cause, remedy string
	}{
		{"prterun", 2, "no program", "-n 2 hostname"},
		{"prterun ./absent", 127, "./absent: program not found", "check the name"},
		{"prterun ./plain.sh", 126, "not executable", "chmod +x"},
		{"prterun ./dos", 127, "interpreter", "CRLF"},
		{"prterun main.c", 126, `"main.c" is taken as the program`, "compile it"},
		{"prterun train.py", 126, `"train.py" is taken as the program`, "put python3 before it"},
		{"prterun 4 ./app", 127, `"4" is taken as the program`, "-n 4"},
		{"prterun ./app -np 4", 0, "is its argument", "options go before the program"},
		{"prterun -n ./app", 2, `-n: "./app" is not`, "whole number"},
		{"prterun 'echo hi'", 127, `"echo hi" is taken as the program`, "drop the quotes"},
		{"prterun A=1 ./app", 127, `"A=1" is taken as the program`, "-x A=1"},
		{"prterun -x A 1 ./app", 127, `"1" is taken as the program`, "-x NAME=VALUE"},
		{"prterun --mca btl ./app", 2, "--mca took ./app as its value", "give it one"},
		{"prterun --oversubcribe ./app", 2, "unknown option", "did you mean --oversubscribe?"},
		{"prterun --wdir /absent/dir ./app", 1, "cannot enter", "check --wdir"},
		{"prterun --map-by sockets ./app", 2, `"sockets" is not one of`, "package"},
		{"prterun --bind-to core -n 9000 ./app", 1, "cannot place 9000 ranks", "--bind-to none"},
		{"prterun --launcher slurm ./app", 2, "only inside a slurm job", "get an allocation"},
		{local + "--host a,b -n 4 ./app", 1, "not enough slots", "--host name:N"},
		{local + "-H n1:1, n2:1 ./app", 127, `"n2:1" is taken as the program`, "commas and no spaces"},
		{local + "-H n1 n2 ./app", 127, `"n2" is taken as the program`, "commas and no spaces"},
		{local + "--host hosts ./app", 0, "taken as a host's name", "--hostfile"},
		{local + "--host ./hosts ./app", 2, "is a file", "--hostfile"},
		{local + "--hostfile a,b ./app", 2, "there is no file a,b", "goes with --host"},
		{local + "--hostfile typo ./app", 2, `typo:1: unknown keyword "slot"`, "slots"},
		{local + "--hostfile count ./app", 2, "count:1:", "write slots=4"},
		{"prte ./app", 2, "prte runs no program", "prun and prterun do"},
		{"prtectl stats", 2, `unknown command "stats"`, "did you mean status or stacks?"},
		{"prterun --tasks redirects", 0, "redirects:1: a task has no shell", "sh -c"},
		{"prterun --launcher local --host a --exec-agent true --tasks launches", 0,
			"launches:1: a task is already launched", "drop mpirun"},
		{"prterun --tasks tasks --results results", 2, "is not empty", "--resume"},
	} {
		t.Run(m.line, func(t *testing.T) {
			out := e.For(t).Sh(m.line).Exits(m.status, m.cause, m.remedy)
			assert.LessOrEqual(t, strings.Count(out.Stderr, "\n"), 3, out.Stderr)
		})
	}
}

func TestWhatOnlyLooksLikeAMistakeIsLeftAlone(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	for _, name := range []string{"7", "my app", "a=b", "run.py", "n2"} {
		e.Write(name, "#!/bin/sh\n")
		assert.Empty(t, e.Run("prterun", "--launcher", "local", "-n", "1", "-H", "n1", name, "-np", "4").OK().Stderr)
	}
}

func TestAnAmountOfMemoryIsNoKind(t *testing.T) {
	e := harness.New(t)
	e.Run("prterun", "--memory", "4G", "true").Exits(2, `"4G" is no kind of memory`)
	out := e.Run("prterun", "-n", "1", "--memory", "mpi,cuda:device", "printenv", "OMPI_MCA_mpi_memory_alloc_kinds")
	assert.Equal(t, "mpi,cuda:device\n", out.OK().Stdout)
}
