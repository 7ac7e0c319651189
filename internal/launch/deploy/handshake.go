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
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/plm"
)

// What conversation.next returns beside the script's verbs, none of which has a space.
const (
	greeted = "daemon greeted"
	ended   = "session ended"
)

// exitFor is how long a command has to exit once its output has ended.
const exitFor = time.Second

// A Link is a session whose daemon has greeted.
type Link struct {
	login.Session
	output *bufio.Reader
	stderr *stderr
}

func (l *Link) Read(p []byte) (int, error) { return l.output.Read(p) }

// A conversation is a session before the greeting. The session is killed if the
// context ends or the script takes too long over a step; only the script's own
// lines count, so endless noise cannot keep it alive. One of link, abandon and
// kill ends the conversation.
type conversation struct {
	Link
	noise words // other lines on standard output

	patience, allowed time.Duration
	watchdog          *time.Timer
	timedOut          atomic.Bool
	unhook            func() bool
}

func converse(ctx context.Context, session login.Session, stderr *stderr, patience time.Duration) *conversation {
	c := &conversation{
		Link:     Link{Session: session, output: bufio.NewReader(session), stderr: stderr},
		patience: patience, allowed: patience,
		unhook: context.AfterFunc(ctx, session.Kill),
	}
	c.watchdog = time.AfterFunc(patience, func() {
		c.timedOut.Store(true)
		session.Kill()
	})
	return c
}

// allow gives the next step so much time.
func (c *conversation) allow(d time.Duration) {
	c.allowed = d
	c.watchdog.Reset(d)
}

// next waits for the next thing that matters.
func (c *conversation) next() (verb, argument string) {
	for {
		line, err := c.output.ReadSlice('\n')
		if string(line) == role.Greeting[1:] {
			return greeted, ""
		}
		if said, ok := strings.CutPrefix(string(line), mark+" "); ok && err == nil {
			c.allow(c.patience)
			c.noise = nil
			verb, argument, _ = strings.Cut(strings.TrimSpace(said), " ")
			return verb, argument
		}
		c.noise.add(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return ended, ""
		}
	}
}

// send copies from to the session for as long as that makes progress. It returns
// only errors of from: next will tell of a session that has failed.
func (c *conversation) send(from io.Reader) error {
	buffer := make([]byte, 128<<10)
	for {
		n, err := from.Read(buffer)
		c.allow(c.patience)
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

func (c *conversation) link() *Link {
	c.watchdog.Stop()
	c.unhook()
	return &c.Link
}

func (c *conversation) kill() {
	c.link().Kill()
	<-c.Done()
}

// abandon waits for a session whose output has ended, and says how it went.
func (c *conversation) abandon() (end ending) {
	if c.timedOut.Load() {
		end.silentFor = c.allowed
	}
	c.allow(exitFor)
	<-c.Done()
	c.kill()
	end.status = c.Status()
	end.words = strings.TrimSpace(c.noise.String() + "\n" + c.stderr.String())
	return end
}

// An ending is how a session ended without a greeting.
type ending struct {
	status    int
	silentFor time.Duration // not 0 if we gave up waiting
	words     string
}

func (e ending) describe(subject string) string {
	if e.silentFor != 0 {
		return fmt.Sprintf("%s did not answer within %v%s", subject, e.silentFor, e.quote())
	}
	return fmt.Sprintf("%s ended with status %d%s", subject, e.status, e.quote())
}

func (e ending) quote() string {
	if e.words == "" {
		return ""
	}
	return ": " + e.words
}

// Local starts the daemon on this machine, with no shell in between.
func Local(ctx context.Context, d plm.Daemon) (*Link, error) {
	argv := append([]string(nil), d.Command...)
	if len(argv) == 0 {
		argv = append(argv, d.Executable)
	}
	errOut := &stderr{ours: true}
	session, err := login.Local(append(argv, d.Args...), errOut)
	if err != nil {
		return nil, &Error{Stage: Start, Reason: err.Error()}
	}
	talk := converse(ctx, session, errOut, 2*login.DefaultTimeout)
	for {
		switch verb, _ := talk.next(); verb {
		case greeted:
			return talk.link(), nil
		case ended:
			return nil, &Error{Stage: Start, Reason: talk.abandon().describe("the daemon")}
		}
	}
}
