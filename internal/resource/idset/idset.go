// Package idset reads and writes sets of non-negative integers in the notation
// of Flux's RFC 22, such as "1-3,5-6,42".
package idset

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxSize is the most ids that Parse expands a set to.
const MaxSize = 1 << 20

// A Set holds ids in ascending order, each once. Sets are shared freely, so
// none is ever changed in place. The nil Set is empty.
type Set []int

// Of returns the set of the given ids.
func Of(ids ...int) Set {
	if len(ids) == 0 {
		return nil
	}
	s := slices.Clone(ids)
	slices.Sort(s)
	return slices.Compact(s)
}

// First returns the set 0 to n-1.
func First(n int) Set {
	var s Set
	for id := range n {
		s = append(s, id)
	}
	return s
}

// Parse reads an idset. The empty string is the empty set.
func Parse(text string) (Set, error) {
	s, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%.60q is not an idset such as \"0-3,8\": %w", text, err)
	}
	return s, nil
}

func parse(text string) (Set, error) {
	if len(text) >= 2 && text[0] == '[' && text[len(text)-1] == ']' {
		text = text[1 : len(text)-1]
	}
	if text == "" {
		return nil, nil
	}
	var s Set
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err := parseID(from)
		if err != nil {
			return nil, err
		}
		last, err := parseID(to)
		switch {
		case err != nil:
			return nil, err
		case last < first:
			return nil, fmt.Errorf("the range %s runs backwards", item)
		case len(s) > 0 && first <= s[len(s)-1]:
			return nil, fmt.Errorf("ids must ascend, but %d follows %d", first, s[len(s)-1])
		case last-first >= MaxSize-len(s):
			return nil, fmt.Errorf("it holds more than %d ids", MaxSize)
		}
		for id := first; id <= last; id++ {
			s = append(s, id)
		}
	}
	return s, nil
}

func parseID(text string) (int, error) {
	id, err := strconv.ParseUint(text, 10, 31)
	switch {
	case text == "":
		return 0, errors.New("a number is missing")
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%.20s is too large", text)
	case err != nil:
		return 0, fmt.Errorf("%.20q is not a number", text)
	case len(text) > 1 && text[0] == '0':
		return 0, fmt.Errorf("%.20s has a leading zero", text)
	}
	return int(id), nil
}

// String writes the set with every run of ids as a range.
func (s Set) String() string {
	var b []byte
	for i := 0; i < len(s); i++ {
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendInt(b, int64(s[i]), 10)
		start := i
		for i+1 < len(s) && s[i+1] == s[i]+1 {
			i++
		}
		if i > start {
			b = strconv.AppendInt(append(b, '-'), int64(s[i]), 10)
		}
	}
	return string(b)
}

// MarshalText makes a Set travel as its string, in JSON and in msgpack.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}

// Has reports whether id is in the set.
func (s Set) Has(id int) bool {
	_, found := slices.BinarySearch(s, id)
	return found
}

// Union returns the ids that are in either set.
func (s Set) Union(t Set) Set { return Of(slices.Concat(s, t)...) }

// Minus returns the ids of s that are not in t.
func (s Set) Minus(t Set) Set {
	var rest Set
	for _, id := range s {
		if !t.Has(id) {
			rest = append(rest, id)
		}
	}
	return rest
}
