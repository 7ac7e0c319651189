package client

import "github.com/goprte/goprte/internal/api"

// What to run.
type (
	// A Spec describes a job. Only Apps is required.
	Spec = api.Spec
	// An App is one program of a job.
	App = api.App
	// Hosts names nodes as the command line does.
	Hosts = api.Hosts
	// A File is a file's name and content.
	File = api.File
	// An EnvEdit changes one variable for an App.
	EnvEdit = api.EnvEdit
	// OutputOptions say how a job's output is gathered and filed.
	OutputOptions = api.OutputOptions
	// A Target names a reservation, or the default pool.
	Target = api.Target
	// A Change adds nodes to a DVM.
	Change = api.Change
	// A Claim asks for nodes for a reservation.
	Claim = api.Claim
)

// What happened.
type (
	// An Event is something that happened in a DVM.
	Event = api.Event
	// An Output is a piece of what one rank wrote to one stream.
	Output = api.Output
	// A Map says where a job's ranks were placed.
	Map = api.Map
	// A Result is how a job ended.
	Result = api.Result
	// An Error is a refusal or a failure in a DVM. Find it with errors.As.
	Error = api.Error
	// A Status sums up a DVM.
	Status = api.Status
	// A Node is one node of a DVM.
	Node = api.Node
	// A JobInfo describes a job.
	JobInfo = api.JobInfo
	// A Reservation is a set of nodes held apart from the default pool.
	Reservation = api.Reservation
	// A Device is a NIC, an RDMA card, a GPU or a disk.
	Device = api.Device
	// A Holding is what a job was given on one node.
	Holding = api.Holding
	// A ResourceUpdate is one message of the stream that Acquire opens.
	ResourceUpdate = api.ResourceUpdate
)

// Values for Spec.Stdin, Output.Stream and EnvEdit.Op.
const (
	StdinNone = api.StdinNone
	StdinOne  = api.StdinOne
	StdinAll  = api.StdinAll

	Stdout = api.Stdout
	Stderr = api.Stderr

	EnvSet   = api.EnvSet
	EnvUnset = api.EnvUnset
)

// Values of Error.Code.
const (
	CodeInvalid      = api.CodeInvalid
	CodeNotFound     = api.CodeNotFound
	CodeNoPermission = api.CodeNoPermission
	CodeNoRoom       = api.CodeNoRoom
	CodeUnsupported  = api.CodeUnsupported
	CodeCannotStart  = api.CodeCannotStart
	CodeRankFailed   = api.CodeRankFailed
	CodeNodeLost     = api.CodeNodeLost
	CodeTimeout      = api.CodeTimeout
	CodeStopped      = api.CodeStopped
	CodeDVMLost      = api.CodeDVMLost
	CodeFailed       = api.CodeFailed
)

// The values of Event.Type that tools most often act on. The manual lists all.
const (
	EventJobWaiting      = api.EventJobWaiting
	EventLaunchComplete  = api.EventLaunchComplete
	EventFailedToLaunch  = api.EventFailedToLaunch
	EventJobEnded        = api.EventJobEnded
	EventDVMReady        = api.EventDVMReady
	EventDVMChangeFailed = api.EventDVMChangeFailed
)
