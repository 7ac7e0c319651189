package pmix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

// Queries of what a tool has to run on, and of what it can ask of a spawn.

const keySlots = "pmix.num.slots"

func askDebugSupport(*conn, pack.Infos) (pack.Value, error) {
	return pack.Text(strings.Join([]string{
		keyStopInInit, keyStopOnExec, keyStopInApp, keyTarget, "pmix.dbg.dpnd", "pmix.dbg.dpproc",
	}, ",")), nil
}

// spawnKeys are the chief directives of a spawn, less "pmix.".
const spawnKeys = "host hostfile addhost addhostfile wdir path ppr mapby rankby bindto pset.nm preloadbin " +
	"preloadfiles spwn.tgt timeout recover maxrestarts nohup stdin cospawn debugger colproc colnum.node colnum.proc"

func askSpawnSupport(*conn, pack.Infos) (pack.Value, error) {
	return pack.Text("pmix." + strings.ReplaceAll(spawnKeys, " ", ",pmix.")), nil
}

func askJobSize(c *conn, qualifiers pack.Infos) (pack.Value, error) {
	j, err := c.client().Job(c.ctx, cmp.Or(subject(qualifiers), c.peer.Job))
	if err != nil {
		return pack.Value{}, err
	}
	return u32(j.Size), nil
}

// reservationNamed returns the one that qualifiers name by id, label or number, or nil if they name none.
func (c *conn) reservationNamed(qualifiers pack.Infos) (*api.Reservation, error) {
	id, label := qualifiers.Text(keyAllocationID), qualifiers.Text(keyRequestID)
	number, _ := qualifiers.Int(keySessionID)
	if id == "" && label == "" && number == 0 {
		return nil, nil
	}
	all, err := c.client().Reservations(c.ctx)
	for _, r := range all {
		if cmp.Or(id, r.ID) == r.ID && cmp.Or(label, r.Label) == r.Label && cmp.Or(uint32(number), r.Number) == r.Number {
			return &r, nil
		}
	}
	return nil, cmp.Or(err, error(errNoAnswer))
}

// allocated returns the nodes that are up or drained, of a reservation if qualifiers name one.
func (c *conn) allocated(qualifiers pack.Infos) ([]api.Node, error) {
	r, err := c.reservationNamed(qualifiers)
	if err != nil {
		return nil, err
	}
	nodes, err := c.client().Nodes(c.ctx)
	return slices.DeleteFunc(slices.Clone(nodes), func(n api.Node) bool {
		return n.State != api.NodeUp && n.State != api.NodeDrained || r != nil && !slices.Contains(r.Nodes, n.Name)
	}), err
}

func askAllocation(c *conn, qualifiers pack.Infos) (pack.Value, error) {
	nodes, err := c.allocated(qualifiers)
	list := make(pack.Infos, len(nodes))
	for i, n := range nodes {
		list[i] = pack.KV("pmix.node.info", pack.InfoArray(pack.Infos{
			pack.KV("pmix.hname", pack.Text(n.Name)), pack.KV(keySlots, u32(n.Slots)),
		}))
	}
	return pack.InfoArray(list), err
}

func askSlots(c *conn, qualifiers pack.Infos) (pack.Value, error) {
	nodes, err := c.allocated(qualifiers)
	slots := 0
	for _, n := range nodes {
		slots += n.Slots
	}
	return u32(slots), err
}

func askAllocationIDs(c *conn, _ pack.Infos) (pack.Value, error) {
	all, err := c.client().Reservations(c.ctx)
	var ids pack.Infos
	for _, r := range all {
		ids = append(ids, pack.KV(keyAllocationID, pack.Text(r.ID)))
	}
	return pack.InfoArray(ids), err
}

// ofReservation makes a query that must name a reservation.
func ofReservation(answer func(*api.Reservation, pack.Infos) (pack.Value, error)) queryHandler {
	return func(c *conn, qualifiers pack.Infos) (pack.Value, error) {
		r, err := c.reservationNamed(qualifiers)
		if r == nil {
			return pack.Value{}, cmp.Or(err, error(api.Errorf(api.CodeInvalid, "no allocation is named")))
		}
		return answer(r, qualifiers)
	}
}

func allocationProperties(_ *api.Reservation, qualifiers pack.Infos) (pack.Value, error) {
	const releasable = "pmix.alloc.releasable"
	if cmp.Or(qualifiers.Text("pmix.alloc.property"), releasable) != releasable {
		return pack.Value{}, errNoAnswer
	}
	return pack.InfoArray(pack.Infos{pack.KV(releasable, pack.Bool(true))}), nil
}

func allocationStatus(r *api.Reservation, _ pack.Infos) (pack.Value, error) {
	if len(r.Nodes) == 0 {
		return pack.Text("pending"), nil
	}
	return pack.Text(fmt.Sprint("granted: ", strings.Join(r.Nodes, ","))), nil
}
