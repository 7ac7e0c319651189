package topo

import (
	"slices"
	"strconv"
	"strings"
)

// The variables by which a process is shown only some of a node's GPUs.
const (
	CUDAVisible   = "CUDA_VISIBLE_DEVICES"
	ROCrVisible   = "ROCR_VISIBLE_DEVICES"
	HIPVisible    = "HIP_VISIBLE_DEVICES"
	OpenCLOrdinal = "GPU_DEVICE_ORDINAL"
	LevelZeroMask = "ZE_AFFINITY_MASK"
)

// VisibilityVariables lists them.
var VisibilityVariables = []string{CUDAVisible, ROCrVisible, HIPVisible, OpenCLOrdinal, LevelZeroMask}

// A Grant is the visibility variables that a daemon was started with, each as
// NAME=VALUE. Where no cgroup contains devices, nothing else says which GPUs are ours.
type Grant []string

// ReadGrant picks the Grant out of an environment.
func ReadGrant(environ []string) (g Grant) {
	for _, v := range environ {
		name, _, _ := strings.Cut(v, "=")
		if slices.Contains(VisibilityVariables, name) {
			g = append(g, v)
		}
	}
	return g
}

// list returns the items of the first of the variables that is set.
func (g Grant) list(names ...string) (items []string, set bool) {
	for _, name := range names {
		for _, v := range g {
			if value, found := strings.CutPrefix(v, name+"="); found {
				return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' }), true
			}
		}
	}
	return nil, false
}

// Apply returns the devices less the GPUs that their vendor's library would not show,
// and with the MIG instances that it would.
func (g Grant) Apply(devices []Device) []Device {
	if len(g) == 0 {
		return devices
	}
	narrow := func(vendor uint16, names ...string) {
		if items, set := g.list(names...); set {
			devices = keepGPUs(devices, func(d Device) bool { return d.Vendor == vendor }, items)
		}
	}
	// HIP counts within what ROCr shows, and takes CUDA's variable for its own.
	narrow(AMD, ROCrVisible)
	if HasGPU(devices, NVIDIA) {
		narrow(AMD, HIPVisible, OpenCLOrdinal)
	} else {
		narrow(AMD, HIPVisible, CUDAVisible, OpenCLOrdinal)
	}
	if mask, _ := g.list(LevelZeroMask); len(mask) > 0 { // An empty mask hides nothing.
		narrow(Intel, LevelZeroMask)
	}
	cuda, _ := g.list(CUDAVisible)
	instances := Instances(devices, cuda)
	narrow(NVIDIA, CUDAVisible)
	return slices.Concat(devices, instances)
}

// KeepNumbered returns the devices less the GPUs whose numbers, among those of all
// vendors, are not listed.
func KeepNumbered(devices []Device, numbers []int) []Device {
	var items []string
	for _, n := range numbers {
		items = append(items, strconv.Itoa(n))
	}
	return keepGPUs(devices, func(Device) bool { return true }, items)
}

// keepGPUs drops those of the concerned GPUs that no item names, by its number among
// them or the start of its UUID.
func keepGPUs(devices []Device, concerned func(Device) bool, items []string) []Device {
	gpus := slices.DeleteFunc(slices.Clone(devices), func(d Device) bool { return d.Type != GPU || !concerned(d) })
	granted := map[string]bool{}
	numbers := map[uint64]bool{}
	for _, item := range items {
		card, _, _ := strings.Cut(item, ".") // Level Zero's 1.0 is a tile of card 1.
		if number, err := strconv.ParseUint(card, 10, 16); err == nil {
			numbers[number] = true
		}
	}
	// A cgroup may have left us just our own, which the manager still calls by the
	// numbers that they have on the whole node.
	contained := len(numbers) == len(gpus)
	for number, gpu := range gpus {
		id := strings.ToLower("GPU-" + strings.TrimPrefix(gpu.VendorID, "GPU-"))
		byUUID := slices.ContainsFunc(items, func(item string) bool {
			return len(item) > len("GPU-") && strings.HasPrefix(id, strings.ToLower(item))
		})
		granted[gpu.OSName] = contained || numbers[uint64(number)] || byUUID
	}
	return slices.DeleteFunc(slices.Clone(devices), func(d Device) bool {
		return d.Type == GPU && concerned(d) && !granted[d.OSName]
	})
}

// HasGPU reports whether a GPU of the vendor is among the devices.
func HasGPU(devices []Device, vendor uint16) bool {
	return slices.ContainsFunc(devices, func(d Device) bool { return d.Type == GPU && d.Vendor == vendor })
}

// Instances returns a GPU for each of the names that is a MIG instance's. Only NVIDIA's
// library knows which card has an instance, so it is taken to be near any of them, unless
// its name has the older form that holds the card's UUID.
func Instances(devices []Device, names []string) (instances []Device) {
	for _, name := range names {
		if !strings.HasPrefix(name, "MIG-") {
			continue
		}
		d := Device{UUID: "gpu://" + name, OSName: name, Type: GPU, Up: true, Vendor: NVIDIA, VendorID: name}
		card, _, older := strings.Cut(strings.TrimPrefix(name, "MIG-"), "/")
		for _, gpu := range devices {
			if gpu.Type == GPU && gpu.Vendor == NVIDIA && (!older || gpu.VendorID == card) {
				d.CPUs = d.CPUs.Union(gpu.CPUs)
			}
		}
		instances = append(instances, d)
	}
	return instances
}
