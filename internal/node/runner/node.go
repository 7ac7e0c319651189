// Package runner runs the ranks of jobs on one node: it starts them, passes on
// their output and input, signals them, and sees that nothing of them is left.
package runner

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/limits"
	"github.com/goprte/goprte/internal/node/claims"
	"github.com/goprte/goprte/internal/node/life"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/rank/service"
	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
)

// Hardware is what a Node needs to know of its machine.
type Hardware interface {
	Topology() *topo.Topology
	Devices() []topo.Device
	// Binding returns the mask to give a rank that was placed on cpus, or nil.
	Binding(cpus cpuset.Set) cpuset.Set
}

// A Config connects a Node to its daemon.
type Config struct {
	DVM, Node string
	Vpid      wire.Vpid
	Starter   wire.Starter
	// Broadcast is as in wire.Settings.
	Broadcast int
	// TmpDir replaces $TMPDIR as the place for the session folder.
	TmpDir string
	// ClaimScope is the same for the daemons that keep off each other's cores.
	ClaimScope string
	// KeeperArgs make this executable call proc.Keep.
	KeeperArgs []string
	Hardware   Hardware
	// Networks lists the node's addresses with their prefixes.
	Networks func() []string
	// Send sends to the controller, and Connect attaches a tool. Neither blocks.
	Send    func(wire.Message)
	Connect func(job string) wire.Conn
	Log     *slog.Logger
}

// A Node runs jobs.
type Node struct {
	Config
	// running counts the jobs that have not ended.
	running sync.WaitGroup

	// What all jobs need is made once. A failure is not kept: it fails the job at
	// hand, and the next tries again.
	keeper     lazy[*proc.Keeper]
	server     lazy[*service.Server]
	sessionDir lazy[string]
	env        func() nodeEnv

	programKinds programKinds
	claims       claims.Table
	// lastEnv saves sorting the same environment for each task of a run.
	lastEnv atomic.Pointer[sortedEnv]

	mu     sync.Mutex
	jobs   map[wire.JobID]*job
	closed bool
}

// lazy is a value that is made on first use.
type lazy[T any] struct {
	make func() (T, error)

	mu    sync.Mutex
	value T
	made  bool
}

func (l *lazy[T]) get() (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.made {
		value, err := l.make()
		if err != nil {
			return value, err
		}
		l.value = value
		l.made = true
	}
	return l.value, nil
}

// peek returns the value if it has been made.
func (l *lazy[T]) peek() (T, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value, l.made
}

// New returns a Node. Its keeper starts meanwhile, so that no rank waits for it.
func New(c Config) *Node {
	limits.AtStart() // Nothing makes files yet.
	n := &Node{Config: c, jobs: map[wire.JobID]*job{}}
	n.claims.Scope = c.ClaimScope
	n.keeper.make = func() (*proc.Keeper, error) { return proc.NewKeeper(c.KeeperArgs...) }
	n.server.make = n.newServer
	n.sessionDir.make = n.newSessionDir
	n.env = sync.OnceValue(n.readEnv)
	n.running.Go(func() { _, _ = n.keeper.get() })
	return n
}

func (n *Node) newServer() (*service.Server, error) {
	return service.New(service.Config{Send: n.Send, Starter: n.Starter, Broadcast: n.Broadcast, Daemon: service.Daemon{
		Node: n.Node, Vpid: n.Vpid, DVM: n.DVM, Logger: n.Log,
		Dial:       func(job string) *client.Client { return client.New(n.Connect(job)) },
		SessionDir: n.sessionDir.get, Topology: n.Hardware.Topology, Devices: n.Hardware.Devices,
		Abort: func(id wire.JobID, rank, status int, message string) {
			if j := n.job(id); j != nil {
				j.apply(life.RankAborted{Rank: rank, Status: status, Message: message})
			}
		},
		Log: func(id wire.JobID, rank int, stream api.Stream, text string) {
			if j := n.job(id); j != nil {
				j.logged(rank, stream, text)
			}
		},
		AwaitReader: func(id wire.JobID) {
			if j := n.job(id); j != nil {
				j.window.Wait()
			}
		},
		Cleanup: func(id wire.JobID, path string, recursive bool) {
			if j := n.job(id); j != nil {
				j.removeAtEnd(path, recursive)
			}
		},
	}})
}

