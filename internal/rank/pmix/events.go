package pmix

import (
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

const (
	keyNonDefault = "pmix.evnondef"
	keyAffected   = "pmix.evproc"
	keyText       = "pmix.evtext"
	keyEventRange = "pmix.evrange"
)

// events is what a peer has registered for, and what it has yet to.
type events struct {
	codes       map[status]bool
	hasDefault  bool
	toldOfPsets bool
	kept        []event // oldest first
}

type event struct {
	code status
	// aliases are vaguer codes for the same, for a peer that has not registered for code.
	aliases []status
	source  pack.Proc
	infos   pack.Infos
	// ranks, if there are any, make it one event about each of these ranks of source's job.
	ranks []int
}

// wants returns the code under which the peer wants an event, if it does.
func (e *events) wants(ev event) (code status, wanted bool) {
	for _, code := range slices.Concat([]status{ev.code}, ev.aliases) {
		if e.codes[code] {
			return code, true
		}
	}
	return ev.code, e.hasDefault && !ev.infos.Flag(keyNonDefault)
}

// addCause makes the event of a rank's death say how it died.
func (ev *event) addCause(cause wire.Cause) {
	ev.aliases = []status{wire.NotifyRankDied, eventRankTerminated}
	switch cause.How {
	case wire.Signalled:
		ev.code = eventRankSignalled
	case wire.Exited, wire.Outlived:
		ev.code = eventRankExited
	case wire.Unfinalized:
		cause.Status = 0
	default:
		return
	}
	ev.infos = append(ev.infos, pack.KV("pmix.exit.code", pack.Int(pack.TypeInt, cause.Status)))
}

// onNotification takes an event from the store.
func (c *conn) onNotification(m *wire.Notification) {
	ev := event{code: status(m.Code), source: procOf(m.Source), ranks: m.Affected.Ranks}
	if len(m.Info) > 0 {
		ev.infos = pack.NewReader(m.Info).Infos()
	} else if m.Group != nil {
		ev.infos = groupInfos(m)
	}
	switch {
	case m.Source.Job == "":
		ev.source = procOf(c.self())
	case m.Code == wire.NotifyRankDied && len(ev.ranks) > 0:
		ev.addCause(m.Cause)
	case ev.code == eventGroupAccepted:
		ev.infos = append(ev.infos, c.acceptanceInfos()...)
	}
	if m.Affected.Job != "" && len(ev.ranks) == 0 {
		ev.infos = append(ev.infos,
			pack.KV(keyNonDefault, pack.Bool(true)), pack.KV(keyAffected, pack.ProcValue(wholeJob(m.Affected.Job))))
	}
	if m.Code == wire.NotifyReadyForDebug && m.Affected.Job != "" {
		ev.infos = append(ev.infos, c.readyInfos(m.Affected.Job)...)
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
	if !c.offer(ev) && keep {
		e := &c.events
		e.kept = append(e.kept[max(len(e.kept)+1-store.MaxKeptEvents, 0):], ev)
	}
}

// offer sends an event if the peer wants it, and reports whether it did.
func (c *conn) offer(ev event) bool {
	code, wanted := c.events.wants(ev)
	if wanted {
		ev.code = code
		c.sendEvent(ev)
	}
	return wanted
}

func (c *conn) sendEvent(ev event) {
	send := func(source pack.Proc, infos pack.Infos) {
		c.sendUnasked(tagEvent, eventMessage(ev.code, source, infos))
	}
	if len(ev.ranks) == 0 {
		send(ev.source, ev.infos)
	}
	for _, rank := range ev.ranks {
		proc := pack.Proc{Namespace: ev.source.Namespace, Rank: uint32(rank)}
		send(proc, append(slices.Clip(ev.infos), pack.KV(keyAffected, pack.ProcValue(proc))))
	}
}

func eventMessage(code status, source pack.Proc, infos pack.Infos) []byte {
	return new(pack.Writer).One().Byte(byte(cmdNotify)).One().Int(int64(code)).One().Proc(source).Infos(infos).Bytes()
}

// registerEvents leaves any narrowing by source or subject to the library.
func (c *conn) registerEvents(r *request) {
	codes := pack.List(r.Reader, (*pack.Reader).Int)
	if slices.Contains(codes, int64(eventJobEnd)) {
		defer c.watchEnds(r.Infos())
	}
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
	e.kept = slices.DeleteFunc(e.kept, c.offer)
	if c.job != nil && e.codes[eventPsetDefined] && !e.toldOfPsets {
		e.toldOfPsets = true
		c.announcePsets()
	}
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
	code := status(r.One().Int())
	eventRange := r.One().Byte()
	infos := r.Infos()
	if r.malformed() {
		return
	}
	m, ok := c.addressed(code, eventRange, infos)
	group := infos.Text(keyGroupName)
	switch {
	case code == wire.NotifyReadyForDebug && c.job != nil && c.job.Spec.Hold == api.HoldInApp:
		c.peer.AtBreakpoint() // Tools hear once, of the whole job.
		r.finish(statusOK)
	case code == wire.NotifyGroupLeft && c.peer.Leave(group, m.Info): // with no targets, if it was the last member
		r.finish(statusOK)
	case !ok:
		r.finish(statusBadParameter)
	case c.job != nil && eventRange == rangeCustom && group != "":
		c.notifyOfGroup(m, infos, func() { r.finish(statusOK) })
	default:
		c.dispatch(m, eventRange)
		r.finish(statusOK)
	}
}

// addressed returns an event of the peer's for those in a range. It reports false if
// the infos should name those, and do not.
func (c *conn) addressed(code status, eventRange byte, infos pack.Infos) (m *wire.Notification, ok bool) {
	m = &wire.Notification{
		Code: int(code), Source: c.peer.Proc, Info: new(pack.Writer).Infos(infos).Bytes(),
		Fleeting: infos.Flag("pmix.evnocache"),
	}
	switch eventRange {
	case rangeHost: // which is how a rank speaks to a debugger
		m.Tools = true
	case rangeNamespace:
		m.Targets = []wire.Members{{Job: c.peer.Job}}
	}
	if targets, given := infos.Get(keyEventRange); given || eventRange == rangeCustom {
		m.Targets, ok = c.members(targets.Procs())
		return m, ok
	}
	return m, true
}

func (c *conn) dispatch(m *wire.Notification, eventRange byte) {
	if eventRange == rangeNode {
		c.node.Announce(m)
	} else {
		c.node.Notify(m)
	}
}
