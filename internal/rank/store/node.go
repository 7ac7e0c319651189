// Package store is a node's side of what ranks share: one store and one
// fence, which the PMI and PMIx servers both stand on. Package collective is
// the controller's side, and is asked only when another node is involved.
//
// No method waits for a rank or for the controller. One that has an answer
// takes a function, which is called at most once, without any lock held, and
// perhaps before the method returns. It must not block. It is never called if
// the asker's job ends first.
package store

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/clock"
	"github.com/goprte/goprte/internal/transport/wire"
)

// Config connects a Node to its daemon.
type Config struct {
	Vpid  wire.Vpid
	Clock clock.Clock
	// Broadcast is the most bytes that a collective hands to every node. Zero means DefaultBroadcast.
	Broadcast int
	// Send queues a message for the controller, or a direct one. It is called with the Node locked.
	Send func(wire.Message)
	// Devices returns a local rank's view of this node's devices.
	Devices func(j *Job, rank int) []wire.Entry
	// URI returns the address of this node's PMIx server. It is called with the Node locked.
	URI func() string
}

// A Node holds the store's state on one daemon. It is safe for concurrent use.
type Node struct {
	cfg Config

	mu         sync.Mutex // guards every Job and Peer too
	deferred   []func()   // to run once mu is released
	inbox      inbox
	jobs       map[string]*Job
	describing map[string][]func() // who waits for each JobDescription
	operations map[string][]*operation
	tools      map[string]*Peer
	lastID     uint64
	fetches    map[uint64]*fetch
	nameCalls  map[uint64]nameCall
	uriCalls   map[uint64]func(string)
}

// New returns a Node without jobs.
func New(cfg Config) *Node {
	return &Node{
		cfg:        cfg,
		jobs:       map[string]*Job{},
		describing: map[string][]func(){},
		operations: map[string][]*operation{},
		tools:      map[string]*Peer{},
		fetches:    map[uint64]*fetch{},
		nameCalls:  map[uint64]nameCall{},
		uriCalls:   map[uint64]func(string){},
	}
}

// lock is used as "defer n.lock().unlock()".
func (n *Node) lock() *Node {
	n.mu.Lock()
	return n
}

func (n *Node) unlock() {
	deferred := n.deferred
	n.deferred = nil
	n.mu.Unlock()
	for _, f := range deferred {
		f()
	}
}

// later runs f once the lock is released.
func (n *Node) later(f func()) { n.deferred = append(n.deferred, f) }

// after runs f with the lock held once d has passed. Stopping the timer does
// not stop an f that already waits for the lock.
func (n *Node) after(d time.Duration, f func()) clock.Timer {
	return n.cfg.Clock.AfterFunc(d, func() {
		defer n.lock().unlock()
		f()
	})
}

func stop(t clock.Timer) {
	if t != nil {
		t.Stop()
	}
}

func (n *Node) newID() uint64 {
	n.lastID++
	return n.lastID
}

// Deliver takes a message from the controller, or a direct one from another node.
func (n *Node) Deliver(m wire.ExchangeMessage) {
	defer n.lock().unlock()
	if _, direct := wire.DirectTo(m); direct {
		n.handle(m)
		return
	}
	n.inbox.put(m)
	for next := n.inbox.take(); next != nil; next = n.inbox.take() {
		n.handle(next)
	}
}

func (n *Node) handle(m wire.ExchangeMessage) {
	switch m := m.(type) {
	case *wire.Completion:
		n.completion(m)
	case *wire.WatchExits:
		if j := n.jobs[m.Job]; j != nil && !j.closed() {
			j.watched = true
			j.shared = true
			j.reportExits()
		} else if j == nil || j.presence != kept {
			n.cfg.Send(&wire.CleanExits{Job: m.Job, All: true})
		}
	case *wire.RanksDead:
		if j := n.jobs[m.Job]; j != nil {
			j.ranksDead(m)
		}
	case *wire.Summons:
		n.summons(m)
	case *wire.JobDescription:
		n.described(m)
	case *wire.ForgetNamespace:
		if j := n.jobs[m.Job]; j != nil {
			j.drop()
		}
	case *wire.Fetch:
		n.serveFetch(m)
	case *wire.Fetched:
		n.fetched(m)
	case *wire.NodeGone:
		n.failFetches(func(f *fetch) bool { return f.node == m.Vpid })
	case *wire.Rerouted:
		n.rerouted()
	case *wire.ServerURI:
		n.serverURI(m)
	case *wire.NameAnswer:
		if call, ok := n.nameCalls[m.ID]; ok {
			delete(n.nameCalls, m.ID)
			n.later(func() { call.done(m) })
		}
	case *wire.Notification:
		n.announce(m)
	}
}

// Describe finds a job of the DVM, on this node or not. It is nil if there is none.
func (n *Node) Describe(namespace string, done func(*Job)) {
	defer n.lock().unlock()
	n.withJob(namespace, func(j *Job) { n.later(func() { done(j) }) })
}

// withJob calls f with the lock held, at once if the job is known here.
func (n *Node) withJob(namespace string, f func(*Job)) {
	if j := n.jobs[namespace]; j != nil {
		j.shared = true
		f(j)
		return
	}
	if len(n.describing[namespace]) == 0 {
		n.cfg.Send(&wire.DescribeJob{Job: namespace})
	}
	n.describing[namespace] = append(n.describing[namespace], func() { f(n.jobs[namespace]) })
}

func (n *Node) described(m *wire.JobDescription) {
	if m.Launch != nil && n.jobs[m.Job] == nil {
		// Its launch came first, so any ranks that it had here have ended.
		j := n.addJob(m.Launch)
		j.presence = absent
		for _, rank := range m.Dead {
			j.dead[rank] = true
		}
	}
	waiting := n.describing[m.Job]
	delete(n.describing, m.Job)
	for _, f := range waiting {
		f()
	}
}

// Ranks returns the ranks that this node has been given, of every job that runs here.
func (n *Node) Ranks() (procs []wire.Proc) {
	defer n.lock().unlock()
	for _, name := range slices.Sorted(maps.Keys(n.jobs)) {
		if j := n.jobs[name]; !j.closed() {
			for _, rank := range j.Share().Ranks() {
				procs = append(procs, wire.Proc{Job: name, Rank: rank})
			}
		}
	}
	return procs
}

// Rank returns a running rank of this node, or nil.
func (n *Node) Rank(namespace string, rank int) *Peer {
	defer n.lock().unlock()
	if j := n.jobs[namespace]; j != nil && !j.closed() && j.isLocal(rank) && !j.peer(rank).exited {
		return j.peer(rank)
	}
	return nil
}
