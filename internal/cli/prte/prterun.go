// Package prte holds the commands that contain a controller or a daemon:
// prterun, prte and prted. Each takes the daemon's role when a launcher asks.
package prte

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/cli/prun"
)

// Prterun runs prterun, given its whole argument list, and returns its exit
// status. It is prun with a DVM of its own in the same process.
func Prterun(argv []string) int {
	if status, played := playRole(argv); played {
		return status
	}
	if verbose, args, ok := pmiArgs(argv[1:]); ok {
		return serveMPICH(calledAs(argv[0]), verbose, args)
	}
	con, cmd, status := command.Begin(cmdline.Prterun, calledAs(argv[0]), argv[1:])
	if cmd == nil {
		return status
	}
	if !cmd.FormsDVM(cmdline.Prterun) {
		return prun.Run(con, cmd)
	}
	p, err := newPlan(cmdline.Prterun, cmd)
	if err != nil {
		return con.Exit(command.Usage(err))
	}
	session := prun.NewSession(con, cmd)
	defer session.LeaveDebugger()
	if err := session.CallDebugger(); err != nil {
		return con.Exit(err)
	}
	if err := session.Prepare(); err != nil {
		return con.Exit(err)
	}
	p.ReportURI = cmp.Or(p.ReportURI, os.Getenv("PMIX_LAUNCHER_RNDZ_FILE"))
	return p.serve(con, &session.Supervisor, func(ctx context.Context, d *dvm) error {
		formed, err := d.ready(ctx)
		if err != nil {
			return err
		}
		if err := d.report(); err != nil {
			return err
		}
		defer d.advertiseSoon(session)()
		return session.Work(ctx, d.client, formed.Phases)
	})
}

// findableAfter is how long a run lasts before a debugger can find it. None could start sooner.
const findableAfter = 20 * time.Millisecond

// advertiseSoon writes the files by which PMIx tools find the DVM, once that delays nothing.
// The result must be called before the DVM ends, so that no file comes after its clean-up.
func (d *dvm) advertiseSoon(session *prun.Session) (settle func()) {
	done := make(chan struct{})
	timer := time.AfterFunc(findableAfter, func() {
		defer close(done)
		session.Findable.Store(true)
		_, _ = d.controller.URI() // Few runs are ever looked for, and none needs TMPDIR for that.
	})
	return func() {
		if !timer.Stop() {
			<-done
		}
	}
}

// calledAs returns the name by which the user knows the command. Distributions
// add a suffix to it, as in mpirun.goprte.
func calledAs(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	switch name {
	case "mpirun", "mpiexec", "goprterun":
		return name
	}
	return "prterun"
}
