// Package api holds the plain data that tools and a DVM exchange: what to run,
// what happened and what went wrong. Package client gives these types their
// public names, and its documentation is made from the comments here: run "make
// docs" after a change.
//
// Tools built on an older client must keep working, so a field here is never
// renamed, retyped or removed, and its zero value keeps its meaning.
package api

import (
	"path/filepath"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/sparse"
)

// A File is a file's name and content. Tools read files and send them whole,
// since the controller may not see the tool's file system.
type File struct {
	// Name is for messages. A preloaded file must have one, and ranks find it so.
	Name string
	// Data is the whole content. Nil is an empty file.
	Data []byte
	// Executable lets ranks run a preloaded file. False lets them only read it.
	Executable bool `msgpack:",omitempty"`
	// Path, for a preloaded file, is where ranks are to find it, relative to their
	// working directory, which then stays as it is. They find it under Name too.
	// Empty puts it in the job's private folder: see Spec.Preload.
	Path string `msgpack:",omitempty"`
}

// PreloadPath returns the Path for a file that the user has called name.
func PreloadPath(name string) string {
	if filepath.IsLocal(name) {
		return filepath.Clean(name)
	}
	return filepath.Base(name)
}

// Hosts names nodes as the command line does. The zero Hosts names none.
type Hosts struct {
	// Lists holds values in the syntax of --host, such as "a:4,n[01-16]".
	Lists []string `msgpack:",omitempty"`
	// Files holds hostfiles. Given both, the lists select within the files.
	Files []File `msgpack:",omitempty"`
}

// Empty reports whether no host is named.
func (h Hosts) Empty() bool { return len(h.Lists) == 0 && len(h.Files) == 0 }

