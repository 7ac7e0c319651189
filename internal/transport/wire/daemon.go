package wire

import (
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/topo"
)

// Messages between a daemon and the controller, which arrive once and in order
// as long as the daemon stays in the DVM.
func daemonKinds() []kind {
	return []kind{
		{"report", new(Report)}, {"devices", new(Devices)}, {"join-request", new(JoinRequest)},
		{"rejoined", new(Rejoined)}, {"child-lost", new(ChildLost)}, {"launch-failed", new(LaunchFailed)},
		{"started", new(Started)}, {"rank-failed", new(RankFailed)}, {"done", new(Done)},
		{"stdin-taken", new(StdinTaken)}, {"rank-states", new(RankStates)},
		{"warning", new(Warning)}, {"vacated", new(Vacated)}, {"claim-files", new(ClaimFiles)},
		{"bound", new(Bound)}, {"node-load", new(NodeLoad)}, {"ask-load", new(AskLoad)}, {"active", new(Active)},
		{"features-set", new(FeaturesSet)}, {"from-tool", new(FromTool)}, {"tool-gone", new(ToolGone)},

		{"start-daemons", new(StartDaemons)}, {"abandon", new(Abandon)}, {"admit", new(Admit)},
		{"drop-child", new(DropChild)}, {"survey", new(Survey)}, {"assume", new(Assume)},
		{"launch", new(Launch)}, {"signal", new(Signal)},
		{"stop", new(Stop)}, {"stdin", new(Stdin)}, {"credit", new(Credit)}, {"files-claimed", new(FilesClaimed)},
		{"proceed", new(Proceed)}, {"succession", new(Succession)}, {"errand", new(Errand)},
		{"cargo", new(Cargo)}, {"cargo-taken", new(CargoTaken)},
		{"ask-ranks", new(AskRanks)}, {"set-features", new(SetFeatures)}, {"to-tool", new(ToTool)},
	}
}

// LaneOf returns the lane in which a message travels.
func LaneOf(m Message) Lane {
	switch m := m.(type) {
	case *Output, *Stdin, *Cargo, *Parcels, *Fetched:
		return Bulk
	case *Warning, *Done, *ToTool: // They must not overtake output.
		return Bulk
	case *Errand:
		if m.Last {
			return Bulk
		}
	case *FromTool:
		if call, ok := m.Message.Message.(*Call); ok {
			if _, ok := call.Request.Message.(*WriteStdin); ok {
				return Bulk
			}
		}
	}
	return Control
}

// An Errand passes between a controller that is a process apart and the prte that started it,
// either way. Package loop knows what is in it. The Last must not overtake anything.
type Errand struct {
	Body []byte
	Last bool
}

// From a daemon, about the DVM.
type (
	// Report is a daemon's first message.
	Report struct {
		// Topology is encoded as package topo does it.
		Topology []byte `msgpack:"-"`
		Devices  []topo.Device
		Grant    topo.Grant `msgpack:",omitempty"`
		// Unsurveyed says that Devices were not read. A Devices message follows when
		// they are, at the latest after a Survey.
		Unsurveyed bool
		// Described says that Topology and Devices are from the node's copy of the TopologyFile.
		Described bool `msgpack:",omitempty"`
		// Host is the name that the node has for itself, if that is not the one that it was given.
		Host string `msgpack:",omitempty"`
		// Memory is the node's in bytes, within the daemon's cgroup. It is read with the devices.
		Memory int64 `msgpack:",omitempty"`
		// Addresses are where its children may dial it, if they do.
		Addresses []string
		Features  features.State
		// Fault is why the node cannot take jobs, if it cannot.
		Fault string
	}
	// Devices replaces the node's list of devices.
	Devices struct {
		Devices []topo.Device
		Memory  int64
	}
	// NodeLoad answers AskLoad.
	NodeLoad struct {
		Question uint64
		Load     api.Load
	}

	// JoinRequest says that a daemon has dialled the sender. The answer is Admit.
	JoinRequest struct {
		Caller uint64
		Join   Join
	}
	// Rejoined says that an orphan has a new parent.
	Rejoined struct{ Parent Vpid }
	// ChildLost says that the link to a child has ended.
	ChildLost struct {
		Child  Identity
		Reason string
	}
	// LaunchFailed says that daemons of a launch will not report.
	LaunchFailed struct {
		Launch uint32
		Vpids  []Vpid
		Reason string
	}
	// FeaturesSet answers SetFeatures with the state read afterwards. If the
	// node is to reboot, it is sent only for a fault.
	FeaturesSet struct {
		State features.State
		Fault string
	}
	// FromTool relays a message from one of the daemon's tools, which acts as
	// Job if that is set.
	FromTool struct {
		Tool    uint64
		Job     string
		Message Any
	}
	// ToolGone says that a tool's connection has ended.
	ToolGone struct{ Tool uint64 }
)

