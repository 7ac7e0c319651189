package prtectl

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/resource/hostlist"
)

// seconds is a flag that takes a time as prterun's options do.
type seconds time.Duration

func (s *seconds) Type() string { return "SECONDS" }

func (s *seconds) String() string {
	return strconv.FormatFloat(time.Duration(*s).Seconds(), 'f', -1, 64)
}

func (s *seconds) Set(text string) error {
	d, err := params.ParseSeconds(text)
	*s = seconds(d)
	return err
}

// claimFlags are the options that reserve and extend share.
type claimFlags struct {
	hosts hostFlags
	claim client.Claim
}

func (f *claimFlags) addTo(verb *cobra.Command, timeHelp string) {
	f.hosts.addTo(verb)
	verb.Flags().IntVarP(&f.claim.Nodes, "nodes", "N", 0, "take any `N` nodes")
	verb.Flags().Var((*seconds)(&f.claim.Time), "time", timeHelp)
	verb.Flags().Var((*seconds)(&f.claim.Warn), "warn", "raise an event this long before it expires")
}

func (f *claimFlags) read() (claim client.Claim, err error) {
	claim = f.claim
	if claim.Hosts, err = f.hosts.read(); err == nil && (claim.Nodes < 0 || claim.Nodes > 0 && !claim.Hosts.Empty()) {
		err = api.Errorf(api.CodeInvalid, "give either a positive --nodes N or --host HOSTS")
	}
	return claim, err
}

var inheritances = []api.Inherit{api.InheritDefault, api.InheritNone, api.InheritChildDefault, api.InheritChild}

func (t *tool) reserve() *cobra.Command {
	var flags claimFlags
	verb := &cobra.Command{
		Use: "reserve (--nodes N | --host HOSTS) [-- COMMAND...]", Short: "Hold nodes apart, and print the reservation's id",
		Long: "Hold nodes apart from the default pool, and print the reservation's id. Named hosts that are not\n" +
			"in the DVM are brought in.\n\n" +
			"Without COMMAND the reservation lasts until release or --time. With it, COMMAND is run here with the id in\n" +
			"$" + api.ReservationVar + ", which prun heeds; then the reservation ends as --inherit says, and prtectl\n" +
			"exits with COMMAND's status.",
		RunE: t.unbounded(func(ctx context.Context, c *client.Client, args []string) error {
			claim, err := flags.read()
			switch {
			case err != nil:
				return err
			case claim.Nodes == 0 && claim.Hosts.Empty():
				return api.Errorf(api.CodeInvalid, "say what to reserve: --nodes N, --host HOSTS or --hostfile FILE")
			case !slices.Contains(inheritances, claim.Inherit):
				return api.Errorf(api.CodeInvalid, "--inherit: %q is not default, none, child-default or child", claim.Inherit)
			}
			claim.Keep = len(args) == 0 && claim.Owner == ""
			return t.makeReservation(ctx, c, claim, args)
		}),
	}
	flags.addTo(verb, "release it after this long")
	set := verb.Flags()
	set.SetInterspersed(false)
	set.StringVar(&flags.claim.Label, "alloc-refid", "", "your own `LABEL` for it, by which prun --alloc-refid finds it")
	set.StringVar(&flags.claim.Label, "label", "", "the same as --alloc-refid")
	set.BoolVar(&flags.claim.Share, "share", false, "put nodes that are brought in into the default pool")
	set.StringVar((*string)(&flags.claim.Inherit), "inherit", string(api.InheritDefault),
		"when the owner ends: default returns the nodes to the pool and none releases them;\n"+
			"child-default and child do so once its last descendant job has ended")
	set.StringVar(&flags.claim.Owner, "owner", "", "the `JOB` that is to own it")
	return verb
}

func (t *tool) makeReservation(ctx context.Context, c *client.Client, claim client.Claim, args []string) error {
	stopProgress := t.con.LaunchProgress(false, c.Status)
	r, err := c.Reserve(ctx, claim)
	stopProgress()
	if err != nil {
		return err
	}
	if t.json {
		err = t.printJSON(tidyReservation(r))
	} else {
		err = t.print(r.ID + "\n")
	}
	if err != nil {
		// Nobody has learnt its id, so nobody would ever release it.
		return errors.Join(err, c.Release(ctx, client.Target{ID: r.ID}))
	}
	if len(args) == 0 {
		return nil
	}
	dvm, err := c.Status(ctx)
	if err != nil {
		return err
	}
	env := append(os.Environ(), api.DVMVar+"="+dvm.Name)
	if !claim.Share {
		env = append(env, api.ReservationVar+"="+r.ID)
	}
	return runHere(args, env)
}

