package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/secure"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
)

const (
	// dialLimit bounds one try at another daemon's addresses.
	dialLimit = 30 * time.Second
	// joinLimit bounds the wait for a parent, which may itself be slow to start.
	joinLimit = 10 * time.Minute
)

// A dialer finds a daemon its parent.
type dialer struct {
	key        *secure.Key
	controller []string
}

// join asks the controller where to go, and goes there. It never dials one of own,
// the daemon's own addresses, which a parent on another host may have too.
func (d *dialer) join(ctx context.Context, join wire.Join, own []string) (*link.Link, *wire.Welcome, error) {
	join.Build = wire.Source()
	addresses := d.controller
	for {
		addresses = slices.DeleteFunc(slices.Clone(addresses), func(a string) bool { return slices.Contains(own, a) })
		l, welcome, err := d.ask(ctx, addresses, join)
		if err != nil {
			return nil, nil, err
		}
		next, referred := core.Referred(join, welcome)
		if !referred {
			return l, welcome, nil
		}
		l.Close()
		join = next
		addresses = welcome.Addresses
	}
}

func (d *dialer) ask(ctx context.Context, addresses []string, join wire.Join) (*link.Link, *wire.Welcome, error) {
	dialling, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	conn, err := d.key.Dial(dialling, addresses)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot reach the DVM (check firewalls, and prte_if_include): %w", err)
	}
	l := link.New(conn)
	defer context.AfterFunc(ctx, func() { _ = l.Abort(errors.New("the DVM did not answer in time")) })()
	l.Send(&join)
	message, err := l.Recv()
	switch m := message.(type) {
	case *wire.Welcome:
		return l, m, nil
	case *wire.Dismiss:
		err = fmt.Errorf("the DVM refused this daemon: %s", m.Reason)
	}
	l.Close()
	return nil, nil, cmp.Or(err, fmt.Errorf("the DVM answered with a %T", message))
}

// redial finds an orphan a new parent. It ends with the daemon, if not before.
func (d *Daemon) redial(a core.Redial) {
	ctx, cancel := context.WithTimeout(d.ctx, a.Timeout)
	defer cancel()
	l, welcome, err := d.options.dialer.join(ctx, a.Join, d.addresses)
	if err != nil {
		d.apply(core.RedialFailed{Err: err})
		return
	}
	d.Attach(l, welcome)
}

// dialOrphan takes the place of a login to an orphan's node.
func (d *Daemon) dialOrphan(ctx context.Context, addresses []string, orphan plm.Target, r plm.Reporter) {
	ctx, cancel := context.WithTimeout(ctx, d.options.Settings.LoginTimeout())
	defer cancel()
	addresses = slices.DeleteFunc(slices.Clone(addresses), func(a string) bool { return slices.Contains(d.addresses, a) })
	if conn, err := d.options.Key.Dial(ctx, addresses); err != nil {
		r.Failed([]plm.Target{orphan}, fmt.Errorf("cannot reach its daemon: %w", err))
	} else {
		r.Connected(orphan, conn)
	}
}

// answer serves a connection that another daemon of this DVM has dialled.
func (d *Daemon) answer(conn net.Conn) {
	l := link.New(conn)
	message, _ := firstMessage(l, firstMessageLimit) // One that dialled two addresses drops one.
	join, isJoin := message.(*wire.Join)
	switch _, adopts := message.(*wire.Rejoin); {
	case adopts && d.options.Identity.Vpid != 0:
		d.rejoin(l)
	case !isJoin:
		l.Close()
	case join.Build != wire.Source():
		l.Send(&wire.Dismiss{Reason: "it is another build of goprte than the controller, which is " + build.Version()})
		l.Close()
	default:
		id := d.register(l)
		d.apply(core.Dialled{Link: id, Join: join})
		go d.read(id, l, d.apply)
	}
}
