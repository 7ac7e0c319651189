package pmix

import (
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

const (
	keyNonDefault = "pmix.evnondef"
	keyAffected   = "pmix.evproc"
	keyText       = "pmix.evtext"
)

// events is what a peer has registered for, and what it has yet to.
type events struct {
	codes      map[status]bool
	hasDefault bool
	kept       []event // oldest first
}

type event struct {
	code   status
	source pack.Proc
	infos  pack.Infos
	// ranks, if there are any, make it one event about each of these ranks of source's job.
	ranks []int
}

func (e *events) wants(ev event) bool {
	return e.codes[ev.code] || e.hasDefault && !ev.infos.Flag(keyNonDefault)
}

// onNotification takes an event from the store.
func (c *conn) onNotification(m *wire.Notification) {
	ev := event{code: status(m.Code), source: procOf(m.Source), ranks: m.Affected.Ranks}
	if len(m.Info) > 0 {
		ev.infos = pack.NewReader(m.Info).Infos()
	}
	if m.Affected.Job != "" && len(ev.ranks) == 0 {
		ev.infos = append(ev.infos,
			pack.KV(keyNonDefault, pack.Bool(true)), pack.KV(keyAffected, pack.ProcValue(wholeJob(m.Affected.Job))))
	}
	c.deliver(ev, !m.Fleeting)
}

// raise gives the peer news of something that it asked the DVM for.
func (c *conn) raise(code status, infos ...pack.Info) {
	c.deliver(event{code: code, source: procOf(c.self()), infos: append(infos,
		pack.KV(keyNonDefault, pack.Bool(true)),
		pack.KV("pmix.evtstamp", pack.Uint(pack.TypeTime, uint64(time.Now().Unix()))),
	)}, true)
}

func (c *conn) deliver(ev event, keep bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := &c.events; e.wants(ev) {
		c.sendEvent(ev)
	} else if keep {
		e.kept = append(e.kept[max(len(e.kept)+1-store.MaxKeptEvents, 0):], ev)
	}
}

func (c *conn) sendEvent(ev event) {
	send := func(source pack.Proc, infos pack.Infos) {
		w := new(pack.Writer).One().Byte(byte(cmdNotify))
		w.One().Int(int64(ev.code)).One().Proc(source).Infos(infos)
		c.sendUnasked(tagEvent, w.Bytes())
	}
	if len(ev.ranks) == 0 {
		send(ev.source, ev.infos)
	}
	for _, rank := range ev.ranks {
		proc := pack.Proc{Namespace: ev.source.Namespace, Rank: uint32(rank)}
		send(proc, append(slices.Clip(ev.infos), pack.KV(keyAffected, pack.ProcValue(proc))))
	}
}

// registerEvents leaves any narrowing by source or subject to the library.
func (c *conn) registerEvents(r *request) {
	codes := pack.List(r.Reader, (*pack.Reader).Int)
	if r.malformed() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	e := &c.events
	if e.codes == nil {
		e.codes = map[status]bool{}
	}
	for _, code := range codes {
		e.codes[status(code)] = true
	}
	e.hasDefault = e.hasDefault || len(codes) == 0
	r.finish(statusOK)
	e.kept = slices.DeleteFunc(e.kept, func(ev event) bool {
		if e.wants(ev) {
			c.sendEvent(ev)
		}
		return e.wants(ev)
	})
}

// deregisterEvents is the one request without a reply. The library's next
// message would wait 40 ms for our delayed ACK, so that is sent now.
func (c *conn) deregisterEvents(r *request) {
	c.stream.Control(func(fd int) { _ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
	c.mu.Lock()
	defer c.mu.Unlock()
	for r.More() {
		if code := r.One().Int(); code == math.MinInt32 {
			c.events.hasDefault = false
		} else {
			delete(c.events.codes, status(code))
		}
	}
}

func (c *conn) notify(r *request) {
	code := r.One().Int()
	eventRange := r.One().Byte()
	encoded := r.Rest()
	infos := r.Infos()
	if r.malformed() {
		return
	}
	m := &wire.Notification{Code: int(code), Source: c.peer.Proc, Info: encoded, Fleeting: infos.Flag("pmix.evnocache")}
	switch eventRange {
	case rangeHost: // which is how a rank speaks to a debugger
		m.Tools = true
	case rangeNamespace:
		m.Targets = []wire.Members{{Job: c.peer.Job}}
	}
	if targets, given := infos.Get("pmix.evrange"); given || eventRange == rangeCustom {
		var ok bool
		if m.Targets, ok = c.members(targets.Procs()); !ok {
			r.finish(statusBadParameter)
			return
		}
	}
	if eventRange == rangeNode {
		c.node.Announce(m)
	} else {
		c.node.Notify(m)
	}
	r.finish(statusOK)
}
