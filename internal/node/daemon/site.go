package daemon

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/secure"
	"github.com/goprte/goprte/internal/transport/wire"
)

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
		cancel()
		if err == nil {
			return status(serve(parent, welcome, Options{dialer: d, Key: key}))
		}
		if err.Error() != said {
			said = err.Error()
			status(fmt.Errorf("%w; trying again", err))
		}
		time.Sleep(delay)
	}
}
