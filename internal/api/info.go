package api

import (
	"encoding/json"
	"time"
)

// A Status sums up a DVM.
type Status struct {
	// Name is the DVM's own, such as "prte-head-4711". Job N is Name@N.
	Name string `json:"name"`
	// Host, Pid and Version are the controller's.
	Host    string `json:"host"`
	Pid     int    `json:"pid"`
	Version string `json:"version"`
	// Journal is the folder of a DVM that has one. Its controller is then a process apart, which
	// PrtePid starts again if it dies.
	Journal string `json:"journal,omitempty" msgpack:",omitempty"`
	PrtePid int    `json:"prte_pid,omitempty" msgpack:",omitempty"`
	// Launcher says how daemons are started, such as "ssh" or "slurm".
	Launcher string `json:"launcher"`
	// Started is when the controller started.
	Started time.Time `json:"started"`
	// Ready is false while the DVM is still being formed.
	Ready bool `json:"ready"`
	// Allocation is the resource manager's job that it runs in, or empty.
	Allocation string `json:"allocation"`
	// Nodes counts the nodes of the pool, and NodesUp those of them that take jobs.
	Nodes   int `json:"nodes"`
	NodesUp int `json:"nodes_up"`
	// Slots counts the slots of those nodes, and Used the slots that jobs hold.
	Slots int `json:"slots"`
	Used  int `json:"used"`
	// Running, Waiting and Ended count jobs.
	Running int `json:"running"`
	Waiting int `json:"waiting"`
	Ended   int `json:"ended"`
	// Reservations counts those that have not ended.
	Reservations int `json:"reservations"`
	// BatchJob is the batch job in which it was started, whether or not it uses
	// that job's nodes. It is empty if there was none.
	BatchJob string `json:"-"`
	// Pending names the nodes whose daemons are being started.
	Pending []string `json:"pending"`
	// Phases say how long it took to form.
	Phases []Phase `json:"phases"`
}

// A NodeState says whether a node takes jobs.
type NodeState string

// The values of NodeState.
const (
	NodeUp       NodeState = "up"       // it takes jobs
	NodeDown     NodeState = "down"     // its daemon was lost, or never came
	NodeDrained  NodeState = "drained"  // it finishes its jobs and takes no more
	NodeExcluded NodeState = "excluded" // it never runs jobs
	NodeInactive NodeState = "inactive" // it has no daemon yet
)

// A Node is one node of a DVM's pool.
type Node struct {
	// Name is as the user or the resource manager wrote it.
	Name string `json:"name"`
	// Vpid is its daemon's number, and Parent that of the daemon above it in the
	// tree. Both are nil without a daemon; the controller has no parent.
	Vpid   *uint32   `json:"vpid"`
	Parent *uint32   `json:"parent"`
	State  NodeState `json:"state"`
	// Slots is how many ranks it takes, and Used how many slots jobs hold.
	Slots int `json:"slots"`
	Used  int `json:"used"`
	// Reservation is the id of the one that holds it, or empty.
	Reservation string `json:"reservation"`
	// Features are those now active; Available adds those that it can change to.
	Features  []string `json:"features"`
	Available []string `json:"available"`
	// Reason says why it is not up. It may be empty.
	Reason string `json:"reason"`
}

// A JobState is a job's place in its life cycle.
type JobState string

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
type JobInfo struct {
	// ID is the DVM's name, "@" and the job's number.
	ID string `json:"id"`
	// Name is that of its Spec, and may be empty.
	Name  string   `json:"name"`
	State JobState `json:"state"`
	// Size counts its ranks. Until it is placed, an App without Procs adds none.
	Size int `json:"size"`
	// Exit is nil until the job has ended.
	Exit *int `json:"exit"`
	// Command is that of its first App.
	Command []string `json:"command"`
	// Parent is the job that spawned it, or empty.
	Parent string `json:"parent"`
	// Reason is what it waits for, or why it failed, or empty.
	Reason string `json:"reason"`
	// Nodes names those on which its ranks were placed.
	Nodes []string `json:"nodes"`
	// Submitted, Started and Ended are by the controller's clock, and nil until they come.
	Submitted *time.Time `json:"submitted"`
	Started   *time.Time `json:"started"`
	Ended     *time.Time `json:"ended"`
	// CPUSeconds is that of all its ranks, and MaxRSS the peak of the largest in bytes. They
	// count a node once the job has ended there.
	CPUSeconds float64 `json:"cpu_seconds"`
	MaxRSS     int64   `json:"max_rss"`
	// Debugger is set while it lasts, if its first App is a debugger's daemons.
	Debugger bool `json:"debugger,omitempty" msgpack:",omitempty"`
	// Ranks is empty unless the job runs.
	Ranks []RankInfo `json:"ranks,omitempty"`
	// History holds its events, oldest first.
	History []Event `json:"history,omitempty"`
}

