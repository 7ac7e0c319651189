package state

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
)

func (n *node) gpus() []topo.Device {
	return slices.DeleteFunc(slices.Clone(n.devices), func(d topo.Device) bool { return d.Type != topo.GPU })
}

func (m *Machine) setDevices(n *node, found []topo.Device) {
	if n.devices = found; n.Assumed != nil {
		n.devices = n.AssumedDevices
	}
	if n.OnlyGPUs != nil {
		n.devices = slices.DeleteFunc(slices.Clone(n.devices), func(d topo.Device) bool {
			return d.Type == topo.GPU && !slices.Contains(n.OnlyGPUs, d.OSName)
		})
	}
}

func (m *Machine) devicesChanged(d *daemon, found []topo.Device) {
	if d == m.self {
		report := *m.selfReport
		report.Devices, report.Unsurveyed, m.selfReport = found, false, &report
	}
	if m.Mode == OnPaper {
		for _, n := range m.pool.All() {
			m.learn(n, m.selfReport) // Each is taken to be like this machine.
		}
	}
	n := d.node
	if n == nil {
		return
	}
	before := n.devices
	m.setDevices(n, found)
	if m.nodesChanged = true; n.unsurveyed {
		n.unsurveyed = false
		return
	}
	for _, device := range topo.Changed(before, n.devices) {
		kind := api.EventDeviceDown
		if device.Up {
			kind = api.EventDeviceUp
		}
		m.emit(api.Event{Type: kind, Node: n.Name, Device: device.OSName})
	}
}

// surveyed reports whether the devices of every node that is up are known, and
// asks for those that are not.
func (m *Machine) surveyed() bool {
	var ask []wire.Vpid
	known := true
	for _, n := range m.pool.All() {
		if n.phase != up || !n.unsurveyed {
			continue
		}
		if known = false; n.surveying {
			continue
		}
		if n.surveying = true; n.daemon != nil {
			ask = append(ask, n.daemon.Vpid)
		} else {
			ask = []wire.Vpid{0}
		}
	}
	if ask != nil {
		m.do(Send{To: ask, Message: &wire.Survey{}})
	}
	return known
}

// whenKnown calls f once the DVM has formed and its devices are known, or never
// if it cannot form.
func (m *Machine) whenKnown(f func()) {
	m.when(func() bool { return m.formed && m.surveyed() }, f)
}
