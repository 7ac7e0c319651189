package topo

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/goprte/goprte/internal/resource/cpuset"
)

// encodingVersion opens an encoded topology. The rest is unsigned varints: the
// cache line size, then for each level from Package to Core its number of
// objects, each with its ID, its size, its number of CPUs and those CPUs as
// differences from the one before.
const encodingVersion = 1

// Encode returns a compact form of t. Equal hardware gives equal bytes.
func (t *Topology) Encode() []byte {
	b := binary.AppendUvarint([]byte{encodingVersion}, uint64(t.lineSize))
	for l := Package; l <= Core; l++ {
		b = binary.AppendUvarint(b, uint64(len(t.objects[l])))
		for _, o := range t.objects[l] {
			b = binary.AppendUvarint(b, uint64(o.ID))
			b = binary.AppendUvarint(b, o.Size)
			b = binary.AppendUvarint(b, uint64(o.CPUs.Count()))
			prev := 0
			for c := range o.CPUs.All() {
				b, prev = binary.AppendUvarint(b, uint64(c-prev)), c
			}
		}
	}
	return b
}

// Decode is the inverse of Encode.
func Decode(data []byte) (*Topology, error) {
	if len(data) == 0 || data[0] != encodingVersion {
		return nil, errors.New("the topology is in an unknown encoding")
	}
	rest, damaged := data[1:], false
	next := func(limit uint64) uint64 {
		v, n := binary.Uvarint(rest)
		if damaged = damaged || n <= 0 || v > limit; damaged {
			return 0
		}
		rest = rest[n:]
		return v
	}
	d := draft{lineSize: int(next(maxLineSize))}
	var all cpuset.Set
	var cpus []int
	for l := Package; l <= Core; l++ {
		for range next(MaxCPUs) {
			o := Object{ID: int(next(maxID + MaxCPUs)), Size: next(math.MaxUint64)}
			cpus = cpus[:0]
			cpu := uint64(0)
			for range next(MaxCPUs) {
				cpu += next(MaxCPUs - 1 - cpu)
				cpus = append(cpus, int(cpu))
			}
			if o.CPUs = cpuset.Of(cpus...); l == Package {
				all = all.Union(o.CPUs)
			}
			d.objects[l] = append(d.objects[l], o)
		}
	}
	if damaged || len(rest) > 0 {
		return nil, fmt.Errorf("the encoded topology is damaged at byte %d", len(data)-len(rest))
	}
	return d.build(all)
}

const (
	maxID       = 1 << 30
	maxLineSize = 1 << 16
)

// A Store keeps one copy of each distinct topology for as long as some node
// has it. The zero Store is empty and ready. It is not safe for concurrent use.
type Store struct {
	byBytes map[string]*stored
	byValue map[*Topology]*stored
}

type stored struct {
	topology *Topology
	key      string
	refs     int
}

// Intern returns the topology that the bytes encode, decoding them only if
// they are new. Each call that succeeds must be matched by one Release. To
// replace a node's topology, intern the new one and then release the old.
func (s *Store) Intern(encoded []byte) (*Topology, error) {
	e := s.byBytes[string(encoded)]
	if e == nil {
		t, err := Decode(encoded)
		if err != nil {
			return nil, err
		}
		if s.byBytes == nil {
			s.byBytes, s.byValue = map[string]*stored{}, map[*Topology]*stored{}
		}
		e = &stored{topology: t, key: string(encoded)}
		s.byBytes[e.key], s.byValue[t] = e, e
	}
	e.refs++
	return e.topology, nil
}

// Release gives up one reference. It ignores nil, and any topology that is not the Store's.
func (s *Store) Release(t *Topology) {
	e := s.byValue[t]
	if e == nil {
		return
	}
	if e.refs--; e.refs == 0 {
		delete(s.byBytes, e.key)
		delete(s.byValue, t)
	}
}

// Len returns the number of distinct topologies held.
func (s *Store) Len() int { return len(s.byBytes) }
