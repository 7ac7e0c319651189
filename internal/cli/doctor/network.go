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

// A beacon is a probe's listening port. It answers with its token, since an
// address such as a container bridge's may lead somewhere else on each host.
type beacon struct {
	Addresses []netip.AddrPort
	Token     string
}

// listen opens a beacon for the rest of the process's life.
func listen() (beacon, error) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return beacon{}, err
	}
	listener, err := net.ListenTCP("tcp", nil)
	if err != nil {
		return beacon{}, err
	}
	b := beacon{Token: rand.Text()}
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			b.Addresses = append(b.Addresses, netip.AddrPortFrom(prefix.Addr(), listener.Addr().(*net.TCPAddr).AddrPort().Port()))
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

// reach reports, for each beacon, whether any of its addresses leads to it.
func reach(beacons []beacon) []bool {
	reached := make([]bool, len(beacons))
	var all sync.WaitGroup
	for i, b := range beacons {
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
func tryConnections(ctx context.Context, patients []*patient) {
	up := slices.DeleteFunc(slices.Clone(patients), func(p *patient) bool { return p.link == nil || p.facts.Beacon.Token == "" })
	peers := min(len(up)-1, maxPeers)
	if peers < 1 {
		return
	}
	reached := make([][]bool, len(up))
	var all sync.WaitGroup
	for i, p := range up {
		all.Go(func() {
			beacons := make([]beacon, peers)
			for k := range beacons {
				beacons[k] = up[(i+1+k)%len(up)].facts.Beacon
			}
			p.ask(ctx, beacons, &reached[i])
		})
	}
	all.Wait()

	shutOut := make([][]string, len(up))
	for i, p := range up {
		for k, ok := range reached[i] {
			if j := (i + 1 + k) % len(up); !ok {
				shutOut[j] = append(shutOut[j], p.target.Node)
			}
		}
	}
	const remedy = "Open TCP ports between the hosts. goprte needs only ssh, but MPI libraries connect directly."
	for j, p := range up {
		switch len(shutOut[j]) {
		case 0:
			p.results = append(p.results, passed(CheckConnections, ""))
		case peers:
			p.results = append(p.results, failed(CheckConnections, "no other host can connect to it", remedy))
		default:
			p.results = append(p.results, failed(CheckConnections, hostlist.Compress(shutOut[j])+" cannot connect to it", remedy))
		}
	}
}
