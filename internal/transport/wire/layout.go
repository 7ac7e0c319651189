package wire

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// A Layout says where each rank of a job runs. Its Shares are listed first, and then given
// their ranks by Deal.
type Layout struct {
	Size int
	// Shares has an entry for each node with ranks, in the order of their
	// lowest ranks.
	Shares []Share
	// Bindings holds each distinct way in which a node's ranks are bound.
	Bindings [][]Binding

	// deals cover the ranks in ascending order.
	deals []deal
	// byVpid has the shares' indices, in the order of their vpids.
	byVpid []int32
}

// A Share is the part of a job that runs on one node.
type Share struct {
	Node string
	Vpid Vpid
	// Runs hold the node's ranks in ascending order. A rank's position among
	// them is its local rank.
	Runs []BlockRun
	// BindingSet is an index into Layout.Bindings, whose entry has a Binding for
	// each local rank, or none if none is bound or has a device.
	BindingSet int
	// FirstNodeRank plus the local rank is a number that no other rank of a
	// live job has on that node.
	FirstNodeRank  int
	Oversubscribed bool
}

// A BlockRun is Count ranks from First. They come in blocks of Block consecutive ones, which
// begin Stride apart.
type BlockRun struct{ First, Count, Block, Stride int }

// A deal hands out Count consecutive ranks from First, Block at a time, round and round the
// Shares shares that begin at FirstShare. Mapping like nodes by slot, by node or by any number
// of ranks a node takes one deal.
type deal struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	First, Count, Block, FirstShare, Shares int
}

// A Binding is what one rank has on its node.
type Binding struct {
	// CPUs is a cpuset.Set of OS numbers, or nil if the rank is unbound.
	CPUs []uint64
	// Devices holds the OS names of the rank's devices.
	Devices []string
	// Held is the part of CPUs whose cores its daemon is to claim, if any.
	Held []uint64 `msgpack:",omitempty"`
	// Leeway is set if nobody chose its CPUs. Its daemon may then give it others of
	// these, or none: as many cores, or with CountsThreads as many hardware threads.
	Leeway        []uint64 `msgpack:",omitempty"`
	CountsThreads bool     `msgpack:",omitempty"`
}

// Movable reports whether the binding is one that only the rank's own daemon can be sure of.
func (b Binding) Movable() bool { return b.Leeway != nil }

// Deal gives each of size ranks to the share whose index shareOf returns.
func (l *Layout) Deal(size int, shareOf func(rank int) int) {
	l.Size = size
	for rank := 0; rank < size; {
		d := longestDeal(rank, size, shareOf)
		l.deals = append(l.deals, d)
		rank += d.Count
	}
	l.index()
}

// longestDeal returns the deal that begins at a rank. It never ends amid ranks of one share,
// which would leave every later deal out of step.
func longestDeal(first, size int, shareOf func(rank int) int) deal {
	streak := func(from int) (share, length int) {
		share, length = shareOf(from), 1
		for from+length < size && shareOf(from+length) == share {
			length++
		}
		return share, length
	}
	d := deal{First: first, Shares: 1}
	d.FirstShare, d.Block = streak(first)
	d.Count = d.Block
	for blocks := 1; d.Count == blocks*d.Block && first+d.Count < size; blocks++ {
		share, length := streak(first + d.Count)
		switch {
		case length > d.Block:
			return d
		case blocks == d.Shares && share == d.FirstShare+blocks: // The first round goes on.
			d.Shares++
		case share != d.FirstShare+blocks%d.Shares:
			return d
		}
		d.Count += length
	}
	return d
}

// index works out all that follows from the deals.
func (l *Layout) index() {
	for _, d := range l.deals {
		round := d.Block * d.Shares
		for i := range d.Shares {
			rest := min(max(d.Count%round-i*d.Block, 0), d.Block)
			share := &l.Shares[d.FirstShare+i]
			share.Runs = append(share.Runs, BlockRun{
				First: d.First + i*d.Block, Count: d.Count/round*d.Block + rest, Block: d.Block, Stride: round,
			})
		}
	}
	l.byVpid = make([]int32, len(l.Shares))
	for i := range l.byVpid {
		l.byVpid[i] = int32(i)
	}
	slices.SortFunc(l.byVpid, func(a, b int32) int { return cmp.Compare(l.Shares[a].Vpid, l.Shares[b].Vpid) })
}

// Count is the number of ranks in the share.
func (s *Share) Count() (n int) {
	for _, run := range s.Runs {
		n += run.Count
	}
	return n
}

// Ranks yields each local rank with its rank.
func (s *Share) Ranks() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		local := 0
		for _, run := range s.Runs {
			for i := range run.Count {
				if !yield(local, run.First+i/run.Block*run.Stride+i%run.Block) {
					return
				}
				local++
			}
		}
	}
}

// Local returns a rank's local rank, if the share has it.
func (s *Share) Local(rank int) (int, bool) {
	before := 0
	for _, run := range s.Runs {
		if rank < run.First {
			break
		}
		block, offset := (rank-run.First)/run.Stride, (rank-run.First)%run.Stride
		if i := block*run.Block + offset; offset < run.Block && i < run.Count {
			return before + i, true
		}
		before += run.Count
	}
	return 0, false
}

// On returns the index of a daemon's share, or -1.
func (l *Layout) On(vpid Vpid) int {
	i, found := slices.BinarySearchFunc(l.byVpid, vpid, func(share int32, vpid Vpid) int {
		return cmp.Compare(l.Shares[share].Vpid, vpid)
	})
	if !found {
		return -1
	}
	return int(l.byVpid[i])
}

// Find returns the index of the share that has a rank, or -1, and the rank's local rank.
func (l *Layout) Find(rank int) (share, local int) {
	if rank < 0 || rank >= l.Size {
		return -1, 0
	}
	d := l.deals[sort.Search(len(l.deals), func(i int) bool { return l.deals[i].First > rank })-1]
	share = d.FirstShare + (rank-d.First)/d.Block%d.Shares
	local, _ = l.Shares[share].Local(rank)
	return share, local
}

// Binding returns the binding of one of a share's local ranks.
func (l *Layout) Binding(share, local int) Binding {
	if bindings := l.Bindings[l.Shares[share].BindingSet]; len(bindings) > 0 {
		return bindings[local]
	}
	return Binding{}
}
