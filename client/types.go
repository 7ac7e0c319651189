// Code generated from internal/api by "make docs". DO NOT EDIT.

package client

import (
	"time"

	"github.com/goprte/goprte/internal/api"
)

// A File is a file's name and content. Tools read files and send them whole,
// since the controller may not see the tool's file system.
//
//	type File struct {
//		// Name is for messages. A preloaded file must have one, and ranks find it so.
//		Name string
//		// Data is the whole content. Nil is an empty file.
//		Data []byte
//		// Executable lets ranks run a preloaded file. False lets them only read it.
//		Executable bool
//		// Path, for a preloaded file, is where ranks are to find it, relative to their
//		// working directory, which then stays as it is. They find it under Name too.
//		// Empty puts it in the job's private folder: see Spec.Preload.
//		Path string
//	}
type File = api.File

// Hosts names nodes as the command line does. The zero Hosts names none.
//
//	type Hosts struct {
//		// Lists holds values in the syntax of --host, such as "a:4,n[01-16]".
//		Lists []string
//		// Files holds hostfiles. Given both, the lists select within the files.
//		Files []File
//	}
//
//	// Empty reports whether no host is named.
//	func (h Hosts) Empty() bool
type Hosts = api.Hosts

// A Spec describes a job. Only Apps is required. The zero values of the rest are
// not all the command line's defaults; NewSpec gives those.
//
//	type Spec struct {
//		// Name labels the job in listings and messages. Empty leaves it only its id.
//		Name string
//		// Apps are the job's programs. Ranks run on from one to the next. A job without
//		// any is refused.
//		Apps []App
//		// Env is the submitter's environment, as NAME=VALUE. Ranks get it less what
//		// belongs to a host or a login. Nil or empty passes nothing of the submitter's:
//		// ranks get their daemon's environment.
//		Env []string
//		// Dir is where ranks start, and what relative paths are relative to. If it is
//		// empty, and on a node that lacks it, they start in the home folder.
//		Dir string
//		// Limits are the umask and soft limits of the ranks. Zero leaves them their daemon's.
//		Limits Limits
//
//		// Stdin says which ranks read what is written to Job.Stdin; the rest read end
//		// of file. Zero is none.
//		Stdin StdinMode
//		// StdinRank is the reader under StdinOne. Zero is rank 0.
//		StdinRank int
//		// Output says how output is gathered. Zero sends it all to the submitter.
//		Output OutputOptions
//
//		// Timeout limits the time from launch to end, and SpawnTimeout the time
//		// until every rank has started. Zero is no limit.
//		Timeout, SpawnTimeout time.Duration
//		// StallTimeout limits the time for which no rank writes anything. Zero is no limit.
//		StallTimeout time.Duration
//		// ReportState adds each rank's state to the error when Timeout expires. False
//		// leaves it out.
//		ReportState bool
//		// ReportStacks adds the ranks' merged stacks to that error. False leaves them out.
//		ReportStacks bool
//		// Grace is the time between SIGTERM and SIGKILL, and the time that whatever the
//		// ranks leave running gets to finish. Zero means DefaultGrace, and a negative
//		// value none.
//		Grace time.Duration
//
//		// Queue makes the job wait for free resources. False has it refused for want
//		// of them.
//		Queue bool
//		// Priority starts the job before waiting ones with a lower number. Zero is the usual.
//		Priority int
//		// After names earlier jobs that must have succeeded before this one starts; if one fails,
//		// so does this. Nil waits for none.
//		After []string
//		// Retries is how often the whole job is run again after a failure, each time under a new
//		// id: see EventJobRetried. Zero is never.
//		Retries int
//		// Task says that the job is one of many. Its retries pause and wait for another node, its
//		// failures count against a node, and it waits a while for a node that was lost. RunTasks
//		// sets it. False is a job on its own, whose retries keep their nodes.
//		Task bool
//		// Origin names the campaign and the line that a task comes from, so that a campaign that has
//		// been started again knows its jobs. Empty is none.
//		Origin string
//		// Input is the job's whole standard input, for each attempt. With nil it is written to the job.
//		Input []byte
//		// MemPerRank is counted against each node's memory for each rank, in bytes. It is not
//		// enforced. Zero counts none.
//		MemPerRank int64
//		// OnController runs one rank on the controller's host, whether or not that is a node, and
//		// takes no slot. False places the job on the nodes.
//		OnController bool
//		// Detach lets the job outlive the connection that started it, and its output
//		// is not sent there. False ends the job with the connection.
//		Detach bool
//		// DoNotLaunch places the job and ends it. False runs it.
//		DoNotLaunch bool
//		// WantMap asks for the job's Map before any output, and WantTopologies adds
//		// the nodes' topologies to it. False sends neither.
//		WantMap, WantTopologies bool
//
//		// AddHosts and Activate grow the DVM first, as Change does. Zero adds nothing.
//		AddHosts Hosts
//		Activate Hosts
//		// Targets are the reservations to run in. With none, the job runs in the
//		// default pool or, if a job spawns it, wherever that job runs.
//		Targets []Target
//		// Deal places the job as Hydra does, unless it has Queue, or its first app a MapBy or
//		// a BindTo. Nil places it by the apps' policies.
//		Deal *Deal
//		// Memory is the ranks' memory policy. The zero value leaves them their daemon's.
//		Memory MemoryBinding
//		// Universe is MPI_UNIVERSE_SIZE. Zero is the number of slots.
//		Universe int
//		// Constraint is an expression of the node features that the job needs. Empty
//		// takes any node.
//		Constraint string
//
//		// PlaceAsORTE maps, ranks and binds by the rules of Open MPI 4, as do the jobs that
//		// are Joined to this one. False follows PRRTE's.
//		PlaceAsORTE bool
//
//		// IgnoreExitStatus lets the other ranks run on when one exits non-zero; false
//		// ends them. The job's status is the first such rank's either way.
//		IgnoreExitStatus bool
//		// Recover lets the job outlive any failed rank or lost node, and tells the
//		// survivors. Ranks that die of a signal or with their node then leave the
//		// job's status alone, provided that some rank ends well. False ends the job.
//		Recover bool
//		// AllowUnfinalized lets a rank exit with status 0 without MPI_Finalize or its like.
//		AllowUnfinalized bool
//		// OutliveExits lets the other ranks run on when one exits non-zero and owes no
//		// MPI_Finalize or its like. The job's status then has the bits of all such statuses.
//		OutliveExits bool
//		// MaxRestarts is how often each failed rank is started again. Zero is never.
//		MaxRestarts int
//		// Joined, for a job that a job spawns, makes it part of its parent, as
//		// MPI_Comm_spawn does: its output joins the parent's, the parent's Result
//		// waits for it, and when either fails the other is stopped. It implies
//		// Detach. False makes it a job of its own.
//		Joined bool
//		// Within, for a job that a job spawns, runs one rank on each node that its
//		// App names, on all that the parent has there. It takes no slots and ends
//		// with the parent. A nested DVM starts its daemons so. False takes free slots.
//		Within bool
//		// Beside puts the job's ranks on the nodes of ranks that run, and unless it has
//		// Targets, in their reservations. Nil places it wherever there is room.
//		Beside *Colocation
//		// SeparateChildren keeps the jobs that this one spawns out of its status. False
//		// counts the failures of those that are Joined.
//		SeparateChildren bool
//
//		// Personality is "torch" for PyTorch's variables. Empty, like any other value,
//		// changes nothing.
//		Personality string
//		// Hold stops each rank for a debugger. Zero lets them run.
//		Hold Hold
//		// ExecAgent is a command put before each rank's own. Nil means the DVM's, if it
//		// has one.
//		ExecAgent []string
//		// Preload holds files to put on each node for as long as the job runs. Those
//		// without a Path go in a private folder, which becomes the ranks' working
//		// directory and is searched first for their program. Nil sends nothing.
//		Preload []File
//		// SessionDir makes that private folder the working directory regardless. False
//		// leaves the choice to Preload and Dir.
//		SessionDir bool
//		// MemoryKinds are the kinds of memory that the MPI library is asked to support,
//		// as in mpi_memory_alloc_kinds. Empty asks for none beyond its own.
//		MemoryKinds string
//		// Preput is what a spawning rank puts in the new job's PMI store, and
//		// ParentRank is that rank. A tool leaves both zero, which puts nothing.
//		Preput     map[string]string
//		ParentRank int
//	}
type Spec = api.Spec

