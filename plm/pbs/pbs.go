// Package pbs starts daemons in a PBS or Torque job, with one pbs_tmrsh or
// pbsdsh for each. Neither passes on the environment, so the daemons read their
// secret from a file in the home folder, which the nodes must share.
package pbs

import (
	"cmp"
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

// Find returns the path of pbs_tmrsh, on $PATH or under PBS_EXEC, or of Torque's pbsdsh.
// The pbsdsh of PBS is another program, which takes no host names.
func Find(getenv func(string) string) (string, error) {
	installed := filepath.Join(cmp.Or(getenv("PBS_EXEC"), configuredExec(getenv), "/opt/pbs"), "bin")
	path, err := searchpath.Find("pbs_tmrsh", getenv("PATH")+":"+installed, "")
	if err != nil && strings.HasPrefix(strings.ToUpper(getenv("PBS_VERSION")), "TORQUE") {
		return searchpath.Find("pbsdsh", getenv("PATH"), "")
	}
	return path, err
}

// configuredExec returns the folder in which pbs.conf says that PBS is installed, or nothing.
func configuredExec(getenv func(string) string) (folder string) {
	conf, _ := os.ReadFile(cmp.Or(getenv("PBS_CONF_FILE"), "/etc/pbs.conf")) // Torque has none.
	for line := range strings.Lines(string(conf)) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), "PBS_EXEC="); found {
			folder = value
		}
	}
	return folder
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
