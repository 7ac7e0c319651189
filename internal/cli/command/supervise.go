package command

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
)

// A Target is what a command has running: a job, tasks, or a DVM.
type Target interface {
	// Signal passes a signal on.
	Signal(ctx context.Context, sig syscall.Signal)
	// Stop ends it with its grace, or at once if now is set. It may be called
	// again, from any goroutine.
	Stop(ctx context.Context, cause *api.Error, now bool)
}

// stopMargin is how long a DVM, or the reader of our output, may hold us up once
// we have been told to stop and the ranks have had their grace.
const stopMargin = 2 * time.Second

// A Supervisor answers signals while a command does its work, however that
// work may be stuck.
type Supervisor struct {
	Console *Console
	// Forward lists the signals to pass on to the target.
	Forward []syscall.Signal
	// Grace is as in api.Spec.
	Grace time.Duration
	// Suspend, if set, is called before the process stops itself on Ctrl-Z.
	Suspend func()
	// Hangup, if it is closed, counts as SIGHUP.
	Hangup <-chan struct{}

	catching sync.Once
	signals  chan os.Signal

	mu     sync.Mutex
	target Target
	cause  *api.Error // why we are stopping, if we are
	// expired takes the failure of a target that has ended while work is stuck.
	expired chan *api.Error
}

// Prepare begins to catch signals, which Run must otherwise wait for: Go takes a
// round trip between two threads for each. They are answered once Run is called.
func (s *Supervisor) Prepare() { go s.catching.Do(s.catch) }

// Watch sets the target. If the order to stop came first, it is passed on.
func (s *Supervisor) Watch(target Target) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.target = target
	if s.cause != nil {
		go target.Stop(context.Background(), s.cause, false)
	}
}

// Expire makes Run return the status of cause without waiting for its work, which is
// stuck although the target has ended.
func (s *Supervisor) Expire(cause *api.Error) {
	select {
	case s.expired <- cause:
	default:
	}
}

// Run runs work in a goroutine, reports its error, and returns the exit status.
//
// INT, TERM or HUP stops the target, whose end work is expected to wait for, and
// QUIT kills it. While there is no target, they cancel work's context. If work has
// not returned soon after the grace it is abandoned, so the caller must exit. The
// signals stay caught, so that they cannot cut the caller's cleaning short.
func (s *Supervisor) Run(work func(ctx context.Context) error) int {
	s.catching.Do(s.catch)
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	// Only the first to end reports: abandoned work fails of having been abandoned.
	var reported atomic.Bool
	abandon := func(cause *api.Error) int {
		if !reported.Swap(true) {
			s.Console.reportWithoutBlocking(cause)
		}
		return cause.Status
	}
	s.expired = make(chan *api.Error, 1)
	done := make(chan int, 1)
	go func() {
		err := work(ctx)
		if _, cause := s.state(); cause != nil && (err == nil || errors.Is(err, context.Canceled)) {
			err = cause
		}
		if !reported.Swap(true) {
			done <- s.Console.Exit(err)
		}
	}()

	var overdue <-chan time.Time
	var killed bool
	for hangup := s.Hangup; ; {
		var sig syscall.Signal
		select {
		case status := <-done:
			return status
		case cause := <-s.expired:
			return abandon(cause)
		case <-hangup:
			sig = syscall.SIGHUP
			hangup = nil
		case caught := <-s.signals:
			sig, _ = caught.(syscall.Signal)
		case <-overdue:
			sig = syscall.SIGKILL
		}
		_, cause := s.state()
		switch {
		case cause == nil && sig == syscall.SIGQUIT && !slices.Contains(s.Forward, sig):
			s.stop(ctx, cancel, sig, true)
			killed = true
			overdue = time.After(stopMargin)
		case cause == nil && ends(sig):
			s.stop(ctx, cancel, sig, false)
			overdue = time.After(api.GracePeriod(s.Grace) + stopMargin)
		case sig == syscall.SIGKILL && killed:
			return abandon(cause)
		case sig == syscall.SIGKILL, cause != nil && !killed && hastens(sig):
			if target, _ := s.state(); target != nil {
				go target.Stop(ctx, cause, true)
			}
			killed = true
			overdue = time.After(stopMargin)
		case sig == syscall.SIGTSTP:
			s.suspend(ctx)
		default:
			s.forward(ctx, sig)
		}
	}
}

// hastens reports whether a signal that comes while we stop is from an impatient user.
// Batch systems send TERM twice, and timeout(1) sends any signal twice.
func hastens(sig syscall.Signal) bool {
	parent, _ := os.ReadFile("/proc/" + strconv.Itoa(os.Getppid()) + "/comm") // Without it, it is no timeout.
	return (sig == syscall.SIGINT || sig == syscall.SIGQUIT) && string(parent) != "timeout\n"
}

func ends(sig syscall.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP
}

func (s *Supervisor) catch() {
	s.signals = make(chan os.Signal, 64)
	// SIGPIPE is caught so that a write returns its error. Ignoring it would
	// pass to the ranks.
	caught := []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGPIPE, syscall.SIGTSTP, syscall.SIGCONT,
	}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		caught = append(caught, syscall.SIGHUP)
	}
	for _, sig := range s.Forward {
		caught = append(caught, sig)
	}
	signal.Notify(s.signals, caught...)
}

func (s *Supervisor) state() (Target, *api.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.target, s.cause
}

func (s *Supervisor) stop(ctx context.Context, cancel context.CancelCauseFunc, sig syscall.Signal, now bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := api.StatusSignalBase + int(sig)
	s.cause = api.Errorf(api.CodeStopped, "stopped by %s", unix.SignalName(sig)).WithStatus(status)
	if s.target == nil {
		cancel(s.cause)
	} else {
		go s.target.Stop(ctx, s.cause, now)
	}
}

// forward waits for the DVM's answer, which keeps signals in their order. CONT
// goes wherever TSTP does, or the ranks would stay stopped.
func (s *Supervisor) forward(ctx context.Context, sig syscall.Signal) {
	wanted := slices.Contains(s.Forward, sig) || sig == syscall.SIGCONT && slices.Contains(s.Forward, syscall.SIGTSTP)
	if target, _ := s.state(); wanted && target != nil {
		ctx, cancel := context.WithTimeout(ctx, stopMargin)
		defer cancel()
		target.Signal(ctx, sig)
	}
}

// suspend stops the ranks, and then this process.
func (s *Supervisor) suspend(ctx context.Context) {
	s.forward(ctx, syscall.SIGTSTP)
	if s.Suspend != nil {
		s.Suspend()
	}
	// A CONT that has already come would not wake us.
	var resumed bool
	for range len(s.signals) {
		sig := <-s.signals
		resumed = resumed || sig == syscall.SIGCONT
		select {
		case s.signals <- sig:
		default:
		}
	}
	if !resumed {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	}
}
