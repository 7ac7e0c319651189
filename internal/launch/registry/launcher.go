package registry

import (
	"fmt"
	"io"
	"log/slog"
	"slices"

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

// Options configure a manager's launcher.
type Options struct {
	// Allocation is what Allocation returned.
	Allocation *ras.Allocation
	// SlurmArgs is plm_slurm_args, and Args plm_NAME_args for the others.
	SlurmArgs ArgSources
	Args      map[string]string
	// OutlivesNodes says that the DVM is to go on when it loses a node.
	OutlivesNodes bool
	// Log takes each command line at level Info. Nil discards them.
	Log *slog.Logger
	// Stderr takes what the commands print. Nil is standard error.
	Stderr io.Writer
	// Concurrency is as in batchlaunch.Options.
	Concurrency int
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
	opts := batchlaunch.Options{
		Args: args, Log: o.Log, Stderr: o.Stderr, Concurrency: o.Concurrency, OutlivesNodes: o.OutlivesNodes,
	}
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
