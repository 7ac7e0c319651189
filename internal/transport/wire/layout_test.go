package wire

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"github.com/goprte/goprte/internal/resource/cpuset"
)

// anyLayout returns a layout of stretches that are dealt regularly, and each rank's share.
func anyLayout(t *rapid.T) (l Layout, shareOf []int) {
	small := func(name string, low, high int) int { return rapid.IntRange(low, high).Draw(t, name) }
	var nodes []int
	for range small("stretches", 1, 6) {
		first, round, block := small("first", 0, 5), small("round", 1, 4), small("block", 1, 4)
		for i := range small("ranks", 1, 30) {
			node := first + i/block%round
			if !slices.Contains(nodes, node) {
				nodes = append(nodes, node)
				l.Shares = append(l.Shares, Share{
					Node: fmt.Sprint("n", 7+node), Vpid: Vpid(node), FirstNodeRank: small("node rank", 0, 1),
					BindingSet: small("set", 0, 1), Oversubscribed: small("over", 0, 1) == 1,
				})
			}
			shareOf = append(shareOf, slices.Index(nodes, node))
		}
	}
	l.Bindings = make([][]Binding, 2)
	cpu := 60
	for range small("bindings", 0, len(shareOf)) {
		cpu += small("step", -1, 2) % (cpu + 1)
		b := Binding{CPUs: cpuset.Of(max(cpu, 0), max(cpu, 0)+64), CountsThreads: small("threads", 0, 5) == 5}
		if small("held", 0, 5) < 5 {
			b.Held = cpuset.Of(len(l.Bindings[1]))
		}
		l.Bindings[1] = append(l.Bindings[1], b)
		cpu = max(cpu, 1)
	}
	l.Deal(len(shareOf), func(rank int) int { return shareOf[rank] })
	return l, shareOf
}

func TestALayoutGivesBackTheRanksThatItWasGiven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, shareOf := anyLayout(t)
		ranks := make([][]int, len(l.Shares))
		for rank, want := range shareOf {
			share, local := l.Find(rank)
			require.Equal(t, []int{want, len(ranks[want])}, []int{share, local})
			ranks[want] = append(ranks[want], rank)
		}
		for i := range l.Shares {
			s := &l.Shares[i]
			require.Equal(t, i, l.On(s.Vpid))
			require.Equal(t, len(ranks[i]), s.Count())
			for local, rank := range s.Ranks() {
				require.Equal(t, ranks[i][local], rank)
			}
			for rank, share := range shareOf {
				_, has := s.Local(rank)
				require.Equal(t, share == i, has)
			}
		}
		beyond, _ := l.Find(l.Size)
		require.Equal(t, -1, beyond)
		require.Equal(t, -1, l.On(99))
	})
}

func TestALayoutArrivesAsItWasSent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, _ := anyLayout(t)
		data, err := Append(nil, &Launch{Layout: l})
		require.NoError(t, err)
		back, err := Decode(data)
		require.NoError(t, err)
		require.Equal(t, &Launch{Layout: l}, back)
	})
}

func TestARegularLayoutIsAFewNumbers(t *testing.T) {
	const nodes, each = 1000, 100
	for name, shareOf := range map[string]func(int) int{
		"by slot":            func(rank int) int { return rank / each },
		"by node":            func(rank int) int { return rank % nodes },
		"two at a time":      func(rank int) int { return rank / 2 % nodes },
		"a small first node": func(rank int) int { return min((rank+each-1)/each, nodes-1) },
	} {
		l := Layout{Bindings: make([][]Binding, 1)}
		for i := range nodes {
			l.Shares = append(l.Shares, Share{Node: fmt.Sprintf("n%04d.example.org", i), Vpid: Vpid(i + 1)})
		}
		for core := range each {
			l.Bindings[0] = append(l.Bindings[0], Binding{CPUs: cpuset.Of(core, core+each), Held: cpuset.Of(core)})
		}
		l.Deal(nodes*each, shareOf)
		data, err := msgpack.Marshal(&l)
		require.NoError(t, err)
		require.Less(t, len(data), 160, name)
	}
}

func TestAnImpossibleLayoutIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(*packedLayout){
		"countless names":    func(p *packedLayout) { p.Names[0].Count = 1 << 40 },
		"nameless shares":    func(p *packedLayout) { p.Shares[0].Count = 3 },
		"a missing share":    func(p *packedLayout) { p.Deals[0].FirstShare = 1 },
		"an empty block":     func(p *packedLayout) { p.Deals[0].Block = 0 },
		"a gap in the ranks": func(p *packedLayout) { p.Deals[0].First = 1 },
		"countless bindings": func(p *packedLayout) { p.Bindings[0][0].Count = 1 << 40 },
		"a far CPU":          func(p *packedLayout) { p.Bindings[0][0].CPUStep = 1 << 40 },
	} {
		p := &packedLayout{
			Deals: []deal{{Count: 4, Block: 2, Shares: 2}}, Names: []packedNames{{Width: 1, Count: 2}},
			Shares: []likeShares{{Count: 2}}, Bindings: [][]likeBindings{{{Count: 2}}},
		}
		decode := func() error {
			data, err := msgpack.Marshal(p)
			require.NoError(t, err)
			return msgpack.Unmarshal(data, new(Layout))
		}
		require.NoError(t, decode())
		spoil(p)
		require.ErrorIs(t, decode(), errBadLayout, name)
	}
}
