// Package pterm is the command that ends a DVM.
package pterm

import (
	"context"
	"errors"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
)

// Main runs pterm, and returns its exit status once the DVM has ended.
func Main(args []string) int {
	con, cmd, status := command.Begin(cmdline.Pterm, "pterm", args)
	if cmd == nil {
		return status
	}
	ctx := context.Background()
	c, err := command.Dial(ctx, cmd.Connect)
	if err != nil {
		return con.Exit(err)
	}
	defer c.Close()
	dvm, err := promptStatus(ctx, c)
	if err != nil {
		return con.Exit(err)
	}
	if cmd.Verbose > 0 {
		con.Notef("ending %s, with %d jobs running", dvm.Name, dvm.Running)
	}
	// The end takes as long as the jobs' graces, so only silence can be given a bound.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for ctx.Err() == nil {
			time.Sleep(time.Second)
			if _, err := promptStatus(ctx, c); errors.Is(err, errSilent) {
				cancel(err)
			}
		}
	}()
	return con.Exit(c.Shutdown(ctx))
}

const silenceLimit = 30 * time.Second

var errSilent = api.Errorf(api.CodeTimeout, "the DVM has not answered in %v; it may be suspended", silenceLimit)

func promptStatus(ctx context.Context, c *client.Client) (*client.Status, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, silenceLimit, errSilent)
	defer cancel()
	return c.Status(ctx)
}
