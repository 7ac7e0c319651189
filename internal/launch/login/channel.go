package login

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/launch/sshconfig"
)

// A channel is a Session over our own ssh connection, which it owns. Its
// goroutines all end when that connection is closed.
type channel struct {
	client *client
	ssh    ssh.Channel
	// Output comes through a pipe because a read of ssh cannot be interrupted.
	output *io.PipeReader

	writing   sync.Mutex
	closeOnce sync.Once
	closed    chan struct{}
	done      chan struct{}
	status    int
}

// startChannel asks for no terminal, so that losing the connection sends the
// command no SIGHUP.
func startChannel(c *client, host *sshconfig.Host, command string, stderr io.Writer) (*channel, error) {
	ch, requests, err := c.OpenChannel("session", nil)
	if err != nil {
		return nil, err
	}
	output, pipe := io.Pipe()
	s := &channel{
		client: c, ssh: ch, output: output,
		closed: make(chan struct{}), done: make(chan struct{}), status: StatusConnectionFailed,
	}
	go func() {
		_, err := io.Copy(pipe, ch)
		pipe.CloseWithError(err)
		_, _ = io.Copy(io.Discard, ch) // after Close, so that the command can finish
	}()
	go s.supervise(requests, stderr)

	// These need no answer, and a broken connection fails the last request too.
	for name, value := range environment(host) {
		_, _ = ch.SendRequest("env", false, ssh.Marshal(struct{ Name, Value string }{name, value}))
	}
	if host.ForwardAgent && host.Agent != "" && agent.ForwardToRemote(c.Client, host.Agent) == nil {
		_, _ = ch.SendRequest("auth-agent-req@openssh.com", false, nil)
	}
	ok, err := ch.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{command}))
	if err == nil && !ok {
		err = errors.New("the server refuses to run a command")
	}
	if err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

// environment gives the variables of SendEnv and SetEnv.
func environment(host *sshconfig.Host) map[string]string {
	variables := map[string]string{}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); sshconfig.Match(host.SendEnv, name) {
			variables[name] = value
		}
	}
	for _, variable := range host.SetEnv {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	return variables
}

// supervise hangs up once the server has closed the channel, or the command has
// exited and nobody reads its output any more.
func (s *channel) supervise(requests <-chan *ssh.Request, stderr io.Writer) {
	exited := make(chan struct{})
	var tasks sync.WaitGroup
	tasks.Go(func() { _, _ = io.Copy(stderr, s.ssh.Stderr()) })
	tasks.Go(func() {
		defer s.client.close()
		noteExit := sync.OnceFunc(func() { close(exited) })
		for request := range requests {
			if status, ok := exitStatus(request); ok {
				s.status = status
				noteExit()
			}
			_ = request.Reply(false, nil) // answers the server's keep-alives
		}
	})
	go func() {
		tasks.Wait()
		close(s.done)
	}()
	select {
	case <-s.done:
		return
	case <-s.closed:
	}
	select {
	case <-s.done:
	case <-exited:
		await(s.done, drainTimeout)
	case <-time.After(hangUpAfter):
	}
	s.client.close()
}

func await(done <-chan struct{}, bound time.Duration) {
	select {
	case <-done:
	case <-time.After(bound):
	}
}

func exitStatus(request *ssh.Request) (int, bool) {
	var exit struct{ Status uint32 }
	var signal struct {
		Name string
		Rest []byte `ssh:"rest"`
	}
	switch {
	case request.Type == "exit-status" && ssh.Unmarshal(request.Payload, &exit) == nil:
		return int(exit.Status), true
	case request.Type == "exit-signal" && ssh.Unmarshal(request.Payload, &signal) == nil:
		return api.StatusSignalBase + int(unix.SignalNum("SIG"+signal.Name)), true
	}
	return 0, false
}

func (s *channel) Read(p []byte) (int, error) { return s.output.Read(p) }

func (s *channel) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	select {
	case <-s.closed:
		return 0, net.ErrClosed
	default:
		return s.ssh.Write(p)
	}
}

func (s *channel) Close() error {
	s.closeOnce.Do(func() {
		close(s.closed)
		s.output.Close()
		go func() {
			// Only hanging up unblocks a write that the other end does not take.
			stuck := time.AfterFunc(drainTimeout, s.client.close)
			s.writing.Lock()
			defer s.writing.Unlock()
			stuck.Stop()
			_ = s.ssh.CloseWrite()
		}()
	})
	return nil
}

func (s *channel) Kill() {
	s.Close()
	s.client.close()
}

func (s *channel) Done() <-chan struct{} { return s.done }
func (s *channel) Status() int           { return s.status }
