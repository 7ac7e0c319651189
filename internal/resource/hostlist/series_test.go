package hostlist

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAnyNamesSurviveFolding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfN(rapid.StringMatching(`[n,\[]?[0129]{0,2}(\.a)?`), 1, 20).Draw(t, "hosts")
		back, err := Unfold(Fold(hosts))
		require.NoError(t, err)
		require.Equal(t, hosts, back)
	})
}

func TestNumberedHostsAreOneSeries(t *testing.T) {
	for _, list := range []string{"n[1-1000]", "nid[000009-001000]", "r1n[08-120]-ib0.example.org", "10.0.0.[1-254]"} {
		hosts, err := Expand(list)
		require.NoError(t, err)
		require.Len(t, Fold(hosts), 1, list)
	}
}
