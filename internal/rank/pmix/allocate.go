package pmix

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

// The values of pmix_alloc_directive_t, and the keys that name an allocation.
const (
	allocateNew     = 1
	allocateExtend  = 2
	allocateRelease = 3

	keyAllocationID = "pmix.alloc.id"
	keyRequestID    = "pmix.alloc.reqid"
)

// allocate maps PMIx's allocations onto reservations.
func (c *conn) allocate(r *request) {
	directive := r.One().Byte()
	infos := r.Infos()
	if r.malformed() {
		return
	}
	c.background(func() {
		results, err := c.reserve(directive, infos)
		var e *api.Error
		switch {
		case err == nil:
			r.reply(statusOK.begin().Infos(results))
			c.raise(eventDVMReady, results...)
			return
		case errors.As(err, &e) && (e.Code == api.CodeCannotStart || e.Code == api.CodeNodeLost):
			c.raise(eventDVMChangeFailed,
				pack.KV(keyText, pack.Text(e.Message)),
				pack.KV(keyRequestID, pack.Text(infos.Text(keyRequestID))))
		}
		c.printError("cannot change the allocation: %v", err)
		r.finish(statusOfError(err))
	})
}

func (c *conn) reserve(directive byte, infos pack.Infos) (pack.Infos, error) {
	claim, err := claimOf(infos)
	if err != nil {
		return nil, err
	}
	target := api.Target{ID: infos.Text(keyAllocationID)}
	if target.ID == "" {
		target.Label = claim.Label
	}
	// A warning may be due as soon as the reservation exists, and waits in the
	// stream until the reservation is known to be the peer's.
	known := func(*api.Reservation) {}
	if claim.Warn > 0 {
		if known, err = c.awaitWarning(claim.Warn); err != nil {
			return nil, err
		}
	}
	var made *api.Reservation
	switch directive {
	case allocateNew:
		made, err = c.client().Reserve(c.ctx, claim)
	case allocateExtend:
		claim.Label = ""
		made, err = c.client().Extend(c.ctx, target, claim)
	case allocateRelease:
		err = c.release(target, claim)
	default:
		err = api.Errorf(api.CodeUnsupported, "allocation directive %d is not supported", directive)
	}
	known(made)
	if made == nil {
		isName := func(i pack.Info) bool { return i.Key == keyAllocationID || i.Key == keyRequestID }
		return slices.DeleteFunc(infos, func(i pack.Info) bool { return !isName(i) }), err
	}
	return reservationInfos(made), err
}

// release gives up the nodes that a claim names or counts, or else a whole reservation.
// Beside nodes, a label may be only the request's own name.
func (c *conn) release(target api.Target, claim api.Claim) error {
	switch {
	case claim.Nodes == 0 && claim.Hosts.Empty():
		return c.client().Release(c.ctx, target)
	case claim.Nodes == 0:
		target.Label = ""
	case target.Label != "":
		if r, _ := c.reservationNamed(pack.Infos{pack.KV(keyRequestID, pack.Text(target.Label))}); r == nil {
			target.Label = ""
		}
	}
	return c.client().ReleaseNodes(c.ctx, target, claim)
}

// reservationInfos describes a reservation, which may be nil.
func reservationInfos(made *api.Reservation) pack.Infos {
	if made == nil {
		return nil
	}
	return pack.Infos{
		pack.KV(keyAllocationID, pack.Text(made.ID)),
		pack.KV(keyRequestID, pack.Text(made.Label)),
		pack.KV("pmix.alloc.nlist", pack.Text(strings.Join(made.Nodes, ","))),
		pack.KV(keySessionID, u32(int(made.Number))),
	}
}

func claimOf(infos pack.Infos) (claim api.Claim, err error) {
	nodes, counted := infos.Int("pmix.alloc.nnodes")
	_, listed := infos.Get("pmix.alloc.nlist")
	if (counted || listed) && nodes == 0 && infos.Text("pmix.alloc.nlist") == "" && infos.Text("pmix.alloc.time") == "" {
		// A release would take it for all.
		return claim, api.Errorf(api.CodeInvalid, "the list or the number of nodes is empty")
	}
	claim = api.Claim{
		Nodes: int(nodes), Label: infos.Text(keyRequestID), Owner: infos.Text("pmix.alloc.tgt"),
		Share: infos.Flag("pmix.alloc.share"),
		Time:  seconds(infos, "pmix.alloc.time"), Warn: seconds(infos, "pmix.alloc.wtmo"),
	}
	if list := infos.Text("pmix.alloc.nlist"); list != "" {
		claim.Hosts.Lists = []string{list}
		claim.Nodes = 0
	}
	if n, ok := infos.Int("pmix.alloc.inhrt"); ok {
		kinds := []api.Inherit{api.InheritNone, api.InheritChild, api.InheritDefault, api.InheritChildDefault}
		if n < 1 || n > int64(len(kinds)) {
			return claim, api.Errorf(api.CodeInvalid, "pmix.alloc.inhrt is %d, not 1 to %d", n, len(kinds))
		}
		claim.Inherit = kinds[n-1]
	}
	if text := infos.Text("pmix.alloc.time"); text != "" {
		claim.Time, err = parseTime(text)
	}
	return claim, err
}

// parseTime reads [[[[months:]days:]hours:]minutes:]seconds, with 30 days a month.
func parseTime(text string) (total time.Duration, err error) {
	units := []time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour, 30 * 24 * time.Hour}
	parts := strings.Split(text, ":")
	slices.Reverse(parts)
	const limit = 50 * 365 * 24 * time.Hour // five of which still fit a Duration
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 32)
		if err != nil || i >= len(units) || time.Duration(n) > limit/units[i] {
			return 0, api.Errorf(api.CodeInvalid,
				"pmix.alloc.time is %.40q, not [[[[months:]days:]hours:]minutes:]seconds", text)
		}
		total += time.Duration(n) * units[i]
	}
	return total, nil
}

// awaitWarning starts listening to the DVM. The caller must call the result
// with the reservation to listen for, or nil. A goroutine then listens until
// that reservation or the connection ends.
func (c *conn) awaitWarning(warnBefore time.Duration) (func(*api.Reservation), error) {
	events, err := c.client().Events(c.ctx)
	if err != nil {
		return nil, err
	}
	return func(made *api.Reservation) {
		if made == nil || !c.setWarningTime(made.ID, warnBefore) {
			events.Close()
			return
		}
		c.background(func() {
			defer events.Close()
			defer c.setWarningTime(made.ID, 0)
			for {
				e, err := events.Next(c.ctx)
				if err != nil || e.Reservation == made.ID && e.Type == api.EventReservationEnded {
					return
				}
				if e.Reservation == made.ID && e.Type == api.EventReservationWarning {
					c.mu.Lock()
					left := c.warnings[made.ID]
					c.mu.Unlock()
					c.raise(eventTimeoutWarning, pack.KV(keyAllocationID, pack.Text(made.ID)),
						pack.KV(keyRequestID, pack.Text(made.Label)), pack.KV("pmix.time.remaining", u32(int(left.Seconds()))))
				}
			}
		})
	}, nil
}

// setWarningTime notes how long before its end a reservation warns, or with 0 that it
// no longer does. It reports whether that is the first such note.
func (c *conn) setWarningTime(reservation string, warnBefore time.Duration) (first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.warnings == nil {
		c.warnings = map[string]time.Duration{}
	}
	first = c.warnings[reservation] == 0
	c.warnings[reservation] = warnBefore
	if warnBefore == 0 {
		delete(c.warnings, reservation)
	}
	return first
}
