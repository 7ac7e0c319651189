package wire

import "time"

// Messages that cross one link of the tree and go no further.
func hopKinds() []kind {
	return []kind{
		{"join", new(Join)}, {"welcome", new(Welcome)}, {"rejoin", new(Rejoin)},
		{"up", new(Up)}, {"down", new(Down)}, {"replay", new(Replay)},
		{"heartbeat", new(Heartbeat)}, {"pause", new(Pause)},
		{"away", new(Away)}, {"supersede", new(Supersede)},
		{"dismiss", new(Dismiss)}, {"farewell", new(Farewell)},
		{"ask-stacks", new(AskStacks)}, {"stacks", new(Stacks)}, {"relay", new(Relay)},
	}
}

// An Identity tells a daemon from every other that its DVM has had. A node with
// a fixed vpid has a new incarnation each time that it returns.
type Identity struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	Vpid        Vpid
	Incarnation uint32
}

// Join opens a link that a daemon dialled. The answer is Welcome or Dismiss.
type Join struct {
	Build string
	// Identity is zero until the daemon has had its first Welcome. Until then it
	// is known by its launch, which is 0 if the site started it, its node, and
	// its index in the launch's plan, which is -1 if unknown.
	Identity Identity
	Launch   uint32
	Node     string
	Index    int
	// Lost is the parent whose link ended, if the daemon is an orphan.
	Lost *Vpid
}

// Welcome tells a daemon who it is and who its parent is. If Addresses is empty
// the parent is the sender; otherwise the daemon must dial it there.
type Welcome struct {
	Identity  Identity
	Node      string
	Parent    Vpid
	Addresses []string
	Settings  *Settings
	// Epoch is the latest that the sender knows of. A daemon obeys only the highest.
	Epoch uint32 `msgpack:",omitempty"`
}

// Rejoin tells a daemon that a login has just started that it is to be no
// daemon, only a relay to the orphan on its node. A Welcome for that follows.
type Rejoin struct {
	DVM  string
	Vpid Vpid
}

// A Lane is one of two ordered streams between a daemon and the controller.
// Control messages overtake bulk, and bulk never overtakes control.
type Lane uint8

// The lanes.
const (
	Control Lane = iota
	Bulk
)

// A Stamp places a message in the streams between a daemon and the controller.
type Stamp struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	// Seq counts the lane's messages from 1. With 0 there is no message.
	Seq uint64
	// After is how many control messages the sender had sent before.
	After uint64
	// Acks is how many the sender has received on each lane.
	Acks [2]uint64
}

// Up carries an encoded message from a daemon to the controller.
type Up struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	From  Identity
	Lane  Lane
	Stamp Stamp
	// Resume asks the controller to send again all that is unacknowledged.
	Resume bool
	Body   []byte
	// Topology is that of a Report, kept apart so that a link need carry each
	// only once: the first time in full, and then as its number on that link.
	Topology       []byte
	TopologyNumber int
}

// Down carries one encoded message from the controller to any number of
// daemons, and crosses each link once.
type Down struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	To   []Address
	Lane Lane
	// Body must be last: see AppendFrameHead.
	Body []byte
}

// An Address is one recipient of a Down.
type Address struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	// Path lists the daemons still to pass, ending with the recipient. It is
	// empty once the message has arrived.
	Path        []Vpid
	Incarnation uint32
	Stamp       Stamp
}

type (
	// Replay tells a child that messages may have been lost above it.
	Replay struct{}
	// Away tells a child, or a tool, that the way to the controller of a DVM with a journal is
	// broken, and how long it will be waited for. For a child, Replay takes that back.
	Away struct{ Wait time.Duration }
	// Supersede tells a daemon that was cut off, through its socket for tools, that a node has a
	// new one. If that is its node, it ends, or answers with Dismiss if it obeys a later epoch.
	Supersede struct {
		Node  string
		Epoch uint32
	}
	// Heartbeat shows that a link is alive.
	Heartbeat struct{}
	// Pause warns a child that the controller is about to be suspended, and will
	// be silent until its next message.
	Pause struct{}
	// Dismiss tells a daemon to exit and leave its children to be adopted.
	// Reason is empty if that is no fault.
	Dismiss struct{ Reason string }
	// Farewell tells a daemon that the DVM has ended, and to pass that on.
	Farewell struct{}
)
