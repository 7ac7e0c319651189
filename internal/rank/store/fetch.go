package store

import (
	"maps"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/clock"
	"github.com/goprte/goprte/internal/transport/wire"
)

const (
	// directPatience is how long a fetch that went straight to its node may go unanswered. It may
	// have been lost with a link far from here, so it is then sent through the controller.
	directPatience = 5 * time.Second

	// maxNeighbours bounds how many of the ranks that follow its target a fetch brings. It asks for
	// as many as that node has sent so far, so a scan takes few fetches and a lone get wastes nothing.
	maxNeighbours = 64

	// maxAnswer is about the most data in one answer. A daemon may have one from each node in hand.
	maxAnswer = 32 << 10

	// anyRank, in a fetch, is the node's first rank that has committed the key.
	anyRank = -1
)

// A subject is what a fetch asks of which node.
type subject struct {
	job  *Job
	node wire.Vpid
	Want
	pairs wire.Span
}

// A fetch is a get that waits for another node.
type fetch struct {
	subject
	deadline time.Time
	direct   bool
	patience clock.Timer
	// got is the start of a record that comes in pieces, which has that version.
	got     []byte
	version uint64
	// waiters are called with the lock held, and with no data if the node has gone.
	waiters []func(*wire.Fetched)
}

// fetch asks another node, unless the same is being asked already.
func (n *Node) fetch(s subject, done func(*wire.Fetched)) {
	for _, f := range n.fetches {
		if f.subject == s && !s.Fresh && !s.Devices {
			f.waiters = append(f.waiters, done)
			return
		}
	}
	deadline := n.cfg.Clock.Now().Add(s.Timeout)
	n.ask(&fetch{subject: s, deadline: deadline, direct: true, waiters: []func(*wire.Fetched){done}})
}

// ask sends a fetch under a new ID. Answers to any earlier one are ignored.
func (n *Node) ask(f *fetch) {
	id := n.newID()
	n.fetches[id] = f
	if f.direct {
		f.patience = n.after(directPatience, func() {
			if n.takeFetch(id) != nil {
				f.direct = false
				n.ask(f)
			}
		})
	}
	n.cfg.Send(&wire.Fetch{
		ID: id, From: n.cfg.Vpid, To: f.node, Direct: f.direct, Proc: wire.Proc{Job: f.job.Namespace, Rank: f.Rank},
		Devices: f.Devices, Wait: f.Wait && f.got == nil, Key: f.Key, Timeout: n.remaining(f.Timeout, f.deadline),
		Neighbours: min(f.job.remote.fetchedFrom[f.node], maxNeighbours),
		Offset:     len(f.got), Version: f.version, Pairs: f.pairs,
	})
}

// takeFetch returns the fetch of that ID, which then has none, or nil.
func (n *Node) takeFetch(id uint64) *fetch {
	f := n.fetches[id]
	if f != nil {
		delete(n.fetches, id)
		stop(f.patience)
	}
	return f
}

// takeFetches is takeFetch for all that pass a test, oldest first.
func (n *Node) takeFetches(test func(*fetch) bool) (taken []*fetch) {
	for _, id := range slices.Sorted(maps.Keys(n.fetches)) {
		if test(n.fetches[id]) {
			taken = append(taken, n.takeFetch(id))
		}
	}
	return taken
}

// failFetches ends, with no data, the fetches whose answers may never come.
func (n *Node) failFetches(gone func(*fetch) bool) {
	for _, f := range n.takeFetches(gone) {
		f.end(&wire.Fetched{})
	}
}

// rerouted sends through the controller whatever a broken link above may have lost.
func (n *Node) rerouted() {
	for _, f := range n.takeFetches(func(f *fetch) bool { return f.direct }) {
		f.direct = false
		n.ask(f)
	}
}

func (f *fetch) end(answer *wire.Fetched) {
	for _, done := range f.waiters {
		done(answer)
	}
}

// fetched takes an answer. The next piece of a long one is asked for only now, so the daemons
// between never hold more than one.
func (n *Node) fetched(m *wire.Fetched) {
	f := n.takeFetch(m.ID)
	if f == nil {
		return
	}
	answer := *m
	if m.Size > 0 {
		f.got = append(slices.Grow(f.got[:m.Offset], m.Size-m.Offset), m.Data...)
		f.version = m.Version
		if len(f.got) < m.Size {
			n.ask(f)
			return
		}
		answer.Data = f.got
	}
	if f.pairs.End == 0 {
		f.job.remote.addFetched(f.node, answer.Data)
	}
	f.end(&answer)
}

func (n *Node) serveFetch(m *wire.Fetch) {
	answer := &wire.Fetched{ID: m.ID, To: m.From, Direct: m.Direct}
	j := n.jobs[m.Proc.Job]
	if j == nil && m.Direct { // It may have overtaken the job's launch, which it cannot by way of the controller.
		again := *m
		again.Direct = false
		n.cfg.Send(&again)
		return
	}
	w := Want{Rank: m.Proc.Rank, Wait: m.Wait, Key: m.Key, Timeout: m.Timeout, Devices: m.Devices}
	if j != nil && m.Pairs.End > 0 {
		answer.Data = j.pairs.export(m.Pairs, m.Key)
	} else if j != nil && w.Rank == anyRank {
		w.Rank = j.exporterOf(m.Key)
	}
	if j == nil || m.Pairs.End > 0 || !j.isLocal(w.Rank) {
		n.cfg.Send(answer)
		return
	}
	j.shared = true
	j.await(w, true, func(outcome wire.Outcome) {
		n.later(func() { // Devices are read without the lock.
			answer.Outcome = outcome
			answer.Devices = j.devices(w)
			defer n.lock().unlock()
			if p := j.peer(w.Rank); p.data.remoteSize() > maxAnswer {
				p.exportPiece(m, answer)
			} else {
				answer.Data = j.exportFrom(w.Rank, m.Neighbours)
			}
			n.cfg.Send(answer)
		})
	})
}

// exporterOf returns the first local rank that has committed key for other nodes, or anyRank.
func (j *Job) exporterOf(key string) int {
	first := anyRank
	for rank, p := range j.peers {
		if (first == anyRank || rank < first) && p.data.committed && hasKey(p.data.remote, key) {
			first = rank
		}
	}
	return first
}

// exportFrom returns the records of a local rank and of some that follow it.
func (j *Job) exportFrom(first, neighbours int) (records []byte) {
	for _, rank := range j.Share().Ranks() {
		if rank < first {
			continue
		}
		p := j.peers[rank]
		if p == nil || !p.data.committed {
			continue
		}
		if rank != first {
			if neighbours == 0 || len(records)+p.data.remoteSize() > maxAnswer {
				break
			}
			neighbours--
		}
		records = p.export(records)
	}
	return records
}

// exportPiece answers with the next piece of a long record, or with the first if that has changed.
func (p *Peer) exportPiece(m *wire.Fetch, answer *wire.Fetched) {
	d := &p.data
	if d.record == nil {
		d.record = p.export(nil)
	}
	d.copied = true
	if m.Version == d.version {
		answer.Offset = min(m.Offset, len(d.record))
	}
	answer.Size = len(d.record)
	answer.Version = d.version
	answer.Data = d.record[answer.Offset:min(answer.Offset+maxAnswer, answer.Size)]
}
