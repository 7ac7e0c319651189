package daemon

import (
	"context"
	"log/slog"
	"reflect"
	"sync"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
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
	current  chan struct{}
	scanning sync.Mutex

	mu                sync.Mutex
	found             []topo.Device
	scanned, reported bool
	// described is set when jobs are placed on a description of the node, whose
	// CPUs may not exist. assumed are then its devices, if it has its own.
	described bool
	assumed   []topo.Device
}

// discover reads the CPUs. It returns the reason if it had to guess them.
func (h *hardware) discover() (fault string) {
	h.allowed = topo.Allowed()
	h.described = h.root != ""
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

// scan reads the devices, and returns them. After the first report it also tells
// of any change.
func (h *hardware) scan() []topo.Device {
	h.scanning.Lock() // Lists must be told in the order read.
	defer h.scanning.Unlock()
	found, err := topo.DiscoverDevices(h.root, h.node)
	if err != nil {
		h.log.Warn("cannot read the devices", "node", h.node, "error", err)
	}
	h.mu.Lock()
	before := h.found
	first := !h.scanned
	tell := h.reported
	h.found = found
	h.scanned = true
	h.mu.Unlock()
	switch {
	case !tell:
	case first:
		h.changed(found, nil)
	case !reflect.DeepEqual(before, found):
		h.changed(found, topo.Changed(before, found))
	}
	return found
}

// watch follows the devices' links from now on, in a goroutine that ends with the
// daemon. The channel is closed once they have been read. A DVM for one job calls
// it only when something asks about devices, since most jobs never do.
func (h *hardware) watch() <-chan struct{} {
	h.watching.Do(func() {
		h.current = make(chan struct{})
		scanned := sync.OnceFunc(func() { close(h.current) })
		go func() {
			defer scanned()
			err := topo.WatchLinks(h.ctx, func() {
				h.scan()
				scanned()
			})
			if err != nil {
				h.log.Warn("cannot watch the network interfaces", "node", h.node, "error", err)
				h.scan()
			}
		}()
	})
	return h.current
}

func (h *hardware) assume(devices []topo.Device) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.described = true
	h.assumed = append([]topo.Device{}, devices...)
}

// Devices implements runner.Hardware.
func (h *hardware) Devices() []topo.Device {
	<-h.watch()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.assumed != nil {
		return h.assumed
	}
	return h.found
}

// Topology implements runner.Hardware.
func (h *hardware) Topology() *topo.Topology { return h.topology }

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
