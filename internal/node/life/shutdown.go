package life

import (
	"fmt"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/transport/wire"
)

// Every wait at a job's end, in the order in which they come.
const (
	// lastGrace is what ranks get when their daemon must go, as when it is cut off.
	lastGrace = 500 * time.Millisecond
	// wrapperTime is how long a wrapper gets to report the death of its program.
	wrapperTime = 250 * time.Millisecond
	// filterTime is how long filters get once what wrote to them has been killed.
	filterTime = 500 * time.Millisecond
	// killTime is how long processes get to die of SIGKILL. One that is stuck in the
	// kernel may never, and the job must end all the same.
	killTime = 10 * time.Second
	// vacateTime is how long output may keep the job's slots from other jobs.
	vacateTime = 100 * time.Millisecond
	// stallTime is how long the output of a stopped job may stand still.
	stallTime = time.Second
)

// drainBudget is how much more the ranks' leftovers may write while their grace is
// put off for a slow reader. Without it, one that writes for ever would stay.
const drainBudget = 16 << 20

// A step is something to do at a set time.
type step struct {
	at   time.Time
	kind stepKind
}

type stepKind uint8

const (
	terminateAll stepKind = iota
	terminateFilters
	killOthers
	killAll
	leaveProcesses
	vacate
	checkFlow
)

type killed uint8

const (
	killedNone killed = iota
	killedOthers
	killedAll
)

// A shutdown is how far the ending of a job's processes has got.
type shutdown struct {
	// stopping says that they have been told to go, and ordered that the controller
	// said so. cutShort says that the daemon ended work that nobody had stopped.
	stopping, ordered, hurry, cutShort bool
	killed                             killed
	// steps has at most one of each kind, the earliest first.
	steps []step
	// passed is the output as of the last checkFlow, and passedWhenDue as of the time
	// when the leftovers' grace first ran out.
	passed, passedWhenDue int64
}

// Deadline returns when the job must be given a Tick, or the zero time.
func (j *Job) Deadline() time.Time {
	if len(j.steps) == 0 {
		return time.Time{}
	}
	return j.steps[0].at
}

// plan has a step taken after a delay, unless it is due sooner.
func (j *Job) plan(kind stepKind, delay time.Duration) {
	at := j.now.Add(delay)
	i := slices.IndexFunc(j.steps, func(s step) bool { return s.kind == kind })
	switch {
	case i < 0:
		j.steps = append(j.steps, step{at, kind})
	case at.Before(j.steps[i].at):
		j.steps[i].at = at
	}
	slices.SortStableFunc(j.steps, func(a, b step) int { return a.at.Compare(b.at) })
}

func (j *Job) stop(grace time.Duration, hurry bool) {
	first := !j.stopping
	j.stopping = true
	j.hurry = j.hurry || hurry
	switch {
	case j.phase == flushing:
		j.plan(checkFlow, max(grace, stallTime))
	case grace == 0:
		j.kill(killedAll, false)
	case j.killed != killedNone:
	case first:
		j.do(Terminate{Patient: true})
		j.plan(terminateAll, min(wrapperTime, grace/3))
		j.plan(terminateFilters, grace*2/3)
		fallthrough
	default:
		j.plan(killOthers, grace)
	}
}

func (j *Job) planDrain() {
	if !j.stopping {
		j.plan(killOthers, j.grace())
	}
}

func (j *Job) planFlush() {
	// A stopped job's output has what is left of the grace, like its ranks.
	wait := stallTime
	for _, s := range j.steps {
		if s.kind == killOthers {
			wait = max(wait, s.at.Sub(j.now))
		}
	}
	j.steps = nil
	j.plan(vacate, vacateTime)
	if j.stopping {
		j.plan(checkFlow, wait)
	}
}

func (j *Job) tick(flow Flow) {
	for len(j.steps) > 0 && !j.steps[0].at.After(j.now) {
		kind := j.steps[0].kind
		j.steps = j.steps[1:]
		j.take(kind, flow)
	}
}

func (j *Job) take(kind stepKind, flow Flow) {
	switch kind {
	case terminateAll:
		j.do(TerminateFilters{})
		j.do(Terminate{})
	case terminateFilters:
		j.do(TerminateFilters{All: true})
	case killOthers, killAll:
		j.graceOver(kind, flow)
	case leaveProcesses:
		j.leaveProcesses()
	case vacate:
		j.send(&wire.Vacated{Job: j.launch.Job})
		j.passed = flow.Passed
	case checkFlow:
		j.checkFlow(flow)
	}
}

// graceOver kills, unless it is our own reader that keeps the leftovers from finishing.
func (j *Job) graceOver(kind stepKind, flow Flow) {
	if j.passedWhenDue == 0 {
		j.passedWhenDue = flow.Passed
	}
	mayWait := j.phase == draining && !j.hurry && j.grace() > 0
	switch {
	case mayWait && flow.Stalled && flow.Passed-j.passedWhenDue < drainBudget:
		j.plan(kind, stallTime)
	case kind == killOthers && j.grace() > 0:
		j.kill(killedOthers, j.phase == draining)
	default:
		j.kill(killedAll, j.phase == draining)
	}
}

func (j *Job) kill(whom killed, warn bool) {
	if whom <= j.killed {
		return
	}
	j.killed = whom
	j.halted = true
	j.do(Kill{Filters: whom == killedAll, Warn: warn})
	switch {
	case whom == killedOthers:
		j.plan(killAll, filterTime)
	case j.phase == starting: // What is stuck is our own call, which no signal ends.
		j.plan(leaveProcesses, stallTime)
	default:
		j.plan(leaveProcesses, killTime)
	}
}

func (j *Job) leaveProcesses() {
	text := "some of the job's processes on %s did not die of SIGKILL, and were left"
	if j.phase == starting {
		text = "gave up on starting the ranks on %s"
	}
	text += "; a file system or a device may have hung"
	j.send(&wire.Warning{Job: j.launch.Job, Text: fmt.Sprintf(text, j.node)})
	j.move(gaveUp)
}

func (j *Job) checkFlow(flow Flow) {
	if flow.Passed > j.passed || flow.Stalled && !j.hurry {
		j.passed = flow.Passed
		j.plan(checkFlow, stallTime)
		return
	}
	j.cutShort = j.cutShort || !j.ordered
	j.do(Discard{Stalled: flow.Stalled})
	j.move(gaveUp)
}
