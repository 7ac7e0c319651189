package rset

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/goprte/goprte/internal/resource/idset"
)

const sample = `{
  "version": 1,
  "execution": {
    "R_lite": [
      {"rank": "7", "children": {"core": "4-5", "gpu": "2"}},
      {"rank": "[2-3]", "children": {"core": "0-3"}}
    ],
    "nodelist": ["n[08,9]", "big"],
    "nslots": 5,
    "properties": {"fast": "3,7", "+batch": "2-3"},
    "starttime": 10.5,
    "expiration": 20
  },
  "scheduling": {"writer":"mine","note":"a<b","n":1.000}
}
`

func parse(t *testing.T, text string) *R {
	t.Helper()
	r, err := Parse("R", []byte(text))
	require.NoError(t, err)
	return r
}

func TestHostsPairWithSortedRanks(t *testing.T) {
	r := parse(t, sample)
	require.Equal(t, []Node{
		{Rank: 2, Name: "n08", Cores: idset.First(4), Properties: []string{"+batch"}},
		{Rank: 3, Name: "n09", Cores: idset.First(4), Properties: []string{"+batch", "fast"}},
		{Rank: 7, Name: "big", Cores: idset.Of(4, 5), GPUs: idset.Of(2), Properties: []string{"fast"}},
	}, r.Nodes)
	require.Equal(t, `{"version":1,"execution":{"R_lite":[{"rank":"2-3","children":{"core":"0-3"}},`+
		`{"rank":"7","children":{"core":"4-5","gpu":"2"}}],"nodelist":["n[08-09],big"],"nslots":5,`+
		`"properties":{"+batch":"2-3","fast":"3,7"},"starttime":10.5,"expiration":20},`+
		`"scheduling":{"writer":"mine","note":"a<b","n":1.000}}`, string(r.Encode()))
}

func TestWaysOfSaving(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(sample)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{
		"\ufeff" + sample, strings.ReplaceAll(sample, "\n", "\r\n"), string(wide),
		strings.ReplaceAll(sample, "  ", "\u00a0"), "\n\n" + strings.TrimSpace(sample),
		strings.Replace(sample, `"nslots"`, `"later": {"x": []}, "nslots"`, 1),
	} {
		require.Equal(t, parse(t, sample), parse(t, text))
	}
}

func TestSchedulingIsUntouched(t *testing.T) {
	r := parse(t, strings.Replace(sample, "a<b", "a\u00a0b", 1))
	r, err := r.Rerank(nil)
	require.NoError(t, err)
	require.Contains(t, string(r.Encode()), `{"writer":"mine","note":"a`+"\u00a0"+`b","n":1.000}`)
}

func TestErrorsNameThePlace(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"version": 1`, `"version": 2`, "R:2: version: only version 1"},
		{`"version": 1,`, ``, `R:1: the key "version" is missing`},
		{`"7"`, `7`, `R:5: execution.R_lite[0].rank: must be a string such as "0-3", not 7`},
		{`"7"`, `"3"`, "R:6: execution.R_lite[1].rank: rank 3 is also in R_lite[0]"},
		{`"4-5"`, `"5-4"`, "R:5: execution.R_lite[0].children.core: "},
		{`"gpu"`, `"gpus"`, "R:5: execution.R_lite[0].children.gpus: unknown resource"},
		{`"gpu"`, `"core"`, "R:5: execution.R_lite[0].children.core: the key is given twice"},
		{`"properties"`, `"Properties"`, `R:10: execution.Properties: the key is spelled "properties"`},
		{`"scheduling"`, `"properties"`, `R:14: properties: the key belongs inside "execution"`},
		{`"4-5", "gpu": "2"}`, `"4-5"}, "gpu": "2"`, `R_lite[0].gpu: the key belongs inside "children"`},
		{`, "big"`, ``, "R:8: execution.nodelist: names 2 hosts, but R_lite has 3 ranks"},
		{`"big"`, `null`, "R:8: execution.nodelist[1]: must be a string"},
		{`"3,7"`, `"3,8"`, "R:10: execution.properties.fast: rank 8 is not in R_lite"},
		{`"fast"`, `"a|b"`, "not a property's name"},
		{`"nslots": 5`, `"nslots": 0`, "R:9: execution.nslots: must be a whole number above 0"},
		{`: 20`, `: 9`, "R:12: execution.expiration: must be later"},
		{`: 20`, `: 20,`, "R:13: R must be one JSON object"},
		{sample, ``, "R:1: R must be one JSON object"},
		{sample, `null`, "R:1: must be an object"},
		{sample, sample + sample, "R:16: R must be one JSON object"},
	} {
		_, err := Parse("R", []byte(strings.Replace(sample, c.old, c.new, 1)))
		require.ErrorContains(t, err, c.want)
	}
}

func TestRerank(t *testing.T) {
	r, err := parse(t, sample).Rerank([]string{"big", "n08", "n09"})
	require.NoError(t, err)
	require.Equal(t, []Node{
		{Rank: 0, Name: "big", Cores: idset.First(2), GPUs: idset.Of(2), Properties: []string{"fast"}},
		{Rank: 1, Name: "n08", Cores: idset.First(4)},
		{Rank: 2, Name: "n09", Cores: idset.First(4), Properties: []string{"fast"}},
	}, r.Nodes)

	for _, hosts := range [][]string{{"big"}, {"big", "big", "n08"}, {"big", "n08", "other"}} {
		_, err = r.Rerank(hosts)
		require.Error(t, err)
	}
	_, err = parse(t, strings.Replace(sample, `"big"`, `"n08"`, 1)).Rerank(nil)
	require.ErrorContains(t, err, "ranks 2 and 7 are both on n08")
}

func TestVerify(t *testing.T) {
	n := Node{Cores: idset.First(4), GPUs: idset.Of(1)}
	require.NoError(t, n.Verify(4, 2))
	require.NoError(t, n.Verify(64, 8))
	require.EqualError(t, n.Verify(2, 1),
		"resource verification failed: missing core 2-3 (promised 0-3, found 2) and gpu 1 (promised 1, found 1)")
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := rapid.SliceOfN(rapid.IntRange(0, 5), 0, 4)
		var nodes []Node
		for _, rank := range rapid.SliceOfDistinct(rapid.IntRange(0, 30), rapid.ID).Draw(t, "ranks") {
			form := rapid.SampledFrom([]string{"n%d", "n%02d", "%d", "r1n%d-ib"}).Draw(t, "form")
			nodes = append(nodes, Node{
				Rank:       rank,
				Name:       fmt.Sprintf(form, rapid.IntRange(7, 12).Draw(t, "n")),
				Cores:      idset.Of(ids.Draw(t, "cores")...),
				GPUs:       idset.Of(ids.Draw(t, "gpus")...),
				Properties: rapid.SliceOf(rapid.SampledFrom([]string{"a", "+q", "é@gpu"})).Draw(t, "properties"),
			})
		}
		r, err := New(nodes)
		require.NoError(t, err)
		back, err := Parse("R", r.Encode())
		require.NoError(t, err)
		require.Equal(t, r, back)
	})
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := Parse("R", data); err == nil {
			back, err := Parse("R", r.Encode())
			require.NoError(t, err)
			require.Equal(t, r.Nodes, back.Nodes)
		}
	})
}
