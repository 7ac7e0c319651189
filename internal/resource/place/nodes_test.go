package place

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/topo"
)

// watched counts how often a node is looked at.
type watched struct {
	List
	looks int
}

func (w *watched) At(i int) Node {
	w.looks++
	return w.List[i]
}

// manyApps has a way for each app of a job to be given its host.
var manyApps = map[string]func(app int) hostfile.Entry{
	"named":      func(app int) hostfile.Entry { return hostfile.Entry{Name: fmt.Sprint("n", app)} },
	"relative":   func(app int) hostfile.Entry { return hostfile.Entry{Relative: hostfile.Nth, Index: app} },
	"next empty": func(int) hostfile.Entry { return hostfile.Entry{Relative: hostfile.Empty, Index: 1} },
	"any":        nil,
	"sequence":   nil,
}

// oneRankEach returns a job of that many one-rank apps, and as many nodes of one slot.
func oneRankEach(t testing.TB, way string, count int) (req Request, nodes List) {
	hardware := topo.Flat(2)
	var lines []hostfile.Entry
	for i := range count {
		nodes = append(nodes, Node{Name: fmt.Sprint("n", i), Slots: 1, Topo: hardware})
		lines = append(lines, hostfile.Entry{Name: nodes[i].Name, File: "hosts", Line: i + 1})
		req.Apps = append(req.Apps, App{Procs: 1})
		if host := manyApps[way]; host != nil {
			req.Apps[i].Hosts = []hostfile.Entry{host(i)}
		}
	}
	if way == "sequence" {
		policy, err := ParsePolicy("seq", "", "", "", nil)
		require.NoError(t, err)
		req.Apps[0].Policy, req.Apps[0].Hosts = policy, lines
	}
	return req, nodes
}

func TestTheWorkForManyAppsGrowsNoFasterThanTheyDo(t *testing.T) {
	for way := range manyApps {
		work := func(count int) (looks int, allocations float64) {
			req, list := oneRankEach(t, way, count)
			nodes := &watched{List: list}
			var m *Map
			var err error
			allocations = testing.AllocsPerRun(1, func() { m, err = Among(req, nodes) })
			require.NoError(t, err, way)
			for rank, r := range m.Ranks {
				require.Equal(t, rank, r.Node, way)
			}
			return nodes.looks, allocations
		}
		fewLooks, fewAllocations := work(100)
		looks, allocations := work(1000)
		require.Less(t, looks, 11*fewLooks, way)
		require.Less(t, allocations, 11*fewAllocations, way)
	}
}

func BenchmarkAppContexts(b *testing.B) {
	for _, way := range slices.Sorted(maps.Keys(manyApps)) {
		for _, count := range []int{1000, 10000} {
			b.Run(fmt.Sprint(way, "/", count), func(b *testing.B) {
				req, nodes := oneRankEach(b, way, count)
				for b.Loop() {
					_, err := Among(req, nodes)
					require.NoError(b, err)
				}
			})
		}
	}
}