// A Spec describes a job. Only Apps is required. The zero values of the rest are
// not all the command line's defaults; NewSpec gives those.
type Spec struct {
	_msgpack struct{} `msgpack:",omitempty"` //nolint:unused // read by the encoder

	// Name labels the job in listings and messages. Empty leaves it only its id.
	Name string
	// Apps are the job's programs. Ranks run on from one to the next. A job without
	// any is refused.
	Apps []App
	// Env is the submitter's environment, as NAME=VALUE. Ranks get it less what
	// belongs to a host or a login. Nil or empty passes nothing of the submitter's:
	// ranks get their daemon's environment.
	Env []string
	// Dir is where ranks start, and what relative paths are relative to. If it is
	// empty, and on a node that lacks it, they start in the home folder.
	Dir string
	// Limits are the umask and soft limits of the ranks. Zero leaves them their daemon's.
	Limits Limits

	// Stdin says which ranks read what is written to Job.Stdin; the rest read end
	// of file. Zero is none.
	Stdin StdinMode
	// StdinRank is the reader under StdinOne. Zero is rank 0.
	StdinRank int
	// Output says how output is gathered. Zero sends it all to the submitter.
	Output OutputOptions

	// Timeout limits the time from launch to end, and SpawnTimeout the time
	// until every rank has started. Zero is no limit.
	Timeout, SpawnTimeout time.Duration
	// StallTimeout limits the time for which no rank writes anything. Zero is no limit.
	StallTimeout time.Duration
	// ReportState adds each rank's state to the error when Timeout expires. False
	// leaves it out.
	ReportState bool
	// ReportStacks adds the ranks' merged stacks to that error. False leaves them out.
	ReportStacks bool
	// Grace is the time between SIGTERM and SIGKILL, and the time that whatever the
	// ranks leave running gets to finish. Zero means DefaultGrace, and a negative
	// value none.
	Grace time.Duration

	// Queue makes the job wait for free resources. False has it refused for want
	// of them.
	Queue bool
	// Priority starts the job before waiting ones with a lower number. Zero is the usual.
	Priority int
	// After names earlier jobs that must have succeeded before this one starts; if one fails,
	// so does this. Nil waits for none.
	After []string
	// Retries is how often the whole job is run again after a failure, each time under a new
	// id: see EventJobRetried. Zero is never.
	Retries int
	// Task says that the job is one of many. Its retries pause and wait for another node, its
	// failures count against a node, and it waits a while for a node that was lost. RunTasks
	// sets it. False is a job on its own, whose retries keep their nodes.
	Task bool
	// Origin names the campaign and the line that a task comes from, so that a campaign that has
	// been started again knows its jobs. Empty is none.
	Origin string
	// Input is the job's whole standard input, for each attempt. With nil it is written to the job.
	Input []byte
	// MemPerRank is counted against each node's memory for each rank, in bytes. It is not
	// enforced. Zero counts none.
	MemPerRank int64
	// OnController runs one rank on the controller's host, whether or not that is a node, and
	// takes no slot. False places the job on the nodes.
	OnController bool
	// Detach lets the job outlive the connection that started it, and its output
	// is not sent there. False ends the job with the connection.
	Detach bool
	// DoNotLaunch places the job and ends it. False runs it.
	DoNotLaunch bool
	// WantMap asks for the job's Map before any output, and WantTopologies adds
	// the nodes' topologies to it. False sends neither.
	WantMap, WantTopologies bool

	// AddHosts and Activate grow the DVM first, as Change does. Zero adds nothing.
	AddHosts Hosts
	Activate Hosts
	// Targets are the reservations to run in. With none, the job runs in the
	// default pool or, if a job spawns it, wherever that job runs.
	Targets []Target
	// Deal places the job as Hydra does, unless it has Queue, or its first app a MapBy or
	// a BindTo. Nil places it by the apps' policies.
	Deal *Deal
	// Memory is the ranks' memory policy. The zero value leaves them their daemon's.
	Memory MemoryBinding
	// Universe is MPI_UNIVERSE_SIZE. Zero is the number of slots.
	Universe int
	// Constraint is an expression of the node features that the job needs. Empty
	// takes any node.
	Constraint string

	// PlaceAsORTE maps, ranks and binds by the rules of Open MPI 4, as do the jobs that
	// are Joined to this one. False follows PRRTE's.
	PlaceAsORTE bool

	// IgnoreExitStatus lets the other ranks run on when one exits non-zero; false
	// ends them. The job's status is the first such rank's either way.
	IgnoreExitStatus bool
	// Recover lets the job outlive any failed rank or lost node, and tells the
	// survivors. Ranks that die of a signal or with their node then leave the
	// job's status alone, provided that some rank ends well. False ends the job.
	Recover bool
	// AllowUnfinalized lets a rank exit with status 0 without MPI_Finalize or its like.
	AllowUnfinalized bool
	// OutliveExits lets the other ranks run on when one exits non-zero and owes no
	// MPI_Finalize or its like. The job's status then has the bits of all such statuses.
	OutliveExits bool
	// MaxRestarts is how often each failed rank is started again. Zero is never.
	MaxRestarts int
	// Joined, for a job that a job spawns, makes it part of its parent, as
	// MPI_Comm_spawn does: its output joins the parent's, the parent's Result
	// waits for it, and when either fails the other is stopped. It implies
	// Detach. False makes it a job of its own.
	Joined bool
	// Within, for a job that a job spawns, runs one rank on each node that its
	// App names, on all that the parent has there. It takes no slots and ends
	// with the parent. A nested DVM starts its daemons so. False takes free slots.
	Within bool
	// Beside puts the job's ranks on the nodes of ranks that run, and unless it has
	// Targets, in their reservations. Nil places it wherever there is room.
	Beside *Colocation
	// SeparateChildren keeps the jobs that this one spawns out of its status. False
	// counts the failures of those that are Joined.
	SeparateChildren bool

	// Personality is "torch" for PyTorch's variables. Empty, like any other value,
	// changes nothing.
	Personality string
	// Hold stops each rank for a debugger. Zero lets them run.
	Hold Hold
	// ExecAgent is a command put before each rank's own. Nil means the DVM's, if it
	// has one.
	ExecAgent []string
	// Preload holds files to put on each node for as long as the job runs. Those
	// without a Path go in a private folder, which becomes the ranks' working
	// directory and is searched first for their program. Nil sends nothing.
	Preload []File
	// SessionDir makes that private folder the working directory regardless. False
	// leaves the choice to Preload and Dir.
	SessionDir bool
	// MemoryKinds are the kinds of memory that the MPI library is asked to support,
	// as in mpi_memory_alloc_kinds. Empty asks for none beyond its own.
	MemoryKinds string
	// Preput is what a spawning rank puts in the new job's PMI store, and
	// ParentRank is that rank. A tool leaves both zero, which puts nothing.
	Preput     map[string]string
	ParentRank int
}

// DefaultGrace is the time between SIGTERM and SIGKILL unless a Spec says.
const DefaultGrace = 3 * time.Second

