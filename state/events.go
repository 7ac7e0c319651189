package state

import (
	"log/slog"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/fact"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/ras"
)

// An Event is something that happened. It is one of the types below.
type Event interface{ event() }

type (
	// Start is the first event. It has the report of the controller's daemon.
	Start struct {
		Report *wire.Report
		// Past is what a journal holds of earlier DVMs, if anything.
		Past *fact.Ledger
		// Epoch is that of the journal's holder.
		Epoch uint32
	}
	// Received is a message from a daemon, which may be the controller's own.
	// What a callback launcher says of a launch comes as that daemon's.
	Received struct {
		From    wire.Vpid
		Message wire.Message
	}
	// Granted answers AcquireNodes.
	Granted struct {
		Ticket     uint64
		Allocation *ras.Allocation
		Err        error
	}
	// Tick says that the Machine's Deadline has come.
	Tick struct{}
	// Shutdown asks the DVM to end. With a journal, its queue is left for the next.
	Shutdown struct{}
	// Succeeded says that the Machine has been restored from a journal, in another process.
	Succeeded struct {
		Pid int
		// Host is nil unless the controller's daemon is a new one too.
		Host *NewHost
	}
	// JournalFault says why the journal cannot be written or, with no Text, that it can be again.
	JournalFault struct{ Text string }
	// Undigested takes the place of a Received at which the Machine has panicked before.
	Undigested struct {
		Received
		Cause string
	}
)

// A NewHost is where a controller runs that has taken a DVM over.
type NewHost struct {
	Epoch uint32
	Name  string
	// Names are all that it goes by, and PrtePid is its daemon's process.
	Names   []string
	PrtePid int
	Report  *wire.Report
}

func (Succeeded) event()    {}
func (JournalFault) event() {}
func (Undigested) event()   {}
func (Start) event()        {}
func (Received) event()     {}
func (Granted) event()      {}
func (Tick) event()         {}
func (Shutdown) event()     {}

// An Action is something to do. It is one of the types below, and a list of
// them is carried out in order.
type Action interface{ action() }

type (
	// Send sends a message to daemons, skipping any that has no route.
	Send struct {
		To      []wire.Vpid
		Message wire.Message
		// Hasty lets a Launch go once the journal is written, and before it is synced. It also says
		// that more jobs wait, so that nothing is lost by syncing a little later.
		Hasty bool
	}
	// Route says who a daemon's parent is from now on.
	Route struct {
		Daemon wire.Identity
		Parent wire.Vpid
	}
	// Forget says that a daemon is no longer part of the DVM.
	Forget struct{ Vpid wire.Vpid }
	// Launch gives a plan to the callback launcher. Login launchers are run by
	// daemons, which get their plans as messages.
	Launch struct{ Plan plm.Plan }
	// Abandon cancels a Launch.
	Abandon struct{ Launch uint32 }
	// AcquireNodes asks the resource manager for more nodes.
	AcquireNodes struct {
		Ticket uint64
		Count  int
	}
	// Withdraw cancels an AcquireNodes. Granted may still follow.
	Withdraw struct{ Ticket uint64 }
	// ReleaseNode gives an acquired node back.
	ReleaseNode struct{ Allocation, Node string }
	// Log is a line for the DVM's log. Level Error means a fault of goprte's.
	Log struct {
		Level slog.Level
		Text  string
	}
	// End is the last action: every job has ended and every call is answered.
	// Err is set if the DVM could not form.
	End struct {
		Err *api.Error
		// Deserted says that a takeover has found no daemon alive.
		Deserted bool
	}
	// Note is a fact for the journal, which must have it before any other action is carried out.
	Note struct{ Fact fact.Fact }
	// TookOver says that a takeover has found daemons, and has all of them that live.
	TookOver struct{}
)

func (Send) action()         {}
func (Route) action()        {}
func (Forget) action()       {}
func (Launch) action()       {}
func (Abandon) action()      {}
func (AcquireNodes) action() {}
func (Withdraw) action()     {}
func (ReleaseNode) action()  {}
func (Log) action()          {}
func (End) action()          {}
func (Note) action()         {}
func (TookOver) action()     {}
