package controller

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/controller/journal"
	"github.com/goprte/goprte/internal/controller/loop"
	"github.com/goprte/goprte/internal/image"
	"github.com/goprte/goprte/internal/node/daemon"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/internal/resource/localhost"
	"github.com/goprte/goprte/internal/transport/rendezvous"
	"github.com/goprte/goprte/internal/transport/secure"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/ras"
)

var setups = sync.OnceValue(func() image.Codec[setup] { return image.For[setup]() })

// startJournalled takes the journal's DVM over if any daemon of it lives, and otherwise forms one
// with what the journal holds. It waits to learn which.
func startJournalled(cfg Config, host string) (*Controller, error) {
	lease, past, err := acquire(cfg.Journal, host)
	if err != nil {
		return nil, err
	}
	last := lastSetup(cfg, past)
	ours, theirs := batchvars.JobID(os.Getenv, ""), past.DVM.BatchJob
	if last != nil && past.Checkpoint != nil && !past.DVM.Closed && (ours == theirs || ours == "" || theirs == "") {
		c, err := takeOver(*last, host, lease)
		if err != nil || c != nil {
			return c, err
		}
		if lease, past, err = acquire(cfg.Journal, host); err != nil {
			return nil, err
		}
	}
	if last != nil && last.allocation == nil && ours == "" && !cfg.namesNodes() {
		cfg = last.Config
	}
	name := ""
	if !past.DVM.Closed || len(past.Live) > 0 { // Its jobs have their ids.
		name = past.DVM.Name
	}
	if name != "" {
		cfg.Log.Warn(fmt.Sprintf("no daemon of %s is left; forming it afresh with its queue", name))
	}
	s, tools, err := newSetup(cfg, host, name)
	if err != nil {
		lease.Release()
		return nil, err
	}
	s.state.Status.Journal, s.state.Status.PrtePid = cfg.Journal, os.Getpid()
	w, err := startWarden(s, lease, daemon.Options{Node: s.ownName(), Tools: tools}, loop.Orders{Config: &s.state})
	if err != nil {
		return nil, err
	}
	return w.Controller, nil
}

func (c *Config) namesNodes() bool {
	named := slices.ContainsFunc(c.Hosts, func(h api.Hosts) bool { return !h.Empty() })
	return named || !c.DefaultHosts.Empty() || c.Resources.Name != ""
}

// acquire takes a journal, once it is known to be sound, and reads it.
func acquire(path, host string) (lease *journal.Lease, past *journal.Contents, err error) {
	fail := func(err error) error { return api.Errorf(api.CodeFailed, "--journal: %v", err) }
	dir, err := journal.MakeDir(path)
	if err != nil {
		return nil, nil, fail(err)
	}
	defer dir.Close()
	if past, err = journal.Read(dir); err == nil {
		err = past.Verify(dir)
	}
	if err == nil {
		lease, err = journal.Acquire(path, host)
	}
	if err != nil {
		return nil, nil, fail(err)
	}
	if past, err = journal.Read(dir); err != nil { // Its last holder may have written until now.
		lease.Release()
		return nil, nil, fail(err)
	}
	return lease, past, nil
}

// lastSetup returns that of the journal's DVM for this process, or nil if it has none that this
// build can use.
func lastSetup(cfg Config, past *journal.Contents) *setup {
	if past.Setup == nil {
		return nil
	}
	var last setup
	if past.Build != wire.Source() || setups().Decode(past.Setup, &last) != nil {
		cfg.Log.Warn("the journal's DVM was run by another build of goprte, so only its queue and history are taken over")
		return nil
	}
	last.Journal, last.Log, last.Ending = cfg.Journal, cfg.Log, cfg.Ending
	return &last
}

// save writes down all of a setup that is data.
func (s setup) save() ([]byte, error) {
	s.Log, s.Ending, s.key, s.enclosing = nil, nil, nil, nil
	return setups().Encode(&s)
}

// takeOver returns nil and no error if no daemon lives. The lease has then been released.
func takeOver(s setup, host string, lease *journal.Lease) (*Controller, error) {
	tools, err := reclaimName(s.state.Status.Name)
	if err == nil && s.secret != "" {
		s.key, err = secure.NewKey(s.secret)
	}
	if err != nil {
		lease.Release()
		return nil, err
	}
	here := localhost.New(host)
	here.Complete()
	own := daemon.Options{Node: host, Tools: tools}
	if i := slices.IndexFunc(s.state.Nodes, func(n ras.Node) bool { return here.Has(n.Name) }); i >= 0 {
		own.Node = s.state.Nodes[i].Name
	}
	var orders loop.Orders
	if s.state.LocalNames != nil {
		orders.Host.Names = append(here.List, own.Node)
	}
	s.host = host
	w, err := startWarden(&s, lease, own, orders)
	if err != nil {
		return nil, err
	}
	select {
	case <-w.tookOver:
		s.Log.Warn(fmt.Sprintf("took over %s, with the hosts and settings that it had", s.state.Status.Name))
		return w.Controller, nil
	case <-w.done:
		if w.deserted {
			return nil, nil
		}
		return nil, cmp.Or(w.err, errors.New("the DVM was ending, and now has"))
	}
}

// reclaimName opens the socket of a DVM that has had another controller. A prte that still has it
// is a stopped one on this host, which has lost the journal and would only wake to end.
func reclaimName(name string) (*net.UnixListener, error) {
	address := rendezvous.Address{DVM: name}
	if conn, err := rendezvous.Dial(address); err == nil {
		if peer, err := rendezvous.Peer(conn); err == nil && peer.Pid > 0 && int(peer.Pid) != os.Getpid() {
			_ = syscall.Kill(int(peer.Pid), syscall.SIGKILL) // If it stays, so does its socket.
		}
		_ = conn.SetDeadline(time.Now().Add(defaultLinkTimeout))
		_, _ = conn.Read(make([]byte, 1)) // It fails once the socket has gone.
		conn.Close()
	}
	return rendezvous.Listen(address)
}
