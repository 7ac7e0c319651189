package collective

import (
	"maps"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/transport/wire"
)

// deathInterval is the least time between two announcements of a job's deaths. Each goes to all
// its nodes, and ranks seldom fail alone.
const deathInterval = 20 * time.Millisecond

// RanksGone tells of ranks that have failed for good, in a job that goes on. If it
// outlives failures, the survivors are told and no collective waits for them. If
// it only ignores how its ranks end, they count as having exited.
func (b *Board) RanksGone(id wire.JobID, ranks []int, cause wire.Cause, now time.Time) Effects {
	j := b.byID[id]
	if j == nil {
		return Effects{}
	}
	i := slices.IndexFunc(j.untold, func(m wire.RanksDead) bool { return m.Cause == cause })
	if i < 0 {
		i = len(j.untold)
		j.untold = append(j.untold, wire.RanksDead{Job: j.Namespace, Excused: !j.Spec.Recover, Cause: cause})
	}
	j.untold[i].Ranks = append(j.untold[i].Ranks, ranks...)
	if j.Spec.Recover && now.Before(j.quietUntil) {
		b.due = earlier(b.due, j.quietUntil)
		return Effects{}
	}
	j.quietUntil = now.Add(deathInterval)
	b.announceDeaths(j)
	return b.take()
}

func (b *Board) announceDeaths(j *job) {
	untold := j.untold
	j.untold = nil
	for _, m := range untold {
		slices.Sort(m.Ranks)
		if m.Ranks = slices.DeleteFunc(slices.Compact(m.Ranks), j.absent.has); len(m.Ranks) == 0 {
			continue
		}
		var to set[wire.Vpid]
		add := func(node wire.Vpid, _ int) { to.add(node) }
		if m.Excused {
			j.countByNode(m.Ranks, add)
		} else {
			j.dead = append(j.dead, m.Ranks...)
			to = maps.Clone(j.holders)
			j.countByNode(nil, add)
		}
		b.send(&m, sorted(to)...)
		b.markAbsent(j, m.Ranks)
	}
}

// DaemonGone tells that a daemon has left the DVM, with whatever it was asked.
func (b *Board) DaemonGone(vpid wire.Vpid) Effects {
	b.send(&wire.NodeGone{Vpid: vpid}, sorted(b.askers[vpid])...)
	delete(b.askers, vpid)
	return b.take()
}
