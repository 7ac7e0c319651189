// Package api holds the plain data that tools and a DVM exchange: what to run,
// what happened and what went wrong. Package client gives these types their
// public names.
//
// Tools built on an older client must keep working, so a field here is never
// renamed, retyped or removed, and its zero value keeps its meaning.
package api

import (
	"path/filepath"
	"time"
)

// A File is a file's name and content. Tools read files and send them whole,
// since the controller may not see the tool's file system.
type File struct {
	Name string
	Data []byte
	// Executable matters for preloaded files only.
	Executable bool `msgpack:",omitempty"`
	// Path, for a preloaded file, is where ranks are to find it, relative to their
	// working directory, which then stays as it is. They find it under Name too.
	Path string `msgpack:",omitempty"`
}

// PreloadPath returns the Path for a file that the user has called name.
func PreloadPath(name string) string {
	if filepath.IsLocal(name) {
		return filepath.Clean(name)
	}
	return filepath.Base(name)
}

// Hosts names nodes as the command line does.
type Hosts struct {
	// Lists holds values in the syntax of --host, such as "a:4,n[01-16]".
	Lists []string `msgpack:",omitempty"`
	// Files holds hostfiles. Given both, the lists select within the files.
	Files []File `msgpack:",omitempty"`
}

// Empty reports whether no host is named.
func (h Hosts) Empty() bool { return len(h.Lists) == 0 && len(h.Files) == 0 }

