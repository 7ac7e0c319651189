package store

import (
	"maps"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/clock"
	"github.com/goprte/goprte/internal/transport/wire"
)

const (
	// lateKeyWait is how long a get without a timeout waits for a further
	// commit, when its target has committed but not that key. Callers probe
	// for keys in this way, and OpenPMIx's own server gives up as soon.
	lateKeyWait = 2 * time.Second

	// A fetch brings the target's neighbours too, since they are asked for next.
	maxNeighbours    = 64
	maxNeighbourData = 256 << 10
)

// commits is what a local rank has committed. The slices are replaced, never changed.
type commits struct {
	local, remote []wire.Entry // for ranks on this node, and on others
	committed     bool
	unshared      bool // remote is newer than what the whole job was last sent
	copied        bool // some version of remote has left this node
}

func (p *Peer) export() wire.RankData {
	p.data.copied = true
	return wire.RankData{Job: p.Job, Rank: p.Rank, Entries: p.data.remote}
}

func hasKey(entries []wire.Entry, key string) bool {
	return key == "" || slices.ContainsFunc(entries, func(e wire.Entry) bool { return e.Key == key })
}

// merge returns old with each key that fresh has replaced by all of fresh's for it.
func merge(old, fresh []wire.Entry) []wire.Entry {
	if len(old) == 0 {
		return fresh
	}
	replaced := make(map[string]bool, len(fresh))
	for _, e := range fresh {
		replaced[e.Key] = true
	}
	others := slices.DeleteFunc(slices.Clone(old), func(e wire.Entry) bool { return replaced[e.Key] })
	return append(others, fresh...)
}

// Commit makes entries visible: some to ranks on this node, some to the rest.
func (p *Peer) Commit(local, remote []wire.Entry) {
	defer p.node.lock().unlock()
	p.commit(local, remote)
}

// CommitMissing commits, for every rank, those of entries whose keys are yet to be
// committed for other nodes.
func (p *Peer) CommitMissing(entries []wire.Entry) {
	defer p.node.lock().unlock()
	entries = slices.DeleteFunc(entries, func(e wire.Entry) bool { return hasKey(p.data.remote, e.Key) })
	if len(entries) > 0 {
		p.commit(merge(entries, p.data.local), entries)
	}
}

func (p *Peer) commit(local, remote []wire.Entry) {
	d := &p.data
	d.local = merge(d.local, local)
	d.remote = merge(d.remote, remote)
	d.committed = true
	d.unshared = true
	if p.job != nil {
		p.job.settleGets()
	}
}

// Committed returns what this node has of a rank's data, as ranks here may see it.
func (j *Job) Committed(rank int) (entries []wire.Entry, ok bool) {
	defer j.node.lock().unlock()
	if p := j.peers[rank]; p != nil {
		return p.data.local, p.data.committed
	}
	entries, ok = j.remote[rank]
	return entries, ok
}

// Holder returns the lowest rank that is known here to have committed key.
func (j *Job) Holder(key string) (rank int, ok bool) {
	defer j.node.lock().unlock()
	consider := func(r int, entries []wire.Entry) {
		if (!ok || r < rank) && hasKey(entries, key) {
			rank, ok = r, true
		}
	}
	for r, p := range j.peers {
		consider(r, p.data.local)
	}
	for r, entries := range j.remote {
		consider(r, entries)
	}
	return rank, ok
}

func (n *Node) store(data []wire.RankData) {
	for _, d := range data {
		if j := n.jobs[d.Job]; j != nil && !j.isLocal(d.Rank) {
			j.remote[d.Rank] = d.Entries
		}
	}
}

// A Want is what a get needs to be on this node.
type Want struct {
	Rank int
	// Wait waits until the rank has committed Key, or anything if Key is empty.
	Wait    bool
	Key     string
	Timeout time.Duration
	// Fresh does not trust a copy from another node.
	Fresh bool
	// Devices asks for the rank's view of its node's devices, as it is now.
	Devices bool
}

// Await calls done once Committed has as much for a rank as it is going to,
// which may be nothing. The outcome is OK unless the caller's timeout passed.
func (j *Job) Await(w Want, done func(outcome wire.Outcome, devices []wire.Entry)) {
	n := j.node
	defer n.lock().unlock()
	if j.isLocal(w.Rank) {
		j.await(w, false, func(outcome wire.Outcome) {
			n.later(func() { done(outcome, j.devices(w)) })
		})
		return
	}
	entries, have := j.remote[w.Rank]
	enough := !w.Fresh && !w.Devices && (!w.Wait || have && hasKey(entries, w.Key))
	if enough || j.dead[w.Rank] || n.jobs[j.Namespace] != j {
		n.later(func() { done(wire.OutcomeOK, nil) })
		return
	}
	for _, f := range n.fetches {
		if f.job == j && f.want == w && !w.Fresh && !w.Devices {
			f.waiters = append(f.waiters, done)
			return
		}
	}
	id := n.newID()
	share, _ := j.Layout.Find(w.Rank)
	n.fetches[id] = &fetch{job: j, want: w, waiters: []func(wire.Outcome, []wire.Entry){done}}
	n.cfg.Send(&wire.Fetch{
		ID: id, From: n.cfg.Vpid, To: j.Layout.Shares[share].Vpid, Proc: wire.Proc{Job: j.Namespace, Rank: w.Rank},
		Devices: w.Devices, Wait: w.Wait, Key: w.Key, Timeout: w.Timeout,
	})
}

