package sim

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/goprte/goprte/internal/node/life"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A round is one of a job's fences.
type round struct {
	job    string
	number int
}

// entryOf is what a rank commits before a fence.
func entryOf(rank, round int) wire.Entry {
	return wire.Entry{Key: strconv.Itoa(round), Value: fmt.Appendf(nil, "%d of %d", round, rank)}
}

func (j *job) startFences() {
	for _, rank := range j.share.Ranks() {
		j.store.Peer(rank).Init(j.step(rank, func() { j.fence(rank, 0) }))
	}
}

// step returns a function that has a rank go on, after a while and if it lives.
func (j *job) step(rank int, f func()) func() {
	return func() {
		j.daemon.after(j.daemon.world.about(20*time.Millisecond), func() {
			if !j.exited[rank] {
				f()
			}
		})
	}
}

func (j *job) fence(rank, number int) {
	w, peer := j.daemon.world, j.store.Peer(rank)
	deserts := j.Deserts && rank > 0 && rank == j.Layout.Size-1 && number == j.Fences-1
	if number == j.Fences || deserts {
		peer.Finalize()
		j.throughFences(rank, deserts)
		return
	}
	entries := []wire.Entry{entryOf(rank, number)}
	peer.Commit(entries, entries)
	w.entered[round{j.Namespace, number}]++
	// Every other fence leaves the data to be fetched.
	fence := store.Collective{Members: []wire.Members{{Job: j.Namespace}}, Collect: number%2 == 1}
	peer.Enter(fence, func(result store.Result) {
		if !j.exited[rank] {
			w.checkFence(j, number, result.Outcome)
		}
		j.step(rank, func() { j.get(rank, number, result.Outcome) })()
	})
}

func (j *job) get(rank, number int, fence wire.Outcome) {
	if !fence.Succeeded() {
		j.exit(rank, life.Exit{Status: 1, Text: "exited"})
		return
	}
	w := j.daemon.world
	other := w.random.IntN(j.Layout.Size)
	want := entryOf(other, number)
	j.store.Await(store.Want{Rank: other, Wait: true, Key: want.Key}, func(a store.Answer) {
		found := slices.ContainsFunc(a.Committed, func(e wire.Entry) bool { return string(e.Value) == string(want.Value) })
		if !found && !j.exited[rank] {
			w.missed[j.Namespace] = fmt.Sprintf("rank %d did not get %q", rank, want.Value)
		}
		j.step(rank, func() { j.fence(rank, number+1) })()
	})
}

func (j *job) throughFences(rank int, deserts bool) {
	j.fenced++
	if j.fenced == j.share.Count() {
		j.work()
	}
	if deserts {
		j.daemon.world.missed[j.Namespace] = "a rank deserted its fence"
		j.exit(rank, life.Exit{})
	}
}
