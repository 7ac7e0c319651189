// Package pmix is a PMIx server for the clients and tools of OpenPMIx 3 and
// later. It speaks that library's private wire protocol: TCP on loopback,
// the "v41" or "v3" encoding, the "hash" store and "native" credentials.
//
// What ranks share goes through package store. Whatever concerns jobs and
// nodes goes through package client, like a request from any other tool.
package pmix

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A Daemon is the daemon that a Server runs in. Its functions are called from
// any goroutine, with no lock held.
type Daemon struct {
	Node string
	Vpid wire.Vpid
	// DVM is the DVM's name, without "@0".
	DVM string
	// Dial opens a connection to the DVM that acts as a job, or as a tool of
	// the user's if asJob is empty.
	Dial func(asJob string) *client.Client
	// SessionDir returns the daemon's private folder, which it makes on first use.
	SessionDir func() (string, error)
	// Topology and Devices describe the node as it is now. Either may return nil.
	Topology func() *topo.Topology
	Devices  func() []topo.Device
	// Abort ends a job at a rank's request. It must not block.
	Abort func(job wire.JobID, rank, status int, message string)
	// Log adds text to a rank's output.
	Log func(job wire.JobID, rank int, stream api.Stream, text string)
	// AwaitReader returns when there is room for more of a job's output.
	AwaitReader func(job wire.JobID)
	// Cleanup has a path removed when a job ends here, however it ends. It must not block.
	Cleanup func(job wire.JobID, path string, recursive bool)
	Logger  *slog.Logger
}

// A Server serves every rank and tool on one node. It is safe for concurrent use.
type Server struct {
	Daemon
	node      *store.Node
	listener  *net.TCPListener
	uri       string
	xml       func() []byte
	hostNames func() []string

	refused atomic.Bool

	advertising sync.Mutex

	mu       sync.Mutex
	conns    map[*conn]bool
	jobs     map[*store.Job]*localJob // those with a rank that has connected
	lastTool int
	closed   bool
}

// A localJob is what the server keeps for a job until CloseJob.
type localJob struct {
	info   func() []byte
	conns  map[int][]*conn    // by rank
	logged map[[2]string]bool // help texts that have been shown
}

// Listen starts a Server. One goroutine accepts connections, and one reads
// each of them, until Close.
func Listen(d Daemon, node *store.Node) (*Server, error) {
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	l, err := config.Listen(context.Background(), "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("cannot serve PMIx on the loopback interface: %w", err)
	}
	s := &Server{
		Daemon: d, node: node, listener: l.(*net.TCPListener),
		conns: map[*conn]bool{}, jobs: map[*store.Job]*localJob{},
	}
	s.uri = fmt.Sprintf("%s.%d;tcp4://%s", s.self().Job, d.Vpid, l.Addr())
	s.xml = sync.OnceValue(s.topologyXML)
	s.hostNames = sync.OnceValue(hostNames)
	go s.accept()
	return s, nil
}

// URI is how clients and tools reach the server.
func (s *Server) URI() string { return s.uri }

// self is the daemon's name in PMIx, where the daemons are job 0.
func (s *Server) self() wire.Proc { return wire.Proc{Job: s.DVM + "@0", Rank: int(s.Vpid)} }

// Env returns the variables that lead a client to the server and pick the dialect.
func (s *Server) Env() []string {
	return []string{
		"PMIX_SERVER_URI51=" + s.uri,
		"PMIX_SERVER_URI41=" + s.uri,
		"PMIX_SERVER_URI3=" + s.uri,
		// A client that is too old looks only here. Finding nothing, it would
		// run as a job of one rank; this way it is refused by name.
		"PMIX_SERVER_URI21=" + s.uri,
		"PMIX_GDS_MODULE=hash",
		"PMIX_SECURITY_MODE=native",
		"PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
		"PMIX_HOSTNAME=" + s.Node,
		"PMIX_VERSION=" + Version,
	}
}

func (s *Server) accept() {
	for {
		socket, err := s.listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Descriptors or memory ran out. The client waits in the backlog.
			s.Logger.Warn("cannot accept a PMIx connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go s.serve(socket)
	}
}

func (s *Server) serve(socket *net.TCPConn) {
	if err := checkOwner(socket); err != nil {
		socket.Close()
		// Only the first is worth a warning, or a stranger could fill the user's log.
		level := slog.LevelDebug
		if !s.refused.Swap(true) {
			level = slog.LevelWarn
		}
		s.Logger.Log(context.Background(), level, "refused a PMIx connection", "error", err)
		return
	}
	c, err := newConn(s, socket)
	if err != nil {
		return
	}
	s.mu.Lock()
	s.conns[c] = true
	if s.closed {
		c.stream.Close()
	}
	s.mu.Unlock()
	if err := c.stream.Serve(); err != nil {
		s.Logger.Warn("closed a PMIx connection", "error", err)
	}
	c.end()
	s.mu.Lock()
	delete(s.conns, c)
	s.mu.Unlock()
}

// bindToRank binds c to a running rank of this node, if there is such a rank.
func (s *Server) bindToRank(c *conn, name wire.Proc) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.peer = s.node.Rank(name.Job, name.Rank); c.peer == nil {
		return false
	}
	c.job = c.peer.Owner()
	if s.jobs[c.job] == nil {
		job := c.job
		s.jobs[job] = &localJob{
			info:  sync.OnceValue(func() []byte { return s.ownJobInfo(job) }),
			conns: map[int][]*conn{}, logged: map[[2]string]bool{},
		}
	}
	c.local = s.jobs[c.job]
	c.local.conns[name.Rank] = append(c.local.conns[name.Rank], c)
	return true
}

// RankExited handles what a rank sent before it exited, and closes its connections.
func (s *Server) RankExited(job *store.Job, rank int) {
	var conns []*conn
	s.mu.Lock()
	if local := s.jobs[job]; local != nil {
		conns = local.conns[rank]
		delete(local.conns, rank)
	}
	s.mu.Unlock()
	for _, c := range conns {
		c.stream.Drain()
		c.stream.Close()
	}
}

// Disconnected reports whether a rank has had connections, and has closed them all.
func (s *Server) Disconnected(job *store.Job, rank int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	local := s.jobs[job]
	return local != nil && len(local.conns[rank]) > 0 &&
		!slices.ContainsFunc(local.conns[rank], func(c *conn) bool { return !c.stream.HungUp() })
}

// CloseJob closes the connections of a job that has been closed in the store.
func (s *Server) CloseJob(job *store.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if local := s.jobs[job]; local != nil {
		delete(s.jobs, job)
		for _, conns := range local.conns {
			for _, c := range conns {
				c.stream.Close()
			}
		}
	}
}

// Close stops the server and closes every connection.
func (s *Server) Close() {
	s.listener.Close()
	s.drainTools()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for c := range s.conns {
		c.stream.Close()
	}
}
