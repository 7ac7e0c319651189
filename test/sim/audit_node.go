package sim

import (
	"errors"

	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/transport/wire"
)

// checkAbort checks that no link is given up for a silence that the network did not cause.
func (w *World) checkAbort(s *socket, cause error) {
	if !errors.Is(cause, core.ErrSilent) || !s.severed.IsZero() {
		return
	}
	if w.disk != nil && w.Now.Sub(s.peer.daemon.resumes) < LinkTimeout { // It was stopped with no warning.
		return
	}
	// Spells of congestion at the two ends, or one after another, can add up.
	for _, h := range []*Host{s.daemon.host, s.peer.daemon.host} {
		recent := w.Now.Sub(latest(h.clear, s.daemon.resumes)) < LinkTimeout // It counts no time that it was stopped.
		if recent && (h.clear.Sub(h.congested) > LinkTimeout/2 || w.congestions > 1) {
			return
		}
	}
	w.violated("the daemon on %s gave up a sound link to %s", s.daemon.host.Name, s.peer.daemon.host.Name)
}

// checkLinks checks that a daemon has noticed each cut within the timeout. Time for
// which the controller was suspended does not count, nor do the beats that it then skips.
func (w *World) checkLinks(d *daemon) {
	if w.measure || !d.alive {
		return
	}
	for _, id := range d.core.Peers() {
		s := d.sockets[id]
		if s == nil {
			continue
		}
		if s.watched.IsZero() {
			s.watched = w.Now
		}
		since := latest(latest(s.severed, s.watched), d.resumes.Add(LinkTimeout/5))
		if !s.severed.IsZero() && w.Now.Sub(since) > LinkTimeout {
			w.violated("the daemon on %s has not noticed the cut of its link to %s", d.host.Name, s.peer.daemon.host.Name)
		}
	}
}

// checkReport checks that a job is not reported done while any process of it runs.
func (w *World) checkReport(j *job, m wire.Message) {
	if _, done := m.(*wire.Done); done && (!j.killed || !j.Missing && len(j.exited) < j.share.Count()) {
		w.violated("job %s was reported done on %s, where processes of it run", j.Namespace, j.daemon.host.Name)
	}
}

// checkFence checks that a fence lets no rank go before all have come, unless it says so.
func (w *World) checkFence(j *job, number int, outcome wire.Outcome) {
	entered := w.entered[round{j.Namespace, number}]
	if outcome == wire.OutcomeOK && entered < j.Layout.Size || outcome == wire.OutcomePartial && !j.Launch.Spec.Recover {
		w.violated("job %s: fence %d let ranks go when %d of %d had entered", j.Namespace, number, entered, j.Layout.Size)
	}
}
