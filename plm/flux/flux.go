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
	"strings"

	"github.com/goprte/goprte/internal/launch/batchlaunch"
	"github.com/goprte/goprte/internal/resource/batchvars"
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
	gpus := gpuGrants{}
	for i, n := range slices.Backward(r.Nodes) {
		gpus[n.Name] = gpus[n.Name].Union(n.GPUs)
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
		commands := batchlaunch.PerNode(targets, daemon, func(node string, daemon []string) []string {
			return slices.Concat([]string{flux}, exec, opts.Args, []string{"-r", strconv.Itoa(ranks[node])}, daemon)
		})
		if ours, set := os.LookupEnv(visibleVar); set {
			for i, t := range targets {
				commands[i].Env = []string{visibleVar + "=" + gpus.visible(t.Node, ours)}
			}
		}
		return commands, nil
	}
	return batchlaunch.New(d, opts, batchlaunch.Manager{Commands: commands, Drop: describesOurTask, Remedy: remedy}), nil
}

// describesOurTask reports whether a variable would be false on another node, to which
// "flux exec" passes it as it is.
func describesOurTask(name string) bool {
	return batchvars.Match(name, "FLUX_TASK_*", "FLUX_JOB_TMPDIR")
}

// remedy answers Flux's message for a node on which the job has no shell to run commands.
func remedy(f batchlaunch.Failure) string {
	if !strings.Contains(f.Output, "No service matching") {
		return ""
	}
	return "the job has left that node, since its tasks there have ended; " +
		"keep them waiting, or start from \"flux batch\" or \"flux alloc\""
}
