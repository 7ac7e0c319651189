package release

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

// resumedTasks has the forms that bear on a task's line and digest: options,
// quotes, an empty word, a continued line and text beyond ASCII.
const resumedTasks = `# a comment
--name first -n 2 echo 'two  words' "" é
sh -c 'test -e input && echo second'

echo third \
  continued
-n 3 echo fourth
`

func resultsResume(t *testing.T, r release) {
	const run = "prterun --launcher local --tasks tasks --results results "
	e := harness.New(t)
	e.Write("tasks", resumedTasks)
	// The second task fails, and the fourth is refused for want of slots.
	r.in(e).Sh(run + "--host a:2").Exits(1)
	stored := e.Read("results")
	require.Equal(t, 4, strings.Count(stored, "\n"), stored)

	e.Write("tasks", "# Each line has moved.\n"+resumedTasks)
	e.Write("input", "")
	resumed := e.Sh(run + "--host a:3 --resume").OK()
	assert.Equal(t, []string{"fourth", "fourth", "fourth", "second"}, resumed.Sorted())
	added, kept := strings.CutPrefix(e.Read("results"), stored)
	require.True(t, kept, "the release's results stay as they were")
	assert.Equal(t, 2, strings.Count(added, "\n"), added)
	assert.Empty(t, e.Sh(run+"--host a:3 --resume").OK().Stdout, "results of both builds count")
}

// resourceSetsOpen forms today's DVM from each kind of R that the release writes.
// The DVM must give back all that the file says.
func resourceSetsOpen(t *testing.T, r release) {
	e := harness.New(t)
	old := startDVM(r.in(e))
	old.Sh("prtectl resources >discovered.json").OK()
	old.Sh("prtectl topology a >a.xml && prtectl resources --from 'n[08-10]=a.xml' login=a.xml >described.json").OK()
	old.Stop()

	for _, c := range []struct {
		file  string
		nodes []string
	}{
		{"discovered.json", []string{"a", "b"}},
		{"described.json", []string{"login", "n08", "n09", "n10"}},
	} {
		d := e.StartDVM("--launcher", "local", "--resources", c.file, "--prtemca", "sysfs_root", e.Path("root"))
		assertKeepsValues(t, c.file, e.Read(c.file), d.Run("prtectl", "resources").OK().Stdout)
		assert.Equal(t, c.nodes, d.Run("prun", "-N", "1", "printenv", "PRTE_NODE_NAME").OK().Sorted())
		d.Stop()
	}
}
