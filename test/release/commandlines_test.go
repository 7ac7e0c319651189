package release

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

// commandLinesDoTheSame runs lines under both builds, for what help cannot show:
// that the parser heeds shortened options, what they do, and the exit statuses.
func commandLinesDoTheSame(t *testing.T, r release) {
	const (
		run   = "prterun --launcher local --host a:2,b:2 "
		where = " --output rank printenv PRTE_NODE_NAME"
	)
	// A tool that is told of no DVM takes any of the user's, and pterm would end it.
	e := harness.New(t).With("PRTE_DVM=ns:absent")
	e.Write("hosts", "a slots=1\nb slots=2\n")
	e.Write("text", "not a program\n")
	e.Write("tasks", "true\nfalse\n")
	for _, c := range []struct {
		line   string
		status int
	}{
		{run + where, 0},
		{run + "-n3" + where, 0},
		{run + "-np=3 --map-b no" + where, 0},
		{run + "-N 1" + where, 0},
		{run + "--mapby ppr:2:node --rank-b no" + where, 0},
		{run + "-c 6 --oversub --bind-to no" + where, 0},
		{run + "-n 6 --map-by sl:over" + where, 0},
		{"prterun --launcher local --hostf hosts" + where, 0},
		{"prterun --launcher local -hosts a,b -n 5 -prepend-r printenv PRTE_NODE_NAME", 0},
		{run + "-n 1 -x WORD=x printenv WORD : -n 2 --wdi / pwd", 0},
		{run + "-n 1 -genv WORD y --merge sh -c 'echo $WORD >&2'", 0},
		{"echo in | " + run + "-n 2 --stdi all -l cat", 0},
		{run + "-n 1 sh -c 'exit 7'", 7},
		{run + "-n 1 sh -c 'kill -KILL $$'", 137},
		{run + "-n 1 ./absent", 127},
		{run + "-n 1 ./text", 126},
		{run + "-n 1 --timeou 0.1 tail -f /dev/null", 110},
		{run + "-n 5 true", 1},
		{run + "--tasks tasks", 1},
		{run + "--no-such-option true", 2},
		{"prun true", 1},
		{"pterm", 1},
		{"prtectl status", 1},
		{"prtectl no-such-verb", 2},
	} {
		old := r.in(e).Sh(c.line).Exits(c.status)
		now := e.Sh(c.line)
		assert.Equal(t, old.Status, now.Status, now.String())
		assert.Equal(t, old.Sorted(), now.Sorted(), now.String())
	}
}
