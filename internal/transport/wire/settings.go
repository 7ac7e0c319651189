package wire

import (
	"time"

	"github.com/goprte/goprte/internal/resource/features"
)

// Settings are the same for every daemon of a DVM.
type Settings struct {
	DVM     string
	Purpose Purpose
	Starter Starter
	// NeedsDevices says that the first job is known to, or that nodes are checked
	// against a resource set.
	NeedsDevices bool
	// SSH holds the options of ssh, encoded, and LaunchAgent the daemon's command if
	// the user named one.
	SSH         []byte
	LaunchAgent []string
	// Include, Exclude and Ports limit where daemons listen.
	Include, Exclude []string
	Ports            string
	// LinkTimeout is how long a link may be silent.
	LinkTimeout time.Duration
	// ControllerWait is how long a daemon waits for a new controller. It is 0 without a journal.
	ControllerWait time.Duration
	SysfsRoot      string
	TmpDir         string
	Features       *features.Config
	Debug          bool
	// TopologyFile describes each node that has a file of that name.
	TopologyFile string
	// ClaimScope is the same for the DVMs that keep off each other's cores.
	ClaimScope string
	// Broadcast is the most bytes that a fence hands to every node. Zero means the default.
	Broadcast int `msgpack:",omitempty"`
}

// A Purpose is what a DVM exists for.
type Purpose uint8

// The values of Purpose.
const (
	// Persistent is prte's. Its daemons let PMIx tools find them, and watch their
	// devices from the start.
	Persistent Purpose = iota
	// OneRun is prterun's, for tasks or for a job that outlives the loss of a node.
	// Its daemons put off what only a long life needs.
	OneRun
	// OneJob is prterun's, for a job that the loss of any node would end. Its daemons
	// do not wait to be adopted once the controller has gone.
	OneJob
)

// A Starter is what starts a DVM's daemons.
type Starter uint8

// The values of Starter.
const (
	// ByManager is a resource manager or an enclosing job. Daemons dial their parents,
	// and what the manager granted on a node is in that daemon's environment.
	ByManager Starter = iota
	// BySite daemons dial too, but nothing was granted to them.
	BySite
	// BySSH and ByFork daemons are started by their parents, and linked to them by
	// their standard input and output.
	BySSH
	ByFork
)

// LogsIn reports whether daemons start their own children.
func (s Starter) LogsIn() bool { return s == BySSH || s == ByFork }

// Journalled reports whether the controller is a process apart, which others may follow.
func (s *Settings) Journalled() bool { return s.ControllerWait > 0 }

// Adopts reports whether an orphan is sought out by its new parent. Otherwise it dials the
// controller, which with a journal it might not find where it was.
func (s *Settings) Adopts() bool { return s.Starter.LogsIn() || s.Journalled() }

// SurveysAtStart reports whether daemons read their devices for their first report.
// Otherwise they do when something asks, since it takes as long as a small launch.
func (s *Settings) SurveysAtStart() bool { return s.Purpose == Persistent || s.NeedsDevices }
