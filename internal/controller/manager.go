package controller

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"

	"github.com/goprte/goprte/internal/launch/batchlaunch"
	"github.com/goprte/goprte/internal/launch/registry"
	"github.com/goprte/goprte/internal/mailbox"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/ras"
	"github.com/goprte/goprte/state"
)

// A manager carries out the actions that go to a resource manager. Only the
// controller's goroutine calls it.
type manager struct {
	log   *slog.Logger
	inbox *mailbox.Box[any]
	// launcher is nil unless daemons dial in, and grower unless there is more to
	// be had.
	launcher plm.Launcher
	grower   ras.Grower

	launches map[uint32]context.CancelFunc
	tickets  map[uint64]context.CancelFunc
	// calls counts the goroutines that wait on the grower.
	calls sync.WaitGroup
}

func (s *setup) newManager(contact []string, inbox *mailbox.Box[any]) (*manager, error) {
	m := &manager{
		log: s.Log, inbox: inbox,
		launches: map[uint32]context.CancelFunc{}, tickets: map[uint64]context.CancelFunc{},
	}
	if s.key == nil || s.state.Mode != state.Launched {
		return m, nil
	}
	d, err := registry.Describe(role.Callback, s.LaunchAgent)
	if err != nil {
		return nil, err
	}
	d.Args = append(d.Args, "--contact", strings.Join(contact, ","))
	d.Secret, d.Outlive = s.secret, s.Journal != ""
	if s.enclosing != nil {
		m.launcher = &nested{parent: s.enclosing, daemon: d}
		return m, nil
	}
	if s.allocation != nil && s.allocation.Manager == s.launcher {
		m.grower = registry.Grower(s.allocation)
	}
	s.state.CanAcquire = m.grower != nil
	m.launcher, err = registry.New(s.launcher, d, registry.Options{
		Concurrency: s.SSH.Concurrency,

		Allocation: s.allocation, SlurmArgs: s.SlurmArgs, Args: s.ManagerArgs, Log: s.Log,
		OutlivesNodes: s.Purpose != wire.OneJob,
	})
	return m, usage(err)
}

func (m *manager) do(action state.Action) {
	switch a := action.(type) {
	case state.Launch:
		ctx, cancel := context.WithCancel(context.Background())
		m.launches[a.Plan.ID] = cancel
		m.launcher.Launch(ctx, a.Plan, reporter{a.Plan.ID, m.inbox})
	case state.Abandon:
		cancel(m.launches, a.Launch)
	case state.AcquireNodes:
		ctx, cancel := context.WithCancel(context.Background())
		m.tickets[a.Ticket] = cancel
		m.calls.Go(func() {
			allocation, err := m.grower.Acquire(ctx, a.Count)
			m.inbox.Put(state.Granted{Ticket: a.Ticket, Allocation: allocation, Err: err})
		})
	case state.Withdraw:
		cancel(m.tickets, a.Ticket)
	case state.ReleaseNode:
		m.calls.Go(func() {
			if err := m.grower.Release(context.Background(), a.Allocation, []string{a.Node}); err != nil {
				m.log.Warn("cannot give a node back", "node", a.Node, "job", a.Allocation, "error", err)
			}
		})
	}
}

// observe tells a launcher that paces itself of each daemon that dials in.
func (m *manager) observe(event state.Event, _ []state.Action) {
	if received, ok := event.(state.Received); ok {
		if request, dialled := received.Message.(*wire.JoinRequest); dialled {
			m.arrived(request.Join.Node)
		}
	}
}

func (m *manager) arrived(node string) {
	if pacer, paces := m.launcher.(batchlaunch.Pacer); paces {
		pacer.Arrived(node)
	}
}

func cancel[K comparable](pending map[K]context.CancelFunc, key K) {
	if cancel := pending[key]; cancel != nil {
		cancel()
		delete(pending, key)
	}
}

// close ends the launcher's commands and gives back what was acquired. The daemons
// must have been told to exit.
func (m *manager) close() {
	for ticket := range m.tickets {
		cancel(m.tickets, ticket)
	}
	if m.launcher != nil {
		m.launcher.Close()
	}
	m.calls.Wait()
	if m.grower != nil {
		if err := m.grower.Close(); err != nil {
			m.log.Warn("cannot give acquired nodes back", "error", err)
		}
	}
}

// A reporter posts what a batch launcher says of one launch.
type reporter struct {
	launch uint32
	inbox  *mailbox.Box[any]
}

// Connected is for login launchers, which the controller does not run.
func (r reporter) Connected(_ plm.Target, link io.ReadWriteCloser) { link.Close() }

func (r reporter) Failed(targets []plm.Target, err error) {
	failed := &wire.LaunchFailed{Launch: r.launch, Reason: err.Error()}
	for _, t := range targets {
		failed.Vpids = append(failed.Vpids, t.Vpid)
	}
	r.inbox.Put(failed)
}
