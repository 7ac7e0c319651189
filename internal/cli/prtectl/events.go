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
	verb := &cobra.Command{
		Use: "events", Short: "Follow what happens in the DVM", Args: cobra.NoArgs,
		Long: "Show the latest changes to the DVM and failures of jobs, and then follow all that happens.\n\n" +
			"Each event is a line of JSON, except on a terminal without --json.",
		RunE: t.unbounded(func(ctx context.Context, c *client.Client, _ []string) error {
			events, err := c.FollowEvents(ctx, client.EventOptions{Past: !onlyNew})
			if err != nil {
				return err
			}
			return follow(ctx, events, func(e *client.Event) error {
				if t.json || !t.con.StdoutIsTerminal() {
					return t.printJSON(e)
				}
				return t.print(describe(e) + "\n")
			})
		}),
	}
	verb.Flags().BoolVar(&onlyNew, "new", false, "leave out what has happened already")
	return verb
}

// describe puts an event in a line for people, with its day if that is not today.
func describe(e *client.Event) string {
	if e.Past && e.Time.Local().Format(time.DateOnly) != time.Now().Format(time.DateOnly) {
		return display.Event(e, time.DateTime)
	}
	return display.Event(e, time.TimeOnly)
}