// DefaultGrace is the time between SIGTERM and SIGKILL unless a Spec says.
const DefaultGrace = 3 * time.Second

// A Colocation says next to which ranks a job runs.
//
//	type Colocation struct {
//		// Ranks are those to run beside. A Colocation without any is refused.
//		Ranks []JobRanks
//		// PerNode gives each app that many ranks on each of their nodes, and PerRank that
//		// many for each of them. Give at most one. With both zero the apps' own numbers and
//		// policies hold, and if the first has none, each app gets one rank a node.
//		PerNode, PerRank int
//	}
type Colocation = api.Colocation

// JobRanks names some of a job's ranks.
//
//	type JobRanks struct {
//		// Job is the job's id.
//		Job string
//		// Ranks is empty for all of them.
//		Ranks []int
//	}
type JobRanks = api.JobRanks

// A Deal gives a job's hosts a turn each, round and round, however many slots they have.
// A turn is App.PerNode ranks, or else the host's count, or one. The zero Deal binds nothing.
//
//	type Deal struct {
//		// ByCores makes a turn a rank for each of the host's cores, whatever its count.
//		ByCores bool
//		// NoLocal leaves out the controller's node.
//		NoLocal bool
//		// BindTo and MapBy take the values of Hydra's options of those names.
//		BindTo, MapBy string
//		// These take the values of Intel MPI's I_MPI_PIN_DOMAIN (but not omp), I_MPI_PIN_ORDER,
//		// I_MPI_PIN_PROCESSOR_LIST and I_MPI_PIN_PROCESSOR_EXCLUDE_LIST. A domain or a list of
//		// processors overrules BindTo.
//		PinDomain, PinOrder, PinProcessors, PinExclude string
//	}
type Deal = api.Deal

// A MemoryBinding says where ranks get their memory.
//
//	type MemoryBinding struct {
//		Mode MemoryMode
//		// Nodes are the system's numbers of NUMA nodes, for MemoryBound and MemoryInterleaved.
//		Nodes []int
//	}
type MemoryBinding = api.MemoryBinding

// A MemoryMode is the kind of a MemoryBinding.
//
//	type MemoryMode uint8
//
//	// The values of MemoryMode.
//	const (
//		MemoryUnbound MemoryMode = iota
//		// MemoryLocal is the NUMA node of the CPU that first touches it.
//		MemoryLocal
//		MemoryBound
//		MemoryInterleaved
//	)
type MemoryMode = api.MemoryMode

// The values of MemoryMode.
const (
	MemoryUnbound MemoryMode = iota
	// MemoryLocal is the NUMA node of the CPU that first touches it.
	MemoryLocal
	MemoryBound
	MemoryInterleaved
)

// An App is one program of a job.
//
//	type App struct {
//		// Command is the program and its arguments. An App without one is refused.
//		Command []string
//		// Procs is the number of ranks. Zero fills every slot, or takes the number that
//		// MapBy or PerNode gives. In a job of several apps it needs one of those.
//		Procs int
//		// Dir replaces the job's, and must exist on every node. Empty is the job's.
//		Dir string
//		// Path lists folders, with colons between, to search for the program before
//		// $PATH. Empty searches only $PATH and then the working directory.
//		Path string
//		// Env is applied in order, over the job's environment. Nil changes nothing.
//		Env []EnvEdit
//		// Hosts selects within the nodes that the job may use. Zero is all of them.
//		Hosts Hosts
//		// MapBy, RankBy and BindTo take the values of the options of those names.
//		// Empty is the first app's value, and for the first app the DVM's default.
//		MapBy, RankBy, BindTo string
//		// MapFile is the file that MapBy names with "file=". It is zero for any other
//		// mapping.
//		MapFile File
//		// PerNode deals ranks to the nodes in blocks of this size, as -ppn does. Zero
//		// leaves the dealing to MapBy.
//		PerNode int
//		// Pset names the app's ranks as a PMIx process set. Empty makes no set.
//		Pset string
//		// Debugger makes its ranks a debugger's daemons, which take no slots, are not
//		// bound and are never held. In a job with other apps they are dealt round the
//		// nodes of those. False makes them ranks like any other.
//		Debugger bool
//	}
type App = api.App

