// Package prtectl is the command that looks at and steers a DVM. Each verb that
// prints data does so as an aligned table, or with --json for scripts.
package prtectl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/cli/doctor"
)

// queryBound is how long a DVM may take over a question that needs no waiting.
const queryBound = 30 * time.Second

// A tool is one run of prtectl.
type tool struct {
	con  *command.Console
	dvm  string
	json bool
	// began is set once a verb runs. Earlier errors are faults of usage.
	began bool
}

// Main runs prtectl, and returns its exit status.
func Main(args []string) int {
	if len(args) > 0 && args[0] == doctor.ProbeFlag {
		return doctor.Probe(args[1:])
	}
	t := &tool{con: command.NewConsole("prtectl")}
	root := t.root()
	root.SetArgs(args)
	verb, err := root.ExecuteC()
	if err != nil && !t.began {
		text, guesses, _ := strings.Cut(err.Error(), "Did you mean this?") // cobra's, on several lines
		advice := "see " + verb.CommandPath() + " --help"
		if guesses != "" {
			advice = "did you mean " + strings.Join(strings.Fields(guesses), " or ") + "?"
		}
		err = command.Usage(fmt.Errorf("%s; %s", strings.TrimSpace(text), advice))
	}
	return t.con.Exit(err)
}

// Root returns the tree of verbs, for making the manual and the completions.
func Root() *cobra.Command { return (&tool{con: command.NewConsole("prtectl")}).root() }

func (t *tool) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "prtectl",
		Short:         "Look at and steer a DVM",
		Version:       cmdline.Version("prtectl"),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}")
	root.SetOut(t.con.Stdout)
	root.SetErr(t.con.Stderr)
	root.Flags().BoolP("version", "V", false, "name the build")
	flags := root.PersistentFlags()
	flags.StringVar(&t.dvm, "dvm", os.Getenv(api.DVMVar), "`WHICH` DVM to use: its name, pid:N, pid:file:FILE, file:FILE, uri:URI or uri:file:FILE")
	flags.BoolVar(&t.json, "json", false, "print JSON, not a table")

	for _, group := range []struct {
		title string
		verbs []*cobra.Command
	}{
		{"Looking:", []*cobra.Command{t.dvms(), t.status(), t.nodes(), t.events()}},
		{"Jobs:", []*cobra.Command{t.jobs(), t.attach(), t.wait(), t.kill()}},
		{"Nodes:", []*cobra.Command{t.grow(), t.shrink(), t.drain(), t.undrain()}},
		{"Reservations:", []*cobra.Command{t.reserve(), t.extend(), t.release(), t.reservations()}},
		{"Hardware:", []*cobra.Command{t.topology(), t.devices(), t.resources(), t.acquire(), t.doctor()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, verb := range group.verbs {
			verb.GroupID = group.title
			root.AddCommand(verb)
		}
	}
	return root
}

// An action is the work of a verb that needs a DVM.
type action func(ctx context.Context, c *client.Client, args []string) error

// local makes a verb of work that needs no DVM.
func (t *tool) local(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		t.began = true
		return work(context.Background(), args)
	}
}

// patient makes a verb of work that may rightly take any time.
func (t *tool) patient(work action) func(*cobra.Command, []string) error {
	return t.local(func(ctx context.Context, args []string) error {
		c, err := client.Dial(ctx, t.dvm)
		if err != nil {
			return err
		}
		defer c.Close()
		return work(ctx, c, args)
	})
}

// prompt makes a verb of work that a healthy DVM answers at once.
func (t *tool) prompt(work action) func(*cobra.Command, []string) error {
	return t.patient(func(ctx context.Context, c *client.Client, args []string) error {
		ctx, cancel := context.WithTimeoutCause(ctx, queryBound,
			api.Errorf(api.CodeTimeout, "the DVM has not answered in %v; it may be suspended", queryBound))
		defer cancel()
		return work(ctx, c, args)
	})
}

func (t *tool) printJSON(v any) error {
	encoder := json.NewEncoder(t.con.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

func (t *tool) print(text string) error {
	_, err := io.WriteString(t.con.Stdout, text)
	return err
}

// list prints items as a JSON array, or as a table with the given headings.
func list[T any](t *tool, items []T, headings string, row func(T) []any) error {
	if t.json {
		return t.printJSON(nonNil(items))
	}
	return t.print(table(items, headings, row))
}

// table aligns a row for each item under the headings, which spaces separate.
// An empty cell shows a dash, so that awk finds each column where it belongs.
func table[T any](items []T, headings string, row func(T) []any) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(headings, " ", "\t"))
	for _, item := range items {
		var cells []string
		for _, value := range row(item) {
			cells = append(cells, cell(value))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // A Builder never fails.
	return text.String()
}

func cell(value any) string {
	var text string
	switch v := value.(type) {
	case *int:
		text = optional(v)
	case *uint32:
		text = optional(v)
	case []string:
		text = strings.Join(v, ",")
	default:
		text = fmt.Sprint(v)
	}
	if text = oneLine(text); text == "" {
		return "-"
	}
	return text
}

func optional[T any](v *T) string {
	if v == nil {
		return ""
	}
	return fmt.Sprint(*v)
}

// oneLine keeps what users and programs wrote from upsetting a table or a
// terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || 0x7f <= r && r <= 0x9f }), " ")
}

// nonNil makes an empty list print as [], not as null.
func nonNil[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// follow prints a stream until it ends.
func follow[T any](ctx context.Context, stream *client.Stream[T], print func(*T) error) error {
	defer stream.Close()
	for {
		v, err := stream.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := print(v); err != nil {
			return err
		}
	}
}
