package topo

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/textfile"
)

const (
	maxXMLDepth   = 128
	maxXMLObjects = 1 << 18
)

// ParseXML reads a topology as hwloc 1, 2 or 3 exports it, keeping the CPUs that
// it allows. The name is for errors; host goes into the devices' uuids.
func ParseXML(name string, data []byte, host string) (*Topology, []Device, error) {
	text, err := textfile.Decode(name, data)
	if err != nil {
		return nil, nil, err
	}
	dec := xml.NewDecoder(strings.NewReader(strings.ToValidUTF8(text, "?")))
	dec.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // already decoded
	r := xmlReader{host: host}
	if err := r.read(dec); err != nil {
		line, _ := dec.InputPos()
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			line = syntax.Line
			err = errors.New("malformed XML: " + syntax.Msg)
		}
		return nil, nil, fmt.Errorf("%s:%d: %w", name, line, err)
	}
	if r.threads.Empty() {
		return nil, nil, fmt.Errorf("%s: there is no PU object; make the file with: lstopo --of xml", name)
	}
	if r.allowed != nil {
		r.threads = r.threads.Intersect(r.allowed)
	}
	t, err := r.build(r.threads)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	return t, arrange(r.devices), nil
}

type xmlReader struct {
	draft
	host             string
	threads, allowed cpuset.Set
	devices          []Device
	intelGPUs        int
	stack            []*xmlObject
	count            int
}

// An xmlObject is an object element that is still open.
type xmlObject struct {
	kind, name, osType string
	cpus               cpuset.Set // its own, or its nearest ancestor's
	pci, class         string
	vendor             uint16
	info               map[string]string
	members            []*xmlObject // the OS devices of a PCI function
}

func (r *xmlReader) read(dec *xml.Decoder) error {
	for depth := 0; ; {
		token, err := dec.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch e := token.(type) {
		case xml.StartElement:
			depth++
			switch {
			case depth > maxXMLDepth:
				return fmt.Errorf("elements are nested more than %d deep", maxXMLDepth)
			case depth == 1 && e.Name.Local != "topology":
				return fmt.Errorf("the root element is <%.40s>, not hwloc's <topology>", e.Name.Local)
			case e.Name.Local == "object":
				err = r.open(e)
			case e.Name.Local == "info" && len(r.stack) > 0 && r.stack[len(r.stack)-1].info != nil:
				r.stack[len(r.stack)-1].info[attr(e, "name")] = attr(e, "value")
			}
		case xml.EndElement:
			depth--
			if e.Name.Local == "object" {
				r.close()
			}
		}
		if err != nil {
			return err
		}
	}
}

