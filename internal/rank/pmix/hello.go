package pmix

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

const (
	maxHello     = 128 << 10
	maxNamespace = 255
)

// A peerKind is what a peer says it is. Those not named are tools or launchers
// that have a name of their own.
type peerKind byte

const (
	kindClient          peerKind = 0
	kindOldTool         peerKind = 1
	kindOldLauncher     peerKind = 2
	kindUnnamedTool     peerKind = 3
	kindUnnamedLauncher peerKind = 6
)

func (k peerKind) wantsName() bool {
	return k == kindOldTool || k == kindOldLauncher || k == kindUnnamedTool || k == kindUnnamedLauncher
}

// A hello is the first message, the only one not in the usual encoding.
type hello struct {
	kind                      peerKind
	name                      wire.Proc
	version                   version
	security, encoding, store string
	bufferType                byte
}

func parseHello(b []byte) (*hello, error) {
	short := false
	take := func(n uint32) []byte {
		if uint64(n) > uint64(len(b)) {
			short = true
			b = nil
			return make([]byte, 4)
		}
		taken := b[:n]
		b = b[n:]
		return taken
	}
	text := func() string {
		s, _, _ := bytes.Cut(b, []byte{0})
		take(uint32(len(s)) + 1)
		return string(s)
	}
	number := func() uint32 { return binary.BigEndian.Uint32(take(4)) }

	h := &hello{security: text()}
	take(number()) // the credential; the kernel has already said who this is
	if h.kind = peerKind(take(1)[0]); h.kind != kindClient {
		take(8) // uid and gid
	}
	if !h.kind.wantsName() {
		h.name = wire.Proc{Job: text(), Rank: int(number())}
	}
	h.version = parseVersion(text())
	if short || len(h.name.Job) > maxNamespace {
		return nil, errors.New("its hello is malformed")
	}
	// The oldest libraries stop here, and are refused for their version.
	h.encoding = text()
	h.bufferType = take(1)[0]
	h.store = text()
	return h, nil
}

// answerHello answers a hello. To refuse is to return an error and write nothing,
// since libraries hang on a status that says no.
func (c *conn) answerHello(body []byte) error {
	h, err := parseHello(body)
	if err != nil {
		return err
	}
	c.version = h.version
	c.encoding, _ = encodingNamed(h.encoding)
	c.readsDevices = hasDeviceType(h.encoding)
	isRank := c.bindToRank(c, h.name)
	if err := h.checkDialect(); err != nil {
		if isRank { // or it would go on as a job of one rank
			c.Abort(c.job.Job, h.name.Rank, api.StatusFailure, err.Error())
		}
		return err
	}
	answer := make([]byte, 4) // success
	if h.kind == kindClient {
		if !isRank {
			return fmt.Errorf("rank %d of %q does not run on this node", h.name.Rank, h.name.Job)
		}
	} else {
		if !isRank {
			if err := c.attachTool(h); err != nil {
				return err
			}
		}
		if h.kind.wantsName() {
			answer = appendName(answer, c.peer.Proc)
		}
		answer = appendName(answer, c.self())
	}
	if isRank && h.kind == kindSingleton {
		c.adoptSingleton()
	}
	// A client's index among our peers, or the result of a tool's credential check.
	c.stream.Send(append(answer, 0, 0, 0, 0))
	c.stopListening = c.peer.Listen(c.onNotification)
	return nil
}

func (c *conn) attachTool(h *hello) error {
	if h.kind.wantsName() {
		c.Server.mu.Lock()
		c.lastTool++
		h.name = wire.Proc{Job: fmt.Sprintf("%s-tool-%d-%d", c.DVM, c.Vpid, c.lastTool)}
		c.Server.mu.Unlock()
	}
	var ok bool
	if c.peer, ok = c.node.Attach(h.name); !ok {
		return fmt.Errorf("a tool wants the name %q, which is taken", h.name.Job)
	}
	return nil
}

func appendName(b []byte, name wire.Proc) []byte {
	var padded [maxNamespace + 1]byte
	copy(padded[:maxNamespace], name.Job)
	return binary.BigEndian.AppendUint32(append(b, padded[:]...), uint32(name.Rank))
}
