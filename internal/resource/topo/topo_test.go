package topo

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/test/need"
)

func TestTenThousandReportsOfThreeLeaveThree(t *testing.T) {
	var store Store
	nodes := make([]*Topology, 10_000)
	report := func(node, cpus int) {
		topology, err := store.Intern(Flat(cpus).Encode())
		require.NoError(t, err)
		store.Release(nodes[node])
		nodes[node] = topology
	}
	for i := range nodes {
		report(i, 1+i%3)
	}
	assert.Equal(t, 3, store.Len())
	assert.Same(t, nodes[0], nodes[9999])
	for i := 2; i < len(nodes); i += 3 {
		report(i, 1)
	}
	assert.Equal(t, 2, store.Len(), "the third is dropped with its last node")
}

func TestLocalityAndDistances(t *testing.T) {
	topology, devices := mustDiscover(t, gpuNode(t).root, nil)
	assert.Equal(t, "SK1:L31:L24-5:L14-5:CR4-5:HT8-10:NM1", topology.Locality(cpuset.Of(1, 9, 3)))
	assert.Empty(t, topology.Locality(nil))

	distances := func(cpus ...int) string {
		var list []string
		for _, d := range topology.Distances(cpuset.Of(cpus...), devices) {
			if d.Device.IsNIC() {
				list = append(list, fmt.Sprintf("%s %d-%d", d.Device.OSName, d.Min, d.Max))
			}
		}
		return strings.Join(list, ", ")
	}
	assert.Equal(t, "eth0 6-6, mlx5_0 13-13, br0 13-13", distances(0, 8))
	assert.Equal(t, "eth0 6-13, mlx5_0 6-13, br0 13-13", distances(0, 1))
}

// Whatever firmware claims, the result is a tree that survives both encodings.
func TestContradictoryObjects(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var d draft
		for l := Package; l <= Core; l++ {
			for id, cpus := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 7), 1, 6), 0, 3).Draw(t, l.String()) {
				if l > NUMA {
					id = 0
				}
				d.objects[l] = append(d.objects[l], Object{CPUs: cpuset.Of(cpus...), ID: id})
			}
		}
		topology, err := d.build(cpuset.Range(0, 6))
		require.NoError(t, err)
		checkTree(t, topology)
		again, _, err := ParseXML("x", topology.XML(nil), "")
		require.NoError(t, err)
		require.Equal(t, topology.Encode(), again.Encode())
	})
}

func checkTree(t require.TestingT, topology *Topology) {
	for i, thread := range topology.Objects(Thread) {
		for l := range levels {
			o := topology.Above(l, i)
			if o == nil {
				require.Contains(t, []Level{L1, L2, L3}, l)
				continue
			}
			require.True(t, o.CPUs.Has(thread.ID) && o.First <= i && i < o.End)
		}
	}
	again, err := Decode(topology.Encode())
	require.NoError(t, err)
	require.Equal(t, topology.Encode(), again.Encode())
}

func TestXMLKeepsDevices(t *testing.T) {
	f := gpuNode(t)
	f.write("sys/class", "net/eth0/operstate", "down")
	topology, devices := mustDiscover(t, f.root, nil)
	again, got, err := ParseXML("x", topology.XML(devices), "n1")
	require.NoError(t, err)
	assert.Equal(t, topology.Encode(), again.Encode())
	devices[3].Interface, devices[6].CPUs = "", topology.CPUs() // the two things that XML says differently
	assert.Equal(t, devices, got)
}

func TestMalformedXMLNamesTheLine(t *testing.T) {
	const open = "<topology>\n<object type=\"Machine\" cpuset=\"0x3\">\n"
	for text, want := range map[string]string{
		"":                                       "t.xml: there is no PU",
		"<html/>":                                "t.xml:1: the root element",
		open:                                     "t.xml:3: malformed XML",
		open + `<object type="PU" cpuset=1>`:     "t.xml:3: malformed XML",
		open + `<object type="PU"/>`:             "t.xml:3: a PU has no cpuset",
		open + `<object type="PU" cpuset="zz"/>`: `t.xml:3: "zz" is not a cpuset`,
		open + `<object type="PU" cpuset="0x3"/>`:                     "t.xml:3: a PU has CPUs",
		open + `<object type="Core" cpuset="0x4"/>`:                   "not within",
		open + `<object type="Package" cpuset="0x3" os_index="one"/>`: "t.xml:3: os_index",
		open + strings.Repeat("<a>", 200):                             "nested more than",
	} {
		_, _, err := ParseXML("t.xml", []byte(text), "")
		assert.ErrorContains(t, err, want, text)
	}
}

