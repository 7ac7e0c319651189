package prte

import (
	"context"
	"os"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/command"
)

// endWithJobs stops the target when one of the enclosing batch jobs ends. Its goroutines
// end with ctx.
func (p *plan) endWithJobs(ctx context.Context, target command.Target) {
	for _, signs := range p.BatchJobs {
		go func() {
			if signs.Await(ctx) {
				job := signs.Job
				cause := api.Errorf(api.CodeStopped, "%s job %s has ended, and the DVM with it", job.Manager, job.ID)
				target.Stop(ctx, cause.WithStatus(api.StatusFailure), false)
			}
		}()
	}
}

// leaveTerminal is for a DVM in the background that stays in its job's session, where a
// command of ours that prompted would be stopped.
func leaveTerminal() {
	if terminal, err := os.Open("/dev/tty"); err == nil {
		defer terminal.Close()
		_ = unix.IoctlSetInt(int(terminal.Fd()), unix.TIOCNOTTY, 0) // It fails only if we have none.
	}
}
