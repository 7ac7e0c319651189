package api

import "time"

// An Event is something that happened in a DVM. Fields that do not apply to
// its type are empty.
type Event struct {
	Type EventType `json:"type"`
	// Time is by the controller's clock.
	Time time.Time `json:"time"`
	// Job and Reservation are ids, and Node and Device names.
	Job         string `json:"job"`
	Node        string `json:"node"`
	Reservation string `json:"reservation,omitempty" msgpack:",omitempty"`
	Device      string `json:"device,omitempty" msgpack:",omitempty"`
	// Name is the one that its user gave the job.
	Name string `json:"name,omitempty" msgpack:",omitempty"`
	// Exit is the job's status for EventJobEnded and EventFailedToLaunch, else nil.
	Exit *int `json:"exit,omitempty" msgpack:",omitempty"`
	// Message is the cause or the detail, for people.
	Message string `json:"message,omitempty" msgpack:",omitempty"`
	// Next is the id of the job's next attempt, for EventJobRetried.
	Next string `json:"next,omitempty" msgpack:",omitempty"`
	// Past is set if it happened before the tool began to follow events.
	Past bool `json:"past,omitempty" msgpack:",omitempty"`
}

// Notable reports whether an event is more than the routine of jobs that go well.
func Notable(e *Event) bool {
	switch e.Type {
	case EventJobWaiting, EventNote, EventLaunchComplete, EventFailedToLaunch:
		return false
	case EventJobEnded:
		return *e.Exit != 0
	}
	return true
}

// Routine reports whether an event tells the owner of a queued job only what it expects, or what
// the job's result will.
func Routine(e *Event) bool {
	return e.Type == EventJobEnded || e.Type == EventJobWaiting && e.Node == ""
}

// An EventType is the kind of an Event. Later versions may add more.
type EventType string

// The values of EventType.
const (
	// EventJobWaiting says what a job waits for: room, nodes or features.
	EventJobWaiting EventType = "job_waiting"
	// EventNote is a remark for the job's user, such as that it runs unbound.
	EventNote EventType = "note"
	// Every accepted job raises exactly one of these two, then EventJobEnded,
	// except that one with DoNotLaunch that was placed raises neither.
	EventLaunchComplete EventType = "launch_complete"
	EventFailedToLaunch EventType = "failed_to_launch"
	EventJobEnded       EventType = "job_ended"
	// EventJobRetried follows the end of an attempt that is not the last. The job's
	// followers go on to the next, which any earlier id also stands for.
	EventJobRetried EventType = "job_retried"
	// EventControllerStarted says that a DVM with a journal has begun, or has a new controller.
	// EventDVMEnded is the last of such a DVM. EventJournal says that the journal cannot be
	// written, or can be again.
	EventControllerStarted EventType = "controller_started"
	EventDVMEnded          EventType = "dvm_ended"
	EventJournal           EventType = "journal"
	// EventRankFailed is a failure that the job outlives.
	EventRankFailed EventType = "rank_failed"

	// Every accepted change of the DVM raises exactly one of these two.
	EventDVMReady        EventType = "dvm_ready"
	EventDVMChangeFailed EventType = "dvm_change_failed"

	// These name the node, and the last two the device as well.
	EventNodeUp          EventType = "node_up"
	EventNodeDown        EventType = "node_down"
	EventNodeLeft        EventType = "node_left"
	EventNodeDrained     EventType = "node_drained"
	EventNodeUndrained   EventType = "node_undrained"
	EventFeaturesChanged EventType = "features_changed"
	EventDeviceDown      EventType = "device_down"
	EventDeviceUp        EventType = "device_up"

	// These name the reservation. The warning comes Claim.Warn before its time is up.
	EventReserved           EventType = "reservation_made"
	EventReservationWarning EventType = "reservation_warning"
	EventReservationEnded   EventType = "reservation_ended"
)

// Stream tells a rank's two outputs apart.
type Stream uint8

// The values of Stream, which are their descriptors' numbers.
const (
	Stdout Stream = 1
	Stderr Stream = 2
)

// String returns "stdout" or "stderr".
func (s Stream) String() string {
	if s == Stderr {
		return "stderr"
	}
	return "stdout"
}

// An Output is a piece of what one rank wrote to one stream. It ends with a
// newline, unless the stream ended, the line is longer than MaxLine, or the
// job asked for unfinished lines.
type Output struct {
	// Job is the rank's job: the one that is followed, or one that it spawned.
	Job    string
	Rank   int    // in that job
	Node   string // where the rank runs
	Pid    int    // the rank's, on that node
	Stream Stream // Stdout or Stderr
	// Continued is set when the piece begins in the middle of a line.
	Continued bool `msgpack:",omitempty"`
	// Data is as the rank wrote it, without any tag.
	Data []byte
}

// MaxLine is the longest line, less its newline, that always arrives whole.
const MaxLine = 1 << 20

// A Result is how a job ended. It is sent once the jobs that it spawned have
// ended too, and counts their failures.
type Result struct {
	// Job is the job's id. It is empty for a task that was refused.
	Job string
	// Exit is the status that prun would give. It is 0 exactly when Err is nil.
	Exit int
	// Err is why the job failed, and nil if it succeeded.
	Err *Error
	// Nodes names those on which its ranks were placed.
	Nodes []string
	// Elapsed runs from the launch to the end, leaving out any wait.
	Elapsed time.Duration
	// Phases say where the time went.
	Phases []Phase `msgpack:",omitempty"`
	// Submitted, Started and Ended are by the controller's clock. Started is zero if it
	// was never placed.
	Submitted, Started, Ended time.Time
	// Usage is what its ranks used. The CPU time of the jobs that it spawned is added.
	Usage Usage
	// Attempts counts those that ran, this one included, and is 0 for a job without Retries.
	// Earlier has the latest hundred before it, oldest first.
	Attempts int       `msgpack:",omitempty"`
	Earlier  []Attempt `msgpack:",omitempty"`
}

// An Attempt is a run of a job that failed, and was followed by another.
type Attempt struct {
	Job   string   `json:"job"`
	Nodes []string `json:"nodes"`
	// Node is the one on which it failed, or empty if no one node is to blame.
	Node  string `json:"node"`
	Exit  int    `json:"exit"`
	Error string `json:"error"`
}

// A Phase is one step of forming a DVM or of running a job.
type Phase struct {
	Name     string        `json:"name"`
	Duration time.Duration `json:"nanoseconds"`
	// Slowest is the node that finished it last, or empty if no nodes took part.
	Slowest string `json:"slowest,omitempty"`
}
