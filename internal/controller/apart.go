package controller

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/clock"
	"github.com/goprte/goprte/internal/controller/journal"
	"github.com/goprte/goprte/internal/controller/loop"
	"github.com/goprte/goprte/internal/image"
	"github.com/goprte/goprte/internal/mailbox"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/tree"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

// A commission is the first message to a controller that is a process apart.
type commission struct {
	loop.Orders
	journal   string
	heartbeat time.Duration
}

var commissions = sync.OnceValue(func() image.Codec[commission] { return image.For[commission]() })

const (
	// statusReplaced is the exit status of a controller that has found its journal taken over.
	statusReplaced = 75
	// batchLimit is how many bytes of inputs are journalled together, at most.
	batchLimit = 1 << 20
)

// Main is the process of such a controller, and returns its exit status. It ends with its link,
// and its goroutines with it.
func Main() int {
	err := serveApart()
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, err)
	if errors.Is(err, journal.ErrReplaced) {
		return statusReplaced
	}
	return api.StatusFailure
}

func serveApart() error {
	conn, err := net.FileConn(os.Stdin)
	if err != nil {
		return fmt.Errorf("this is for prte's own use: %w", err)
	}
	prte := link.New(conn)
	first, err := prte.Recv()
	errand, ok := first.(*wire.Errand)
	if !ok {
		return errors.Join(errors.New("prte did not say what to do"), err)
	}
	var given commission
	if err := commissions().Decode(errand.Body, &given); err != nil {
		return err
	}
	dir, err := journal.OpenDir(given.journal)
	if err != nil {
		return err
	}
	var inbox mailbox.Box[loop.Input]
	d := &loop.Durable{
		Orders: given.Orders, Folder: dir, Clock: clock.System{},
		Post: func(input loop.Input) { inbox.Put(input) },
		Release: func(m wire.Message) {
			if down, ok := m.(*wire.Down); ok && down.Lane == wire.Bulk {
				prte.SendBulk(m)
			} else {
				prte.Send(m)
			}
		},
	}
	d.Pid = os.Getpid()
	go beat(prte, given.heartbeat)
	go receive(prte, &inbox)
	go passOnSignals(&inbox)
	if err := d.Start(); err != nil {
		return err
	}
	return drive(d, &inbox)
}

// drive journals together all the inputs that came while the last were being synced.
func drive(d *loop.Durable, inbox *mailbox.Box[loop.Input]) error {
	for {
		input, open := inbox.Take(nil)
		switch {
		case !open && d.Ended():
			return d.Close()
		case !open:
			return nil
		}
		if err := d.Take(input); err != nil {
			return err
		}
		if inbox.Len() > 0 && d.Pending() < batchLimit {
			continue
		}
		if err := d.Commit(); err != nil {
			return err
		}
	}
}

// beat goes on while the file system hangs, since another controller would only hang too.
func beat(prte *link.Link, interval time.Duration) {
	for range time.Tick(interval) {
		prte.Send(&wire.Heartbeat{})
	}
}

func receive(prte *link.Link, inbox *mailbox.Box[loop.Input]) {
	defer inbox.Close()
	var unpacker tree.Unpacker
	for {
		message, err := prte.Recv()
		if err != nil {
			return
		}
		if up, ok := message.(*wire.Up); ok && unpacker.Unpack(up) == nil {
			inbox.Put(up)
		}
	}
}

// passOnSignals has a signal that ends a DVM do so whichever of its two processes gets it.
func passOnSignals(inbox *mailbox.Box[loop.Input]) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	for range signals {
		inbox.Put(state.Shutdown{})
	}
}
