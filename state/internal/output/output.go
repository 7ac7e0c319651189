// Package output is the flow of a job's output from its daemons to the tools that
// follow it: who gets each piece, what is kept for later, and when more may be sent.
//
// A daemon may send a window's worth, and is given credit for more only while every
// follower keeps up. So a slow reader slows the job's ranks, and no one else's.
package output

import (
	"iter"
	"slices"

	"github.com/goprte/goprte/internal/transport/wire"
)

// Bounds, in units of wire.Output.Cost.
const (
	// totalWindow is shared among a job's daemons, within these bounds each.
	totalWindow = 16 << 20
	leastWindow = 32 << 10
	mostWindow  = 2 << 20
	// followerWindow is how much one follower may have unread.
	followerWindow = 2 << 20
	// tailLength is how much output is kept while no tool that owns the job reads it.
	tailLength = 256 << 10
)

// Window returns how much each of a job's daemons may send without credit.
func Window(daemons int) int { return min(max(totalWindow/daemons, leastWindow), mostWindow) }

// A Follower is a call C that follows a job.
type Follower[C any] struct {
	Call C
	Job  wire.JobID
	// AllJobs has it see the Flow's other jobs too.
	AllJobs bool
	// Output says that it wants that, and Owner that it is the tool that started the job.
	Output, Owner bool

	unread int
}

// Sees reports whether news of a job is for the follower.
func (f *Follower[C]) Sees(job wire.JobID) bool { return f.AllJobs || f.Job == job }

// Consumed notes that the follower has read that much. Credits may then be due.
func (f *Follower[C]) Consumed(cost int) { f.unread = max(0, f.unread-cost) }

func (f *Follower[C]) wants(o *wire.Output) bool { return f.Output && f.Sees(o.Job) }

// A Sender is one daemon's end of one job's output.
type Sender struct {
	Daemon wire.Vpid
	Job    wire.JobID
	Window int

	// owed is what it has sent and not been given credit for.
	owed            int
	starved, closed bool
}

// Close notes that the daemon will send no more, and so needs no credit.
func (s *Sender) Close() { s.closed = true }

// A Credit is a message to send.
type Credit struct {
	To      wire.Vpid
	Message *wire.Credit
}

// A Flow is the output of a job and of those joined to it. The zero Flow is ready.
type Flow[C any] struct {
	followers []*Follower[C]
	// starved are the senders that are owed credit.
	starved []*Sender

	// tail is always the latest output, with no gap, since a tool may attach again.
	tail []*wire.Output
	// tailCost is the tail's, and dropped counts the bytes that came before it.
	tailCost, dropped int
}

// Followers lists them, oldest first. Remove leaves a list that was returned as it is.
func (f *Flow[C]) Followers() []*Follower[C] { return f.followers }

// Add adds a follower.
func (f *Flow[C]) Add(follower *Follower[C]) { f.followers = append(f.followers, follower) }

// Remove undoes Add. Credits may then be due.
func (f *Flow[C]) Remove(follower *Follower[C]) {
	if i := slices.Index(f.followers, follower); i >= 0 {
		f.followers = slices.Concat(f.followers[:i], f.followers[i+1:])
	}
}

// Accept accounts for a piece of output. It returns the piece in the form in which
// the caller must send it to its Readers, and whether Credits may be due.
func (f *Flow[C]) Accept(from *Sender, o *wire.Output) (piece *wire.Output, creditDue bool) {
	if !f.forOwnerAlone(o) {
		o = o.Shared()
	}
	cost := o.Cost()
	ownerReads := false
	for _, follower := range f.followers {
		if follower.wants(o) {
			follower.unread += cost
			ownerReads = ownerReads || follower.Owner
		}
	}
	if ownerReads {
		f.DropTail()
		f.dropped += len(o.Data)
	} else {
		f.tail = append(f.tail, o)
		f.tailCost += cost
		f.trim(max(tailLength, cost))
	}

	// Credit goes back in lumps. A daemon stops only when it is owed a whole window.
	from.owed += cost
	if from.owed < from.Window/4 || from.starved {
		return o, false
	}
	from.starved = true
	f.starved = append(f.starved, from)
	return o, true
}

// forOwnerAlone reports whether a piece has one reader and need not be kept.
func (f *Flow[C]) forOwnerAlone(o *wire.Output) bool {
	if len(f.followers) == 0 || !f.followers[0].Owner || !f.followers[0].wants(o) {
		return false
	}
	return !slices.ContainsFunc(f.followers[1:], func(other *Follower[C]) bool { return other.wants(o) })
}

// Readers yields the calls that want a piece of output.
func (f *Flow[C]) Readers(o *wire.Output) iter.Seq[C] {
	return func(yield func(C) bool) {
		for _, follower := range f.followers {
			if follower.wants(o) && !yield(follower.Call) {
				return
			}
		}
	}
}

// Credits returns the credit that is due, and counts it as given. There is none while
// any follower lags.
func (f *Flow[C]) Credits() (credits []Credit) {
	if slices.ContainsFunc(f.followers, func(follower *Follower[C]) bool { return follower.unread > followerWindow }) {
		return nil
	}
	for _, s := range f.starved {
		if !s.closed {
			credits = append(credits, Credit{s.Daemon, &wire.Credit{Job: s.Job, Cost: s.owed}})
		}
		s.owed = 0
		s.starved = false
	}
	f.starved = nil
	return credits
}

// JobEnded forgets a job's senders.
func (f *Flow[C]) JobEnded(job wire.JobID) {
	f.starved = slices.DeleteFunc(f.starved, func(s *Sender) bool { return s.Job == job })
}

// Replay returns what a new follower wants of the tail, and counts it as unread.
func (f *Flow[C]) Replay(follower *Follower[C]) (pieces []*wire.Output) {
	for _, o := range f.tail {
		if follower.wants(o) {
			follower.unread += o.Cost()
			pieces = append(pieces, o)
		}
	}
	return pieces
}

// Dropped counts the bytes that came before the tail.
func (f *Flow[C]) Dropped() int { return f.dropped }

// HasTail reports whether any output is kept.
func (f *Flow[C]) HasTail() bool { return len(f.tail) > 0 }

// DropTail forgets the output that is kept.
func (f *Flow[C]) DropTail() { f.trim(0) }

func (f *Flow[C]) trim(limit int) {
	for f.tailCost > limit {
		oldest := f.tail[0]
		f.tailCost -= oldest.Cost()
		f.dropped += len(oldest.Data)
		f.tail[0] = nil
		f.tail = f.tail[1:]
	}
}
