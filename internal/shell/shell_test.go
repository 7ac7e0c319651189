package shell

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/need"
)

var awkward = []string{
	"", "plain", "two words", "it's", `back\slash`, `\`, `\'`, "wow!", "!!", "!$", "$HOME", "`id`", "$(id)",
	"*", "~", "=ls", "a=b", "%self", "{a,b}", "#x", "a;b", "a\tb", `"`, "naïve", "^x", "a|b&c>d",
}

func TestRealShellsReadQuotedWords(t *testing.T) {
	for _, name := range []string{"sh", "bash", "zsh", "tcsh", "fish"} {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command(need.Program(t, name), "-c", `exec printf '[%s]' `+Join(awkward))
			cmd.Env = append(cmd.Environ(), "HOME="+t.TempDir())
			out, err := cmd.Output()
			require.NoError(t, err)
			require.Equal(t, "["+strings.Join(awkward, "][")+"]", string(out))
		})
	}
}

func TestSplit(t *testing.T) {
	for text, want := range map[string][]string{
		" \t\r\n":             nil,
		"-p  2222":            {"-p", "2222"},
		`-o "A b" c'd e'f ''`: {"-o", "A b", "cd ef", ""},
		`a\ b "\$\x\"" '\'`:   {"a b", `$\x"`, `\`},
		"a \\\n b\\\nc":       {"a", "bc"},
		"$HOME * # ;":         {"$HOME", "*", "#", ";"},
	} {
		got, err := Split(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for _, text := range []string{`'a`, `"a`, `a\`, `"a\"`} {
		_, err := Split(text)
		require.Error(t, err, text)
	}
}

func FuzzSplitUndoesJoin(f *testing.F) {
	for _, word := range awkward {
		f.Add(word, "a\nb")
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		_, _ = Split(a) // must not panic
		got, err := Split(Join([]string{a, b}))
		require.NoError(t, err)
		require.Equal(t, []string{a, b}, got)
	})
}
