// Package secure makes the connections that daemons dial: TLS 1.3, with both
// ends proving the DVM's secret before any message passes.
//
// Each end derives the same Ed25519 key from the secret, and accepts a peer that
// signs the handshake with that key and no other.
package secure

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"net"
	"time"
)

// A Key is what a DVM's secret gives its daemons.
type Key struct{ config *tls.Config }

// NewSecret returns a secret for a new DVM.
func NewSecret() string { return rand.Text() + rand.Text() }

// NewKey derives the Key of a secret.
func NewKey(secret string) (*Key, error) {
	seed, err := hkdf.Key(sha256.New, []byte(secret), nil, "goprte daemon link", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	return newKey(private, "the peer does not have this DVM's secret", func(peer ed25519.PublicKey) bool {
		return public.Equal(peer)
	})
}

// newKey proves private, and fails with complaint unless it accepts the peer's key.
func newKey(private ed25519.PrivateKey, complaint string, accepts func(ed25519.PublicKey) bool) (*Key, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, err
	}
	return &Key{&tls.Config{
		MinVersion:             tls.VersionTLS13,
		CurvePreferences:       []tls.CurveID{tls.X25519},
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		// No authority vouches for the key. The check below stands in for one.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if peer := peerKey(state); peer == nil || !accepts(peer) {
				return errors.New(complaint)
			}
			return nil
		},
	}}, nil
}

// Dial tries all the addresses at once, and returns the first connection whose
// other end has the secret.
func (k *Key) Dial(ctx context.Context, addresses []string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won := make(chan net.Conn)
	lost := make(chan error, len(addresses))
	for _, address := range addresses {
		go func() {
			conn, err := (&tls.Dialer{Config: k.config}).DialContext(ctx, "tcp", address)
			if err != nil {
				lost <- fmt.Errorf("%s: %w", address, err)
				return
			}
			select {
			case won <- conn:
			case <-ctx.Done():
				conn.Close()
				lost <- fmt.Errorf("%s: %w", address, ctx.Err())
			}
		}()
	}
	failures := []error{errors.New("no address answered")}
	for range addresses {
		select {
		case conn := <-won:
			return conn, nil
		case err := <-lost:
			failures = append(failures, err)
		}
	}
	return nil, errors.Join(failures...)
}

// Bounds on what strangers can cost: that many descriptors, each for that long.
const (
	maxHandshakes  = 128
	handshakeLimit = 5 * time.Second
)

// Serve accepts connections until the listener is closed. It calls use, in a
// goroutine of its own, with each whose other end has the secret.
func (k *Key) Serve(l net.Listener, use func(net.Conn)) {
	room := make(chan struct{}, maxHandshakes)
	for {
		room <- struct{}{}
		raw, ok := Accept(l.Accept)
		if !ok {
			return
		}
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), handshakeLimit)
			conn := tls.Server(raw, k.config)
			err := conn.HandshakeContext(ctx)
			cancel()
			<-room
			if err != nil {
				raw.Close()
				return
			}
			use(conn)
		}()
	}
}

// Accept calls a listener's accept until it gives a connection, and reports
// false once the listener is closed. Other failures, such as running out of
// descriptors, pass with time.
func Accept[C any](accept func() (C, error)) (C, bool) {
	for {
		conn, err := accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err == nil
		}
		time.Sleep(50 * time.Millisecond)
	}
}
