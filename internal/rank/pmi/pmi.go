// Package pmi serves PMI-1 (with the group barrier of 1.2) and PMI-2, the text
// protocols of MPICH and its descendants, on a socket that each rank inherits.
package pmi

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/rankconn"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A Host is what the server needs from its daemon, for one job.
type Host interface {
	// Abort ends the job at a rank's request.
	Abort(rank, status int, message string)
	// PrintError tells the job's user why a rank's request failed, as the
	// protocol has no room for a reason.
	PrintError(rank int, text string)
	// Cleanup has a file removed when the job ends, however it ends.
	Cleanup(path string)
	// TopologyFile writes the node's hwloc XML to a file that lasts as long as the
	// job, and returns its name, or nothing if it cannot.
	TopologyFile() string
	// Dial opens a connection to the DVM that acts as the job.
	Dial() *client.Client
}

// A Server serves the ranks of one job on one node.
type Server struct {
	ctx                   context.Context
	job                   *store.Job
	host                  Host
	mapping, topologyFile func() string

	claiming     sync.Mutex
	claimedInits int // see claimSharedMemory
}

// NewServer returns a Server. Spawns that are under way give up when ctx ends.
func NewServer(ctx context.Context, job *store.Job, host Host) *Server {
	return &Server{
		ctx: ctx, job: job, host: host,
		mapping:      sync.OnceValue(func() string { return processMapping(&job.Layout) }),
		topologyFile: sync.OnceValue(host.TopologyFile),
	}
}

// Serve takes over a rank's socket. A goroutine reads it until the rank
// closes its end or the caller closes the result.
func (s *Server) Serve(rank int, socket rankconn.Socket) (*rankconn.Conn, error) {
	c := &session{Server: s, rank: rank}
	var err error
	if c.conn, err = rankconn.New(socket, c.handle); err != nil {
		return nil, err
	}
	go func() {
		// A program that knows nothing of PMI may write to any descriptor.
		if err := c.conn.Serve(); err != nil && c.initialized.Load() {
			s.host.PrintError(rank, "PMI: "+err.Error())
		}
	}()
	return c.conn, nil
}

// A session is one rank's connection. Programs that the rank runs in turn share
// it, and each picks its own version.
type session struct {
	*Server
	rank        int
	conn        *rankconn.Conn
	initialized atomic.Bool
	inits       int // of MPICH 5, which initializes PMI only once

	blocks     []message // of a PMI-1 spawn that is not complete
	blockBytes int
}

func (c *session) handle(data []byte) (int, error) {
	if data[0] == 'c' || data[0] == 'm' { // "cmd=" or "mcmd=", where PMI-2 has a number
		m, n, err := parse1(data)
		if n > 0 && bytes.HasPrefix(data, []byte("mcmd=")) {
			err = c.spawnBlock(m, n)
		} else if n > 0 {
			c.serve1(m)
		}
		return n, err
	}
	m, n, err := parse2(data)
	if n > 0 {
		c.serve2(m)
	}
	return n, err
}

func (c *session) peer() *store.Peer { return c.job.Peer(c.rank) }

func (c *session) init(ready func()) {
	if c.initialized.Swap(true) {
		ready()
	} else {
		c.peer().Init(ready)
	}
}

func (c *session) finalize() {
	if c.initialized.Swap(false) {
		c.peer().Finalize()
	}
}

func (c *session) abort(m message) {
	status, err := m.number("exitcode")
	if err != nil {
		status = api.StatusFailure
	}
	c.host.Abort(c.rank, status, unescape(m.text("message")+m.text("msg")))
}

func (c *session) appNumber() int {
	app, _ := c.job.AppOf(c.rank)
	return app
}

func (c *session) universe() int { return max(c.job.Universe, c.job.Layout.Size) }

// A refusal is why a request failed, as one word. The empty one is success.
type refusal string

const (
	notFound     refusal = "not_found"
	notSupported refusal = "not_supported"
	invalid      refusal = "invalid_request"
	storeFull    refusal = "store_full"
	spawnFailed  refusal = "spawn_failed"
)

func refusalOf(outcome wire.Outcome) refusal {
	switch outcome {
	case wire.OutcomeOK, wire.OutcomePartial:
		return ""
	case wire.OutcomeNotFound:
		return notFound
	case wire.OutcomeDuplicate:
		return "already_published"
	case wire.OutcomeFull:
		return storeFull
	case wire.OutcomeInvalid:
		return invalid
	}
	return "unreachable"
}

// A reply answers one request, in the form of its version.
type reply func(refusal, ...field)

func (c *session) put(m message, store func(key, value string) bool) refusal {
	key, value := m.text("key"), m.text("value")
	switch {
	case key == "" && value == "": // Up to MPICH 4.0, a singleton that has put nothing says so.
	case key == "" || len(key) > maxName || len(value) > maxValue:
		return invalid
	case !store(key, value):
		return storeFull
	}
	return ""
}

// get reads the store of the rank's own job, which an empty name stands for. The answer may have
// to come from another node.
func (c *session) get(store, key string, done func(value string, found bool)) {
	if store != "" && store != c.job.Namespace {
		done("", false)
		return
	}
	switch key {
	case "PMI_process_mapping":
		done(c.mapping(), c.mapping() != "")
	case "PMI_hwloc_xmlfile":
		// It spares each rank its own discovery. A value ends at a space.
		name := c.topologyFile()
		done(name, name != "" && len(name) <= maxMapping && !strings.ContainsAny(name, " \t\n;"))
	case "PMI_mpi_memory_alloc_kinds":
		// This is the last that we hear from MPICH 5 before it waits for its
		// neighbours in shared memory, where earlier versions use a barrier.
		c.peer().AwaitNeighbours()
		c.claimSharedMemory()
		done(c.job.Spec.MemoryKinds, c.job.Spec.MemoryKinds != "")
	case "PMI_dead_processes":
		dead := c.deadProcesses()
		done(dead, dead != "")
	default:
		c.job.Get(key, done)
	}
}

func (c *session) barrier(name string, ranks []int, done func(refusal)) {
	c.peer().Enter(store.Collective{
		Kind: store.Barrier, Name: name, Members: []wire.Members{{Job: c.job.Namespace, Ranks: ranks}},
	}, func(r store.Result) { done(refusalOf(r.Outcome)) })
}

// serviceKey keeps PMI's names, whose values are text, apart from PMIx's.
func serviceKey(name string) string { return "pmi\x00" + name }

func (c *session) publish(name, port string, answer reply) {
	c.peer().Publish(wire.Publish{
		Entries: []wire.Entry{{Key: serviceKey(name), Value: []byte(port)}}, Lifetime: wire.LifetimeJob,
	}, func(a *wire.NameAnswer) { answer(refusalOf(a.Outcome)) })
}

func (c *session) unpublish(name string, answer reply) {
	c.peer().Unpublish(wire.Unpublish{Keys: []string{serviceKey(name)}},
		func(a *wire.NameAnswer) { answer(refusalOf(a.Outcome)) })
}

// lookup passes the port to found, or answers that there is none.
func (c *session) lookup(name string, answer reply, found func(port string)) {
	c.peer().Lookup(wire.Lookup{Keys: []string{serviceKey(name)}}, func(a *wire.NameAnswer) {
		if len(a.Found) == 0 {
			answer(notFound)
		} else {
			found(string(a.Found[0].Entry.Value))
		}
	})
}

func indexed(key string, i int) string { return fmt.Sprint(key, i) }
