// Package prtectl is the command that looks at and steers a DVM. Each verb that
// prints data does so as an aligned table, or with --json for scripts.
package prtectl

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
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
	// away is set once the DVM's controller has been.
	away *atomic.Bool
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
	flags.StringVar(&t.dvm, "dvm", os.Getenv(api.DVMVar),
		"`WHICH` DVM to use: its name, pid:N, pid:file:FILE, file:FILE, uri:URI or uri:file:FILE")
	flags.BoolVar(&t.json, "json", false, "print JSON, not a table")

	for _, group := range []struct {
		title string
		verbs []*cobra.Command
	}{
		{"Looking:", []*cobra.Command{t.dvms(), t.status(), t.nodes(), t.events()}},
		{"Jobs:", []*cobra.Command{t.jobs(), t.stacks(), t.attach(), t.wait(), t.kill()}},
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

// unbounded makes a verb of work that may rightly take any time.
func (t *tool) unbounded(work action) func(*cobra.Command, []string) error {
	return t.local(func(ctx context.Context, args []string) error {
		c, err := client.Dial(ctx, t.dvm)
		if err != nil {
			return err
		}
		defer c.Close()
		t.away = t.con.NoteAway(c)
		return work(ctx, c, args)
	})
}

// bounded makes a verb of work that a healthy DVM answers at once.
func (t *tool) bounded(work action) func(*cobra.Command, []string) error {
	return t.unbounded(func(ctx context.Context, c *client.Client, args []string) error {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		limit := time.AfterFunc(queryBound, func() {
			if !t.away.Load() { // Then the daemon bounds the wait.
				cancel(api.Errorf(api.CodeTimeout, "the DVM has not answered in %v; it may be suspended", queryBound))
			}
		})
		defer limit.Stop()
		return work(ctx, c, args)
	})
}
