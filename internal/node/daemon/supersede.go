package daemon

import (
	"errors"

	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/rendezvous"
	"github.com/goprte/goprte/internal/transport/wire"
)

// With a journal, a daemon that was cut off keeps its ranks for as long as it would wait for a
// controller. They must not run beside those of the node's next daemon.

// supersede ends the earlier daemons of a node, and waits until their ranks have gone. It fails if
// the welcome is that of a controller which has been replaced.
func supersede(welcome *wire.Welcome) error {
	settings := welcome.Settings
	found, _, _ := rendezvous.All() // Those that cannot be found end in their own time.
	for _, a := range found {
		if a.DVM != settings.DVM || a.Vpid == 0 {
			continue
		}
		if conn, err := rendezvous.Dial(a); err == nil {
			l := link.New(conn)
			l.Send(&wire.Supersede{Node: welcome.Node, Epoch: welcome.Epoch})
			answer, _ := firstMessage(l, settings.LinkTimeout) // Consent is the end of the link.
			l.Close()
			if refusal, ok := answer.(*wire.Dismiss); ok {
				return errors.New(refusal.Reason)
			}
		}
	}
	return nil
}

// superseded ends the daemon if the notice is for its node. The link then ends with the process.
func (d *Daemon) superseded(l *link.Link, notice *wire.Supersede) {
	if notice.Node != d.options.Node || d.options.Identity.Vpid == 0 {
		l.Close()
		return
	}
	d.mu.Lock()
	yields := d.core.YieldsTo(notice.Epoch)
	d.mu.Unlock()
	if !yields {
		l.Send(&wire.Dismiss{Reason: "the node has a daemon of a later controller"})
		l.Close()
		return
	}
	d.apply(core.Quit{Err: errors.New("its node has a new daemon")})
	_, _ = l.Recv() // It keeps the link from being collected.
}
