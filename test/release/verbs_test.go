package release

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

// A verbFlag is one spelling of an option of prtectl, which cannot be shortened.
type verbFlag struct {
	spelling   string
	long       string
	takesValue bool
}

var (
	flagEntry = regexp.MustCompile(`(?m)^  (?:(-\w),|   ) (--[\w-]+)( \S)?`)
	verbEntry = regexp.MustCompile(`(?m)^  ([a-z][\w-]*) +[A-Z]`)
)

func verbsRemain(t *testing.T, r release) {
	e := harness.New(t)
	pending := []string{"prtectl"}
	for i := 0; i < len(pending); i++ {
		verb := pending[i]
		ask := append(strings.Fields(verb), "--help")
		_, released, _ := strings.Cut(r.in(e).Run(ask...).OK().Stdout, "Usage:")
		for _, entry := range verbEntry.FindAllStringSubmatch(released, -1) {
			pending = append(pending, verb+" "+entry[1])
		}
		require.NotEmpty(t, flagsIn(released), verb)

		// An unknown verb may get its parent's help, which does not name it so.
		now := e.Run(ask...)
		if !assert.Contains(t, now.Stdout, "\n  "+verb, "the verb is gone:\n%v", now) {
			continue
		}
		for _, flag := range flagsIn(released) {
			assert.True(t, slices.Contains(flagsIn(now.Stdout), flag), "%s no longer offers %+v", verb, flag)
		}
	}
	require.Contains(t, pending, "prtectl jobs", "the release's help is misread")
}

func flagsIn(help string) (flags []verbFlag) {
	for _, entry := range flagEntry.FindAllStringSubmatch(help, -1) {
		for _, spelling := range entry[1:3] {
			if spelling != "" {
				flags = append(flags, verbFlag{spelling: spelling, long: entry[2], takesValue: entry[3] != ""})
			}
		}
	}
	return flags
}
