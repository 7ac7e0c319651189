package api

import (
	"encoding/json"
	"time"
)

// A Status sums up a DVM.
type Status struct {
	// Name is the DVM's own, such as "prte-head-4711". Job N is Name@N.
	Name     string    `json:"name"`
	Host     string    `json:"host"`
	Pid      int       `json:"pid"`
	Version  string    `json:"version"`
	Launcher string    `json:"launcher"`
	Started  time.Time `json:"started"`
	// Ready is false while the DVM is still being formed.
	Ready bool `json:"ready"`
	// Allocation is the resource manager's job that it runs in, if any.
	Allocation   string `json:"allocation"`
	Nodes        int    `json:"nodes"`
	NodesUp      int    `json:"nodes_up"`
	Slots        int    `json:"slots"`
	Used         int    `json:"used"`
	Running      int    `json:"running"`
	Waiting      int    `json:"waiting"`
	Ended        int    `json:"ended"`
	Reservations int    `json:"reservations"`
	// BatchJob is the batch job in which it was started, whether or not it uses
	// that job's nodes.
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
	NodeUp       NodeState = "up"
	NodeDown     NodeState = "down"     // its daemon was lost, or never came
	NodeDrained  NodeState = "drained"  // it finishes its jobs and takes no more
	NodeExcluded NodeState = "excluded" // it never runs jobs
	NodeInactive NodeState = "inactive" // it has no daemon yet
)

// A Node is one node of a DVM's pool.
type Node struct {
	Name string `json:"name"`
	// Vpid and Parent are nil without a daemon; the controller has no parent.
	Vpid   *uint32   `json:"vpid"`
	Parent *uint32   `json:"parent"`
	State  NodeState `json:"state"`
	Slots  int       `json:"slots"`
	Used   int       `json:"used"`
	// Reservation is the id of the one that holds it, or empty.
	Reservation string `json:"reservation"`
	// Features are those now active; Available adds those that it can change to.
	Features  []string `json:"features"`
	Available []string `json:"available"`
	Reason    string   `json:"reason"`
}

// A JobState is a job's place in its life cycle.
type JobState string

// The values of JobState.
const (
	JobWaiting   JobState = "waiting"
	JobLaunching JobState = "launching"
	JobRunning   JobState = "running"
	JobStopping  JobState = "stopping"
	JobEnded     JobState = "ended"
)

// A JobInfo describes a job. Ranks and History are filled in only when one job
// is asked for.
type JobInfo struct {
	ID    string   `json:"id"`
	Name  string   `json:"name"`
	State JobState `json:"state"`
	Size  int      `json:"size"`
	// Exit is nil until the job has ended.
	Exit    *int     `json:"exit"`
	Command []string `json:"command"`
	// Parent is the job that spawned it, or empty.
	Parent string `json:"parent"`
	// Reason is what it waits for, or why it failed.
	Reason  string     `json:"reason"`
	Ranks   []RankInfo `json:"ranks,omitempty"`
	History []Event    `json:"history,omitempty"`
}

// A RankState says what a rank is doing.
type RankState string

// The values of RankState.
const (
	RankStarting    RankState = "starting" // it has no process yet
	RankRunning     RankState = "running"  // it has not spoken PMI or PMIx
	RankInitialized RankState = "initialized"
	RankInFence     RankState = "in_fence"
	RankFinalized   RankState = "finalized"
	RankExited      RankState = "exited"
	RankUnknown     RankState = "unknown" // its node did not answer
)

// A RankInfo describes one rank of a job.
type RankInfo struct {
	Rank    int       `json:"rank"`
	App     int       `json:"app"`
	Node    string    `json:"node"`
	Pid     int       `json:"pid"`
	Program string    `json:"program"`
	State   RankState `json:"state"`
	// Exit is nil unless the rank is known to have ended.
	Exit *int `json:"exit"`
}

// A Reservation is a set of nodes held apart from the default pool.
type Reservation struct {
	ID     string   `json:"id"`
	Number uint32   `json:"number"`
	Label  string   `json:"label"`
	Nodes  []string `json:"nodes"`
	// Owners are the requester and the jobs spawned into it that still run.
	Owners  []string `json:"owners"`
	Jobs    []string `json:"jobs"`
	Share   bool     `json:"share"`
	Inherit Inherit  `json:"inherit"`
	// Expires is nil if it has no time limit.
	Expires *time.Time `json:"expires"`
}

// A Device is a NIC, an RDMA card, a GPU or a disk.
type Device struct {
	Node   string `json:"node"`
	UUID   string `json:"uuid"`
	OSName string `json:"osname"`
	Type   string `json:"type"`
	Up     bool   `json:"up"`
}

// A Holding is what a job was given on one node.
type Holding struct {
	Node  string
	Slots int
	// Cores counts those that its ranks may run on.
	Cores int
	// GPUs are the OS names of those assigned, and GPUNumbers their logical
	// numbers on the node.
	GPUs       []string
	GPUNumbers []int
	Properties []string
}

// A Map says where a job's ranks were placed.
type Map struct {
	Job string
	// Nodes are all those that the job could use, in the order of placement.
	Nodes []MapNode
	Ranks []MapRank
	// Topologies are encoded as package topo does it. They are sent if the job
	// asked for them.
	Topologies [][]byte
}

// A MapNode is one node of a Map.
type MapNode struct {
	Name            string
	Slots, MaxSlots int
	// Used counts the slots that other jobs held.
	Used int
	// Topology is an index into Map.Topologies, if there are any.
	Topology int
}

// A MapRank is one rank of a Map, whose index in Map.Ranks is its rank.
type MapRank struct {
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
	Resources json.RawMessage `json:"resources,omitempty"`
	// Grow is an R document of nodes that were added.
	Grow           json.RawMessage   `json:"grow,omitempty"`
	Up             *string           `json:"up,omitempty"`
	Down           string            `json:"down,omitempty"`
	Shrink         string            `json:"shrink,omitempty"`
	PropertyAdd    map[string]string `json:"property-add,omitempty"`
	PropertyRemove map[string]string `json:"property-remove,omitempty"`
}

// Variables through which a rank's children find the DVM and the job that
// they belong to.
const (
	// JobVar holds the job's id.
	JobVar = "PRTE_JOB"
	// DaemonVar holds the vpid of the rank's daemon.
	DaemonVar = "PRTE_DAEMON"
	// NodeVar holds the name of the rank's node, as the DVM knows it.
	NodeVar = "PRTE_NODE_NAME"
)
