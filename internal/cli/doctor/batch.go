package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/launch/batchlaunch"
	"github.com/goprte/goprte/internal/launch/registry"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/secure"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/ras"
)

// A Manager is a resource manager's launcher, as a launch would set it up.
type Manager struct {
	Launcher string
	Options  registry.Options
	// Include, Exclude and Ports limit the addresses that the probes dial.
	Include, Exclude []string
	Ports            string
	// Timeout is how long a probe may take to dial in.
	Timeout time.Duration
}

// An introduction is the first thing that a probe says when it has dialled.
type introduction struct{ Node string }

// A dialIn makes a manager's launcher, whose probes dial us, look like a login launcher,
// which hands over links. It serves one launch, whose goroutines end when it is closed.
type dialIn struct {
	plm.Launcher
	listener net.Listener
	key      *secure.Key
	timeout  time.Duration

	mu       sync.Mutex
	reporter plm.Reporter
	waiting  ras.Pool[*plm.Target]
}

func newDialIn(probe plm.Daemon, m *Manager) (_ *dialIn, err error) {
	d := &dialIn{timeout: m.Timeout}
	probe.Secret = secure.NewSecret()
	if d.key, err = secure.NewKey(probe.Secret); err != nil {
		return nil, err
	}
	if d.listener, err = secure.Listen(m.Ports); err != nil {
		return nil, err
	}
	addresses, err := secure.Addresses(d.listener, m.Include, m.Exclude)
	if err == nil {
		probe.Args = append(probe.Args, role.Callback, "--contact", strings.Join(addresses, ","))
		d.Launcher, err = registry.New(m.Launcher, probe, m.Options)
	}
	if err != nil {
		d.listener.Close()
		return nil, err
	}
	return d, nil
}

func (d *dialIn) Launch(ctx context.Context, plan plm.Plan, r plm.Reporter) {
	d.reporter = r
	for _, t := range plan.Targets {
		d.waiting.Add(&t, named(t.Node))
	}
	go func() {
		late := time.AfterFunc(d.timeout, func() {
			d.Failed(plan.Targets, fmt.Errorf("its probe did not dial in within %v", d.timeout))
		})
		defer late.Stop()
		d.key.Serve(d.listener, d.answer)
	}()
	d.Launcher.Launch(ctx, plan, d)
}

func named(name string) *ras.Node {
	var n ras.Node
	n.Name = name
	return &n
}

// claim takes a node off the list of those that are waited for, so that each is reported once.
func (d *dialIn) claim(node string) (plm.Target, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t, found := d.waiting.Find(node)
	if !found {
		return plm.Target{}, false
	}
	d.waiting.Remove(t, named(t.Node))
	return *t, true
}

func (d *dialIn) answer(conn net.Conn) {
	// The probe says no more until it is asked, so the decoder reads nothing beyond this.
	var hello introduction
	_ = conn.SetReadDeadline(time.Now().Add(answerFor))
	_ = json.NewDecoder(conn).Decode(&hello) // One that dialled two addresses drops one, and names no node.
	_ = conn.SetReadDeadline(time.Time{})
	t, found := d.claim(hello.Node)
	if !found {
		conn.Close()
		return
	}
	if pacer, paces := d.Launcher.(batchlaunch.Pacer); paces {
		pacer.Arrived(t.Node)
	}
	d.reporter.Connected(t, conn)
}

// Connected is for login launchers.
func (d *dialIn) Connected(_ plm.Target, link io.ReadWriteCloser) { link.Close() }

func (d *dialIn) Failed(targets []plm.Target, err error) {
	for _, t := range targets {
		if t, found := d.claim(t.Node); found {
			d.reporter.Failed([]plm.Target{t}, err)
		}
	}
}

func (d *dialIn) Close() {
	d.listener.Close()
	d.Launcher.Close()
}

// probeForManager is the main of a probe that dials. args are a callback daemon's options.
func probeForManager(args []string) int {
	conn, err := dialDoctor(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return answerQuestions(conn)
}

func dialDoctor(args []string) (net.Conn, error) {
	o, err := secure.ReadCallback(args)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), answerFor)
	defer cancel()
	conn, err := o.Key.Dial(ctx, o.Contact)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the doctor (check firewalls, and prte_if_include): %w", err)
	}
	return conn, json.NewEncoder(conn).Encode(introduction{o.Node})
}
