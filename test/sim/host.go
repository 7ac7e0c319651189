package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/resource/topo"
)

// A Host is a machine. Its exported fields may be changed at any time.
type Host struct {
	Name     string
	Topology *topo.Topology
	Devices  []topo.Device
	// Refusal is why no daemon can start on it. With Shy, only the controller's
	// logins succeed.
	Refusal string
	Shy     bool
	// Delay is added to the time that its daemon takes to start.
	Delay time.Duration
	// Active are its features. With Lies, setting one does nothing.
	Active []string
	Lies   bool
	// Memory is in bytes. With Sick, every rank that starts there fails at once.
	Memory int64
	Sick   bool
	// Starts counts the daemons that were started on it.
	Starts int

	cut bool
	// busy and portBusy are until when a Model has its CPU and its network port at work.
	busy, portBusy time.Time
	// Its traffic is held up from congested to clear.
	congested, clear time.Time
	daemons          []*daemon
}

var fourCores = topo.Flat(4)

// Host returns the named machine, which exists from then on.
func (w *World) Host(name string) *Host {
	if w.hosts[name] == nil {
		w.hosts[name] = &Host{Name: name, Topology: fourCores, Memory: 4 << 30}
	}
	return w.hosts[name]
}

// Running reports whether a daemon runs on the host.
func (h *Host) Running() bool { return len(h.daemons) > 0 }

// Crash kills a host's daemons. Their peers learn of it at once.
func (w *World) Crash(name string) {
	w.tracef("%s crashes", name)
	if w.disk != nil {
		w.disk.loseUnsynced(name)
	}
	for _, d := range w.Host(name).daemons {
		d.exit()
	}
}

// Cut silently drops all of a host's traffic, until Mend. The links that it had
// never recover.
func (w *World) Cut(name string) {
	w.tracef("%s is cut off", name)
	h := w.Host(name)
	h.cut = true
	for _, d := range h.daemons {
		for _, id := range slices.Sorted(maps.Keys(d.sockets)) {
			if s := d.sockets[id]; d.controller == nil && s.peer.daemon.controller == nil {
				s.sever()
			}
		}
	}
}

// Mend undoes Cut.
func (w *World) Mend(name string) { w.Host(name).cut = false }

// Congest holds up a host's traffic for a time, and loses none of it.
func (w *World) Congest(name string, d time.Duration) {
	w.tracef("%s is congested for %s", name, d)
	h := w.Host(name)
	if w.Now.Sub(w.lastClear) > LinkTimeout {
		w.congestions = 0
	}
	w.congestions++
	w.lastClear = latest(w.lastClear, w.Now.Add(d))
	if h.clear.Before(w.Now) {
		h.congested = w.Now
	}
	h.clear = latest(h.clear, w.Now.Add(d))
}

// Suspend stops the controller's process for a time, as Ctrl-Z does.
func (w *World) Suspend(d time.Duration) {
	if w.self.alive && !w.self.suspended() && w.disk == nil {
		w.self.apply(core.Suspending{})
		w.self.resumes = w.Now.Add(d)
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
