package place

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/topo"
)

func TestSpellingsOfAPolicy(t *testing.T) {
	for _, same := range [][2][3]string{
		{{"package:oversubscribe", "node", "core:overload-allowed"}, {"SOCK:Over=yes:", "n", "co:overload"}},
		{{":pe=2:nooversubscribe", "", ""}, {"PE=2:oversubscribe=0", "", ""}},
		{{"ppr:2:node:hwtcpus", "", "none"}, {"ppr:2:n:corecpus=false", "", "no"}},
		{{"device=gpu:interleave=package", "", ""}, {"dev=gpu:interleave:shared=f", "", ""}},
	} {
		want, err := ParsePolicy(same[0][0], same[0][1], same[0][2], "", nil)
		require.NoError(t, err)
		got, err := ParsePolicy(same[1][0], same[1][1], same[1][2], "", nil)
		require.NoError(t, err)
		assert.Equal(t, want, got, same[1])
	}
}

func TestMalformedPolicies(t *testing.T) {
	for _, mapBy := range []string{
		"core=2", "ppr:0:core", "ppr:1:slot", "slot:pe=0", "slot:span=maybe",
		"slot:oversubscribe:nooversubscribe", "core:file=f",
		"core:shared", "core:ordered", "device", "device=gpu:interleave=node", "pe-list=3-1", "pe-list=0-99999", "seq:file=",
	} {
		_, err := ParsePolicy(mapBy, "", "", "", nil)
		assert.ErrorIs(t, err, ErrInvalid, mapBy)
		assert.ErrorContains(t, err, "--map-by "+mapBy+": ")
	}
	for _, bindTo := range []string{"slot", "core=1", "core:limit", "core:sideways"} {
		_, err := ParsePolicy("", "", bindTo, "", nil)
		assert.ErrorContains(t, err, "--bind-to "+bindTo+": ")
	}
}

func TestMapFileName(t *testing.T) {
	for mapBy, want := range map[string]string{
		"core":                               "",
		"SEQ:FILE=Order":                     "Order",
		"rankfile:hwtcpus:file=a=b":          "a=b",
		"rankfile:file=run 12:30/r:oversub:": "run 12:30/r",
	} {
		assert.Equal(t, want, MapFileName(mapBy), mapBy)
	}
}

func placeRankfile(text string, nodes []Node) (*Map, error) {
	p, err := ParsePolicy("rankfile:file=r", "", "", "r", []byte(text))
	if err != nil {
		return nil, err
	}
	return Place(Request{Apps: []App{{Policy: p}}}, nodes)
}

func TestEveryWayOfWritingARankfile(t *testing.T) {
	nodes := cluster(t, 2, 0)
	for _, text := range []string{
		"rank 0=n1 slot=1:0-2\nrank 1=n0 slot=0,4\n",
		"\ufeffRANK\t1 = N0\tSlot = 0, 4 # last\r\n\r\n  rank\u00a00=+n1 slots=1 : 0 - 2",
		"// layout\rrank0=n1 slot=8-9;1:2\rrank 01=me@n0 slot=\"0:0,4\"\r",
	} {
		m, err := placeRankfile(text, nodes)
		require.NoError(t, err, "%q", text)
		assert.Equal(t, "n1:8-10 n0:0,4", summary(m, nodes), "%q", text)
	}
}

func TestRankfileErrorsNameTheLine(t *testing.T) {
	const first = "rank 0=n0 slot=0\n"
	for text, want := range map[string]string{
		"# nothing":                      "r: the rankfile places no rank",
		first + first:                    "r:2: rank 0 is already placed on line 1",
		first + "rank 2=n0 slot=1":       "r:2: rank 2 is placed, but no line places rank 1",
		first + "rank 1=n0":              "r:2: \"rank 1=n0\" is not of the form",
		first + "rank 1=n0 slot=":        "r:2: slot= needs CPUs",
		first + "rank 1=n0 slot=1 2":     `r:2: "1 2" is not an index`,
		first + "rank 1=n0 slot=1,1:2":   "r:2: \"1,1:2\" mixes",
		first + "rank 1=n[0-1] slot=1":   "r:2: \"n[0-1]\" is not the name of one node",
		first + "rank 1=n7 slot=1":       "r:2: n7 is not among the nodes",
		first + "rank 1=n0 slot=2:0":     "r:2: n0 has no package 2",
		first + "rank 1=n0 slot=0:8":     "r:2: package 0 of n0 has no core 8; its last is 7",
		first + "\nrank -1=n0 slot=0:0 ": `r:3: "-1" is not a rank number`,
	} {
		_, err := placeRankfile(text, cluster(t, 2, 0))
		assert.ErrorContains(t, err, want, "%q", text)
	}
}

func FuzzPolicy(f *testing.F) {
	f.Add("rankfile:file=r:hwtcpus", "slot", "core", "rank 0=+n0 slot=0:1,2;*")
	f.Add("seq:file=r:oversubscribe", "", "numa:limit=1", "n0\n+e\n^b")
	f.Add("ppr:2:device=gpu:ndev=2:interleave=numa:pe=2", "span", ":overload", "")
	f.Add("pe-list=0-3:ordered", "node", "l3:if", "")
	nodes := append(cluster(f, 1, 0), Node{Name: "b", Topo: topo.Flat(2), MaxSlots: 3}, Node{Name: "c"})
	nodes[0].Devices = fourGPUs()
	f.Fuzz(func(t *testing.T, mapBy, rankBy, bindTo, file string) {
		p, err := ParsePolicy(mapBy, rankBy, bindTo, "r", []byte(file))
		if err != nil {
			require.ErrorIs(t, err, ErrInvalid)
		} else if m, err := Place(Request{Apps: []App{{Procs: 1, Policy: p}, {Procs: 20}}}, nodes); err == nil {
			require.Len(t, m.Ranks, 21)
		}
	})
}
