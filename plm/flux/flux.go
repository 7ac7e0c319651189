// Package flux starts daemons in a Flux instance or job, with one "flux exec"
// for each. A single one for all would wait in silence for its other tasks when
// one of them cannot start.
package flux

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/goprte/goprte/internal/launch/batchlaunch"
	"github.com/goprte/goprte/internal/resource/rset"
	"github.com/goprte/goprte/internal/searchpath"
	"github.com/goprte/goprte/plm"
)

// Find returns the path of flux.
func Find(getenv func(string) string) (string, error) {
	return searchpath.Find("flux", getenv("PATH"), "")
}

// New returns a launcher for the nodes of resources, which is the R of the
// enclosing job or, outside a job, of the instance.
func New(d plm.Daemon, resources []byte, opts batchlaunch.Options) (plm.Launcher, error) {
	r, err := rset.Parse("Flux's R", resources)
	if err != nil {
		return nil, err
	}
	exec := []string{"exec", "-n"}
	job := os.Getenv("FLUX_JOB_ID")
	if job != "" {
		exec = append(exec, "--jobid="+job)
	}
	// A host with several brokers is reached through its first.
	ranks := map[string]int{}
	for i, n := range slices.Backward(r.Nodes) {
		ranks[n.Name] = n.Rank
		if job != "" {
			ranks[n.Name] = i // With --jobid, ranks count the job's nodes.
		}
	}
	commands := func(_ context.Context, targets []plm.Target, daemon []string) ([]batchlaunch.Command, error) {
		flux, err := Find(os.Getenv)
		if err != nil {
			return nil, fmt.Errorf("cannot launch through Flux: %w", err)
		}
		for _, t := range targets {
			if _, found := ranks[t.Node]; !found {
				return nil, fmt.Errorf("cannot launch through Flux: %s is not among its nodes", t.Node)
			}
		}
		return batchlaunch.PerNode(targets, daemon, func(node string, daemon []string) []string {
			return slices.Concat([]string{flux}, exec, opts.Args, []string{"-r", strconv.Itoa(ranks[node])}, daemon)
		}), nil
	}
	return batchlaunch.New(d, opts, batchlaunch.Manager{Commands: commands}), nil
}
