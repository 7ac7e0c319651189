package prtectl

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/textfile"
)

// hostFlags are the options by which verbs name nodes.
type hostFlags struct{ lists, files []string }

func (h *hostFlags) addTo(verb *cobra.Command) {
	verb.Flags().StringArrayVarP(&h.lists, "host", "H", nil, "nodes, as `NAME[:SLOTS]` with commas between")
	verb.Flags().StringArrayVar(&h.files, "hostfile", nil, "a `FILE` of nodes")
}

// read returns the nodes that the options and the lists name.
func (h *hostFlags) read(lists ...string) (client.Hosts, error) {
	hosts := client.Hosts{Lists: append(lists, h.lists...)}
	for _, name := range h.files {
		data, err := textfile.Read(name)
		if err != nil {
			return hosts, command.Usage(fmt.Errorf("--hostfile: %w", err))
		}
		hosts.Files = append(hosts.Files, client.File{Name: name, Data: data})
	}
	return hosts, nil
}

func (t *tool) nodes() *cobra.Command {
	return &cobra.Command{
		Use: "nodes", Short: "List the nodes", Args: cobra.NoArgs,
		RunE: t.bounded(func(ctx context.Context, c *client.Client, _ []string) error {
			nodes, err := c.Nodes(ctx)
			if err != nil {
				return err
			}
			for i, n := range nodes {
				nodes[i].Features = nonNil(n.Features)
				nodes[i].Available = nonNil(n.Available)
			}
			return list(t, nodes, nodeHeadings, nodeRow)
		}),
	}
}

const nodeHeadings = "NAME VPID PARENT STATE SLOTS USED RESERVATION FEATURES AVAILABLE REASON"

func nodeRow(n client.Node) []any {
	return []any{n.Name, n.Vpid, n.Parent, n.State, n.Slots, n.Used, n.Reservation, n.Features, n.Available, n.Reason}
}

// await waits for a change of the DVM that has just been asked for.
func (t *tool) await(ctx context.Context, c *client.Client, pending *client.Pending, err error) error {
	if err != nil {
		return err
	}
	defer t.con.LaunchProgress(false, c.Status)()
	return pending.Wait(ctx)
}

func (t *tool) grow() *cobra.Command {
	var hosts hostFlags
	var change client.Change
	verb := &cobra.Command{
		Use: "grow [HOSTS]...", Short: "Add nodes, and return when they are ready",
		Long: "Add nodes, and return when they are ready. If one fails, none is added.\n\n" +
			"HOSTS is as for --host. NAME:+N and NAME:-N change the slots of a node that is in the DVM.",
		RunE: t.unbounded(func(ctx context.Context, c *client.Client, args []string) (err error) {
			if change.Hosts, err = hosts.read(args...); err != nil {
				return err
			}
			if change.Nodes < 0 || change.Nodes == 0 && change.Hosts.Empty() && change.Activate.Empty() {
				return api.Errorf(api.CodeInvalid, "say what to add: HOSTS, --hostfile FILE, --activate HOSTS or --nodes N")
			}
			pending, err := c.Grow(ctx, change)
			return t.await(ctx, c, pending, err)
		}),
	}
	hosts.addTo(verb)
	verb.Flags().IntVarP(&change.Nodes, "nodes", "N", 0, "ask the resource manager for `N` more nodes")
	verb.Flags().StringArrayVar(&change.Activate.Lists, "activate", nil,
		"start daemons on `HOSTS` of the allocation that have none; also +all and +nK")
	return verb
}

func (t *tool) shrink() *cobra.Command {
	return &cobra.Command{
		Use: "shrink HOSTS...", Short: "End the jobs on nodes, and take the nodes out of the DVM",
		Args: cobra.MinimumNArgs(1),
		RunE: t.unbounded(func(ctx context.Context, c *client.Client, args []string) error {
			pending, err := c.Shrink(ctx, client.Hosts{Lists: args})
			return t.await(ctx, c, pending, err)
		}),
	}
}

func (t *tool) drain() *cobra.Command {
	return &cobra.Command{
		Use: "drain HOSTS [REASON]", Short: "Let nodes finish their jobs, and give them no more", Args: cobra.MinimumNArgs(1),
		RunE: t.bounded(func(ctx context.Context, c *client.Client, args []string) error {
			return c.Drain(ctx, client.Hosts{Lists: args[:1]}, strings.Join(args[1:], " "))
		}),
	}
}

func (t *tool) undrain() *cobra.Command {
	return &cobra.Command{
		Use: "undrain HOSTS...", Short: "Give drained nodes jobs again", Args: cobra.MinimumNArgs(1),
		RunE: t.bounded(func(ctx context.Context, c *client.Client, args []string) error {
			return c.Undrain(ctx, client.Hosts{Lists: args})
		}),
	}
}
