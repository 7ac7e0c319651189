package doctor

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/resource/hostlist"
)

// dialFor bounds a connection to another host. A firewall may never answer.
const dialFor = 3 * time.Second

// An endpoint is a probe's listening port. It answers with its token, since an
// address such as a container bridge's may lead somewhere else on each host.
type endpoint struct {
	Addresses []netip.AddrPort
	Token     string
}

// listen opens an endpoint for the rest of the process's life.
func listen() (endpoint, error) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return endpoint{}, err
	}
	listener, err := net.ListenTCP("tcp", nil)
	if err != nil {
		return endpoint{}, err
	}
	b := endpoint{Token: rand.Text()}
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			b.Addresses = append(b.Addresses, netip.AddrPortFrom(prefix.Addr(), port))
		}
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = io.WriteString(conn, b.Token) // the caller judges
			conn.Close()
		}
	}()
	return b, nil
}

// reach reports, for each endpoint, whether any of its addresses leads to it.
func reach(endpoints []endpoint) []bool {
	reached := make([]bool, len(endpoints))
	var all sync.WaitGroup
	for i, b := range endpoints {
		all.Go(func() {
			answers := make(chan bool, len(b.Addresses))
			for _, address := range b.Addresses {
				go func() { answers <- answersWith(address, b.Token) }()
			}
			for range b.Addresses {
				if reached[i] = <-answers; reached[i] {
					return
				}
			}
		})
	}
	all.Wait()
	return reached
}

func answersWith(address netip.AddrPort, token string) bool {
	conn, err := net.DialTimeout("tcp", address.String(), dialFor)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(dialFor))
	answer, _ := io.ReadAll(io.LimitReader(conn, int64(len(token))))
	return string(answer) == token
}

// tryConnections has each host dial the others, or in a large set the next
// maxPeers of them. Faults are filed under the host that cannot be reached.
func tryConnections(ctx context.Context, hosts []*probedHost) {
	notListening := func(h *probedHost) bool { return h.link == nil || h.facts.Endpoint.Token == "" }
	up := slices.DeleteFunc(slices.Clone(hosts), notListening)
	peers := min(len(up)-1, maxPeers)
	if peers < 1 {
		return
	}
	reached := make([][]bool, len(up))
	var all sync.WaitGroup
	for i, h := range up {
		all.Go(func() {
			endpoints := make([]endpoint, peers)
			for k := range endpoints {
				endpoints[k] = up[(i+1+k)%len(up)].facts.Endpoint
			}
			h.ask(ctx, endpoints, &reached[i])
		})
	}
	all.Wait()

	blockedFrom := make([][]string, len(up))
	for i, h := range up {
		for k, ok := range reached[i] {
			if !ok {
				j := (i + 1 + k) % len(up)
				blockedFrom[j] = append(blockedFrom[j], h.target.Node)
			}
		}
	}
	const remedy = "Open TCP ports between the hosts. goprte needs only ssh, but MPI libraries connect directly."
	for j, h := range up {
		switch len(blockedFrom[j]) {
		case 0:
			h.results = append(h.results, passed(CheckConnections, ""))
		case peers:
			h.results = append(h.results, failed(CheckConnections, "no other host can connect to it", remedy))
		default:
			detail := hostlist.Compress(blockedFrom[j]) + " cannot connect to it"
			h.results = append(h.results, failed(CheckConnections, detail, remedy))
		}
	}
}
