package daemon

import (
	"net/netip"
	"os"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/node/featurehelper"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/secure"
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
		report.Memory, _ = proc.Memory()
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
	memory, _ := proc.Memory()
	d.send(&wire.Devices{Devices: all, Memory: memory})
	if len(changed) > 0 {
		d.runner.DevicesChanged(changed)
	}
}

// networks lists the node's addresses with their prefixes, those of IPv4 first.
func (d *Daemon) networks() (texts []string) {
	prefixes, err := secure.Networks(d.options.Settings.Include, d.options.Settings.Exclude)
	if err != nil {
		d.log.Warn("cannot list the node's addresses", "node", d.options.Node, "error", err)
	}
	slices.SortStableFunc(prefixes, func(a, b netip.Prefix) int { return a.Addr().BitLen() - b.Addr().BitLen() })
	for _, p := range prefixes {
		texts = append(texts, p.String())
	}
	return texts
}

func (d *Daemon) reportLoad(q *wire.AskLoad) {
	load := api.Load{Average: proc.LoadAverage()}
	load.Memory, load.MemoryUsed = proc.Memory()
	d.send(&wire.NodeLoad{Question: q.Question, Load: load})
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
