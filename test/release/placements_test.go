package release

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

// placementsRemain checks that each word of a policy, however it is shortened,
// places ranks where it did. A shortened word means the first that it begins, so
// a new word could take it over without any error.
func placementsRemain(t *testing.T, r release) {
	e := harness.New(t)
	harness.Copy(t, filepath.Join(r.tree, r.topology), e.Path("node.xml"))
	const run = "prterun --do-not-launch --topology node.xml --host a:4,b:4 -n 6 --display map --json "
	for _, form := range []string{
		"--map-by '%s'",
		"--map-by 'ppr:4:%s'",
		"--map-by 'package:%s'",
		"--map-by 'slot:%s=2'",
		"--map-by package:span --rank-by '%s'",
		"--bind-to '%s'",
		"--bind-to 'core:%s'",
	} {
		script := func(word string) string { return run + fmt.Sprintf(form, word) + " true" }
		placed := 0
		for _, word := range beginnings(choicesIn(t, r.in(e).Sh(script("?")))) {
			old := r.in(e).Sh(script(word))
			if old.Status != 0 {
				continue
			}
			placed++
			assertKeepsValues(t, script(word), old.Stdout, e.Sh(script(word)).OK().Stdout)
		}
		assert.NotZero(t, placed, "the release refuses every %s", form)
	}
}
