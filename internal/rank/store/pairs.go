package store

import (
	"encoding/binary"
	"hash/fnv"
	"slices"

	"github.com/goprte/goprte/internal/transport/wire"
)

const (
	// maxPairBytes bounds what a job's ranks on one node may put. A pair counts for at least
	// minPairBytes, which bounds the keys too.
	maxPairBytes = 256 << 20
	minPairBytes = 256
	// shelfSize is about how many bytes of pairs are fetched, and looked through, together.
	shelfSize = 32 << 10
	hashSize  = 8
)

// pairs is a job's PMI store. Unlike PMIx's, its keys belong to the whole job, and say nothing of
// who put them. So a barrier that has too much to hand out hands out the keys' hashes.
type pairs struct {
	// log has all that was put here. The whole job has heard of it up to shared.
	log    []byte
	shared int
	size   int
	// latest finds the last put of a key by its hash, except on the shelves that are unread.
	latest map[uint64]*shelf
	unread []*shelf

	attributes map[string]string // PMI-2's store for this node alone
	awaited    map[string][]func(string, bool)
}

// A shelf is some of the pairs that were put on one node.
type shelf struct {
	node wire.Vpid
	// span is set for this node's, and for those of which only hashes came.
	span   wire.Span
	hashes []byte
	// entries are those that have come from another node.
	entries []byte
}

func hashKey(key []byte) uint64 {
	h := fnv.New64a()
	h.Write(key)
	return h.Sum64()
}

// admit counts a put against the limit.
func (s *pairs) admit(key, value string) bool {
	s.size += max(len(key)+len(value), minPairBytes)
	return s.size <= maxPairBytes
}

// Put stores a pair, which other nodes see after the next Barrier. It reports
// false if the store is full.
func (j *Job) Put(key, value string) bool {
	defer j.node.lock().unlock()
	s := &j.pairs
	if !s.admit(key, value) {
		return false
	}
	start := len(s.log)
	s.log = wire.AppendEntry(s.log, key, []byte(value))
	s.index()[hashKey([]byte(key))] = &shelf{node: j.node.cfg.Vpid, span: wire.Span{Start: start, End: len(s.log)}}
	return true
}

// packPairs returns what a barrier is to hand out: the pairs if there is room, or else their hashes.
func (j *Job) packPairs(room int, wholeJob bool) (parcels []wire.Parcel) {
	s := &j.pairs
	fits := len(s.log)-s.shared <= room
	for start := s.shared; start < len(s.log); {
		p := wire.Parcel{Kind: wire.KeyHashes, Job: j.Namespace, From: j.node.cfg.Vpid}
		end := start
		for end < len(s.log) && end-start < shelfSize {
			key, _, rest := wire.CutEntry(s.log[end:])
			p.Data = binary.LittleEndian.AppendUint64(p.Data, hashKey(key))
			end = len(s.log) - len(rest)
		}
		p.Span = wire.Span{Start: start, End: end}
		if fits {
			p.Kind = wire.PairEntries
			p.Data = slices.Clone(s.log[start:end])
		}
		parcels = append(parcels, p)
		start = end
	}
	if wholeJob {
		s.shared = len(s.log)
	}
	return parcels
}

func (s *pairs) shelve(p wire.Parcel) {
	if p.Kind == wire.KeyHashes {
		s.unread = append(s.unread, &shelf{node: p.From, span: p.Span, hashes: p.Data})
	} else {
		s.unread = append(s.unread, &shelf{node: p.From, span: p.Span, entries: p.Data})
	}
}

// index returns latest, with no shelf left unread.
func (s *pairs) index() map[uint64]*shelf {
	if s.latest == nil {
		s.latest = map[uint64]*shelf{}
	}
	for _, sh := range s.unread {
		for hash := range slices.Chunk(sh.hashes, hashSize) {
			s.latest[binary.LittleEndian.Uint64(hash)] = sh
		}
		sh.hashes = nil
		for rest := sh.entries; len(rest) > 0; {
			var key []byte
			key, _, rest = wire.CutEntry(rest)
			s.latest[hashKey(key)] = sh
		}
	}
	s.unread = nil
	return s.latest
}

// lookUp returns the last value of key among entries.
func lookUp(entries []byte, key string) (value []byte, found bool) {
	for len(entries) > 0 {
		k, v, rest := wire.CutEntry(entries)
		if string(k) == key {
			value, found = v, true
		}
		entries = rest
	}
	return value, found
}

// export returns a span of the log, or only its pair of key if that is not empty.
func (s *pairs) export(span wire.Span, key string) []byte {
	if span.End > len(s.log) {
		return nil
	}
	entries := s.log[span.Start:span.End]
	if key == "" {
		return entries
	} else if value, found := lookUp(entries, key); found {
		return wire.AppendEntry(nil, key, value)
	}
	return nil
}

// Get finds what was put, on any node or by the rank that spawned the job.
func (j *Job) Get(key string, done func(value string, found bool)) {
	n, s := j.node, &j.pairs
	defer n.lock().unlock()
	answer := func(entries []byte) bool {
		value, found := lookUp(entries, key)
		if found {
			n.later(func() { done(string(value), true) })
		}
		return found
	}
	missing := func() {
		value, found := j.Spec.Preput[key]
		n.later(func() { done(value, found) })
	}
	switch sh := s.index()[hashKey([]byte(key))]; {
	case sh == nil:
		missing()
	case answer(sh.entries), sh.node == n.cfg.Vpid && answer(s.export(sh.span, "")):
	case sh.node == n.cfg.Vpid:
		missing()
	default:
		// The first get from a shelf brings its pair, and the second all the rest.
		wanted := subject{job: j, node: sh.node, Want: Want{Rank: anyRank}, pairs: sh.span}
		if sh.entries == nil {
			wanted.Key = key
		}
		n.fetch(wanted, func(m *wire.Fetched) {
			if len(m.Data) > len(sh.entries) {
				sh.entries = m.Data
			}
			if !answer(m.Data) {
				missing()
			}
		})
	}
}

// PutAttribute is Put for a pair that stays on this node.
func (j *Job) PutAttribute(key, value string) bool {
	n, s := j.node, &j.pairs
	defer n.lock().unlock()
	if !s.admit(key, value) {
		return false
	}
	if s.attributes == nil {
		s.attributes = map[string]string{}
	}
	s.attributes[key] = value
	for _, done := range s.awaited[key] {
		n.later(func() { done(value, true) })
	}
	delete(s.awaited, key)
	return true
}

// Attribute finds what PutAttribute stored, and can wait until it has.
func (j *Job) Attribute(key string, wait bool, done func(value string, found bool)) {
	n, s := j.node, &j.pairs
	defer n.lock().unlock()
	if value, ok := s.attributes[key]; ok || !wait {
		n.later(func() { done(value, ok) })
		return
	}
	if s.awaited == nil {
		s.awaited = map[string][]func(string, bool){}
	}
	s.awaited[key] = append(s.awaited[key], done)
}
