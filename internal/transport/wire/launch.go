package wire

import (
	"time"

	"github.com/goprte/goprte/internal/api"
)

// A Launch tells the daemons of a job to start their ranks. All get the same
// message, whose size does not grow with a job that is laid out regularly.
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
	// CargoSizes, if set, are those of the Spec's Preload, whose Data is to come as Cargo.
	CargoSizes []int `msgpack:",omitempty"`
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
