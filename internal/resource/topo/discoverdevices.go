package topo

import (
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// DiscoverDevices reads the NICs, RDMA cards, GPUs and disks under root/sys and
// root/proc, including NICs that are down. An empty root is "/". The host goes
// into the uuids of devices that have no address.
func DiscoverDevices(root, host string) ([]Device, error) {
	r := deviceReader{root: rootDir(root), host: host}
	r.readInterfaces()
	r.readCards()
	r.readGPUs()
	r.readDisks()
	if r.err != nil {
		return nil, r.err
	}
	return arrange(r.devices), nil
}

type deviceReader struct {
	sysfs
	root, host string
	devices    []Device
}

// class calls visit with each entry of a sysfs class, and what its PCI function says of it.
func (r *deviceReader) class(class string, visit func(dir string, d Device)) {
	base := filepath.Join(r.root, "sys/class", class)
	for _, name := range names(base) {
		dir := base + "/" + name
		d := Device{OSName: name, Up: true}
		path, err := filepath.EvalSymlinks(dir + "/device")
		if err != nil {
			path, _ = filepath.EvalSymlinks(dir)
		}
		// A virtio device sits below its PCI function, and bridges sit above.
		for up := path; up != filepath.Dir(up) && d.PCI == ""; up = filepath.Dir(up) {
			if isPCIAddress(filepath.Base(up)) {
				r.readFunction(&d, up)
			}
		}
		if d.PCI == "" && err == nil {
			r.readLocality(&d, path)
		}
		d.Virtual = strings.Contains(path, "/devices/virtual/") || d.PCI == "" && err != nil
		visit(dir, d)
	}
}

func isPCIAddress(name string) bool {
	n := len(name)
	return n >= len("0000:00:00.0") && name[n-2] == '.' && name[n-5] == ':' && name[n-8] == ':' &&
		strings.Trim(name, "0123456789abcdef:.") == ""
}

func (r *deviceReader) readFunction(d *Device, dir string) {
	vendor, _ := r.number(dir+"/vendor", 0xffff)
	d.PCI = filepath.Base(dir)
	d.Vendor = uint16(vendor)
	path, _ := filepath.EvalSymlinks(dir)
	for up := filepath.Dir(path); isPCIAddress(filepath.Base(up)); up = filepath.Dir(up) {
		d.Bridges = slices.Insert(d.Bridges, 0, filepath.Base(up))
	}
	r.readLocality(d, dir)
}

func (r *deviceReader) readLocality(d *Device, dir string) {
	if d.CPUs = r.cpus(dir + "/local_cpulist"); d.CPUs != nil {
		return
	}
	var err error
	if d.CPUs, err = parseMask(r.text(dir + "/local_cpus")); err != nil {
		r.fail(dir+"/local_cpus", err)
	}
	if node, ok := r.number(dir+"/numa_node", maxID); ok && d.CPUs == nil {
		d.CPUs = r.cpus(filepath.Join(r.root, "sys/devices/system/node", "node"+strconv.FormatUint(node, 10), "cpulist"))
	}
}

func (r *deviceReader) readInterfaces() {
	var addresses map[uint32]netip.Addr
	if r.root == "/" {
		addresses = ipAddresses()
	}
	r.class("net", func(dir string, d Device) {
		address := r.text(dir + "/address")
		flags, flagged := r.number(dir+"/flags", 1<<32-1)
		if address == "" || d.OSName == "lo" || flags&unix.IFF_LOOPBACK != 0 {
			return
		}
		// Drivers that do not track the link say "unknown". The kernel updates
		// operstate a moment after the flags and the carrier, so all three count.
		state := r.text(dir + "/operstate")
		operating := state == "up" || state == "unknown" || state == ""
		enabled := !flagged || flags&unix.IFF_UP != 0
		d.Up = operating && enabled && r.text(dir+"/carrier") != "0"
		d.Type = Network
		d.UUID = interfaceUUID(address)
		d.Endpoint = address
		if index, _ := r.number(dir+"/ifindex", 1<<32-1); addresses[uint32(index)].IsValid() {
			d.Endpoint = addresses[uint32(index)].String()
		}
		r.devices = append(r.devices, d)
	})
}

// ipAddresses returns, by interface index, the first IPv4 address or failing
// that the first routable IPv6 one. Package net would ask once for each interface.
func ipAddresses() map[uint32]netip.Addr {
	dump, err := syscall.NetlinkRIB(unix.RTM_GETADDR, unix.AF_UNSPEC)
	if err != nil {
		return nil // a sandbox without netlink
	}
	messages, _ := syscall.ParseNetlinkMessage(dump)
	addresses := map[uint32]netip.Addr{}
	for _, m := range messages {
		if m.Header.Type != unix.RTM_NEWADDR || len(m.Data) < unix.SizeofIfAddrmsg {
			continue
		}
		var addr netip.Addr
		attrs, _ := syscall.ParseNetlinkRouteAttr(&m)
		for _, a := range attrs {
			// On a point-to-point link IFA_ADDRESS is the far end's, and IFA_LOCAL ours.
			if a.Attr.Type == unix.IFA_LOCAL || a.Attr.Type == unix.IFA_ADDRESS && !addr.IsValid() {
				addr, _ = netip.AddrFromSlice(a.Value)
			}
		}
		index := binary.NativeEndian.Uint32(m.Data[4:])
		if have := addresses[index]; addr.Is4() && !have.Is4() || !have.IsValid() && !addr.IsLinkLocalUnicast() {
			addresses[index] = addr
		}
	}
	return addresses
}

func (r *deviceReader) readCards() {
	r.class("infiniband", func(dir string, d Device) {
		guid := r.text(dir + "/node_guid")
		if guid == "" {
			return
		}
		d.Type = OpenFabrics
		d.UUID = fabricUUID(guid, r.text(dir+"/sys_image_guid"))
		d.choosePort(func(port string) (state, gid string) {
			if state = r.text(dir + "/ports/" + port + "/state"); state == "" {
				return "", ""
			}
			if state[0] < '0' || state[0] > '9' {
				r.fail(dir+"/ports/"+port+"/state", errors.New(`it is not a state such as "4: ACTIVE"`))
			}
			return state, r.text(dir + "/ports/" + port + "/gids/0")
		})
		r.devices = append(r.devices, d)
	})
}

func (r *deviceReader) readGPUs() {
	var gpus []Device
	r.class("drm", func(dir string, d Device) {
		function := filepath.Join(r.root, "sys/bus/pci/devices", d.PCI)
		read := func(file string) string { return cmp.Or(r.text(dir+"/device/"+file), r.text(function+"/"+file)) }
		if !strings.HasPrefix(d.OSName, "renderD") || d.PCI == "" || !isGPUClass(strings.TrimPrefix(read("class"), "0x")) {
			return
		}
		if d.Vendor == AMD {
			d.VendorID = read("unique_id")
		}
		if d.Vendor == NVIDIA || !r.forbidden("dri/"+d.OSName) { // CUDA has a device file of its own
			gpus = append(gpus, d)
		}
	})
	gpus = arrange(r.readNVIDIA(gpus))
	ordinal := 0
	for _, d := range gpus {
		d.Type = GPU
		d.UUID = gpuUUID(r.host, d.OSName)
		if d.Vendor == Intel {
			d.VendorID = strconv.Itoa(ordinal) // Level Zero counts the cards that it can open, in PCI order
			ordinal++
		}
		r.devices = append(r.devices, d)
	}
}

// readNVIDIA adds what NVIDIA's driver knows, including cards that have no render node.
func (r *deviceReader) readNVIDIA(gpus []Device) []Device {
	base := filepath.Join(r.root, "proc/driver/nvidia/gpus")
	for ordinal, address := range names(base) {
		var uuid string
		minor := strconv.Itoa(ordinal)
		for line := range strings.Lines(r.text(base + "/" + address + "/information")) {
			switch key, value, _ := strings.Cut(line, ":"); key {
			case "GPU UUID":
				uuid = strings.TrimSpace(value)
			case "Device Minor":
				minor = strings.TrimSpace(value)
			}
		}
		address = strings.ToLower(address)
		i := slices.IndexFunc(gpus, func(d Device) bool { return d.PCI == address })
		if i < 0 {
			i = len(gpus)
			gpus = append(gpus, Device{OSName: "nvidia" + minor, Up: true})
			r.readFunction(&gpus[i], filepath.Join(r.root, "sys/bus/pci/devices", address))
		}
		gpus[i].Vendor = NVIDIA
		if !strings.Contains(uuid, "?") { // as it does while the card is not initialised
			gpus[i].VendorID = uuid
		}
		if r.forbidden("nvidia" + minor) {
			gpus = slices.Delete(gpus, i, i+1)
		}
	}
	return gpus
}

// forbidden reports whether a cgroup or a container keeps a device from us,
// which sysfs does not show. It does not open the file, which can take seconds
// on a sleeping GPU; the kernel applies the same checks to access.
func (r *deviceReader) forbidden(file string) bool {
	return r.root == "/" && unix.Access("/dev/"+file, unix.R_OK|unix.W_OK) != nil
}

func (r *deviceReader) readDisks() {
	r.class("block", func(dir string, d Device) {
		if !d.Virtual && r.text(dir+"/partition") == "" {
			d.Type = Block
			d.UUID = blockUUID(r.host, d.OSName)
			r.devices = append(r.devices, d)
		}
	})
}
