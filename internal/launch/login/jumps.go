package login

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/goprte/goprte/internal/launch/sshconfig"
)

// jumps shares one login to each jump host among all the hosts behind it, which
// keeps a large launch under that host's MaxStartups.
type jumps struct {
	mu      sync.Mutex
	byRoute map[string]*jump
}

type jump struct {
	connect func() (*client, error)
	users   int // byRoute counts as one
}

func routeName(route []*sshconfig.Host) string {
	var name strings.Builder
	for _, host := range route {
		fmt.Fprintf(&name, "%s@%s ", host.User, host.Address())
	}
	return name.String()
}

func (js *jumps) acquire(ctx context.Context, d *Dialer, route []*sshconfig.Host) (*client, func(), error) {
	key := routeName(route)
	js.mu.Lock()
	j := js.byRoute[key]
	if j == nil {
		j = &jump{users: 1, connect: sync.OnceValues(func() (*client, error) { return d.connect(ctx, route) })}
		if js.byRoute == nil {
			js.byRoute = map[string]*jump{}
		}
		js.byRoute[key] = j
	}
	j.users++
	js.mu.Unlock()

	c, err := j.connect()
	if err != nil {
		js.mu.Lock()
		defer js.mu.Unlock()
		if js.byRoute[key] == j {
			delete(js.byRoute, key) // so that a retry tries again
		}
		return nil, nil, err
	}
	return c, func() { js.release(j) }, nil
}

func (js *jumps) release(j *jump) {
	js.mu.Lock()
	j.users--
	last := j.users == 0
	js.mu.Unlock()
	if last {
		if c, err := j.connect(); err == nil {
			c.close()
		}
	}
}

func (js *jumps) close() {
	js.mu.Lock()
	all := js.byRoute
	js.byRoute = nil
	js.mu.Unlock()
	for _, j := range all {
		js.release(j)
	}
}
