package prtectl

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/cli/display"
)

func (t *tool) events() *cobra.Command {
	var onlyNew bool
	var dir string
	verb := &cobra.Command{
		Use: "events", Short: "Follow what happens in the DVM", Args: cobra.NoArgs,
		Long: "Show the latest changes to the DVM and failures of jobs, and then follow all that happens.\n\n" +
			"Each event is a line of JSON, except on a terminal without --json.",
		RunE: t.orFromJournal(&dir, func([]string) error { return t.eventsOfJournal(dir) },
			t.unbounded(func(ctx context.Context, c *client.Client, _ []string) error {
				events, err := c.FollowEvents(ctx, client.EventOptions{Past: !onlyNew})
				if err != nil {
					return err
				}
				return follow(ctx, events, t.printEvent)
			})),
	}
	verb.Flags().BoolVar(&onlyNew, "new", false, "leave out what has happened already")
	verb.Flags().
		StringVar(&dir, "journal", "", "print all that the journal in `DIR` has so far, whether or not its DVM runs")
	verb.MarkFlagsMutuallyExclusive("new", "journal")
	return verb
}

func (t *tool) printEvent(e *client.Event) error {
	if t.json || !t.con.StdoutIsTerminal() {
		return t.printJSON(e)
	}
	return t.print(describe(e) + "\n")
}

// describe puts an event in a line for people, with its day if that is not today.
func describe(e *client.Event) string {
	if e.Past && e.Time.Local().Format(time.DateOnly) != time.Now().Format(time.DateOnly) {
		return display.Event(e, time.DateTime)
	}
	return display.Event(e, time.TimeOnly)
}
