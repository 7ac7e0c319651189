package controller

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/controller/journal"
	"github.com/goprte/goprte/internal/controller/loop"
	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/node/daemon"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

// A warden is the part of prte that outlives the controllers of a DVM with a journal. It holds
// the lease, the launchers' commands and this host's daemon, and starts one controller after another.
type warden struct {
	*Controller
	lease      *journal.Lease
	commission *wire.Errand
	welcome    *wire.Welcome

	// tookOver is closed when a takeover has found daemons. deserted is set if it found none.
	tookOver chan struct{}
	deserted bool
	// closing is closed when no other controller is to be started.
	closing chan struct{}
}

// A controller that fails by itself within crashLoop of its start, crashLimit times in a row, is
// not started again.
const (
	crashLoop  = 3 * time.Second
	crashLimit = 10
	crashPause = 100 * time.Millisecond
	// closingTime is how long the last controller has to compact the journal.
	closingTime = 10 * time.Second
)

// An abandonment tells the warden that this prte cannot go on, and why.
type abandonment struct{ cause error }

// startWarden takes the lease over, also if it fails.
func startWarden(s *setup, lease *journal.Lease, o daemon.Options, orders loop.Orders) (*warden, error) {
	w := &warden{Controller: newController(s.Config), lease: lease, tookOver: make(chan struct{}),
		closing: make(chan struct{})}
	o.Identity = wire.Identity{Incarnation: lease.Epoch}
	o.Errand = func(e *wire.Errand) { w.post(loop.Unwrap(e)) }
	w.welcome = &wire.Welcome{Identity: o.Identity, Epoch: lease.Epoch}
	report, err := w.open(s, o)
	if err != nil {
		lease.Release()
		return nil, err
	}
	orders.Epoch = lease.Epoch
	orders.Host = state.NewHost{Epoch: lease.Epoch, Name: s.host, Names: orders.Host.Names, PrtePid: os.Getpid(),
		Report: report}
	w.commission = &wire.Errand{}
	if orders.Setup, err = s.save(); err == nil {
		w.commission.Body, err = commissions().Encode(&commission{orders, s.Journal, s.state.Settings.LinkTimeout / 10})
	}
	if err != nil {
		w.self.Close()
		lease.Release()
		return nil, err
	}
	go w.run()
	return w, nil
}

func (w *warden) run() {
	defer close(w.done)
	controllers := make(chan error, 1)
	go func() { controllers <- w.keepController() }()
	go func() {
		select {
		case <-w.lease.Lost:
			w.post(abandonment{journal.ErrReplaced})
		case <-w.closing:
		}
	}()
	ended := w.runErrands()
	close(w.closing)
	w.inbox.Close()
	if ended {
		w.self.Close()
		w.manager.close()
	} else {
		w.self.Leave() // The other daemons, and the commands that run them, are the next controller's.
	}
	if err := <-controllers; err != nil && w.err == nil {
		w.err = api.Errorf(api.CodeFailed, "cannot close the journal: %v", err)
	}
	w.lease.Release()
	if w.ending != nil && !w.deserted {
		w.ending()
	}
	w.self.HangUp()
}

// runErrands serves the controllers, and reports whether it was the DVM's end that stopped it.
func (w *warden) runErrands() (ended bool) {
	for {
		input, _ := w.inbox.Take(nil)
		switch input := input.(type) {
		case abandonment:
			w.err = api.Errorf(api.CodeDVMLost, "%v", input.cause)
			return false
		case state.End:
			w.do(input)
			w.deserted = input.Deserted
			return true
		case state.TookOver:
			close(w.tookOver)
		case loop.Arrived:
			w.manager.arrived(input.Node)
		case state.Action:
			w.do(input)
		case state.Event:
			w.self.Send(loop.Errand(input))
		default:
			w.self.Send(input)
		}
	}
}

// keepController runs one controller after another until closing, and returns the last one's failure.
func (w *warden) keepController() error {
	for crashes := 0; ; {
		began := time.Now()
		err := w.runController()
		select {
		case <-w.closing:
			return err
		default:
		}
		exit, _ := errors.AsType[*proc.ExitError](err)
		if exit != nil && exit.Status.Signal != 0 || time.Since(began) > crashLoop {
			crashes = 0
		}
		crashes++
		switch {
		case exit != nil && exit.Status.Code == statusReplaced:
			w.post(abandonment{journal.ErrReplaced})
			return nil
		case crashes == crashLimit:
			const format = "the controller keeps failing: %w; once that is mended, prte --journal takes the DVM over"
			w.post(abandonment{fmt.Errorf(format, err)})
			return nil
		case crashes == 1:
			w.log.Warn("starting the controller again: " + strings.TrimSpace(fmt.Sprint(err)))
		}
		time.Sleep(crashPause - time.Since(began))
	}
}

// runController returns when the process has gone, so that no two write one log. One whose link
// has fallen silent is killed.
func (w *warden) runController() error {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "controller"), os.NewFile(uintptr(fds[1]), "prte")
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	ours.Close()
	if err != nil {
		return err
	}
	l := link.New(conn)
	l.Send(w.commission)
	w.self.Attach(l, w.welcome)

	ctx, kill := context.WithCancelCause(context.Background())
	defer kill(nil)
	defer l.Abort(link.ErrClosed) //nolint:errcheck // The process's end says more.
	go func() {
		<-l.Ended()
		if errors.Is(l.Abort(link.ErrClosed), core.ErrSilent) {
			kill(errors.New("it had fallen silent"))
		} else { // It is ending by itself, and its status says why.
			time.AfterFunc(closingTime, func() { kill(errors.New("the controller did not finish")) })
		}
	}()
	_, err = proc.Run(ctx,
		&proc.Command{Path: "/proc/self/exe", Args: []string{os.Args[0], role.Controller}, Files: []*os.File{theirs}})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
