// Package pterm is the command that ends a DVM.
package pterm

import (
	"context"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cmdline"
	"github.com/goprte/goprte/internal/command"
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
	// The end itself takes as long as the jobs' graces, but the answer is prompt.
	const bound = 30 * time.Second
	prompt, cancel := context.WithTimeoutCause(ctx, bound,
		api.Errorf(api.CodeTimeout, "the DVM has not answered in %v; it may be suspended", bound))
	defer cancel()
	dvm, err := c.Status(prompt)
	if err != nil {
		return con.Exit(err)
	}
	if cmd.Verbose > 0 {
		con.Notef("ending %s, with %d jobs running", dvm.Name, dvm.Running)
	}
	return con.Exit(c.Shutdown(ctx))
}