// From a daemon, about a job. Each Launch is answered with Started, unless a
// rank could not start or the job was stopped first, and at last with Done.
type (
	// Bound says where the node's ranks are to run, before any starts. Moved is nil if
	// that is as the Launch says, and it is then sent only for AwaitProceed.
	Bound struct {
		Job   JobID
		Moved []Binding
		// Networks are the node's addresses with their prefixes, and Port is one that is free
		// on rank 0's node. They are set for a Launch that is ForTorch.
		Networks []string `msgpack:",omitempty"`
		Port     int      `msgpack:",omitempty"`
	}
	// Active says that the node's ranks have written something lately, or wait for a reader.
	Active struct{ Job JobID }
	// Started says that all of the node's ranks have started.
	Started struct{ Job JobID }
	// RankFailed says that a rank has failed for good.
	RankFailed struct {
		Job  JobID
		Rank int
		How  Failure
		Err  *api.Error
	}
	// Warning is for the job's user.
	Warning struct {
		Job  JobID
		Text string
	}
	// ClaimFiles asks which of the output files, given by the hashes of their names,
	// may be emptied. The answer is FilesClaimed.
	ClaimFiles struct {
		Job   JobID
		Names []uint64
	}
	// Vacated says that the node's ranks and their descendants have gone, and that
	// Done waits only for their output.
	Vacated struct{ Job JobID }
	// Done says that the node's ranks and their descendants have gone, and that
	// all their output was sent. Succeeded is set if any rank ended well.
	Done struct {
		Job       JobID
		Succeeded bool
		Usage     api.Usage
	}
	// StdinTaken answers Stdin. Open is set if any rank still reads.
	StdinTaken struct {
		Job  JobID
		Open bool
	}
	// RankStates answers AskRanks.
	RankStates struct {
		Question uint64
		Ranks    []api.RankInfo
	}
)

// To a daemon.
type (
	// StartDaemons has a daemon log in to nodes and become the parent of a
	// daemon on each: a new one or, with Rejoin, the orphan that is there.
	StartDaemons struct {
		Launch uint32
		Logins []Login
		Rejoin bool
	}
	// A Login is one daemon of a StartDaemons. User and Port override the ssh
	// configuration when set.
	Login struct {
		Daemon     Identity
		Node, User string
		Port       int
		// Addresses are where an orphan that no login can reach is dialled.
		Addresses []string `msgpack:",omitempty"`
	}
	// Succession says that the controller of that epoch has taken the DVM over.
	Succession struct{ Epoch uint32 }
	// Abandon cancels the logins of a launch.
	Abandon struct{ Launch uint32 }
	// Admit answers a JoinRequest with a Welcome, or else a reason to refuse.
	Admit struct {
		Caller  uint64
		Welcome *Welcome
		Refusal string
	}
	// DropChild dismisses a child, now or when its login completes.
	DropChild struct{ Child Identity }
	// Survey has a daemon read its devices, if it has not.
	Survey struct{}
	// Assume tells a daemon that jobs are placed on a description of its node,
	// with these devices, and not on what it found.
	Assume struct{ Devices []topo.Device }
	// Proceed lets the ranks of a Launch with AwaitProceed start. It is sent once.
	Proceed struct {
		Job JobID
		// Address and Port are where the ranks of a Launch that is ForTorch meet.
		Address string `msgpack:",omitempty"`
		Port    int    `msgpack:",omitempty"`
	}
	// Signal signals the listed ranks of a job, or all.
	Signal struct {
		Job    JobID
		Signal int
		Ranks  []int
	}
	// Stop ends a job's ranks, after their grace unless Now is set. With Hurry
	// somebody waits for the end, so a stalled reader of its output may not put it off.
	Stop struct {
		Job        JobID
		Now, Hurry bool
	}
	// FilesClaimed lists the names that no other job of the same run has written to.
	FilesClaimed struct {
		Job   JobID
		Fresh []uint64
	}
	// Stdin is input for a job. The next waits for this one's StdinTaken.
	Stdin struct {
		Job  JobID
		Data []byte
		EOF  bool
	}
	// Credit gives back that much of a job's output window.
	Credit struct {
		Job  JobID
		Cost int
	}
	// AskRanks asks what a job's ranks are doing and, with Usage, what they use.
	AskRanks struct {
		Job      JobID
		Question uint64
		Usage    bool
	}

	// AskLoad asks how busy the node is.
	AskLoad struct{ Question uint64 }
	// SetFeatures changes an idle node's features.
	SetFeatures struct {
		Set    []string
		Reboot bool
	}
	// ToTool relays a reply to one of the daemon's tools.
	ToTool struct {
		Tool  uint64
		Reply *Reply
	}
)