// An EnvEdit changes one variable.
//
//	type EnvEdit struct {
//		// Op says how. Zero is EnvSet.
//		Op EnvOp
//		// Name may end in "*" with EnvUnset, to remove all that start so. An empty Value
//		// is a value like any other, and removes nothing.
//		Name, Value string
//		// Separator joins Value to a present value, for EnvPrepend and EnvAppend. Empty
//		// puts nothing between them, where the command line puts a colon.
//		Separator string
//	}
type EnvEdit = api.EnvEdit

// An EnvOp is the kind of an EnvEdit.
//
//	type EnvOp uint8
//
//	// The kinds of EnvEdit.
//	const (
//		// EnvSet gives the variable the value, and EnvUnset removes it.
//		EnvSet EnvOp = iota
//		EnvUnset
//		// EnvPrepend puts the value before the variable's own, and EnvAppend after it.
//		EnvPrepend
//		EnvAppend
//		// EnvDefault sets the variable unless it is set.
//		EnvDefault
//	)
type EnvOp = api.EnvOp

// The kinds of EnvEdit.
const (
	// EnvSet gives the variable the value, and EnvUnset removes it.
	EnvSet EnvOp = iota
	EnvUnset
	// EnvPrepend puts the value before the variable's own, and EnvAppend after it.
	EnvPrepend
	EnvAppend
	// EnvDefault sets the variable unless it is set.
	EnvDefault
)

// A StdinMode says which ranks read the job's standard input.
//
//	type StdinMode uint8
//
//	// The values of StdinMode.
//	const (
//		// StdinNone gives every rank end of file.
//		StdinNone StdinMode = iota
//		// StdinOne is the rank that Spec.StdinRank names.
//		StdinOne
//		// StdinAll gives every rank a copy.
//		StdinAll
//	)
type StdinMode = api.StdinMode

// The values of StdinMode.
const (
	// StdinNone gives every rank end of file.
	StdinNone StdinMode = iota
	// StdinOne is the rank that Spec.StdinRank names.
	StdinOne
	// StdinAll gives every rank a copy.
	StdinAll
)

// A Hold is a point at which ranks stop for a debugger. SIGCONT releases them.
//
//	type Hold uint8
//
//	// The values of Hold.
//	const (
//		// HoldNever lets the ranks run.
//		HoldNever Hold = iota
//		// HoldAtExec leaves each rank stopped before its first instruction.
//		HoldAtExec
//		// HoldInInit keeps each rank inside PMIx_Init or PMI's init.
//		HoldInInit
//		// HoldInApp asks each rank to stop at a place of its own choice, as Open MPI 5
//		// does in MPI_Init. A rank that does not know of it runs on.
//		HoldInApp
//	)
type Hold = api.Hold

// The values of Hold.
const (
	// HoldNever lets the ranks run.
	HoldNever Hold = iota
	// HoldAtExec leaves each rank stopped before its first instruction.
	HoldAtExec
	// HoldInInit keeps each rank inside PMIx_Init or PMI's init.
	HoldInInit
	// HoldInApp asks each rank to stop at a place of its own choice, as Open MPI 5
	// does in MPI_Init. A rank that does not know of it runs on.
	HoldInApp
)

// OutputOptions say how daemons gather a job's output.
//
//	type OutputOptions struct {
//		// PTY gives ranks a pseudo-terminal for standard output. False gives a pipe.
//		PTY bool
//		// Prompt sends an unfinished line once its rank falls silent, for a person
//		// at a terminal. Raw sends every write at once. With neither, lines are whole.
//		Prompt, Raw bool
//		// PromptOn limits Prompt to one stream. Zero is both.
//		PromptOn OutputStream
//		// KeepLines says which ranks are made to flush each line, so that their last
//		// words survive an abort. Zero is none.
//		KeepLines KeepLines
//		// Merge sends standard error into standard output. False keeps them apart.
//		Merge bool
//		// File writes each rank's output to File.JOB.RANK.out and .err, and Dir to
//		// Dir/JOB/rank.RANK/stdout and stderr, on the rank's node. With Pattern,
//		// File is the whole name less its ending, in which %n is the job, %r the
//		// rank, %R the padded rank, %h the node and %% a percent sign. With both empty,
//		// no files are written.
//		File, Dir string
//		Pattern   bool
//		// Numbered keeps the output of File in File/N/rank.RANK/stdout and stderr, as Open MPI 4
//		// does, N being the job's number. The usual names are then links.
//		Numbered bool
//		// Append keeps what the files of a Pattern hold from earlier runs. False
//		// empties them.
//		Append bool
//		// NoCopy keeps what goes to files from being sent to the tool too. False
//		// sends it to both.
//		NoCopy bool
//		// Style decorates the lines in those files. Zero leaves them as they are.
//		Style Style
//	}
type OutputOptions = api.OutputOptions

// KeepLines is a set of ranks whose standard output is not to be block-buffered.
//
//	type KeepLines uint8
//
//	// The values of KeepLines.
//	const (
//		// KeepNoLines leaves every program to buffer as it will.
//		KeepNoLines KeepLines = iota
//		// KeepMPILines is Open MPI's programs, and Python's.
//		KeepMPILines
//		// KeepScriptLines adds scripts, which may run such a program.
//		KeepScriptLines
//	)
type KeepLines = api.KeepLines

