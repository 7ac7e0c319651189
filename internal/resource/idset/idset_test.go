package idset

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Set{
		"":           nil,
		"[]":         nil,
		"0":          {0},
		"4-4":        {4},
		"2,3,4,9":    {2, 3, 4, 9},
		"[0-2,7-8]":  {0, 1, 2, 7, 8},
		"2147483647": {1<<31 - 1},
	} {
		got, err := Parse(text)
		require.NoError(t, err)
		require.Equal(t, want, got, text)
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"3,1":         "1 follows 3",
		"1-3,3":       "3 follows 3",
		"5-2":         "runs backwards",
		"01":          "leading zero",
		"1, 2":        `" 2" is not a number`,
		"+1":          "not a number",
		"[1":          "not a number",
		"1,":          "missing",
		"-1":          "missing",
		"0-1048576":   "more than 1048576",
		"99999999999": "too large",
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestRoundTripAndAlgebra(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := rapid.SliceOf(rapid.IntRange(0, 40))
		a := Of(ids.Draw(t, "a")...)
		b := Of(ids.Draw(t, "b")...)
		back, err := Parse(a.String())
		require.NoError(t, err)
		require.Equal(t, a, back)

		packed, err := msgpack.Marshal(struct{ S Set }{a})
		require.NoError(t, err)
		var unpacked struct{ S Set }
		require.NoError(t, msgpack.Unmarshal(packed, &unpacked))
		require.Equal(t, a, unpacked.S)

		for id := range 41 {
			require.Equal(t, a.Has(id) || b.Has(id), a.Union(b).Has(id))
			require.Equal(t, a.Has(id) && !b.Has(id), a.Minus(b).Has(id))
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("[0-2,7]")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := Parse(text); err == nil {
			back, err := Parse(s.String())
			require.NoError(t, err)
			require.Equal(t, s, back)
		}
	})
}
