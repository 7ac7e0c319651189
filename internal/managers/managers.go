// Package managers is the controller's one door to the resource managers. It
// finds the allocation, chooses a launcher and builds it.
//
// Outside any manager's job it only looks at a few variables.
package managers

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/batch"
	"github.com/goprte/goprte/ras"
	"github.com/goprte/goprte/ras/flux"
	"github.com/goprte/goprte/ras/lsf"
	"github.com/goprte/goprte/ras/pbs"
	"github.com/goprte/goprte/ras/sge"
	"github.com/goprte/goprte/ras/slurm"
)

// readers are in the order in which they are tried. Flux leads, as it often
// runs inside another manager's job.
var readers = [...]struct {
	name string
	read func(getenv func(string) string) (*ras.Allocation, error)
}{{"flux", flux.Read}, {"pbs", pbs.Read}, {"sge", sge.Read}, {"lsf", lsf.Read}, {"slurm", slurm.Read}}

// Allocation returns the allocation that this process runs in, or nil. param
// is the parameter "ras": managers to look for, "^" and managers to ignore, or
// "none".
func Allocation(getenv func(string) string, param string) (*ras.Allocation, error) {
	s, err := parseSelection(param, "flux", "lsf", "pbs", "sge", "slurm", "none")
	if err != nil {
		return nil, fmt.Errorf("the parameter ras: %w", err)
	}
	for _, r := range readers {
		if s.allows(r.name) {
			if alloc, err := r.read(getenv); alloc != nil || err != nil {
				return alloc, err
			}
		}
	}
	return nil, nil
}

// Grower returns the way to get more nodes for alloc, or nil if there is none.
func Grower(alloc *ras.Allocation) ras.Grower {
	if alloc == nil || alloc.Manager != "slurm" {
		return nil
	}
	return slurm.NewGrower(alloc)
}

// NodeVariable reports whether a resource manager sets the variable for each
// node or task, so that ranks must get it from their daemon and not from the
// submitter. Those that describe the job as a whole are not among them.
func NodeVariable(name string) bool {
	if strings.HasPrefix(name, "SLURM") {
		return batch.Match(name, "SLURM_*", "SLURMD_*") && !batch.ShapesSlurmStep(name)
	}
	return batch.Match(name, "SLINGSHOT_*", "PALS_*", "ALPS_APP_*",
		"PBS_NODENUM", "PBS_TASKNUM", "PBS_VNODENUM", "PBS_MOMPORT",
		"LSF_PM_*", "LS_JOBPID", "LSB_BIND_*", "SGE_JOB_SPOOL_DIR", "SGE_BINDING", "SGE_HGR_*",
		"FLUX_URI", "FLUX_TASK_*", "FLUX_JOB_TMPDIR")
}

// GrantVariable reports whether a resource manager sets the variable to the
// devices or scratch folder that it granted on one node. Users set these too,
// so they are a node's own only where a manager started its daemon and set them.
func GrantVariable(name string) bool {
	return batch.Match(name, "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
		"GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK", "TMPDIR")
}

// A selection is a parameter that lists components to use or to leave out.
type selection struct {
	names   []string
	exclude bool
}

// parseSelection takes PRRTE's names as well as ours. Excluding a component that
// we do not have does no harm, so only names to use must be known.
func parseSelection(param string, known ...string) (selection, error) {
	list, exclude := strings.CutPrefix(strings.TrimSpace(param), "^")
	s := selection{exclude: exclude}
	for name := range strings.SplitSeq(list, ",") {
		switch name = strings.TrimSpace(name); name {
		case "":
			continue
		case "rsh":
			name = "ssh"
		case "tm", "torque":
			name = "pbs"
		case "gridengine":
			name = "sge"
		}
		if strings.HasPrefix(name, "^") {
			return s, errors.New("^ goes once, before the whole list")
		}
		if !exclude && !slices.Contains(known, name) {
			return s, fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
		}
		s.names = append(s.names, name)
	}
	return s, nil
}

func (s selection) allows(name string) bool {
	return len(s.names) == 0 || slices.Contains(s.names, name) != s.exclude
}
