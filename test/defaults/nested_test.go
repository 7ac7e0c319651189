package defaults

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

func TestARefusedNestedLaunchSaysWhoseSlotsTheyAre(t *testing.T) {
	e := harness.New(t)
	run := func(line string) harness.Result { return e.Run(strings.Fields(line)...) }
	run("prterun -n 1 prterun -n 3 true").Exits(1, "not enough slots", "the enclosing job prterun-", "--oversubscribe")
	run("prterun -n 1 prterun -n 3 --oversubscribe true").OK()

	const outer = "prterun --host localhost:1 "
	run(outer+"prun -n 1 true").Exits(1, "the enclosing job prterun-", "prterun runs within them")
	run(outer + "prterun -n 1 true").OK()
	run(outer + "prun -n 1 --oversubscribe true").OK()

	assert.NotContains(t, run(outer+"-n 3 true").Exits(1, "not enough slots").Stderr, "enclosing")
}
