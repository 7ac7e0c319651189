package pmix

import (
	"slices"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
)

const (
	keyDistances   = "pmix.dev.dist"
	keyEndpoints   = "pmix.fab.endpt"
	keyDeviceID    = "pmix.dev.id"
	keyCPUs        = "pmix.cpuset"
	keyLocality    = "pmix.locstr"
	keyIncarnation = "pmix.reinc"
)

func isDeviceKey(key string) bool {
	return key == keyDistances || key == keyEndpoints || key == keyDeviceID
}

// DeviceKeys describes this node's devices as they are now, for one of its ranks, and
// what else only this node knows of the rank. An empty list is still sent, to replace
// one that a client has cached.
func (s *Server) DeviceKeys(j *store.Job, rank int) []wire.Entry {
	local, _ := j.Share().Local(rank)
	binding := j.Layout.Binding(j.Here, local)
	devices := s.Devices()
	cpus := cpuset.FromMask(binding.CPUs)
	t := s.Topology()
	var distances []topo.Distance
	if t != nil {
		distances = t.Distances(cpus, devices)
	}
	nics := slices.DeleteFunc(slices.Clone(devices), func(d topo.Device) bool { return !d.IsNIC() || !d.Up })
	entries := []wire.Entry{
		entryOf(keyDistances, pack.Array(pack.TypeDistance, distances, func(w *pack.Writer, d topo.Distance) {
			w.Text(d.Device.UUID).Text(d.Device.OSName).Uint(uint64(d.Device.Type)).Uint(uint64(d.Min)).Uint(uint64(d.Max))
		})),
		entryOf(keyEndpoints, pack.Array(pack.TypeEndpoint, nics, func(w *pack.Writer, d topo.Device) {
			w.Text(d.UUID).Text(d.OSName).Blob([]byte(d.Endpoint))
		})),
		entryOf(keyIncarnation, u32(j.Peer(rank).Incarnation())),
	}
	if binding.Movable() {
		entries = append(entries, entryOf(keyCPUs, pack.Text("hwloc:"+cpuset.Set(binding.CPUs).String())))
	}
	if t != nil && !cpus.Empty() {
		entries = append(entries, entryOf(keyLocality, pack.Text(t.Locality(cpus))))
	}
	var assigned []topo.Device
	for _, name := range binding.Devices {
		if i := slices.IndexFunc(devices, func(d topo.Device) bool { return d.OSName == name }); i >= 0 {
			assigned = append(assigned, devices[i])
		}
	}
	if len(assigned) > 0 {
		write := func(w *pack.Writer, d topo.Device) { w.Text(d.UUID).Text(d.OSName).Uint(uint64(d.Type)) }
		entries = append(entries, entryOf(keyDeviceID, pack.Array(pack.TypeDevice, assigned, write)))
	}
	return entries
}

// writeDevices writes DeviceKeys. A peer without the type for a device gets its UUID.
func (c *conn) writeDevices(w *pack.Writer, entries []wire.Entry) {
	for _, e := range entries {
		if e.Key == keyDeviceID && !c.readsDevices {
			uuids := pack.NewReader(e.Value).Value().DeviceUUIDs()
			e = entryOf(e.Key, pack.Array(pack.TypeString, uuids, func(w *pack.Writer, uuid string) { w.Text(uuid) }))
		}
		writeEntries(w, []wire.Entry{e})
	}
}

// The values of pmix_link_state_t.
const (
	linkDown = 1
	linkUp   = 2
)

// DeviceChanged tells this node's ranks and tools that a link went or came.
func (s *Server) DeviceChanged(d topo.Device) {
	state, word := byte(linkDown), "down"
	if d.Up {
		state, word = linkUp, "up"
	}
	s.node.Announce(&wire.Notification{
		Code: int(eventFabricUpdated), Source: s.self(),
		Info: new(pack.Writer).Infos(pack.Infos{
			// A default handler must not get it: Open MPI 4's aborts the job.
			pack.KV(keyNonDefault, pack.Bool(true)),
			pack.KV(keyDeviceID, pack.Text(d.UUID)),
			pack.KV("pmix.fabdev.nm", pack.Text(d.OSName)),
			pack.KV("pmix.fabdev.state", pack.Value{Type: pack.TypeLinkState, Payload: []byte{state}}),
			pack.KV("pmix.hname", pack.Text(s.Node)),
			pack.KV(keyText, pack.Text(d.OSName+" on "+s.Node+" is "+word)),
		}).Bytes(),
	})
}