// The values of KeepLines.
const (
	// KeepNoLines leaves every program to buffer as it will.
	KeepNoLines KeepLines = iota
	// KeepMPILines is Open MPI's programs, and Python's.
	KeepMPILines
	// KeepScriptLines adds scripts, which may run such a program.
	KeepScriptLines
)

// A Style says how output is decorated. The zero Style leaves it as it is.
//
//	type Style struct {
//		// Tag marks each line with its rank. Zero is TagNone.
//		Tag Tag
//		// Timestamp marks each line with the time. False leaves that out.
//		Timestamp bool
//		// Prefix takes the place of a Tag. In it %r is the rank, %h the node, %g the job's number
//		// less one, and %% a percent sign.
//		Prefix string
//		// XML and JSONL replace the plain form, and exclude each other. With neither,
//		// lines are plain text.
//		XML, JSONL bool
//		// Task and TaskLine name the task in each JSONL record. With a zero TaskLine none is named.
//		Task     string
//		TaskLine int
//	}
type Style = api.Style

// A Tag is a way to mark each line with its rank.
//
//	type Tag uint8
//
//	// The values of Tag.
//	const (
//		TagNone     Tag = iota
//		TagRank         // [0]<stdout>:
//		TagJob          // [1,0]<stdout>:
//		TagDetailed     // [1,0][node:pid]<stdout>:
//		TagFullName     // [prterun-head-7@1,0]<stdout>:
//	)
type Tag = api.Tag

// The values of Tag.
const (
	TagNone     Tag = iota
	TagRank         // [0]<stdout>:
	TagJob          // [1,0]<stdout>:
	TagDetailed     // [1,0][node:pid]<stdout>:
	TagFullName     // [prterun-head-7@1,0]<stdout>:
)

// A Target names a reservation in one of three ways, or the default pool. Leave
// the other fields zero. The zero Target names nothing, and is not found.
//
//	type Target struct {
//		// ID, Number and Label are as in the Reservation.
//		ID     string
//		Number uint32
//		Label  string
//		// Default stands for the default pool.
//		Default bool
//	}
type Target = api.Target

// A Change adds nodes to a DVM. A field that is zero adds none.
//
//	type Change struct {
//		// Hosts are nodes to add, or whose slots to adjust with ":+N" and ":-N".
//		Hosts Hosts
//		// Activate names nodes of the allocation that have no daemon yet. It also
//		// takes "+all" and "+nK".
//		Activate Hosts
//		// Nodes asks the resource manager for that many more.
//		Nodes int
//	}
type Change = api.Change

// A Claim asks for nodes for a reservation.
//
//	type Claim struct {
//		// Nodes asks for that many, and Hosts for those that it names, which are brought
//		// into the DVM if need be. One of the two is zero; both only to extend the Time.
//		Nodes int
//		Hosts Hosts
//		// Label is the requester's own name for the reservation. Empty gives it none.
//		Label string
//		// Number is the one that it is to have, which no other may. Zero takes the next.
//		Number uint32
//		// Share puts nodes that are brought in into the default pool. False keeps them
//		// for the reservation.
//		Share bool
//		// Inherit says what happens when the owner ends. Empty is InheritDefault.
//		Inherit Inherit
//		// Owner names a job to own the reservation. Only a tool of the user's may
//		// give it. Empty is the requester.
//		Owner string
//		// Keep makes the reservation outlive the tool that asked for it. False ends it
//		// with its owner, as Inherit says.
//		Keep bool
//		// Time releases the reservation after that long, or for an extension that
//		// much later. Warn raises an event that long before. Zero sets no limit and no
//		// warning, and in an extension leaves them as they are.
//		Time, Warn time.Duration
//	}
type Claim = api.Claim

// Inherit says what becomes of a reservation when its owner ends.
//
//	type Inherit string
//
//	// The values of Inherit. The empty string means InheritDefault.
//	const (
//		// InheritDefault returns all its nodes to the default pool.
//		InheritDefault Inherit = "default"
//		// InheritNone releases it: nodes that it brought in leave the DVM.
//		InheritNone Inherit = "none"
//		// InheritChildDefault and InheritChild do the same, once the last
//		// descendant job has ended.
//		InheritChildDefault Inherit = "child-default"
//		InheritChild        Inherit = "child"
//	)
type Inherit = api.Inherit

// The values of Inherit. The empty string means InheritDefault.
const (
	// InheritDefault returns all its nodes to the default pool.
	InheritDefault Inherit = "default"
	// InheritNone releases it: nodes that it brought in leave the DVM.
	InheritNone Inherit = "none"
	// InheritChildDefault and InheritChild do the same, once the last
	// descendant job has ended.
	InheritChildDefault Inherit = "child-default"
	InheritChild        Inherit = "child"
)

// An Event is something that happened in a DVM. Fields that do not apply to
// its type are empty.
//
//	type Event struct {
//		Type EventType `json:"type"`
//		// Time is by the controller's clock.
//		Time time.Time `json:"time"`
//		// Job and Reservation are ids, and Node and Device names.
//		Job         string `json:"job"`
//		Node        string `json:"node"`
//		Reservation string `json:"reservation,omitempty"`
//		Device      string `json:"device,omitempty"`
//		// Name is the one that its user gave the job.
//		Name string `json:"name,omitempty"`
//		// Exit is the job's status for EventJobEnded and EventFailedToLaunch, else nil.
//		Exit *int `json:"exit,omitempty"`
//		// Message is the cause or the detail, for people.
//		Message string `json:"message,omitempty"`
//		// Next is the id of the job's next attempt, for EventJobRetried.
//		Next string `json:"next,omitempty"`
//		// Past is set if it happened before the tool began to follow events.
//		Past bool `json:"past,omitempty"`
//	}
type Event = api.Event