// hwloc runs one of its tools, which must not complain.
func hwloc(t *testing.T, tool string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(need.Program(t, tool), args...)
	cmd.Env = append(os.Environ(), "HWLOC_XML_VERBOSE=1")
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	require.Empty(t, stderr.String())
	return strings.TrimSpace(string(out))
}

// agreesWithHwloc has hwloc load a file, and compares the count and the last object of each level.
func agreesWithHwloc(t *testing.T, topology *Topology, file string) {
	t.Helper()
	for l := Package; l < levels; l++ {
		objects := topology.Objects(l)
		if len(objects) == 0 {
			continue
		}
		assert.Equal(t, fmt.Sprint(len(objects)), hwloc(t, "hwloc-calc", "-i", file, "-N", l.hwlocType(), "all"), l)
		mask, err := parseMask(hwloc(t, "hwloc-calc", "-i", file, fmt.Sprintf("%s:%d", l.hwlocType(), len(objects)-1)))
		require.NoError(t, err)
		assert.Equal(t, objects[len(objects)-1].CPUs, mask, l)
	}
}

func TestHwlocAndWeReadEachOther(t *testing.T) {
	files, _ := filepath.Glob(os.Getenv("GOPRTE_TEST_TOPOLOGIES")) // more of hwloc's XML, for whoever has some
	for i, args := range [][]string{
		{"-i", "pack:2 numa:2 l3:2 l2:2 l1d:1 core:1 pu:5"},
		{"-i", "pack:2 l3:1 numa:2 core:2 pu:2"},
		{"-i", "numa:2 pack:2 core:2 pu:1"},
		{"-i", "pack:2 numa:1 l2:2 core:2 pu:2", "--export-xml-flags", "1"}, // hwloc 1's format
	} {
		files = append(files, filepath.Join(t.TempDir(), fmt.Sprint(i, ".xml")))
		hwloc(t, "lstopo-no-graphics", append(args, files[len(files)-1])...)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		topology, devices, err := ParseXML(file, data, "n1")
		require.NoError(t, err)
		agreesWithHwloc(t, topology, file)
		agreesWithHwloc(t, topology, save(t, topology.XML(devices)))
	}

	topology, devices := mustDiscover(t, gpuNode(t).root, cpuset.Of(1, 2, 3, 9))
	file := save(t, topology.XML(devices))
	agreesWithHwloc(t, topology, file)
	assert.Equal(t, "0x0000020a", hwloc(t, "hwloc-calc", "-i", file, "os=mlx5_0"))
}

func save(t *testing.T, xml []byte) string {
	file := filepath.Join(t.TempDir(), "ours.xml")
	require.NoError(t, os.WriteFile(file, xml, 0o600))
	return file
}

func TestThisMachineAgreesWithLstopo(t *testing.T) {
	lstopo := need.Program(t, "lstopo-no-graphics")
	out, err := exec.Command(lstopo, "--restrict", "binding", "--no-io", "--of", "xml", "-").Output()
	require.NoError(t, err)
	theirs, _, err := ParseXML("lstopo", out, "")
	require.NoError(t, err)
	ours, devices := mustDiscover(t, "", Allowed())
	for l := range levels {
		assert.Equal(t, sets(theirs, l), sets(ours, l), l)
	}
	agreesWithHwloc(t, ours, save(t, ours.XML(devices)))
}

func FuzzParseXML(f *testing.F) {
	f.Add(Flat(2).XML([]Device{{OSName: "mlx5_0", Type: OpenFabrics, UUID: "fab://1::2", PCI: "0000:01:00.0"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if topology, devices, err := ParseXML("f", data, ""); err == nil {
			checkTree(t, topology)
			require.NotEmpty(t, topology.Draw(devices))
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(Flat(3).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if topology, err := Decode(data); err == nil {
			checkTree(t, topology)
		}
	})
}

func TestTheLargestNode(t *testing.T) {
	topology, err := Decode(Flat(MaxCPUs + 1).Encode())
	require.NoError(t, err)
	assert.Equal(t, MaxCPUs, topology.Cores())
}
