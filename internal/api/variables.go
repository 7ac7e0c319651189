package api

// Variables through which a rank's children find the DVM and the job that
// they belong to.
const (
	// JobVar holds the job's id.
	JobVar = "PRTE_JOB"
	// DaemonVar holds the vpid of the rank's daemon.
	DaemonVar = "PRTE_DAEMON"
	// NodeVar holds the name of the rank's node, as the DVM knows it.
	NodeVar = "PRTE_NODE_NAME"
	// AttemptVar counts the job's attempts, from 1.
	AttemptVar = "PRTE_ATTEMPT"
)

// The variables through which "prtectl reserve" tells its command where to run
// jobs. Options overrule them, and ranks do not inherit them.
const (
	DVMVar         = "PRTE_DVM"
	ReservationVar = "PRTE_RESERVATION"
)