// newSessionDir makes a private folder under a name that nobody could foresee,
// since TMPDIR may be shared with other users and other hosts.
func (n *Node) newSessionDir() (string, error) {
	keeper, err := n.keeper.get()
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("prte.%d.%s", os.Getpid(), rand.Text()[:8])
	dir, err := filepath.Abs(filepath.Join(cmp.Or(n.TmpDir, os.TempDir()), name))
	if err == nil {
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("cannot make a session folder (see TMPDIR): %w", proc.Explain(err))
	}
	keeper.Remember(dir, true)
	return dir, nil
}

func (n *Node) job(id wire.JobID) *job {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.jobs[id]
}

// Handle takes a message from the controller. It does not block. One about a job
// that has ended here is dropped: the controller stops waiting at its Done.
func (n *Node) Handle(message wire.Message) {
	with := func(id wire.JobID, f func(*job)) {
		if j := n.job(id); j != nil {
			f(j)
		}
	}
	switch m := message.(type) {
	case *wire.Launch:
		n.launch(m)
	case *wire.Cargo:
		with(m.Job, func(j *job) { j.takeCargo(m) })
	case *wire.Credit:
		with(m.Job, func(j *job) { j.window.Add(m.Cost) })
	case *wire.Signal:
		with(m.Job, func(j *job) { j.signal(m) })
	case *wire.Stop:
		with(m.Job, func(j *job) { j.apply(life.StopOrder(m, j.Spec)) })
	case *wire.FilesClaimed:
		with(m.Job, func(j *job) { j.claimed <- m.Fresh })
	case *wire.Proceed:
		with(m.Job, func(j *job) { j.proceed <- m })
	case *wire.Stdin:
		with(m.Job, func(j *job) { go j.feed(m) })
	case *wire.AskRanks:
		with(m.Job, func(j *job) { j.answer(m) })
	case *wire.AskStacks:
		n.sampleStacks(m)
	case wire.ExchangeMessage:
		if server, ok := n.server.peek(); ok {
			server.Deliver(m)
		}
	default:
		n.Log.Warn("dropped a message from the controller", "type", fmt.Sprintf("%T", message))
	}
}

func (n *Node) launch(l *wire.Launch) {
	l, cores := n.claimCores(l)
	j := newJob(n, l)
	j.cores = cores
	j.reportBound()
	server, err := n.server.get()
	if err == nil {
		j.service, err = server.AddJob(l)
	}
	if err != nil {
		j.releaseCores()
		first := j.ranks[0].number
		n.Send(&wire.RankFailed{Job: l.Job, Rank: first, How: wire.Fatal, Err: startFailure(first, n.Node, err)})
		n.Send(&wire.Done{Job: l.Job})
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		j.releaseCores()
		return
	}
	n.jobs[l.Job] = j
	n.running.Add(1)
	go j.run()
}

// ended forgets a job, whose goroutine may yet be stuck.
func (n *Node) ended(j *job) {
	j.window.Open()
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.jobs, j.Job)
	n.running.Done()
}

// Advertise lets PMIx tools find this node's server, and returns its URI.
func (n *Node) Advertise() (string, error) {
	server, err := n.server.get()
	if err != nil {
		return "", err
	}
	return server.URI(), server.Advertise()
}

// DevicesChanged tells the ranks of links that went or came.
func (n *Node) DevicesChanged(changed []topo.Device) {
	if server, ok := n.server.peek(); ok {
		server.DevicesChanged(changed)
	}
}

// Close ends every job, and returns when nothing of them is left, or it has given up.
func (n *Node) Close() {
	n.mu.Lock()
	n.closed = true
	jobs := slices.Collect(maps.Values(n.jobs))
	n.mu.Unlock()
	for _, j := range jobs {
		j.apply(life.Abandon{})
	}
	n.running.Wait()
	if server, ok := n.server.peek(); ok {
		server.Close()
	}
	if keeper, ok := n.keeper.peek(); ok {
		keeper.Dismiss()
	}
}
