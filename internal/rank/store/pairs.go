package store

import "github.com/goprte/goprte/internal/transport/wire"

// maxPairBytes bounds what a job's ranks on one node may put.
const maxPairBytes = 256 << 20

// pairs is a job's PMI store. Unlike PMIx's, its keys belong to the whole job.
type pairs struct {
	values map[string]string
	fresh  []wire.Entry // put here since the whole job's last barrier
	size   int

	attributes map[string]string // PMI-2's store for this node alone
	awaited    map[string][]func(string, bool)
}

func (s *pairs) set(key, value string) {
	if s.values == nil {
		s.values = map[string]string{}
	}
	s.values[key] = value
}

// admit counts a put against the limit.
func (s *pairs) admit(key, value string) bool {
	s.size += len(key) + len(value)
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
	s.set(key, value)
	if len(j.Layout.Shares) > 1 {
		s.fresh = append(s.fresh, wire.Entry{Key: key, Value: []byte(value)})
	}
	return true
}

// Get returns what was put, here or by the rank that spawned the job.
func (j *Job) Get(key string) (string, bool) {
	defer j.node.lock().unlock()
	value, ok := j.pairs.values[key]
	if !ok {
		value, ok = j.Spec.Preput[key]
	}
	return value, ok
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
