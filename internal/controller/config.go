// Package controller is the I/O around the state machine. It reads the
// allocation, starts launchers and the local daemon, feeds package state what
// happens, and carries out what that decides.
package controller

import (
	"log/slog"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/launch/registry"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm/ssh"
)

// A Config says how to form a DVM. The zero Config is the local node, or the
// allocation that this process runs in.
type Config struct {
	// Tool begins the DVM's name: "prte" or "prterun".
	Tool string
	// Purpose is what the DVM is for. Unless it is persistent, it writes no
	// rendezvous files for PMIx tools until URI is called.
	Purpose wire.Purpose
	// Devices says that its first job is known to need the nodes' devices. They then
	// come with the first reports, and otherwise when something asks.
	Devices bool
	// Singleton says that its first job stands for the program that has started it, on
	// this host. FirstJob and OwnNode, unless empty, are what that program calls its job
	// and this host.
	Singleton         bool
	FirstJob, OwnNode string

	// Hosts has an entry for each app context that names hosts, and the DVM is
	// their union. Under an allocation or DefaultHosts they select within it.
	Hosts []api.Hosts
	// DefaultHosts is the pool where no resource manager gives one.
	DefaultHosts api.Hosts
	// Resources is a configured R, and Features a helpers.conf. They are
	// absent when their Name is empty.
	Resources, Features api.File
	// Exclude is a hostlist or idset of nodes that run no jobs.
	Exclude string
	// KeyFile holds a secret shared with daemons that the site starts by hand
	// (see daemon.Site). With it the controller launches none, and waits on
	// Network.Ports, or role.DefaultPort, for those of Resources.
	KeyFile string
	// MaxDaemons, if positive, leaves the pool's later nodes inactive.
	MaxDaemons int
	// DefaultSlots is the slots of a node without a count: "cores" (also the
	// empty string), "hwthreads", "packages", "numas" or a number.
	DefaultSlots string
	// MapBy, RankBy and BindTo are the policies of jobs that give none.
	MapBy, RankBy, BindTo string
	// NoClaims has daemons bind ranks with no regard for the user's other runs. Otherwise
	// they keep off the cores of those that have the same ClaimScope.
	NoClaims   bool
	ClaimScope string
	// ExecAgent is for jobs that give none, and Env is applied to every job
	// before its own edits.
	ExecAgent []string
	Env       []api.EnvEdit

	// Journal is the absolute path of a folder in which the DVM outlives its controller, or empty.
	// Daemons wait ControllerWait for the next; zero means ten minutes.
	Journal        string
	ControllerWait time.Duration
	// Rejoin is how long to keep trying to bring a lost node back.
	Rejoin time.Duration
	// Launcher and Allocator are the parameters "plm" and "ras".
	Launcher, Allocator string
	// LaunchHere says whether a resource manager's launcher starts a daemon on the
	// controller's node too. Nil means in a Slurm job of several nodes.
	LaunchHere *bool
	// LaunchAgent is the daemon's command on other nodes, in place of sending
	// or finding this executable.
	LaunchAgent []string
	// SSH holds the options of that launcher.
	SSH ssh.Options
	// SlurmArgs is plm_slurm_args, and ManagerArgs plm_NAME_args for the other
	// managers, by launcher name.
	SlurmArgs   registry.ArgSources
	ManagerArgs map[string]string
	// LaunchTimeout bounds the wait for a daemon's first report, beyond any
	// wait for hosts. Zero means a minute.
	LaunchTimeout time.Duration
	// Radix is the tree's fan-out; zero means 64. NoTreeSpawn has the
	// controller log in to every node itself.
	Radix       int
	NoTreeSpawn bool
	// LinkTimeout is how long a link may be silent. Zero means ten seconds.
	LinkTimeout time.Duration
	Network     Network
	// Broadcast is the most bytes that a fence hands to every node. Zero means the default.
	Broadcast int

	// DoNotLaunch starts no daemon, resolves no name and runs no rank. Each
	// node is taken to have its entry of Topologies, else that of "", else
	// this machine's. Without DoNotLaunch, Topologies replace discovery.
	DoNotLaunch bool
	// Topologies holds hwloc XML by node name.
	Topologies map[string]api.File
	// TopologyFile, if not empty, is the full name of that of "". A node that has a
	// file of that name is described by its own.
	TopologyFile string
	// SysfsRoot is where daemons find sys and proc. Empty means "/".
	SysfsRoot string
	// LocalTmpDir and RemoteTmpDir replace $TMPDIR for the session folders of
	// the controller and of the other daemons.
	LocalTmpDir, RemoteTmpDir string

	// Ending, if set, is called once the DVM has ended, before the tools on this
	// node can tell.
	Ending func() `msgpack:"-"`

	// Log takes diagnostics. What was chosen and why is at level Info. Nil
	// logs warnings to standard error.
	Log *slog.Logger
	// DebugDaemons has every daemon log at level Debug to its standard error.
	DebugDaemons bool
}

// Network limits the addresses at which daemons dial one another.
type Network struct {
	// Include and Exclude hold interface names or CIDR blocks. Only one may be
	// given.
	Include, Exclude []string
	// Ports lists ports and ranges to listen on, such as "7000-7010,7100".
	// Empty means any.
	Ports string
}
