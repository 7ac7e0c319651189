package prtectl

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/cli/display"
	"github.com/goprte/goprte/internal/cli/prun"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/shell"
)

const jobHeadings = "ID NAME STATE SIZE EXIT NODES WAITED RAN CPU MEMORY COMMAND"

func jobRow(j client.JobInfo) []any {
	waited, ran := jobTimes(j, time.Now())
	var cpu, memory string
	if j.MaxRSS > 0 && j.State == api.JobEnded {
		cpu, memory = cpuTime(j.CPUSeconds), display.Bytes(j.MaxRSS)
	}
	nodes := shorten(hostlist.Compress(j.Nodes), 24)
	return []any{j.ID, j.Name, j.State, j.Size, j.Exit, nodes, waited, ran, cpu, memory,
		shorten(shell.Join(j.Command), 60)}
}

// jobTimes says how long a job waited and ran, or has so far.
func jobTimes(j client.JobInfo, now time.Time) (waited, ran string) {
	end := cmp.Or(j.Ended, &now)
	if j.Submitted != nil {
		waited = display.Duration(max(cmp.Or(j.Started, end).Sub(*j.Submitted), 0))
	}
	if j.Started != nil {
		ran = display.Duration(max(end.Sub(*j.Started), 0))
	}
	return waited, ran
}

func cpuTime(seconds float64) string {
	return display.Duration(time.Duration(seconds * float64(time.Second)))
}

// A jobFilter chooses jobs. Each of its parts lets all pass while it is empty.
type jobFilter struct {
	states []string
	name   string
}

// jobStates are those of api.JobState, and the two ways of having ended.
var jobStates = []string{"waiting", "launching", "running", "stopping", "ended", "succeeded", "failed"}

func (f *jobFilter) check(args []string) error {
	if len(args) == 1 && (f.states != nil || f.name != "") {
		return api.Errorf(api.CodeInvalid, "--state and --name choose from the list; leave out %s", args[0])
	}
	for _, state := range f.states {
		if !slices.Contains(jobStates, state) {
			return api.Errorf(api.CodeInvalid, "--state: %q is none of %s", state, strings.Join(jobStates, ", "))
		}
	}
	if _, err := path.Match(f.name, ""); err != nil {
		return api.Errorf(api.CodeInvalid, "--name %s: %v; put \\ before a [ that is part of the name", f.name, err)
	}
	return nil
}

func (f *jobFilter) rejects(j client.JobInfo) bool {
	inState := func(state string) bool {
		return state == string(j.State) || j.Exit != nil &&
			(state == "succeeded" && *j.Exit == 0 || state == "failed" && *j.Exit != 0)
	}
	matches, _ := path.Match(f.name, j.Name) // It has been checked.
	return len(f.states) > 0 && !slices.ContainsFunc(f.states, inState) || f.name != "" && !matches && f.name != j.Name
}

func shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}

func (t *tool) jobs() *cobra.Command {
	var filter jobFilter
	var dir string
	fromJournal := func(args []string) error { return t.jobsOfJournal(dir, args, &filter) }
	verb := &cobra.Command{
		Use: "jobs [JOB]", Short: "List the jobs, or show one job's ranks and history", Args: cobra.MaximumNArgs(1),
		Long: "List the jobs that have not ended and the latest that have, or show one job's ranks and history.\n\n" +
			"JOB is a job's id, the number after its @, or its name.",
		RunE: t.orFromJournal(&dir, fromJournal, t.bounded(func(ctx context.Context, c *client.Client, args []string) error {
			if err := filter.check(args); err != nil {
				return err
			}
			if len(args) == 1 {
				job, err := c.Job(ctx, args[0])
				if err != nil {
					return err
				}
				return t.printJob(job)
			}
			jobs, err := c.Jobs(ctx)
			if err != nil {
				return err
			}
			return list(t, slices.DeleteFunc(jobs, filter.rejects), jobHeadings, jobRow)
		})),
	}
	states := strings.Join(jobStates, ", ")
	verb.Flags().StringVar(&dir, "journal", "", "list every job of the journal in `DIR`, whether or not its DVM runs")
	verb.Flags().StringSliceVar(&filter.states, "state", nil, "only jobs in these `STATES`: "+states)
	verb.Flags().StringVar(&filter.name, "name", "", "only jobs whose name matches this `PATTERN`, as in a shell")
	return verb
}

