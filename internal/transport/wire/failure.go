package wire

import (
	"syscall"

	"github.com/goprte/goprte/internal/api"
)

// A Failure is the way in which a rank failed. Its methods are the one rule, for the
// controller and for daemons, of what a failure leads to.
type Failure uint8

// The values of Failure.
const (
	// Fatal is the runtime's own: the rank could not start, or its output could not
	// be written.
	Fatal Failure = iota
	Exited
	Signalled
	// Aborted is a call of MPI_Abort or its like.
	Aborted
	// Unfinalized is an exit with status 0 that owed MPI_Finalize or its like.
	Unfinalized
	// NodeLost is the loss of the rank's daemon.
	NodeLost
	// Outlived is an exit that api.Spec's OutliveExits applies to.
	Outlived
)

// Ends reports whether the failure ends a job of that Spec.
func (f Failure) Ends(spec *api.Spec) bool {
	switch f {
	case Fatal, Aborted:
		return true
	case Outlived:
		return false
	case Exited:
		return !spec.Recover && !spec.IgnoreExitStatus
	}
	return !spec.Recover
}

// A Blame is how likely a failure is to be the cause of others, and not their effect.
// When a rank dies its peers see their connections close and fail too, and may be
// heard first. A heavier Blame then replaces the one that was reported.
type Blame uint8

// The values of Blame, from the lightest.
const (
	// NoBlame neither replaces another nor is replaced.
	NoBlame Blame = iota
	// BlameAbort is how an MPI library answers the death of a peer.
	BlameAbort
	// BlameExit covers SIGABRT and SIGPIPE, with which other libraries answer it.
	BlameExit
	BlameCrash
	// BlameKill comes from outside the job, as for lack of memory.
	BlameKill
)

// Blame weighs a failure with that status. In a job that outlives some failures,
// the one that ends it stands.
func (f Failure) Blame(spec *api.Spec, status int) Blame {
	sig := syscall.Signal(status - api.StatusSignalBase)
	switch {
	case f == Fatal || spec.Recover || spec.IgnoreExitStatus:
		return NoBlame
	case f == Aborted:
		return BlameAbort
	case f != Signalled || sig == syscall.SIGABRT || sig == syscall.SIGPIPE:
		return BlameExit
	case sig == syscall.SIGKILL:
		return BlameKill
	}
	return BlameCrash
}

// Replaces reports whether b is the likelier cause of the two.
func (b Blame) Replaces(reported Blame) bool { return reported != NoBlame && b > reported }