// A RankState says what a rank is doing.
type RankState string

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
type RankInfo struct {
	Rank int `json:"rank"`
	// App is an index into Spec.Apps.
	App  int    `json:"app"`
	Node string `json:"node"`
	// Pid is 0 while it has no process.
	Pid     int       `json:"pid"`
	Program string    `json:"program"`
	State   RankState `json:"state"`
	// Exit is nil unless the rank is known to have ended.
	Exit *int `json:"exit"`
	// CPUSeconds is its time so far, and RSS its resident memory now in bytes, both with
	// its descendants'.
	CPUSeconds float64 `json:"cpu_seconds"`
	RSS        int64   `json:"rss"`
}

// A Reservation is a set of nodes held apart from the default pool.
type Reservation struct {
	// A Target may name it by ID, Number or Label. Label is empty unless its Claim gave one.
	ID     string `json:"id"`
	Number uint32 `json:"number"`
	Label  string `json:"label"`
	// Nodes names those that it holds.
	Nodes []string `json:"nodes"`
	// Owners are the requester and the jobs spawned into it that still run.
	Owners []string `json:"owners"`
	// Jobs holds the ids of the jobs that run in it.
	Jobs []string `json:"jobs"`
	// Share and Inherit are as in its Claim.
	Share   bool    `json:"share"`
	Inherit Inherit `json:"inherit"`
	// Expires is nil if it has no time limit.
	Expires *time.Time `json:"expires"`
}

// A Device is a NIC, an RDMA card, a GPU or a disk.
type Device struct {
	Node string `json:"node"`
	UUID string `json:"uuid"`
	// OSName is what its node calls it, such as "eth0".
	OSName string `json:"osname"`
	Type   string `json:"type"`
	// Up is false if its link is down.
	Up bool `json:"up"`
}

// A Holding is what a job was given on one node.
type Holding struct {
	Node string
	// Slots counts those that the job holds there.
	Slots int
	// Cores counts those that its ranks may run on.
	Cores int
	// GPUs are the OS names of those assigned, and GPUNumbers their logical
	// numbers on the node.
	GPUs       []string
	GPUNumbers []int
	// Properties are the node's, as in R.
	Properties []string
}

// A Map says where a job's ranks were placed.
type Map struct {
	// Job is the job's id.
	Job string
	// Nodes are all those that the job could use, in the order of placement.
	Nodes []MapNode
	// Ranks is indexed by rank.
	Ranks []MapRank
	// Topologies are in an encoding of goprte's own, and nil without
	// Spec.WantTopologies. Client.Topology gives a node's as hwloc XML.
	Topologies [][]byte
	// Mapping, Ranking and Binding name the policies of the first app, and CPUType what it
	// counts as a CPU, in PRRTE's words. They are empty in the Map of an older DVM.
	Mapping, Ranking, Binding, CPUType string
}

// A MapNode is one node of a Map.
type MapNode struct {
	Name string
	// Slots is how many ranks it takes. MaxSlots bounds oversubscription, unless it is 0.
	Slots, MaxSlots int
	// Used counts the slots that other jobs held.
	Used int
	// Topology is an index into Map.Topologies, if there are any.
	Topology int
}

// A MapRank is one rank of a Map, whose index in Map.Ranks is its rank.
type MapRank struct {
	// App is an index into Spec.Apps.
	App int
	// Node is an index into Map.Nodes.
	Node int
	// CPUs has bit N%64 of word N/64 set for OS CPU N. It is nil when unbound.
	CPUs []uint64
	// Devices holds the OS names of those assigned.
	Devices []string
}

// A ResourceUpdate is one message of the stream that a scheduler acquires, as
// in Flux's RFC 28. The first has Resources and Up; later ones have changes.
// Up, Down, Shrink and the properties' values are idsets of ranks in R.
type ResourceUpdate struct {
	// Resources is the whole inventory as an R document, and nil after the first.
	Resources json.RawMessage `json:"resources,omitempty"`
	// Grow is an R document of nodes that were added, or nil.
	Grow json.RawMessage `json:"grow,omitempty"`
	// Up holds the ranks that now take jobs. It is nil if there is no news of any.
	Up *string `json:"up,omitempty"`
	// Down holds those that take no more, and Shrink those that have left.
	Down   string `json:"down,omitempty"`
	Shrink string `json:"shrink,omitempty"`
	// PropertyAdd and PropertyRemove map a property to the ranks that gain or lose it.
	PropertyAdd    map[string]string `json:"property-add,omitempty"`
	PropertyRemove map[string]string `json:"property-remove,omitempty"`
}
