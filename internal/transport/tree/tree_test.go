package tree

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/goprte/goprte/internal/transport/wire"
)

// Messages on the way up are lost whenever the path breaks, and new ones may be
// sent before the sender hears of it.
func TestAStreamDeliversOnceAndInOrderAcrossAnyLosses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		branch := &Branch{Identity: wire.Identity{Vpid: 1, Incarnation: 1}}
		var root Root
		root.Route(branch.Identity, 0)
		var path []*wire.Up
		var sent, got []wire.JobID
		arrive := func(n int) {
			for _, up := range path[:n] {
				m, back, err := root.Receive(up)
				require.NoError(t, err)
				switch m := m.(type) {
				case *wire.Started:
					got = append(got, m.Job)
				case *wire.Done:
					require.Contains(t, got, m.Job-1, "bulk overtook control")
					got = append(got, m.Job)
				}
				for _, down := range back {
					branch.Receive(Split(down)[0].Down)
				}
			}
			path = path[n:]
		}
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				n := wire.JobID(len(sent))
				for _, m := range []wire.Message{&wire.Started{Job: n}, &wire.Done{Job: n + 1}} {
					up, err := branch.Send(m)
					require.NoError(t, err)
					path = append(path, up)
				}
				sent = append(sent, n, n+1)
			},
			"arrive": func(t *rapid.T) { arrive(rapid.IntRange(0, len(path)).Draw(t, "n")) },
			"lose":   func(t *rapid.T) { path = path[rapid.IntRange(0, len(path)).Draw(t, "n"):] },
			"resume": func(*rapid.T) { path = append(path, branch.Resume()...) },
		})
		path = append(path, branch.Resume()...)
		arrive(len(path))
		require.ElementsMatch(t, sent, got)
		require.Less(t, len(branch.Resume()), ackMessages+2, "what was acknowledged is not kept")
	})
}

func TestOneMessageCrossesEachLinkOnce(t *testing.T) {
	var root Root
	for vpid, parent := range map[wire.Vpid]wire.Vpid{1: 0, 2: 0, 3: 1, 4: 3} {
		root.Route(wire.Identity{Vpid: vpid}, parent)
	}
	down, err := root.Send([]wire.Vpid{1, 2, 4, 9}, &wire.Stop{Job: 1})
	require.NoError(t, err)
	hops := Split(down)
	require.Len(t, hops, 2)
	require.Equal(t, []wire.Vpid{3, 4}, hops[0].Down.To[1].Path)
	require.Len(t, Split(hops[0].Down), 1)
}

func TestAnEarlierIncarnationIsNotHeard(t *testing.T) {
	var root Root
	root.Route(wire.Identity{Vpid: 1, Incarnation: 2}, 0)
	up, err := (&Branch{Identity: wire.Identity{Vpid: 1, Incarnation: 1}}).Send(&wire.Started{})
	require.NoError(t, err)
	m, _, err := root.Receive(up)
	require.NoError(t, err)
	require.Nil(t, m)
}

func TestATopologyCrossesALinkOnce(t *testing.T) {
	var packer Packer
	var unpacker Unpacker
	carried := 0
	for _, topology := range []string{"x", "y", "x", "x", "y"} {
		up := packer.Pack(&wire.Up{Topology: []byte(topology)})
		carried += len(up.Topology)
		require.NoError(t, unpacker.Unpack(up))
		require.Equal(t, topology, string(up.Topology))
	}
	require.Equal(t, 2, carried)
	require.Error(t, unpacker.Unpack(&wire.Up{TopologyNumber: 3}))
}

func TestWhatWasSentBeforeADaemonHadALinkFollowsItsReport(t *testing.T) {
	branch := &Branch{Identity: wire.Identity{Vpid: 1}}
	var root Root
	root.Route(branch.Identity, 0)
	_, err := root.Send([]wire.Vpid{1}, &wire.DropChild{})
	require.NoError(t, err)

	up, err := branch.Send(&wire.Report{})
	require.NoError(t, err)
	_, back, err := root.Receive(up)
	require.NoError(t, err)
	require.Len(t, back, 1)
	delivered, _ := branch.Receive(Split(back[0])[0].Down)
	require.True(t, delivered)
}
