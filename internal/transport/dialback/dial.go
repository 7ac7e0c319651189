// Package dialback links a daemon to its parent when the remote shell between them
// passes no input.
//
// No secret travels. The daemon's arguments name the parent's public key and addresses,
// and the daemon prints a public key of its own, which the remote shell carries back.
// Each end then accepts, by TLS, only the holder of the other's private key.
package dialback

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/secure"
)

const (
	// flag is followed by the parent's name, and by its addresses with commas between.
	flag = "--dial-back"
	// Announcement begins the line of output that gives the daemon's name.
	Announcement = "goprte daemon dials as "
	// limit bounds the dialling, and each wait for what the other path must bring.
	limit = 10 * time.Second
)

// Greet greets the launcher on stdio, and returns the link to it. That is stdio itself,
// unless args are a Listener's: stdio is then closed.
func Greet(stdio io.ReadWriteCloser, args []string) (io.ReadWriteCloser, error) {
	if len(args) == 0 {
		_, err := io.WriteString(stdio, role.Greeting)
		return stdio, err
	}
	if len(args) != 3 || args[0] != flag {
		return nil, fmt.Errorf("%q are not a launcher's arguments", args)
	}
	defer stdio.Close()
	key, name, err := secure.NewPair(func(peer string) bool { return peer == args[1] })
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(stdio, "\n"+Announcement+name+"\n"); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	conn, err := key.Dial(ctx, strings.Split(args[2], ","))
	if err != nil {
		return nil, fmt.Errorf("cannot dial back: %w", err)
	}
	// Several addresses may have answered. The greeting shows which connection was kept.
	if _, err := io.WriteString(io.MultiWriter(conn, stdio), role.Greeting); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}
