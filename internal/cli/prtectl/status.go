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
	verb.Flags().BoolVarP(&watch, "watch", "w", false,
		"keep showing nodes, slots, reservations, the queue and recent events")
	verb.RunE = func(verb *cobra.Command, args []string) error {
		if watch {
			return t.unbounded(t.watch)(verb, args)
		}
		return t.bounded(t.printStatus)(verb, args)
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
	if s.Journal != "" {
		line("Journal", "%s, held by pid %d", s.Journal, s.PrtePid)
	}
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
	s.Pending = nonNil(s.Pending)
	s.Phases = nonNil(s.Phases)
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
