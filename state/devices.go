package state

import (
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
)

func (n *node) gpus() []topo.Device { return gpusOf(n.devices) }

func gpusOf(devices []topo.Device) []topo.Device {
	return slices.DeleteFunc(slices.Clone(devices), func(d topo.Device) bool { return d.Type != topo.GPU })
}

// setDevices keeps, of the GPUs, those that are ours by the best evidence: an enclosing
// job's word, then R, then the variables that the daemon was started with.
func (n *node) setDevices(found []topo.Device) {
	if n.Assumed != nil {
		found = n.AssumedDevices
	}
	n.gpusFound = len(gpusOf(found))
	switch {
	case n.OnlyGPUs != nil:
		kept := slices.DeleteFunc(slices.Clone(found), func(d topo.Device) bool {
			return d.Type == topo.GPU && !slices.Contains(n.OnlyGPUs, d.OSName)
		})
		n.devices = append(kept, topo.Instances(found, n.OnlyGPUs)...)
	case n.Promise != nil && len(n.Promise.GPUs) > 0:
		n.devices = topo.KeepNumbered(found, n.Promise.GPUs)
	default:
		n.devices = n.grant.Apply(found)
	}
	n.withheld = n.whyWithheld()
}

// whyWithheld says why the node offers fewer GPUs than it has, if it does.
func (n *node) whyWithheld() string {
	switch {
	case n.gpusFound == 0 || n.OnlyGPUs != nil || len(n.gpus()) >= n.gpusFound:
		return ""
	case n.Promise != nil && len(n.Promise.GPUs) > 0:
		return "R grants only the GPUs " + n.Promise.GPUs.String()
	}
	return "its daemon was started with " + strings.Join(n.grant, " ")
}

func (p *nodePool) devicesChanged(d *daemon, news *wire.Devices) {
	found := news.Devices
	if d.Vpid == 0 {
		report := *p.localReport
		report.Devices = found
		report.Memory = news.Memory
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
	n.memory = news.Memory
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

func (n *node) awaitsSurvey() bool { return n.phase == up && n.unsurveyed }

// expectSurvey must follow whatever may make a node await one.
func (p *nodePool) expectSurvey(n *node) {
	if n.awaitsSurvey() {
		p.unasked = append(p.unasked, n)
	}
}

// surveyed reports whether the devices of every node that is up are known, and
// asks for those that are not.
func (p *nodePool) surveyed() bool {
	var ask []wire.Vpid
	p.asked = append(p.asked, p.unasked...)
	for _, n := range p.unasked {
		if !n.awaitsSurvey() || n.surveying {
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
	p.unasked = nil
	for len(p.asked) > 0 && !p.asked[0].awaitsSurvey() {
		p.asked = p.asked[1:]
	}
	return len(p.asked) == 0
}