// GracePeriod returns the time that a value of Spec.Grace stands for.
func GracePeriod(grace time.Duration) time.Duration {
	if grace == 0 {
		return DefaultGrace
	}
	return max(grace, 0)
}

// A Colocation says next to which ranks a job runs.
type Colocation struct {
	// Ranks are those to run beside. A Colocation without any is refused.
	Ranks []JobRanks
	// PerNode gives each app that many ranks on each of their nodes, and PerRank that
	// many for each of them. Give at most one. With both zero the apps' own numbers and
	// policies hold, and if the first has none, each app gets one rank a node.
	PerNode, PerRank int
}

// JobRanks names some of a job's ranks.
type JobRanks struct {
	// Job is the job's id.
	Job string
	// Ranks is empty for all of them.
	Ranks []int
}

// A Deal gives a job's hosts a turn each, round and round, however many slots they have.
// A turn is App.PerNode ranks, or else the host's count, or one. The zero Deal binds nothing.
type Deal struct {
	// ByCores makes a turn a rank for each of the host's cores, whatever its count.
	ByCores bool
	// NoLocal leaves out the controller's node.
	NoLocal bool
	// BindTo and MapBy take the values of Hydra's options of those names.
	BindTo, MapBy string
	// These take the values of Intel MPI's I_MPI_PIN_DOMAIN (but not omp), I_MPI_PIN_ORDER,
	// I_MPI_PIN_PROCESSOR_LIST and I_MPI_PIN_PROCESSOR_EXCLUDE_LIST. A domain or a list of
	// processors overrules BindTo.
	PinDomain, PinOrder, PinProcessors, PinExclude string
}

// A MemoryBinding says where ranks get their memory.
type MemoryBinding struct {
	Mode MemoryMode
	// Nodes are the system's numbers of NUMA nodes, for MemoryBound and MemoryInterleaved.
	Nodes []int
}

// A MemoryMode is the kind of a MemoryBinding.
type MemoryMode uint8

// The values of MemoryMode.
const (
	MemoryUnbound MemoryMode = iota
	// MemoryLocal is the NUMA node of the CPU that first touches it.
	MemoryLocal
	MemoryBound
	MemoryInterleaved
)

// An App is one program of a job.
type App struct {
	_msgpack struct{} `msgpack:",omitempty"` //nolint:unused // read by the encoder

	// Command is the program and its arguments. An App without one is refused.
	Command []string
	// Procs is the number of ranks. Zero fills every slot, or takes the number that
	// MapBy or PerNode gives. In a job of several apps it needs one of those.
	Procs int
	// Dir replaces the job's, and must exist on every node. Empty is the job's.
	Dir string
	// Path lists folders, with colons between, to search for the program before
	// $PATH. Empty searches only $PATH and then the working directory.
	Path string
	// Env is applied in order, over the job's environment. Nil changes nothing.
	Env []EnvEdit
	// Hosts selects within the nodes that the job may use. Zero is all of them.
	Hosts Hosts
	// MapBy, RankBy and BindTo take the values of the options of those names.
	// Empty is the first app's value, and for the first app the DVM's default.
	MapBy, RankBy, BindTo string
	// MapFile is the file that MapBy names with "file=". It is zero for any other
	// mapping.
	MapFile File
	// PerNode deals ranks to the nodes in blocks of this size, as -ppn does. Zero
	// leaves the dealing to MapBy.
	PerNode int
	// Pset names the app's ranks as a PMIx process set. Empty makes no set.
	Pset string
	// Debugger makes its ranks a debugger's daemons, which take no slots, are not
	// bound and are never held. In a job with other apps they are dealt round the
	// nodes of those. False makes them ranks like any other.
	Debugger bool
}

// An EnvEdit changes one variable.
type EnvEdit struct {
	// Op says how. Zero is EnvSet.
	Op EnvOp
	// Name may end in "*" with EnvUnset, to remove all that start so. An empty Value
	// is a value like any other, and removes nothing.
	Name, Value string
	// Separator joins Value to a present value, for EnvPrepend and EnvAppend. Empty
	// puts nothing between them, where the command line puts a colon.
	Separator string `msgpack:",omitempty"`
}

