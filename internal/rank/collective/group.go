package collective

import (
	"cmp"
	"maps"
	"slices"

	"github.com/goprte/goprte/internal/transport/wire"
)

// formGroup settles what becomes of a construct that has ended with an outcome so far.
func (b *Board) formGroup(c *collective, outcome wire.Outcome) wire.Outcome {
	terms := c.terms
	members := wire.Canonical(slices.Concat(c.members, terms.Added))
	if outcome == wire.OutcomeOK {
		outcome = b.vetMembers(terms.Added)
	}
	if terms.AddedCall {
		if outcome != wire.OutcomeOK {
			members = terms.Added // the callers hear it from their completion
		}
		b.summon(&wire.Summons{Name: terms.Name, Members: members, Outcome: outcome})
		return outcome
	}
	switch {
	case outcome != wire.OutcomeOK:
		return outcome
	case terms.Disputed || !holdsAll(members, terms.Order):
		return wire.OutcomeInvalid
	case len(terms.Lost) > 0 && !terms.Tolerant:
		return wire.OutcomeAborted
	}
	c.result.Lost = wire.Canonical(terms.Lost)
	c.result.Group = &wire.Group{
		ID: b.newID(), Name: terms.Name, Members: b.arrange(members, c.result.Lost, terms.Order),
		ShowsID: terms.ShowsID, Watched: terms.Watched,
	}
	if len(terms.Added) > 0 {
		b.route(&wire.Notification{Code: wire.NotifyGroupComplete, Targets: terms.Added, Group: c.result.Group})
	}
	return wire.OutcomeOK
}

// vetMembers checks that canonical members exist.
func (b *Board) vetMembers(members []wire.Members) wire.Outcome {
	for _, m := range members {
		j := b.jobs[m.Job]
		if j == nil {
			return wire.OutcomeUnreachable
		}
		if len(m.Ranks) > 0 && m.Ranks[len(m.Ranks)-1] >= j.Layout.Size {
			return wire.OutcomeInvalid
		}
	}
	return wire.OutcomeOK
}

// holdsAll reports whether members has each rank of some, and a part of each whole job.
func holdsAll(members, some []wire.Members) bool {
	for _, m := range some {
		i := slices.IndexFunc(members, func(held wire.Members) bool { return held.Job == m.Job })
		if i < 0 || slices.ContainsFunc(m.Ranks, func(rank int) bool { return !members[i].Has(rank) }) {
			return false
		}
	}
	return true
}

// arrange lists the members that are not lost: first those that order names, and then
// the rest as they come. A job stays whole unless one of its ranks is singled out.
func (b *Board) arrange(members, lost, order []wire.Members) (list []wire.Members) {
	const wholeJob = -1
	places := map[wire.Proc]int{}
	var split set[string]
	for _, m := range order {
		if len(m.Ranks) == 0 {
			places[wire.Proc{Job: m.Job, Rank: wholeJob}] = len(places)
		}
		for _, rank := range m.Ranks {
			places[wire.Proc{Job: m.Job, Rank: rank}] = len(places)
			split.add(m.Job)
		}
	}
	for _, m := range lost {
		split.add(m.Job)
	}
	place := func(p wire.Proc) int {
		for _, name := range []wire.Proc{p, {Job: p.Job, Rank: wholeJob}} {
			if i, ok := places[name]; ok {
				return i
			}
		}
		return len(places) + 1
	}
	var procs []wire.Proc
	for _, m := range members {
		ranks := []int{wholeJob}
		if len(m.Ranks) > 0 || split.has(m.Job) {
			ranks = m.Each(b.jobs[m.Job].Layout.Size)
		}
		for _, rank := range ranks {
			if p := (wire.Proc{Job: m.Job, Rank: rank}); !p.Among(lost) {
				procs = append(procs, p)
			}
		}
	}
	slices.SortStableFunc(procs, func(p, q wire.Proc) int { return cmp.Compare(place(p), place(q)) })
	for _, p := range procs {
		if p.Rank == wholeJob {
			list = append(list, wire.Members{Job: p.Job})
		} else {
			list = wire.AppendMember(list, p)
		}
	}
	return list
}

// memberLeft lets the collectives of a group go on without a rank, now and later.
func (b *Board) memberLeft(group uint64, who wire.Proc) {
	j := b.jobs[who.Job]
	if j == nil {
		return
	}
	if j.left == nil {
		j.left = map[uint64]set[int]{}
	}
	left := j.left[group]
	left.add(who.Rank)
	j.left[group] = left
	for _, c := range j.collectives() {
		if c.group == group {
			c.expectOneFewer(j.nodeOf(who.Rank))
			if len(c.missing) == 0 {
				b.complete(c, wire.OutcomeOK)
			}
		}
	}
}

// enrol collects the leaders of a group's bootstrap. They have only its name in common.
func (b *Board) enrol(m *wire.Enrolment) {
	leaders := slices.DeleteFunc(b.bootstraps[m.Name], func(e *wire.Enrolment) bool { return e.From == m.From })
	if !m.Withdrawn {
		leaders = append(leaders, m)
	}
	b.bootstraps[m.Name] = leaders
	switch {
	case len(leaders) == 0:
		delete(b.bootstraps, m.Name)
	case m.Withdrawn:
	case m.Leaders != leaders[0].Leaders:
		b.endBootstrap(m.Name, wire.OutcomeInvalid)
	case m.Leaders == len(leaders):
		b.endBootstrap(m.Name, wire.OutcomeOK)
	}
}

func (b *Board) endBootstrap(name string, outcome wire.Outcome) {
	var members []wire.Members
	for _, leader := range b.bootstraps[name] {
		members = append(members, leader.Members...)
	}
	delete(b.bootstraps, name)
	b.summon(&wire.Summons{Name: name, Members: wire.Canonical(members), Outcome: outcome})
}

// abandonBootstraps ends those that a job had a leader in.
func (b *Board) abandonBootstraps(namespace string) {
	for _, name := range slices.Sorted(maps.Keys(b.bootstraps)) {
		if slices.ContainsFunc(b.bootstraps[name], func(e *wire.Enrolment) bool { return e.From.Job == namespace }) {
			b.endBootstrap(name, wire.OutcomeUnreachable)
		}
	}
}

func (b *Board) summon(m *wire.Summons) {
	var to set[wire.Vpid]
	for _, members := range m.Members {
		if j := b.jobs[members.Job]; j != nil {
			j.countByNode(members.Ranks, func(node wire.Vpid, _ int) { to.add(node) })
		}
	}
	b.send(m, sorted(to)...)
}
