// Package lsf starts daemons in an LSF job, with one blaunch for each.
package lsf

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/launch/batchlaunch"
	"github.com/goprte/goprte/internal/searchpath"
	"github.com/goprte/goprte/plm"
)

// Find returns the path of blaunch, in $LSF_BINDIR or on $PATH.
func Find(getenv func(string) string) (string, error) {
	return searchpath.Find("blaunch", strings.TrimPrefix(getenv("LSF_BINDIR")+":"+getenv("PATH"), ":"), "")
}

// New returns a launcher for the enclosing job.
func New(d plm.Daemon, opts batchlaunch.Options) plm.Launcher {
	commands := func(_ context.Context, targets []plm.Target, daemon []string) ([]batchlaunch.Command, error) {
		blaunch, err := Find(os.Getenv)
		if err != nil {
			return nil, fmt.Errorf("cannot launch through LSF: %w", err)
		}
		return batchlaunch.PerNode(targets, daemon, func(node string, daemon []string) []string {
			return slices.Concat([]string{blaunch, "-n", "-no-shell"}, opts.Args, []string{node}, daemon)
		}), nil
	}
	return batchlaunch.New(d, opts, batchlaunch.Manager{Commands: commands})
}
