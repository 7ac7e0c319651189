package sim

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

// An Exchange is what MPI_Init and a first step of communication do: each rank commits a card of
// 240 bytes in ten keys, enters a fence that collects, gets others' cards, and enters a barrier.
type Exchange struct {
	// With All, each node's ranks get every card between them. Otherwise each gets one, at random.
	All bool
}

const cardKeys = 10

// cardOf returns one of the keys of a rank's card.
func cardOf(rank, i int) wire.Entry {
	const keys = "pmix.key0pmix.key1pmix.key2pmix.key3pmix.key4pmix.key5pmix.key6pmix.key7pmix.key8pmix.key9"
	const keySize, valueSize = len(keys) / cardKeys, 15
	value := make([]byte, valueSize)
	binary.BigEndian.PutUint32(value, uint32(rank))
	return wire.Entry{Key: keys[i*keySize:][:keySize], Value: value}
}

func (j *job) startExchange() {
	j.daemon.after(time.Duration(j.share.Count())*forkTime, func() {
		for local, rank := range j.share.Ranks() {
			j.store.Peer(rank).Init(func() { j.exchange(local, rank) })
		}
	})
}

func (j *job) exchange(local, rank int) {
	w, peer := j.daemon.world, j.store.Peer(rank)
	card := make([]wire.Entry, cardKeys)
	for i := range card {
		card[i] = cardOf(rank, i)
	}
	peer.Commit(card, card)
	first := w.random.IntN(j.Layout.Size)
	end := first + 1
	if j.Exchange.All {
		first, end = local*j.Layout.Size/j.share.Count(), (local+1)*j.Layout.Size/j.share.Count()
	}
	world := []wire.Members{{Job: j.Namespace}}
	peer.Enter(store.Collective{Members: world, Collect: true}, func(store.Result) {
		j.getCards(first, end, func() {
			peer.Enter(store.Collective{Members: world}, func(store.Result) {
				if w.Model != nil {
					w.Model.Exchanged = w.Now
				}
				peer.Finalize()
				j.throughFences(rank, false)
			})
		})
	})
}

// getCards gets those of the ranks from first to before end, one after another.
func (j *job) getCards(first, end int, then func()) {
	if first == end {
		then()
		return
	}
	want := cardOf(first, cardKeys-1)
	j.store.Await(store.Want{Rank: first, Wait: true, Key: want.Key}, func(a store.Answer) {
		if len(a.Committed) != cardKeys || !bytes.Equal(a.Committed[cardKeys-1].Value, want.Value) {
			j.daemon.world.violated("job %s: a rank did not get the card of rank %d", j.Namespace, first)
		}
		j.getCards(first+1, end, then)
	})
}