// target finds the reservation that an id, a number or a label stands for.
func target(ctx context.Context, c *client.Client, name string) (client.Target, error) {
	if name == "" {
		return client.Target{}, api.Errorf(api.CodeInvalid, "the reservation's id is empty")
	}
	all, err := c.Reservations(ctx)
	for _, r := range all {
		if strconv.FormatUint(uint64(r.Number), 10) == name {
			return client.Target{ID: r.ID}, nil
		}
	}
	if slices.ContainsFunc(all, func(r client.Reservation) bool { return r.Label == name }) {
		return client.Target{Label: name}, nil
	}
	return client.Target{ID: name}, err
}

func (t *tool) extend() *cobra.Command {
	var flags claimFlags
	verb := &cobra.Command{
		Use: "extend ID", Short: "Add nodes or time to a reservation", Args: cobra.ExactArgs(1),
		Long: "Add nodes or time to a reservation. ID is its id, its number or its label.",
		RunE: t.unbounded(func(ctx context.Context, c *client.Client, args []string) error {
			claim, err := flags.read()
			if err != nil {
				return err
			}
			if claim.Nodes == 0 && claim.Hosts.Empty() && claim.Time == 0 {
				return api.Errorf(api.CodeInvalid, "say what to add: --nodes N, --host HOSTS or --time SECONDS")
			}
			which, err := target(ctx, c, args[0])
			if err != nil {
				return err
			}
			defer t.con.LaunchProgress(false, c.Status)()
			r, err := c.Extend(ctx, which, claim)
			if err == nil && t.json {
				err = t.printJSON(tidyReservation(r))
			}
			return err
		}),
	}
	flags.addTo(verb, "release it this much later")
	return verb
}

func (t *tool) release() *cobra.Command {
	var flags claimFlags
	verb := &cobra.Command{
		Use: "release [ID...] [--host HOSTS | --nodes N]", Short: "End reservations, or give up some of their nodes",
		Long: "End reservations. Nodes that one brought in leave the DVM; the others return to the default pool,\n" +
			"where their jobs go on. ID is an id, a number or a label.\n\n" +
			"With --host or --nodes, only those nodes are released, and the reservation ends if it has no others.\n" +
			"Without ID, hosts are taken from whichever reservation has them, and those in none leave the DVM.",
		RunE: t.unbounded(func(ctx context.Context, c *client.Client, args []string) error {
			part, err := flags.read()
			whole := part.Nodes == 0 && part.Hosts.Empty()
			switch {
			case err != nil:
				return err
			case len(args) == 0:
				return c.ReleaseNodes(ctx, client.Target{}, part)
			}
			return t.each(args, func(name string) error {
				which, err := target(ctx, c, name)
				switch {
				case err != nil:
					return err
				case whole:
					return c.Release(ctx, which)
				}
				return c.ReleaseNodes(ctx, which, part)
			})
		}),
		Args: func(verb *cobra.Command, args []string) error {
			changed := verb.Flags().Changed
			switch {
			case changed("nodes") && flags.claim.Nodes < 1: // It must not be taken for the whole.
				return errors.New("--nodes takes a positive number")
			case changed("nodes") || changed("host") || changed("hostfile"):
				return cobra.MaximumNArgs(1)(verb, args)
			}
			return cobra.MinimumNArgs(1)(verb, args)
		},
	}
	flags.hosts.addTo(verb)
	verb.Flags().IntVarP(&flags.claim.Nodes, "nodes", "N", 0, "release the idlest `N` nodes")
	return verb
}

func (t *tool) reservations() *cobra.Command {
	return &cobra.Command{
		Use: "reservations", Short: "List the reservations", Args: cobra.NoArgs,
		RunE: t.bounded(func(ctx context.Context, c *client.Client, _ []string) error {
			all, err := c.Reservations(ctx)
			if err != nil {
				return err
			}
			for i := range all {
				tidyReservation(&all[i])
			}
			return list(t, all, reservationHeadings, reservationRow(time.Now()))
		}),
	}
}

const reservationHeadings = "ID NUMBER LABEL NODES JOBS INHERIT LEFT"

func reservationRow(now time.Time) func(client.Reservation) []any {
	return func(r client.Reservation) []any {
		var left string
		if r.Expires != nil {
			left = fmt.Sprint(max(r.Expires.Sub(now), 0).Round(time.Second))
		}
		return []any{r.ID, r.Number, r.Label, hostlist.Compress(r.Nodes), len(r.Jobs), r.Inherit, left}
	}
}

func tidyReservation(r *client.Reservation) *client.Reservation {
	r.Nodes = nonNil(r.Nodes)
	r.Owners = nonNil(r.Owners)
	r.Jobs = nonNil(r.Jobs)
	return r
}
