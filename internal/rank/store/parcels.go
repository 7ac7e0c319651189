package store

import (
	"cmp"
	"slices"

	"github.com/goprte/goprte/internal/transport/wire"
)

// DefaultBroadcast is the most data that a collective hands to every node, unless the user
// has said. docs/performance.md has the measurements behind it.
const DefaultBroadcast = 4 << 20

// copies is what a node has of the commits of a job's ranks on other nodes. They stay as they
// were sent, and are not even looked through until a rank asks.
type copies struct {
	unread  [][]byte // runs of records, oldest first
	records map[int][]byte
	// withheld says that a collective has left data on its nodes, so what is not here may be there.
	withheld bool
	// fetchedFrom counts the records that each node has sent on demand.
	fetchedFrom map[wire.Vpid]int
}

// byRank returns each rank's entries, as they are written.
func (c *copies) byRank() map[int][]byte {
	for _, records := range c.unread {
		c.add(records)
	}
	c.unread = nil
	return c.records
}

func (c *copies) add(records []byte) (count int) {
	if c.records == nil {
		c.records = map[int][]byte{}
	}
	for rank, entries := range wire.Records(records) {
		c.records[rank] = entries
		count++
	}
	return count
}

func (c *copies) addFetched(from wire.Vpid, records []byte) {
	if c.fetchedFrom == nil {
		c.fetchedFrom = map[wire.Vpid]int{}
	}
	c.byRank()
	c.fetchedFrom[from] += c.add(records)
}

// allowance is how much a node may give to a collective. Each has an equal part of the limit, so
// none needs to hear from another to know that the whole stays within it.
func (n *Node) allowance(op *operation) int {
	nodes := 0
	for i, j := range op.jobs {
		nodes += min(len(j.Layout.Shares), cmp.Or(len(op.Members[i].Ranks), j.Layout.Size))
	}
	return min(cmp.Or(n.cfg.Broadcast, DefaultBroadcast)/nodes, wire.PieceSize)
}

// pack gives a contribution what the local members have to share, or says that it is too much.
func (n *Node) pack(op *operation, m *wire.Contribution) {
	wholeJob := len(op.Members) == 1 && len(op.Members[0].Ranks) == 0
	var givers []*Peer
	size := 0
	for _, p := range op.local {
		// Without Collect, data still goes along if stale copies of it are about.
		d := &p.data
		if d.unshared && (op.Collect || d.copied) || d.committed && op.Collect && len(op.jobs) > 1 {
			givers = append(givers, p)
			size += d.remoteSize()
			d.unshared = d.unshared && !wholeJob
		}
	}
	room := n.allowance(op)
	if m.Withheld = size > room; m.Withheld {
		givers = nil
	} else {
		room -= size
	}
	for i, p := range givers {
		if i == 0 || p.job != givers[i-1].job {
			m.Parcels = append(m.Parcels, wire.Parcel{Kind: wire.RankRecords, Job: p.Job, From: n.cfg.Vpid})
		}
		last := &m.Parcels[len(m.Parcels)-1]
		last.Data = p.export(last.Data)
	}
	if op.Kind == Barrier {
		m.Parcels = append(m.Parcels, op.jobs[0].packPairs(room, wholeJob)...)
	}
}

// unpack files what a collective has brought.
func (n *Node) unpack(op *operation, m *wire.Completion) {
	renews := m.Withheld || slices.ContainsFunc(m.Parcels, func(p wire.Parcel) bool { return p.Kind == wire.RankRecords })
	for _, j := range op.jobs {
		if m.Withheld {
			j.remote = copies{withheld: true}
		} else if renews {
			j.remote.byRank() // which lets go of what the last collective has replaced
		}
	}
	for _, p := range m.Parcels {
		switch j := n.jobs[p.Job]; {
		case j == nil:
		case p.Kind != wire.RankRecords:
			j.pairs.shelve(p)
		case p.From != n.cfg.Vpid:
			j.remote.unread = append(j.remote.unread, p.Data)
		}
	}
	// An answer that is on its way may be older than what the members committed before they met.
	stale := func(f *fetch) bool { return renews && f.pairs.End == 0 && slices.Contains(op.jobs, f.job) }
	for _, f := range n.takeFetches(stale) {
		n.ask(f)
	}
}

// An inbox keeps the controller's messages in order behind a Completion whose parcels, being
// bulk, are still on their way.
type inbox struct{ waiting []wire.ExchangeMessage }

func (in *inbox) put(message wire.ExchangeMessage) {
	piece, isPiece := message.(*wire.Parcels)
	if !isPiece {
		in.waiting = append(in.waiting, message)
		return
	}
	if i := slices.IndexFunc(in.waiting, lacksPieces); i >= 0 {
		more := *in.waiting[i].(*wire.Completion)
		more.Parcels = append(more.Parcels, piece.Parcels...)
		more.Pieces--
		in.waiting[i] = &more
	}
}

// take returns the next message that is whole, or nil.
func (in *inbox) take() wire.ExchangeMessage {
	if len(in.waiting) == 0 || lacksPieces(in.waiting[0]) {
		return nil
	}
	first := in.waiting[0]
	in.waiting[0] = nil
	in.waiting = in.waiting[1:]
	return first
}

func lacksPieces(message wire.ExchangeMessage) bool {
	m, ok := message.(*wire.Completion)
	return ok && m.Pieces > 0
}
