package store

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/clock"
	"github.com/goprte/goprte/internal/rank/collective"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const namespace = "job"

// A dvm is one job with a rank on each node, around a real board. Its messages are encoded, and
// wait until flush.
type dvm struct {
	t     *testing.T
	board *collective.Board
	nodes []*Node
	jobs  []*Job
	queue []letter
	// hold, if set, picks messages to keep in held.
	hold func(wire.Message) bool
	held []letter
	// timers are all that were ever set. largest is the size of any message, and boardBytes of all
	// that the board was sent.
	timers              []func()
	largest, boardBytes int
}

// A letter is for a node, or else from it to the board.
type letter struct {
	node    wire.Vpid
	toBoard bool
	message wire.ExchangeMessage
}

func (d *dvm) Now() time.Time { return time.Unix(0, 0) }
func (d *dvm) Stop() bool     { return false }

func (d *dvm) AfterFunc(_ time.Duration, f func()) clock.Timer {
	d.timers = append(d.timers, f)
	return d
}

func newDVM(t *testing.T, nodes, broadcast int) *dvm {
	d := &dvm{t: t, board: collective.New()}
	launch := &wire.Launch{Job: 1, Namespace: namespace, Spec: &api.Spec{}, Layout: wire.Layout{Size: nodes}}
	for rank := range nodes {
		launch.Layout.Shares = append(launch.Layout.Shares, wire.Share{Vpid: wire.Vpid(rank)})
	}
	launch.Layout.Deal(nodes, func(rank int) int { return rank })
	d.board.JobStarted(launch)
	for vpid := range wire.Vpid(nodes) {
		n := New(Config{Vpid: vpid, Clock: d, Broadcast: broadcast, Send: func(m wire.Message) {
			if to, direct := wire.DirectTo(m); direct {
				d.post(to, false, m)
			} else {
				d.post(vpid, true, m)
			}
		}})
		d.nodes = append(d.nodes, n)
		d.jobs = append(d.jobs, n.AddJob(launch))
	}
	return d
}

func (d *dvm) post(node wire.Vpid, toBoard bool, m wire.Message) {
	data, err := wire.Append(nil, m)
	require.NoError(d.t, err)
	m, err = wire.Decode(data)
	require.NoError(d.t, err)
	d.largest = max(d.largest, len(data))
	if toBoard {
		d.boardBytes += len(data)
	}
	l := letter{node, toBoard, m.(wire.ExchangeMessage)}
	if d.hold != nil && d.hold(m) {
		d.held = append(d.held, l)
	} else {
		d.queue = append(d.queue, l)
	}
}

func (d *dvm) carryOut(effects collective.Effects) {
	for _, send := range effects.Sends {
		for _, to := range send.To {
			d.post(to, false, send.Msg)
		}
	}
}

func (d *dvm) flush() {
	for ; len(d.queue) > 0; d.queue = d.queue[1:] {
		if l := d.queue[0]; l.toBoard {
			d.carryOut(d.board.Handle(l.node, l.message, d.Now()))
		} else {
			d.nodes[l.node].Deliver(l.message)
		}
	}
}

func (d *dvm) release() {
	d.queue, d.held, d.hold = d.held, nil, nil
	d.flush()
}

func is[M wire.Message](m wire.Message) bool {
	_, ok := m.(M)
	return ok
}

func (d *dvm) commit(rank int, key, value string) {
	entries := []wire.Entry{{Key: key, Value: []byte(value)}}
	d.jobs[rank].Peer(rank).Commit(entries, entries)
}

// meet has every rank enter a collective, and returns a count of those that are through it.
func (d *dvm) meet(kind Kind) (through *int) {
	through = new(int)
	for rank, j := range d.jobs {
		j.Peer(rank).Enter(Collective{Kind: kind, Members: []wire.Members{{Job: namespace}}, Collect: true}, func(r Result) {
			require.Equal(d.t, wire.OutcomeOK, r.Outcome)
			*through++
		})
	}
	d.flush()
	return through
}

const unanswered = "no answer"

// get has rank 0 ask for a rank's only value.
func (d *dvm) get(rank int) (value *string) {
	value = new(unanswered)
	d.jobs[0].Await(Want{Rank: rank, Collected: true}, func(a Answer) {
		*value = ""
		if len(a.Committed) > 0 {
			*value = string(a.Committed[0].Value)
		}
	})
	d.flush()
	return value
}

func (d *dvm) getPair(rank int, key string) string {
	got := unanswered
	d.jobs[rank].Get(key, func(value string, _ bool) { got = value })
	d.flush()
	return got
}

