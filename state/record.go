package state

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// eventsKept is how many of the DVM's notable events are remembered.
const eventsKept = 256

// A record is what has happened to a DVM since it formed, apart from the routine of jobs.
type record struct{ events []*api.Event }

// add keeps an event. A full record loses its oldest about a job before any other, so
// that a thousand failed tasks do not hide the lost node that failed them.
func (r *record) add(e *api.Event) {
	if len(r.events) == eventsKept {
		oldest := max(0, slices.IndexFunc(r.events[:eventsKept*3/4], func(e *api.Event) bool { return e.Job != "" }))
		r.events = slices.Delete(r.events, oldest, oldest+1)
	}
	r.events = append(r.events, e)
}

// subscribe makes a call one that gets the DVM's events.
func (o *outbox) subscribe(c *call, r *wire.Subscribe) {
	c.subscribed = true
	c.notableOnly = r.Notable
	o.subscribers = append(o.subscribers, c)
	o.notify(c, nil)
	if !r.Past {
		return
	}
	for _, e := range o.record.events {
		past := *e
		past.Past = true
		o.notify(c, &past)
	}
}
