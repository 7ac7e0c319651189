package daemon

import (
	"context"

	"github.com/goprte/goprte/internal/transport/secure"
	"github.com/goprte/goprte/internal/transport/wire"
)

// runCallback is a daemon that a resource manager started. Its options are
// described in package role.
func runCallback(args []string) error {
	c, err := secure.ReadCallback(args)
	if err != nil {
		return err
	}
	join := wire.Join{Launch: c.Launch, Node: c.Node, Index: c.Index}
	d := &dialer{key: c.Key, controller: c.Contact}
	ctx, cancel := context.WithTimeout(context.Background(), joinLimit)
	parent, welcome, err := d.join(ctx, join, nil)
	cancel()
	if err != nil {
		return err
	}
	return serve(parent, welcome, Options{dialer: d, Key: c.Key})
}