// A Spec describes a job. Only Apps is required.
type Spec struct {
	_msgpack struct{} `msgpack:",omitempty"` //nolint:unused // read by the encoder

	// Name labels the job in listings and messages.
	Name string
	// Apps are the job's programs. Ranks run on from one to the next.
	Apps []App
	// Env is the submitter's environment, as NAME=VALUE. Ranks get it less what
	// belongs to a host or a login. If it is empty they get their daemon's.
	Env []string
	// Dir is where ranks start, and what relative paths are relative to. On a
	// node that lacks it they start in the home folder.
	Dir string

	// Stdin says which ranks read what the tool writes; the rest read nothing.
	Stdin     StdinMode
	StdinRank int
	Output    OutputOptions

	// Timeout limits the time from launch to end, and SpawnTimeout the time
	// until every rank has started. Zero is no limit.
	Timeout, SpawnTimeout time.Duration
	// ReportState adds each rank's state to the error when Timeout expires.
	ReportState bool
	// Grace is the time between SIGTERM and SIGKILL, and the time that whatever the
	// ranks leave running gets to finish. Zero means DefaultGrace, and a negative
	// value none.
	Grace time.Duration

	// Queue makes the job wait for free resources where it would be refused.
	Queue bool
	// Detach lets the job outlive the connection that started it. Its output
	// is not sent to that connection.
	Detach bool
	// DoNotLaunch places the job and ends it.
	DoNotLaunch bool
	// WantMap asks for the job's Map before any output. WantTopologies adds
	// the nodes' topologies to it.
	WantMap, WantTopologies bool

	// AddHosts and Activate grow the DVM first, as Change does.
	AddHosts Hosts
	Activate Hosts
	// Targets are the reservations to run in. With none, the job runs in the
	// default pool or, if a job spawns it, wherever that job runs.
	Targets []Target
	// Constraint is an expression of the node features that the job needs.
	Constraint string

	// IgnoreExitStatus lets the other ranks run on when one exits non-zero.
	// The job's status is still the first such rank's.
	IgnoreExitStatus bool
	// Recover lets the job outlive any failed rank or lost node, and tells the
	// survivors. Ranks that die of a signal or with their node then leave the
	// job's status alone, provided that some rank ends well.
	Recover bool
	// MaxRestarts is how often each failed rank is started again.
	MaxRestarts int
	// Joined, for a job that a job spawns, makes it part of its parent, as
	// MPI_Comm_spawn does: its output joins the parent's, the parent's Result
	// waits for it, and when either fails the other is stopped. It implies
	// Detach.
	Joined bool
	// Within, for a job that a job spawns, runs one rank on each node that its
	// App names, on all that the parent has there. It takes no slots and ends
	// with the parent. A nested DVM starts its daemons so.
	Within bool
	// SeparateChildren keeps the jobs that this one spawns out of its status.
	SeparateChildren bool

	// Personality is "torch" for PyTorch's variables; others change nothing.
	Personality string
	// Hold stops each rank for a debugger.
	Hold Hold
	// ExecAgent is a command put before each rank's own.
	ExecAgent []string
	// Preload holds files to put on each node for as long as the job runs. Those
	// without a Path go in a private folder, which becomes the ranks' working
	// directory and is searched first for their program.
	Preload []File
	// SessionDir makes that private folder the working directory regardless.
	SessionDir bool
	// Preput is what a spawning rank puts in the new job's PMI store, and
	// ParentRank is that rank.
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

// An App is one program of a job.
type App struct {
	_msgpack struct{} `msgpack:",omitempty"` //nolint:unused // read by the encoder

	// Command is the program and its arguments.
	Command []string
	// Procs is the number of ranks. Zero fills every slot.
	Procs int
	// Dir replaces the job's, and must exist on every node.
	Dir string
	// Path lists folders to search for the program before $PATH.
	Path string
	// Env is applied in order, over the job's environment.
	Env []EnvEdit
	// Hosts selects within the nodes that the job may use.
	Hosts Hosts
	// MapBy, RankBy and BindTo take the values of the options of those names.
	// Those of the first app rule every app that gives none.
	MapBy, RankBy, BindTo string
	// MapFile is the file that MapBy names with "file=".
	MapFile File
	// PerNode deals ranks to the nodes in blocks of this size, as -ppn does.
	PerNode int
	// Pset names the app's ranks as a PMIx process set.
	Pset string
}

// An EnvEdit changes one variable.
type EnvEdit struct {
	Op EnvOp
	// Name may end in "*" with EnvUnset, to remove all that start so.
	Name, Value string
	// Separator joins Value to a present value, for EnvPrepend and EnvAppend.
	Separator string `msgpack:",omitempty"`
}

// An EnvOp is the kind of an EnvEdit.
type EnvOp uint8

// The kinds of EnvEdit.
const (
	EnvSet EnvOp = iota
	EnvUnset
	EnvPrepend
	EnvAppend
	// EnvDefault sets the variable unless it is set.
	EnvDefault
)

// A StdinMode says which ranks read the job's standard input.
type StdinMode uint8

// The values of StdinMode.
const (
	StdinNone StdinMode = iota
	// StdinOne is the rank that Spec.StdinRank names.
	StdinOne
	StdinAll
)

// A Hold is a point at which ranks stop for a debugger. SIGCONT releases them.
type Hold uint8

// The values of Hold.
const (
	HoldNever Hold = iota
	// HoldAtExec leaves each rank stopped before its first instruction.
	HoldAtExec
	// HoldInInit keeps each rank inside PMIx_Init or PMI's init.
	HoldInInit
)

// OutputOptions say how daemons gather a job's output.
type OutputOptions struct {
	_msgpack struct{} `msgpack:",omitempty"` //nolint:unused // read by the encoder

	// PTY gives ranks a pseudo-terminal for standard output, not a pipe.
	PTY bool
	// Prompt sends an unfinished line once its rank falls silent, for a person
	// at a terminal. Raw sends every write at once. Otherwise lines are whole.
	Prompt, Raw bool
	// PromptOn limits Prompt to one stream. Zero is both.
	PromptOn Stream
	// KeepLines says which ranks are made to flush each line, so that their last
	// words survive an abort. Zero is none.
	KeepLines KeepLines
	// Merge sends standard error into standard output.
	Merge bool
	// File writes each rank's output to File.JOB.RANK.out and .err, and Dir to
	// Dir/JOB/rank.RANK/stdout and stderr, on the rank's node. With Pattern,
	// File is the whole name less its ending, in which %n is the job, %r the
	// rank, %R the padded rank, %h the node and %% a percent sign.
	File, Dir string
	Pattern   bool
	// Append keeps what the files of a Pattern hold from earlier runs.
	Append bool
	// NoCopy keeps what goes to files from being sent to the tool too.
	NoCopy bool
	// Style decorates the lines in those files.
	Style Style
}

// KeepLines is a set of ranks whose standard output is not to be block-buffered.
type KeepLines uint8

// The values of KeepLines.
const (
	KeepNoLines KeepLines = iota
	// KeepMPILines is Open MPI's programs, and Python's.
	KeepMPILines
	// KeepScriptLines adds scripts, which may run such a program.
	KeepScriptLines
)

// A Style says how output is decorated. The zero Style leaves it as it is.
type Style struct {
	Tag       Tag
	Timestamp bool
	// XML and JSONL replace the plain form, and exclude each other.
	XML, JSONL bool
}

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

// A Target names a reservation in one of three ways, or the default pool if
// Default is set.
type Target struct {
	ID      string `msgpack:",omitempty"`
	Number  uint32 `msgpack:",omitempty"`
	Label   string `msgpack:",omitempty"`
	Default bool   `msgpack:",omitempty"`
}

// A Change adds nodes to a DVM.
type Change struct {
	// Hosts are nodes to add, or whose slots to adjust with ":+N" and ":-N".
	Hosts Hosts
	// Activate names nodes of the allocation that have no daemon yet. It also
	// takes "+all" and "+nK".
	Activate Hosts
	// Nodes asks the resource manager for that many more.
	Nodes int
}

// A Claim asks for nodes for a reservation: Nodes of them, or those of Hosts.
// Named hosts that are not in the DVM are brought into it.
type Claim struct {
	Nodes int
	Hosts Hosts
	// Label is the requester's own name for the reservation.
	Label string
	// Share puts nodes that are brought in into the default pool.
	Share bool
	// Inherit says what happens when the owner ends.
	Inherit Inherit
	// Owner names a job to own the reservation. Only a tool of the user's may
	// give it; otherwise the owner is the requester.
	Owner string
	// Keep makes the reservation outlive the tool that asked for it.
	Keep bool
	// Time releases the reservation after that long, or for an extension that
	// much later. Warn raises an event that long before.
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
