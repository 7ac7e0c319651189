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

func (n *node) setDevices(found []topo.Device) {
	n.devices = found
	if n.Assumed != nil {
		n.devices = n.AssumedDevices
	}
	if n.OnlyGPUs != nil {
		n.devices = slices.DeleteFunc(slices.Clone(n.devices), func(d topo.Device) bool {
			return d.Type == topo.GPU && !slices.Contains(n.OnlyGPUs, d.OSName)
		})
	}
}

func (p *nodePool) devicesChanged(d *daemon, found []topo.Device) {
	if d.Vpid == 0 {
		report := *p.localReport
		report.Devices = found
		report.Unsurveyed = false
		p.localReport = &report
	}
	if p.config.Mode == OnPaper {
		for _, n := range p.All() {
			p.learn(n, p.localReport) // Each is taken to be like this machine.
		}
	}
	n := d.Node
	if n == nil {
		return
	}
	before := n.devices
	n.setDevices(found)
	p.changed = true
	if n.unsurveyed {
		n.unsurveyed = false
		return
	}
	for _, device := range topo.Changed(before, n.devices) {
		kind := api.EventDeviceDown
		if device.Up {
			kind = api.EventDeviceUp
		}
		p.out.emit(api.Event{Type: kind, Node: n.Name, Device: device.OSName})
	}
}

// surveyed reports whether the devices of every node that is up are known, and
// asks for those that are not.
func (p *nodePool) surveyed() bool {
	var ask []wire.Vpid
	known := true
	for _, n := range p.All() {
		if n.phase != up || !n.unsurveyed {
			continue
		}
		known = false
		if n.surveying {
			continue
		}
		n.surveying = true
		if n.daemon != nil {
			ask = append(ask, n.daemon.Vpid)
		} else {
			ask = []wire.Vpid{0}
		}
	}
	if ask != nil {
		p.out.do(Send{To: ask, Message: &wire.Survey{}})
	}
	return known
}
