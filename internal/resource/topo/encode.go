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
				b = binary.AppendUvarint(b, uint64(c-prev))
				prev = c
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
	rest := data[1:]
	damaged := false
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
			o.CPUs = cpuset.Of(cpus...)
			if l == Package {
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
