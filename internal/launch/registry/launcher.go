package registry

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/launch/batchlaunch"
	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/plm/flux"
	"github.com/goprte/goprte/plm/lsf"
	"github.com/goprte/goprte/plm/pals"
	"github.com/goprte/goprte/plm/pbs"
	"github.com/goprte/goprte/plm/sge"
	"github.com/goprte/goprte/plm/slurm"
	"github.com/goprte/goprte/ras"
)

// Choose names the launcher to use, which may be "ssh" or "local", and says
// why. param is the parameter "plm": one launcher, several to choose among, or
// "^" and those to avoid. alloc may be nil.
func Choose(getenv func(string) string, param string, alloc *ras.Allocation) (name, why string, err error) {
	s, err := parseSelection(param, "ssh", "local", "slurm", "lsf", "pals", "pbs", "sge", "flux")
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
				obstacles = append(obstacles, err.Error())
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
	return "", "", fmt.Errorf("the parameter plm=%s leaves no launcher: %s", param, why)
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
			return "", errors.New("blaunch does not reach the nodes of a CSM allocation")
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
	case name == "ssh" || name == "local" || name == "pals":
		return nil
	case alloc == nil:
		return fmt.Errorf("the launcher %s works only inside a %[1]s job, and this is none; get an allocation, or use --launcher ssh", name)
	case alloc.Manager != name:
		return fmt.Errorf("the launcher %s cannot work in %s job %s; if this is a %[1]s job too, add --prtemca ras %[1]s", name, alloc.Manager, alloc.ID)
	}
	return nil
}

// Options configure a manager's launcher.
type Options struct {
	// Allocation is what Allocation returned.
	Allocation *ras.Allocation
	// SlurmArgs is plm_slurm_args, and Args plm_NAME_args for the others.
	SlurmArgs ArgSources
	Args      map[string]string
	// Log takes each command line at level Info. Nil discards them.
	Log *slog.Logger
	// Stderr takes what the commands print. Nil is standard error.
	Stderr io.Writer
}

// ArgSources holds a parameter's unsplit value from each of its sources.
type ArgSources struct{ CommandLine, Environment, File string }

// slurmArgs takes the arguments from the strongest source that has any beyond
// --external-launcher. Slurm itself puts that flag in the environment, so it
// must not count as the user's choice; it is kept once, whatever its source.
func (s ArgSources) slurmArgs() ([]string, error) {
	var chosen, flag []string
	for _, text := range []string{s.File, s.Environment, s.CommandLine} {
		words, err := shell.Split(text)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(words, slurm.IsExternalLauncher); i >= 0 {
			flag = []string{words[i]}
		}
		if words = slices.DeleteFunc(words, slurm.IsExternalLauncher); len(words) > 0 {
			chosen = words
		}
	}
	return append(flag, chosen...), nil
}

// New returns the named manager's launcher. It starts nothing yet.
func New(name string, d plm.Daemon, o Options) (plm.Launcher, error) {
	if err := fits(name, o.Allocation); err != nil {
		return nil, err
	}
	args, err := shell.Split(o.Args[name])
	if name == "slurm" {
		args, err = o.SlurmArgs.slurmArgs()
	}
	if err != nil {
		return nil, fmt.Errorf("the parameter plm_%s_args: %w", name, err)
	}
	opts := batchlaunch.Options{Args: args, Log: o.Log, Stderr: o.Stderr}
	switch name {
	case "slurm":
		return slurm.New(d, o.Allocation.ID, opts), nil
	case "lsf":
		return lsf.New(d, opts), nil
	case "pals":
		return pals.New(d, opts), nil
	case "pbs":
		return pbs.New(d, opts), nil
	case "sge":
		return sge.New(d, opts), nil
	case "flux":
		return flux.New(d, o.Allocation.R, opts)
	}
	return nil, fmt.Errorf("%s is not a resource manager's launcher", name)
}
