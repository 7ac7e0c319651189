package wire

import (
	"errors"
	"fmt"
	"slices"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/vmihailenco/msgpack/v5"
)

// A packedLayout is a Layout as it travels. It crosses every link of the tree, so whatever
// repeats is said once, and a regular job takes the same few bytes at any size.
type packedLayout struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	Deals    []deal
	Names    []packedNames
	Shares   []likeShares
	Bindings [][]likeBindings
}

// packedNames is a hostlist.Series.
type packedNames struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	Prefix, Suffix string
	First          uint64
	Width, Count   int
}

// likeShares are Count shares that differ only in their names, ranks and consecutive vpids.
type likeShares struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	Count          int
	FirstVpid      Vpid
	BindingSet     int
	FirstNodeRank  int
	Oversubscribed bool
}

// likeBindings are Count bindings, each the one before with its CPUs and Held moved up by a step.
type likeBindings struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	First                    Binding
	Count, CPUStep, HeldStep int
}

// Limits on what a packedLayout may unpack into, far above any real job's needs.
const (
	maxRuns     = 1 << 25
	maxRanks    = 1<<31 - 1
	maxCPUShift = 1 << 16
)

var errBadLayout = errors.New("its layout is impossible")

// EncodeMsgpack implements msgpack.CustomEncoder.
func (l *Layout) EncodeMsgpack(e *msgpack.Encoder) error {
	p := packedLayout{Deals: l.deals}
	names := make([]string, len(l.Shares))
	for i := range l.Shares {
		names[i] = l.Shares[i].Node
		p.addShare(&l.Shares[i])
	}
	for _, s := range hostlist.Fold(names) {
		p.Names = append(p.Names, packedNames{
			Prefix: s.Prefix, Suffix: s.Suffix, First: s.First, Width: s.Width, Count: s.Count,
		})
	}
	for _, set := range l.Bindings {
		p.Bindings = append(p.Bindings, packBindings(set))
	}
	return e.Encode(&p)
}

func (p *packedLayout) addShare(s *Share) {
	if n := len(p.Shares); n > 0 {
		last := &p.Shares[n-1]
		if s.Vpid == last.FirstVpid+Vpid(last.Count) && s.BindingSet == last.BindingSet &&
			s.FirstNodeRank == last.FirstNodeRank && s.Oversubscribed == last.Oversubscribed {
			last.Count++
			return
		}
	}
	p.Shares = append(p.Shares, likeShares{
		Count: 1, FirstVpid: s.Vpid,
		BindingSet: s.BindingSet, FirstNodeRank: s.FirstNodeRank, Oversubscribed: s.Oversubscribed,
	})
}

func packBindings(set []Binding) (packed []likeBindings) {
	step := func(from, to cpuset.Set) int { return max(to.First()-from.First(), 0) }
	for len(set) > 0 {
		like := likeBindings{First: set[0], Count: 1}
		if len(set) > 1 {
			like.CPUStep, like.HeldStep = step(set[0].CPUs, set[1].CPUs), step(set[0].Held, set[1].Held)
		}
		for like.Count < len(set) && set[like.Count].equal(like.at(like.Count)) {
			like.Count++
		}
		if like.Count == 1 {
			like.CPUStep, like.HeldStep = 0, 0
		}
		packed = append(packed, like)
		set = set[like.Count:]
	}
	return packed
}

func (like *likeBindings) at(i int) Binding {
	b := like.First
	b.CPUs = cpuset.Set(b.CPUs).Shift(i * like.CPUStep)
	b.Held = cpuset.Set(b.Held).Shift(i * like.HeldStep)
	return b
}

func (b Binding) equal(c Binding) bool {
	same := func(s, t []uint64) bool { return (s == nil) == (t == nil) && slices.Equal(s, t) }
	return same(b.CPUs, c.CPUs) && same(b.Held, c.Held) && same(b.Leeway, c.Leeway) &&
		slices.Equal(b.Devices, c.Devices) && b.CountsThreads == c.CountsThreads
}

// DecodeMsgpack implements msgpack.CustomDecoder. A few bytes can stand for much memory
// here, so every count is checked before it is multiplied out.
func (l *Layout) DecodeMsgpack(d *msgpack.Decoder) (err error) {
	var p packedLayout
	if err := d.Decode(&p); err != nil {
		return err
	}
	*l = Layout{deals: p.Deals}
	if l.Shares, err = p.shares(); err != nil {
		return err
	}
	if l.Size, err = p.size(len(l.Shares)); err != nil {
		return err
	}
	if l.Bindings, err = p.bindings(min(l.Size, maxRuns)); err != nil {
		return err
	}
	l.index()
	return nil
}

func (p *packedLayout) shares() ([]Share, error) {
	series := make([]hostlist.Series, len(p.Names))
	for i, n := range p.Names {
		series[i] = hostlist.Series{Prefix: n.Prefix, Suffix: n.Suffix, First: n.First, Width: n.Width, Count: n.Count}
	}
	names, err := hostlist.Unfold(series)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errBadLayout, err)
	}
	shares := make([]Share, 0, len(names))
	for _, like := range p.Shares {
		if like.Count > len(names)-len(shares) {
			return nil, errBadLayout
		}
		for i := range like.Count {
			shares = append(shares, Share{
				Node: names[len(shares)], Vpid: like.FirstVpid + Vpid(i),
				BindingSet: like.BindingSet, FirstNodeRank: like.FirstNodeRank, Oversubscribed: like.Oversubscribed,
			})
		}
	}
	return shares, nil
}

// size counts the ranks that are dealt to that many shares.
func (p *packedLayout) size(shares int) (size int, err error) {
	within := func(n, low, high int) bool { return low <= n && n <= high }
	runs := 0
	for _, d := range p.Deals {
		sound := d.First == size && within(d.Count, 1, maxRanks-size) && within(d.Block, 1, d.Count) &&
			within(d.FirstShare, 0, shares) && within(d.Shares, 1, min(shares-d.FirstShare, maxRuns-runs))
		if !sound {
			return 0, errBadLayout
		}
		size += d.Count
		runs += d.Shares
	}
	return size, nil
}

// bindings unpacks at most room of them.
func (p *packedLayout) bindings(room int) ([][]Binding, error) {
	sets := make([][]Binding, len(p.Bindings))
	for i, packed := range p.Bindings {
		for _, like := range packed {
			if like.Count < 1 || like.Count > room || min(like.CPUStep, like.HeldStep) < 0 ||
				max(like.CPUStep, like.HeldStep) > maxCPUShift/max(like.Count-1, 1) {
				return nil, errBadLayout
			}
			room -= like.Count
			for n := range like.Count {
				sets[i] = append(sets[i], like.at(n))
			}
		}
	}
	return sets, nil
}
