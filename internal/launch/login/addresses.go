package login

import (
	"cmp"
	"context"
	"net"
	"time"
)

// headStart is how long an address is tried alone. It is not zero because sshd
// penalises a connection that is made and not used.
const headStart = 250 * time.Millisecond

// dialAny connects to whichever of a host's addresses answers first. Each try begins
// when the one before has failed or has had its head start. Their goroutines end
// with the call, and close what they have made too late.
func dialAny(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip"+network[len("tcp"):], host)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won := make(chan net.Conn)
	lost := make(chan error, len(ips))
	try := func(address string) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			lost <- err
			return
		}
		select {
		case won <- conn:
		case <-ctx.Done():
			conn.Close()
			lost <- ctx.Err()
		}
	}
	var failure error
	for begun, failed := 0, 0; failed < len(ips); {
		var next <-chan time.Time
		if begun < len(ips) {
			go try(net.JoinHostPort(ips[begun].Unmap().String(), port))
			begun++
			next = time.After(headStart)
		}
		select {
		case conn := <-won:
			return conn, nil
		case err := <-lost:
			failure = cmp.Or(failure, err)
			failed++
		case <-next:
		}
	}
	return nil, failure
}
