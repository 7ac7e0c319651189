package place

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/goprte/goprte/internal/resource/topo"
)

// A dvm keeps the books as the controller does.
type dvm []Node

func newDVM(nodes ...Node) dvm {
	for i := range nodes {
		nodes[i].Load = new(Load)
	}
	return nodes
}

func (d dvm) start(req Request) (*Map, error) {
	m, err := Place(req, d)
	if err != nil {
		return nil, err
	}
	for _, r := range m.Ranks {
		d[r.Node].Used++
		d[r.Node].Load.Add(r)
	}
	return m, nil
}

func (d dvm) end(m *Map) {
	for _, r := range m.Ranks {
		d[r.Node].Used--
		d[r.Node].Load.Remove(r)
	}
}

func (d dvm) expect(t *testing.T, line, want string) *Map {
	t.Helper()
	m, err := d.start(request(t, line))
	require.NoError(t, err, line)
	assert.Equal(t, want, summary(m, d), line)
	return m
}

func (d dvm) queue(t *testing.T, line string) error {
	req := request(t, line)
	req.Exclusive = true
	_, err := d.start(req)
	return err
}

func TestConcurrentJobsKeepApart(t *testing.T) {
	d := newDVM(cluster(t, 1, 0)...)
	first := d.expect(t, "-n 3 --map-by slot", "n0:0-3 n0:0-3 n0:0-3")
	d.expect(t, "-n 2", "n0:4 n0:5")
	d.expect(t, "-n 1 --map-by package", "n0:8-15")
	d.expect(t, "-n 1 --map-by :pe=2", "n0:6-7")
	d.expect(t, "-n 1 --map-by ppr:1:core", "n0:3")
	d.end(first)
	d.expect(t, "-n 2", "n0:0 n0:1")
}

func TestDefaultBindingSharesTheLeastUsedCores(t *testing.T) {
	for _, node := range []Node{{Slots: 8}, {Soft: true}} {
		node.Name = "a"
		node.Topo = topo.Flat(3)
		d := newDVM(node)
		d.expect(t, "-n 2", "a:0 a:1")
		d.expect(t, "-n 2", "a:0 a:2")
		d.expect(t, "-n 1", "a:1")
		d.expect(t, "-n 1", "a:2")
	}
}

func TestBusyIsNotImpossible(t *testing.T) {
	d := newDVM(Node{Name: "a", Topo: topo.Flat(4)}, Node{Name: "b", Topo: topo.Flat(4)})
	d.expect(t, "-n 1 --map-by :pe=4", "a:0-3")
	d.expect(t, "-n 1 --map-by :pe=3", "b:0-2")
	assert.ErrorIs(t, d.queue(t, "-n 1 --map-by :pe=2"), ErrBusy)
	assert.ErrorIs(t, d.queue(t, "-n 1 --map-by :pe=5"), ErrNoRoom)
	assert.ErrorIs(t, d.queue(t, "-N 4"), ErrBusy)
	assert.ErrorIs(t, d.queue(t, "-n 1 --default-hostfile bare --host +e"), ErrBusy)
	assert.ErrorIs(t, d.queue(t, "-n 9"), ErrNoRoom)
	assert.ErrorIs(t, d.queue(t, "-n 1 --map-by core --bind-to package"), ErrInvalid)
	assert.ErrorContains(t, d.queue(t, "-n 7"), "8 slots, 2 of them in use")
	d.expect(t, "-n 1 --map-by :pe=2", "a:0-1")
	d.expect(t, "-n 3 -N 3 --bind-to none", "b:- b:- b:-")

	soft := newDVM(Node{Name: "a", Soft: true, Topo: topo.Flat(2)})
	require.NoError(t, soft.queue(t, "-n 3"), "a job that could never fit the cores runs alone")
	assert.ErrorIs(t, soft.queue(t, "-n 1"), ErrBusy)
}

func TestConcurrentJobsGetDifferentGPUs(t *testing.T) {
	nodes := cluster(t, 2, 0)
	nodes[0].Devices, nodes[1].Devices = fourGPUs()[:2], fourGPUs()[:1]
	d := newDVM(nodes...)
	const one = "-n 1 --map-by device=gpu"
	d.expect(t, one, "n0:0-3/g0")
	second := d.expect(t, one, "n0:4-7/g1")
	d.expect(t, one, "n1:0-3/g0")
	assert.ErrorIs(t, d.queue(t, one), ErrBusy)
	assert.Len(t, d.expect(t, one, "n0:0-3/g0").Notes, 1, "sharing is not silent")
	d.end(second)
	d.expect(t, one, "n0:4-7/g1")
}

// Whatever comes and goes, a job gets its size, within its slots, on CPUs of its
// own node, and is told "busy" only if it would run on the idle DVM.
func TestRandomJobs(t *testing.T) {
	topologies := []*topo.Topology{
		loadTopology(t, sixteenCores), loadTopology(t, "2pkg-4numa-12core-smt2-alt.xml"), topo.Flat(2), nil,
	}
	rapid.Check(t, func(rt *rapid.T) {
		one := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(rt, "word") }
		var d dvm
		for i := range rapid.IntRange(1, 3).Draw(rt, "nodes") {
			d = append(d, Node{
				Name: fmt.Sprint("n", i), Load: new(Load), Topo: rapid.SampledFrom(topologies).Draw(rt, "topology"),
				Slots: rapid.IntRange(0, 20).Draw(rt, "slots"), Devices: fourGPUs()[:rapid.IntRange(0, 4).Draw(rt, "gpus")],
			})
		}
		idle := newDVM(slices.Clone(d)...)
		for range 6 {
			req := request(t, fmt.Sprintf("-n %d --map-by %s%s --rank-by %s --bind-to %s", rapid.IntRange(0, 20).Draw(rt, "n"),
				one(":span=0", "slot", "node", "core", "numa", "package:span", "l3cache", "ppr:2:numa", "ppr:3:node",
					"device=gpu", "device=gpu:shared", "device=g1", "ppr:2:device=gpu", "pe-list=0-1"),
				one("", "", ":pe=2", ":hwtcpus"), one("slot", "node", "fill", "span"),
				one(":report", ":report", "none", "core", "numa", "l2cache:if-supported", "core:overload", "numa:limit=1")))
			req.Exclusive = rapid.Bool().Draw(rt, "exclusive")
			m, err := d.start(req)
			if err != nil {
				_, alone := Place(req, idle)
				require.True(rt, errors.Is(err, ErrInvalid) || errors.Is(err, ErrBusy) == (alone == nil), "%v", err)
				continue
			}
			if n := req.Apps[0].Procs; n > 0 {
				require.Len(rt, m.Ranks, n)
			}
			require.Empty(rt, m.Oversubscribed)
			for _, r := range m.Ranks {
				if r.CPUs != nil {
					require.True(rt, d[r.Node].Topo.CPUs().Contains(r.CPUs) && r.CPUs.Contains(r.Held) && r.Held != nil)
				}
			}
		}
	})
}
