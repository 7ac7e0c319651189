package registry

import (
	"errors"

	"github.com/goprte/goprte/internal/launch/batchend"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/ras"
)

// Enclosing returns the signs of each batch job that this process runs in, but for those
// of managers that param, the parameter "ras", rules out.
func Enclosing(getenv func(string) string, param string) []batchend.Signs {
	s, _ := parseSelection(param, "flux", "lsf", "pbs", "sge", "slurm", "none") // Allocation reports a bad one.
	var signs []batchend.Signs
	for _, job := range batchvars.Jobs(getenv) {
		if s.allows(job.Manager) {
			signs = append(signs, batchend.Find(getenv, job))
		}
	}
	return signs
}

// errByDesign is an obstacle to a launcher that the user can do nothing about.
var errByDesign = errors.New("blaunch does not reach the nodes of a CSM allocation")

// Lacks reports whether Choose passed over the allocation's own launcher for want of a
// command that such a job ought to have. param is the parameter "plm".
func Lacks(getenv func(string) string, param string, alloc *ras.Allocation) bool {
	// Cobalt has no command of its own.
	if alloc == nil || alloc.ID == getenv("COBALT_JOBID") {
		return false
	}
	s, _ := parseSelection(param, launchers...) // Choose reports a bad one.
	_, err := find(alloc.Manager, getenv)
	return s.allows(alloc.Manager) && err != nil && !errors.Is(err, errByDesign)
}
