package place

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// A group is the devices of one rank.
type group struct {
	devices  []topo.Device
	locality *topo.Object
}

// deviceClass returns the types that device= asks for, or 0 if it names one device.
func (p *Policy) deviceClass() topo.DeviceType {
	switch strings.ToLower(p.device) {
	case "gpu":
		return topo.GPU
	case "network", "nic", "fabric", "openfabrics":
		return topo.Network | topo.OpenFabrics
	case "block":
		return topo.Block
	}
	return 0
}

// matching returns the working devices of a node that device= means.
func (p *Policy) matching(n *Node) []topo.Device {
	class := p.deviceClass()
	physical := slices.ContainsFunc(n.Devices, func(d topo.Device) bool { return d.Type&class != 0 && !d.Virtual })
	var found []topo.Device
	for _, d := range n.Devices {
		if d.Up && (class == 0 && d.Named(p.device) || d.Type&class != 0 && d.Virtual != physical) {
			found = append(found, d)
		}
	}
	return found
}

// groupDevices divides a node's devices among ranks to come, the least used first.
func (a *app) groupDevices(s *nodeState) error {
	devices := a.matching(&s.Node)
	for _, d := range devices {
		if d.Type == topo.GPU && d.VendorID == "" {
			return noRoom("the GPU %s of %s has no vendor's id, so a rank cannot be told to use it; "+
				"check that its driver is loaded (an XML topology needs hwloc's nvml, rsmi or levelzero back end)",
				d.OSName, s.Name)
		}
	}
	if a.interleave != topo.Machine {
		devices = interleave(devices, s.Topo, a.interleave)
	}
	if !a.shared && a.deviceClass() != 0 {
		devices = slices.DeleteFunc(devices, func(d topo.Device) bool { return s.devices[d.OSName] > 0 })
	}
	if a.avoidSharing && !a.shared && (a.deviceClass() != 0 || a.req.Exclusive) {
		devices = slices.DeleteFunc(devices, func(d topo.Device) bool { return d.Type == topo.GPU && s.Load.device(d) > 0 })
	}
	use := func(d topo.Device) int { return s.Load.device(d) + int(s.devices[d.OSName]) }
	slices.SortStableFunc(devices, func(d, e topo.Device) int { return use(d) - use(e) })

	for chunk := range slices.Chunk(devices, max(a.ndev, 1)) {
		if len(chunk) < a.ndev {
			break
		}
		var cpus cpuset.Set
		for _, d := range chunk {
			cpus = cpus.Union(s.Topo.Enclosing(d.CPUs).CPUs)
		}
		g := group{chunk, s.Topo.Enclosing(cpus)}
		if a.bind.to == toObject && a.pe == 0 {
			if o := s.Topo.Above(a.bind.level, g.locality.First); o != nil && !g.locality.CPUs.Contains(o.CPUs) {
				return noRoom("cannot bind to a %s, which is wider than the CPUs %s that are local to %s on %s; "+
					"bind to something smaller, or drop --bind-to",
					a.bind.level, g.locality.CPUs, chunk[0].OSName, s.Name)
			}
		}
		s.groups = append(s.groups, g)
	}
	somewhere := func(d topo.Device) bool { return !s.Topo.Enclosing(d.CPUs).CPUs.Equal(s.Topo.CPUs()) }
	if len(s.groups) > 0 && a.binds(s) && !slices.ContainsFunc(devices, somewhere) {
		a.note("device=%s is equally near every CPU on some node, so it does not narrow the binding there", a.device)
	}
	return nil
}

func (l *Load) device(d topo.Device) int {
	if l == nil {
		return 0
	}
	return l.devices[d.OSName]
}

// interleave reorders devices so that they alternate between the objects of a level.
func interleave(devices []topo.Device, t *topo.Topology, level topo.Level) []topo.Device {
	type turn struct {
		round, object int
		device        topo.Device
	}
	turns := make([]turn, len(devices))
	seen := map[int]turn{}
	for i, d := range devices {
		index := t.IndexOf(level, t.Enclosing(d.CPUs).CPUs.First())
		next, ok := seen[index]
		if !ok {
			next.object = len(seen)
		}
		turns[i] = turn{next.round, next.object, d}
		next.round++
		seen[index] = next
	}
	slices.SortFunc(turns, func(a, b turn) int { return cmp.Or(a.round-b.round, a.object-b.object) })
	for i := range turns {
		devices[i] = turns[i].device
	}
	return devices
}

// takeDevices places a rank on the next group. One device that is named takes all ranks.
func (a *app) takeDevices(s *nodeState, again bool) bool {
	again = again || a.deviceClass() == 0
	for tries := len(s.groups); tries > 0 && (again || s.cursor < len(s.groups)); tries-- {
		s.cursor++
		if a.takeOn(s, (s.cursor-1)%len(s.groups)) {
			return true
		}
		if tries == 1 || !again && s.cursor == len(s.groups) {
			return false // takeOn has said why
		}
	}
	if a.obstacle == nil || len(s.groups) > 0 { // a node that has none says the least
		a.obstacle = func() string { return a.deviceShortage(s) }
	}
	return false
}

func (a *app) deviceShortage(s *nodeState) string {
	working := a.matching(&s.Node)
	switch {
	case s.Withheld != "" && a.deviceClass() == topo.GPU:
		return fmt.Sprintf("%s has too few GPUs for the job, %d, since %s; ask for more, or add the qualifier :shared",
			s.Name, len(working), s.Withheld)
	case len(working) == 0:
		var names []string
		for _, d := range s.Devices {
			names = append(names, d.OSName)
			if !d.Up {
				names[len(names)-1] += " (down)"
			}
		}
		return fmt.Sprintf("%s has no working device that device=%s matches; its devices are: %.400s",
			s.Name, a.device, cmp.Or(strings.Join(names, ", "), "none"))
	case len(working) < a.ndev:
		return fmt.Sprintf("ndev=%d is more than the %d that device=%s matches on %s", a.ndev, len(working), a.device, s.Name)
	}
	return fmt.Sprintf("the %s that device=%s matches on %s are given out; "+
		"add the qualifier :shared, or use ppr:N:device=%[2]s",
		plural(len(working), "device"), a.device, s.Name)
}
