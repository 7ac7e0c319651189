package prte

import (
	"cmp"
	"context"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/cli/prun"
	"github.com/goprte/goprte/internal/controller"
	"github.com/goprte/goprte/internal/launch/registry"
	"github.com/goprte/goprte/internal/node/daemon"
	"github.com/goprte/goprte/internal/transport/role"
)

// Prte runs prte, given its whole argument list, and returns its exit status.
func Prte(argv []string) int {
	if status, played := playRole(argv); played {
		return status
	}
	if os.Getenv(backgroundVar) != "" {
		return inBackground()
	}
	con, cmd, status := command.Begin(cmdline.Prte, "prte", fromOpenMPI(argv[1:]))
	if cmd == nil {
		return status
	}
	if cmd.Form.Singleton != "" {
		return serveOpenMPI(con, cmd)
	}
	p, err := newPlan(cmdline.Prte, cmd)
	if err != nil {
		return con.Exit(command.Usage(err))
	}
	p.BatchJobs = registry.Enclosing(os.Getenv, p.Config.Allocator)
	if cmd.Form.Daemonize {
		return daemonize(con, cmd, p, argv)
	}
	return p.persist(con, func(ctx context.Context, d *dvm, formed *client.Status) error {
		if err := d.report(); err != nil {
			return err
		}
		if err := show(ctx, con, cmd, d.client, formed); err != nil || cmd.Form.NoReadyMessage {
			return err
		}
		_, err := io.WriteString(con.Stdout, "DVM ready\n")
		return err
	})
}

// playRole does what a DVM has started its own executable for, if one has.
func playRole(argv []string) (status int, played bool) {
	switch {
	case role.Requested(argv):
		return daemon.Main(argv, registry.Login), true
	case role.StandsIn(argv):
		return standIn(argv), true
	case role.IsController(argv):
		return controller.Main(), true
	case role.IsCampaign(argv):
		return prun.Campaign(), true
	}
	return 0, false
}

// persist runs a DVM until a tool, a signal or its lifetime ends it. It calls
// announce once the DVM is ready.
func (p *plan) persist(con *command.Console, announce func(context.Context, *dvm, *client.Status) error) (status int) {
	var log *eventLog
	var ended atomic.Pointer[error]
	if p.EventLog != "" {
		var err error
		if log, err = openEventLog(con, p.EventLog); err != nil {
			return con.Exit(err)
		}
		defer func() { log.close(status, *cmp.Or(ended.Load(), new(error))) }()
	}
	s := &command.Supervisor{Console: con}
	return p.serve(con, s, func(ctx context.Context, d *dvm) (err error) {
		defer func() { ended.Store(&err) }()
		t := &dvmTarget{dvm: d}
		formed, err := d.ready(ctx)
		if err == nil && log != nil {
			err = log.follow(ctx, d, formed)
		}
		if err != nil {
			return err
		}
		if err := announce(ctx, d, formed); err != nil {
			return err
		}
		if p.Timeout > 0 {
			limit := time.AfterFunc(p.Timeout-time.Since(formed.Started), func() {
				t.Stop(ctx, api.Errorf(api.CodeTimeout, "the DVM's time limit of %v has passed", p.Timeout), false)
			})
			defer limit.Stop()
		}
		p.endWithJobs(ctx, t)
		s.Watch(t)
		err = d.controller.Wait()
		if cause := t.cause.Load(); cause != nil {
			return cause
		}
		return err
	})
}

// A dvmTarget lets a Supervisor end a persistent DVM.
type dvmTarget struct {
	dvm   *dvm
	cause atomic.Pointer[api.Error]
}

// Signal does nothing: the jobs' signals come from those who submitted them.
func (t *dvmTarget) Signal(context.Context, syscall.Signal) {}

func (t *dvmTarget) Stop(ctx context.Context, cause *api.Error, now bool) {
	t.cause.CompareAndSwap(nil, cause)
	t.dvm.controller.Shutdown()
	if !now {
		return
	}
	jobs, _ := t.dvm.client.Jobs(ctx) // A DVM that has ended has none.
	for _, job := range jobs {
		if job.State != api.JobEnded {
			_ = t.dvm.client.Kill(ctx, job.ID, cause)
		}
	}
}

// show prints the displays of a DVM that has formed.
func show(
	ctx context.Context, con *command.Console, cmd *cmdline.Command, c *client.Client, formed *client.Status,
) error {
	displays := prun.Displays{Console: con, Want: cmd.Display}
	if cmd.Display.Allocation {
		nodes, err := c.Nodes(ctx)
		if err != nil {
			return err
		}
		var m api.Map
		for _, n := range nodes {
			if n.State == api.NodeUp {
				m.Nodes = append(m.Nodes, api.MapNode{Name: n.Name, Slots: n.Slots, Used: n.Used})
			}
		}
		if err := displays.ShowMap(&m); err != nil {
			return err
		}
	}
	return displays.ShowEnd(formed.Phases, nil)
}
