package login

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/launch/sshconfig"
)

// A client is a login to one host.
type client struct {
	*ssh.Client
	// close ends the login and lets go of the jump hosts under it.
	close func()
}

type timeoutError struct{ after time.Duration }

func (e timeoutError) Error() string { return fmt.Sprintf("Connection timed out after %v", e.after) }
func (e timeoutError) Unwrap() error { return os.ErrDeadlineExceeded }

// startInProcess logs in to the last host of route and runs command.
func (d *Dialer) startInProcess(
	ctx context.Context, route []*sshconfig.Host, timeout time.Duration, command string, stderr io.Writer,
) (Session, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError{timeout})
	defer cancel()
	host := route[len(route)-1]
	c, err := d.connect(ctx, route)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, c.close)
	session, err := startChannel(c, host, command, stderr)
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		c.close()
		return nil, fmt.Errorf("ssh: start a session on %s: %w", host.HostName, err)
	}
	return session, nil
}

func (d *Dialer) connect(ctx context.Context, route []*sshconfig.Host) (*client, error) {
	host := route[len(route)-1]
	signers, err := d.keys.awaitSigners(ctx, host)
	if err != nil {
		return nil, fmt.Errorf("ssh: wait for the key agent %s: %w", host.Agent, err)
	}
	trust := d.trustFor(host)
	config, err := clientConfig(host, trust, signers)
	if err != nil {
		return nil, err
	}
	name := refusalName(route, config, trust, signers)
	if err := d.foresee(host, signers, name); err != nil {
		return nil, err
	}
	dial := dialTCP
	release := func() {}
	if len(route) > 1 {
		var via *client
		if via, release, err = d.jumps.acquire(ctx, d, route[:len(route)-1]); err != nil {
			return nil, err
		}
		dial = via.DialContext
	}
	dialCtx := ctx
	if limit := host.ConnectTimeout; d.timeout == 0 && limit > 0 {
		var cancel context.CancelFunc
		dialCtx, cancel = context.WithTimeoutCause(ctx, limit, timeoutError{limit})
		defer cancel()
	}
	var login *ssh.Client
	conn, err := dial(dialCtx, host.Network, host.Address())
	if err != nil {
		err = reason(dialCtx, err)
	} else if login, err = handshake(ctx, conn, host, config); err != nil {
		if isRefusal(err) {
			d.refusals.add(name)
			// The handshake may have added the host's key to known_hosts, where later launches find it.
			d.refusals.add(refusalName(route, config, trust, signers))
		}
		err = reason(ctx, err)
	}
	if err != nil {
		release()
		return nil, fmt.Errorf("ssh: connect to host %s port %d: %w", host.HostName, host.Port, err)
	}
	return &client{Client: login, close: sync.OnceFunc(func() {
		login.Close()
		release()
	})}, nil
}

// reason strips an error of what repeats the address.
func reason(ctx context.Context, err error) error {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		<-ctx.Done() // the socket's copy of the deadline may fire just before
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

// handshake owns conn. Its goroutine may outlast ctx while it waits for a key
// agent, until the Dialer is closed.
func handshake(
	ctx context.Context, conn net.Conn, host *sshconfig.Host, config *ssh.ClientConfig,
) (*ssh.Client, error) {
	var login *ssh.Client
	result := make(chan error, 1)
	go func() {
		c, channels, requests, err := ssh.NewClientConn(conn, host.Address(), config)
		if err == nil {
			login = ssh.NewClient(c, channels, requests)
		}
		result <- err
	}()
	select {
	case err := <-result:
		return login, err
	case <-ctx.Done():
		conn.Close()
		return nil, ctx.Err()
	}
}

// clientConfig offers the cheapest of the sound algorithms that host allows.
func clientConfig(host *sshconfig.Host, trust *trust, signers []ssh.Signer) (*ssh.ClientConfig, error) {
	config := &ssh.ClientConfig{
		User:              host.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signers...)},
		HostKeyCallback:   func(_ string, _ net.Addr, key ssh.PublicKey) error { return trust.check(key) },
		HostKeyAlgorithms: trust.algorithms(),
		Config: ssh.Config{
			KeyExchanges: host.KeyExchanges.Filter(ssh.KeyExchangeMLKEM768X25519, ssh.KeyExchangeCurve25519,
				"curve25519-sha256@libssh.org", ssh.KeyExchangeECDHP256, ssh.KeyExchangeECDHP384, ssh.KeyExchangeECDHP521),
			Ciphers: host.Ciphers.Filter(ssh.CipherAES128GCM, ssh.CipherAES256GCM, ssh.CipherChaCha20Poly1305,
				ssh.CipherAES128CTR, ssh.CipherAES192CTR, ssh.CipherAES256CTR),
			MACs: host.MACs.Filter(ssh.HMACSHA256ETM, ssh.HMACSHA512ETM, ssh.HMACSHA256, ssh.HMACSHA512),
		},
	}
	// The library takes an empty list to mean its own defaults.
	if len(config.HostKeyAlgorithms) == 0 {
		return nil, fmt.Errorf("%s: no usable key is known for %s", hostKeyFailed, host.KeyName())
	}
	if len(config.KeyExchanges) == 0 || len(config.Ciphers) == 0 || len(config.MACs) == 0 {
		return nil, fmt.Errorf("the ssh configuration for %s allows none of our algorithms", host.HostName)
	}
	return config, nil
}

func dialTCP(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := dialAny(ctx, network, address)
	if err != nil {
		return nil, err
	}
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		conn.Close()
		return nil, err
	}
	return quickAck{conn, raw}, nil
}

// quickAck acknowledges at once whatever it reads. Until a session starts, sshd
// leaves Nagle's algorithm on and so holds back the second of two small writes,
// which a delayed acknowledgement turns into 40 ms, several times a login.
type quickAck struct {
	net.Conn
	raw syscall.RawConn
}

func (c quickAck) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err == nil && n < len(p) {
		// The option does not last. Without it we are only slower.
		_ = c.raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
	}
	return n, err
}
