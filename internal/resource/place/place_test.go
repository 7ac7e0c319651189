package place

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/topo"
)

// The tests' node has 16 cores without threads: 2 packages, 4 NUMA nodes and 8 L3 caches.
const sixteenCores = "2pkg-4numa-8l3-16core.xml"

var files = map[string]string{
	"abc":      "a slots=2\nb slots=2\nc slots=2\n",
	"bare":     "a\nb\n",
	"not-b":    "a slots=2\nb slots=2\nc slots=2\n^b\nhead slots=0\n",
	"relative": "+n2 slots=1\n+e:1\n",
	"capped":   "a slots=1 max_slots=2\nb slots=1 max_slots=4\n",
	"order":    "b\na\nb\n",
	"ranks":    "rank 1=b slot=1:0\nrank 2=a slot=0:1,1:1\nrank 0=b slot=3\n",
}

// summary shows a map as "node:cpus/devices ..." in rank order, with "-" for unbound.
func summary(m *Map, nodes []Node) string {
	var words []string
	for _, r := range m.Ranks {
		word := nodes[r.Node].Name + ":" + r.CPUs.String()
		if r.CPUs == nil {
			word += "-"
		}
		for _, d := range r.Devices {
			word += "/" + d.OSName
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// outcome returns the summary of placing a command line, or "! " and the error.
func outcome(t *testing.T, line string, topology *topo.Topology, devices ...topo.Device) string {
	req, nodes, err := translate(strings.Fields(line), files, topology)
	for i := range nodes {
		nodes[i].Devices = devices
	}
	var m *Map
	if err == nil {
		m, err = Place(req, nodes)
	}
	if err != nil {
		t.Log(line, "=>", err)
		return "! " + err.Error()
	}
	return summary(m, nodes)
}

func checkOutcomes(t *testing.T, topology *topo.Topology, devices []topo.Device, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		got := outcome(t, c[0], topology, devices...)
		if phrase, refused := strings.CutPrefix(c[1], "! "); refused {
			assert.Contains(t, got, phrase, c[0])
		} else {
			assert.Equal(t, c[1], got, c[0])
		}
	}
}

func TestSelectingHosts(t *testing.T) {
	checkOutcomes(t, loadTopology(t, sixteenCores), nil, [][2]string{
		{"--hostfile not-b", "a:0 a:1 c:0 c:1"},
		{"--hostfile abc --host ^a,^elsewhere", "b:0 b:1 c:0 c:1"},
		{"--hostfile abc --host ^a,^b,^c", "! no node is left"},
		{"--hostfile abc --host C,a:9", "c:0 a:0 a:1"},
		{"--hostfile abc --host b.example.org,b", "b:0 b:1"},
		{"--hostfile abc --host d", "! --host: d is not among the nodes that the job may use (a,b,c)"},
		{"--hostfile abc --host +n1,+n0:1", "b:0 b:1 a:0"},
		{"--hostfile abc --host +n3", "! +n3 is past the end"},
		{"--hostfile abc --host +e,a", "b:0 b:1 c:0 c:1 a:0"},
		{"--hostfile abc -n 1 x : --host +e:1 -n 2 y : --host +e -n 1 z", "a:0 b:0 b:1 c:0"},
		{"--hostfile abc -n 3 x : --host +e:2 -n 1 y", "! +e:2 asks for nodes that are not yet used, and there are 1"},
		{"--hostfile relative --default-hostfile abc", "c:0 a:0 a:1"},
		{"--host localhost --map-by :nolocal", "! NOLOCAL"},
	})
}

func TestDealing(t *testing.T) {
	checkOutcomes(t, loadTopology(t, sixteenCores), nil, [][2]string{
		{"--hostfile abc -n 7", "! not enough slots for 7 ranks: there are 6 slots on a,b,c; give hosts more"},
		{"--hostfile abc -n 3 --oversubscribe", "a:0 a:1 b:0"},
		{"--host a:1,b:2 -n 4 --oversubscribe", "a:- a:- b:0 b:1"},
		{"--hostfile capped -n 6 --oversubscribe", "a:- a:- b:- b:- b:- b:-"},
		{"--hostfile capped -n 7 --oversubscribe", "! max_slots=4"},
		{"--host a:4,b:4,c:4 -n 8 --map-by package:span --rank-by slot",
			"a:0-7 a:8-15 a:0-7 b:0-7 b:8-15 b:0-7 c:0-7 c:8-15"},
		{"--host a:1,b:3,c:2 --map-by node --bind-to core", "a:0 b:0 c:0 b:1 c:1 b:2"},
		{"--host a,b -ppn 2", "a:0 a:1 b:0 b:1"},
		{"--host a,b -ppn 2 -n 7", "a:- a:- b:- b:- a:- a:- b:-"},
		{"--host a:4,b:4 -ppn 2 -n 5 --map-by slot --bind-to core", "a:0 a:1 b:0 b:1 a:2"},
		{"--host a,b -ppn 2 -n 3 --map-by :nooversubscribe", "! not enough slots"},
		{"--host a,b -N 2 --oversubscribe", "a:- a:- b:- b:-"},
		{"--hostfile abc -n 1 x : y", "! program 2 of 2 has no -n"},
		{"--hostfile abc -n 1 x : -n 2 --map-by node --bind-to numa y", "a:0 a:0-3 b:0-3"},
		{"--hostfile abc --map-by seq:file=order -n 1 x : -n 2 y", "b:0 a:0 b:1"},
		{"--map-by rankfile:file=ranks", "b:3 b:8 a:1,9"},
		{"--map-by rankfile:file=ranks -n 4", "! ranks: no line places rank 3"},
		{"--hostfile abc --host b:2 --map-by rankfile:file=ranks", "! ranks:2: a is not among the hosts that --host selects"},
		{"--host a -n 99999999 --oversubscribe", "! at most 4194304 ranks"},
	})
}

func TestBinding(t *testing.T) {
	checkOutcomes(t, loadTopology(t, sixteenCores), nil, [][2]string{
		{"--hostfile bare -n 5 --map-by pe-list=6,2-3:ordered", "a:6 a:2 a:3 b:6 b:2"},
		{"--host a:4 --map-by pe-list=0-4:pe=2", "a:0-1 a:2-3"},
		{"--host a:4 --map-by pe-list=7-8", "a:7-8 a:7-8"},
		{"--host a:4 --map-by pe-list=16", "! the last on a is 15"},
		{"--hostfile bare --map-by slot:pe=6", "a:0-5 a:8-13 b:0-5 b:8-13"},
		{"--host a:3 --map-by slot:pe=6", "! without -n, each of the 3 slots of a gets a rank"},
		{"--hostfile bare -n 3 --map-by slot:pe=8:oversubscribe", "a:0-7 a:8-15 b:0-7"},
		{"--host a:3 -n 3 --map-by slot:pe=8 --bind-to core:overload-allowed", "a:0-7 a:8-15 a:0-7"},
		{"--host a --map-by slot:pe=9", "a:0-8"},
		{"--host a --map-by slot:pe=17", "! a has fewer than PE=17 cores"},
		{"--host a --map-by package:pe=9", "! a package of a has fewer than PE=9 cores"},
		{"--host a:3 --map-by slot --bind-to package:limit=2", "a:0-7 a:0-7 a:8-15"},
		{"--host a:3 -n 3 --map-by slot --bind-to package:limit=1", "! limit=1"},
		{"--host a:2 --bind-to hwthread", "a:0 a:1"},
		{"--host a:2 --map-by hwthread --bind-to core", "a:0 a:1"},
	})
	checkOutcomes(t, loadTopology(t, "2pkg-8core-smt2.xml"), nil, [][2]string{
		{"--host a:2 --map-by :pe=2 --bind-to hwthread", "a:0,8 a:1,9"},
		{"--host a:2 --bind-to hwthread", "a:0 a:8"},
		{"--host a:2 --map-by :corecpus --bind-to hwthread", "! contradicts CORECPUS"},
		{"--host a:2 --map-by hwthread --bind-to core", "! wider than the hwthread"},
	})
	checkOutcomes(t, topo.Flat(2), nil, [][2]string{
		{"--host a:4,b:2 -n 5", "a:- a:- a:- a:- b:0"},
		{"--host a:3 -N 3", "a:- a:- a:-"},
		{"--host a:4,b:2 -n 3 --bind-to core", "a:0 a:1 b:0"},
		{"--host a:4 -n 3 --bind-to core", "! --bind-to core:overload-allowed"},
		{"--host a:2 --bind-to l3cache", "! a has no l3cache"},
		{"--host a:2 --bind-to l3cache:if-supported", "a:- a:-"},
	})
	checkOutcomes(t, nil, nil, [][2]string{
		{"--host a:2", "a:- a:-"},
		{"--host a:2 --bind-to core", "! the hardware of a is not known"},
	})
}

func TestMoreRanksThanCoresWithNoHostsNamed(t *testing.T) {
	nodes := []Node{{Name: "here", Soft: true, Topo: topo.Flat(2)}}
	m, err := Place(request(t, "-n 3"), nodes)
	require.NoError(t, err)
	assert.Equal(t, "here:- here:- here:-", summary(m, nodes))
	assert.Equal(t, []string{"3 ranks outnumber the 2 cores of here, so they run unbound"}, m.Notes)
	assert.Equal(t, []int{0}, m.Oversubscribed)

	m, err = Place(request(t, "-n 3 --oversubscribe"), nodes)
	require.NoError(t, err)
	assert.Empty(t, m.Notes)
	_, err = Place(request(t, "-n 3 --map-by :nooversubscribe"), nodes)
	assert.ErrorIs(t, err, ErrNoRoom)
}

func TestNodesThatDiffer(t *testing.T) {
	smt := loadTopology(t, "2pkg-8core-smt2.xml")
	nodes := []Node{{Name: "a", Topo: topo.Flat(1)}, {Name: "b", Topo: smt.Restrict([]uint64{0b1_0001_0011})}}
	m, err := Place(request(t, ""), nodes)
	require.NoError(t, err)
	assert.Equal(t, "a:0 b:0,8 b:1 b:4", summary(m, nodes))
}

func TestDefaultsOfTheDVM(t *testing.T) {
	defaults, err := ParsePolicy("node:oversubscribe", "", "none", "", nil)
	require.NoError(t, err)
	nodes := []Node{{Name: "a", Slots: 1, Topo: topo.Flat(4)}, {Name: "b", Slots: 1, Topo: topo.Flat(4)}}
	for line, want := range map[string]string{
		"-n 3":                "a:- b:- a:-",
		"-n 3 --map-by slot":  "a:- a:- b:-",
		"-n 2 --map-by :pe=2": "a:0-1 b:0-1",
	} {
		req := request(t, line)
		req.Default = defaults
		m, err := Place(req, nodes)
		require.NoError(t, err)
		assert.Equal(t, want, summary(m, nodes), line)
	}

	policy := func(line string) Policy { return request(t, line).Apps[0].Policy }
	assert.Equal(t, policy("--oversubscribe"), policy("--map-by numa --oversubscribe").ForChildren(Policy{}))
	assert.Equal(t, policy("--map-by numa:inherit"), policy("--map-by numa:inherit").ForChildren(Policy{}))
}

func request(t testing.TB, line string) Request {
	req, _, err := translate(strings.Fields(line+" program"), files, nil)
	require.NoError(t, err)
	return req
}

func cluster(t testing.TB, size, slots int) []Node {
	topology := loadTopology(t, sixteenCores)
	nodes := make([]Node, size)
	for i := range nodes {
		nodes[i] = Node{Name: fmt.Sprint("n", i), Slots: slots, Topo: topology}
	}
	return nodes
}

func TestAllocationsGrowWithNodesNotRanks(t *testing.T) {
	nodes := cluster(t, 1000, 16)
	for line, most := range map[string]float64{
		"-n 1":                          20,
		"-n 1 --host n999":              40,
		"-n 16000":                      3000,
		"-n 16000 --map-by numa:span":   3000,
		"-n 8000 --map-by node:pe=2":    4000,
		"--map-by ppr:8:package":        4000,
		"-n 16000 --map-by slot -ppn 4": 3000,
	} {
		req := request(t, line)
		assert.LessOrEqual(t, testing.AllocsPerRun(1, func() {
			if _, err := Place(req, nodes); err != nil {
				t.Error(err)
			}
		}), most, line)
	}
}

func BenchmarkPlace(b *testing.B) {
	nodes := cluster(b, 62_500, 16)
	for _, line := range []string{"-n 1", "-n 1000000", "-n 1000000 --map-by numa:span --bind-to core"} {
		req := request(b, line)
		b.Run(line, func(b *testing.B) {
			for b.Loop() {
				_, err := Place(req, nodes)
				require.NoError(b, err)
			}
		})
	}
}
