package registry

import (
	"fmt"
	"strings"

	"github.com/goprte/goprte/plm/flux"
	"github.com/goprte/goprte/plm/lsf"
	"github.com/goprte/goprte/plm/pals"
	"github.com/goprte/goprte/plm/pbs"
	"github.com/goprte/goprte/plm/sge"
	"github.com/goprte/goprte/plm/slurm"
	"github.com/goprte/goprte/ras"
)

var launchers = []string{"ssh", "local", "slurm", "lsf", "pals", "pbs", "sge", "flux", Isolated}

// Choose names the launcher to use, which may be "ssh", "local" or Isolated, and
// says why. param is the parameter "plm": one launcher, several to choose among, or
// "^" and those to avoid. alloc may be nil.
func Choose(getenv func(string) string, param string, alloc *ras.Allocation) (name, why string, err error) {
	s, err := parseSelection(param, launchers...)
	if err != nil {
		return "", "", fmt.Errorf("unknown launcher: %w", err)
	}
	if len(s.names) == 1 && !s.exclude {
		return s.names[0], "it was asked for", fits(s.names[0], alloc)
	}

	why = "no resource manager gave an allocation"
	if alloc != nil {
		var obstacles []string
		for _, name := range launchersFor(alloc.Manager) {
			program, err := find(name, getenv)
			switch {
			case !s.allows(name):
				obstacles = append(obstacles, "the launcher "+name+" is excluded")
			case err != nil:
				obstacles = append(obstacles, "for the launcher "+name+", "+err.Error())
			default:
				return name, fmt.Sprintf("this is %s job %s, which has %s", alloc.Manager, alloc.ID, program), nil
			}
		}
		why = fmt.Sprintf("this is %s job %s, but %s", alloc.Manager, alloc.ID, strings.Join(obstacles, ", and "))
	}
	switch {
	case s.allows("ssh"):
		return "ssh", why, nil
	case s.allows("local") && !s.exclude:
		return "local", why, nil
	}
	return Isolated, fmt.Sprintf("the parameter plm=%s leaves no other: %s", param, why), nil
}

func launchersFor(manager string) []string {
	if manager == "pbs" {
		return []string{"pals", "pbs"}
	}
	return []string{manager}
}

func find(name string, getenv func(string) string) (string, error) {
	switch name {
	case "slurm":
		return slurm.Find(getenv)
	case "lsf":
		if getenv("CSM_ALLOCATION_ID") != "" {
			return "", errByDesign
		}
		return lsf.Find(getenv)
	case "pals":
		return pals.Find(getenv)
	case "pbs":
		return pbs.Find(getenv)
	case "sge":
		return sge.Find(getenv)
	}
	return flux.Find(getenv)
}

// fits reports whether a launcher can work in alloc.
func fits(name string, alloc *ras.Allocation) error {
	switch {
	case name == "ssh" || name == "local" || name == "pals" || name == Isolated:
		return nil
	case alloc == nil:
		return fmt.Errorf("the launcher %s works only inside a %[1]s job, and this is none; "+
			"get an allocation, or use --launcher ssh", name)
	case alloc.Manager != name:
		return fmt.Errorf("the launcher %s cannot work in %s job %s; "+
			"if this is a %[1]s job too, add --prtemca ras %[1]s", name, alloc.Manager, alloc.ID)
	}
	return nil
}