// An EventType is the kind of an Event. Later versions may add more.
//
//	type EventType string
//
//	// The values of EventType.
//	const (
//		// EventJobWaiting says what a job waits for: room, nodes or features.
//		EventJobWaiting EventType = "job_waiting"
//		// EventNote is a remark for the job's user, such as that it runs unbound.
//		EventNote EventType = "note"
//		// Every accepted job raises exactly one of these two, then EventJobEnded,
//		// except that one with DoNotLaunch that was placed raises neither.
//		EventLaunchComplete EventType = "launch_complete"
//		EventFailedToLaunch EventType = "failed_to_launch"
//		EventJobEnded       EventType = "job_ended"
//		// EventJobRetried follows the end of an attempt that is not the last. The job's
//		// followers go on to the next, which any earlier id also stands for.
//		EventJobRetried EventType = "job_retried"
//		// EventControllerStarted says that a DVM with a journal has begun, or has a new controller.
//		// EventDVMEnded is the last of such a DVM. EventJournal says that the journal cannot be
//		// written, or can be again.
//		EventControllerStarted EventType = "controller_started"
//		EventDVMEnded          EventType = "dvm_ended"
//		EventJournal           EventType = "journal"
//		// EventRankFailed is a failure that the job outlives.
//		EventRankFailed EventType = "rank_failed"
//
//		// Every accepted change of the DVM raises exactly one of these two.
//		EventDVMReady        EventType = "dvm_ready"
//		EventDVMChangeFailed EventType = "dvm_change_failed"
//
//		// These name the node, and the last two the device as well.
//		EventNodeUp          EventType = "node_up"
//		EventNodeDown        EventType = "node_down"
//		EventNodeLeft        EventType = "node_left"
//		EventNodeDrained     EventType = "node_drained"
//		EventNodeUndrained   EventType = "node_undrained"
//		EventFeaturesChanged EventType = "features_changed"
//		EventDeviceDown      EventType = "device_down"
//		EventDeviceUp        EventType = "device_up"
//
//		// These name the reservation. The warning comes Claim.Warn before its time is up.
//		EventReserved           EventType = "reservation_made"
//		EventReservationWarning EventType = "reservation_warning"
//		EventReservationEnded   EventType = "reservation_ended"
//	)
type EventType = api.EventType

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

// OutputStream tells a rank's two outputs apart.
//
//	type OutputStream uint8
//
//	// The values of OutputStream, which are their descriptors' numbers.
//	const (
//		Stdout OutputStream = 1
//		Stderr OutputStream = 2
//	)
//
//	// String returns "stdout" or "stderr".
//	func (s OutputStream) String() string
type OutputStream = api.Stream

// The values of OutputStream, which are their descriptors' numbers.
const (
	Stdout OutputStream = 1
	Stderr OutputStream = 2
)

// An Output is a piece of what one rank wrote to one stream. It ends with a
// newline, unless the stream ended, the line is longer than MaxLine, or the
// job asked for unfinished lines.
//
//	type Output struct {
//		// Job is the rank's job: the one that is followed, or one that it spawned.
//		Job    string
//		Rank   int          // in that job
//		Node   string       // where the rank runs
//		Pid    int          // the rank's, on that node
//		Stream OutputStream // Stdout or Stderr
//		// Continued is set when the piece begins in the middle of a line.
//		Continued bool
//		// Data is as the rank wrote it, without any tag.
//		Data []byte
//	}
type Output = api.Output

// MaxLine is the longest line, less its newline, that always arrives whole.
const MaxLine = 1 << 20

// A Result is how a job ended. It is sent once the jobs that it spawned have
// ended too, and counts their failures.
//
//	type Result struct {
//		// Job is the job's id. It is empty for a task that was refused.
//		Job string
//		// Exit is the status that prun would give. It is 0 exactly when Err is nil.
//		Exit int
//		// Err is why the job failed, and nil if it succeeded.
//		Err *Error
//		// Nodes names those on which its ranks were placed.
//		Nodes []string
//		// Elapsed runs from the launch to the end, leaving out any wait.
//		Elapsed time.Duration
//		// Phases say where the time went.
//		Phases []Phase
//		// Submitted, Started and Ended are by the controller's clock. Started is zero if it
//		// was never placed.
//		Submitted, Started, Ended time.Time
//		// Usage is what its ranks used. The CPU time of the jobs that it spawned is added.
//		Usage Usage
//		// Attempts counts those that ran, this one included, and is 0 for a job without Retries.
//		// Earlier has the latest hundred before it, oldest first.
//		Attempts int
//		Earlier  []Attempt
//	}
type Result = api.Result

// An Attempt is a run of a job that failed, and was followed by another.
//
//	type Attempt struct {
//		Job   string   `json:"job"`
//		Nodes []string `json:"nodes"`
//		// Node is the one on which it failed, or empty if no one node is to blame.
//		Node  string `json:"node"`
//		Exit  int    `json:"exit"`
//		Error string `json:"error"`
//	}
type Attempt = api.Attempt

// A Phase is one step of forming a DVM or of running a job.
//
//	type Phase struct {
//		Name     string        `json:"name"`
//		Duration time.Duration `json:"nanoseconds"`
//		// Slowest is the node that finished it last, or empty if no nodes took part.
//		Slowest string `json:"slowest,omitempty"`
//	}
type Phase = api.Phase

// A Status sums up a DVM.
//
//	type Status struct {
//		// Name is the DVM's own, such as "prte-head-4711". Job N is Name@N.
//		Name string `json:"name"`
//		// Host, Pid and Version are the controller's.
//		Host    string `json:"host"`
//		Pid     int    `json:"pid"`
//		Version string `json:"version"`
//		// Journal is the folder of a DVM that has one. Its controller is then a process apart, which
//		// PrtePid starts again if it dies.
//		Journal string `json:"journal,omitempty"`
//		PrtePid int    `json:"prte_pid,omitempty"`
//		// Launcher says how daemons are started, such as "ssh" or "slurm".
//		Launcher string `json:"launcher"`
//		// Started is when the controller started.
//		Started time.Time `json:"started"`
//		// Ready is false while the DVM is still being formed.
//		Ready bool `json:"ready"`
//		// Allocation is the resource manager's job that it runs in, or empty.
//		Allocation string `json:"allocation"`
//		// Nodes counts the nodes of the pool, and NodesUp those of them that take jobs.
//		Nodes   int `json:"nodes"`
//		NodesUp int `json:"nodes_up"`
//		// Slots counts the slots of those nodes, and Used the slots that jobs hold.
//		Slots int `json:"slots"`
//		Used  int `json:"used"`
//		// Running, Waiting and Ended count jobs.
//		Running int `json:"running"`
//		Waiting int `json:"waiting"`
//		Ended   int `json:"ended"`
//		// Reservations counts those that have not ended.
//		Reservations int `json:"reservations"`
//		// BatchJob is the batch job in which it was started, whether or not it uses
//		// that job's nodes. It is empty if there was none.
//		BatchJob string `json:"-"`
//		// Pending names the nodes whose daemons are being started.
//		Pending []string `json:"pending"`
//		// Phases say how long it took to form.
//		Phases []Phase `json:"phases"`
//	}
type Status = api.Status

