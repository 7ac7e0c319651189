// Package login runs one command on another host, by ssh, and knows nothing of daemons.
//
// It speaks ssh in process where it can do exactly what the user's configuration says,
// which saves a process a host, and otherwise runs ssh itself or the program that the
// user named.
package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/launch/sshconfig"
	"github.com/goprte/goprte/plm"
)

const (
	// DefaultTimeout bounds a login when nothing else does.
	DefaultTimeout = 30 * time.Second
	// RetryAfter is the least pause after a failed login. By default sshd charges 5 seconds
	// for each, and locks out an address that owes more than 15.
	RetryAfter = 6 * time.Second
	// hangUpAfter is how long a login lasts once its session is closed.
	hangUpAfter = 3 * time.Second
	// drainTimeout is how long we wait for the standard error of a command that has
	// ended, in case a descendant holds it open.
	drainTimeout = 100 * time.Millisecond
)

// StatusConnectionFailed is what ssh exits with for a failure of its own.
const StatusConnectionFailed = 255

// A Session is a running command. Reads and writes are its standard output and
// input. Close unblocks them and ends the input, after what was written.
type Session interface {
	io.ReadWriteCloser
	// Kill closes the session and ends it now. A remote command may live on.
	Kill()
	// Done is closed when the session has ended and its stderr is delivered.
	Done() <-chan struct{}
	// Status is valid after Done: the exit status, 128 plus the number of a
	// fatal signal, or StatusConnectionFailed.
	Status() int
}

// A Dialer logs in to the hosts of one launch. It reads the configuration, each
// key and each known_hosts file at most once.
type Dialer struct {
	program Program
	timeout time.Duration
	config  func() (*sshconfig.Config, error)
	keys    keyring
	known   memo[sshconfig.KnownHosts]
	jumps   jumps

	refusals refusals
	scouts   scouts
}

// NewDialer returns a Dialer. A timeout of 0 leaves it to the configuration.
func NewDialer(program Program, timeout time.Duration) *Dialer {
	d := &Dialer{program: program, timeout: timeout}
	d.config = sync.OnceValues(func() (*sshconfig.Config, error) {
		me, err := user.Current()
		if err != nil {
			return nil, err
		}
		return sshconfig.Load(sshconfig.Account{Name: me.Username, Home: me.HomeDir}, "/etc/ssh", program.extra)
	})
	return d
}

// Close releases what logins share. Sessions that were started go on.
func (d *Dialer) Close() {
	d.keys.close()
	d.jumps.close()
}

// Timeout is the bound on a whole login to t. The configuration's ConnectTimeout
// may lengthen it, but as with ssh a short one bounds only the connection.
func (d *Dialer) Timeout(t plm.Target) time.Duration {
	if d.timeout == 0 && d.program.builtin {
		if route, err := d.route(t); err == nil {
			return max(route[len(route)-1].ConnectTimeout, DefaultTimeout)
		}
	}
	return cmp.Or(d.timeout, DefaultTimeout)
}

func (d *Dialer) route(t plm.Target) ([]*sshconfig.Host, error) {
	config, err := d.config()
	if err != nil {
		return nil, err
	}
	name, user := t.Node, t.User
	if at := strings.LastIndexByte(name, '@'); at >= 0 {
		name, user = name[at+1:], cmp.Or(user, name[:at])
	}
	return config.Route(name, user, t.Port)
}

// A Command gives the text for the login shell. byProgram says that a program makes
// the login, and so that the session's input may not reach the command.
type Command func(byProgram bool) string

// Start has the login shell on t run command. When a program does the login,
// its failure shows later, as the session's status and words on stderr.
func (d *Dialer) Start(ctx context.Context, t plm.Target, command Command, stderr io.Writer) (Session, error) {
	if t.Node == "" || t.Node[0] == '-' {
		return nil, fmt.Errorf("%q is not a host name", t.Node)
	}
	run := func(stderr io.Writer) (Session, error) { return d.program.start(t, d.timeout, command(true), stderr) }
	if d.program.builtin {
		route, err := d.route(t)
		if err == nil {
			var session Session
			if session, err = d.startInProcess(ctx, route, d.Timeout(t), command(false), stderr); err == nil {
				return session, nil
			}
		}
		// ssh may know a way in, and if not it gives the reason in words that
		// users know. Only a slow failure is not worth having twice.
		if ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, syscall.EHOSTUNREACH) {
			return nil, err
		}
		if _, missing := d.program.find(); missing != nil {
			return nil, fmt.Errorf("%w (and there is no ssh on PATH to try)", err)
		}
		if len(route) > 1 {
			return d.scouts.start(ctx, route[:len(route)-1], stderr, run)
		}
	}
	return run(stderr)
}

// A memo computes each value once, however many goroutines ask.
type memo[V any] struct{ values sync.Map }

func (m *memo[V]) get(key string, compute func() V) V {
	value, _ := m.values.LoadOrStore(key, sync.OnceValue(compute))
	return value.(func() V)()
}
