package place

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// fourGPUs has one on each NUMA node of sixteenCores.
func fourGPUs() (devices []topo.Device) {
	for i := range 4 {
		devices = append(devices, topo.Device{
			OSName: fmt.Sprint("g", i), UUID: fmt.Sprint("gpu://a::g", i), Type: topo.GPU, Up: true,
			CPUs: cpuset.Range(4*i, 4*i+3), Vendor: topo.NVIDIA, VendorID: fmt.Sprint("GPU-", i),
		})
	}
	return devices
}

func TestMappingByGPU(t *testing.T) {
	topology := loadTopology(t, sixteenCores)
	checkOutcomes(t, topology, fourGPUs(), [][2]string{
		{"--map-by device=gpu", "localhost:0-3/g0 localhost:4-7/g1 localhost:8-11/g2 localhost:12-15/g3"},
		{"--host a:1,b:9 -n 3 --map-by device=gpu --bind-to core", "a:0/g0 b:0/g0 b:4/g1"},
		{"--host a:9 -n 5 --map-by device=gpu --oversubscribe",
			"! the 4 devices that device=gpu matches on a are given out; add the qualifier :shared"},
		{"--host a:9 -n 5 --map-by device=gpu:shared --bind-to core", "a:0/g0 a:1/g0 a:4/g1 a:8/g2 a:12/g3"},
		{"--host a:9,b -n 5 --map-by device=gpu:shared", "a:0-3/g0 a:4-7/g1 a:8-11/g2 a:12-15/g3 b:0-3/g0"},
		{"--host a:9 -n 3 --map-by device=gpu:interleave:pe=2", "a:0-1/g0 a:8-9/g2 a:4-5/g1"},
		{"--host a:9 --map-by device=gpu:ndev=2", "a:0-7/g0/g1 a:8-15/g2/g3"},
		{"--host a:9 --map-by device=gpu:ndev=3", "a:0-15/g0/g1/g2"},
		{"--host a:9 --map-by device=gpu:ndev=5", "! ndev=5 is more than the 4"},
		{"--host a:9 -n 3 --map-by ppr:2:device=gpu --bind-to core", "a:0/g0 a:1/g0 a:4/g1"},
		{"--host a:2 --map-by device=gpu://a::g2:pe=2", "a:8-9/g2 a:10-11/g2"},
		{"--host a:9 -n 1 --map-by device=gpu --bind-to none x : -n 1 y", "a:-/g0 a:-/g1"},
		{"--host a --map-by device=gpu --bind-to package", "! wider than the CPUs 0-3 that are local to g0"},
		{"--host a --map-by device=gpu:pe=5", "! fewer than PE=5"},
		{"--host a --map-by device=network",
			"! a has no working device that device=network matches; its devices are: g0, g1"},
		{"--host a --map-by gpu", `! "gpu" is not one of`},
	})
	unknown := fourGPUs()
	unknown[3].VendorID = ""
	assert.Contains(t, outcome(t, "--host a --map-by device=gpu", topology, unknown...), "g3 of a has no vendor's id")
}

func TestMappingByNIC(t *testing.T) {
	topology := loadTopology(t, sixteenCores)
	bridge := topo.Device{OSName: "br0", Type: topo.Network, Up: true, Virtual: true}
	dead := topo.Device{OSName: "eth0", Type: topo.Network, CPUs: cpuset.Range(0, 7)}
	card := topo.Device{OSName: "mlx5_0", Interface: "ib0", Type: topo.OpenFabrics, Up: true, CPUs: cpuset.Range(8, 15)}
	checkOutcomes(t, topology, []topo.Device{dead, card, bridge}, [][2]string{
		{"--host a:2 --map-by device=nic", "a:8-15/mlx5_0"},
		{"--host a:2 --map-by device=ib0 --bind-to core", "a:8/mlx5_0 a:9/mlx5_0"},
		{"--host a --map-by device=br0", "a:0-15/br0"},
		{"--host a --map-by device=eth0", "! eth0 (down)"},
	})
	assert.Equal(t, "a:0-15/br0", outcome(t, "--host a --map-by device=network", topology, bridge))
	assert.Contains(t, outcome(t, "--host a --map-by device=network", topology, dead, bridge), "no working device")
}

func TestDeviceEnv(t *testing.T) {
	intel := topo.Device{Type: topo.GPU, Vendor: topo.Intel, VendorID: "1"}
	assert.Equal(t, []string{
		"CUDA_VISIBLE_DEVICES=GPU-2,GPU-3", "ROCR_VISIBLE_DEVICES=GPU-d364", "ZE_AFFINITY_MASK=1",
		"NCCL_IB_HCA=mlx5_0", "UCX_NET_DEVICES=mlx5_0:2", "PSM3_NIC=hfi1_0", "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE",
	}, DeviceEnv(append(fourGPUs()[2:],
		topo.Device{Type: topo.GPU, Vendor: topo.AMD, VendorID: "d364"},
		intel,
		topo.Device{Type: topo.OpenFabrics, Vendor: topo.Mellanox, OSName: "mlx5_0", Port: 2},
		topo.Device{Type: topo.OpenFabrics, Vendor: topo.Intel, OSName: "hfi1_0"},
		topo.Device{Type: topo.Network, Vendor: topo.Intel, OSName: "eth0"},
	), nil))
	assert.Empty(t, DeviceEnv([]topo.Device{intel}, []string{"ZE_FLAT_DEVICE_HIERARCHY=FLAT"}))
}
