package life

import (
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// An Event is something that happened to a job on this node.
type Event interface{ event() }

// The events.
type (
	// RankStarted says that a rank has a process.
	RankStarted struct{ Rank int }
	// Launched says that no more ranks are being started. Ranks exit only after it.
	Launched struct{}
	// RankExited says that a rank's process has been reaped.
	RankExited struct {
		Rank, Pid int
		Exit      Exit
		// Unfinalized says that it owed MPI_Finalize or its like.
		Unfinalized bool
	}
	// RankExcused says that a rank was in good health when it was asked to end, so
	// that how it dies explains nothing.
	RankExcused struct{ Rank int }
	// RankAborted is a call of MPI_Abort or its like.
	RankAborted struct {
		Rank, Status int
		Message      string
	}
	// CannotStart says that a rank could not be started, or started again.
	CannotStart struct {
		Rank int
		Err  *api.Error
	}
	// CannotWrite says that a rank's output could not be written.
	CannotWrite struct {
		Rank int
		Err  *api.Error
	}
	// Emptied says, after Drain, that no process of the job is left.
	Emptied struct{}
	// Flushed says that all output has been passed on, and all files removed.
	Flushed struct{}

	// Stop is the controller's order. Hurry is as in wire.Stop.
	Stop struct {
		Grace time.Duration
		Hurry bool
	}
	// Abandon is a Stop because the daemon is going.
	Abandon struct{}
	// Tick comes at the job's Deadline.
	Tick struct{ Flow Flow }
)

// StopOrder returns the event for the controller's order to stop a job of that Spec.
func StopOrder(m *wire.Stop, spec *api.Spec) Stop {
	if m.Now {
		return Stop{Hurry: true}
	}
	return Stop{Grace: api.GracePeriod(spec.Grace), Hurry: m.Hurry}
}

// An Exit is how a process ended.
type Exit struct {
	// Status is its exit status or, if it was Signalled, 128 and the signal.
	Status    int
	Signalled bool
	// Owing says that it had begun to use PMI or PMIx, and had not finalized.
	Owing bool
	// Text completes a sentence that begins with its name, and Detail may follow.
	Text, Detail string
}

// A Flow is the state of a job's output.
type Flow struct {
	// Passed counts the bytes that have been passed on.
	Passed int64
	// Stalled says that some has had to wait for its reader since the last Tick.
	Stalled bool
}

func (RankStarted) event() {}
func (Launched) event()    {}
func (RankExited) event()  {}
func (RankExcused) event() {}
func (RankAborted) event() {}
func (CannotStart) event() {}
func (CannotWrite) event() {}
func (Emptied) event()     {}
func (Flushed) event()     {}
func (Stop) event()        {}
func (Abandon) event()     {}
func (Tick) event()        {}

// An Action is something to do for a job.
type Action interface{ action() }

// The actions.
type (
	// Send is a message for the controller.
	Send struct{ Message wire.Message }
	// Restart starts a rank again, after adding Notice to its standard error. The
	// answer is RankStarted or CannotStart.
	Restart struct {
		Rank   int
		Notice string
	}
	// Terminate sends SIGTERM to the processes that have not had it, apart from
	// filters, and gives a RankExcused for each healthy rank among them. With Patient
	// it leaves out ranks that are wrappers of a program that has just died, so that
	// they can say how.
	Terminate struct{ Patient bool }
	// TerminateRank is Terminate for one that has only just started.
	TerminateRank struct{ Rank int }
	// TerminateFilters sends SIGTERM to those that have outlived their input: to All, or
	// to those whose input had ended before Terminate.
	TerminateFilters struct{ All bool }
	// Kill sends SIGKILL to the job's processes, now and as they appear: to all if
	// Filters is set, and otherwise to the rest. With Warn the user is told which.
	Kill struct{ Filters, Warn bool }
	// Drain says that the last rank has gone. The answer is Emptied.
	Drain struct{}
	// Flush says to wait for no more processes. The answer is Flushed.
	Flush struct{}
	// Discard gives up on a Flush, and tells the user what it waited for.
	Discard struct{ Stalled bool }
	// End is the last action.
	End struct{}
)

func (Send) action()             {}
func (Restart) action()          {}
func (Terminate) action()        {}
func (TerminateRank) action()    {}
func (TerminateFilters) action() {}
func (Kill) action()             {}
func (Drain) action()            {}
func (Flush) action()            {}
func (Discard) action()          {}
func (End) action()              {}
