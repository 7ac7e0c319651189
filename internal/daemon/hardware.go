package daemon

import (
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cpuset"
	"github.com/goprte/goprte/internal/place"
	"github.com/goprte/goprte/internal/topo"
	"github.com/goprte/goprte/internal/wire"
)

// hardware is what a daemon knows of its node.
type hardware struct {
	ctx        context.Context
	log        *slog.Logger
	root, node string
	// allowed are the CPUs that the daemon really has.
	allowed  cpuset.Set
	topology *topo.Topology
	// changed is told each new list of devices, and which went up or down.
	changed func(all, changed []topo.Device)

	watching sync.Once
	mu       sync.Mutex
	found    []topo.Device
	scanned  bool
	// described is set when jobs are placed on a description of the node, whose
	// CPUs may not exist. assumed are then its devices, if it has its own.
	described bool
	assumed   []topo.Device
}

// discover reads the CPUs. It returns the reason if it had to guess them.
func (h *hardware) discover() (fault string) {
	h.allowed, h.described = topo.Allowed(), h.root != ""
	within := h.allowed
	if h.described {
		within = nil
	}
	var err error
	if h.topology, err = topo.Discover(h.root, within); err == nil {
		return ""
	}
	h.topology = topo.Flat(max(1, h.allowed.Count()))
	if h.described {
		return "cannot read its hardware: " + err.Error()
	}
	h.log.Warn("cannot read the hardware, so each CPU is taken for a core", "node", h.node, "error", err)
	h.described = true
	return ""
}

// scan reads the devices, and returns them. It tells of a change only with tell.
func (h *hardware) scan(tell bool) []topo.Device {
	h.mu.Lock()
	found, err := topo.DiscoverDevices(h.root, h.node)
	if err != nil {
		h.log.Warn("cannot read the devices", "node", h.node, "error", err)
	}
	before, first := h.found, !h.scanned
	h.found, h.scanned = found, true
	h.mu.Unlock()
	if tell && !reflect.DeepEqual(before, found) {
		if first {
			before = found
		}
		h.changed(found, topo.Changed(before, found))
	}
	return found
}

// watch has the devices read, if they were not, and from then on follows their
// links, in a goroutine that ends with the daemon. A DVM for one job calls it only
// when something asks about devices, since most jobs never do.
func (h *hardware) watch() {
	h.watching.Do(func() {
		h.scan(true)
		go func() {
			if err := topo.WatchLinks(h.ctx, func() { h.scan(true) }); err != nil {
				h.log.Warn("cannot watch the network interfaces", "node", h.node, "error", err)
			}
		}()
	})
}

// wantsDevices reports whether the answer to a request depends on devices.
func wantsDevices(request wire.Message) bool {
	switch r := request.(type) {
	case *wire.Spawn:
		return r.Spec != nil && slices.ContainsFunc(r.Spec.Apps, mapsByDevice)
	case *wire.Query:
		return r.Topic == wire.TopicDevices || r.Topic == wire.TopicTopology || r.Topic == wire.TopicResources
	case *wire.Acquire, *wire.Subscribe:
		return true
	}
	return false
}

func mapsByDevice(app api.App) bool {
	policy, _ := place.ParsePolicy(app.MapBy, "", "", app.MapFile.Name, app.MapFile.Data) // The controller refuses a bad one.
	return policy.NeedsDevices()
}

func (h *hardware) assume(devices []topo.Device) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.described, h.assumed = true, append([]topo.Device{}, devices...)
}

// Devices implements runner.Hardware.
func (h *hardware) Devices() []topo.Device {
	h.watch()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.assumed != nil {
		return h.assumed
	}
	return h.found
}

// Topology implements runner.Hardware. It is asked for when a rank first speaks
// PMIx, after which that rank may wait to hear of a device.
func (h *hardware) Topology() *topo.Topology {
	go h.watch()
	return h.topology
}

// Binding implements runner.Hardware.
func (h *hardware) Binding(cpus cpuset.Set) cpuset.Set {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.described {
		cpus = cpus.Intersect(h.allowed)
	}
	if cpus.Equal(h.allowed) {
		return nil
	}
	return cpus
}
