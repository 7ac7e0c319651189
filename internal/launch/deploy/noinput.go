package deploy

import (
	"context"
	"errors"
	"net"

	"github.com/goprte/goprte/internal/launch/login"
	"github.com/goprte/goprte/internal/transport/dialback"
	"github.com/goprte/goprte/plm"
)

const inputRemedy = `Use a remote shell that passes its input on (ssh without -n, "kubectl exec -i"), or `

// startWithoutInput logs in again, with a daemon that is to dial back.
func (r *Remote) startWithoutInput(ctx context.Context, dialer *login.Dialer, t plm.Target) (*Link, *Error) {
	call, err := r.listener.Open()
	if err != nil {
		return nil, notDialled(err.Error())
	}
	defer call.Close()
	link, failure := r.attempt(ctx, dialer, t, method{call: call})
	if failure != nil && failure.suspect {
		return nil, notSent(failure.Reason)
	}
	return link, failure
}

// accept ends a handshake whose daemon has dialled back and greeted.
func accept(ctx context.Context, hs *handshake, call *dialback.Call) (*Link, *Error) {
	conn, err := call.Accept(ctx)
	if err != nil {
		hs.kill()
		return nil, notDialled(err.Error())
	}
	link := hs.link()
	link.Session = dialled{Session: link.Session, conn: conn}
	link.output.Reset(link.Session)
	return link, nil
}

func notSent(reason string) *Error {
	return &Error{
		Stage:  Cache,
		Reason: "the remote shell passes no input, so the daemon cannot be sent: " + reason,
		Remedy: inputRemedy + installRemedy,
	}
}

func notDialled(reason string) *Error {
	return &Error{
		Stage:  Start,
		Reason: "the remote shell passes no input, and the daemon did not dial back: " + reason,
		Remedy: inputRemedy + "let the node connect to this host; " +
			"prte_if_include and prte_static_ipv4_ports choose the address and port.",
	}
}

// dialled is a session whose input and output are the connection that its daemon made.
// The login stays, for the daemon's standard error.
type dialled struct {
	login.Session
	conn net.Conn
}

func (d dialled) Read(p []byte) (int, error)  { return d.conn.Read(p) }
func (d dialled) Write(p []byte) (int, error) { return d.conn.Write(p) }
func (d dialled) Close() error                { return errors.Join(d.conn.Close(), d.Session.Close()) }

func (d dialled) Kill() {
	d.Session.Kill()
	d.conn.Close()
}
