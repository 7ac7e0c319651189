package daemon

import (
	"os"

	"github.com/goprte/goprte/internal/node/featurehelper"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
)

// Report looks at the node, and hands what it finds to send. News of any change
// follows that.
func (d *Daemon) Report(send func(wire.Message)) {
	settings, node := d.options.Settings, d.options.Node
	report := &wire.Report{Addresses: d.addresses, Fault: d.hardware.discover(), Unsurveyed: !settings.SurveysAtStart()}
	report.Grant = topo.ReadGrant(os.Environ())
	report.Topology = d.hardware.topology.Encode()
	if settings.SurveysAtStart() {
		report.Devices = d.hardware.scan()
	}
	if host, _ := os.Hostname(); host != node && settings.Starter != wire.ByFork { // Pretended nodes have no names.
		report.Host = host
	}
	err := d.describe(report)
	if err != nil {
		report.Fault = "cannot read its topology: " + err.Error()
	}
	if report.Features, err = featurehelper.Read(d.ctx, settings.Features.For(node), node); err != nil {
		report.Fault = err.Error()
	}
	d.hardware.mu.Lock()
	d.hardware.reported = true
	d.hardware.mu.Unlock()
	send(report)
	if settings.SurveysAtStart() {
		d.hardware.watch()
	}
}

// describe replaces a report's hardware with that of the node's own copy of a file, whose
// devices have the node's own ids. Without one, the controller's copy stands for it.
func (d *Daemon) describe(report *wire.Report) error {
	file := d.options.Settings.TopologyFile
	if file == "" || d.options.Identity.Vpid == 0 {
		return nil
	}
	if stat, _ := os.Stat(file); stat == nil || !stat.Mode().IsRegular() {
		return nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	t, devices, err := topo.ParseXML(file, data, d.options.Node)
	if err == nil {
		report.Topology, report.Devices, report.Described = t.Encode(), devices, true
	}
	return err
}

func (d *Daemon) devicesChanged(all, changed []topo.Device) {
	d.send(&wire.Devices{Devices: all})
	if len(changed) > 0 {
		d.runner.DevicesChanged(changed)
	}
}

// setFeatures runs the site's helpers, which end at the latest when the daemon does.
func (d *Daemon) setFeatures(m *wire.SetFeatures) {
	node := d.options.Node
	conf := d.options.Settings.Features.For(node)
	var result wire.FeaturesSet
	err := featurehelper.Set(d.ctx, conf, node, m.Set)
	if err == nil && m.Reboot {
		if err = featurehelper.Reboot(d.ctx, conf, node, m.Set); err == nil {
			return
		}
	} else if err == nil {
		result.State, err = featurehelper.Read(d.ctx, conf, node)
	}
	if err != nil {
		result.Fault = err.Error()
	}
	if d.ctx.Err() == nil {
		d.send(&result)
	}
}
