package hostlist

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var dialects = []func(string) ([]string, error){Expand, ExpandSlurm, ExpandFlux}

func TestDialects(t *testing.T) {
	const refused = "!"
	for list, want := range map[string][3]string{
		"":                {"", "", ""},
		"a,n[08-10],a":    {"a n08 n09 n10 a", "a n08 n09 n10 a", "a n08 n09 n10 a"},
		"n[005,4]":        {"n005 n4", "n005 n4", "n005 n004"},
		"[00-2]":          {"00 01 02", "00 01 02", "00 01 02"},
		"foo[1,1,2]":      {"foo1 foo1 foo2", "foo1 foo1 foo2", "foo1 foo1 foo2"},
		"foo[0-1]-eth2":   {"foo0-eth2 foo1-eth2", refused, "foo0-eth2 foo1-eth2"},
		"r[1-2]n[1,3]":    {"r1n1 r1n3 r2n1 r2n3", "r1n1 r1n3 r2n1 r2n3", refused},
		"a b, n[1, 2]\nc": {"a b n1 n2 c", "a b n1 n2 c", refused},
	} {
		for i, expand := range dialects {
			hosts, err := expand(list)
			got := strings.Join(hosts, " ")
			if err != nil {
				got = refused
			}
			assert.Equal(t, want[i], got, "%q in dialect %d", list, i)
		}
	}
}

func TestMalformed(t *testing.T) {
	for list, want := range map[string]string{
		"n[1-2":                       "brackets do not match",
		"n1]":                         "brackets do not match",
		"n[[1]]":                      "not a number",
		"n[]":                         "not a number",
		"n[a-c]":                      "not a number",
		"n[3-1]":                      "backwards",
		"n[0-99999999999]":            "more than",
		"a[1-2000]b[1-2000]":          "more than",
		"n[1-99999999999999999999]":   "not a number",
		strings.Repeat("n", 256):      "longer than",
		strings.Repeat("[1-1]x", 200): "longer than",
	} {
		_, err := Expand(list)
		assert.ErrorContains(t, err, want, list)
	}
}

func TestCompress(t *testing.T) {
	assert.Equal(t, "login,n[08-11,13,13],n9,g[9-10],fe80::1,fe80::2",
		Compress(strings.Fields("login n08 n09 n10 n11 n13 n13 n9 g9 g10 fe80::1 fe80::2")))
}

func TestCompressedListsExpandAlikeInEveryDialect(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfN(rapid.StringMatching(`(n|r1-)[0129]{0,3}(\.x)?|n[0-9]{17,21}`), 1, 30).Draw(t, "hosts")
		for _, expand := range dialects {
			got, err := expand(Compress(hosts))
			require.NoError(t, err)
			require.Equal(t, hosts, got)
		}
	})
}

func FuzzExpand(f *testing.F) {
	f.Add("r[1-2]n[01-03,7].x, b")
	f.Fuzz(func(t *testing.T, list string) {
		hosts, _ := Expand(list)
		again, err := Expand(Compress(hosts))
		require.NoError(t, err)
		require.Equal(t, hosts, again)
	})
}
