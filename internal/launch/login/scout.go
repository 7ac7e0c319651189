package login

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/launch/sshconfig"
)

const (
	// scoutWait bounds the wait for a scout, whose own host may be dead.
	scoutWait = 5 * time.Second
	// scoutAgain is how long a refusal stands: past sshd's charge for it, and
	// short of the next try of those who wait.
	scoutAgain = RetryAfter - time.Second/2
	// maxScoutWords is how much of a scout's standard error is kept.
	maxScoutWords = 4 << 10
)

// scouts keeps a jump host from being sent one failing ssh for each host behind it,
// which would lock the user out of it. One ssh goes first, and the others share its
// fate if it is a jump host that turns it down.
type scouts struct {
	mu      sync.Mutex
	byRoute map[string]*scout
}

// A scout is the first ssh through some jump hosts.
type scout struct {
	Session
	back    chan struct{} // closed once the login is in, or has ended
	report  func(refusal error)
	refusal error // valid after back
	words   strings.Builder
}

// start calls run, unless the jump hosts have just refused another's.
func (ss *scouts) start(
	ctx context.Context, jumps []*sshconfig.Host, stderr io.Writer, run func(io.Writer) (Session, error),
) (Session, error) {
	name := routeName(jumps)
	ss.mu.Lock()
	s, sent := ss.byRoute[name]
	if !sent {
		s = newScout()
		if ss.byRoute == nil {
			ss.byRoute = map[string]*scout{}
		}
		ss.byRoute[name] = s
	}
	ss.mu.Unlock()
	if sent {
		select {
		case <-s.back:
			if s.refusal != nil {
				return nil, s.refusal
			}
		case <-time.After(scoutWait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		return run(stderr)
	}

	var err error
	if s.Session, err = run(io.MultiWriter(stderr, scoutWords{s})); err != nil {
		s.report(nil)
		return nil, err
	}
	go func() { // ends with the session
		<-s.Done()
		refusal := refusalBy(jumps, s.words.String())
		s.report(refusal)
		if refusal != nil {
			time.AfterFunc(scoutAgain, func() { ss.forget(name) })
		}
	}()
	return s, nil
}

func (ss *scouts) forget(name string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.byRoute, name)
}

func newScout() *scout {
	s := &scout{back: make(chan struct{})}
	var once sync.Once
	s.report = func(refusal error) {
		once.Do(func() {
			s.refusal = refusal
			close(s.back)
		})
	}
	return s
}

// Read takes any output to mean that the login is in.
func (s *scout) Read(p []byte) (int, error) {
	n, err := s.Session.Read(p)
	if n > 0 {
		s.report(nil)
	}
	return n, err
}

// scoutWords keeps the end of a scout's standard error.
type scoutWords struct{ *scout }

func (w scoutWords) Write(p []byte) (int, error) {
	text := w.words.String() + string(p)
	w.words.Reset()
	w.words.WriteString(text[max(0, len(text)-maxScoutWords):])
	return len(p), nil
}

// refusalBy finds the line in which ssh says that one of hosts turned it down.
func refusalBy(hosts []*sshconfig.Host, words string) error {
	for line := range strings.Lines(words) {
		for _, host := range hosts {
			if strings.HasPrefix(line, host.User+"@"+host.HostName+": Permission denied") {
				return errors.New(strings.TrimSpace(line))
			}
		}
	}
	return nil
}
