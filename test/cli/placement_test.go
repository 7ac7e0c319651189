package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

type placedRank struct {
	Rank, App int
	Node      string
	CPUs      *string
}

// TestRecordedPlacements types into prterun the command lines whose placement
// was recorded from PRRTE.
func TestRecordedPlacements(t *testing.T) { replayPlacements(t, "cases.jsonl") }

// TestOpenMPI4sPlacements does so with those that were recorded from Open MPI 4.
func TestOpenMPI4sPlacements(t *testing.T) {
	replayPlacements(t, "ompi4.jsonl", "--personality", "ompi4")
}

func replayPlacements(t *testing.T, file string, options ...string) {
	dir := filepath.Join(harness.Root(t), "internal", "resource", "place", "testdata")
	data, err := os.ReadFile(filepath.Join(dir, file))
	require.NoError(t, err)
	self, err := os.Hostname()
	require.NoError(t, err)
	for line := range bytes.Lines(data) {
		var c struct {
			ID, Topology string
			Files        map[string]string
			Args         []string
			Ranks        []placedRank
			Refused      bool
		}
		require.NoError(t, json.Unmarshal(line, &c))
		t.Run(c.ID, func(t *testing.T) {
			t.Parallel()
			e := harness.New(t)
			for name, text := range c.Files {
				e.Write(name, text)
			}
			out := e.Run(slices.Concat([]string{
				"prterun", "--do-not-launch", "--topology", filepath.Join(dir, c.Topology), "--display", "map", "--json",
			}, options, c.Args)...)
			if c.Refused {
				assert.Contains(t, []int{1, 2}, out.Status, out)
				assert.Empty(t, out.Stdout)
				assert.Regexp(t, "^prterun: ", out.Stderr)
				return
			}
			var got struct{ Ranks []placedRank }
			require.NoError(t, json.Unmarshal([]byte(out.OK().Stdout), &got))
			for i, rank := range got.Ranks {
				if rank.Node == self {
					got.Ranks[i].Node = "localhost"
				}
			}
			assert.Equal(t, c.Ranks, got.Ranks, "%q %q", c.Args, c.Files)
		})
	}
}
