package place

import (
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/resource/topo"
)

// Contradictions returns the names of the visibility variables that a rank with these
// devices must not inherit. A manager sets every vendor's to the job's numbers, and HIP
// would apply those to the one GPU that we show it. The variable that hides the node's
// GPUs of another vendor is spared.
func Contradictions(devices, ofNode []topo.Device) []string {
	if !slices.ContainsFunc(devices, func(d topo.Device) bool { return d.Type == topo.GPU }) {
		return nil
	}
	hides := map[string]uint16{topo.CUDAVisible: topo.NVIDIA, topo.ROCrVisible: topo.AMD, topo.LevelZeroMask: topo.Intel}
	return slices.DeleteFunc(slices.Clone(topo.VisibilityVariables), func(name string) bool {
		vendor, primary := hides[name]
		misleadsHIP := name == topo.CUDAVisible && topo.HasGPU(devices, topo.AMD)
		return primary && topo.HasGPU(ofNode, vendor) && !misleadsHIP
	})
}

// DeviceEnv returns the variables, as NAME=VALUE, that steer a rank to its
// devices. They replace any of the same name in environ, the rank's
// environment so far.
func DeviceEnv(devices []topo.Device, environ []string) []string {
	var vars []string
	add := func(name, value string) {
		i := slices.IndexFunc(vars, func(v string) bool { return strings.HasPrefix(v, name+"=") })
		if i < 0 {
			vars = append(vars, name+"="+value)
		} else {
			vars[i] += "," + value
		}
	}
	// Our ordinals count whole cards, as Level Zero does only in this hierarchy.
	const hierarchy, composite = "ZE_FLAT_DEVICE_HIERARCHY=", "COMPOSITE"
	otherHierarchy := func(v string) bool { return strings.HasPrefix(v, hierarchy) && v != hierarchy+composite }
	levelZero := false
	for _, d := range devices {
		switch {
		case d.Type == topo.GPU && d.Vendor == topo.NVIDIA:
			add(topo.CUDAVisible, d.VendorID)
		case d.Type == topo.GPU && d.Vendor == topo.AMD:
			add(topo.ROCrVisible, "GPU-"+strings.TrimPrefix(d.VendorID, "GPU-"))
		case d.Type == topo.GPU && d.Vendor == topo.Intel:
			if !slices.ContainsFunc(environ, otherHierarchy) {
				add(topo.LevelZeroMask, d.VendorID)
				levelZero = true
			}
		case d.Type == topo.OpenFabrics && (d.Vendor == topo.Mellanox || strings.HasPrefix(d.OSName, "mlx")):
			add("NCCL_IB_HCA", d.OSName)
			add("UCX_NET_DEVICES", d.OSName+":"+strconv.Itoa(max(d.Port, 1)))
		case d.Type == topo.OpenFabrics && (d.Vendor == topo.Intel || d.Vendor == topo.Cornelis):
			add("PSM3_NIC", d.OSName)
		}
	}
	if levelZero {
		vars = append(vars, hierarchy+composite)
	}
	return vars
}
