package daemon

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/contain"
	"github.com/goprte/goprte/internal/mailbox"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/rendezvous"
	"github.com/goprte/goprte/internal/transport/secure"
	"github.com/goprte/goprte/internal/transport/wire"
)

// maxBacklog is how many replies may wait for a tool that does not read before
// it is cut off. Output never comes near it, being flow-controlled.
const maxBacklog = 1 << 18

// tools are those attached to a daemon, which relays between them and the controller.
type tools struct {
	listener *net.UnixListener

	mu     sync.Mutex
	conns  map[uint64]toolConn
	last   uint64
	closed bool
	// away is set while there is no way to the controller.
	away *wire.Away
}

// A toolConn is the daemon's end of a tool's connection.
type toolConn interface {
	reply(*wire.Reply)
	// hangUp returns a channel that is closed once the replies have left, or nil.
	hangUp() <-chan struct{}
}

// add returns the tool's number, or 0 if the daemon is ending.
func (ts *tools) add(conn toolConn) uint64 {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.closed {
		conn.hangUp()
		return 0
	}
	if ts.conns == nil {
		ts.conns = map[uint64]toolConn{}
	}
	ts.last++
	ts.conns[ts.last] = conn
	if socket, ok := conn.(socketTool); ok && ts.away != nil {
		socket.link.Send(ts.away)
	}
	return ts.last
}

func (ts *tools) reply(to *wire.ToTool) {
	ts.mu.Lock()
	conn := ts.conns[to.Tool]
	ts.mu.Unlock()
	if conn != nil {
		conn.reply(to.Reply)
	}
}

// tellAway tells the tools, and those that come, to wait. With nil those that come need not.
func (ts *tools) tellAway(notice *wire.Away) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.away = notice
	for _, conn := range ts.conns {
		if socket, ok := conn.(socketTool); ok && notice != nil {
			socket.link.Send(notice)
		}
	}
}

func (ts *tools) close() {
	ts.mu.Lock()
	ts.closed = true
	var ended []<-chan struct{}
	for _, conn := range ts.conns {
		if c := conn.hangUp(); c != nil {
			ended = append(ended, c)
		}
	}
	ts.mu.Unlock()
	awaitAll(ended, 3*time.Second)
}

func (d *Daemon) fromTool(tool uint64, job string, message wire.Message) {
	d.send(&wire.FromTool{Tool: tool, Job: job, Message: wire.Any{Message: message}})
}

func (d *Daemon) toolGone(tool uint64) {
	d.tools.mu.Lock()
	_, known := d.tools.conns[tool]
	delete(d.tools.conns, tool)
	d.tools.mu.Unlock()
	if known {
		d.send(&wire.ToolGone{Tool: tool})
	}
}

// acceptTools serves the daemon's socket until that is closed. Each connection
// has a goroutine until it ends.
func (d *Daemon) acceptTools() {
	for {
		conn, ok := secure.Accept(d.tools.listener.AcceptUnix)
		if !ok {
			return
		}
		if err := rendezvous.CheckPeer(conn); err != nil {
			refuseTool(link.New(conn), api.Errorf(api.CodeNoPermission, "%v", err))
			continue
		}
		l := link.New(conn)
		go func() {
			if err := contain.Run(func() { d.serveTool(l) }); err != nil {
				d.log.Error("closed a tool's connection", "error", l.Abort(err))
			}
		}()
	}
}

func refuseTool(l *link.Link, err *api.Error) {
	l.Send(&wire.Reply{Err: err})
	l.Close()
}

func (d *Daemon) serveTool(l *link.Link) {
	first, _ := firstMessage(l, firstMessageLimit) // A tool that says nothing needs no answer.
	if _, isRelay := first.(*wire.Rejoin); isRelay && d.options.Identity.Vpid != 0 {
		d.rejoin(l)
		return
	}
	if _, asks := first.(*wire.PMIxAddress); asks {
		if uri, _ := d.Advertise(); uri != "" { // The asker needs no files.
			l.Send(&wire.PMIxAddress{URI: uri})
		}
		l.Close()
		return
	}
	if notice, ok := first.(*wire.Supersede); ok {
		d.superseded(l, notice)
		return
	}
	hello, ok := first.(*wire.Hello)
	if !ok || hello.Protocol < 1 || hello.Protocol > wire.Protocol {
		const text = "this DVM speaks version %d of the tool protocol, and the tool does not"
		refuseTool(l, api.Errorf(api.CodeUnsupported, text, wire.Protocol))
		return
	}
	tool := d.tools.add(socketTool{l})
	defer d.toolGone(tool)
	for {
		message, err := l.Recv()
		if err != nil {
			return
		}
		switch m := message.(type) {
		case *wire.Call:
			if _, unknown := m.Request.Message.(*wire.Unknown); unknown {
				m.Request.Message = nil // It could not be encoded again.
			}
			d.fromTool(tool, hello.Job, m)
		case *wire.Consumed, *wire.Cancel:
			d.fromTool(tool, hello.Job, m)
		}
	}
}

// rejoin takes a link that an ancestor has made by logging in again, or by dialling.
func (d *Daemon) rejoin(l *link.Link) {
	message, _ := firstMessage(l, d.options.Settings.LinkTimeout) // Without it the orphan's time runs out.
	if welcome, ok := message.(*wire.Welcome); ok {
		d.Attach(l, welcome)
	} else {
		l.Close()
	}
}

type socketTool struct{ link *link.Link }

func (t socketTool) reply(r *wire.Reply) {
	t.link.Send(r)
	if t.link.Backlog() > maxBacklog {
		_ = t.link.Abort(errors.New("the tool does not read its replies"))
	}
}

func (t socketTool) hangUp() <-chan struct{} {
	t.link.Close()
	return t.link.Ended()
}

// Connect returns a tool's connection within this process, which acts as the
// given job or, if that is empty, as the user.
func (d *Daemon) Connect(job string) wire.Conn {
	t := &innerTool{daemon: d, job: job}
	t.number = d.tools.add(t)
	return t
}

// An innerTool is both ends of a connection on which nothing is encoded.
type innerTool struct {
	daemon  *Daemon
	job     string
	number  uint64
	replies mailbox.Box[*wire.Reply]

	// mu keeps any message from following the news of the tool's end.
	mu     sync.Mutex
	closed bool
}

func (t *innerTool) reply(r *wire.Reply) { t.replies.Put(r) }

func (t *innerTool) hangUp() <-chan struct{} {
	t.replies.Close()
	return nil
}

func (t *innerTool) Send(message wire.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		t.daemon.fromTool(t.number, t.job, message)
	}
}

func (t *innerTool) Recv() (wire.Message, error) {
	if reply, ok := t.replies.Take(nil); ok {
		return reply, nil
	}
	return nil, io.EOF
}

func (t *innerTool) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	t.daemon.toolGone(t.number)
	t.replies.Close()
}
