package pmix

import (
	"os"
	"slices"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/transport/wire"
)

// The values of pmix_data_range_t.
const (
	rangeHost      = 1 // the resource manager
	rangeNode      = 2
	rangeNamespace = 3
	rangeCustom    = 6
	rangeProcess   = 7
)

// The values of pmix_persistence_t that end before the DVM does.
const (
	persistFirstRead = 1
	persistProc      = 2
	persistApp       = 3
)

func rangeOf(infos pack.Infos) wire.Scope {
	switch r, _ := infos.Int("pmix.range"); r {
	case rangeNode:
		return wire.ScopeNode
	case rangeNamespace:
		return wire.ScopeJob
	case rangeProcess:
		return wire.ScopeSelf
	}
	return wire.ScopeDVM
}

func lifetimeOf(infos pack.Infos) wire.Lifetime {
	switch persistence, _ := infos.Int("pmix.persist"); persistence {
	case persistFirstRead:
		return wire.LifetimeFirstRead
	case persistProc:
		return wire.LifetimeRank
	case persistApp:
		return wire.LifetimeJob
	}
	return wire.LifetimeDVM
}

func (r *request) finishNames(a *wire.NameAnswer) { r.finish(statusOfOutcome(a.Outcome)) }

// accessList returns the ids under key, which may also be among the permissions. It
// reports false for a list without any, as that must not pass for no limit.
func accessList(infos pack.Infos, key string) (ids []int, ok bool) {
	permissions, _ := infos.Get("pmix.aperms")
	list, given := slices.Concat(infos, permissions.Infos()).Get(key)
	ids = list.Ints()
	return ids, !given || len(ids) > 0
}

// publish tells names from the directives among them by PMIx's reserved prefix.
func (c *conn) publish(r *request) {
	r.One().Uint() // the uid
	infos := r.Infos()
	if r.malformed() {
		return
	}
	m := wire.Publish{Scope: rangeOf(infos), Lifetime: lifetimeOf(infos)}
	var usersOK, groupsOK bool
	m.Users, usersOK = accessList(infos, "pmix.auids")
	m.Groups, groupsOK = accessList(infos, "pmix.agids")
	if !usersOK || !groupsOK {
		r.finish(statusBadParameter)
		return
	}
	for _, info := range infos {
		if !isReserved(info.Key) {
			m.Entries = append(m.Entries, entryOf(info.Key, info.Value))
		}
	}
	c.peer.Publish(m, r.finishNames)
}

func (c *conn) lookup(r *request) {
	r.One().Uint()
	keys := r.Keys()
	infos := r.Infos()
	if r.malformed() {
		return
	}
	m := wire.Lookup{Keys: keys, Scope: rangeOf(infos), Timeout: seconds(infos, "pmix.timeout")}
	// Only the daemon's own user can connect, and its ranks have its group.
	m.User = os.Geteuid()
	m.Group = os.Getegid()
	// The directive is how many keys to wait for, 0 being all; or just true.
	if wait, ok := infos.Get("pmix.wait"); ok && (wait.Bool() || wait.Type != pack.TypeBool) {
		m.Wait = len(keys)
		if n, _ := wait.Int(); n > 0 && n < int64(len(keys)) && wait.Type != pack.TypeBool {
			m.Wait = int(n)
		}
	}
	c.peer.Lookup(m, func(a *wire.NameAnswer) {
		if !a.Outcome.Succeeded() {
			r.finishNames(a)
			return
		}
		result := statusOK // and the caller sees which keys have no value
		if c.version.readsPartialLookup() {
			result = statusOfOutcome(a.Outcome)
		}
		w := result.begin().List(len(a.Found))
		for _, found := range a.Found {
			w.Proc(procOf(found.From)).Text(found.Entry.Key).Raw(found.Entry.Value)
		}
		r.reply(w)
	})
}

func (c *conn) unpublish(r *request) {
	r.One().Uint()
	keys := r.Keys()
	if !r.malformed() {
		c.peer.Unpublish(wire.Unpublish{Keys: keys}, r.finishNames)
	}
}
