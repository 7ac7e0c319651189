package deploy

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/goprte/goprte/plm"
)

// closeTimeout is how long Close lets daemons take to exit.
const closeTimeout = 5 * time.Second

// A Launcher is the part of a login launcher that runs a plan's starts side by
// side, reports them, and sees their sessions to the end.
type Launcher struct {
	stderr  io.Writer
	tasks   sync.WaitGroup // a goroutine for each launch and each session
	closing context.Context
	killing context.Context

	beginClosing, beginKilling context.CancelFunc
}

// NewLauncher returns a Launcher whose daemons' standard error goes to stderr,
// one write at a time.
func NewLauncher(stderr io.Writer) *Launcher {
	l := &Launcher{stderr: &serialWriter{w: stderr}}
	l.closing, l.beginClosing = context.WithCancel(context.Background())
	l.killing, l.beginKilling = context.WithCancel(context.Background())
	return l
}

// A StartFunc starts the daemon of one target.
type StartFunc func(context.Context, plm.Target) (*Link, error)

// Run returns at once. It calls start for each target on a goroutine of its
// own, and finish when all have returned.
func (l *Launcher) Run(ctx context.Context, plan plm.Plan, r plm.Reporter, start StartFunc, finish func()) {
	l.tasks.Go(func() {
		defer finish()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(l.closing, cancel)()
		var starts sync.WaitGroup
		for _, t := range plan.Targets {
			starts.Go(func() {
				link, err := start(ctx, t)
				if err == nil {
					l.tasks.Go(func() { l.watch(link) })
				}
				switch abandoned := ctx.Err() != nil; {
				case abandoned && err == nil:
					link.Kill()
				case abandoned:
				case err != nil:
					r.Failed([]plm.Target{t}, err)
				default:
					r.Connected(t, link)
				}
			})
		}
		starts.Wait()
	})
}

func (l *Launcher) watch(link *Link) {
	link.stderr.release(l.stderr)
	defer context.AfterFunc(l.killing, link.Kill)()
	<-link.Done()
	link.stderr.flush()
}

// Close abandons the starts under way, and implements plm.Launcher.
func (l *Launcher) Close() {
	l.beginClosing()
	done := make(chan struct{})
	go func() {
		l.tasks.Wait()
		close(done)
	}()
	defer time.AfterFunc(closeTimeout, l.beginKilling).Stop()
	select {
	case <-done:
	case <-time.After(closeTimeout + exitTimeout): // stderr is blocked, or a process cannot be killed
	}
}

type serialWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *serialWriter) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}
