package topo

import (
	"fmt"
	"slices"
	"strings"
)

// pciPath returns the addresses from a device's root port down to the device itself.
func (d Device) pciPath() []string { return append(slices.Clone(d.Bridges), d.PCI) }

// bus returns the domain and bus of a PCI address, as "0000" and "3b".
func bus(address string) (domain, number string) {
	domain, rest, _ := strings.Cut(address, ":")
	number, _, _ = strings.Cut(rest, ":")
	return domain, number
}

// deviceTree writes devices that are in PCI order below their bridges. Open MPI takes
// the NIC that is fewest bridges away from a GPU for the nearest.
func (w *xmlWriter) deviceTree(devices []Device, depth int) {
	rootBus := func(d Device) string {
		domain, number := bus(d.pciPath()[0])
		return domain + ":" + number
	}
	for _, below := range groupBy(devices, rootBus) {
		if !isPCIAddress(below[0].PCI) {
			for _, d := range below {
				w.device(d, depth)
			}
			continue
		}
		w.begin(depth, "Bridge")
		fmt.Fprintf(w, " bridge_type=\"0-1\" depth=\"0\" bridge_pci=\"%s\">\n", busRange(below, 0))
		w.bridged(below, 0, depth+1)
		w.end(depth)
	}
}

// bridged writes devices that share their first hops bridges.
func (w *xmlWriter) bridged(devices []Device, hops, depth int) {
	for _, below := range groupBy(devices, func(d Device) string { return d.pciPath()[hops] }) {
		address := below[0].pciPath()[hops]
		if i := slices.IndexFunc(below, func(d Device) bool { return d.PCI == address }); i >= 0 {
			w.device(below[i], depth)
			below = slices.Delete(below, i, i+1)
		}
		if len(below) == 0 {
			continue
		}
		w.begin(depth, "Bridge")
		fmt.Fprintf(w, ` bridge_type="1-1" depth="%d" bridge_pci="%s"`, hops+1, busRange(below, hops+1))
		fmt.Fprintf(w, ` pci_busid="%s" pci_type="0604 [0000:0000] [0000:0000] 00"`, escape(address))
		w.WriteString(" pci_link_speed=\"0.000000\">\n")
		w.bridged(below, hops+1, depth+1)
		w.end(depth)
	}
}

// busRange spans the buses behind the bridge that is so many hops above all the devices.
func busRange(devices []Device, hops int) string {
	domain, first := bus(devices[0].pciPath()[hops])
	last := first
	for _, d := range devices {
		_, number := bus(d.PCI)
		last = max(last, number)
	}
	return escape(fmt.Sprintf("%s:[%s-%s]", domain, first, last))
}

// groupBy divides devices by a key, in the order in which the keys first appear.
func groupBy(devices []Device, key func(Device) string) (groups [][]Device) {
	at := map[string]int{}
	for _, d := range devices {
		i, seen := at[key(d)]
		if !seen {
			i = len(groups)
			at[key(d)] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], d)
	}
	return groups
}
