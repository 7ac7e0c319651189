// Package sge starts daemons in a Grid Engine job, with one qrsh for each.
package sge

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/goprte/goprte/internal/launch/batchlaunch"
	"github.com/goprte/goprte/internal/searchpath"
	"github.com/goprte/goprte/internal/shell"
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
		return batchlaunch.PerNode(targets, daemon, func(node string, daemon []string) []string {
			args := slices.Concat([]string{qrsh, "-inherit", "-nostdin", "-V"}, opts.Args, []string{node})
			// qrsh joins the words and gives them to the user's shell.
			for _, word := range daemon {
				args = append(args, shell.Quote(word))
			}
			return args
		}), nil
	}
	return batchlaunch.New(d, opts, batchlaunch.Manager{Commands: commands})
}
