package state

import (
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/session"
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
	family  *family
	lineage session.Lineage
	// helpers are the live jobs that run Within this one.
	helpers []*job
	files   *fileRun

	*wish
	*run
	// waitsFor is what it was last said to wait for.
	waitsFor string
	// err is its first failure, and wasLaunched whether every rank started.
	err         *api.Error
	wasLaunched bool
	// spawnTimeout and timeout are its two limits.
	spawnTimeout, timeout *timer

	// What is kept of it when it has ended and wish and run are dropped.
	label   string
	command []string
	size    int
	events  []api.Event
	result  *api.Result
}

// A wish is what a job asks for, vetted.
type wish struct {
	spec       *api.Spec
	request    place.Request
	constraint *features.Constraint
	// chosePlacement is set if the user said how to place it, and byDevice if that
	// is by device.
	chosePlacement, byDevice bool
	// targets are its reservations. inPool adds the default pool.
	targets []*session.Reservation
	inPool  bool
	// host is the job that it runs Within, or nil.
	host *job

	accepted time.Time
	// passed counts the later jobs that started before it.
	passed int
	// held are the nodes kept for it while their features change, and setback
	// the last failure to change one.
	held    []*node
	setback string
	input   []*input
}

// A run is a job's presence on its nodes.
type run struct {
	launch *wire.Launch
	shares []*share
	byVpid map[wire.Vpid]*share
	// unstarted and undone count the shares that owe Started and Done, and occupied
	// those that may still have processes.
	unstarted, occupied, undone int
	// forgiven is the first failure that a recoverable job has outlived, which
	// counts only if no rank succeeded.
	forgiven  *api.Error
	succeeded bool
	// killed and hurried say that its daemons have had those forms of Stop.
	killed, hurried bool

	began, started time.Time
	phases         []api.Phase
}

// A share is a job's part on one node.
type share struct {
	*wire.Share
	job  *job
	node *node
	// slots is how many it takes, and seats what its ranks add to the node's load.
	slots                  int
	seats                  []place.Rank
	started, vacated, done bool
	// emptied has the output files that it was told to empty, until it has started.
	emptied []uint64
	// owed is the output that its daemon has not been given credit for.
	owed    int
	starved bool
}

func (m *Machine) moveJob(j *job, on jobTrigger) {
	for _, t := range jobLifeCycle {
		if t.from == j.state && t.on == on {
			j.state = t.to
			return
		}
	}
	m.logf(slog.LevelError, "job %s cannot be %s while %s", j.name, on, j.state)
}

// shareOf returns a daemon's share of a job, or nil if it has none that is open.
func (m *Machine) shareOf(id wire.JobID, d *daemon) *share {
	if j := m.jobs[id]; j != nil && j.run != nil && j.byVpid[d.Vpid] != nil && !j.byVpid[d.Vpid].done {
		return j.byVpid[d.Vpid]
	}
	return nil
}

// number returns the number of a job that is given by that, or by its name.
func (m *Machine) number(name string) wire.JobID {
	number, _ := strconv.ParseUint(strings.TrimPrefix(name, m.Status.Name+"@"), 10, 32) // No job is 0.
	return wire.JobID(number)
}

// live returns the named job if it has not ended.
func (m *Machine) live(name string) *job { return m.jobs[m.number(name)] }

func (m *Machine) liveJobs() []*job { return inOrder(m.jobs) }

// find returns the named job, live or remembered.
func (m *Machine) find(name string) (*job, *api.Error) {
	id := m.number(name)
	switch {
	case m.jobs[id] != nil:
		return m.jobs[id], nil
	case m.past[id] != nil:
		return m.past[id], nil
	case id != 0 && id <= m.lastJob:
		return nil, api.Errorf(api.CodeNotFound, "job %s has ended, and only the last %d that did are remembered", name, historyLength)
	}
	return nil, api.Errorf(api.CodeNotFound, `job %s not found; "prtectl jobs" lists them`, name)
}

// Bounds on what is remembered.
const (
	historyLength = 1000
	// tailsKept is how many ended jobs keep their unread output.
	tailsKept = 64
	// eventsKept is how many events each job keeps.
	eventsKept = 64
)

// history is the jobs that have ended lately.
type history struct {
	past map[wire.JobID]*job
	// departed holds their ids, oldest first, and tails those with output.
	departed []wire.JobID
	tails    []*family
	endings  int
}

func (h *history) remember(j *job) {
	if h.past == nil {
		h.past = map[wire.JobID]*job{}
	}
	j.wish, j.run, j.lineage, j.files = nil, nil, nil, nil
	h.past[j.id], h.departed = j, append(h.departed, j.id)
	if h.endings++; len(h.departed) > historyLength {
		delete(h.past, h.departed[0])
		h.departed = h.departed[1:]
	}
	if len(j.family.tail) > 0 && len(j.family.live) == 0 {
		if h.tails = append(h.tails, j.family); len(h.tails) > tailsKept {
			h.tails[0].trim(0)
			h.tails = h.tails[1:]
		}
	}
}

// raise tells the subscribers and the job's followers of an event, and keeps it.
func (m *Machine) raise(j *job, e api.Event) {
	e.Job = j.name
	event := m.emit(e)
	if len(j.events) == eventsKept {
		j.events = append(j.events[:eventsKept/2], j.events[eventsKept/2+1:]...)
	}
	j.events = append(j.events, *event)
	m.tell(j, event)
}