func TestAFenceOfAnySizeTravelsInPieces(t *testing.T) {
	for _, size := range []int{1, 100 << 10, 3 << 20} {
		d := newDVM(t, 8, 0)
		value := func(rank int) string { return strings.Repeat(strconv.Itoa(rank), size) }
		for rank := range d.jobs {
			d.commit(rank, "card", value(rank))
		}
		require.Equal(t, 8, *d.meet(Fence))
		_, brought := d.jobs[0].Committed(7)
		assert.Equal(t, 8*size < DefaultBroadcast, brought, size)
		for rank := range d.jobs {
			assert.True(t, *d.get(rank) == value(rank), "rank %d of size %d", rank, size)
		}
		assert.Less(t, d.largest, wire.PieceSize+1024)
		assert.Less(t, d.boardBytes, 1<<20)
	}
}

func TestNothingOvertakesACompletionThatWaitsForItsPieces(t *testing.T) {
	d := newDVM(t, 4, 0)
	for rank := range d.jobs {
		d.commit(rank, "card", strings.Repeat("x", 200<<10))
	}
	d.hold = is[*wire.Parcels]
	through := d.meet(Fence)
	d.nodes[0].Deliver(&wire.ForgetNamespace{Job: namespace})
	require.Zero(t, *through)
	d.release()
	assert.Equal(t, 4, *through)
}

func TestAnAnswerFromBeforeAFenceIsNotTakenAfterIt(t *testing.T) {
	for _, broadcast := range []int{1, 1000} {
		d := newDVM(t, 2, broadcast)
		d.commit(1, "card", strings.Repeat("old", 1000))
		d.meet(Fence)
		d.hold = is[*wire.Fetched]
		d.get(1)
		d.hold = nil
		d.commit(1, "card", "new")
		d.meet(Fence)
		d.release()
		assert.Equal(t, "new", *d.get(1))
	}
}

func TestARecordThatChangesOnItsWayIsFetchedAnew(t *testing.T) {
	d := newDVM(t, 2, 0)
	d.commit(1, "card", strings.Repeat("a", 1<<20))
	d.meet(Fence)
	d.hold = is[*wire.Fetched]
	value := d.get(1)
	d.commit(1, "card", strings.Repeat("b", 1<<19))
	d.release()
	assert.True(t, *value == strings.Repeat("b", 1<<19))
}

func TestALostFetchIsSentAgainThroughTheBoard(t *testing.T) {
	for _, ownerLives := range []bool{true, false} {
		d := newDVM(t, 2, 1)
		d.commit(1, "card", "value")
		d.meet(Fence)
		d.hold = is[*wire.Fetched]
		value := d.get(1)
		require.Equal(t, unanswered, *value)
		if ownerLives {
			d.hold = nil
		}
		d.timers[0]()
		d.flush()
		d.carryOut(d.board.DaemonGone(1))
		d.flush()
		assert.Equal(t, map[bool]string{true: "value"}[ownerLives], *value)
	}
}

func TestAKeyOfAnUnknownRankIsFoundWhereverItStayed(t *testing.T) {
	for _, broadcast := range []int{0, 1} {
		d := newDVM(t, 4, broadcast)
		d.commit(2, "only", "value")
		d.meet(Fence)
		var holders []int
		for _, key := range []string{"only", "none"} {
			d.jobs[0].Holder(key, func(rank int, _ bool) { holders = append(holders, rank) })
			d.flush()
		}
		assert.Equal(t, []int{2, anyRank}, holders)
	}
}

func TestPairsCountTowardsTheLimit(t *testing.T) {
	for _, pairs := range []int{3, 3000} {
		d := newDVM(t, 3, 0)
		value := func(rank, i int) string { return fmt.Sprintf("%1000d", rank*pairs+i) }
		for rank, j := range d.jobs {
			for i := range pairs {
				require.True(t, j.Put(fmt.Sprint(rank, i), value(rank, i)))
			}
		}
		require.Equal(t, 3, *d.meet(Barrier))
		for rank := range d.jobs {
			for i := range pairs {
				require.Equal(t, value(rank, i), d.getPair(0, fmt.Sprint(rank, i)))
			}
		}
		assert.Empty(t, d.getPair(0, "missing"))
		assert.Less(t, d.largest, wire.PieceSize)
		assert.Less(t, d.boardBytes, 100<<10)
		assert.Less(t, len(d.timers), 3+pairs/5, "a scan fetches many pairs at a time")

		d.jobs[2].Put("1 0", "again")
		d.meet(Barrier)
		assert.Equal(t, []string{"again", "again"}, []string{d.getPair(0, "1 0"), d.getPair(1, "1 0")})
	}
}
