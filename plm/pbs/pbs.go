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
	installed := filepath.Join(cmp.Or(setting(getenv, "PBS_EXEC"), "/opt/pbs"), "bin")
	path, err := searchpath.Find("pbs_tmrsh", getenv("PATH")+":"+installed, "")
	if err != nil && strings.HasPrefix(strings.ToUpper(getenv("PBS_VERSION")), "TORQUE") {
		return searchpath.Find("pbsdsh", getenv("PATH"), "")
	}
	return path, err
}

// setting returns one of PBS's settings, from the environment or else from pbs.conf.
func setting(getenv func(string) string, name string) (configured string) {
	conf, _ := os.ReadFile(cmp.Or(getenv("PBS_CONF_FILE"), "/etc/pbs.conf")) // Torque has none.
	for line := range strings.Lines(string(conf)) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), name+"="); found {
			configured = value
		}
	}
	return cmp.Or(getenv(name), configured)
}

// ownNodeFile returns the node file that PBS wrote. pbs_tmrsh takes a host's line in
// PBS_NODEFILE for its place in the job, so with a file of the user's making it would
// start a daemon on another host than the one named.
func ownNodeFile(getenv func(string) string) (string, error) {
	job := getenv("PBS_JOBID")
	home := cmp.Or(setting(getenv, "PBS_MOM_HOME"), setting(getenv, "PBS_HOME"), "/var/spool/pbs")
	own := filepath.Join(home, "aux", job)
	if _, err := os.Stat(own); err == nil {
		return own, nil
	}
	named := getenv("PBS_NODEFILE")
	if filepath.Base(named) != job {
		return "", fmt.Errorf("pbs_tmrsh needs the job's own node file, which is neither PBS_NODEFILE (%s) nor %s; "+
			"leave that variable as PBS set it, and choose nodes with --hostfile", named, own)
	}
	return named, nil
}

// statusCannotRun is that of a task whose program PBS could not execute.
const statusCannotRun = 254

// New returns a launcher for the enclosing job.
func New(d plm.Daemon, opts batchlaunch.Options) plm.Launcher {
	commands := func(_ context.Context, targets []plm.Target, daemon []string) ([]batchlaunch.Command, error) {
		program, err := Find(os.Getenv)
		if err != nil {
			return nil, fmt.Errorf("cannot launch through PBS: %w", err)
		}
		args := append([]string{program}, opts.Args...)
		var env []string
		if filepath.Base(program) == "pbsdsh" {
			args = append(args, "-h")
		} else {
			nodeFile, err := ownNodeFile(os.Getenv)
			if err != nil {
				return nil, err
			}
			env = []string{"PBS_NODEFILE=" + nodeFile}
		}
		commands := batchlaunch.PerNode(targets, daemon, func(node string, daemon []string) []string {
			return slices.Concat(args, []string{node}, daemon)
		})
		for i := range commands {
			commands[i].Env = env
		}
		return commands, nil
	}
	return batchlaunch.New(d, opts, batchlaunch.Manager{
		Commands: commands, NoEnvironment: true, StatusCannotRun: statusCannotRun, Remedy: remedy,
	})
}

// remedy is for a failure of the daemon's own, of which the command knows only the status.
func remedy(f batchlaunch.Failure) string {
	if f.Output != "" {
		return ""
	}
	return "what the daemon printed is in the job's error file; it needs the home folder to be shared by the nodes"
}
