package state

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/fact"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/daemontree"
)

// An outbox collects the actions of one event, and knows who is to hear what.
// Nothing that it does calls back into the Machine.
type outbox struct {
	actions []Action
	now     time.Time
	// subscribers are the calls that get all of the DVM's events.
	subscribers []*call
	record      record
	// journalled says that facts are wanted.
	journalled bool
}

// reset begins the actions of an event that happened at the given time.
func (o *outbox) reset(now time.Time) {
	clear(o.actions)
	o.actions = o.actions[:0]
	o.now = now
}

func (o *outbox) do(a Action) { o.actions = append(o.actions, a) }

func (o *outbox) note(f fact.Fact) {
	if o.journalled {
		o.do(Note{f})
	}
}

func (o *outbox) send(to wire.Vpid, message wire.Message) {
	o.do(Send{To: []wire.Vpid{to}, Message: message})
}

func (o *outbox) logf(level slog.Level, format string, args ...any) {
	o.do(Log{Level: level, Text: fmt.Sprintf(format, args...)})
}

// sendJob sends a message to each daemon that still has ranks of a job.
func (o *outbox) sendJob(j *job, message wire.Message) {
	to := make([]wire.Vpid, 0, j.undone)
	for _, s := range j.shares {
		if !s.done {
			to = append(to, s.Vpid)
		}
	}
	o.do(Send{To: to, Message: message})
}

// route tells the controller who a daemon's parent is.
func (o *outbox) route(d *daemon) { o.do(Route{Daemon: d.Identity, Parent: d.Parent().Vpid}) }

// answerJoin sends the answer to a daemon that has dialled in, if there is one.
func (o *outbox) answerJoin(a daemontree.Answer) {
	if a.Message != nil {
		o.send(a.To, a.Message)
	}
}

// giveCredit sends the credit for output that is due.
func (o *outbox) giveCredit(g *jobGroup) {
	for _, credit := range g.flow.Credits() {
		o.send(credit.To, credit.Message)
	}
}

func (o *outbox) reply(c *call, reply *wire.Reply) {
	if c.ended || c.tool.at.Phase() == daemontree.Gone {
		return
	}
	reply.ID = c.id
	if !reply.More {
		c.end()
	}
	o.send(c.tool.daemon, &wire.ToTool{Tool: c.tool.number, Reply: reply})
}

// notify sends a reply that more will follow, finish the last, and refuse an
// error as the last.
func (o *outbox) notify(c *call, body wire.Message) {
	o.reply(c, &wire.Reply{More: true, Body: wire.Any{Message: body}})
}

func (o *outbox) finish(c *call, body wire.Message) {
	o.reply(c, &wire.Reply{Body: wire.Any{Message: body}})
}

func (o *outbox) refuse(c *call, err *api.Error) { o.reply(c, &wire.Reply{Err: err}) }

// acceptChange tells a call that its change has begun.
func (o *outbox) acceptChange(c *call) {
	c.change = true
	o.notify(c, nil)
}

// emit tells the subscribers of an event, and returns it with its time.
func (o *outbox) emit(e api.Event) *api.Event {
	e.Time = o.now
	o.note(fact.Fact{Event: &e})
	notable := api.Notable(&e)
	if notable {
		o.record.add(&e)
	}
	for _, c := range o.subscribers {
		if notable || !c.notableOnly {
			o.notify(c, &e)
		}
	}
	return &e
}

// announce raises the one event that ends a change.
func (o *outbox) announce(err *api.Error) *api.Event {
	if err != nil {
		return o.emit(api.Event{Type: api.EventDVMChangeFailed, Node: err.Node, Message: err.Message})
	}
	return o.emit(api.Event{Type: api.EventDVMReady})
}

// tell sends news of a job to those who follow it.
func (o *outbox) tell(j *job, news wire.Message) {
	event, _ := news.(*api.Event)
	routine := event != nil && api.Routine(event)
	for _, f := range j.group.flow.Followers() {
		if f.Sees(j.id) && (!routine || !f.Call.terse) {
			o.notify(f.Call, news)
		}
	}
}

// raise tells the subscribers and the job's followers of an event, and keeps it.
func (o *outbox) raise(j *job, e api.Event) {
	e.Job = j.name
	e.Name = j.label
	event := o.emit(e)
	j.events.Add(*event)
	o.tell(j, event)
}
