package prtectl

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/resource/rset"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/textfile"
)

func (t *tool) topology() *cobra.Command {
	var asXML, asTree bool
	verb := &cobra.Command{
		Use: "topology NODE", Short: "Show a node's hardware: a tree on a terminal, and otherwise hwloc XML",
		Args: cobra.ExactArgs(1),
		RunE: t.bounded(func(ctx context.Context, c *client.Client, args []string) error {
			node := args[0]
			xml, err := c.Topology(ctx, node)
			if err != nil {
				return err
			}
			if asXML || !asTree && !t.json && !t.con.StdoutIsTerminal() {
				return t.print(string(xml))
			}
			hardware, devices, err := topo.ParseXML(node, xml, node)
			if err != nil {
				return err
			}
			if !t.json {
				return t.print(hardware.Draw(devices))
			}
			return t.printJSON(struct {
				Node    string `json:"node"`
				Cores   int    `json:"cores"`
				Threads int    `json:"threads"`
				XML     string `json:"xml"`
			}{node, hardware.Cores(), hardware.Threads(), string(xml)})
		}),
	}
	verb.Flags().BoolVar(&asXML, "xml", false, "print XML even on a terminal")
	verb.Flags().BoolVar(&asTree, "tree", false, "draw the tree even without a terminal")
	verb.MarkFlagsMutuallyExclusive("xml", "tree")
	return verb
}

func (t *tool) devices() *cobra.Command {
	return &cobra.Command{
		Use: "devices [NODE]", Short: "List NICs, RDMA cards, GPUs and disks", Args: cobra.MaximumNArgs(1),
		RunE: t.bounded(func(ctx context.Context, c *client.Client, args []string) error {
			devices, err := c.Devices(ctx, strings.Join(args, ""))
			if err != nil {
				return err
			}
			return list(t, devices, "NODE OSNAME TYPE STATE UUID", func(d client.Device) []any {
				state := "down"
				if d.Up {
					state = "up"
				}
				return []any{d.Node, d.OSName, d.Type, state, d.UUID}
			})
		}),
	}
}

func (t *tool) resources() *cobra.Command {
	var from []string
	verb := &cobra.Command{
		Use: "resources [--from HOSTS=FILE...]", Short: "Print the DVM's inventory as R version 1",
		Long: "Print the DVM's inventory as R version 1.\n\n" +
			"With --from, need no DVM, and make the document from hwloc XML: one rank for each host, in order.\n" +
			"HOSTS may be a list or a range of nodes that are alike. prte --resources takes the result.",
	}
	verb.Flags().StringArrayVar(&from, "from", nil, "describe `HOSTS=FILE` from its hwloc XML; more such words may follow")
	verb.RunE = func(verb *cobra.Command, args []string) error {
		if len(from) > 0 {
			return t.local(func(_ context.Context, args []string) error {
				r, err := describeHosts(append(from, args...))
				if err != nil {
					return command.Usage(err)
				}
				return t.printDocument(r.Encode())
			})(verb, args)
		}
		if err := cobra.NoArgs(verb, args); err != nil {
			return err
		}
		return t.unbounded(func(ctx context.Context, c *client.Client, _ []string) error {
			document, err := c.Resources(ctx)
			if err != nil {
				return err
			}
			return t.printDocument(document)
		})(verb, args)
	}
	return verb
}

func (t *tool) printDocument(document []byte) error {
	return t.print(string(bytes.TrimSpace(document)) + "\n")
}

// describeHosts makes an inventory from words of the form HOSTS=FILE.
func describeHosts(words []string) (*rset.R, error) {
	var nodes []rset.Node
	for _, word := range words {
		hosts, path, _ := strings.Cut(word, "=")
		names, err := hostlist.Expand(hosts)
		if err != nil {
			return nil, fmt.Errorf("--from: %w", err)
		} else if len(names) == 0 || path == "" {
			return nil, fmt.Errorf("--from: %q is not HOSTS=FILE", word)
		}
		xml, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		hardware, devices, err := topo.ParseXML(path, xml, names[0])
		if err != nil {
			return nil, err
		}
		gpus := 0
		for _, device := range devices {
			if device.Type == topo.GPU {
				gpus++
			}
		}
		for _, name := range names {
			node := rset.Node{Rank: len(nodes), Name: name, Cores: idset.First(hardware.Cores()), GPUs: idset.First(gpus)}
			nodes = append(nodes, node)
		}
	}
	r, err := rset.New(nodes)
	if err != nil {
		return nil, err
	}
	return r, r.OneToOne()
}

func (t *tool) acquire() *cobra.Command {
	return &cobra.Command{
		Use: "acquire", Short: "Follow the inventory as JSON lines, as a scheduler needs it", Args: cobra.NoArgs,
		RunE: t.unbounded(func(ctx context.Context, c *client.Client, _ []string) error {
			updates, err := c.Acquire(ctx)
			if err != nil {
				return err
			}
			return follow(ctx, updates, func(u *client.ResourceUpdate) error { return t.printJSON(u) })
		}),
	}
}
