// Package service is all that a daemon offers to its ranks, and to libpmix's
// tools: PMI and PMIx at once, over one store and one fence, and the variables
// that lead MPI libraries to them.
//
// Every method is safe for concurrent use, and none waits for a rank. A job
// whose ranks use neither protocol costs no message and no file.
package service

import (
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/goprte/goprte/internal/clock"
	"github.com/goprte/goprte/internal/rank/pmix"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/rendezvous"
	"github.com/goprte/goprte/internal/transport/wire"
)

// Daemon is what the protocol servers need from the daemon that they run in.
type Daemon = pmix.Daemon

// Config connects a Server to its daemon. Only Logger and Broadcast may be left out.
type Config struct {
	Daemon
	// Send queues a message for the controller. It must not block or call the Server.
	Send func(wire.Message)
	// Starter is what started this daemon, which often saves looking for another on its host.
	Starter wire.Starter
	// Broadcast is as in store.Config.
	Broadcast int
}

// A Server serves one node.
type Server struct {
	cfg  Config
	node *store.Node
	pmix *pmix.Server

	// sharesHost is hostHasEarlierDaemon, found out once.
	sharesHost func() bool
}

// New starts a Server, which listens on one loopback port until Close.
func New(cfg Config) (*Server, error) {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Server{cfg: cfg}
	s.sharesHost = sync.OnceValue(s.hostHasEarlierDaemon)
	s.node = store.New(store.Config{
		Vpid: cfg.Vpid, Clock: clock.System{}, Send: cfg.Send, URI: s.URI, Broadcast: cfg.Broadcast,
		Devices: func(j *store.Job, rank int) []wire.Entry { return s.pmix.DeviceKeys(j, rank) },
	})
	var err error
	if s.pmix, err = pmix.Listen(cfg.Daemon, s.node); err != nil {
		return nil, err
	}
	return s, nil
}

// Deliver takes a message from the controller. Messages must come in order,
// each after the AddJob of every Launch that was sent before it.
func (s *Server) Deliver(m wire.ExchangeMessage) { s.node.Deliver(m) }

// DevicesChanged tells this node's ranks of links that went or came. Config's
// Devices must already show the change.
func (s *Server) DevicesChanged(changed []topo.Device) {
	for _, d := range changed {
		s.pmix.DeviceChanged(d)
	}
}

// Advertise writes, under SessionDir, the files by which libpmix's tools find us.
// Where a host has several daemons of one DVM, it leaves that to the first, as
// tools that find more than one refuse to choose.
func (s *Server) Advertise() error {
	if s.sharesHost() {
		return nil
	}
	return s.pmix.Advertise()
}

// hostHasEarlierDaemon reports whether a daemon of the DVM with a lower vpid runs on
// this host, as under the local launcher, or beside a controller in a Slurm job.
func (s *Server) hostHasEarlierDaemon() bool {
	if s.cfg.Vpid == 0 {
		return false
	}
	if s.cfg.Starter == wire.ByFork {
		return true
	}
	if host, _ := os.Hostname(); s.cfg.Node == host && s.cfg.Starter != wire.ByManager {
		return false
	}
	daemons, _, _ := rendezvous.List() // without the list, take the usual case
	isEarlier := func(a rendezvous.Address) bool { return a.DVM == s.cfg.DVM && a.Vpid < s.cfg.Vpid }
	return slices.ContainsFunc(daemons, isEarlier)
}

// URI is the PMIx server's address.
func (s *Server) URI() string { return s.pmix.URI() }

// Close stops listening, and drops every PMIx connection.
func (s *Server) Close() { s.pmix.Close() }
