package topo

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/resource/cpuset"
)

// Infos of our own, for what hwloc does not record about an interface.
const (
	linkInfo    = "LinkState"
	virtualInfo = "Virtual"
)

// The values of hwloc 2's osdev_type.
const (
	osdevBlock       = 0
	osdevGPU         = 1
	osdevNetwork     = 2
	osdevOpenFabrics = 3
)

// The states of an InfiniBand port, as sysfs and hwloc write them.
const (
	portDown   = "1"
	portActive = "4"
)

// gpuIDInfo returns the name of the info that holds a vendor's id for its GPU, or "".
func gpuIDInfo(vendor uint16) string {
	switch vendor {
	case NVIDIA:
		return "NVIDIAUUID"
	case AMD:
		return "AMDUUID"
	case Intel:
		return "LevelZeroUUID"
	}
	return ""
}

func (l Level) hwlocType() string {
	return [...]string{"Machine", "Package", "NUMANode", "L3Cache", "L2Cache", "L1Cache", "Core", "PU"}[l]
}

// XML returns the topology and any devices in hwloc 2's format. The NUMA nodes
// have no memory size, which a Topology does not know.
func (t *Topology) XML(devices []Device) []byte {
	w := xmlWriter{t: t, devices: t.attach(devices)}
	w.WriteString(`<?xml version="1.0" encoding="UTF-8"?>` + "\n")
	w.WriteString(`<!DOCTYPE topology SYSTEM "hwloc2.dtd">` + "\n")
	w.WriteString(`<topology version="2.0">` + "\n")
	w.branch(t.root, 1)
	w.WriteString("</topology>\n")
	return w.Bytes()
}

// attach hangs each device from the topmost object that has just its locality's CPUs.
func (t *Topology) attach(devices []Device) map[*branch][]Device {
	at := map[*branch][]Device{}
	for _, d := range devices {
		path := t.pathTo(d.CPUs.Intersect(t.CPUs()))
		for len(path) > 1 && path[len(path)-2].CPUs.Equal(path[len(path)-1].CPUs) {
			path = path[:len(path)-1]
		}
		b := path[len(path)-1]
		at[b] = append(at[b], d)
	}
	return at
}

type xmlWriter struct {
	bytes.Buffer
	t       *Topology
	devices map[*branch][]Device
	objects int
}

// begin writes an object's tag up to its own attributes.
func (w *xmlWriter) begin(depth int, kind string) {
	w.objects++
	fmt.Fprintf(w, `%*s<object type="%s" gp_index="%d"`, depth, "", kind, w.objects)
}

func (w *xmlWriter) end(depth int) { fmt.Fprintf(w, "%*s</object>\n", depth, "") }

func (w *xmlWriter) sets(b *branch) {
	var ids []int
	for i := range w.t.Touched(NUMA, b.CPUs).All() {
		ids = append(ids, w.numaID(i))
	}
	cpus, nodes := formatMask(b.CPUs), formatMask(cpuset.Of(ids...))
	fmt.Fprintf(w, ` cpuset="%s" complete_cpuset="%[1]s" nodeset="%s" complete_nodeset="%[2]s"`, cpus, nodes)
	if b.level == Machine {
		fmt.Fprintf(w, ` allowed_cpuset="%s" allowed_nodeset="%s"`, cpus, nodes)
	}
}

func (w *xmlWriter) numaID(index int) int { return w.t.objects[NUMA][index].ID % MaxCPUs }

func (w *xmlWriter) branch(b *branch, depth int) {
	// In hwloc 2 a NUMA node is a leaf beside the objects that it holds. Where no
	// object has just its CPUs, a group stands for it.
	grouped := b.level != NUMA || !w.t.numaCoincides(b)
	if grouped {
		w.object(b, depth)
		depth++
	}
	if b.level == NUMA {
		w.begin(depth, "NUMANode")
		w.sets(b)
		fmt.Fprintf(w, " os_index=\"%d\"/>\n", w.numaID(b.index))
	}
	for _, c := range b.children {
		w.branch(c, depth)
	}
	w.deviceTree(w.devices[b], depth)
	if grouped {
		w.end(depth - 1)
	}
}

func (w *xmlWriter) object(b *branch, depth int) {
	kind := b.level.hwlocType()
	if b.level == NUMA {
		kind = "Group"
	}
	w.begin(depth, kind)
	w.sets(b)
	switch b.level {
	case Machine, Package, Thread:
		fmt.Fprintf(w, ` os_index="%d"`, b.ID)
	case Core:
		fmt.Fprintf(w, ` os_index="%d"`, b.index)
	case NUMA:
		w.WriteString(` kind="1001" subkind="0"`) // hwloc's kind for a group made for memory
	case L3, L2, L1:
		cacheType := 0 // unified
		if b.level == L1 {
			cacheType = 1 // data
		}
		fmt.Fprintf(w, ` cache_size="%d" depth="%d" cache_linesize="%d" cache_associativity="0" cache_type="%d"`,
			b.Size, L1+1-b.level, w.t.lineSize, cacheType)
	}
	w.WriteString(">\n")
}

func (w *xmlWriter) device(d Device, depth int) {
	if d.PCI != "" {
		class := map[DeviceType]string{Block: "0100", GPU: "0302", Network: "0200", OpenFabrics: "0207"}[d.Type]
		w.begin(depth, "PCIDev")
		fmt.Fprintf(w, " pci_busid=\"%s\" pci_type=\"%s [%04x:0000] [0000:0000] 00\" pci_link_speed=\"0.000000\">\n",
			escape(d.PCI), class, d.Vendor)
		defer w.end(depth)
		depth++
	}
	osType := osdevBlock
	var infos []string
	_, id, _ := strings.Cut(d.UUID, "://")
	switch d.Type {
	case GPU:
		osType = osdevGPU
		if key := gpuIDInfo(d.Vendor); key != "" && d.VendorID != "" {
			infos = []string{key, d.VendorID}
		}
	case Network:
		osType = osdevNetwork
		infos = []string{"Address", id}
		if !d.Up {
			infos = append(infos, linkInfo, "down")
		}
		if d.Virtual {
			infos = append(infos, virtualInfo, "1")
		}
	case OpenFabrics:
		node, image, _ := strings.Cut(id, "::")
		port := "Port" + strconv.Itoa(d.Port)
		state := portDown
		if d.Up {
			state = portActive
		}
		osType = osdevOpenFabrics
		infos = []string{"NodeGUID", node, "SysImageGUID", image, port + "State", state, port + "GID0", d.Endpoint}
	}
	w.begin(depth, "OSDev")
	fmt.Fprintf(w, " name=\"%s\" osdev_type=\"%d\">\n", escape(d.OSName), osType)
	for ; len(infos) > 0; infos = infos[2:] {
		fmt.Fprintf(w, "%*s<info name=\"%s\" value=\"%s\"/>\n", depth+1, "", infos[0], escape(infos[1]))
	}
	w.end(depth)
}

// escape keeps to the entities that hwloc's own small parser knows.
func escape(s string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(s)) // a Builder does not fail
	return strings.NewReplacer("&#34;", "&quot;", "&#39;", "'").Replace(b.String())
}

// formatMask is the inverse of parseMask.
func formatMask(s cpuset.Set) string {
	var b []byte
	for at := s.Last() / 32; at > 0; at-- {
		if word := uint32(s[at/2] >> (at % 2 * 32)); word != 0 {
			b = fmt.Appendf(b, "0x%08x", word)
		}
		b = append(b, ',')
	}
	return string(fmt.Appendf(b, "0x%08x", uint32(s[0])))
}
