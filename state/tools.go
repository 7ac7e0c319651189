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
	"github.com/goprte/goprte/state/internal/fileclaims"
	"github.com/goprte/goprte/state/internal/output"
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
	files *fileclaims.Group
	// pattern is the Spawn of the call patternID, for Respawn.
	pattern   *wire.Spawn
	patternID uint64
}

// A toolTable holds the tools that are connected.
type toolTable map[toolID]*tool

// where lists, in a fixed order, the tools that pass the test.
func (table toolTable) where(wanted func(*tool) bool) []*tool {
	tools := slices.DeleteFunc(slices.Collect(maps.Values(table)), func(t *tool) bool { return !wanted(t) })
	slices.SortFunc(tools, func(a, b *tool) int {
		return cmp.Or(cmp.Compare(a.daemon, b.daemon), cmp.Compare(a.number, b.number))
	})
	return tools
}

// A call is a request. Once it has ended, replies to it are dropped, so those
// who hold it need not know whether its tool is still there.
type call struct {
	tool  *tool
	id    uint64
	ended bool
	// change is set once it is owed the one event that ends a change.
	change bool
	// terse spares it the routine events of its job.
	terse bool

	// The rest says what to undo if the tool gives the call up or goes away.

	// subscribed is set if it gets the DVM's events, or a scheduler's updates.
	subscribed  bool
	notableOnly bool
	// follower is set if it follows a job, and followed is that job.
	follower *output.Follower[*call]
	followed *job
	// ticket is set if it has asked the resource manager for nodes.
	ticket *ticket
}

func (c *call) end() {
	c.ended = true
	delete(c.tool.calls, c.id)
}

func (m *Machine) fromTool(d *daemon, from *wire.FromTool) {
	t := m.tools[toolID{d.Vpid, from.Tool}]
	switch message := from.Message.Message.(type) {
	case *wire.Call:
		if t == nil {
			t = m.newTool(d, from)
			// Input travels as bulk, so it can arrive after its tool's end. A tool
			// that is not known by then has done nothing that needs undoing.
			if _, late := message.Request.Message.(*wire.WriteStdin); !late {
				m.tools[t.toolID] = t
			}
		}
		if t.calls[message.ID] == nil {
			c := &call{tool: t, id: message.ID}
			t.calls[c.id] = c
			if err := m.serve(c, message.Request.Message); err != nil {
				m.out.refuse(c, err)
			}
		}
	case *wire.Consumed:
		if t != nil && t.calls[message.ID] != nil {
			t.calls[message.ID].consumed(&m.out, message.Cost)
		}
	case *wire.Cancel:
		if t != nil {
			m.cancel(t.calls[message.ID])
		}
	}
}

func (m *Machine) newTool(d *daemon, from *wire.FromTool) *tool {
	who := session.Requester{Name: from.Job}
	if from.Job == "" {
		who = session.Requester{Name: fmt.Sprintf("%s@tool.%d", m.Status.Name, m.next()), User: true}
	}
	return &tool{
		toolID: toolID{d.Vpid, from.Tool}, Requester: who, at: d,
		calls: map[uint64]*call{}, files: new(fileclaims.Group).Join(),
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
	case *wire.ShowStacks:
		return m.showStacks(c, r)
	case *wire.WriteStdin:
		return m.jobs.findReader(r.Job).writeStdin(&m.out, c, r)
	case *wire.WaitAll:
		if !c.tool.User {
			return api.Errorf(api.CodeInvalid, "job %s cannot wait for all jobs, since it is one of them", c.tool.Name)
		}
		m.allWait.calls = append(m.allWait.calls, c)
		return nil
	case *wire.Query:
		return contained(func() *api.Error { return m.query(c, r) })
	case *wire.Subscribe:
		m.out.subscribe(c, r)
		m.pool.surveyed() // Only devices that are known raise events.
		return nil
	case *wire.Shutdown:
		m.out.finish(c, nil)
		m.shutDown()
		return nil
	}
	if m.closing {
		return m.whyClosing()
	}
	switch r := request.(type) {
	case *wire.Spawn:
		if r.Pattern {
			c.tool.pattern, c.tool.patternID = r, c.id
		}
		c.terse = r.Terse
		return m.spawn(c, r.Spec)
	case *wire.Respawn:
		return m.respawn(c, r)
	case *wire.Acquire:
		m.attempt(pendingAcquire{c})
		return nil
	case *wire.Grow:
		return m.grow(c, r.Change)
	case *wire.Shrink:
		return m.shrink(c, r.Hosts)
	case *wire.Drain:
		return m.pool.drain(c, r)
	case *wire.Reserve:
		return m.reserve(c, r.Claim)
	case *wire.Extend:
		return m.extend(c, r.Target, r.Claim)
	case *wire.Release:
		return m.release(c, r.Target)
	case *wire.ReleaseNodes:
		return m.releaseNodes(c, r)
	}
	const format = "this DVM (goprte %s) does not know the request; the tool is newer"
	return api.Errorf(api.CodeUnsupported, format, m.Status.Version)
}

// contained runs a part of a request that changes nothing, so that a bug which its
// input provokes there fails that request alone.
func contained(f func() *api.Error) (err *api.Error) {
	if panicked := contain.Run(func() { err = f() }); panicked != nil {
		return api.Errorf(api.CodeFailed, "%v", panicked)
	}
	return err
}

// cancel ends a call that its tool has given up. c may be nil.
func (m *Machine) cancel(c *call) {
	if c == nil || c.ended {
		return
	}
	c.end()
	m.allWait.calls = without(m.allWait.calls, c)
	switch {
	case c.subscribed:
		m.out.subscribers = without(m.out.subscribers, c)
		m.inventory.schedulers = without(m.inventory.schedulers, c)
	case c.follower != nil:
		m.unfollow(c)
	case c.ticket != nil:
		m.withdraw(c.ticket, api.Errorf(api.CodeStopped, "the request for nodes was withdrawn"))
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
	m.files.Leave(t.files)
	if t.User {
		m.ownersEnded(m.book.OwnerEnded(t.Name))
	}
}

// closeCalls ends every call that is still open when the DVM ends.
func (m *Machine) closeCalls() {
	for _, c := range slices.Concat(m.out.subscribers, m.inventory.schedulers) {
		m.out.finish(c, nil)
	}
	why := m.whyClosing()
	for _, t := range m.tools.where(func(*tool) bool { return true }) {
		for _, c := range inOrder(t.calls) {
			if c.change {
				m.out.finish(c, &api.Event{Type: api.EventDVMChangeFailed, Time: m.now, Message: why.Message})
			} else {
				m.out.refuse(c, why)
			}
		}
	}
}
