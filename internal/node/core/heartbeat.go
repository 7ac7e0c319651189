package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/goprte/goprte/internal/transport/wire"
)

// A link's timeout is counted in beats. Counting beats that this process has seen, and
// not time, means that being suspended or starved of CPU never makes it blame a peer.
const (
	beatsPerTimeout = 10
	// silentBeats leaves one for the beat in which the link was last heard, and one
	// spare, so that a cut is noticed within the timeout.
	silentBeats = beatsPerTimeout - 2
	// hushedBeats are skipped after a warning of silence, which the next would take back.
	hushedBeats = 2
)

// ErrSilent is the cause of a link that timed out.
var ErrSilent = errors.New("nothing was heard")

type heartbeat struct {
	// due is zero until the daemon has had a link.
	due    time.Time
	hushed int
}

func (d *Daemon) beatInterval() time.Duration { return d.settings.LinkTimeout / beatsPerTimeout }

func (d *Daemon) startBeating() {
	if d.heartbeat.due.IsZero() {
		d.heartbeat.due = d.now.Add(d.beatInterval())
	}
}

func (d *Daemon) beat(health map[Link]Health) {
	for l, h := range health {
		// The kernel of a suspended peer still answers for it, unless it is cut off.
		if p := d.peers[l]; p != nil && (h.Heard || p.paused && !h.Unanswered) {
			p.silence = -1 // The beat in which it was heard does not count.
		}
	}
	if d.phase == ending || d.now.Before(d.heartbeat.due) {
		return
	}
	d.heartbeat.due = d.now.Add(d.beatInterval())
	if d.heartbeat.hushed > 0 {
		d.heartbeat.hushed--
		return
	}
	for _, l := range d.Peers() {
		p := d.peers[l]
		p.silence++
		switch {
		case p.silence >= silentBeats:
			d.abort(p, fmt.Errorf("%w for %v", ErrSilent, silentBeats*d.beatInterval()))
		case !health[l].Busy:
			d.do(Send{l, wire.Control, &wire.Heartbeat{}})
		}
	}
}

// pause warns the children of a silence, which lasts until the next heartbeat.
func (d *Daemon) pause() {
	for _, child := range d.Children() {
		d.do(Send{child, wire.Control, &wire.Pause{}})
	}
	d.heartbeat.hushed = hushedBeats
}
