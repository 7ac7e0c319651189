package daemon

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/secure"
	"github.com/goprte/goprte/internal/transport/wire"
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
		l, welcome, err := d.knock(ctx, addresses, join)
		if err != nil || len(welcome.Addresses) == 0 {
			return l, welcome, err
		}
		l.Close()
		addresses, join.Identity = welcome.Addresses, welcome.Identity
	}
}

func (d *dialer) knock(ctx context.Context, addresses []string, join wire.Join) (*link.Link, *wire.Welcome, error) {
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

// runCallback is a daemon that a resource manager started. Its options are
// described in package role.
func runCallback(args []string) error {
	flags := flag.NewFlagSet("prted", flag.ContinueOnError)
	contact, launch := flags.String("contact", "", ""), flags.Uint("launch", 0, "")
	node, nodeVar, indexVar := flags.String("node", "", ""), flags.String("node-var", "", ""), flags.String("index-var", "", "")
	secretFile, unlink := flags.String("secret-file", "", ""), flags.Bool("unlink", false, "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if executable, err := os.Executable(); *unlink && err == nil {
		_ = os.Remove(executable) // Another daemon may share the folder, and have been first.
	}

	secret, err := os.Getenv(role.SecretVar), os.Unsetenv(role.SecretVar)
	if *secretFile != "" {
		secret, err = secure.ReadSecret(*secretFile)
	}
	if err != nil || secret == "" {
		return errors.Join(errors.New("the launcher did not pass on the DVM's secret"), err)
	}
	key, err := secure.NewKey(secret)
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // The index may do instead.
	join := wire.Join{Launch: uint32(*launch), Node: cmp.Or(*node, os.Getenv(*nodeVar), host), Index: -1}
	if index, err := strconv.Atoi(os.Getenv(*indexVar)); err == nil {
		join.Index = index
	}

	d := &dialer{key: key, controller: strings.Split(*contact, ",")}
	ctx, cancel := context.WithTimeout(context.Background(), joinLimit)
	parent, welcome, err := d.join(ctx, join, nil)
	if cancel(); err != nil {
		return err
	}
	return serve(parent, welcome, Options{}, d)
}

// A SiteConfig is for a daemon that the site starts itself.
type SiteConfig struct {
	// Controller is HOST or HOST:PORT.
	Controller string
	KeyFile    string
	// Node is its name in the controller's resource file. The default is the host's.
	Node string
}

// Site runs such a daemon, and returns its exit status. It keeps trying until the
// controller takes it, since either may start first.
func Site(c SiteConfig) int {
	secret, err := secure.ReadSecret(c.KeyFile)
	if err != nil {
		return status(err)
	}
	key, err := secure.NewKey(secret)
	if err != nil {
		return status(err)
	}
	if _, _, err := net.SplitHostPort(c.Controller); err != nil {
		c.Controller = net.JoinHostPort(c.Controller, strconv.Itoa(role.DefaultPort))
	}
	host, _ := os.Hostname() // The controller says if it knows no such node.
	d := &dialer{key: key, controller: []string{c.Controller}}
	said := ""
	for delay := 100 * time.Millisecond; ; delay = min(2*delay, 2*time.Second) {
		ctx, cancel := context.WithTimeout(context.Background(), joinLimit)
		parent, welcome, err := d.join(ctx, wire.Join{Node: cmp.Or(c.Node, host), Index: -1}, nil)
		if cancel(); err == nil {
			return status(serve(parent, welcome, Options{}, d))
		}
		if err.Error() != said {
			said = err.Error()
			status(fmt.Errorf("%w; trying again", err))
		}
		time.Sleep(delay)
	}
}
