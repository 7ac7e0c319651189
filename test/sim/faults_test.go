package sim

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A fault replaces some text of a file, and must break the invariant that caught names.
type fault struct{ name, file, right, wrong, caught string }

var faults = []fault{
	// The first three were once in PRRTE.
	{
		"a reused base vpid", "state/launch.go",
		"l := m.tree.Plan(", "m.tree.ReserveVpids(0); l := m.tree.Plan(", " was used for ",
	},
	{
		"an empty owner", "state/spawn.go",
		"m.book.JobStarted(j.name,", `m.book.JobStarted("",`, "has an empty owner",
	},
	{
		"launch complete on failure", "state/job.go",
		"Type: api.EventFailedToLaunch", "Type: api.EventLaunchComplete", "launch complete, with ranks started on",
	},
	{
		"no replay after adoption", "internal/node/core/parent.go",
		"d.replay()", "", "was left waiting",
	},
	{
		"no heartbeats", "internal/node/core/heartbeat.go",
		"case !health[l].Busy:", "case health[l].Busy:", "gave up a sound link",
	},
	{
		"a pause that hides a cut", "internal/node/core/heartbeat.go",
		"p.paused && !h.Unanswered", "p.paused", "has not noticed the cut",
	},
	{
		"an orphan that waits for ever", "internal/node/core/parent.go",
		"d.now.Add(timeout)", "d.now.Add(1000 * timeout)", "has a daemon that is not in the DVM",
	},
	{
		"done before the leftovers", "internal/node/life/life.go",
		"{running, lastRankGone, draining}", "{running, lastRankGone, flushing}", "where processes of it run",
	},
	{
		"a fence that does not wait", "internal/rank/store/fence.go",
		"len(op.missing) > 0", "len(op.missing) > 1", "let ranks go when",
	},
	{
		"a fetch that brings nothing", "internal/rank/store/fetch.go",
		"answer.Data = j.exportFrom(w.Rank, m.Neighbours)", "", "did not get",
	},
}

var faultsWithJournal = []fault{
	{
		"an answer before its fact is written", "internal/controller/loop/durable.go",
		"err = d.writer.Append(", "for _, m := range d.held { d.Release(m) }; err = d.writer.Append(", "seed ",
	},
	{
		"an answer before its fact is synced", "internal/controller/journal/writer.go",
		"err := w.folder.Sync(w.name(logFile))", "var err error", "seed ",
	},
	{
		"a daemon that obeys an old epoch", "internal/node/core/parent.go",
		"|| welcome.Epoch < d.epoch", "", "obeys epoch",
	},
}

// The test puts each fault in through the compiler's overlay, and expects the histories
// to find it.
func TestChaosCatchesFaults(t *testing.T) {
	catches(t, "TestChaos$", faults)
	catches(t, "TestChaosWithJournal$", faultsWithJournal)
}

func catches(t *testing.T, test string, faults []fault) {
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			original, err := filepath.Abs(filepath.Join("..", "..", f.file))
			require.NoError(t, err)
			source, err := os.ReadFile(original)
			require.NoError(t, err)
			require.True(t, strings.Contains(string(source), f.right), "%s no longer holds %q", f.file, f.right)

			faulty := filepath.Join(t.TempDir(), "faulty.go")
			overlay := filepath.Join(t.TempDir(), "overlay.json")
			require.NoError(t, os.WriteFile(faulty, []byte(strings.Replace(string(source), f.right, f.wrong, 1)), 0o600))
			require.NoError(t, os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace":{%q:%q}}`, original, faulty), 0o600))
			chaos := exec.Command("go", "test", "-vet=off", "-timeout=2m", "-overlay", overlay, "-run", test, ".")
			out, err := chaos.CombinedOutput()
			require.Error(t, err, "%s", out)
			require.Contains(t, string(out), "replay: ")
			require.Contains(t, string(out), f.caught)
			t.Logf("%.300s", out)
		})
	}
}
