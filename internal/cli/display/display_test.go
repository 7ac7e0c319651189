package display

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// Two packages, with two cores and one; sibling threads are three apart.
const smallXML = `<topology><object type="Machine" cpuset="0x3f">
<object type="Package" os_index="0" cpuset="0x1b">
 <object type="Core" cpuset="0x09"><object type="PU" cpuset="0x01"/><object type="PU" cpuset="0x08"/></object>
 <object type="Core" cpuset="0x12"><object type="PU" cpuset="0x02"/><object type="PU" cpuset="0x10"/></object>
</object>
<object type="Package" os_index="7" cpuset="0x24">
 <object type="Core" cpuset="0x24"><object type="PU" cpuset="0x04"/><object type="PU" cpuset="0x20"/></object>
</object></object></topology>`

func sample(t *testing.T) *api.Map {
	topology, _, err := topo.ParseXML("small", []byte(smallXML), "")
	require.NoError(t, err)
	return &api.Map{
		Job: "dvm@1",
		Nodes: []api.MapNode{
			{Name: "n1", Slots: 3},
			{Name: "n2", Slots: 2, MaxSlots: 4, Used: 1},
			{Name: "old", Slots: 1, Topology: 1},
		},
		Topologies: [][]byte{topology.Encode(), topo.Flat(1).Encode()},
		Ranks: []api.MapRank{
			{CPUs: cpuset.Of(1, 2, 4, 5)},
			{Node: 1, CPUs: cpuset.Of(5), Devices: []string{"cuda0", "cuda1"}},
			{App: 1},
		},
	}
}

func show(t *testing.T, m *api.Map, o Options) (stdout, stderr string) {
	var out, errs strings.Builder
	require.NoError(t, Write(&out, &errs, m, o))
	return out.String(), errs.String()
}

func TestText(t *testing.T) {
	stdout, stderr := show(t, sample(t), Options{Allocation: true, Map: true, Bindings: true, CPUs: true})
	assert.Equal(t, `ALLOCATED NODES
  n1: slots=3 max_slots=0 slots_inuse=0
  n2: slots=2 max_slots=4 slots_inuse=1
  old: slots=1 max_slots=0 slots_inuse=0
CPUs of n[1-2]:
  package[0]: cores L0-1, cpus 0-1,3-4
  package[1]: cores L2, cpus 2,5
CPUs of old:
  package[0]: cores L0, cpus 0
JOB MAP of dvm@1
Data for node: n1  Num slots: 3  Max slots: 0  Num procs: 2
  App: 0 Process rank: 0 Bound: package[0][core:L1]package[1][core:L2] cpus 1-2,4-5
  App: 1 Process rank: 2 Bound: N/A
Data for node: n2  Num slots: 2  Max slots: 4  Num procs: 1
  App: 0 Process rank: 1 Bound: package[1][hwt:L5] cpus 5 Devices: cuda0,cuda1
`, stdout)
	assert.Equal(t, `[n1] Rank 0 bound to package[0][core:L1]package[1][core:L2] cpus 1-2,4-5 [../BB][BB]
[n2] Rank 1 bound to package[1][hwt:L5] cpus 5 [../..][.B] Devices: cuda0,cuda1
[n1] Rank 2 is not bound
`, stderr)

	_, stderr = show(t, sample(t), Options{Bindings: true, Physical: true})
	assert.Contains(t, stderr, "Rank 1 bound to package[7][hwt:P5]")

	stdout, _ = show(t, sample(t), Options{Topology: true, Nodes: []string{"old"}})
	assert.Equal(t, "Topology of old:\nMachine + Package 0 + NUMA 0 + Core 0 [0]\n", stdout)
}

func TestBindingsWithoutTopologies(t *testing.T) {
	m := sample(t)
	m.Topologies = nil
	_, stderr := show(t, m, Options{Bindings: true})
	assert.Contains(t, stderr, "[n1] Rank 0 bound to cpus 1-2,4-5\n")
}

func TestJSONIsOneObject(t *testing.T) {
	all := Options{JSON: true, Map: true, Bindings: true, Allocation: true, Topology: true, Nodes: []string{"n2"}}
	stdout, stderr := show(t, sample(t), all)
	assert.Empty(t, stderr)
	assert.JSONEq(t, `{
		"ranks": [{"rank":0,"app":0,"node":"n1","cpus":"1-2,4-5"},
			{"rank":1,"app":0,"node":"n2","cpus":"5","devices":["cuda0","cuda1"]},
			{"rank":2,"app":1,"node":"n1","cpus":null}],
		"nodes": [{"name":"n1","slots":3,"max_slots":0,"used":0},
			{"name":"n2","slots":2,"max_slots":4,"used":1},
			{"name":"old","slots":1,"max_slots":0,"used":0}],
		"topologies": [{"nodes":["n2"],"cpus":"0-5","packages":["0-1,3-4","2,5"],"numa":["0-5"],"cores":["0,3","1,4","2,5"]}]
	}`, stdout)
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestErrors(t *testing.T) {
	err := Write(io.Discard, io.Discard, sample(t), Options{CPUs: true, Nodes: []string{"n9"}})
	assert.ErrorContains(t, err, "n9 is not one of the job's nodes")
	assert.ErrorContains(t, Write(brokenWriter{}, io.Discard, sample(t), Options{Map: true}), "disk full")
	m := sample(t)
	m.Ranks[0].Node = 3
	assert.ErrorContains(t, Write(io.Discard, io.Discard, m, Options{Map: true}), "rank 0 on node 3")
}
