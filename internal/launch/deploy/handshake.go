package deploy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/goprte/goprte/internal/launch/login"
	"github.com/goprte/goprte/internal/transport/dialback"
	"github.com/goprte/goprte/internal/transport/role"
)

// What handshake.next returns beside the script's verbs, none of which has a space.
const (
	greeted   = "daemon greeted"
	announced = "daemon dials" // the argument is its name
	ended     = "session ended"
)

// exitTimeout is how long a command has to exit once its output has ended.
const exitTimeout = time.Second

// A Link is a session whose daemon has greeted.
type Link struct {
	login.Session
	output *bufio.Reader
	stderr *stderr
}

func (l *Link) Read(p []byte) (int, error) { return l.output.Read(p) }

// A handshake is a session before the daemon's greeting. The session is killed if the
// context ends or the script takes too long over a step; only the script's own
// lines count, so endless noise cannot keep it alive. One of link, abandon and
// kill ends the handshake.
type handshake struct {
	Link
	otherOutput outputTail // other lines on standard output

	stepTimeout, allowed time.Duration
	watchdog             *time.Timer
	timedOut             atomic.Bool
	stopKillOnCancel     func() bool
}

func newHandshake(
	ctx context.Context, session login.Session, stderr *stderr, stepTimeout time.Duration,
) *handshake {
	c := &handshake{
		Link:        Link{Session: session, output: bufio.NewReader(session), stderr: stderr},
		stepTimeout: stepTimeout, allowed: stepTimeout,
		stopKillOnCancel: context.AfterFunc(ctx, session.Kill),
	}
	c.watchdog = time.AfterFunc(stepTimeout, func() {
		c.timedOut.Store(true)
		session.Kill()
	})
	return c
}

// allow gives the next step so much time.
func (c *handshake) allow(d time.Duration) {
	c.allowed = d
	c.watchdog.Reset(d)
}

// next waits for the next thing that matters.
func (c *handshake) next() (verb, argument string) {
	for {
		line, err := c.output.ReadSlice('\n')
		if string(line) == role.Greeting[1:] {
			return greeted, ""
		}
		if name, ok := strings.CutPrefix(string(line), dialback.Announcement); ok && err == nil {
			c.allow(c.stepTimeout)
			return announced, strings.TrimSpace(name)
		}
		if said, ok := strings.CutPrefix(string(line), mark+" "); ok && err == nil {
			c.allow(c.stepTimeout)
			c.otherOutput = nil
			verb, argument, _ = strings.Cut(strings.TrimSpace(said), " ")
			return verb, argument
		}
		c.otherOutput.add(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return ended, ""
		}
	}
}

// send copies from to the session for as long as that makes progress. It returns
// only errors of from: next will tell of a session that has failed.
func (c *handshake) send(from io.Reader) error {
	buffer := make([]byte, 128<<10)
	for {
		n, err := from.Read(buffer)
		c.allow(c.stepTimeout)
		if _, err := c.Write(buffer[:n]); err != nil {
			return nil //nolint:nilerr // see above
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (c *handshake) link() *Link {
	c.watchdog.Stop()
	c.stopKillOnCancel()
	return &c.Link
}

func (c *handshake) kill() {
	c.link().Kill()
	<-c.Done()
}

// abandon waits for a session whose output has ended, and says how it went.
func (c *handshake) abandon() (end sessionEnd) {
	if c.timedOut.Load() {
		end.silentFor = c.allowed
	}
	c.allow(exitTimeout)
	<-c.Done()
	c.kill()
	end.status = c.Status()
	end.output = strings.TrimSpace(c.otherOutput.String() + "\n" + c.stderr.String())
	return end
}

// A sessionEnd is how a session ended without a greeting.
type sessionEnd struct {
	status    int
	silentFor time.Duration // not 0 if we gave up waiting
	output    string
}

func (e sessionEnd) describe(subject string) string {
	if e.silentFor != 0 {
		return fmt.Sprintf("%s did not answer within %v%s", subject, e.silentFor, e.quote())
	}
	return fmt.Sprintf("%s ended with status %d%s", subject, e.status, e.quote())
}

func (e sessionEnd) quote() string {
	if e.output == "" {
		return ""
	}
	return ": " + e.output
}