func attr(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (r *xmlReader) open(e xml.StartElement) error {
	r.count++
	if r.count > maxXMLObjects {
		return fmt.Errorf("there are more than %d objects", maxXMLObjects)
	}
	o := &xmlObject{kind: attr(e, "type")}
	var around cpuset.Set
	if len(r.stack) > 0 {
		around = r.stack[len(r.stack)-1].cpus
	}
	r.stack = append(r.stack, o)
	mask := attr(e, "cpuset")
	cpus, err := parseMask(mask)
	o.cpus = cpus
	if mask == "" {
		o.cpus = around
	}
	if err == nil && len(r.stack) == 1 {
		r.allowed, err = parseMask(attr(e, "allowed_cpuset"))
	}
	l, known := levelOfXML(e)
	switch {
	case err != nil:
		return err
	case o.kind == "":
		return errors.New("an object has no type")
	case o.kind == "PCIDev":
		_, ids, _ := strings.Cut(attr(e, "pci_type"), "[") // as in "0302 [10de:2335] ..."
		vendor, _ := strconv.ParseUint(ids[:min(4, len(ids))], 16, 16)
		o.pci = attr(e, "pci_busid")
		o.class = attr(e, "pci_type")
		o.vendor = uint16(vendor)
	case o.kind == "Bridge":
		o.pci = attr(e, "pci_busid")
	case o.kind == "OSDev":
		o.name = attr(e, "name")
		o.osType = attr(e, "osdev_type")
		o.info = map[string]string{}
	case !known:
	case mask == "":
		return fmt.Errorf("a %s has no cpuset", o.kind)
	case around != nil && !around.Contains(cpus):
		return fmt.Errorf("a %s has CPUs %.80s, which are not within the %.80s of its parent", o.kind, cpus, around)
	case l == Thread && (cpus.Count() != 1 || r.threads.Intersects(cpus)):
		return fmt.Errorf("a PU has CPUs %.80q, where it must have exactly one of its own", cpus)
	case l == Thread:
		r.threads = r.threads.Union(cpus)
	default:
		return r.addObject(l, cpus, e)
	}
	return nil
}

func levelOfXML(e xml.StartElement) (Level, bool) {
	kind := attr(e, "type")
	if kind == "Cache" && attr(e, "cache_type") != "2" { // hwloc 1; type 2 holds instructions
		kind = "L" + attr(e, "depth") + "Cache"
	} else if kind == "Socket" {
		kind = "Package"
	}
	for l := Package; l < levels; l++ {
		if kind == l.hwlocType() {
			return l, true
		}
	}
	return 0, false
}

func (r *xmlReader) addObject(l Level, cpus cpuset.Set, e xml.StartElement) (err error) {
	number := func(name string, limit, absent uint64) uint64 {
		text := attr(e, name)
		n, bad := strconv.ParseUint(text, 10, 64)
		if text == "" || text == "-1" || text == "4294967295" { // hwloc's "unknown"
			return absent
		} else if bad != nil || n > limit {
			err = fmt.Errorf("%s=%.40q is not a number from 0 to %d", name, text, limit)
		}
		return n
	}
	o := Object{CPUs: cpus}
	switch l {
	case Package, NUMA:
		o.ID = int(number("os_index", maxID, uint64(len(r.objects[l]))))
	case L3, L2, L1:
		o.Size = number("cache_size", 1<<50, 0)
		r.lineSize = cmp.Or(int(number("cache_linesize", maxLineSize, 0)), r.lineSize)
	}
	r.objects[l] = append(r.objects[l], o)
	return err
}

// parseMask reads hwloc's bitmap: 32-bit words, the highest first, where an empty word is 0.
func parseMask(text string) (cpuset.Set, error) {
	if text == "" {
		return nil, nil
	}
	if strings.HasPrefix(text, "0xf...f") { // infinite, as allowed_cpuset can be
		return cpuset.Range(0, MaxCPUs-1), nil
	}
	if strings.Count(text, ",") >= MaxCPUs/32 {
		return nil, fmt.Errorf("a cpuset is wider than %d CPUs", MaxCPUs)
	}
	words := strings.Split(text, ",")
	mask := make([]uint64, (len(words)+1)/2)
	for i, word := range words {
		n, err := strconv.ParseUint(cmp.Or(strings.TrimPrefix(word, "0x"), "0"), 16, 32)
		if err != nil {
			return nil, fmt.Errorf("%.80q is not a cpuset such as 0x000000ff", text)
		}
		at := len(words) - 1 - i
		mask[at/2] |= n << (at % 2 * 32)
	}
	return cpuset.FromMask(mask), nil
}

// close turns an OS device into a Device once everything about its PCI function is known.
func (r *xmlReader) close() {
	o := r.stack[len(r.stack)-1]
	r.stack = r.stack[:len(r.stack)-1]
	switch o.kind {
	case "PCIDev":
		r.addDevices(o)
	case "OSDev":
		for i := len(r.stack) - 1; i >= 0; i-- {
			if f := r.stack[i]; f.kind == "PCIDev" {
				f.members = append(f.members, o)
				return
			}
		}
		r.addDevices(&xmlObject{cpus: o.cpus, members: []*xmlObject{o}})
	}
}

// addDevices goes by names and infos, since osdev_type changed its meaning in hwloc 3.
func (r *xmlReader) addDevices(f *xmlObject) {
	base := Device{Up: true, CPUs: f.cpus, PCI: f.pci, Vendor: f.vendor}
	for _, o := range r.stack {
		if o.kind == "Bridge" && o.pci != "" && f.pci != "" {
			base.Bridges = append(base.Bridges, o.pci)
		}
	}
	gpu := base
	nameRank := 0
	for _, m := range f.members {
		d := base
		d.OSName = m.name
		switch {
		case m.info["NodeGUID"] != "":
			d.Type = OpenFabrics
			d.UUID = fabricUUID(m.info["NodeGUID"], m.info["SysImageGUID"])
			d.choosePort(func(port string) (string, string) { return m.info["Port"+port+"State"], m.info["Port"+port+"GID0"] })
		case m.info["Address"] != "":
			d.Type = Network
			d.UUID = interfaceUUID(m.info["Address"])
			d.Endpoint = m.info["Address"]
			d.Up = m.info[linkInfo] != "down"
			d.Virtual = m.info[virtualInfo] != ""
		case m.osType == strconv.Itoa(osdevBlock) || m.info["SectorSize"] != "":
			d.Type = Block
			d.UUID = blockUUID(r.host, m.name)
		}
		if d.Type != 0 {
			r.devices = append(r.devices, d)
			continue
		}
		if rank := gpuNameRank(m.name, f.class); rank > nameRank {
			gpu.OSName = m.name
			nameRank = rank
		}
		if id := m.info["NVIDIAUUID"]; id != "" {
			gpu.Vendor, gpu.VendorID = NVIDIA, id
		} else if id := m.info["AMDUUID"]; id != "" {
			gpu.Vendor, gpu.VendorID = AMD, id
		} else if m.info["LevelZeroUUID"] != "" && gpu.VendorID == "" {
			gpu.Vendor, gpu.VendorID = Intel, strconv.Itoa(r.intelGPUs)
			r.intelGPUs++
		}
	}
	if nameRank > 0 {
		gpu.Type = GPU
		gpu.UUID = gpuUUID(r.host, gpu.OSName)
		r.devices = append(r.devices, gpu)
	}
}

// gpuNameRank says how good a name for a GPU an OS device has; 0 if it does not make one.
func gpuNameRank(name, pciClass string) int {
	switch stem := strings.TrimRight(name, "0123456789"); {
	case stem == "cuda":
		return 3
	case stem == "nvml" || stem == "rsmi" || stem == "ze" || stem == "nvidia":
		return 2
	case stem == "renderD" && isGPUClass(pciClass):
		return 1
	}
	return 0
}

// isGPUClass takes a PCI class in hexadecimal: a display controller, or an accelerator.
func isGPUClass(class string) bool {
	return strings.HasPrefix(class, "03") || strings.HasPrefix(class, "12")
}

// choosePort sets an RDMA card's first active port, or failing that its first.
// A card that tells nothing of its ports is taken to work.
func (d *Device) choosePort(read func(port string) (state, gid string)) {
	for port := range 9 { // some cards count from 0
		state, gid := read(strconv.Itoa(port))
		if state == "" {
			continue
		}
		up := strings.HasPrefix(state, portActive)
		if up || d.Up {
			d.Port, d.Endpoint, d.Up = port, gid, up
		}
		if up {
			return
		}
	}
}