func (t *tool) printJob(job *client.JobInfo) error {
	if t.json {
		return t.printJSON(job)
	}
	var text strings.Builder
	text.WriteString(table([]client.JobInfo{*job}, jobHeadings, jobRow))
	if job.Parent != "" {
		fmt.Fprintf(&text, "\nSpawned by %s\n", job.Parent)
	}
	if job.Reason != "" {
		fmt.Fprintf(&text, "\n%s\n", job.Reason)
	}
	if len(job.Ranks) > 0 {
		text.WriteString("\n" +
			table(job.Ranks, "RANK APP NODE PID STATE EXIT CPU MEMORY PROGRAM", func(r api.RankInfo) []any {
				return []any{r.Rank, r.App, r.Node, r.Pid, r.State, r.Exit, cpuTime(r.CPUSeconds), display.Bytes(r.RSS), r.Program}
			}))
	}
	if len(job.History) > 0 {
		text.WriteString("\n")
	}
	for _, event := range job.History {
		event.Job = ""
		event.Name = ""
		text.WriteString(describe(&event) + "\n")
	}
	return t.print(text.String())
}

func (t *tool) attach() *cobra.Command {
	var tag bool
	verb := &cobra.Command{
		Use: "attach JOB", Short: "Follow a job's output, and exit with its status", Args: cobra.ExactArgs(1),
		Long: "Follow a job's output, and exit with its status. Ending prtectl leaves the job running.",
		RunE: t.unbounded(func(ctx context.Context, c *client.Client, args []string) error {
			style := api.Style{JSONL: t.json}
			if tag {
				style.Tag = api.TagJob
			}
			return prun.Attach(ctx, t.con, c, args[0], style)
		}),
	}
	verb.Flags().BoolVar(&tag, "tag-output", false, "begin each line with its job and rank")
	return verb
}

func (t *tool) wait() *cobra.Command {
	var all bool
	verb := &cobra.Command{
		Use: "wait JOB...", Short: "Wait for jobs to end, and exit with the first failure's status",
		Long: "Wait for jobs to end, and exit with the first failure's status.\n\n" +
			"With --all, wait until none is left. Detached jobs that have failed already count too, once.",
		Args: func(verb *cobra.Command, args []string) error {
			if all {
				return cobra.ExactArgs(0)(verb, args)
			}
			return cobra.MinimumNArgs(1)(verb, args)
		},
		RunE: t.unbounded(func(ctx context.Context, c *client.Client, args []string) error {
			if all {
				result, err := c.WaitAll(ctx)
				if err == nil && result.Err != nil {
					return fmt.Errorf("job %s: %w", result.Job, result.Err)
				}
				return err
			}
			return t.each(args, func(id string) error {
				result, err := c.Wait(ctx, id)
				if err == nil && result.Err != nil {
					return result.Err
				}
				return err
			})
		}),
	}
	verb.Flags().BoolVar(&all, "all", false, "wait for every job")
	return verb
}

// each does something for every job, and fails as the first to fail does.
func (t *tool) each(ids []string, do func(id string) error) error {
	var first error
	for _, id := range ids {
		if status := t.con.Exit(do(id)); status != 0 && first == nil {
			first = command.Silent(status)
		}
	}
	return first
}

func (t *tool) kill() *cobra.Command {
	var name string
	var ranks []int
	verb := &cobra.Command{
		Use: "kill JOB...", Short: "End jobs, or send them a signal", Args: cobra.MinimumNArgs(1),
		Long: "End jobs: their ranks get SIGTERM and, after the job's grace, SIGKILL.\n" +
			"With --signal, send that signal and do no more.",
		RunE: t.bounded(func(ctx context.Context, c *client.Client, args []string) error {
			if name == "" && len(ranks) == 0 {
				return t.each(args, func(id string) error { return c.Stop(ctx, id, nil) })
			} else if name == "" {
				name = "TERM"
			}
			sig, ok := cmdline.ParseSignal(name)
			if !ok {
				return api.Errorf(api.CodeInvalid, "--signal: %q is not a signal", name)
			}
			return t.each(args, func(id string) error { return c.Signal(ctx, id, sig, ranks...) })
		}),
	}
	verb.Flags().StringVarP(&name, "signal", "s", "", "the signal's name or number")
	verb.Flags().IntSliceVar(&ranks, "rank", nil, "signal only these ranks")
	return verb
}
