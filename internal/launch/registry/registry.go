// Package registry chooses among the resource managers and launchers, and builds the one chosen.
//
// It is the one list of the packages under ras and plm. Allocation finds the enclosing
// job, and Choose names a launcher for it. New builds a manager's launcher for the
// controller, and Login the ssh or local one with which a daemon starts its children.
// Outside any manager's job it only looks at a few variables.
package registry

import (
	"fmt"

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
