// Package cpuset holds sets of CPUs, numbered as the operating system does.
package cpuset

import (
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// Limit is one more than the highest CPU number that Parse accepts.
const Limit = 1 << 16

// A Set is a bit mask in the layout of sched_setaffinity: CPU n is bit n%64 of
// word n/64. No method changes its receiver, so sets may be shared freely. The
// empty set is nil, which as a binding means "unbound".
type Set []uint64

// Of returns the set of the given CPUs, none of which may be negative.
func Of(cpus ...int) Set {
	var s Set
	for _, c := range cpus {
		s = s.fill(c, c)
	}
	return s
}

// Range returns the CPUs from first to last, both included.
func Range(first, last int) Set { return Set(nil).fill(first, last) }

// FromMask returns the set that a kernel mask describes, without keeping the mask.
func FromMask(words []uint64) Set { return slices.Clone(Set(words).trim()) }

// fill adds a range in place, so it is only for sets under construction.
func (s Set) fill(first, last int) Set {
	for c := first; c <= last; c = (c | 63) + 1 {
		for len(s) <= c/64 {
			s = append(s, 0)
		}
		s[c/64] |= (^uint64(0) << (c % 64)) & (^uint64(0) >> (63 - min(last, c|63)%64))
	}
	return s
}

func (s Set) trim() Set {
	for len(s) > 0 && s[len(s)-1] == 0 {
		s = s[:len(s)-1]
	}
	if len(s) == 0 {
		return nil
	}
	return s
}

// Parse reads the kernel's list form, such as "0-1,8-9". Blank text is the empty set.
func Parse(text string) (Set, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, nil
	}
	var s Set
	for part := range strings.SplitSeq(text, ",") {
		lo, hi, isRange := strings.Cut(part, "-")
		if !isRange {
			hi = lo
		}
		first, err1 := strconv.ParseUint(strings.TrimSpace(lo), 10, 16)
		last, err2 := strconv.ParseUint(strings.TrimSpace(hi), 10, 16)
		if err1 != nil || err2 != nil || first > last {
			return nil, fmt.Errorf("%.40q is not a CPU number below %d or a rising range such as 0-3", part, Limit)
		}
		s = s.fill(int(first), int(last))
	}
	return s, nil
}

// String returns the form that Parse reads.
func (s Set) String() string { return string(s.Append(nil)) }

// Append appends the set's String to b.
func (s Set) Append(b []byte) []byte {
	start := len(b)
	for c := range s.All() {
		switch {
		case !s.Has(c - 1):
			if len(b) > start {
				b = append(b, ',')
			}
			b = strconv.AppendInt(b, int64(c), 10)
		case !s.Has(c + 1):
			b = strconv.AppendInt(append(b, '-'), int64(c), 10)
		}
	}
	return b
}

// All yields the CPUs in ascending order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, w := range s {
			for ; w != 0; w &= w - 1 {
				if !yield(i*64 + bits.TrailingZeros64(w)) {
					return
				}
			}
		}
	}
}

// Has reports whether the set holds a CPU.
func (s Set) Has(cpu int) bool { return cpu >= 0 && s.word(cpu/64)>>(cpu%64)&1 != 0 }

func (s Set) word(i int) uint64 {
	if i < len(s) {
		return s[i]
	}
	return 0
}

// Count returns the number of CPUs.
func (s Set) Count() int {
	n := 0
	for _, w := range s {
		n += bits.OnesCount64(w)
	}
	return n
}

// Empty reports whether the set holds no CPU.
func (s Set) Empty() bool { return s.trim() == nil }

// First returns the lowest CPU, or -1 for the empty set.
func (s Set) First() int {
	for c := range s.All() {
		return c
	}
	return -1
}

// Last returns the highest CPU, or -1 for the empty set.
func (s Set) Last() int {
	if s = s.trim(); s == nil {
		return -1
	}
	return len(s)*64 - 1 - bits.LeadingZeros64(s[len(s)-1])
}

// Equal reports whether both sets hold the same CPUs.
func (s Set) Equal(t Set) bool { return slices.Equal(s.trim(), t.trim()) }

// Contains reports whether every CPU of t is in s.
func (s Set) Contains(t Set) bool {
	for i, w := range t {
		if w&^s.word(i) != 0 {
			return false
		}
	}
	return true
}

// Intersects reports whether the sets share a CPU.
func (s Set) Intersects(t Set) bool {
	for i := range min(len(s), len(t)) {
		if s[i]&t[i] != 0 {
			return true
		}
	}
	return false
}

// Union returns the CPUs that are in either set.
func (s Set) Union(t Set) Set {
	out := make(Set, max(len(s), len(t)))
	for i := range out {
		out[i] = s.word(i) | t.word(i)
	}
	return out.trim()
}

// Intersect returns the CPUs that are in both sets.
func (s Set) Intersect(t Set) Set {
	out := make(Set, min(len(s), len(t)))
	for i := range out {
		out[i] = s[i] & t[i]
	}
	return out.trim()
}

// Without returns the CPUs of s that are not in t.
func (s Set) Without(t Set) Set {
	out := make(Set, len(s))
	for i := range out {
		out[i] = s[i] &^ t.word(i)
	}
	return out.trim()
}

// Shift returns the set with each CPU's number higher by n, which is not negative.
func (s Set) Shift(n int) Set {
	if n == 0 || len(s) == 0 {
		return s
	}
	words, within := n/64, n%64
	shifted := make(Set, len(s)+words+1)
	for i, word := range s {
		shifted[i+words] |= word << within
		shifted[i+words+1] = word >> (64 - within)
	}
	return shifted.trim()
}
