// Package life decides a job's life on one node, from its Launch to its Done: what a
// rank's end means, when to ask processes to go and when to kill them, and how long
// to wait for what. Events go in and actions come out. It does no I/O, starts no
// goroutine and reads no clock.
package life

import (
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

type phase uint8

const (
	starting phase = iota
	running
	// draining is after the last rank has gone, while what the ranks left finishes.
	draining
	// flushing is after the last process has gone, while output is passed on.
	flushing
	ended
)

type trigger uint8

const (
	launched trigger = iota
	lastRankGone
	emptied
	flushed
	gaveUp
)

// lifeCycle lists every move. A trigger that is not listed for a phase came too late
// to matter.
var lifeCycle = [...]struct {
	from phase
	on   trigger
	to   phase
}{
	{starting, launched, running},
	{running, lastRankGone, draining},
	{draining, emptied, flushing},
	{flushing, flushed, ended},

	{starting, gaveUp, flushing},
	{running, gaveUp, flushing},
	{draining, gaveUp, flushing},
	{flushing, gaveUp, ended},
}

// A Job is the part of a job that runs on one node.
type Job struct {
	launch *wire.Launch
	node   string
	phase  phase
	now    time.Time
	// actions gathers the answer to the event at hand.
	actions []Action

	// size counts its ranks here, and ranks has those of which there is something to say.
	size  int
	ranks map[int]rank
	// live counts the ranks that have a process, or are about to have another.
	live int
	// halted says that no more ranks are to be started.
	halted    bool
	succeeded bool
	reports
	shutdown
}

type rank struct {
	restarts int
	excused  bool
}

// New returns a Job whose ranks on the named node are about to be started.
func New(launch *wire.Launch, share *wire.Share) *Job {
	return &Job{launch: launch, node: share.Node, size: share.Count(), ranks: map[int]rank{}}
}

// excuse says whether the way in which a rank's present process dies is of no account.
func (j *Job) excuse(number int, excused bool) {
	if r := j.ranks[number]; r.excused != excused {
		r.excused = excused
		j.ranks[number] = r
	}
}

// MayStart reports whether ranks are still to be started. A job that is stopped with
// a grace starts them all first, so that whether it was launched does not depend on
// how soon one of its ranks failed.
func (j *Job) MayStart() bool { return !j.halted }

// Apply takes an event that happened at the given time, and returns what to do.
func (j *Job) Apply(now time.Time, event Event) []Action {
	j.now = now
	j.actions = nil
	if j.phase == ended {
		if _, late := event.(RankStarted); late { // Its exec had hung, and was given up on.
			j.do(Kill{Filters: true})
		}
		return j.actions
	}
	switch e := event.(type) {
	case RankStarted:
		j.rankStarted(e.Rank)
	case Launched:
		j.launched()
	case RankExited:
		j.rankExited(e)
	case RankExcused:
		j.excuse(e.Rank, true)
	case RankAborted:
		j.rankAborted(e)
	case CannotStart:
		j.cannotStart(e)
	case CannotWrite:
		j.report(e.Rank, wire.Fatal, e.Err)
	case Emptied:
		j.move(emptied)
	case Flushed:
		j.move(flushed)
	case Stop:
		j.ordered = true
		j.stop(e.Grace, e.Hurry)
	case Abandon:
		j.cutShort = j.cutShort || !j.ordered && j.phase < flushing
		j.stop(min(lastGrace, j.grace()), true)
	case Tick:
		j.tick(e.Flow)
	}
	return j.actions
}

func (j *Job) do(a Action) { j.actions = append(j.actions, a) }

func (j *Job) send(m wire.Message) { j.do(Send{m}) }

func (j *Job) move(on trigger) {
	for _, t := range lifeCycle {
		if t.from == j.phase && t.on == on {
			j.phase = t.to
			j.enter()
			return
		}
	}
}

// enter begins the phase that the job has moved to.
func (j *Job) enter() {
	switch j.phase {
	case draining:
		j.do(Drain{})
		j.planDrain()
	case flushing:
		j.do(Flush{})
		j.planFlush()
	case ended:
		j.steps = nil
		// A job that its daemon cut short is never reported done, which would pass
		// for success: it is lost with its node.
		if !j.cutShort {
			j.send(&wire.Done{Job: j.launch.Job, Succeeded: j.succeeded})
		}
		j.do(End{})
	}
}

func (j *Job) rankStarted(number int) {
	if j.phase == starting {
		j.live++
	}
	j.excuse(number, j.stopping)
	switch {
	case j.killed != killedNone:
		j.do(Kill{Filters: j.killed == killedAll})
	case j.stopping:
		j.do(TerminateRank{number})
	}
}

func (j *Job) launched() {
	if j.phase == starting && j.live == j.size {
		j.send(&wire.Started{Job: j.launch.Job})
	}
	j.move(launched)
	if j.live == 0 {
		j.move(lastRankGone)
	}
}

func (j *Job) cannotStart(e CannotStart) {
	j.halted = true
	j.report(e.Rank, wire.Fatal, e.Err)
	if j.phase == running {
		j.rankGone()
	}
}

func (j *Job) rankGone() {
	j.live--
	if j.live == 0 {
		j.move(lastRankGone)
	}
}

func (j *Job) grace() time.Duration { return api.GracePeriod(j.launch.Spec.Grace) }
