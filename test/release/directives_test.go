package release

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

// directivesRemain checks the words within an option's value, which may be
// shortened too: each that the release accepted is still accepted.
func directivesRemain(t *testing.T, r release) {
	e := harness.New(t)
	for _, list := range []struct{ option, before string }{
		{"--output", ""},
		{"--output", "tag:"},
		{"--display", ""},
		{"--display", "map:"},
		{"--runtime-options", ""},
	} {
		// --version ends the command once the option has been read.
		try := func(e *harness.Env, word string) harness.Result {
			return e.Run("prun", list.option, list.before+word, "--version")
		}
		for _, word := range beginnings(choicesIn(t, try(r.in(e), "?"))) {
			// Some need a value, and 1 is a truth, a count, a time and a name.
			for _, item := range []string{word, word + "=1"} {
				if now := try(e, item); now.Status != 0 && try(r.in(e), item).Status == 0 {
					t.Errorf("the release accepted this:\n%v", now)
				}
			}
		}
	}
}

// choicesIn returns the words that the release offers when it refuses one.
func choicesIn(t *testing.T, refusal harness.Result) []string {
	t.Helper()
	_, choices, found := strings.Cut(strings.TrimSpace(refusal.Stderr), " is not one of ")
	require.True(t, found, refusal.String())
	return strings.Split(choices, ", ")
}
