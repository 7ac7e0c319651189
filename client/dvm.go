package client

import (
	"context"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

func (c *Client) query(ctx context.Context, topic wire.Topic, name string) (wire.Facts, error) {
	_, facts, err := ask[wire.Facts](ctx, c, &wire.Query{Topic: topic, Name: name})
	if err != nil {
		return wire.Facts{}, err
	}
	return *facts, nil
}

// Status sums up the DVM.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	facts, err := c.query(ctx, wire.TopicStatus, "")
	return facts.Status, err
}

// Ready waits until the DVM has formed and sums it up, or says why it could not
// form.
func (c *Client) Ready(ctx context.Context) (*Status, error) {
	facts, err := c.query(ctx, wire.TopicReady, "")
	return facts.Status, err
}

// Nodes lists the DVM's nodes.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	facts, err := c.query(ctx, wire.TopicNodes, "")
	return facts.Nodes, err
}

// Jobs lists the jobs that have not ended and the latest that have.
func (c *Client) Jobs(ctx context.Context) ([]JobInfo, error) {
	facts, err := c.query(ctx, wire.TopicJobs, "")
	return facts.Jobs, err
}

// Job describes one job with its history and, while it runs, its ranks.
func (c *Client) Job(ctx context.Context, id string) (*JobInfo, error) {
	facts, err := c.query(ctx, wire.TopicJob, id)
	if err != nil {
		return nil, err
	}
	if len(facts.Jobs) == 0 {
		return nil, api.Errorf(CodeNotFound, "job %s not found", id)
	}
	return &facts.Jobs[0], nil
}

// Reservations lists the DVM's reservations.
func (c *Client) Reservations(ctx context.Context) ([]Reservation, error) {
	facts, err := c.query(ctx, wire.TopicReservations, "")
	return facts.Reservations, err
}

// Devices lists a node's devices, or every node's if node is empty.
func (c *Client) Devices(ctx context.Context, node string) ([]Device, error) {
	facts, err := c.query(ctx, wire.TopicDevices, node)
	return facts.Devices, err
}

// Topology returns a node's hardware as hwloc XML.
func (c *Client) Topology(ctx context.Context, node string) ([]byte, error) {
	facts, err := c.query(ctx, wire.TopicTopology, node)
	return facts.Document, err
}

// Resources returns the DVM's inventory as an R version 1 document.
func (c *Client) Resources(ctx context.Context) ([]byte, error) {
	facts, err := c.query(ctx, wire.TopicResources, "")
	return facts.Document, err
}

// Share lists what the job that this tool acts as was given, node by node.
func (c *Client) Share(ctx context.Context) ([]Holding, error) {
	facts, err := c.query(ctx, wire.TopicShare, "")
	return facts.Share, err
}

// Events follows everything that happens in the DVM from now on.
func (c *Client) Events(ctx context.Context) (*Stream[Event], error) {
	return open[Event](ctx, c, &wire.Subscribe{})
}

// EventOptions say which events to follow.
type EventOptions struct {
	// Past begins with the latest notable events, which are marked as Past.
	Past bool
	// Notable leaves out the routine of jobs that go well.
	Notable bool
}

// FollowEvents is Events with options.
func (c *Client) FollowEvents(ctx context.Context, o EventOptions) (*Stream[Event], error) {
	return open[Event](ctx, c, &wire.Subscribe{Past: o.Past, Notable: o.Notable})
}

// Loads asks the nodes that are up how busy they are. One that does not answer within half
// a second is left out.
func (c *Client) Loads(ctx context.Context) ([]Load, error) {
	facts, err := c.query(ctx, wire.TopicLoads, "")
	return facts.Loads, err
}

// Acquire follows the DVM's inventory, as a scheduler needs it.
func (c *Client) Acquire(ctx context.Context) (*Stream[ResourceUpdate], error) {
	return open[ResourceUpdate](ctx, c, &wire.Acquire{})
}

// A Pending is a change of the DVM that was accepted.
type Pending struct{ events *Stream[Event] }

// Wait waits for the change's one event. It returns nil for EventDVMReady, and
// the cause for EventDVMChangeFailed.
func (p *Pending) Wait(ctx context.Context) error {
	event, err := p.events.Next(ctx)
	if err == nil && event.Type != EventDVMReady {
		return api.Errorf(CodeCannotStart, "%s", event.Message).WithNode(event.Node)
	}
	return err
}

func (c *Client) change(ctx context.Context, request wire.Message) (*Pending, error) {
	events, err := open[Event](ctx, c, request)
	if err != nil {
		return nil, err
	}
	return &Pending{events}, nil
}

// Grow adds nodes. If one of them fails, none is added.
func (c *Client) Grow(ctx context.Context, change Change) (*Pending, error) {
	return c.change(ctx, &wire.Grow{Change: change})
}

// Shrink ends the jobs on the named nodes, and takes the nodes out of the DVM. A job with
// Spec.Recover loses only its ranks there.
func (c *Client) Shrink(ctx context.Context, hosts Hosts) (*Pending, error) {
	return c.change(ctx, &wire.Shrink{Hosts: hosts})
}

// Drain lets the named nodes finish their jobs and gives them no more.
func (c *Client) Drain(ctx context.Context, hosts Hosts, reason string) error {
	return c.do(ctx, &wire.Drain{Hosts: hosts, Reason: reason})
}

// Undrain undoes Drain.
func (c *Client) Undrain(ctx context.Context, hosts Hosts) error {
	return c.do(ctx, &wire.Drain{Hosts: hosts, Undo: true})
}

// Reserve makes a reservation, and returns once its nodes are ready.
func (c *Client) Reserve(ctx context.Context, claim Claim) (*Reservation, error) {
	_, reservation, err := ask[Reservation](ctx, c, &wire.Reserve{Claim: claim})
	return reservation, err
}

// Extend adds the claim's nodes and time to a reservation.
func (c *Client) Extend(ctx context.Context, target Target, claim Claim) (*Reservation, error) {
	_, reservation, err := ask[Reservation](ctx, c, &wire.Extend{Target: target, Claim: claim})
	return reservation, err
}

// Release ends a reservation. Nodes that it brought in leave the DVM, and the
// others return to the default pool, where their jobs go on.
func (c *Client) Release(ctx context.Context, target Target) error {
	return c.do(ctx, &wire.Release{Target: target})
}

// ReleaseNodes releases only the claim's Hosts, or its number of Nodes, and ends a
// reservation that is left with none. With the zero target, hosts are taken from whichever
// reservation has them, and those of the default pool leave the DVM; a number is taken from
// the nodes that the default pool has grown by.
func (c *Client) ReleaseNodes(ctx context.Context, target Target, claim Claim) error {
	return c.do(ctx, &wire.ReleaseNodes{Target: target, Hosts: claim.Hosts, Nodes: claim.Nodes})
}

// Shutdown stops every job and ends the DVM, and waits until it has ended.
func (c *Client) Shutdown(ctx context.Context) error {
	if err := c.do(ctx, &wire.Shutdown{}); err != nil {
		return err
	}
	select {
	case <-c.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
