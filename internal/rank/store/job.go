package store

import (
	"maps"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A Job is what a node knows of a job: one with ranks here, or one that its
// ranks have dealings with. The exported fields never change.
type Job struct {
	*wire.Launch
	// Here is the index of this node's share in the layout, or -1.
	Here int

	node   *Node
	peers  map[int]*Peer // local ranks, made on first mention
	remote copies        // what other nodes' ranks have committed
	dead   map[int]bool
	failed []int // those of the dead that it outlives, in the order of their deaths
	gets   []*pendingGet
	pairs  pairs
	events []*wire.Notification
	linked map[string]bool // jobs that it is connected to

	shared     bool  // some rank or node has used the store for it
	watched    bool  // the board waits for a CleanExits
	unreported []int // clean exits that the board has not heard of
	held       int   // local ranks that have stopped for a debugger
	holdable   int   // see toHold
	released   bool
	awaited    bool // see Peer.AwaitNeighbours
	presence   presence
}

// A presence is how far a job has come on this node. It only ever grows.
type presence uint8

const (
	running presence = iota
	// kept is after its ranks here have ended, while others may ask for their data.
	kept
	// absent is for a job with nothing here that the board knows of.
	absent
)

// closed reports whether none of the job's ranks runs here.
func (j *Job) closed() bool { return j.presence != running }

// AddJob takes on a job with ranks on this node.
func (n *Node) AddJob(launch *wire.Launch) *Job {
	defer n.lock().unlock()
	return n.addJob(launch)
}

func (n *Node) addJob(launch *wire.Launch) *Job {
	j := &Job{
		Launch: launch, Here: launch.Layout.On(n.cfg.Vpid), node: n,
		peers: map[int]*Peer{}, dead: map[int]bool{}, linked: map[string]bool{},
	}
	n.jobs[launch.Namespace] = j
	return j
}

// Share returns this node's part of the job, which must have one.
func (j *Job) Share() *wire.Share { return &j.Layout.Shares[j.Here] }

func (j *Job) isLocal(rank int) bool {
	if j.Here < 0 {
		return false
	}
	_, ok := j.Share().Local(rank)
	return ok
}

// Peer returns one of the job's local ranks.
func (j *Job) Peer(rank int) *Peer {
	defer j.node.lock().unlock()
	return j.peer(rank)
}

func (j *Job) peer(rank int) *Peer {
	p := j.peers[rank]
	if p == nil {
		p = &Peer{Proc: wire.Proc{Job: j.Namespace, Rank: rank}, job: j, node: j.node}
		p.exited = j.closed()
		p.absent = j.closed()
		j.peers[rank] = p
	}
	return p
}

// Close says that the job's ranks on this node have ended. What they committed
// stays for as long as ranks elsewhere could ask for it.
func (j *Job) Close() {
	n := j.node
	defer n.lock().unlock()
	if j.closed() {
		return
	}
	j.events = nil
	if !j.shared || len(j.Layout.Shares) == 1 && !j.watched {
		j.drop()
		return
	}
	j.presence = kept
	j.settleGets()
	n.cfg.Send(&wire.CleanExits{Job: j.Namespace, Ranks: j.unreported, Keeps: true})
	j.unreported = nil
	j.watched = false
}

// drop forgets the job, and ends every wait for it.
func (j *Job) drop() {
	n := j.node
	j.presence = absent
	if n.jobs[j.Namespace] == j {
		delete(n.jobs, j.Namespace)
	}
	j.settleGets()
	n.failFetches(func(f *fetch) bool { return f.job == j })
	for _, op := range n.allOperations() {
		// The board answers the rest, in which other jobs wait.
		if slices.Contains(op.jobs, j) && (!op.sent || len(op.jobs) == 1) {
			n.finish(op, Result{Outcome: wire.OutcomeUnreachable})
		}
	}

}

// reportExits answers the board's WatchExits, if there is one and anything to say.
func (j *Job) reportExits() {
	if !j.watched {
		return
	}
	var now, later []int
	for _, rank := range j.unreported {
		// The board would take a rank for a deserter if it heard of its exit
		// before it heard that it had entered.
		if j.peers[rank].unsentEntries > 0 {
			later = append(later, rank)
		} else {
			now = append(now, rank)
		}
	}
	if len(now) > 0 {
		j.watched = false
		j.unreported = later
		j.node.cfg.Send(&wire.CleanExits{Job: j.Namespace, Ranks: now})
	}
}

// Failed returns the ranks whose failures the job has outlived, earliest first.
func (j *Job) Failed() []int {
	defer j.node.lock().unlock()
	return slices.Clip(j.failed)
}

func (j *Job) ranksDead(m *wire.RanksDead) {
	n, ranks := j.node, m.Ranks
	for _, rank := range ranks {
		j.dead[rank] = true
		if j.isLocal(rank) {
			n.markAbsent(j.peer(rank))
		}
	}
	if m.Excused {
		return
	}
	j.failed = append(j.failed, ranks...)
	n.failFetches(func(f *fetch) bool { return f.job == j && j.dead[f.Rank] })
	targets := []wire.Members{{Job: j.Namespace}}
	for _, other := range n.jobs {
		if other.linked[j.Namespace] {
			targets = append(targets, wire.Members{Job: other.Namespace})
		}
	}
	event := died(j, ranks, targets)
	event.Cause = m.Cause
	n.announce(event)
	n.tellWatchers(event.Affected)
}

func died(j *Job, ranks []int, targets []wire.Members) *wire.Notification {
	return &wire.Notification{
		Code: wire.NotifyRankDied, Source: wire.Proc{Job: j.Namespace, Rank: ranks[0]},
		Affected: wire.Members{Job: j.Namespace, Ranks: ranks}, Targets: targets,
	}
}

// tellLinked tells the jobs that are connected to this one that it has failed,
// so that they do not wait for it for ever.
func (j *Job) tellLinked(rank int) {
	var targets []wire.Members
	for _, namespace := range slices.Sorted(maps.Keys(j.linked)) {
		// The controller itself stops a job along with its parent or child.
		if other := j.node.jobs[namespace]; other == nil || !j.joinedTo(other) && !other.joinedTo(j) {
			targets = append(targets, wire.Members{Job: namespace})
		}
	}
	clear(j.linked)
	if len(targets) > 0 {
		j.node.cfg.Send(died(j, []int{rank}, targets))
	}
}

func (j *Job) joinedTo(parent *Job) bool { return j.Spec.Joined && j.Parent == parent.Namespace }

// parentWaits reports whether an MPI library spawned the job, and left it the
// port on which it waits for every rank to connect.
func (j *Job) parentWaits() bool {
	openMPI := func(e api.EnvEdit) bool { return e.Name == "OMPI_PARENT_PORT" && e.Value != "" }
	mpich := j.Spec.Preput["PARENT_ROOT_PORT_NAME"] != ""
	return j.Spec.Joined && (mpich || slices.ContainsFunc(j.Spec.Apps[0].Env, openMPI))
}
