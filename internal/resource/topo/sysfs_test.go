package topo

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/test/need"
)

// A tree is a made-up /sys and /proc.
type tree struct {
	t    testing.TB
	root string
}

// write takes a folder, then pairs of a file's name and its content.
func (f tree) write(dir string, files ...string) {
	for ; len(files) > 0; files = files[2:] {
		path := filepath.Join(f.root, dir, files[0])
		require.NoError(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(f.t, os.WriteFile(path, []byte(files[1]+"\n"), 0o644))
	}
}

func (f tree) link(from, to string) {
	from, to = filepath.Join(f.root, from), filepath.Join(f.root, to)
	require.NoError(f.t, os.MkdirAll(filepath.Dir(from), 0o755))
	require.NoError(f.t, os.MkdirAll(to, 0o755))
	require.NoError(f.t, os.Symlink(to, from))
}

func (f tree) cache(cpu string, index, level int, kind, size, shared string) {
	f.write(fmt.Sprintf("%s/cache/index%d", cpu, index),
		"level", strconv.Itoa(level), "type", kind, "size", size, "shared_cpu_list", shared, "coherency_line_size", "64")
}

func (f tree) function(address, class, vendor, cpus string) string {
	dir := "sys/devices/pci0000:00/0000:00:01.0/" + address
	f.write(dir, "class", class, "vendor", vendor, "local_cpulist", cpus, "numa_node", "-1")
	f.link("sys/bus/pci/devices/"+address, dir)
	return dir
}

func (f tree) device(parent, class, name string, files ...string) {
	dir := parent + "/" + class + "/" + name
	f.link("sys/class/"+class+"/"+name, dir)
	if parent != virtual {
		f.link(dir+"/device", parent)
	}
	f.write(dir, files...)
}

const (
	system  = "sys/devices/system"
	virtual = "sys/devices/virtual"
)

// gpuNode has two packages of four cores with two threads. CPU numbers
// alternate between the packages, and sibling threads are eight apart.
func gpuNode(t testing.TB) tree {
	f := tree{t, t.TempDir()}
	packages := []string{"0,2,4,6,8,10,12,14", "1,3,5,7,9,11,13,15"}
	f.write(system, "cpu/online", "0-15", "node/online", "0-2",
		"node/node0/cpulist", packages[0], "node/node1/cpulist", packages[1], "node/node2/cpulist", "")
	for c := range 16 {
		cpu := fmt.Sprintf("%s/cpu/cpu%d", system, c)
		core := fmt.Sprintf("%d,%d", c%8, c%8+8)
		f.write(cpu+"/topology",
			"thread_siblings_list", core, "core_siblings_list", packages[c%2], "physical_package_id", strconv.Itoa(c%2))
		f.cache(cpu, 0, 1, "Data", "48K", core)
		f.cache(cpu, 1, 1, "Instruction", "32K", core)
		f.cache(cpu, 2, 2, "Unified", "2048K", core)
		f.cache(cpu, 3, 3, "Unified", "32768K", packages[c%2])
	}
	f.device(f.function("0000:03:00.0", "0x030000", "0x1a03", packages[0]), "drm", "card0") // the console
	f.device(f.function("0000:17:00.0", "0x030200", "0x10de", packages[0]), "drm", "renderD128")
	f.function("0000:b1:00.0", "0x030200", "0x10de", packages[1])
	f.write("proc/driver/nvidia/gpus",
		"0000:17:00.0/information", "Model: \t X\nGPU UUID: \t GPU-aaaa\nDevice Minor: \t 0",
		"0000:b1:00.0/information", "GPU UUID: \t GPU-bbbb\nDevice Minor: \t 1")
	amd := f.function("0000:c1:00.0", "0x038000", "0x1002", packages[1])
	f.write(amd, "unique_id", "d364")
	f.device(amd, "drm", "renderD129")

	card := f.function("0000:98:00.0", "0x020700", "0x15b3", packages[1])
	f.device(card, "net", "ib0",
		"address", "00:00:10:47:fe:80:00:00:00:00:00:00:00:00:00:00:00:00:00:01", "operstate", "up")
	f.device(card, "infiniband", "mlx5_0", "node_guid", "0:1", "sys_image_guid", "0:2",
		"ports/1/state", "1: DOWN", "ports/1/gids/0", "fe80::1", "ports/2/state", "4: ACTIVE", "ports/2/gids/0", "fe80::2")
	nic := f.function("0000:01:00.0", "0x020000", "0x1af4", packages[0])
	f.device(nic+"/virtio0", "net", "eth0",
		"address", "02:00:00:00:00:01", "operstate", "up", "flags", "0x1003", "carrier", "1")
	f.device(virtual, "net", "lo", "address", "00:00:00:00:00:00", "operstate", "unknown", "flags", "0x9")
	f.device(virtual, "net", "br0", "address", "02:00:00:00:00:02", "operstate", "unknown")
	disk := f.function("0000:02:00.0", "0x010802", "0x144d", packages[0])
	f.device(disk, "block", "nvme0n1")
	f.device(disk, "block", "nvme0n1p1", "partition", "1")
	f.device(virtual, "block", "loop0")
	return f
}

func sets(t *Topology, l Level) (list []string) {
	for _, o := range t.Objects(l) {
		list = append(list, o.CPUs.String())
	}
	return list
}

func mustDiscover(t testing.TB, root string, allowed cpuset.Set) (*Topology, []Device) {
	t.Helper()
	topology, err := Discover(root, allowed)
	require.NoError(t, err)
	devices, err := DiscoverDevices(root, "n1")
	require.NoError(t, err)
	return topology, devices
}

func TestTwoPackageGPUNode(t *testing.T) {
	topology, devices := mustDiscover(t, gpuNode(t).root, nil)
	cores := []string{"0,8", "2,10", "4,12", "6,14", "1,9", "3,11", "5,13", "7,15"}
	for _, l := range []Level{Core, L1, L2} {
		assert.Equal(t, cores, sets(topology, l), l)
	}
	for _, l := range []Level{Package, NUMA, L3} {
		assert.Equal(t, []string{"0,2,4,6,8,10,12,14", "1,3,5,7,9,11,13,15"}, sets(topology, l), l)
	}
	assert.Equal(t, uint64(48<<10), topology.Objects(L1)[7].Size)

	for i, d := range devices[:6] {
		assert.Equal(t, []string{"0000:00:01.0"}, d.Bridges, d.OSName)
		devices[i].Bridges = nil
	}
	even, odd := topology.Objects(Package)[0].CPUs, topology.Objects(Package)[1].CPUs
	assert.Equal(t, []Device{
		{UUID: "ipv4://02:00:00:00:00:01", OSName: "eth0", Type: Network, Up: true, Endpoint: "02:00:00:00:00:01",
			CPUs: even, PCI: "0000:01:00.0", Vendor: 0x1af4},
		{UUID: "blk://n1::nvme0n1", OSName: "nvme0n1", Type: Block, Up: true,
			CPUs: even, PCI: "0000:02:00.0", Vendor: 0x144d},
		{UUID: "gpu://n1::renderD128", OSName: "renderD128", Type: GPU, Up: true,
			CPUs: even, PCI: "0000:17:00.0", Vendor: NVIDIA, VendorID: "GPU-aaaa"},
		{UUID: "fab://0:1::0:2", OSName: "mlx5_0", Type: OpenFabrics, Up: true, Endpoint: "fe80::2",
			CPUs: odd, Interface: "ib0", Port: 2, PCI: "0000:98:00.0", Vendor: Mellanox},
		{UUID: "gpu://n1::nvidia1", OSName: "nvidia1", Type: GPU, Up: true,
			CPUs: odd, PCI: "0000:b1:00.0", Vendor: NVIDIA, VendorID: "GPU-bbbb"},
		{UUID: "gpu://n1::renderD129", OSName: "renderD129", Type: GPU, Up: true,
			CPUs: odd, PCI: "0000:c1:00.0", Vendor: AMD, VendorID: "d364"},
		{UUID: "ipv4://02:00:00:00:00:02", OSName: "br0", Type: Network, Up: true, Virtual: true,
			Endpoint: "02:00:00:00:00:02"},
	}, devices)
}

func TestAPartlyAllowedCoreCounts(t *testing.T) {
	f := gpuNode(t)
	allowed := cpuset.Of(2, 3, 10, 12, 99)
	topology, _ := mustDiscover(t, f.root, allowed)
	assert.Equal(t, []string{"2,10", "12", "3"}, sets(topology, Core))
	all, _ := mustDiscover(t, f.root, nil)
	assert.Equal(t, topology.Encode(), all.Restrict(allowed).Encode())
	assert.Nil(t, all.Restrict(cpuset.Of(99)))
}

func TestDeadNICs(t *testing.T) {
	f := gpuNode(t)
	topology, before := mustDiscover(t, f.root, nil)
	f.write("sys/class", "net/eth0/carrier", "0", "infiniband/mlx5_0/ports/2/state", "1: DOWN")
	same, after := mustDiscover(t, f.root, nil)
	assert.Equal(t, topology.Encode(), same.Encode())

	summary := func(devices []Device) (list []string) {
		for _, d := range devices {
			list = append(list, fmt.Sprint(d.OSName, " ", d.Up))
		}
		return list
	}
	assert.Equal(t, []string{"eth0 false", "mlx5_0 false"}, summary(Changed(before, after)))
	assert.Equal(t, []string{"eth0 true", "mlx5_0 true"}, summary(Changed(after, before)))
	assert.Equal(t, []string{"br0 false"}, summary(Changed(before, before[:len(before)-1])))
	assert.Len(t, topology.Distances(nil, after), len(topology.Distances(nil, before))-2)
}

// An arm64 board: no threads, no NUMA, no package id, L2 shared by clusters, no cache sizes, a NIC off PCI.
func TestArm64Node(t *testing.T) {
	f := tree{t, t.TempDir()}
	f.write(system, "cpu/online", "0-2,4-5")
	for _, c := range []int{0, 1, 2, 4, 5} {
		cpu := fmt.Sprintf("%s/cpu/cpu%d", system, c)
		f.write(cpu+"/topology", "core_cpus_list", strconv.Itoa(c), "package_cpus_list", "0-5", "physical_package_id", "-1")
		f.cache(cpu, 0, 1, "Data", "", strconv.Itoa(c))
		f.cache(cpu, 1, 1, "Instruction", "", strconv.Itoa(c))
		f.cache(cpu, 2, 2, "Unified", "", []string{"0-3", "4-5"}[c/4])
	}
	f.device("sys/devices/platform/fe300000.ethernet", "net", "end0", "address", "02:00:00:00:00:03", "operstate", "up")
	topology, devices := mustDiscover(t, f.root, nil)
	assert.Equal(t, `Machine + Package 0 + NUMA 0 [0-2,4-5]
├─ L2 [0-2]
│  ├─ L1 + Core 0 [0]
│  ├─ L1 + Core 1 [1]
│  └─ L1 + Core 2 [2]
├─ L2 [4-5]
│  ├─ L1 + Core 3 [4]
│  └─ L1 + Core 4 [5]
└─ network end0
`, topology.Draw(devices))
}

func TestWithoutTopologyFilesEachCPUIsACore(t *testing.T) {
	f := tree{t, t.TempDir()}
	f.write(system, "cpu/online", "0-2")
	topology, _ := mustDiscover(t, f.root, nil)
	assert.Equal(t, Flat(3).Encode(), topology.Encode())
	_, err := Discover(t.TempDir(), cpuset.Of(0))
	assert.ErrorContains(t, err, "cpu/online is missing")
}

func TestACacheThatMakesNoSenseIsLeftOut(t *testing.T) {
	for _, list := range []string{"4,12", "1-x", "0-15"} {
		f := gpuNode(t)
		f.write(system+"/cpu/cpu3/cache", "index2/shared_cpu_list", list, "index3/size", "big")
		topology, _ := mustDiscover(t, f.root, nil)
		assert.Equal(t, 8, topology.Cores(), list)
		assert.Contains(t, sets(topology, L2), "2,10", list)
		assert.Len(t, sets(topology, L3), 2, list)
	}
}

func TestHwlocSeesThePCIBridges(t *testing.T) {
	lstopo := need.Program(t, "lstopo-no-graphics")
	f := gpuNode(t)
	const root = "sys/devices/pci0000:20/0000:20:01.0/0000:21:00.0/"
	for address, port := range map[string]string{"0000:23:00.0": "0000:22:00.0/", "0000:24:00.0": "0000:22:04.0/"} {
		f.write(root+port+address, "vendor", "0x15b3", "local_cpulist", "0-15")
		f.device(root+port+address, "infiniband", "mlx5_"+address[5:7], "node_guid", address)
	}
	topology, devices := mustDiscover(t, f.root, nil)
	file := filepath.Join(f.root, "node.xml")
	require.NoError(t, os.WriteFile(file, topology.XML(devices), 0o644))
	exported, err := exec.Command(lstopo, "--input", file, "--whole-io", "--of", "xml").CombinedOutput()
	require.NoError(t, err, "%s", exported)
	_, devices, err = ParseXML("node.xml", exported, "n1")
	require.NoError(t, err)
	card := devices[slices.IndexFunc(devices, func(d Device) bool { return d.OSName == "mlx5_24" })]
	assert.Equal(t, []string{"0000:20:01.0", "0000:21:00.0", "0000:22:04.0"}, card.Bridges)
	assert.Equal(t, 1, strings.Count(string(exported), `pci_busid="0000:21:00.0"`), "the cards share a switch")
}

func TestMalformedEntriesAreNamed(t *testing.T) {
	f := gpuNode(t)
	for file, content := range map[string]string{
		system + "/cpu/online":                             "0-x",
		system + "/cpu/cpu3/topology/thread_siblings_list": "4,12",
		system + "/cpu/cpu1/topology/physical_package_id":  "one",
		system + "/node/node1/cpulist":                     "9-1",
		"sys/class/infiniband/mlx5_0/ports/1/state":        "ACTIVE",
		"sys/bus/pci/devices/0000:b1:00.0/local_cpulist":   "all",
	} {
		good, err := os.ReadFile(filepath.Join(f.root, file))
		require.NoError(t, err)
		f.write("", file, content)
		if _, err = Discover(f.root, nil); err == nil {
			_, err = DiscoverDevices(f.root, "n1")
		}
		assert.ErrorContains(t, err, file)
		f.write("", file, string(good))
	}
}
