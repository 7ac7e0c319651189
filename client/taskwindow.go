package client

import "time"

// A window says how many of a run's tasks may be with the DVM. That must keep its slots busy while
// an answer is on its way, which a journal delays, and yet keep no other job waiting for long. So
// it is narrow while tasks are long, and wider by as many as have just ended.
type window struct {
	// ends has the times of the latest ends, oldest first.
	ends []time.Time
	// shut stays set until a burst of tasks can go together, which saves both sides waking for each.
	shut bool
}

const (
	// An end widens the window for recentEnd, up to mostEnds of them.
	recentEnd = 100 * time.Millisecond
	mostEnds  = 120
)

func (w *window) taskEnded(now time.Time) {
	if len(w.ends) == mostEnds {
		w.ends = w.ends[1:]
	}
	w.ends = append(w.ends, now)
}

// admits reports whether another task may join those that are submitted.
func (w *window) admits(now time.Time, slots, submitted int) bool {
	for len(w.ends) > 0 && now.Sub(w.ends[0]) > recentEnd {
		w.ends = w.ends[1:]
	}
	room := 2*slots + 8 + len(w.ends) - submitted
	burst := 6 + len(w.ends)/3
	w.shut = room <= 0 || w.shut && room < burst
	return !w.shut
}
