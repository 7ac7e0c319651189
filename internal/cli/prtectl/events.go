package prtectl

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/goprte/goprte/client"
)

func (t *tool) events() *cobra.Command {
	return &cobra.Command{
		Use: "events", Short: "Follow what happens in the DVM", Args: cobra.NoArgs,
		Long: "Follow what happens in the DVM, until it ends.\n\n" +
			"Each event is a line of JSON, except on a terminal without --json.",
		RunE: t.unbounded(func(ctx context.Context, c *client.Client, _ []string) error {
			events, err := c.Events(ctx)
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
}

// describe puts an event in a line for people.
func describe(e *client.Event) string {
	var exit string
	if e.Exit != nil {
		exit = fmt.Sprintf("exit %d", *e.Exit)
	}
	detail := oneLine(strings.Join([]string{e.Job, e.Node, e.Device, e.Reservation, exit, e.Message}, " "))
	return strings.TrimSpace(fmt.Sprintf("%s  %-19s %s", e.Time.Local().Format(time.TimeOnly), e.Type, detail))
}
