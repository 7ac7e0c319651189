package controller

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/clock"
	"github.com/goprte/goprte/internal/controller/loop"
	"github.com/goprte/goprte/internal/launch/registry"
	"github.com/goprte/goprte/internal/mailbox"
	"github.com/goprte/goprte/internal/node/daemon"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/internal/transport/rendezvous"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

// A Controller is a running DVM. One goroutine, from Start until Wait returns,
// owns its state machine and the root of its tree, or with a journal does the errands
// of the process that has those.
type Controller struct {
	log     *slog.Logger
	self    *daemon.Daemon
	manager *manager
	ending  func()

	inbox mailbox.Box[loop.Input]

	done chan struct{}
	err  error
}

// Start begins to form a DVM, and returns without waiting for its daemons.
func Start(cfg Config) (*Controller, error) {
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if cfg.Journal != "" {
		return startJournalled(cfg, host)
	}
	s, tools, err := newSetup(cfg, host, "")
	if err != nil {
		return nil, err
	}
	c := newController(cfg)
	report, err := c.open(s,
		daemon.Options{Node: s.ownName(), Tools: tools, ToController: func(m wire.Message) { c.post(m) }})
	if err != nil {
		return nil, err
	}
	go c.run(state.New(s.state), report)
	return c, nil
}

func newController(cfg Config) *Controller {
	return &Controller{log: cfg.Log, ending: cfg.Ending, done: make(chan struct{})}
}

// newSetup reads a Config, for a DVM of that name or else of a new one, and opens its socket.
func newSetup(cfg Config, host, name string) (s *setup, tools *net.UnixListener, err error) {
	if name == "" {
		short, _, _ := strings.Cut(host, ".")
		name, tools, err = claimName(cmp.Or(cfg.Tool, "prte") + "-" + short)
	} else {
		tools, err = reclaimName(name)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot open the socket for tools: %w", err)
	}
	s = &setup{Config: cfg, host: host}
	s.state.Status = api.Status{
		Name: name, Host: host, Pid: os.Getpid(), Version: build.Version(), Started: time.Now(),
		BatchJob: batchvars.JobID(os.Getenv, ""),
	}
	if err := s.read(); err != nil {
		tools.Close()
		s.close()
		return nil, nil, err
	}
	return s, tools, nil
}

// open starts the controller's daemon, for which it completes o, and its launcher. It returns
// that daemon's report.
func (c *Controller) open(s *setup, o daemon.Options) (report *wire.Report, err error) {
	o.Settings, o.TmpDir, o.Log, o.NewLauncher = s.state.Settings, s.LocalTmpDir, s.Log, registry.Login
	o.Key, o.Ports = s.key, s.ports
	if c.self, err = daemon.New(o); err != nil {
		s.close()
		return nil, err
	}
	if c.manager, err = s.newManager(c.self.Addresses(), &c.inbox); err != nil {
		c.self.Close()
		s.close()
		return nil, err
	}
	c.self.Report(func(m wire.Message) { report = m.(*wire.Report) })
	if s.Purpose == wire.Persistent {
		if _, err := c.URI(); err != nil {
			c.log.Warn("PMIx tools cannot find this DVM", "error", err)
		}
	}
	return report, nil
}

// claimName names the DVM by opening its socket. Containers on the host's network
// share the names of sockets and not their process ids, so the usual one may be taken.
func claimName(prefix string) (name string, tools *net.UnixListener, err error) {
	pid := strconv.Itoa(os.Getpid())
	name = prefix + "-" + pid
	tools, err = rendezvous.Listen(rendezvous.Address{DVM: name})
	if errors.Is(err, syscall.EADDRINUSE) {
		name = prefix + "-" + strings.ToLower(rand.Text()[:6]) + "-" + pid
		tools, err = rendezvous.Listen(rendezvous.Address{DVM: name})
	}
	return name, tools, err
}

// Connect returns a connection for a tool within this process.
func (c *Controller) Connect() wire.Conn { return c.self.Connect("") }

// URI lets PMIx tools find the DVM, and returns the address that they use.
func (c *Controller) URI() (string, error) { return c.self.Advertise() }

// Suspend must be called before this process stops itself, so that the daemons do
// not take its silence for a cut cable.
func (c *Controller) Suspend() { c.self.Pause() }

// Shutdown stops the jobs, with their grace, and ends the DVM. It does not block.
func (c *Controller) Shutdown() { c.inbox.Put(state.Shutdown{}) }

// Wait returns when the DVM has ended and every node has cleaned up. The error is
// why the DVM could not form.
func (c *Controller) Wait() error {
	<-c.done
	return c.err
}

func (c *Controller) run(machine *state.Machine, report *wire.Report) {
	defer close(c.done)
	l := &loop.Loop{Machine: machine, Clock: clock.System{}, Post: c.post, ToDaemon: c.self.Handle, Do: c.do}
	l.Observe = c.manager.observe
	l.Take(state.Start{Report: report})
	for !l.Ended() {
		input, _ := c.inbox.Take(nil)
		l.Take(input)
	}
	c.inbox.Close()
	c.self.Close()
	c.manager.close()
	if c.ending != nil {
		c.ending()
	}
	c.self.HangUp()
}

func (c *Controller) post(input loop.Input) { c.inbox.Put(input) }

func (c *Controller) do(action state.Action) {
	switch a := action.(type) {
	case state.Log:
		c.log.Log(context.Background(), a.Level, a.Text)
	case state.End:
		if a.Err != nil {
			c.err = a.Err
		}
	default:
		c.manager.do(action)
	}
}
