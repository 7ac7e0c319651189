package prtectl

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/resource/hostlist"
)

func (t *tool) dvms() *cobra.Command {
	return &cobra.Command{
		Use: "dvms", Short: "List your DVMs that have a daemon on this host", Args: cobra.NoArgs,
		RunE: t.local(func(ctx context.Context, _ []string) error {
			dvms, err := client.List(ctx)
			if err != nil {
				return err
			}
			for i := range dvms {
				tidyStatus(&dvms[i])
			}
			return list(t, dvms, "NAME STATE NODES SLOTS USED RUNNING WAITING UPTIME", func(s client.Status) []any {
				if s.Pid == 0 {
					return []any{s.Name, "silent", "", "", "", "", "", ""}
				}
				return []any{s.Name, readiness(&s), s.NodesUp, s.Slots, s.Used, s.Running, s.Waiting, uptime(&s, time.Now())}
			})
		}),
	}
}

func (t *tool) status() *cobra.Command {
	var watch bool
	verb := &cobra.Command{Use: "status", Short: "Sum up the DVM", Args: cobra.NoArgs}
	verb.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing nodes, slots, reservations, the queue and recent events")
	verb.RunE = func(verb *cobra.Command, args []string) error {
		if watch {
			return t.patient(t.watch)(verb, args)
		}
		return t.prompt(t.printStatus)(verb, args)
	}
	return verb
}

func (t *tool) printStatus(ctx context.Context, c *client.Client, _ []string) error {
	s, err := c.Status(ctx)
	if err != nil {
		return err
	}
	if t.json {
		return t.printJSON(tidyStatus(s))
	}
	var text strings.Builder
	line := func(name, format string, args ...any) {
		fmt.Fprintf(&text, "%-14s%s\n", name, fmt.Sprintf(format, args...))
	}
	line("DVM", "%s, %s, up %v", s.Name, readiness(s), uptime(s, time.Now()))
	line("Controller", "pid %d on %s, goprte %s", s.Pid, s.Host, s.Version)
	line("Launcher", "%s", s.Launcher)
	if s.Allocation != "" {
		line("Allocation", "%s", s.Allocation)
	}
	line("Nodes", "%d of %d up", s.NodesUp, s.Nodes)
	if len(s.Pending) > 0 {
		line("Starting", "%s", hostlist.Compress(s.Pending))
	}
	line("Slots", "%d of %d in use", s.Used, s.Slots)
	line("Jobs", "%d running, %d waiting, %d ended", s.Running, s.Waiting, s.Ended)
	line("Reservations", "%d", s.Reservations)
	return t.print(text.String())
}

func tidyStatus(s *client.Status) *client.Status {
	s.Pending, s.Phases = nonNil(s.Pending), nonNil(s.Phases)
	return s
}

func readiness(s *client.Status) string {
	if s.Ready {
		return "ready"
	}
	return "forming"
}

func uptime(s *client.Status, now time.Time) time.Duration {
	return now.Sub(s.Started).Round(time.Second)
}

func (t *tool) nodes() *cobra.Command {
	return &cobra.Command{
		Use: "nodes", Short: "List the nodes", Args: cobra.NoArgs,
		RunE: t.prompt(func(ctx context.Context, c *client.Client, _ []string) error {
			nodes, err := c.Nodes(ctx)
			if err != nil {
				return err
			}
			for i, n := range nodes {
				nodes[i].Features, nodes[i].Available = nonNil(n.Features), nonNil(n.Available)
			}
			return list(t, nodes, "NAME VPID PARENT STATE SLOTS USED RESERVATION FEATURES AVAILABLE REASON", func(n client.Node) []any {
				return []any{n.Name, n.Vpid, n.Parent, n.State, n.Slots, n.Used, n.Reservation, n.Features, n.Available, n.Reason}
			})
		}),
	}
}

func (t *tool) events() *cobra.Command {
	return &cobra.Command{
		Use: "events", Short: "Follow what happens in the DVM", Args: cobra.NoArgs,
		Long: "Follow what happens in the DVM, until it ends.\n\n" +
			"Each event is a line of JSON, except on a terminal without --json.",
		RunE: t.patient(func(ctx context.Context, c *client.Client, _ []string) error {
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
