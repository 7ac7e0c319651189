// Package local starts one real daemon for each target, all on this machine. It
// is for trying and testing: a DVM of any shape with no network and no login.
package local

import (
	"context"
	"os"

	"github.com/goprte/goprte/internal/launch/deploy"
	"github.com/goprte/goprte/plm"
)

// New returns a login launcher whose links are socket pairs. The daemons write
// to our standard error.
func New(d plm.Daemon) plm.Launcher {
	return &launcher{Launcher: deploy.NewLauncher(os.Stderr), daemon: d}
}

type launcher struct {
	*deploy.Launcher
	daemon plm.Daemon
}

func (l *launcher) Launch(ctx context.Context, plan plm.Plan, r plm.Reporter) {
	start := func(ctx context.Context, _ plm.Target) (*deploy.Link, error) {
		return deploy.Local(ctx, l.daemon)
	}
	l.Run(ctx, plan, r, start, func() {})
}
