package changes

import "github.com/goprte/goprte/internal/transport/wire"

// A Tracker holds what lies between a DVM's changes C and the rest of it: the work W
// that waits for them, and the orphans that they wait for. The zero Tracker is ready.
type Tracker[C interface{ Expect() }, W any] struct {
	growths  int
	deferred []W
	orphans  map[wire.Identity][]C
}

// GrowthRequested counts a growth that somebody waits for, even before it can start.
func (t *Tracker[C, W]) GrowthRequested() { t.growths++ }

// GrowthEnded undoes GrowthRequested.
func (t *Tracker[C, W]) GrowthEnded() { t.growths-- }

// Growing reports whether a requested growth is not done. While one is not, a job that
// does not fit waits instead of failing.
func (t *Tracker[C, W]) Growing() bool { return t.growths > 0 }

// Defer keeps work until the nodes have changed.
func (t *Tracker[C, W]) Defer(work W) { t.deferred = append(t.deferred, work) }

// Resume hands back all deferred work, oldest first. What still cannot be done must be
// deferred again.
func (t *Tracker[C, W]) Resume() []W {
	work := t.deferred
	t.deferred = nil
	return work
}

// AwaitOrphan has a change expect a step for a daemon whose parent it took away.
func (t *Tracker[C, W]) AwaitOrphan(change C, orphan wire.Identity) {
	if t.orphans == nil {
		t.orphans = map[wire.Identity][]C{}
	}
	change.Expect()
	t.orphans[orphan] = append(t.orphans[orphan], change)
}

// OrphanSettled returns the changes that are owed a step now that a daemon has
// rejoined or was lost.
func (t *Tracker[C, W]) OrphanSettled(orphan wire.Identity) []C {
	waiting := t.orphans[orphan]
	delete(t.orphans, orphan)
	return waiting
}
