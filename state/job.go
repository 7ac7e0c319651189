package state

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/fact"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/session"
	"github.com/goprte/goprte/state/internal/fileclaims"
	"github.com/goprte/goprte/state/internal/history"
	"github.com/goprte/goprte/state/internal/output"
	"github.com/goprte/goprte/state/internal/timers"
)

// A jobTrigger is what moves a job from one state to the next.
type jobTrigger string

const (
	placed   jobTrigger = "placed"
	launched jobTrigger = "launched" // every rank has started
	failed   jobTrigger = "failed"   // or was told to stop
	emptied  jobTrigger = "emptied"  // no node has a rank of it any more
)

var jobLifeCycle = [...]struct {
	from api.JobState
	on   jobTrigger
	to   api.JobState
}{
	{api.JobWaiting, placed, api.JobLaunching},
	{api.JobLaunching, launched, api.JobRunning},
	{api.JobRunning, emptied, api.JobEnded},

	{api.JobWaiting, failed, api.JobStopping},
	{api.JobLaunching, failed, api.JobStopping},
	{api.JobRunning, failed, api.JobStopping},
	{api.JobStopping, launched, api.JobStopping}, // a rank failed before the last had started
	{api.JobStopping, emptied, api.JobEnded},

	{api.JobWaiting, emptied, api.JobEnded}, // it was only to be placed
}

// A job is one that was accepted, or is being vetted.
type job struct {
	// id and name are given once it is accepted.
	id    wire.JobID
	name  string
	state api.JobState
	// parent is the name of the job that spawned it, if one did.
	parent  string
	group   *jobGroup
	lineage session.Lineage
	// nested are the live jobs that run Within this one.
	nested []*job
	files  *fileclaims.Group

	*submission
	*run
	// waitsFor is what it was last said to wait for.
	waitsFor string
	// err is its first failure, and wasLaunched whether every rank started.
	err         *api.Error
	wasLaunched bool
	// formerly is where it ran in an earlier DVM. carriedOver leaves its end out of the journal, so
	// that a later one has it.
	formerly    *fact.Placed
	carriedOver bool
	// superseded is set once a later attempt has taken its place.
	superseded bool
	// spawnTimer and runTimer are its two limits.
	spawnTimer, runTimer *timers.Timer

	// What is kept of it when it has ended and submission and run are dropped.
	label    string
	origin   string
	command  []string
	size     int
	priority int
	accepted time.Time
	events   history.EventLog
	result   *api.Result
}

// A submission is what a job asks for, vetted.
type submission struct {
	spec       *api.Spec
	request    place.Request
	constraint *features.Constraint
	// chosePlacement is set if the user said how to place it, and byDevice if that
	// is by device.
	chosePlacement, byDevice bool
	// targets are its reservations. inPool adds the default pool.
	targets []*session.Reservation
	inPool  bool
	// outer is the job that it runs Within, or nil.
	outer *job
	// beside are the jobs that its Spec's Beside names, in that order.
	beside []*job
	// startedBy is the job whose rank ran the tool that asks for it, or nil.
	startedBy *job

	// line is the shape under which it was last put in the queue.
	line string
	// held are the nodes kept for it while their features change, and featureFault
	// the last failure to change one.
	held         []*node
	featureFault string
	// after are the jobs that it comes after, until it is accepted. unmet then counts those that
	// have not yet succeeded.
	after []*jobGroup
	unmet int
	// input waits to be taken. fed has been, and is kept for the next attempt.
	input, fed []*input
	fedBytes   int
}

// A run is a job's presence on its nodes.
type run struct {
	launch *wire.Launch
	shares []*share
	byVpid map[wire.Vpid]*share
	// unstarted and undone count the shares that owe Started and Done, and occupied
	// those that may still have processes.
	unstarted, occupied, undone int
	// tolerated is the first failure that a recoverable job has outlived, which
	// counts only if no rank succeeded.
	tolerated *api.Error
	succeeded bool
	// killed and hurried say that its daemons have had those forms of Stop.
	killed, hurried bool
	// gate is set while its ranks wait for every daemon to have said where they are to run.
	gate     *gate
	shipment shipment

	began, started time.Time
	phases         []api.Phase
	// usage is that of the shares that are done.
	usage api.Usage
}

