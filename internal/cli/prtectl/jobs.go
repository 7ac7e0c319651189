package prtectl

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/cli/prun"
	"github.com/goprte/goprte/internal/shell"
)

const jobHeadings = "ID NAME STATE SIZE EXIT COMMAND"

func jobRow(j client.JobInfo) []any {
	return []any{j.ID, j.Name, j.State, j.Size, j.Exit, shorten(shell.Join(j.Command), 60)}
}

func shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}

func (t *tool) jobs() *cobra.Command {
	return &cobra.Command{
		Use: "jobs [JOB]", Short: "List the jobs, or show one job's ranks and history", Args: cobra.MaximumNArgs(1),
		Long: "List the jobs that have not ended and the latest that have, or show one job's ranks and history.\n\n" +
			"JOB is a job's id, or the number after its @.",
		RunE: t.bounded(func(ctx context.Context, c *client.Client, args []string) error {
			if len(args) == 1 {
				return t.printJob(ctx, c, args[0])
			}
			jobs, err := c.Jobs(ctx)
			if err != nil {
				return err
			}
			return list(t, jobs, jobHeadings, jobRow)
		}),
	}
}

func (t *tool) printJob(ctx context.Context, c *client.Client, id string) error {
	job, err := c.Job(ctx, id)
	if err != nil {
		return err
	}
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
		text.WriteString("\n" + table(job.Ranks, "RANK APP NODE PID STATE EXIT PROGRAM", func(r api.RankInfo) []any {
			return []any{r.Rank, r.App, r.Node, r.Pid, r.State, r.Exit, r.Program}
		}))
	}
	if len(job.History) > 0 {
		text.WriteString("\n")
	}
	for _, event := range job.History {
		event.Job = ""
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
	return &cobra.Command{
		Use: "wait JOB...", Short: "Wait for jobs to end, and exit with the first failure's status",
		Args: cobra.MinimumNArgs(1),
		RunE: t.unbounded(func(ctx context.Context, c *client.Client, args []string) error {
			return t.each(args, func(id string) error {
				result, err := c.Wait(ctx, id)
				if err == nil && result.Err != nil {
					return result.Err
				}
				return err
			})
		}),
	}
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