// A NodeState says whether a node takes jobs.
//
//	type NodeState string
//
//	// The values of NodeState.
//	const (
//		NodeUp       NodeState = "up"       // it takes jobs
//		NodeDown     NodeState = "down"     // its daemon was lost, or never came
//		NodeDrained  NodeState = "drained"  // it finishes its jobs and takes no more
//		NodeExcluded NodeState = "excluded" // it never runs jobs
//		NodeInactive NodeState = "inactive" // it has no daemon yet
//	)
type NodeState = api.NodeState

// The values of NodeState.
const (
	NodeUp       NodeState = "up"       // it takes jobs
	NodeDown     NodeState = "down"     // its daemon was lost, or never came
	NodeDrained  NodeState = "drained"  // it finishes its jobs and takes no more
	NodeExcluded NodeState = "excluded" // it never runs jobs
	NodeInactive NodeState = "inactive" // it has no daemon yet
)

// A Node is one node of a DVM's pool.
//
//	type Node struct {
//		// Name is as the user or the resource manager wrote it.
//		Name string `json:"name"`
//		// Vpid is its daemon's number, and Parent that of the daemon above it in the
//		// tree. Both are nil without a daemon; the controller has no parent.
//		Vpid   *uint32   `json:"vpid"`
//		Parent *uint32   `json:"parent"`
//		State  NodeState `json:"state"`
//		// Slots is how many ranks it takes, and Used how many slots jobs hold.
//		Slots int `json:"slots"`
//		Used  int `json:"used"`
//		// Reservation is the id of the one that holds it, or empty.
//		Reservation string `json:"reservation"`
//		// Features are those now active; Available adds those that it can change to.
//		Features  []string `json:"features"`
//		Available []string `json:"available"`
//		// Reason says why it is not up. It may be empty.
//		Reason string `json:"reason"`
//	}
type Node = api.Node

// A JobState is a job's place in its life cycle.
//
//	type JobState string
//
//	// The values of JobState.
//	const (
//		JobWaiting   JobState = "waiting"   // for room, nodes or features
//		JobLaunching JobState = "launching" // it is placed, and its ranks are starting
//		JobRunning   JobState = "running"   // every rank has started
//		JobStopping  JobState = "stopping"  // its ranks are being ended
//		JobEnded     JobState = "ended"     // well or badly: see JobInfo.Exit
//	)
type JobState = api.JobState

// The values of JobState.
const (
	JobWaiting   JobState = "waiting"   // for room, nodes or features
	JobLaunching JobState = "launching" // it is placed, and its ranks are starting
	JobRunning   JobState = "running"   // every rank has started
	JobStopping  JobState = "stopping"  // its ranks are being ended
	JobEnded     JobState = "ended"     // well or badly: see JobInfo.Exit
)

// A JobInfo describes a job. Ranks and History are filled in only when one job
// is asked for.
//
//	type JobInfo struct {
//		// ID is the DVM's name, "@" and the job's number.
//		ID string `json:"id"`
//		// Name is that of its Spec, and may be empty.
//		Name  string   `json:"name"`
//		State JobState `json:"state"`
//		// Size counts its ranks. Until it is placed, an App without Procs adds none.
//		Size int `json:"size"`
//		// Exit is nil until the job has ended.
//		Exit *int `json:"exit"`
//		// Command is that of its first App.
//		Command []string `json:"command"`
//		// Parent is the job that spawned it, or empty.
//		Parent string `json:"parent"`
//		// Reason is what it waits for, or why it failed, or empty.
//		Reason string `json:"reason"`
//		// Nodes names those on which its ranks were placed.
//		Nodes []string `json:"nodes"`
//		// Submitted, Started and Ended are by the controller's clock, and nil until they come.
//		Submitted *time.Time `json:"submitted"`
//		Started   *time.Time `json:"started"`
//		Ended     *time.Time `json:"ended"`
//		// CPUSeconds is that of all its ranks, and MaxRSS the peak of the largest in bytes. They
//		// count a node once the job has ended there.
//		CPUSeconds float64 `json:"cpu_seconds"`
//		MaxRSS     int64   `json:"max_rss"`
//		// Debugger is set while it lasts, if its first App is a debugger's daemons.
//		Debugger bool `json:"debugger,omitempty"`
//		// Ranks is empty unless the job runs.
//		Ranks []RankInfo `json:"ranks,omitempty"`
//		// History holds its events, oldest first.
//		History []Event `json:"history,omitempty"`
//	}
type JobInfo = api.JobInfo

// A RankState says what a rank is doing.
//
//	type RankState string
//
//	// The values of RankState.
//	const (
//		RankStarting    RankState = "starting"    // it has no process yet
//		RankRunning     RankState = "running"     // it has not spoken PMI or PMIx
//		RankInitialized RankState = "initialized" // it has called PMI's or PMIx's init
//		RankInFence     RankState = "in_fence"    // it waits for other ranks
//		RankFinalized   RankState = "finalized"   // it has finished with PMI or PMIx
//		RankExited      RankState = "exited"      // see RankInfo.Exit
//		RankUnknown     RankState = "unknown"     // its node did not answer
//	)
type RankState = api.RankState

