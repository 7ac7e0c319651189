package pmix

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/contain"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/rankconn"
	"github.com/goprte/goprte/internal/rank/store"
)

const (
	headerSize = 16 // peer index, tag, length, padding
	maxRequest = 256 << 20

	// Tags of messages that answer nothing.
	tagEvent     = 0
	tagHeartbeat = 1
	tagOutput    = 2

	commandNotify = 12
)

// A conn is one client or tool. Requests are taken in order, on the goroutine
// that reads them. One that must wait for the DVM goes on in a goroutine of its
// own, which ctx ends when the connection does.
type conn struct {
	*Server
	stream *rankconn.Conn
	ctx    context.Context
	cancel context.CancelFunc

	// Set by the hello. A tool has no job.
	version       version
	peer          *store.Peer
	job           *store.Job
	local         *localJob
	stopListening func()

	// Used only by request handlers, and by end after the last of them.
	initialized bool
	leftovers   []string      // files that a tool wants removed
	lastStdin   chan struct{} // closed when the latest push is done

	mu        sync.Mutex // guards the rest
	dvm       *client.Client
	batched   map[batch]bool
	events    events
	forwarder forwarder
	warnings  map[string]time.Duration // by reservation; see setLead
}

func newConn(s *Server, socket *net.TCPConn) (c *conn, err error) {
	c = &conn{Server: s}
	if c.stream, err = rankconn.New(socket, c.handle); err != nil {
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// end releases all that the connection holds.
func (c *conn) end() {
	c.cancel()
	if c.stopListening == nil {
		return
	}
	c.stopListening()
	if c.job == nil {
		c.peer.Detach()
	}
	for _, path := range c.leftovers {
		os.Remove(path)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dvm != nil {
		c.dvm.Close()
	}
}

// client returns the peer's own connection to the DVM, so that what a tool
// spawns and reserves ends with it.
func (c *conn) client() *client.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dvm == nil {
		asJob := ""
		if c.job != nil {
			asJob = c.job.Namespace
		}
		if c.dvm = c.Dial(asJob); c.ctx.Err() != nil {
			c.dvm.Close()
		}
	}
	return c.dvm
}

func (c *conn) handle(data []byte) (int, error) {
	if len(data) < headerSize {
		return 0, nil
	}
	size, limit := binary.BigEndian.Uint32(data[8:]), uint32(maxRequest)
	if c.peer == nil {
		size, limit = binary.NativeEndian.Uint32(data[8:]), maxHello
	}
	if size > limit {
		return 0, fmt.Errorf("a message of %d bytes is over the limit of %d", size, limit)
	}
	end := headerSize + int(size)
	if len(data) < end {
		return 0, nil
	}
	if c.peer == nil {
		return end, c.greet(data[headerSize:end])
	}
	if tag := binary.BigEndian.Uint32(data[4:]); tag != tagHeartbeat {
		r := &request{Reader: pack.NewReader(bytes.Clone(data[headerSize:end])), conn: c, tag: tag}
		r.command = r.One().Byte()
		handler(r.command)(c, r)
	}
	return end, nil
}

func handler(command byte) func(*conn, *request) {
	switch command {
	case 0:
		return (*conn).init
	case 1:
		return (*conn).abort
	case 2:
		return (*conn).commit
	case 3:
		return (*conn).fence
	case 4:
		return (*conn).get
	case 5:
		return (*conn).finalize
	case 6:
		return (*conn).publish
	case 7:
		return (*conn).lookup
	case 8:
		return (*conn).unpublish
	case 9:
		return (*conn).spawn
	case 10:
		return (*conn).connect
	case 11:
		return (*conn).disconnect
	case commandNotify:
		return (*conn).notify
	case 13:
		return (*conn).registerEvents
	case 14:
		return (*conn).deregisterEvents
	case 15:
		return (*conn).query
	case 16:
		return (*conn).log
	case 17:
		return (*conn).allocate
	case 18:
		return (*conn).control
	case 22:
		return (*conn).pullOutput
	case 23:
		return (*conn).pushStdin
	case 24:
		return (*conn).constructGroup
	case 28:
		return (*conn).destructGroup
	case 29:
		return (*conn).stopPulling
	case 33:
		return (*conn).refresh
	case 37:
		return (*conn).resolvePeers
	case 38:
		return (*conn).resolveNodes
	}
	return func(_ *conn, r *request) { r.finish(statusNotSupported) }
}

// send frames a message.
func (c *conn) send(tag uint32, parts ...[]byte) {
	header, size := make([]byte, headerSize), 0
	for _, p := range parts {
		size += len(p)
	}
	binary.BigEndian.PutUint32(header[4:], tag)
	binary.BigEndian.PutUint32(header[8:], uint32(size))
	c.stream.Send(append([][]byte{header}, parts...)...)
}

// background runs the slow part of a request in a goroutine, which must end when the
// connection's context does. A panic there ends only the connection.
func (c *conn) background(f func()) {
	go func() {
		if err := contain.Run(f); err != nil {
			c.Logger.Error("closed a PMIx connection", "error", err)
			c.stream.Close()
		}
	}()
}

// print shows text to the peer's user.
func (c *conn) print(to api.Stream, text string) {
	if c.job != nil {
		c.Log(c.job.Job, c.peer.Rank, to, text)
		c.stream.Throttle(func() { c.AwaitReader(c.job.Job) })
	} else {
		c.sendOutput(procOf(c.self()), channelOf(to), 0, []byte(text))
	}
}

// complain gives the reason for a failure, for which a status has no room.
func (c *conn) complain(format string, args ...any) {
	c.print(api.Stderr, "goprte: "+fmt.Sprintf(format, args...)+"\n")
}

// A request is the fields of a message that are yet to be read, and the way to
// answer it. Each is answered once, at any time, from any goroutine.
type request struct {
	*pack.Reader
	conn    *conn
	tag     uint32
	command byte
}

// malformed refuses the request if its fields could not be read.
func (r *request) malformed() bool {
	if err := r.Err(); err != nil {
		r.conn.complain("cannot understand PMIx command %d from %v: %v", r.command, r.conn.version, err)
		r.finish(statusUnpackFailure)
	}
	return r.Err() != nil
}

// finish answers with nothing but a status.
func (r *request) finish(s status) { r.reply(s.begin()) }

func (r *request) reply(w *pack.Writer) { r.conn.send(r.tag, w.Bytes()) }

// init answers the request for the job's information, with which a library
// ends its own initialization. The reply has no status.
func (c *conn) init(r *request) {
	var w pack.Writer
	w.One().Text(c.peer.Job)
	if c.job == nil {
		r.reply(w.Pairs(c.serverInfo()).Pairs(pack.Infos{pack.KV("pmix.job.size", u32(1))}))
		return
	}
	answer := func() { c.send(r.tag, w.Bytes(), c.local.info(), c.ownRankInfo()) }
	if c.initialized {
		answer()
		return
	}
	c.initialized = true
	c.peer.Init(func() { go answer() })
}

func (c *conn) finalize(r *request) {
	if c.initialized {
		c.initialized = false
		c.peer.Finalize()
	}
	r.finish(statusOK)
}
