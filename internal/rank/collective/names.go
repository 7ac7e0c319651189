package collective

import (
	"slices"
	"time"

	"github.com/goprte/goprte/internal/transport/wire"
)

// maxPublished bounds the bytes of all published names, which can outlive
// their jobs in a DVM that runs for months.
const maxPublished = 64 << 20

// names is the DVM's name service.
type names struct {
	byKey   map[string][]name // oldest first
	size    int
	waiting []waiter // oldest first
}

type name struct {
	wire.Published
	node          wire.Vpid
	scope         wire.Scope
	lifetime      wire.Lifetime
	users, groups []int
}

// admits reports whether the asker is on each access list that n has.
func (n name) admits(asker *wire.Lookup) bool {
	on := func(list []int, id int) bool { return len(list) == 0 || slices.Contains(list, id) }
	return on(n.users, asker.User) && on(n.groups, asker.Group)
}

type waiter struct {
	*wire.Lookup
	node     wire.Vpid
	deadline time.Time
}

func cost(e wire.Entry) int { return len(e.Key) + len(e.Value) + 128 }

// within reports whether n's publisher and another process share a scope.
func (n name) within(scope wire.Scope, other wire.Proc, node wire.Vpid) bool {
	switch scope {
	case wire.ScopeNode:
		return n.node == node
	case wire.ScopeJob:
		return n.From.Job == other.Job
	case wire.ScopeSelf:
		return n.From == other
	}
	return true
}

// find returns the index of the name of the narrowest scope that w may read under key,
// or -1. Denied says that there is none, but for an access list.
func (s *names) find(key string, w waiter) (best int, denied bool) {
	best = -1
	for i, n := range s.byKey[key] {
		switch {
		case !n.within(n.scope, w.From, w.node) || !n.within(w.Scope, w.From, w.node):
		case !n.admits(w.Lookup):
			denied = true
		case best < 0 || n.scope > s.byKey[key][best].scope:
			best = i
		}
	}
	return best, denied && best < 0
}

// drop removes the names under key that match, and returns how many there were.
func (s *names) drop(key string, match func(name) bool) (dropped int) {
	list := slices.DeleteFunc(s.byKey[key], func(n name) bool {
		if match(n) {
			s.size -= cost(n.Entry)
			dropped++
		}
		return match(n)
	})
	if len(list) == 0 {
		delete(s.byKey, key)
	} else {
		s.byKey[key] = list
	}
	return dropped
}

func (s *names) dropAll(match func(name) bool) {
	for key := range s.byKey {
		s.drop(key, match)
	}
}

func (s *names) ownerEnded(namespace string) {
	s.waiting = slices.DeleteFunc(s.waiting, func(w waiter) bool { return w.From.Job == namespace })
	s.dropAll(func(n name) bool {
		return n.From.Job == namespace && (n.lifetime == wire.LifetimeJob || n.lifetime == wire.LifetimeRank)
	})
}

func (s *names) add(from wire.Vpid, m *wire.Publish) wire.Outcome {
	size := s.size
	for _, e := range m.Entries {
		size += cost(e)
		for _, n := range s.byKey[e.Key] {
			// A name that goes when it is read is a message, and those queue up.
			message := n.lifetime == wire.LifetimeFirstRead && m.Lifetime == wire.LifetimeFirstRead
			if !message && n.scope == m.Scope && n.within(n.scope, m.From, from) {
				return wire.OutcomeDuplicate
			}
		}
	}
	if size > maxPublished {
		return wire.OutcomeFull
	}
	if s.byKey == nil {
		s.byKey = map[string][]name{}
	}
	for _, e := range m.Entries {
		n := name{wire.Published{From: m.From, Entry: e}, from, m.Scope, m.Lifetime, m.Users, m.Groups}
		s.byKey[e.Key] = append(s.byKey[e.Key], n)
	}
	s.size = size
	return wire.OutcomeOK
}

func (b *Board) publish(from wire.Vpid, m *wire.Publish) {
	b.send(&wire.NameAnswer{ID: m.ID, Outcome: b.names.add(from, m)}, from)
	b.names.waiting = slices.DeleteFunc(b.names.waiting, b.answer)
}

func (b *Board) lookup(from wire.Vpid, m *wire.Lookup, now time.Time) {
	if w := (waiter{m, from, after(now, m.Timeout)}); !b.answer(w) {
		b.names.waiting = append(b.names.waiting, w)
	}
}

// answer answers a lookup, unless too few of its keys are there yet.
func (b *Board) answer(w waiter) bool {
	s := &b.names
	present := 0
	for _, key := range w.Keys {
		if i, denied := s.find(key, w); i >= 0 || denied {
			present++
		}
	}
	if present < w.Wait {
		return false
	}
	answer := &wire.NameAnswer{ID: w.ID}
	none := wire.OutcomeNotFound
	for _, key := range w.Keys {
		i, denied := s.find(key, w)
		if denied {
			none = wire.OutcomeDenied
		}
		if i < 0 {
			answer.Outcome = wire.OutcomePartial
			continue
		}
		n := s.byKey[key][i]
		answer.Found = append(answer.Found, n.Published)
		if n.lifetime == wire.LifetimeFirstRead {
			s.size -= cost(n.Entry)
			if s.byKey[key] = slices.Delete(s.byKey[key], i, i+1); len(s.byKey[key]) == 0 {
				delete(s.byKey, key)
			}
		}
	}
	if len(answer.Found) == 0 {
		answer.Outcome = none
	}
	b.send(answer, w.node)
	return true
}

func (b *Board) unpublish(from wire.Vpid, m *wire.Unpublish) {
	s := &b.names
	if m.Exited {
		s.waiting = slices.DeleteFunc(s.waiting, func(w waiter) bool { return w.From == m.From })
		s.dropAll(func(n name) bool { return n.From == m.From && n.lifetime == wire.LifetimeRank })
		return
	}
	answer := &wire.NameAnswer{ID: m.ID}
	if len(m.Keys) == 0 {
		s.dropAll(func(n name) bool { return n.From == m.From })
	}
	for _, key := range m.Keys {
		// MPI lets any rank of a job unpublish what another published.
		if s.drop(key, func(n name) bool { return n.From.Job == m.From.Job }) == 0 {
			answer.Outcome = wire.OutcomeNotFound
		}
	}
	b.send(answer, from)
}
