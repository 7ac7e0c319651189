package pmix

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/contain"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/rankconn"
	"github.com/goprte/goprte/internal/rank/store"
)

const (
	headerSize   = 16 // peer index, tag, length, padding
	tagOffset    = 4
	lengthOffset = 8

	maxRequest = 256 << 20

	// Tags of messages that answer nothing.
	tagEvent     = 0
	tagHeartbeat = 1
	tagOutput    = 2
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
	encoding      pack.Encoding
	readsDevices  bool // whether it knows pack.TypeDevice
	peer          *store.Peer
	job           *store.Job
	local         *localJob
	stopListening func()

	// followers is held for reading by each goroutine that follows a job.
	followers sync.RWMutex

	// Used only by request handlers, and by end after the last of them.
	initialized  bool
	monitors     []runningMonitor
	cleanupPaths []string      // files that a tool wants removed
	lastStdin    chan struct{} // closed when the latest push is done

	heartbeats atomic.Int64

	mu          sync.Mutex // guards the rest
	dvm         *client.Client
	batched     map[batch]bool
	events      events
	invitations []invitation
	forwarder   forwarder
	warnings    map[string]time.Duration // by reservation; see setWarningTime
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
	for _, path := range c.cleanupPaths {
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
		c.dvm = c.Dial(c.actsAs())
		if c.ctx.Err() != nil {
			c.dvm.Close()
		}
	}
	return c.dvm
}

// actsAs returns the peer's job, or "" for a tool of the user's.
func (c *conn) actsAs() string {
	if c.job == nil {
		return ""
	}
	return c.job.Namespace
}

func (c *conn) handle(data []byte) (int, error) {
	if len(data) < headerSize {
		return 0, nil
	}
	size := binary.BigEndian.Uint32(data[lengthOffset:])
	limit := uint32(maxRequest)
	if c.peer == nil {
		size = binary.NativeEndian.Uint32(data[lengthOffset:])
		limit = maxHello
	}
	if size > limit {
		return 0, fmt.Errorf("a message of %d bytes is over the limit of %d", size, limit)
	}
	end := headerSize + int(size)
	if len(data) < end {
		return 0, nil
	}
	if c.peer == nil {
		return end, c.answerHello(data[headerSize:end])
	}
	if tag := binary.BigEndian.Uint32(data[tagOffset:]); tag != tagHeartbeat {
		r := c.newRequest(tag, data[headerSize:end])
		r.command.handler()(c, r)
	} else {
		c.heartbeats.Add(1)
	}
	return end, nil
}

// send frames a message.
func (c *conn) send(tag uint32, parts ...[]byte) {
	size := 0
	for _, p := range parts {
		size += len(p)
	}
	c.stream.Send(append([][]byte{frameHeader(tag, size)}, parts...)...)
}

func frameHeader(tag uint32, size int) []byte {
	header := make([]byte, headerSize)
	binary.BigEndian.PutUint32(header[tagOffset:], tag)
	binary.BigEndian.PutUint32(header[lengthOffset:], uint32(size))
	return header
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

// printError gives the reason for a failure, for which a status has no room.
func (c *conn) printError(format string, args ...any) {
	c.print(api.Stderr, "goprte: "+fmt.Sprintf(format, args...)+"\n")
}

// init answers the request for the job's information, with which a library
// ends its own initialization. The reply has no status.
func (c *conn) init(r *request) {
	var w pack.Writer
	w.One().Text(c.peer.Job)
	if c.job == nil {
		r.reply(w.Pairs(c.serverInfo()).Pairs(pack.Infos{pack.KV("pmix.job.size", u32(1))}))
		return
	}
	answer := func() { r.send(w.Bytes(), c.local.info(), c.ownRankInfo()) }
	if c.initialized {
		answer()
		return
	}
	c.initialized = true
	c.peer.Init(func() { go answer() })
}

func (c *conn) finalize(r *request) {
	c.cancelMonitors("")
	if c.initialized {
		c.initialized = false
		c.peer.Finalize()
	}
	r.finish(statusOK)
}
