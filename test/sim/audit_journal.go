package sim

import (
	"reflect"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/controller/journal"
	"github.com/goprte/goprte/internal/fact"
	"github.com/goprte/goprte/internal/transport/wire"
)

// With a journal, what a controller decides may be undone by its crash. So the audit looks only at
// what reaches daemons and tools, and at what the journal has in the end.

// checkLaunch checks that no job is placed twice, and no id given to two.
func (w *World) checkLaunch(d *daemon, l *wire.Launch) {
	if w.disk == nil {
		return
	}
	here := [2]string{l.Namespace, d.host.Name}
	if before := w.launches[l.Namespace]; w.launched[here] || before != nil && !reflect.DeepEqual(before, l) {
		w.violated("job %s was launched twice", l.Namespace)
	}
	w.launches[l.Namespace], w.launched[here] = l, true
	w.shares[l.Namespace] = len(l.Layout.Shares)
}

// checkEpoch checks that a daemon takes no parent of an earlier controller's.
func (w *World) checkEpoch(d *daemon, s *socket, welcome *wire.Welcome) {
	if s.closed {
		return
	}
	if welcome.Epoch < d.epoch {
		w.violated("the daemon on %s obeys epoch %d after epoch %d", d.host.Name, welcome.Epoch, d.epoch)
	}
	d.epoch = welcome.Epoch
}

// checkJournal checks, once the DVM has ended, that every job which a tool was told of is
// remembered as that tool's alone, and has ended once at most.
func (w *World) checkJournal() {
	folder := mount{disk: w.disk}
	contents, err := journal.Read(folder)
	if err != nil || w.Violations != nil {
		w.check(err)
		return
	}
	known := map[string]int{}
	for _, j := range contents.Live {
		known[j.Info.ID]++
	}
	w.check(contents.Each(folder, func(f fact.Fact) {
		if f.Ended != nil {
			known[f.Ended.Info.ID]++
		} else if f.Event.Type == api.EventJobEnded {
			w.outcomes[f.Event.Job] = *f.Event.Exit
		} else if f.Event.Type == api.EventJobRetried {
			w.retried[f.Event.Job] = f.Event.Next
		}
	}))
	told := map[string]bool{}
	for _, t := range w.tools {
		for _, c := range t.calls {
			spawn, ok := c.Request.(*wire.Spawn)
			if !ok || c.Job == "" {
				continue
			}
			// A full disk does not refuse what is part of a running job.
			excused := w.untold && (t.job != "" || spawn.Spec.Beside != nil)
			if told[c.Job] || known[c.Job] > 1 || known[c.Job] == 0 && !excused {
				w.violated("job %s was answered, and is in the journal %d times, or was given twice", c.Job, known[c.Job])
			}
			told[c.Job] = true
			if c.Result != nil && !w.untold {
				w.checkOrder(spawn.Spec, c.Result)
			}
		}
	}
}
