package deploy

import (
	"context"

	"github.com/goprte/goprte/internal/launch/login"
	"github.com/goprte/goprte/plm"
)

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
	hs := newHandshake(ctx, session, errOut, 2*login.DefaultTimeout)
	for {
		switch verb, _ := hs.next(); verb {
		case greeted:
			return hs.link(), nil
		case ended:
			return nil, &Error{Stage: Start, Reason: hs.abandon().describe("the daemon")}
		}
	}
}
