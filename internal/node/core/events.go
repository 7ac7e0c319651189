package core

import (
	"time"

	"github.com/goprte/goprte/internal/transport/wire"
)

// A Link numbers one of a daemon's connections to another. Whoever drives the core
// chooses the numbers, and uses none twice. Events about a link that the core has let
// go are ignored.
type Link uint64

// A Login numbers one wire.StartDaemons that is being carried out.
type Login uint64

// An Event is something that happened to a daemon.
type Event interface{ event() }

// The events.
type (
	// Welcomed is a new link to a parent, which takes the place of any other.
	Welcomed struct {
		Link    Link
		Welcome *wire.Welcome
	}
	// RedialFailed is the other answer to Redial.
	RedialFailed struct{ Err error }
	// Connected is the link to a daemon that a Login has reached.
	Connected struct {
		Login Login
		Vpid  wire.Vpid
		Link  Link
	}
	// LoginFailed says that those of the daemons that are not Connected never will be.
	LoginFailed struct {
		Login  Login
		Vpids  []wire.Vpid
		Reason string
	}
	// Dialled is a link that another daemon has opened, with its first message.
	Dialled struct {
		Link Link
		Join *wire.Join
	}

	// Received is a message that has come on a link.
	Received struct {
		Link    Link
		Message wire.Message
	}
	// LinkEnded says that no more will. Err is io.EOF if the peer closed the link.
	LinkEnded struct {
		Link Link
		Err  error
	}

	// FromController is a message for this daemon. The controller's own daemon is also
	// given each *wire.Down so.
	FromController struct{ Message wire.Message }
	// FromNode is a message for the controller, from this node's jobs or tools.
	FromNode struct{ Message wire.Message }

	// Tick comes at the daemon's Deadline, with the health of each of its Peers.
	Tick struct{ Health map[Link]Health }
	// Suspending says that the controller's process is about to stop itself.
	Suspending struct{}
	// Quit tells the daemon to end, as End describes.
	Quit End
)

// Health is what can be seen of a link from outside.
type Health struct {
	// Heard says that bytes have come since the last Tick, even if no whole message has.
	Heard bool
	// Busy says that messages wait to be written, so a heartbeat would add nothing.
	Busy bool
	// Unanswered says that the peer's host does not acknowledge what is sent to it. It
	// matters only while the link is Paused.
	Unanswered bool
}

func (Welcomed) event()       {}
func (RedialFailed) event()   {}
func (Connected) event()      {}
func (LoginFailed) event()    {}
func (Dialled) event()        {}
func (Received) event()       {}
func (LinkEnded) event()      {}
func (FromController) event() {}
func (FromNode) event()       {}
func (Tick) event()           {}
func (Suspending) event()     {}
func (Quit) event()           {}

// An Action is something for a daemon to do. Those on links, and ToController, must be
// done before the next event is applied, since they carry numbered messages.
type Action interface{ action() }

// The actions.
type (
	// Send queues a message on a link.
	Send struct {
		Link    Link
		Lane    wire.Lane
		Message wire.Message
	}
	// Close ends a link once what is queued has been sent, and Abort at once.
	Close struct{ Link Link }
	Abort struct {
		Link Link
		Err  error
	}
	// ToController is for the controller in this process: a message of its own
	// daemon's, or the *wire.Up of another.
	ToController struct{ Message wire.Message }

	// Decode is the body of a message for this daemon. The answer is FromController.
	// It is left to the caller because a large job takes long to decode.
	Decode struct {
		Link Link
		Body []byte
	}
	// ToNode is a message from the controller for this node's jobs, tools or hardware.
	ToNode struct{ Message wire.Message }

	// LogIn reaches the nodes of an order. Each is answered with Connected or LoginFailed.
	LogIn struct {
		Login Login
		Order *wire.StartDaemons
	}
	// CancelLogin says that no more answers are wanted.
	CancelLogin struct{ Login Login }
	// Redial has an orphan dial the controller. The answer is Welcomed or RedialFailed.
	Redial struct {
		Join    wire.Join
		Timeout time.Duration
	}

	// End says that the daemon is to end its jobs, wait for its children's links to end,
	// and exit. With Farewell the children end too; otherwise they are left to be
	// adopted. Err is nil if that is no fault. Until then the core goes on forwarding.
	End struct {
		Farewell bool
		Err      error
	}
)

func (Send) action()         {}
func (Close) action()        {}
func (Abort) action()        {}
func (ToController) action() {}
func (Decode) action()       {}
func (ToNode) action()       {}
func (LogIn) action()        {}
func (CancelLogin) action()  {}
func (Redial) action()       {}
func (End) action()          {}