// devices must be called without the lock.
func (j *Job) devices(w Want) []wire.Entry {
	if !w.Devices {
		return nil
	}
	return j.node.cfg.Devices(j, w.Rank)
}

// A pendingGet waits for a local rank to commit.
type pendingGet struct {
	Want
	remote bool
	timer  clock.Timer
	done   func(wire.Outcome) // called with the lock held; nil afterwards
}

func (h *pendingGet) end(outcome wire.Outcome) {
	if done := h.done; done != nil {
		h.done = nil
		stop(h.timer)
		done(outcome)
	}
}

func (j *Job) await(w Want, remote bool, done func(wire.Outcome)) {
	h := &pendingGet{Want: w, remote: remote, done: done}
	if j.settle(h) {
		return
	}
	j.gets = append(j.gets, h)
	if w.Timeout > 0 {
		h.timer = j.node.after(w.Timeout, func() { h.end(wire.OutcomeTimeout) })
	}
}

func (j *Job) settleGets() { j.gets = slices.DeleteFunc(j.gets, j.settle) }

// settle ends a get if it can, and reports whether it has ended.
func (j *Job) settle(h *pendingGet) bool {
	p := j.peer(h.Rank)
	seen, unseen := p.data.local, p.data.remote
	if h.remote {
		seen, unseen = unseen, seen
	}
	switch {
	case h.done == nil:
	case !h.Wait, p.absent, j.closed(), p.data.committed && (hasKey(seen, h.Key) || hasKey(unseen, h.Key)):
		h.end(wire.OutcomeOK)
	case p.data.committed && h.timer == nil && h.Timeout == 0:
		h.timer = j.node.after(lateKeyWait, func() { h.end(wire.OutcomeOK) })
	}
	return h.done == nil
}

// A fetch is a get that waits for another node.
type fetch struct {
	job     *Job
	want    Want
	waiters []func(wire.Outcome, []wire.Entry)
}

func (n *Node) serveFetch(m *wire.Fetch) {
	answer := &wire.Fetched{ID: m.ID, To: m.From}
	j := n.jobs[m.Proc.Job]
	if j == nil || !j.isLocal(m.Proc.Rank) {
		n.cfg.Send(answer)
		return
	}
	j.shared = true
	w := Want{Rank: m.Proc.Rank, Wait: m.Wait, Key: m.Key, Timeout: m.Timeout, Devices: m.Devices}
	// Devices are read without the lock, and the data with it, so that answers
	// and contributions leave in the order of the data that they carry.
	j.await(w, true, func(outcome wire.Outcome) {
		n.later(func() {
			answer.Outcome = outcome
			answer.Devices = j.devices(w)
			defer n.lock().unlock()
			answer.Data = j.exportFrom(w.Rank)
			n.cfg.Send(answer)
		})
	})
}

// exportFrom returns the data of a local rank and of a few that follow it.
func (j *Job) exportFrom(first int) (data []wire.RankData) {
	size := 0
	for _, rank := range j.Share().Ranks() {
		p := j.peers[rank]
		if rank < first || p == nil || !p.data.committed {
			continue
		}
		for _, e := range p.data.remote {
			size += len(e.Key) + len(e.Value)
		}
		if rank != first && (len(data) == maxNeighbours || size > maxNeighbourData) {
			break
		}
		data = append(data, p.export())
	}
	return data
}

func (n *Node) fetched(m *wire.Fetched) {
	n.store(m.Data)
	if f := n.fetches[m.ID]; f != nil {
		delete(n.fetches, m.ID)
		for _, done := range f.waiters {
			n.later(func() { done(m.Outcome, m.Devices) })
		}
	}
}

// failFetches ends, with no data, the fetches whose answers may never come.
func (n *Node) failFetches(j *Job, gone func(rank int) bool) {
	for _, id := range slices.Sorted(maps.Keys(n.fetches)) {
		if f := n.fetches[id]; f.job == j && gone(f.want.Rank) {
			n.fetched(&wire.Fetched{ID: id})
		}
	}
}
