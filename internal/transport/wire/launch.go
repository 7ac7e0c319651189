package wire

import (
	"iter"
	"time"

	"github.com/goprte/goprte/internal/api"
)

// A Launch tells the daemons of a job to start their ranks. All get the same
// message, whose size grows with the job's nodes and not with its ranks.
type Launch struct {
	Job JobID
	// Namespace is the job's id as users and PMIx see it: DVM@Job.
	Namespace string
	// Parent is the namespace of the job that spawned it, or empty.
	Parent string
	// Spec is the job as submitted, less what only placement needs. Every
	// App's Procs is the number that was placed.
	Spec     *api.Spec
	Layout   Layout
	Policies Policies
	// Universe is the number of slots on the nodes that the job may use.
	Universe int
	// Window is how many bytes of output each daemon may have unread.
	Window int
	// AwaitProceed has each daemon answer with Bound, and start no rank before Proceed.
	AwaitProceed bool
	// Retried counts the job's earlier attempts. FirstAttempt is the namespace of the first, if any.
	Retried      int    `msgpack:",omitempty"`
	FirstAttempt string `msgpack:",omitempty"`
}

// ForTorch reports whether the ranks get PyTorch's variables.
func (l *Launch) ForTorch() bool { return l.Spec.Personality == "torch" }

// ActivityPeriod is how often a daemon says that a job with that StallTimeout is Active.
func ActivityPeriod(stallTimeout time.Duration) time.Duration {
	return max(stallTimeout/20, 10*time.Millisecond)
}

// Policies name how a job was placed, in PRRTE's words, for ranks that ask.
type Policies struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	Mapping, Ranking, Binding string
}

// AppOf returns the index of a rank's app, and that app's first rank.
func (l *Launch) AppOf(rank int) (app, first int) {
	for app < len(l.Spec.Apps)-1 && rank >= first+l.Spec.Apps[app].Procs {
		first += l.Spec.Apps[app].Procs
		app++
	}
	return app, first
}

// A Layout says where each rank of a job runs.
type Layout struct {
	Size int
	// Shares has an entry for each node with ranks, in the order of their
	// lowest ranks.
	Shares []Share
	// Bindings holds each distinct way in which a node's ranks are bound.
	Bindings [][]Binding
}

// A Share is the part of a job that runs on one node.
type Share struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	Node string
	Vpid Vpid
	// Runs hold the node's ranks in ascending order. A rank's position among
	// them is its local rank.
	Runs []Run
	// BindingSet is an index into Layout.Bindings, whose entry has a Binding for
	// each local rank, or none if none is bound or has a device.
	BindingSet int
	// FirstNodeRank plus the local rank is a number that no other rank of a
	// live job has on that node.
	FirstNodeRank  int
	Oversubscribed bool
}

// A Run is Count ranks, from First, that are Stride apart. Stride is positive.
type Run struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	First, Stride, Count int
}

// A Binding is what one rank has on its node.
type Binding struct {
	// CPUs is a cpuset.Set of OS numbers, or nil if the rank is unbound.
	CPUs []uint64
	// Devices holds the OS names of the rank's devices.
	Devices []string
	// Held is the part of CPUs whose cores its daemon is to claim, if any.
	Held []uint64 `msgpack:",omitempty"`
	// Leeway is set if nobody chose its CPUs. Its daemon may then give it others of
	// these, or none: as many cores, or with CountsThreads as many hardware threads.
	Leeway        []uint64 `msgpack:",omitempty"`
	CountsThreads bool     `msgpack:",omitempty"`
}

// Movable reports whether the binding is one that only the rank's own daemon can be sure of.
func (b Binding) Movable() bool { return b.Leeway != nil }

// Add gives the share a rank above all that it has.
func (s *Share) Add(rank int) {
	if n := len(s.Runs); n > 0 {
		last := &s.Runs[n-1]
		if last.Count == 1 {
			last.Stride = rank - last.First
		}
		if rank == last.First+last.Count*last.Stride {
			last.Count++
			return
		}
	}
	s.Runs = append(s.Runs, Run{First: rank, Stride: 1, Count: 1})
}

// Count is the number of ranks in the share.
func (s *Share) Count() (n int) {
	for _, run := range s.Runs {
		n += run.Count
	}
	return n
}

// Ranks yields each local rank with its rank.
func (s *Share) Ranks() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		local := 0
		for _, run := range s.Runs {
			for i := range run.Count {
				if !yield(local, run.First+i*run.Stride) {
					return
				}
				local++
			}
		}
	}
}

// Local returns a rank's local rank, if the share has it.
func (s *Share) Local(rank int) (int, bool) {
	before := 0
	for _, run := range s.Runs {
		if d := rank - run.First; d >= 0 && d%run.Stride == 0 && d/run.Stride < run.Count {
			return before + d/run.Stride, true
		}
		before += run.Count
	}
	return 0, false
}

// On returns the index of a daemon's share, or -1.
func (l *Layout) On(vpid Vpid) int {
	for i := range l.Shares {
		if l.Shares[i].Vpid == vpid {
			return i
		}
	}
	return -1
}

// Find returns the index of the share that has a rank, or -1, and the rank's
// local rank. It takes time in proportion to the job's nodes.
func (l *Layout) Find(rank int) (share, local int) {
	for i := range l.Shares {
		if local, ok := l.Shares[i].Local(rank); ok {
			return i, local
		}
	}
	return -1, 0
}

// Binding returns the binding of one of a share's local ranks.
func (l *Layout) Binding(share, local int) Binding {
	if bindings := l.Bindings[l.Shares[share].BindingSet]; len(bindings) > 0 {
		return bindings[local]
	}
	return Binding{}
}
