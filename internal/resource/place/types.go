// Package place decides which node, CPUs and devices each rank of a job gets.
// It follows PRRTE's rules or ORTE's, which docs/placement.md sets out. It does no I/O,
// and changes none of its inputs.
//
// A job is placed in three steps. Mapping (map.go) gives each node a number of ranks,
// binding (bind.go) gives those ranks objects and CPUs there, and ranking (rank.go)
// numbers them.
package place

import (
	"errors"
	"fmt"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/topo"
)

// MaxRanks is the size of the largest job.
const MaxRanks = 1 << 22

// A Request is a job to place.
type Request struct {
	Apps []App
	// Default supplies whatever neither an app nor the first app says.
	Default Policy
	// Exclusive is for a job that can wait. Where it would have to share the
	// cores that it asks for with PE=n, or its GPUs, it is refused as busy.
	Exclusive bool
	// Terse is for a caller that will not show a refusal. To say what is lacking, and whether
	// ErrBusy applies, takes a look at every node.
	Terse bool
	// Deal, if set, takes the place of every policy.
	Deal *Deal
}

// An App is one program of a job.
type App struct {
	// Procs is the number of ranks; 0 leaves that to the slots or the mapping.
	Procs int
	// Hosts selects and orders nodes, and caps the slots used on each. Without
	// any, the app may use all. They are also the lines of "--map-by seq".
	Hosts []hostfile.Entry
	// Policy is as given for this app. The first app's rules the others where they are silent.
	Policy Policy
	// PerNode deals blocks of this many ranks to the nodes in turn, whatever
	// their slots, as Hydra's -ppn does.
	PerNode int
}

// A Node is one that a job may use. Relative host names count in the order given to Place.
type Node struct {
	Name    string
	Aliases []string
	// Local marks the launching node, which also answers to "localhost".
	Local bool
	// Slots is 0 for one slot a CPU. MaxSlots is 0 for no limit.
	Slots, MaxSlots int
	// Used counts the ranks of other jobs.
	Used int
	// Soft says that nobody chose Slots, so a job may exceed them with only a note.
	Soft bool
	// Topo is nil if nothing is known; ranks there cannot be bound.
	Topo    *topo.Topology
	Devices []topo.Device
	// Withheld says why some of its GPUs are not among Devices, if that is so.
	Withheld string
	// Load is what other jobs hold there. It may be nil.
	Load *Load
}

// A Map is a placed job.
type Map struct {
	// Ranks is indexed by rank.
	Ranks []Rank
	// Oversubscribed lists, in ascending order, the nodes that now have more ranks than slots.
	Oversubscribed []int
	// Notes are lines for the user.
	Notes []string
}

// A Rank is where one process runs. Its slices are shared and must not be changed.
type Rank struct {
	// App and Node are indexes into what Place was given.
	App, Node int
	// CPUs is its binding, or nil.
	CPUs cpuset.Set
	// Held is the part of CPUs that it is counted against: a rank bound to a
	// whole package still fills only one core.
	Held    cpuset.Set
	Devices []topo.Device
}

// Every error of this package is one of these kinds, by errors.Is.
var (
	// ErrInvalid is a request that is malformed or contradicts itself.
	ErrInvalid = errors.New("invalid placement")
	// ErrNoRoom is a request that these nodes could not meet even if they were idle.
	ErrNoRoom = errors.New("the job does not fit the nodes")
	// ErrBusy is a request that can be met once other jobs have ended.
	ErrBusy = errors.New("other jobs hold the resources")
)

type refusal struct {
	kind error
	text string
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.kind }

func invalid(format string, args ...any) error {
	return &refusal{ErrInvalid, fmt.Sprintf(format, args...)}
}

func noRoom(format string, args ...any) error {
	return &refusal{ErrNoRoom, fmt.Sprintf(format, args...)}
}
