package pmix

import (
	"strings"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/transport/wire"
)

// The values of pmix_scope_t.
const (
	scopeLocal  = 1
	scopeRemote = 2
	scopeGlobal = 3
)

func (c *conn) commit(r *request) {
	var local, remote []wire.Entry
	for r.More() {
		scope := r.One().Byte()
		r.One().Byte() // the buffer's type
		entries := splitEntries(c.version.reader(r.Blob()))
		if scope == scopeLocal || scope == scopeGlobal {
			local = append(local, entries...)
		}
		if scope == scopeRemote || scope == scopeGlobal {
			remote = append(remote, entries...)
		}
	}
	if !r.malformed() {
		c.peer.Commit(local, remote)
		r.finish(statusOK)
	}
}

// splitEntries cuts a run of keys and values apart. At a value of a type that
// we do not know, the whole rest is left as that value: it still reads as the
// same run to a library that does know the type.
func splitEntries(r *pack.Reader) (entries []wire.Entry) {
	for r.More() {
		key := r.One().Text()
		value := r.Rest()
		if r.Err() != nil {
			break
		}
		r.Value()
		entries = append(entries, wire.Entry{Key: key, Value: value[:len(value)-len(r.Rest())]})
	}
	return entries
}

// keyEnd ends the part of an entry's key that clients see. What follows keeps
// it from replacing another entry of the same name.
const keyEnd = "\x00"

func writeEntries(w *pack.Writer, entries []wire.Entry) {
	for _, e := range entries {
		key, _, _ := strings.Cut(e.Key, keyEnd)
		w.One().Text(key).Raw(e.Value)
	}
}

func entryOf(key string, v pack.Value) wire.Entry {
	return wire.Entry{Key: key, Value: new(pack.Writer).Value(v).Bytes()}
}
