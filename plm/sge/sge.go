// Package sge starts daemons in a Grid Engine job, with one qrsh for each.
package sge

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

// Find returns the path of qrsh, under $SGE_ROOT or on $PATH.
func Find(getenv func(string) string) (string, error) {
	return searchpath.Find("qrsh", filepath.Join("/", getenv("SGE_ROOT"), "bin", getenv("ARC"))+":"+getenv("PATH"), "")
}

// New returns a launcher for the enclosing job.
func New(d plm.Daemon, opts batchlaunch.Options) plm.Launcher {
	commands := func(_ context.Context, targets []plm.Target, daemon []string) ([]batchlaunch.Command, error) {
		qrsh, err := Find(os.Getenv)
		if err != nil {
			return nil, fmt.Errorf("cannot launch through Grid Engine: %w", err)
		}
		commands := make([]batchlaunch.Command, len(targets))
		for i, t := range targets {
			// Grid Engine keeps a task's variables in a file that all may read, and kills the
			// job if a task dies by a signal. A script on standard input avoids both.
			commands[i] = batchlaunch.Command{
				Targets: targets[i : i+1],
				Args:    slices.Concat([]string{qrsh, "-inherit", "-V"}, opts.Args, []string{t.Node, "/bin/sh"}),
				Input:   batchlaunch.Script(d.Secret, append(slices.Clip(daemon), "--node", t.Node)),
			}
		}
		return commands, nil
	}
	return batchlaunch.New(d, opts, batchlaunch.Manager{Commands: commands, StoresEnvironment: true, Remedy: remedy})
}

// remedy answers the one message that Grid Engine has for any task that a node refuses.
func remedy(f batchlaunch.Failure) string {
	if !strings.Contains(f.Output, "didn't accept task") {
		return ""
	}
	return fmt.Sprintf("the job's parallel environment needs \"control_slaves TRUE\", and a slot free on that node; "+
		"an administrator sets it with \"qconf -mp %s\", or use --launcher ssh", cmp.Or(os.Getenv("PE"), "NAME"))
}
