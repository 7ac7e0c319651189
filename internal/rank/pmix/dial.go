package pmix

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A dialled is a connection on which we are a launcher, and the other end a PMIx server.
type dialled struct {
	*net.TCPConn
	in *bufio.Reader
	// server is the name of the other end.
	server wire.Proc
}

// A frame is one message, after the hello.
type frame struct {
	tag  uint32
	body []byte
}

const (
	kindNamedLauncher   peerKind = 7
	kindSpawnedLauncher peerKind = 8

	// helloTimeout bounds the time for a server to accept us and say what it has for us.
	helloTimeout = 30 * time.Second
)

// dial connects to a server of this user's on this host.
func dial(ctx context.Context, uri string, h *hello) (*dialled, error) {
	_, where, _ := strings.Cut(uri, ";tcp4://")
	address, err := netip.ParseAddrPort(where)
	if err != nil {
		return nil, fmt.Errorf("%.100q is not of the form NAME.RANK;tcp4://ADDRESS:PORT", uri)
	}
	if !isThisHost(address.Addr()) {
		return nil, fmt.Errorf("%v is not on this host, where alone the kernel can say who listens", address)
	}
	dialer := net.Dialer{Timeout: helloTimeout, KeepAlive: -1}
	socket, err := dialer.DialContext(ctx, "tcp4", address.String())
	if err != nil {
		return nil, err
	}
	d := &dialled{TCPConn: socket.(*net.TCPConn), in: bufio.NewReader(socket)}
	if err := d.greet(h); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func isThisHost(ip netip.Addr) bool {
	if ip.IsLoopback() {
		return true
	}
	own, _ := net.InterfaceAddrs() // Without them, only loopback is known to be ours.
	return slices.ContainsFunc(own, func(a net.Addr) bool { return strings.HasPrefix(a.String(), ip.String()+"/") })
}

// greet leaves a deadline on the connection, which the caller lifts.
func (d *dialled) greet(h *hello) error {
	_ = d.SetDeadline(time.Now().Add(helloTimeout)) // If the socket is closed, the write says so.
	if _, err := d.Write(h.encode()); err != nil {
		return err
	}
	// A status, the server's name and rank, and the verdict on our credential.
	var answer [4 + maxNamespace + 1 + 4 + 4]byte
	if _, err := io.ReadFull(d.in, answer[:]); err != nil {
		return fmt.Errorf("it did not accept us: %w", err)
	}
	if code := binary.BigEndian.Uint32(answer[:]) | binary.BigEndian.Uint32(answer[len(answer)-4:]); code != 0 {
		return fmt.Errorf("it refused us with the status %d", int32(code))
	}
	name, _, _ := bytes.Cut(answer[4:], []byte{0})
	d.server = wire.Proc{Job: string(name), Rank: int(binary.BigEndian.Uint32(answer[len(answer)-8:]))}
	return checkOwner(d.TCPConn)
}

// encode is the reverse of parseHello, with the header.
func (h *hello) encode() []byte {
	uid, gid := uint32(os.Geteuid()), uint32(os.Getegid())
	text := func(b []byte, s string) []byte { return append(append(b, s...), 0) }
	b := text(bytes.Repeat([]byte{0xff}, headerSize), "native")
	b = binary.BigEndian.AppendUint32(b, 8)
	b = binary.NativeEndian.AppendUint32(binary.NativeEndian.AppendUint32(b, uid), gid)
	b = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(append(b, byte(h.kind)), uid), gid)
	b = binary.BigEndian.AppendUint32(text(b, h.name.Job), uint32(h.name.Rank))
	b = text(append(text(text(b, h.version.text), "v41"), nonDescribed), "hash")
	binary.NativeEndian.PutUint32(b[lengthOffset:], uint32(len(b)-headerSize))
	clear(b[lengthOffset+4 : headerSize])
	return b
}

func (d *dialled) read() (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(d.in, header[:]); err != nil {
		return frame{}, err
	}
	size := binary.BigEndian.Uint32(header[lengthOffset:])
	if size > maxRequest {
		return frame{}, errors.New("a message is over the limit of " + strconv.Itoa(maxRequest) + " bytes")
	}
	f := frame{tag: binary.BigEndian.Uint32(header[tagOffset:]), body: make([]byte, size)}
	_, err := io.ReadFull(d.in, f.body)
	return f, err
}

// write may be called from any goroutine. A failure is left for the reader to find.
func (d *dialled) write(tag uint32, body []byte) {
	_, _ = d.Write(append(frameHeader(tag, len(body)), body...))
}

// launcherName is the name that libpmix has given a process that it forked, or else our own choice.
func launcherName() wire.Proc {
	rank, _ := strconv.Atoi(os.Getenv("PMIX_RANK")) // It is 0 unless it is said.
	return wire.Proc{Job: cmp.Or(os.Getenv("PMIX_NAMESPACE"), "launcher-"+strconv.Itoa(os.Getpid())+"@0"), Rank: rank}
}

// launchDirectives finds what a debugger wants of the job, in what it says of its launcher.
func launchDirectives(reply []byte) (pack.Infos, error) {
	r := pack.NewReader(reply)
	r.One().Text()
	for r.More() && r.Err() == nil {
		key, value := r.One().Text(), r.Value()
		if key == "pmix.lnch.dirs" {
			return value.Infos(), r.Err()
		}
	}
	return nil, r.Err()
}
