package sim

import (
	"bytes"
	"strconv"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A Tool is a connection to the DVM through one daemon.
type Tool struct {
	// Stalled keeps it from saying that it has read output, until Resume.
	Stalled bool

	daemon *daemon
	number uint64
	job    string
	calls  []*Call
	closed bool
}

// Tool attaches a tool on a host, which acts as a job if one is given. It returns
// nil if the host has no daemon.
func (w *World) Tool(host, job string) *Tool {
	for _, d := range w.Host(host).daemons {
		if d.core != nil && (d.prte == nil || d == w.self) {
			d.serial++
			t := &Tool{daemon: d, number: d.serial, job: job}
			d.tools[t.number] = t
			w.tools = append(w.tools, t)
			return t
		}
	}
	return nil
}

// A Call is a request and all that has come of it so far.
type Call struct {
	Request wire.Message
	// Answered is set by the first reply, and Over by the last. Err is a refusal.
	Answered, Over bool
	Err            *api.Error

	// Job is the id that it was given, and Attempt that of the job's latest attempt.
	Job, Attempt string
	Events       []api.Event
	Map          *api.Map
	Result       *api.Result
	Facts        *wire.Facts
	Reservation  *api.Reservation
	Updates      []api.ResourceUpdate
	// Lines counts the lines that have come from each node.
	Lines map[string]int

	tool      *Tool
	id        uint64
	unread    int
	cancelled bool
}

// Send makes a request.
func (t *Tool) Send(request wire.Message) *Call {
	c := &Call{Request: request, Lines: map[string]int{}, tool: t, id: uint64(len(t.calls) + 1)}
	t.calls = append(t.calls, c)
	t.say(&wire.Call{ID: c.id, Request: wire.Any{Message: request}})
	return c
}

// Do makes a request and lets the world settle.
func (t *Tool) Do(request wire.Message) *Call {
	c := t.Send(request)
	t.daemon.world.Settle()
	return c
}

func (t *Tool) say(m wire.Message) {
	if !t.closed {
		t.daemon.send(&wire.FromTool{Tool: t.number, Job: t.job, Message: wire.Any{Message: m}})
	}
}

// Close ends the connection.
func (t *Tool) Close() {
	if !t.closed {
		t.closed = true
		delete(t.daemon.tools, t.number)
		t.daemon.send(&wire.ToolGone{Tool: t.number})
	}
}

// Resume undoes Stalled.
func (t *Tool) Resume() {
	t.Stalled = false
	for _, c := range t.calls {
		c.acknowledge()
	}
}

// Cancel gives the call up.
func (c *Call) Cancel() {
	c.cancelled = true
	c.tool.say(&wire.Cancel{ID: c.id})
}

// Types lists the types of the call's events.
func (c *Call) Types() (types []api.EventType) {
	for _, e := range c.Events {
		types = append(types, e.Type)
	}
	return types
}

func (c *Call) acknowledge() {
	if c.unread > 0 && !c.tool.Stalled {
		c.tool.say(&wire.Consumed{ID: c.id, Cost: c.unread})
		c.unread = 0
	}
}

func (t *Tool) receive(r *wire.Reply) {
	w, c := t.daemon.world, t.calls[r.ID-1]
	if c.Over || c.Answered && r.Err != nil {
		w.violated("a %T was answered twice", c.Request)
	}
	c.Answered = true
	c.Over = !r.More
	c.Err = r.Err
	switch body := r.Body.Message.(type) {
	case *wire.Accepted:
		c.Job, c.Attempt = body.Job, body.Job
	case *api.Event:
		if body.Type == api.EventJobRetried && body.Job == c.Attempt {
			c.Attempt = body.Next
			clear(c.Lines)
		}
		c.Events = append(c.Events, *body)
	case *api.Map:
		c.Map = body
	case *api.Result:
		c.Result = body
		w.checkResult(c)
	case *wire.Facts:
		c.Facts = body
	case *api.Reservation:
		c.Reservation = body
	case *api.ResourceUpdate:
		c.Updates = append(c.Updates, *body)
	case *wire.Output:
		number, _ := strconv.Atoi(string(bytes.TrimRight(body.Data, "\x00"))) // A bad one fails below.
		if _, spawned := c.Request.(*wire.Spawn); spawned && body.Output.Job == c.Attempt && number != c.Lines[body.Node] {
			w.violated("job %s: line %d from %s came in place of line %d", c.Job, number, body.Node, c.Lines[body.Node])
		}
		if body.Output.Job == c.Attempt {
			c.Lines[body.Node]++
		}
		c.unread += body.Cost()
		c.acknowledge()
	}
}
