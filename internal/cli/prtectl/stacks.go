package prtectl

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/calltree"
	"github.com/goprte/goprte/internal/cli/display"
	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/internal/transport/rendezvous"
)

func (t *tool) stacks() *cobra.Command {
	var options client.StackOptions
	verb := &cobra.Command{
		Use: "stacks [JOB]", Short: "Show where each rank of a running job is", Args: cobra.MaximumNArgs(1),
		Long: "Show where each rank of a running job is, as one tree of calls in which equal paths are merged.\n\n" +
			"JOB is a job's id, the number after its @, or its name. It may be left out if only one runs, " +
			"as under a plain mpirun.",
		PreRun: func(verb *cobra.Command, args []string) {
			if t.dvm == "" {
				t.dvm = dvmRunning(verb.Context(), args)
			}
		},
		RunE: t.bounded(func(ctx context.Context, c *client.Client, args []string) error {
			stacks, err := c.Stacks(ctx, strings.Join(args, ""), options)
			if e, refused := errors.AsType[*api.Error](err); refused && e.Code == api.CodeInvalid && len(args) == 0 {
				return cmp.Or(explainChoice(ctx, c), err)
			} else if err != nil {
				return err
			}
			if t.json {
				return t.printJSON(struct {
					Stacks []client.Stack `json:"stacks"`
				}{stacks})
			}
			return t.print(strings.Join(calltree.Draw(stacks), "\n") + "\n")
		}),
	}
	verb.Flags().BoolVar(&options.AllFrames, "all-frames", false,
		"also show the frames before main, within MPI and Python's interpreter, and each turn of a recursion")
	verb.Flags().BoolVar(&options.AllThreads, "all-threads", false, "show every thread, not only the main one")
	return verb
}

// dvmRunning returns the DVM that a job's id names, or else the only one that runs any job.
// That finds an mpirun which an idle DVM would hide. It is empty if there is none such.
func dvmRunning(ctx context.Context, job []string) string {
	if found, _, _ := rendezvous.List(); len(found) < 2 { // Dialling meets the same error.
		return ""
	}
	dvms, _ := client.List(ctx)
	for _, dvm := range dvms {
		if len(job) == 1 && strings.HasPrefix(job[0], dvm.Name+"@") {
			return dvm.Name
		}
	}
	if dvms = slices.DeleteFunc(dvms, func(s client.Status) bool { return s.Running == 0 }); len(dvms) == 1 {
		return dvms[0].Name
	}
	return ""
}

// explainChoice says why a job must be named, unless by now none need be.
func explainChoice(ctx context.Context, c *client.Client) error {
	jobs, err := c.Jobs(ctx)
	jobs = slices.DeleteFunc(jobs, func(j client.JobInfo) bool {
		return j.State == api.JobWaiting || j.State == api.JobEnded
	})
	switch {
	case err != nil:
		return err
	case len(jobs) == 0:
		return api.Errorf(api.CodeNotFound, `no job is running in this DVM; "prtectl dvms" lists any others`)
	case len(jobs) == 1:
		return nil
	}
	const mostListed = 10
	var choices strings.Builder
	for _, j := range jobs[:min(len(jobs), mostListed)] {
		choices.WriteString("\n  " + j.ID + "  " + display.OneLine(shorten(shell.Join(j.Command), 60)))
	}
	return api.Errorf(api.CodeInvalid, "%d jobs are running; name one, such as:%s", len(jobs), choices.String())
}
