package prte

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"syscall"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/controller"
	"github.com/goprte/goprte/internal/rank/pmix"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A dvm is a controller in this process, and a connection to it.
type dvm struct {
	plan       *plan
	con        *command.Console
	controller *controller.Controller
	client     *client.Client
}

// serve forms the DVM, does the work under the supervisor, and ends the DVM. It
// returns the exit status once nothing of the DVM is left.
func (p *plan) serve(con *command.Console, s *command.Supervisor, work func(context.Context, *dvm) error) int {
	hangup, err := keepalive(p.Keepalive)
	if err != nil {
		return con.Exit(command.Usage(fmt.Errorf("--keepalive: %w", err)))
	}
	s.Hangup = cmp.Or(hangup, s.Hangup)
	if p.SetSid {
		if _, err := syscall.Setsid(); err != nil {
			con.Notef("warning: --set-sid has no effect, since the shell has made us a group's leader; " +
				"use setsid(1) or --daemonize")
		}
	}
	removePid, err := con.ReportPid(p.ReportPid)
	if err != nil {
		return con.Exit(err)
	}
	defer removePid()

	s.Prepare()
	config := p.Config
	config.Ending = removePid // Once pterm returns, the file may be the next DVM's.
	config.Log = slog.New(newLogHandler(con, p.Verbose))
	ctl, err := controller.Start(config)
	if err != nil {
		return con.Exit(err)
	}
	d := &dvm{plan: p, con: con, controller: ctl, client: client.New(wire.Borrower{Conn: ctl.Connect()})}
	s.Suspend = ctl.Suspend
	status := s.Run(func(ctx context.Context) error { return work(ctx, d) })
	d.client.Close()
	ctl.Shutdown()
	// The work has usually reported the DVM's failure as its own.
	err = ctl.Wait()
	if status == 0 {
		status = con.Exit(err)
	}
	return status
}

// ready waits for the DVM to form.
func (d *dvm) ready(ctx context.Context) (*client.Status, error) {
	defer d.con.LaunchProgress(d.plan.Progress, d.client.Status)()
	bounded := ctx
	if d.plan.Timeout > 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, d.plan.Timeout)
		defer cancel()
	}
	formed, err := d.client.Ready(bounded)
	if errors.Is(err, context.DeadlineExceeded) {
		late := api.Errorf(api.CodeTimeout, "the time limit of %v passed while the DVM was forming", d.plan.Timeout)
		if now, err := d.client.Status(ctx); err == nil && len(now.Pending) > 0 {
			late.Message += "; there was no word from " + hostlist.Compress(now.Pending)
		}
		return nil, late
	}
	if err != nil && command.Failure(err).Code == client.CodeDVMLost {
		// It failed before we could ask.
		err = cmp.Or(d.controller.Wait(), err)
	}
	return formed, err
}

// report writes the DVM's address where --report-uri says.
func (d *dvm) report() error {
	if d.plan.ReportURI == "" {
		return nil
	}
	uri, err := d.controller.URI()
	if err != nil {
		return err
	}
	return reportURI(d.con, d.plan.ReportURI, uri)
}

func reportURI(con *command.Console, dest, uri string) error {
	uri += "\n"
	if command.IsFile(dest) {
		uri += "v" + pmix.Version + "\n" // libpmix takes a file without this for one of PMIx 2.0.
	}
	if err := con.Report(dest, uri); err != nil {
		return fmt.Errorf("--report-uri: %w", err)
	}
	return nil
}

// keepalive returns a channel that is closed when the named pipe's other end
// is. Its goroutine lasts as long as the process.
func keepalive(name string) (<-chan struct{}, error) {
	if name == "" {
		return nil, nil
	}
	var open func() (*os.File, error)
	if fd, err := strconv.Atoi(name); err == nil {
		if err := syscall.Fstat(fd, new(syscall.Stat_t)); err != nil {
			return nil, fmt.Errorf("descriptor %d: %w", fd, err)
		}
		syscall.CloseOnExec(fd)
		open = func() (*os.File, error) { return os.NewFile(uintptr(fd), name), nil }
	} else if _, err := os.Stat(name); err != nil {
		return nil, err
	} else {
		open = func() (*os.File, error) { return os.Open(name) } // This waits for a writer.
	}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		if pipe, err := open(); err == nil {
			_, _ = io.Copy(io.Discard, pipe) // A failure is as good as a close.
		}
	}()
	return closed, nil
}
