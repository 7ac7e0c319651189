package dialback

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/secure"
)

// announcementWait is how long a connection may be ahead of its daemon's announcement.
const announcementWait = 4 * time.Second

// A Network limits where a Listener listens, as for secure.Listen and secure.Addresses.
type Network struct {
	Include, Exclude []string
	Ports            string
}

// A Listener takes the connections of any number of daemons, on one port that is open
// only while a Call is. Its goroutines end with that port, or within a bounded wait.
type Listener struct {
	Network

	mu        sync.Mutex
	calls     int
	port      net.Listener
	args      []string
	expected  map[string]*Call // by the daemon's name
	announced chan struct{}    // closed and replaced whenever expected grows
}

// A Call is the wait for one daemon. It must be closed.
type Call struct {
	// Args are to be added to the daemon's arguments.
	Args []string

	listener *Listener
	name     string
	arrived  chan net.Conn
	closed   chan struct{}
}

// Open begins a Call.
func (l *Listener) Open() (*Call, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.calls == 0 {
		if err := l.listen(); err != nil {
			return nil, err
		}
	}
	l.calls++
	return &Call{Args: l.args, listener: l, arrived: make(chan net.Conn), closed: make(chan struct{})}, nil
}

func (l *Listener) listen() error {
	key, name, err := secure.NewPair(func(name string) bool { return l.await(name) != nil })
	if err != nil {
		return err
	}
	port, err := secure.Listen(l.Ports)
	if err != nil {
		return err
	}
	addresses, err := secure.Addresses(port, l.Include, l.Exclude)
	if err != nil {
		port.Close()
		return err
	}
	l.port = port
	l.args = []string{flag, name, strings.Join(addresses, ",")}
	l.expected = map[string]*Call{}
	l.announced = make(chan struct{})
	go key.Serve(port, l.deliver)
	return nil
}

// await returns the Call that expects name, or nil if none does in time.
func (l *Listener) await(name string) *Call {
	timeout := time.After(announcementWait)
	for {
		l.mu.Lock()
		call := l.expected[name]
		announced := l.announced
		l.mu.Unlock()
		if call != nil {
			return call
		}
		select {
		case <-announced:
		case <-timeout:
			return nil
		}
	}
}

// deliver owns conn until a Call takes it.
func (l *Listener) deliver(conn net.Conn) {
	greeting := make([]byte, len(role.Greeting))
	_ = conn.SetReadDeadline(time.Now().Add(limit)) // if it is broken, the read says so
	_, err := io.ReadFull(conn, greeting)
	_ = conn.SetReadDeadline(time.Time{})
	if err == nil && string(greeting) == role.Greeting {
		if call := l.await(secure.PeerName(conn)); call != nil {
			select {
			case call.arrived <- conn:
				return
			case <-call.closed:
			}
		}
	}
	conn.Close()
}

// Expect lets in the daemon that has announced name.
func (c *Call) Expect(name string) {
	l := c.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.expected, c.name)
	c.name = name
	l.expected[name] = c
	close(l.announced)
	l.announced = make(chan struct{})
}

// Accept returns the connection of a daemon that has greeted. The caller owns it.
func (c *Call) Accept(ctx context.Context) (net.Conn, error) {
	select {
	case conn := <-c.arrived:
		return conn, nil
	case <-time.After(limit):
		return nil, fmt.Errorf("its connection did not arrive within %v", limit)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close ends the Call, and leaves an accepted connection open.
func (c *Call) Close() {
	l := c.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	close(c.closed)
	delete(l.expected, c.name)
	l.calls--
	if l.calls == 0 {
		l.port.Close()
	}
}
