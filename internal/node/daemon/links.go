package daemon

import (
	"fmt"
	"time"

	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/wire"
)

// register numbers a link for the core. The caller must go on to read it, at the end of
// which it is forgotten.
func (d *Daemon) register(l *link.Link) core.Link {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastLink++
	d.links[d.lastLink] = l
	return d.lastLink
}

// Attach makes l the link to the parent, and starts the goroutine that reads it.
func (d *Daemon) Attach(l *link.Link, welcome *wire.Welcome) {
	id := d.register(l)
	d.apply(core.Welcomed{Link: id, Welcome: welcome})
	go d.read(id, l, func(event core.Event) {
		d.fromParent.Lock()
		defer d.fromParent.Unlock()
		d.apply(event)
	})
}

// read passes on what comes on a link, until that ends.
func (d *Daemon) read(id core.Link, l *link.Link, apply func(core.Event)) {
	for {
		message, err := l.Recv()
		if err != nil {
			d.log.Debug("a link has ended", "link", id, "cause", err)
			apply(core.LinkEnded{Link: id, Err: err})
			break
		}
		apply(core.Received{Link: id, Message: message})
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.links, id)
}

// transmit carries out an action if it is one that must keep its order, and reports
// whether it was. It needs the lock.
func (d *Daemon) transmit(action core.Action) bool {
	switch a := action.(type) {
	case core.ToController:
		d.options.ToController(a.Message)
	case core.Send:
		if l := d.links[a.Link]; l != nil && a.Lane == wire.Bulk {
			l.SendBulk(a.Message)
		} else if l != nil {
			l.Send(a.Message)
		}
	case core.Close:
		if l := d.links[a.Link]; l != nil {
			l.Close()
		}
	case core.Abort:
		if l := d.links[a.Link]; l != nil {
			_ = l.Abort(a.Err) // The core knows the cause.
		}
	default:
		return false
	}
	return true
}

func (d *Daemon) decode(a core.Decode) {
	message, err := wire.Decode(a.Body)
	if err == nil {
		d.Handle(message)
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.transmit(core.Abort{Link: a.Link, Err: err}) // Its reader tells the core.
}

// setAlarm needs the lock.
func (d *Daemon) setAlarm() {
	due := d.core.Deadline()
	switch {
	case due.Equal(d.due):
	case due.IsZero():
		d.alarm.Stop()
	case d.alarm == nil:
		d.alarm = time.AfterFunc(time.Until(due), d.tick)
	default:
		d.alarm.Reset(time.Until(due))
	}
	d.due = due
}

func (d *Daemon) tick() {
	health := map[core.Link]core.Health{}
	d.mu.Lock()
	for id, l := range d.links {
		health[id] = core.Health{
			Heard: l.Heard(), Busy: l.Backlog() > 0,
			Unanswered: d.core.Paused(id) && d.carrier(l).Unanswered(),
		}
	}
	d.mu.Unlock()
	d.apply(core.Tick{Health: health})
}

// carrier returns the connection in which the link to the parent leaves this host.
func (d *Daemon) carrier(parent *link.Link) link.Carrier {
	if d.options.Settings.Starter == wire.BySSH {
		return link.LoginCarrier()
	}
	return parent.Carrier()
}

// Pause warns the children that this process is about to be suspended, and waits a
// little for that to be sent.
func (d *Daemon) Pause() {
	d.apply(core.Suspending{})
	var sent []<-chan struct{}
	for _, child := range d.linksOf((*core.Daemon).Children) {
		sent = append(sent, child.Flush())
	}
	awaitAll(sent, time.Second)
}

func (d *Daemon) linksOf(list func(*core.Daemon) []core.Link) (links []*link.Link) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, id := range list(d.core) {
		links = append(links, d.links[id])
	}
	return links
}

func abortAll(links []*link.Link) {
	for _, l := range links {
		_ = l.Abort(link.ErrClosed) // Why it may have ended before is of no more interest.
	}
}

func awaitEnds(links []*link.Link, limit time.Duration) {
	var ended []<-chan struct{}
	for _, l := range links {
		ended = append(ended, l.Ended())
	}
	awaitAll(ended, limit)
}

// awaitAll waits until all the channels are closed, or the limit has passed.
func awaitAll(channels []<-chan struct{}, limit time.Duration) {
	if len(channels) == 0 {
		return
	}
	timeout := time.After(limit)
	for _, c := range channels {
		select {
		case <-c:
		case <-timeout:
			return
		}
	}
}

// firstMessageLimit bounds the wait for the first message on a new connection.
const firstMessageLimit = time.Minute

// firstMessage returns the first message of a link, or closes it.
func firstMessage(l *link.Link, limit time.Duration) (wire.Message, error) {
	timeout := time.AfterFunc(limit, func() { _ = l.Abort(fmt.Errorf("%w for %v", core.ErrSilent, limit)) })
	defer timeout.Stop()
	return l.Recv()
}