// An EnvOp is the kind of an EnvEdit.
type EnvOp uint8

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
type StdinMode uint8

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
type Hold uint8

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
type OutputOptions struct {
	_msgpack struct{} `msgpack:",omitempty"` //nolint:unused // read by the encoder

	// PTY gives ranks a pseudo-terminal for standard output. False gives a pipe.
	PTY bool
	// Prompt sends an unfinished line once its rank falls silent, for a person
	// at a terminal. Raw sends every write at once. With neither, lines are whole.
	Prompt, Raw bool
	// PromptOn limits Prompt to one stream. Zero is both.
	PromptOn Stream
	// KeepLines says which ranks are made to flush each line, so that their last
	// words survive an abort. Zero is none.
	KeepLines KeepLines
	// Merge sends standard error into standard output. False keeps them apart.
	Merge bool
	// File writes each rank's output to File.JOB.RANK.out and .err, and Dir to
	// Dir/JOB/rank.RANK/stdout and stderr, on the rank's node. With Pattern,
	// File is the whole name less its ending, in which %n is the job, %r the
	// rank, %R the padded rank, %h the node and %% a percent sign. With both empty,
	// no files are written.
	File, Dir string
	Pattern   bool
	// Numbered keeps the output of File in File/N/rank.RANK/stdout and stderr, as Open MPI 4
	// does, N being the job's number. The usual names are then links.
	Numbered bool
	// Append keeps what the files of a Pattern hold from earlier runs. False
	// empties them.
	Append bool
	// NoCopy keeps what goes to files from being sent to the tool too. False
	// sends it to both.
	NoCopy bool
	// Style decorates the lines in those files. Zero leaves them as they are.
	Style Style
}

// KeepLines is a set of ranks whose standard output is not to be block-buffered.
type KeepLines uint8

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
type Style struct {
	// Tag marks each line with its rank. Zero is TagNone.
	Tag Tag
	// Timestamp marks each line with the time. False leaves that out.
	Timestamp bool
	// Prefix takes the place of a Tag. In it %r is the rank, %h the node, %g the job's number
	// less one, and %% a percent sign.
	Prefix string `msgpack:",omitempty"`
	// XML and JSONL replace the plain form, and exclude each other. With neither,
	// lines are plain text.
	XML, JSONL bool
	// Task and TaskLine name the task in each JSONL record. With a zero TaskLine none is named.
	Task     string `msgpack:",omitempty"`
	TaskLine int    `msgpack:",omitempty"`
}

// EncodeSparsely has the types that each job brings encoded without their zero fields.
var EncodeSparsely = sync.OnceFunc(func() {
	sparse.Register(Spec{}, App{}, OutputOptions{}, Limits{}, Event{}, Result{}, Phase{}, Usage{}, JobInfo{})
})

// A Tag is a way to mark each line with its rank.
type Tag uint8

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
type Target struct {
	// ID, Number and Label are as in the Reservation.
	ID     string `msgpack:",omitempty"`
	Number uint32 `msgpack:",omitempty"`
	Label  string `msgpack:",omitempty"`
	// Default stands for the default pool.
	Default bool `msgpack:",omitempty"`
}

// A Change adds nodes to a DVM. A field that is zero adds none.
type Change struct {
	// Hosts are nodes to add, or whose slots to adjust with ":+N" and ":-N".
	Hosts Hosts
	// Activate names nodes of the allocation that have no daemon yet. It also
	// takes "+all" and "+nK".
	Activate Hosts
	// Nodes asks the resource manager for that many more.
	Nodes int
}

// A Claim asks for nodes for a reservation.
type Claim struct {
	// Nodes asks for that many, and Hosts for those that it names, which are brought
	// into the DVM if need be. One of the two is zero; both only to extend the Time.
	Nodes int
	Hosts Hosts
	// Label is the requester's own name for the reservation. Empty gives it none.
	Label string
	// Number is the one that it is to have, which no other may. Zero takes the next.
	Number uint32 `msgpack:",omitempty"`
	// Share puts nodes that are brought in into the default pool. False keeps them
	// for the reservation.
	Share bool
	// Inherit says what happens when the owner ends. Empty is InheritDefault.
	Inherit Inherit
	// Owner names a job to own the reservation. Only a tool of the user's may
	// give it. Empty is the requester.
	Owner string
	// Keep makes the reservation outlive the tool that asked for it. False ends it
	// with its owner, as Inherit says.
	Keep bool
	// Time releases the reservation after that long, or for an extension that
	// much later. Warn raises an event that long before. Zero sets no limit and no
	// warning, and in an extension leaves them as they are.
	Time, Warn time.Duration
}

// Inherit says what becomes of a reservation when its owner ends.
type Inherit string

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