// The values of RankState.
const (
	RankStarting    RankState = "starting"    // it has no process yet
	RankRunning     RankState = "running"     // it has not spoken PMI or PMIx
	RankInitialized RankState = "initialized" // it has called PMI's or PMIx's init
	RankInFence     RankState = "in_fence"    // it waits for other ranks
	RankFinalized   RankState = "finalized"   // it has finished with PMI or PMIx
	RankExited      RankState = "exited"      // see RankInfo.Exit
	RankUnknown     RankState = "unknown"     // its node did not answer
)

// A RankInfo describes one rank of a job.
//
//	type RankInfo struct {
//		Rank int `json:"rank"`
//		// App is an index into Spec.Apps.
//		App  int    `json:"app"`
//		Node string `json:"node"`
//		// Pid is 0 while it has no process.
//		Pid     int       `json:"pid"`
//		Program string    `json:"program"`
//		State   RankState `json:"state"`
//		// Exit is nil unless the rank is known to have ended.
//		Exit *int `json:"exit"`
//		// CPUSeconds is its time so far, and RSS its resident memory now in bytes, both with
//		// its descendants'.
//		CPUSeconds float64 `json:"cpu_seconds"`
//		RSS        int64   `json:"rss"`
//	}
type RankInfo = api.RankInfo

// A Reservation is a set of nodes held apart from the default pool.
//
//	type Reservation struct {
//		// A Target may name it by ID, Number or Label. Label is empty unless its Claim gave one.
//		ID     string `json:"id"`
//		Number uint32 `json:"number"`
//		Label  string `json:"label"`
//		// Nodes names those that it holds.
//		Nodes []string `json:"nodes"`
//		// Owners are the requester and the jobs spawned into it that still run.
//		Owners []string `json:"owners"`
//		// Jobs holds the ids of the jobs that run in it.
//		Jobs []string `json:"jobs"`
//		// Share and Inherit are as in its Claim.
//		Share   bool    `json:"share"`
//		Inherit Inherit `json:"inherit"`
//		// Expires is nil if it has no time limit.
//		Expires *time.Time `json:"expires"`
//	}
type Reservation = api.Reservation

// A Device is a NIC, an RDMA card, a GPU or a disk.
//
//	type Device struct {
//		Node string `json:"node"`
//		UUID string `json:"uuid"`
//		// OSName is what its node calls it, such as "eth0".
//		OSName string `json:"osname"`
//		Type   string `json:"type"`
//		// Up is false if its link is down.
//		Up bool `json:"up"`
//	}
type Device = api.Device

// A Holding is what a job was given on one node.
//
//	type Holding struct {
//		Node string
//		// Slots counts those that the job holds there.
//		Slots int
//		// Cores counts those that its ranks may run on.
//		Cores int
//		// GPUs are the OS names of those assigned, and GPUNumbers their logical
//		// numbers on the node.
//		GPUs       []string
//		GPUNumbers []int
//		// Properties are the node's, as in R.
//		Properties []string
//	}
type Holding = api.Holding

// A Map says where a job's ranks were placed.
//
//	type Map struct {
//		// Job is the job's id.
//		Job string
//		// Nodes are all those that the job could use, in the order of placement.
//		Nodes []MapNode
//		// Ranks is indexed by rank.
//		Ranks []MapRank
//		// Topologies are in an encoding of goprte's own, and nil without
//		// Spec.WantTopologies. Client.Topology gives a node's as hwloc XML.
//		Topologies [][]byte
//		// Mapping, Ranking and Binding name the policies of the first app, and CPUType what it
//		// counts as a CPU, in PRRTE's words. They are empty in the Map of an older DVM.
//		Mapping, Ranking, Binding, CPUType string
//	}
type Map = api.Map

// A MapNode is one node of a Map.
//
//	type MapNode struct {
//		Name string
//		// Slots is how many ranks it takes. MaxSlots bounds oversubscription, unless it is 0.
//		Slots, MaxSlots int
//		// Used counts the slots that other jobs held.
//		Used int
//		// Topology is an index into Map.Topologies, if there are any.
//		Topology int
//	}
type MapNode = api.MapNode

// A MapRank is one rank of a Map, whose index in Map.Ranks is its rank.
//
//	type MapRank struct {
//		// App is an index into Spec.Apps.
//		App int
//		// Node is an index into Map.Nodes.
//		Node int
//		// CPUs has bit N%64 of word N/64 set for OS CPU N. It is nil when unbound.
//		CPUs []uint64
//		// Devices holds the OS names of those assigned.
//		Devices []string
//	}
type MapRank = api.MapRank

// A ResourceUpdate is one message of the stream that a scheduler acquires, as
// in Flux's RFC 28. The first has Resources and Up; later ones have changes.
// Up, Down, Shrink and the properties' values are idsets of ranks in R.
//
//	type ResourceUpdate struct {
//		// Resources is the whole inventory as an R document, and nil after the first.
//		Resources json.RawMessage `json:"resources,omitempty"`
//		// Grow is an R document of nodes that were added, or nil.
//		Grow json.RawMessage `json:"grow,omitempty"`
//		// Up holds the ranks that now take jobs. It is nil if there is no news of any.
//		Up *string `json:"up,omitempty"`
//		// Down holds those that take no more, and Shrink those that have left.
//		Down   string `json:"down,omitempty"`
//		Shrink string `json:"shrink,omitempty"`
//		// PropertyAdd and PropertyRemove map a property to the ranks that gain or lose it.
//		PropertyAdd    map[string]string `json:"property-add,omitempty"`
//		PropertyRemove map[string]string `json:"property-remove,omitempty"`
//	}
type ResourceUpdate = api.ResourceUpdate

// A Usage is what some ranks used, each with its descendants. The ranks of a node
// that was lost are not in it.
//
//	type Usage struct {
//		// Ranks counts them, and Cores the cores that they held.
//		Ranks, Cores int
//		// CPU is their time in user and system mode.
//		CPU time.Duration
//		// Memory is the sum of their peaks of resident memory, in bytes.
//		Memory int64
//		// Heaviest had the highest peak, and Slowest ran for longest. The lower rank wins a tie.
//		Heaviest, Slowest RankUsage
//	}
type Usage = api.Usage

