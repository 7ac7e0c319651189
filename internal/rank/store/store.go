package store

import (
	"slices"
	"time"

	"github.com/goprte/goprte/internal/clock"
	"github.com/goprte/goprte/internal/transport/wire"
)

// lateKeyWait is how long a get without a timeout waits for a further
// commit, when its target has committed but not that key. Callers probe
// for keys in this way, and OpenPMIx's own server gives up as soon.
const lateKeyWait = 2 * time.Second

// commits is what a local rank has committed. The slices are replaced, never changed.
type commits struct {
	local, remote []wire.Entry // for ranks on this node, and on others
	committed     bool
	unshared      bool // remote is newer than what the whole job was last sent
	copied        bool // some version of remote has left this node
	// version counts the changes of remote, and record is that as it is sent, if it takes pieces.
	version uint64
	record  []byte
}

func (d *commits) setRemote(entries []wire.Entry) {
	d.remote = entries
	d.record = nil
	d.version++
}

// remoteSize is about the size of its record.
func (d *commits) remoteSize() int {
	const perRecord, perEntry = 5, 3
	size := perRecord
	for _, e := range d.remote {
		size += perEntry + len(e.Key) + len(e.Value)
	}
	return size
}

// export appends the rank's record.
func (p *Peer) export(records []byte) []byte {
	p.data.copied = true
	return wire.AppendRecord(slices.Grow(records, p.data.remoteSize()), p.Rank, p.data.remote)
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
	d.setRemote(merge(d.remote, remote))
	d.committed = true
	d.unshared = true
	if p.job != nil {
		p.job.settleGets()
	}
}

// Committed returns what this node has of a rank's data, as ranks here may see it.
func (j *Job) Committed(rank int) (entries []wire.Entry, ok bool) {
	defer j.node.lock().unlock()
	return j.committed(rank)
}

func (j *Job) committed(rank int) (entries []wire.Entry, ok bool) {
	if p := j.peers[rank]; p != nil {
		return p.data.local, p.data.committed
	}
	written, ok := j.remote.byRank()[rank]
	return wire.Entries(written), ok
}

// Holder finds a rank that has committed key: the lowest that is known here, or else one whose
// data a collective has left on its node.
func (j *Job) Holder(key string, done func(rank int, ok bool)) {
	defer j.node.lock().unlock()
	lowest := anyRank
	consider := func(rank int) {
		if entries, _ := j.committed(rank); (lowest == anyRank || rank < lowest) && hasKey(entries, key) {
			lowest = rank
		}
	}
	for rank := range j.peers {
		consider(rank)
	}
	for rank := range j.remote.byRank() {
		consider(rank)
	}
	if lowest == anyRank && j.remote.withheld {
		j.seekHolder(key, 0, done)
	} else {
		j.node.later(func() { done(lowest, lowest != anyRank) })
	}
}

// seekHolder asks the nodes in turn, from that of a share on.
func (j *Job) seekHolder(key string, share int, done func(rank int, ok bool)) {
	n := j.node
	if share == j.Here {
		share++
	}
	if share == len(j.Layout.Shares) || n.jobs[j.Namespace] != j {
		n.later(func() { done(anyRank, false) })
		return
	}
	wanted := subject{job: j, node: j.Layout.Shares[share].Vpid, Want: Want{Rank: anyRank, Key: key}}
	n.fetch(wanted, func(m *wire.Fetched) {
		for rank := range wire.Records(m.Data) {
			n.later(func() { done(rank, true) })
			return
		}
		j.seekHolder(key, share+1, done)
	})
}

// A Want is what a get needs to be on this node.
type Want struct {
	Rank int
	// Wait waits until the rank has committed Key, or anything if Key is empty.
	Wait    bool
	Key     string
	Timeout time.Duration
	// Collected asks at least for what a collective would have brought, had that not been too much.
	Collected bool
	// Fresh does not trust a copy from another node.
	Fresh bool
	// Devices asks for the rank's view of its node's devices, as it is now.
	Devices bool
}

// An Answer is what a get has found. Its outcome is OK unless the caller's timeout passed.
type Answer struct {
	Outcome            wire.Outcome
	Committed, Devices []wire.Entry
}

// Await calls done once this node has as much of a rank's data as it is going to, which may
// be nothing.
func (j *Job) Await(w Want, done func(Answer)) {
	n := j.node
	defer n.lock().unlock()
	if j.isLocal(w.Rank) {
		j.await(w, false, func(outcome wire.Outcome) {
			entries, _ := j.committed(w.Rank)
			n.later(func() { done(Answer{outcome, entries, j.devices(w)}) })
		})
		return
	}
	entries, have := j.committed(w.Rank)
	lacks := w.Wait && (!have || !hasKey(entries, w.Key)) || w.Collected && j.remote.withheld && !have
	if !lacks && !w.Fresh && !w.Devices || j.dead[w.Rank] || n.jobs[j.Namespace] != j {
		n.later(func() { done(Answer{Committed: entries}) })
		return
	}
	share, _ := j.Layout.Find(w.Rank)
	n.fetch(subject{job: j, node: j.Layout.Shares[share].Vpid, Want: w}, func(m *wire.Fetched) {
		entries, _ := j.committed(w.Rank)
		n.later(func() { done(Answer{m.Outcome, entries, m.Devices}) })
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
