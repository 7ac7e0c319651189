package prtectl

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/command"
)

const (
	// keptEvents is more events than a view has room for.
	keptEvents = 64
	// A view is drawn at least every idlePeriod, and at most every busyPeriod.
	idlePeriod = time.Second
	busyPeriod = 250 * time.Millisecond
)

// recent holds the latest events of a DVM.
type recent struct {
	mu     sync.Mutex
	events []client.Event
	// news has a value when there are events that have not been drawn.
	news chan struct{}
}

func (r *recent) add(e *client.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events[max(len(r.events)+1-keptEvents, 0):], *e)
	select {
	case r.news <- struct{}{}:
	default:
	}
	return nil
}

func (r *recent) list() []client.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.events
}

// watch shows the DVM until q is pressed, a signal comes or the DVM ends. On a terminal each
// view replaces the last; elsewhere they follow one another.
func (t *tool) watch(ctx context.Context, c *client.Client, _ []string) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	go func() {
		select {
		case caught := <-signals:
			sig, _ := caught.(syscall.Signal)
			cancel(command.Silent(api.StatusSignalBase + int(sig)))
		case <-ctx.Done():
		}
	}()
	var keys keyboard
	if t.con.StdoutIsTerminal() && !t.json {
		keys = readKeys(func() { cancel(errQuit) })
	}
	defer keys.restore()
	err = t.redraw(ctx, c, keys)
	if !errors.Is(context.Cause(ctx), errQuit) {
		return err
	}
	return nil
}

var errQuit = errors.New("the user has pressed q")

func (t *tool) redraw(ctx context.Context, c *client.Client, keys keyboard) error {
	stream, err := c.FollowEvents(ctx, client.EventOptions{Past: true, Notable: true})
	if err != nil {
		return err
	}
	events := &recent{news: make(chan struct{}, 1)}
	go func() { _ = follow(ctx, stream, events.add) }() // The next query finds out why it ended.

	for {
		v, err := queryView(ctx, c)
		if err != nil {
			return err
		}
		v.events = events.list()
		keys.take()
		if err := t.show(v); err != nil {
			return err
		}
		time.Sleep(busyPeriod)
		select {
		case <-events.news:
		case <-time.After(idlePeriod - busyPeriod):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func queryView(ctx context.Context, c *client.Client) (v *view, err error) {
	v = &view{now: time.Now()}
	if v.status, err = c.Status(ctx); err != nil {
		return nil, err
	}
	if v.nodes, err = c.Nodes(ctx); err != nil {
		return nil, err
	}
	if v.reservations, err = c.Reservations(ctx); err != nil {
		return nil, err
	}
	loads, _ := c.Loads(ctx) // A DVM of an earlier release knows of none.
	v.loads = map[string]client.Load{}
	for _, load := range loads {
		v.loads[load.Node] = load
	}
	v.jobs, err = c.Jobs(ctx)
	return v, err
}

func (t *tool) show(v *view) error {
	if t.json {
		return t.printJSON(tidyStatus(v.status))
	}
	v.width = 100
	v.height = 40
	v.colour = t.con.Colour()
	if !t.con.StdoutIsTerminal() {
		return t.print(strings.Join(v.draw(), "\n") + "\n\n")
	}
	v.width, v.height = 80, 23
	if columns, rows, err := term.GetSize(1); err == nil && columns > 0 && rows > 1 {
		v.width, v.height = columns, rows-1
	}
	// Writing over the old view, not clearing it first, avoids a flicker.
	const home, endLine, endScreen = "\x1b[H", "\x1b[K\n", "\x1b[J"
	return t.print(home + strings.Join(v.draw(), endLine) + endLine + endScreen)
}