// A RankUsage is what one rank used, with its descendants.
//
//	type RankUsage struct {
//		Rank int
//		Node string
//		// Wall runs from its start to its exit, and CPU is its time in user and system mode.
//		Wall, CPU time.Duration
//		// MaxRSS is the peak of resident memory, in bytes, of the largest of its processes.
//		MaxRSS int64
//	}
type RankUsage = api.RankUsage

// A Load is how busy a node is now, with all that runs there.
//
//	type Load struct {
//		Node string `json:"node"`
//		// Average is the kernel's load average over a minute.
//		Average float64 `json:"load"`
//		// Memory is what the node has, within its daemon's cgroup, and MemoryUsed how much of
//		// that cannot be reclaimed. Both are in bytes.
//		Memory     int64 `json:"memory"`
//		MemoryUsed int64 `json:"memory_used"`
//	}
type Load = api.Load

// A Code is the kind of an Error.
//
//	type Code string
//
//	// The values of Code.
//	const (
//		CodeInvalid      Code = "invalid"       // the request is malformed
//		CodeNotFound     Code = "not_found"     // no such job, node or reservation
//		CodeNoPermission Code = "no_permission" // it is not the requester's
//		CodeNoRoom       Code = "no_room"       // the nodes cannot hold it, now or ever
//		CodeUnsupported  Code = "unsupported"   // this DVM cannot do that
//		CodeCannotStart  Code = "cannot_start"  // a rank or daemon did not start
//		CodeRankFailed   Code = "rank_failed"   // a rank exited non-zero, died or aborted
//		CodeNodeLost     Code = "node_lost"     // a node that it needed has gone
//		CodeTimeout      Code = "timeout"       // a time limit has passed
//		CodeStopped      Code = "stopped"       // someone ended it
//		CodeDVMLost      Code = "dvm_lost"      // the connection to the DVM has ended
//		CodeFailed       Code = "failed"        // any other failure of the runtime
//	)
type Code = api.Code

// The values of Code.
const (
	CodeInvalid      Code = "invalid"       // the request is malformed
	CodeNotFound     Code = "not_found"     // no such job, node or reservation
	CodeNoPermission Code = "no_permission" // it is not the requester's
	CodeNoRoom       Code = "no_room"       // the nodes cannot hold it, now or ever
	CodeUnsupported  Code = "unsupported"   // this DVM cannot do that
	CodeCannotStart  Code = "cannot_start"  // a rank or daemon did not start
	CodeRankFailed   Code = "rank_failed"   // a rank exited non-zero, died or aborted
	CodeNodeLost     Code = "node_lost"     // a node that it needed has gone
	CodeTimeout      Code = "timeout"       // a time limit has passed
	CodeStopped      Code = "stopped"       // someone ended it
	CodeDVMLost      Code = "dvm_lost"      // the connection to the DVM has ended
	CodeFailed       Code = "failed"        // any other failure of the runtime
)

// Exit statuses that the runtime gives, beside a rank's own and 128 + a signal.
const (
	StatusFailure       = 1   // any failure without a status of its own
	StatusUsage         = 2   // the request is at fault
	StatusTimeout       = 110 // a time limit has passed
	StatusNotExecutable = 126 // the program cannot be run
	StatusNotFound      = 127 // there is no such program
	StatusSignalBase    = 128 // to which the number of a fatal signal is added
)

// An Error is a refusal or a failure in a DVM. Find it with errors.As.
//
//	type Error struct {
//		// Code says what kind of thing went wrong.
//		Code Code `json:"code"`
//		// Message names the place and the cause, and the remedy if there is one.
//		Message string `json:"message"`
//		// Status is the exit status that a command gives for it. It is never 0.
//		Status int `json:"status"`
//		// Node names the node that it concerns. It is empty if no one node does, or if
//		// the DVM is of a version that does not say.
//		Node string `json:"node,omitempty"`
//	}
//
//	// Error returns the Message.
//	func (e *Error) Error() string
//
//	// WithStatus sets the error's exit status, and returns the error. A status
//	// that a shell would see as 0 becomes StatusFailure.
//	func (e *Error) WithStatus(status int) *Error
//
//	// WithNode sets the node that the error concerns, and returns the error.
//	func (e *Error) WithNode(node string) *Error
type Error = api.Error

// Limits are a submitter's umask and soft limits, for its ranks to have on any node.
// A limit is in bytes, the largest uint64 is none, and one above a node's hard limit
// is lowered to that.
//
//	type Limits struct {
//		// Umask is the mask for the modes of new files. Nil leaves ranks their daemon's.
//		Umask *uint32
//		// Stack, Core and LockedMemory are those of "ulimit -s", "-c" and "-l". Nil leaves
//		// ranks their daemon's.
//		Stack, Core, LockedMemory *uint64
//	}
type Limits = api.Limits

// StackOptions say how much of each rank's stack to show.
//
//	type StackOptions struct {
//		// AllFrames keeps what is otherwise left out: the frames before main, those within
//		// the MPI library and Python's interpreter, and the repeats of a recursion.
//		AllFrames bool
//		// AllThreads shows every thread. False shows only the main one.
//		AllThreads bool
//	}
type StackOptions = api.StackOptions

// A Stack is a path of calls, with the ranks that are on it.
//
//	type Stack struct {
//		// Ranks lists them, as in "0-2,5".
//		Ranks string `json:"ranks"`
//		// Frames names the functions, the outermost first. It is empty if none is known.
//		Frames []string `json:"frames"`
//		// Lines has FILE:NUMBER, or an empty string, for each of the Frames. It is nil without
//		// debug information. The last is that of one of the ranks, and may not be the others'.
//		Lines []string `json:"lines,omitempty"`
//		// Nodes is where the ranks run, as in "node[1-4]".
//		Nodes string `json:"nodes"`
//		// Note says why frames are missing, or what is odd about the ranks' state. It is
//		// usually empty.
//		Note string `json:"note,omitempty"`
//	}
type Stack = api.Stack