// A share is a job's part on one node.
type share struct {
	*wire.Share
	job  *job
	node *node
	// spec is the job's, which lets go of it while a retry may still keep the share's slots.
	spec *api.Spec
	// slots is how many it takes, and placement what its ranks add to the node's load.
	slots                  int
	placement              []place.Rank
	started, vacated, done bool
	sender                 output.Sender
	// evicted says why its ranks alone are being stopped, if they are.
	evicted string
	// pieces counts those of the job's shipment that its node has.
	pieces int
}

func (j *job) move(out *outbox, on jobTrigger) {
	for _, t := range jobLifeCycle {
		if t.from == j.state && t.on == on {
			j.state = t.to
			return
		}
	}
	out.logf(slog.LevelError, "job %s cannot be %s while %s", j.name, on, j.state)
}

// Waiting is for queue.Job.
func (j *job) Waiting() bool { return j.state == api.JobWaiting }

// Arrival is for queue.Job.
func (j *job) Arrival() uint32 {
	if r := j.retries(); r != nil {
		return r.first.id
	}
	return j.id
}

// Priority is for queue.Job.
func (j *job) Priority() int { return j.priority }

// latest returns the attempt that has taken the job's place, or the job.
func (j *job) latest() *job {
	if j.superseded {
		return j.group.head
	}
	return j
}

// launchWaitsFor says what keeps a job from being launched.
func (j *job) launchWaitsFor() string {
	if j.run != nil {
		for _, s := range j.shares {
			if !s.started {
				return "its ranks on " + s.node.Name
			}
		}
	}
	return j.waitsFor
}

func (j *job) describe() api.JobInfo {
	info := api.JobInfo{ID: j.name, Name: j.label, State: j.state, Size: j.size, Command: j.command, Parent: j.parent}
	switch {
	case j.state == api.JobWaiting:
		info.Reason = "waiting for " + j.waitsFor
	case j.err != nil:
		info.Reason = j.err.Message
	}
	info.Debugger = j.submission != nil && j.spec.Apps[0].Debugger
	account := j.result
	if account == nil {
		account = j.account()
	} else {
		info.Exit = new(account.Exit)
		info.Ended = &account.Ended
	}
	info.Submitted = &account.Submitted
	if !account.Started.IsZero() {
		info.Started = &account.Started
	}
	info.Nodes = append([]string{}, account.Nodes...)
	info.CPUSeconds = account.Usage.CPU.Seconds()
	info.MaxRSS = account.Usage.Heaviest.MaxRSS
	return info
}

// account returns the part of a job's result that is known before it ends.
func (j *job) account() *api.Result {
	result := &api.Result{Job: j.name, Submitted: j.accepted}
	if j.formerly != nil {
		result.Started, result.Nodes = j.formerly.Started, j.formerly.Nodes
	}
	if j.run == nil {
		return result
	}
	result.Started = j.began
	result.Phases = j.phases
	result.Usage = j.usage
	for _, s := range j.shares {
		result.Nodes = append(result.Nodes, s.Node)
	}
	return result
}

// settleResult works out how a job that has just ended fared.
func (j *job) settleResult(now time.Time) {
	j.result = j.account()
	j.result.Ended = now
	if j.run != nil {
		if !j.succeeded {
			j.err = cmp.Or(j.err, j.tolerated)
		}
		j.result.Elapsed = now.Sub(j.began)
	}
	if j.err != nil {
		j.result.Exit = j.err.Status
		j.result.Err = j.err
	}
}

// raiseEnd raises the events that follow from the job's result.
func (j *job) raiseEnd(out *outbox) {
	defer func(wanted bool) { out.journalled = wanted }(out.journalled)
	out.journalled = out.journalled && !j.carriedOver
	event := api.Event{Type: api.EventFailedToLaunch, Exit: new(j.result.Exit)}
	if j.err != nil {
		event.Message = j.err.Message
		if !j.wasLaunched && j.formerly == nil {
			out.raise(j, event)
		} else if g := j.group; g.separate && j != g.head && j.err != g.err { // No status will tell of it.
			note := fmt.Sprintf("child job %s has ended with status %d: %s", j.name, j.result.Exit, j.err.Message)
			out.raise(j, api.Event{Type: api.EventNote, Message: note})
		}
	}
	event.Type = api.EventJobEnded
	out.raise(j, event)
}
