package release

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

var parameterEntry = regexp.MustCompile(`(?m)^  \w+`)

// parametersRemain checks the names that --prtemca and users' files give.
func parametersRemain(t *testing.T, r release) {
	parameters := func(e *harness.Env) []string {
		return parameterEntry.FindAllString(e.Run("prterun", "--help=parameters").OK().Stdout, -1)
	}
	e := harness.New(t)
	released := parameters(r.in(e))
	require.NotEmpty(t, released)
	today := parameters(e)
	for _, name := range released {
		assert.Contains(t, today, name)
	}
}
