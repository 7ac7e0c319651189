// Package registry lists every resource manager and launcher. It
// finds the allocation, chooses a launcher and builds it.
//
// Outside any manager's job it only looks at a few variables.
package registry

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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
