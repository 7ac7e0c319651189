package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/contain"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/session"
)

// A toolID names a tool by the daemon that it is attached to. That daemon's
// node is the tool's, whether or not it is in the pool.
type toolID struct {
	daemon wire.Vpid
	number uint64
}

// A tool is one connection.
type tool struct {
	toolID
	session.Requester
	// at is its daemon. Another may have that vpid later, and tools of its own.
	at *daemon
	// calls are those that are owed an answer or notices.
	calls map[uint64]*call
	files *fileRun
}

// A call is a request. Once it has ended, replies to it are dropped, so those
// who hold it need not know whether its tool is still there.
type call struct {
	tool  *tool
	id    uint64
	ended bool
	// cancelled, if set, is called if the tool gives the call up or goes away.
	cancelled func()
	// change is set once it is owed the one event that ends a change.
	change bool
	// follower is set if the call follows a job.
	follower *follower
}

func (m *Machine) fromTool(d *daemon, from *wire.FromTool) {
	id := toolID{d.Vpid, from.Tool}
	t := m.tools[id]
	switch message := from.Message.Message.(type) {
	case *wire.Call:
		if t == nil {
			t = &tool{toolID: id, at: d, calls: map[uint64]*call{}, Requester: session.Requester{Name: from.Job}}
			t.files = new(fileRun).join()
			if from.Job == "" {
				t.Requester = session.Requester{Name: fmt.Sprintf("%s@tool.%d", m.Status.Name, m.next()), User: true}
			}
			// Input travels as bulk, so it can arrive after its tool's end. A tool
			// that is not known by then has done nothing that needs undoing.
			if _, late := message.Request.Message.(*wire.WriteStdin); !late {
				m.tools[id] = t
			}
		}
		if t.calls[message.ID] == nil {
			c := &call{tool: t, id: message.ID}
			t.calls[c.id] = c
			if err := m.serve(c, message.Request.Message); err != nil {
				m.refuse(c, err)
			}
		}
	case *wire.Consumed:
		if t != nil && t.calls[message.ID] != nil {
			m.consumed(t.calls[message.ID].follower, message.Cost)
		}
	case *wire.Cancel:
		if t != nil {
			m.cancel(t.calls[message.ID])
		}
	}
}

// serve hands a request to its handler, which either returns a refusal, having
// changed nothing, or sees to it that the call is answered.
func (m *Machine) serve(c *call, request wire.Message) *api.Error {
	switch r := request.(type) {
	case *wire.Follow:
		return m.follow(c, r)
	case *wire.SignalJob:
		return m.signalJob(c, r)
	case *wire.StopJob:
		return m.stopJob(c, r)
	case *wire.WriteStdin:
		return m.writeStdin(c, r)
	case *wire.Query:
		return harmless(func() *api.Error { return m.query(c, r) })
	case *wire.Subscribe:
		m.listen(c, &m.subscribers)
		m.surveyed() // Only devices that are known raise events.
		return nil
	case *wire.Shutdown:
		m.finish(c, nil)
		m.shutDown()
		return nil
	}
	if m.closing {
		return m.whyClosing()
	}
	switch r := request.(type) {
	case *wire.Spawn:
		return m.spawn(c, r.Spec)
	case *wire.Acquire:
		m.acquire(c)
		return nil
	case *wire.Grow:
		return m.grow(c, r.Change)
	case *wire.Shrink:
		return m.shrink(c, r.Hosts)
	case *wire.Drain:
		return m.drain(c, r)
	case *wire.Reserve:
		return m.reserve(c, r.Claim)
	case *wire.Extend:
		return m.extend(c, r.Target, r.Claim)
	case *wire.Release:
		return m.release(c, r.Target)
	}
	return api.Errorf(api.CodeUnsupported, "this DVM (goprte %s) does not know the request; the tool is newer", m.Status.Version)
}

// harmless runs a part of a request that changes nothing, so that a bug which its
// input provokes there fails that request alone.
func harmless(f func() *api.Error) (err *api.Error) {
	if panicked := contain.Run(func() { err = f() }); panicked != nil {
		return api.Errorf(api.CodeFailed, "%v", panicked)
	}
	return err
}

func (m *Machine) reply(c *call, reply *wire.Reply) {
	if c.ended || c.tool.at.phase == gone {
		return
	}
	if reply.ID = c.id; !reply.More {
		c.ended = true
		delete(c.tool.calls, c.id)
	}
	m.send(c.tool.daemon, &wire.ToTool{Tool: c.tool.number, Reply: reply})
}

// notify sends a reply that more will follow, finish the last, and refuse an
// error as the last.
func (m *Machine) notify(c *call, body wire.Message) {
	m.reply(c, &wire.Reply{More: true, Body: wire.Any{Message: body}})
}

func (m *Machine) finish(c *call, body wire.Message) {
	m.reply(c, &wire.Reply{Body: wire.Any{Message: body}})
}

func (m *Machine) refuse(c *call, err *api.Error) { m.reply(c, &wire.Reply{Err: err}) }

// listen answers a call, and keeps it in list for as long as it lasts.
func (m *Machine) listen(c *call, list *[]*call) {
	*list = append(*list, c)
	c.cancelled = func() { *list = without(*list, c) }
	m.notify(c, nil)
}

func (m *Machine) cancel(c *call) {
	if c == nil || c.ended {
		return
	}
	c.ended = true
	delete(c.tool.calls, c.id)
	if c.cancelled != nil {
		c.cancelled()
	}
}

func (m *Machine) toolGone(t *tool) {
	if t == nil {
		return
	}
	delete(m.tools, t.toolID)
	for _, c := range inOrder(t.calls) {
		m.cancel(c)
	}
	m.files.leave(t.files)
	if t.User {
		m.expire(m.book.OwnerEnded(t.Name))
	}
}

// toolsWhere lists, in a fixed order, the tools that pass the test.
func (m *Machine) toolsWhere(wanted func(*tool) bool) []*tool {
	tools := slices.DeleteFunc(slices.Collect(maps.Values(m.tools)), func(t *tool) bool { return !wanted(t) })
	slices.SortFunc(tools, func(a, b *tool) int { return cmp.Or(cmp.Compare(a.daemon, b.daemon), cmp.Compare(a.number, b.number)) })
	return tools
}

// closeCalls ends every call that is still open when the DVM ends.
func (m *Machine) closeCalls() {
	for _, c := range slices.Concat(m.subscribers, m.schedulers) {
		m.finish(c, nil)
	}
	for _, t := range m.toolsWhere(func(*tool) bool { return true }) {
		for _, c := range inOrder(t.calls) {
			if c.change {
				m.finish(c, &api.Event{Type: api.EventDVMChangeFailed, Time: m.now, Message: m.whyClosing().Message})
			} else {
				m.refuse(c, m.whyClosing())
			}
		}
	}
}

// emit tells the subscribers of an event, and returns it with its time.
func (m *Machine) emit(e api.Event) *api.Event {
	e.Time = m.now
	for _, c := range m.subscribers {
		m.notify(c, &e)
	}
	return &e
}

// inOrder lists a map's values by key, so that no action depends on map order.
func inOrder[K cmp.Ordered, V any](items map[K]V) []V {
	values := make([]V, 0, len(items))
	for _, key := range slices.Sorted(maps.Keys(items)) {
		values = append(values, items[key])
	}
	return values
}

// without returns a copy of list less item, so a loop over list may call it.
func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Concat(list[:i], list[i+1:])
	}
	return list
}
