// Package pbs starts daemons in a PBS or Torque job, with one pbs_tmrsh or
// pbsdsh for each. Neither passes on the environment, so the daemons read their
// secret from a file in the home folder, which the nodes must share.
package pbs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/launch/batchlaunch"
	"github.com/goprte/goprte/internal/searchpath"
	"github.com/goprte/goprte/plm"
)

// Find returns the path of pbs_tmrsh or, under Torque, of pbsdsh. The pbsdsh of
// PBS is another program, which takes no host names.
func Find(getenv func(string) string) (string, error) {
	path, err := searchpath.Find("pbs_tmrsh", getenv("PATH")+":/opt/pbs/bin", "")
	if err != nil && strings.HasPrefix(strings.ToUpper(getenv("PBS_VERSION")), "TORQUE") {
		return searchpath.Find("pbsdsh", getenv("PATH"), "")
	}
	return path, err
}

// New returns a launcher for the enclosing job.
func New(d plm.Daemon, opts batchlaunch.Options) plm.Launcher {
	commands := func(_ context.Context, targets []plm.Target, daemon []string) ([]batchlaunch.Command, error) {
		program, err := Find(os.Getenv)
		if err != nil {
			return nil, fmt.Errorf("cannot launch through PBS: %w", err)
		}
		args := append([]string{program}, opts.Args...)
		if filepath.Base(program) == "pbsdsh" {
			args = append(args, "-h")
		}
		return batchlaunch.PerNode(targets, daemon, func(node string, daemon []string) []string {
			return slices.Concat(args, []string{node}, daemon)
		}), nil
	}
	return batchlaunch.New(d, opts, batchlaunch.Manager{Commands: commands, NoEnvironment: true})
}
