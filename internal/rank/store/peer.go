package store

import (
	"maps"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A Peer is a rank on this node, or a tool that is attached to it.
type Peer struct {
	wire.Proc
	node *Node
	job  *Job // nil for a tool

	// sessions counts inits less finalizes. A rank may run several programs in
	// turn, or at once, and through either protocol.
	sessions      int
	everInit      bool
	entries       int // collectives that it waits in
	unsentEntries int // those of them that wait for other local ranks
	exited        bool
	absent        bool // exited, and not to be restarted
	incarnation   int
	usedNames     bool
	listeners     []*listener
	data          commits
	groups        groups

	onRelease []func() // its inits that are held for a debugger
	wasHeld   bool
	released  bool
}

// Owner returns the rank's job, or nil for a tool.
func (p *Peer) Owner() *Job { return p.job }

// Incarnation counts how often the rank has been restarted.
func (p *Peer) Incarnation() int {
	defer p.node.lock().unlock()
	return p.incarnation
}

// Init says that the rank has begun to use PMI or PMIx, and owes a Finalize.
// It may go on when ready is called, which a debugger can put off.
func (p *Peer) Init(ready func()) {
	n, j := p.node, p.job
	defer n.lock().unlock()
	p.sessions++
	p.everInit = true
	j.shared = true
	if j.Spec.Hold != api.HoldInInit || j.released || p.released || j.isDebugger(p.Rank) {
		n.later(ready)
		return
	}
	p.onRelease = append(p.onRelease, ready)
	p.countHeld()
}

func (p *Peer) release() {
	p.released = true
	p.node.deferred = append(p.node.deferred, p.onRelease...)
	p.onRelease = nil
}

// AwaitNeighbours says that the rank is about to wait, by means of its own, for
// the job's other ranks on this node to initialize. One that exits without
// ever doing so then fails the job, as if it had missed a fence.
func (p *Peer) AwaitNeighbours() {
	n, j := p.node, p.job
	defer n.lock().unlock()
	if j.awaited || j.Spec.Recover {
		return
	}
	j.awaited = true
	for _, other := range j.peers {
		if other.absent && !other.everInit {
			n.cfg.Send(&wire.Desertion{Proc: other.Proc})
			return
		}
	}
}

// Finalize undoes one Init.
func (p *Peer) Finalize() {
	defer p.node.lock().unlock()
	p.sessions = max(p.sessions-1, 0)
}

// Phase says what the rank is doing.
func (p *Peer) Phase() api.RankState {
	defer p.node.lock().unlock()
	switch {
	case p.exited:
		return api.RankExited
	case p.entries > 0:
		return api.RankInFence
	case p.sessions > 0:
		return api.RankInitialized
	case p.everInit:
		return api.RankFinalized
	}
	return api.RankRunning
}

// Exited says that the rank's process has ended, and reports whether it owed a
// Finalize, which is a failure too. What follows a failure is the controller's
// to decide: the job ends, or the rank is restarted, or it is declared dead.
// Until then collectives go on waiting for it, so that a desertion never hides
// the real cause.
func (p *Peer) Exited(failed bool) (unfinalized bool) {
	n, j := p.node, p.job
	defer n.lock().unlock()
	unfinalized = p.sessions > 0 && !j.Spec.AllowUnfinalized
	p.exited = true
	p.sessions = 0
	p.listeners = nil
	p.onRelease = nil
	p.forgetNames()
	p.abandonSummonses()
	if failed || unfinalized {
		n.withdraw(p)
		if !j.Spec.Recover && p.incarnation >= j.Spec.MaxRestarts {
			j.tellLinked(p.Rank)
		}
		return unfinalized
	}
	if !p.everInit && j.parentWaits() {
		n.cfg.Send(&wire.Desertion{Proc: p.Proc, OfParent: true})
		return false
	}
	n.markAbsent(p)
	j.unreported = append(j.unreported, p.Rank)
	j.reportExits()
	return false
}

// Restarted says that a rank that failed has a new process.
func (p *Peer) Restarted() {
	defer p.node.lock().unlock()
	p.exited = false
	p.everInit = false
	p.incarnation++
	p.data.local = nil
	p.data.setRemote(nil)
	p.data.committed = false
}

// Attach adds a tool, unless its name is taken.
func (n *Node) Attach(name wire.Proc) (*Peer, bool) {
	defer n.lock().unlock()
	if n.tools[name.Job] != nil || n.jobs[name.Job] != nil {
		return nil, false
	}
	p := &Peer{Proc: name, node: n}
	n.tools[name.Job] = p
	n.cfg.Send(&wire.ToolPresence{Name: name.Job, Attached: true})
	return p, true
}

// Detach undoes Attach.
func (p *Peer) Detach() {
	n := p.node
	defer n.lock().unlock()
	delete(n.tools, p.Job)
	p.forgetNames()
	n.cfg.Send(&wire.ToolPresence{Name: p.Job})
}

type nameCall struct {
	peer *Peer
	done func(*wire.NameAnswer)
}

func (p *Peer) nameCall(done func(*wire.NameAnswer)) uint64 {
	id := p.node.newID()
	p.usedNames = true
	p.node.nameCalls[id] = nameCall{p, done}
	return id
}

// Publish fills in the request's ID and From, and sends it. So do the next two.
func (p *Peer) Publish(m wire.Publish, done func(*wire.NameAnswer)) {
	defer p.node.lock().unlock()
	m.ID = p.nameCall(done)
	m.From = p.Proc
	p.node.cfg.Send(&m)
}

// Lookup asks for published names.
func (p *Peer) Lookup(m wire.Lookup, done func(*wire.NameAnswer)) {
	defer p.node.lock().unlock()
	m.ID = p.nameCall(done)
	m.From = p.Proc
	p.node.cfg.Send(&m)
}

// Unpublish removes published names.
func (p *Peer) Unpublish(m wire.Unpublish, done func(*wire.NameAnswer)) {
	defer p.node.lock().unlock()
	m.ID = p.nameCall(done)
	m.From = p.Proc
	p.node.cfg.Send(&m)
}

func (p *Peer) forgetNames() {
	if p.usedNames {
		p.usedNames = false
		maps.DeleteFunc(p.node.nameCalls, func(_ uint64, call nameCall) bool { return call.peer == p })
		p.node.cfg.Send(&wire.Unpublish{From: p.Proc, Exited: true})
	}
}
