package cpuset

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "0-1,8-9\n": "0-1,8-9", "3,1,2": "1-3", "63-64, 200": "63-64,200", "0-65535": "0-65535",
	} {
		s, err := Parse(text)
		require.NoError(t, err)
		assert.Equal(t, want, s.String())
	}
	for _, text := range []string{"a", "-1", "3-1", "1,,2", "1-", "65536", "+1"} {
		_, err := Parse(text)
		assert.Error(t, err, text)
	}
}

func TestAgreesWithLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cpus := rapid.SliceOf(rapid.IntRange(0, 140))
		as, bs := cpus.Draw(t, "a"), cpus.Draw(t, "b")
		a, b := Of(as...), Of(bs...)
		where := func(keep func(inA, inB bool) bool) (list []int) {
			for c := range 141 {
				if keep(slices.Contains(as, c), slices.Contains(bs, c)) {
					list = append(list, c)
				}
			}
			return list
		}
		both := where(func(a, b bool) bool { return a && b })
		require.Equal(t, Of(both...), a.Intersect(b))
		require.Equal(t, Of(where(func(a, b bool) bool { return a || b })...), a.Union(b))
		require.Equal(t, Of(where(func(a, b bool) bool { return a && !b })...), a.Without(b))
		require.Equal(t, both != nil, a.Intersects(b))
		require.Equal(t, len(both) == b.Count(), a.Contains(b))

		list := where(func(a, _ bool) bool { return a })
		require.Equal(t, list, slices.Collect(a.All()), "a is unchanged")
		if list != nil {
			require.Equal(t, []int{list[0], list[len(list)-1]}, []int{a.First(), a.Last()})
		}
		again, err := Parse(a.String())
		require.NoError(t, err)
		require.Equal(t, a, again)
	})
}

func FuzzParse(f *testing.F) {
	f.Add("0-3,8")
	f.Fuzz(func(t *testing.T, text string) {
		s, _ := Parse(text)
		again, err := Parse(s.String())
		require.NoError(t, err)
		require.Equal(t, s, again)
	})
}
