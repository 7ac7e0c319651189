package role

import "strconv"

// StandIn takes the place of Flag for the rank that stands for a singleton, which is a
// program that started by itself and then a launcher. It is its job's exec agent:
//
//	EXE --stand-in PID PORT PROGRAM
//
// PORT is where the singleton waits for PMI, or 0 if it dials the PMIx server itself.
const StandIn = "--stand-in"

// StoodFor returns the singleton's process id if an exec agent is a stand-in, and otherwise 0.
func StoodFor(agent []string) int {
	if !StandsIn(agent) {
		return 0
	}
	pid, _ := strconv.Atoi(agent[2]) // No process has the id 0.
	return pid
}

// Campaign takes the place of Flag for the rank that runs the tasks of a detached prun.
const Campaign = "--campaign"

// Controller takes the place of Flag for the controller of a DVM with a journal, whose standard
// input is its link to the prte that started it.
const Controller = "--controller"

// IsController reports whether a whole argument list is such a controller's.
func IsController(argv []string) bool { return len(argv) == 2 && argv[1] == Controller }

// IsCampaign reports whether a whole argument list is a campaign's.
func IsCampaign(argv []string) bool { return len(argv) > 1 && argv[1] == Campaign }

// StandsIn reports whether a whole argument list is a stand-in's.
func StandsIn(argv []string) bool { return len(argv) > 3 && argv[1] == StandIn }
