package hostlist

import (
	"errors"
	"strings"
)

// A Series is Count names that differ only in a number, which counts up from First and is
// padded to Width digits. A Width of 0 stands for the one name Prefix.
//
// Unlike a list in text, series can hold any names whatever, with the number anywhere in them.
type Series struct {
	Prefix, Suffix string
	First          uint64
	Width, Count   int
}

// Fold returns hosts as series, in order.
func Fold(hosts []string) (folded []Series) {
	for len(hosts) > 0 {
		s := leadingSeries(hosts)
		folded = append(folded, s)
		hosts = hosts[s.Count:]
	}
	return folded
}

// leadingSeries counts up the number in which the first two names differ.
func leadingSeries(hosts []string) Series {
	const digits = "0123456789"
	name := hosts[0]
	alone := Series{Prefix: name, Count: 1}
	if len(hosts) == 1 || len(name) > MaxName {
		return alone
	}
	same := 0
	for same < min(len(name), len(hosts[1])) && name[same] == hosts[1][same] {
		same++
	}
	prefix := strings.TrimRight(name[:same], digits)
	suffix := strings.TrimLeft(name[len(prefix):], digits)
	id := name[len(prefix) : len(name)-len(suffix)]
	first, ok := number(id)
	if !ok {
		return alone
	}
	s := Series{Prefix: prefix, Suffix: suffix, First: first, Width: padding(id), Count: 1}
	for s.Count < len(hosts) && hosts[s.Count] == s.name(s.Count) {
		s.Count++
	}
	return s
}

func (s Series) name(i int) string {
	if s.Width == 0 {
		return s.Prefix
	}
	return s.Prefix + pad(s.First+uint64(i), s.Width) + s.Suffix
}

// Unfold returns the names that Fold was given. It refuses what Fold cannot have returned for
// at most MaxHosts of them.
func Unfold(folded []Series) (hosts []string, err error) {
	for _, s := range folded {
		switch {
		case s.Count > MaxHosts-len(hosts):
			return nil, errTooMany
		case s.Width < 0 || s.Width > maxDigits || s.Count > 1 && len(s.Prefix)+len(s.Suffix) > MaxName:
			return nil, errors.New("a series of hosts has impossible names")
		}
		for i := range s.Count {
			hosts = append(hosts, s.name(i))
		}
	}
	return hosts, nil
}
