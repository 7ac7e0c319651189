package topo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/resource/cpuset"
)

// A DeviceType has the value of PMIx's pmix_device_type_t.
type DeviceType uint64

// The types of device that we find.
const (
	Block       DeviceType = 0x1
	GPU         DeviceType = 0x2
	Network     DeviceType = 0x4
	OpenFabrics DeviceType = 0x8
)

func (t DeviceType) String() string {
	switch t {
	case Block:
		return "block"
	case GPU:
		return "gpu"
	case Network:
		return "network"
	case OpenFabrics:
		return "openfabrics"
	}
	return "unknown"
}

// PCI vendors whose devices have environment variables of their own.
const (
	AMD      = 0x1002
	NVIDIA   = 0x10de
	Mellanox = 0x15b3
	Intel    = 0x8086
	Cornelis = 0x434e
)

// A Device is a NIC, an RDMA card, a GPU or a disk of one node. A node's list
// is in PCI order, with one device for each PCI function; the rest follow by name.
type Device struct {
	// UUID is PMIx's name for it, such as "ipv4://02:00:00:00:00:01".
	UUID   string
	OSName string
	Type   DeviceType
	// Up is false for a NIC without a link, which is then not offered to jobs.
	Up bool `msgpack:",omitempty"`
	// Virtual marks an interface with no hardware of its own, such as a bridge.
	Virtual bool `msgpack:",omitempty"`
	// Endpoint is an interface's IP address (its hardware address if it has none), or an RDMA port's GID.
	Endpoint string `msgpack:",omitempty"`
	// CPUs are those local to it, allowed or not. Empty means the whole machine.
	CPUs cpuset.Set `msgpack:",omitempty"`

	// Interface is the network interface of an RDMA card, and Port its port that is in use.
	Interface string `msgpack:",omitempty"`
	Port      int    `msgpack:",omitempty"`
	// PCI is its address, such as "0000:3b:00.0", and Vendor its PCI vendor.
	PCI    string `msgpack:",omitempty"`
	Vendor uint16 `msgpack:",omitempty"`
	// Bridges are the addresses of the PCI bridges above it, from the root port down.
	Bridges []string `msgpack:",omitempty"`
	// VendorID is what the vendor's library calls a GPU: a UUID, or for Intel an ordinal.
	VendorID string `msgpack:",omitempty"`
}

// IsNIC reports whether d is a network interface or an RDMA card.
func (d Device) IsNIC() bool { return d.Type == Network || d.Type == OpenFabrics }

// Named reports whether name is one of the names that d goes by.
func (d Device) Named(name string) bool {
	if name == "" {
		return false
	}
	return name == d.OSName || name == d.Interface || name == d.UUID || name == d.VendorID && d.Vendor != Intel
}

// arrange puts devices in order and keeps one for each PCI function, an RDMA
// card winning over its interface. Of several interfaces, one that is up wins.
func arrange(devices []Device) []Device {
	last := func(b bool) int {
		if b {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(devices, func(a, b Device) int {
		if a.PCI == "" && b.PCI == "" {
			return strings.Compare(a.OSName, b.OSName)
		}
		return cmp.Or(last(a.PCI == "")-last(b.PCI == ""), len(a.PCI)-len(b.PCI), strings.Compare(a.PCI, b.PCI),
			cmp.Compare(b.Type, a.Type), last(!a.Up)-last(!b.Up), strings.Compare(a.OSName, b.OSName))
	})
	var kept []Device
	for _, d := range devices {
		if d.PCI == "" || len(kept) == 0 || kept[len(kept)-1].PCI != d.PCI {
			kept = append(kept, d)
		} else if card := &kept[len(kept)-1]; card.Type == OpenFabrics && d.Type == Network && card.Interface == "" {
			card.Interface = d.OSName
		}
	}
	return kept
}

func interfaceUUID(hardwareAddress string) string {
	if strings.Count(hardwareAddress, ":") == 19 { // InfiniBand's 20 bytes
		return "ipv6://" + hardwareAddress
	}
	return "ipv4://" + hardwareAddress
}

func fabricUUID(node, image string) string { return "fab://" + node + "::" + image }
func gpuUUID(host, name string) string     { return "gpu://" + host + "::" + name }
func blockUUID(host, name string) string   { return "blk://" + host + "::" + name }

// OnHost returns devices as another host that is built alike would have them.
func OnHost(devices []Device, host string) []Device {
	devices = slices.Clone(devices)
	for i, d := range devices {
		switch d.Type {
		case GPU:
			devices[i].UUID = gpuUUID(host, d.OSName)
		case Block:
			devices[i].UUID = blockUUID(host, d.OSName)
		}
	}
	return devices
}

// Changed returns the devices whose link came or went between two lists of one
// node, each in its new state. One that vanished is returned as down.
func Changed(before, after []Device) []Device {
	upIn := func(list []Device, d Device) bool {
		return slices.ContainsFunc(list, func(e Device) bool { return e.Up && e.OSName == d.OSName })
	}
	var changed []Device
	for _, d := range before {
		if d.Up && !upIn(after, d) {
			d.Up = false
			changed = append(changed, d)
		}
	}
	for _, d := range after {
		if d.Up && !upIn(before, d) {
			changed = append(changed, d)
		}
	}
	return changed
}
