// Package hostlist converts between lists of host names and their short form,
// such as "n[01-16],login". Order and repeats are kept in both directions.
//
// Slurm and Flux each have a dialect, and the same text can mean different
// hosts in the two, so text from one of them is read by its own function.
package hostlist

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
)

const (
	// MaxHosts is the most names that one list may expand to.
	MaxHosts = 1 << 20
	// MaxName is the longest name, in bytes.
	MaxName = 255

	maxDigits = 18 // any such number fits an int64
)

var errTooMany = fmt.Errorf("it names more than %d hosts", MaxHosts)

type dialect struct {
	spaces     bool // white space separates names, as a comma does
	manyGroups bool // a name may hold several bracket groups
	suffix     bool // text may follow the last group
	firstPads  bool // a group's first number sets the padding of all
}

// Expand reads a list as users type it: names separated by commas or spaces,
// each with any number of bracket groups, as in "r[1-2]n[01-04,9].example.org".
// Each range is padded like its first number.
func Expand(list string) ([]string, error) {
	return dialect{spaces: true, manyGroups: true, suffix: true}.expand(list)
}

// ExpandSlurm reads Slurm's dialect, in which nothing follows the last group.
func ExpandSlurm(list string) ([]string, error) {
	return dialect{spaces: true, manyGroups: true}.expand(list)
}

// ExpandFlux reads the dialect of Flux RFC 29: one group a name, padded
// throughout like its first number, and no spaces.
func ExpandFlux(list string) ([]string, error) {
	return dialect{suffix: true, firstPads: true}.expand(list)
}

// Split cuts a list at the commas and spaces that are outside brackets, and
// drops empty items. It checks nothing.
func Split(list string) []string { return split(list, true) }

func split(list string, spaces bool) []string {
	var items []string
	start := 0
	inside := false
	for i, r := range list + "," {
		switch {
		case r == '[' || r == ']':
			inside = r == '['
		case i == len(list) || !inside && (r == ',' || spaces && r <= ' ' && unicode.IsSpace(r)):
			if i > start {
				items = append(items, list[start:i])
			}
			start = i + 1
		}
	}
	return items
}

func (d dialect) expand(list string) ([]string, error) {
	var hosts []string
	for _, item := range split(list, d.spaces) {
		names, err := d.expandName(item, MaxHosts-len(hosts))
		if err != nil {
			return nil, fmt.Errorf("host list %.80q: %w", item, err)
		}
		hosts = append(hosts, names...)
	}
	return hosts, nil
}

func (d dialect) expandName(rest string, room int) ([]string, error) {
	if room == 0 {
		return nil, errTooMany
	}
	if !d.spaces && strings.ContainsFunc(rest, unicode.IsSpace) {
		return nil, errors.New("spaces are not allowed")
	}
	// The whole name is checked and measured before anything is multiplied out.
	var groups [][]string
	count := 1
	length := 0
	for {
		text, after, open := strings.Cut(rest, "[")
		body, after, closed := strings.Cut(after, "]")
		switch {
		case strings.Contains(text, "]") || open && !closed:
			return nil, errors.New("its brackets do not match")
		case open && len(groups) > 0 && !d.manyGroups:
			return nil, errors.New("a name may hold only one bracket group")
		case !open && text != "" && len(groups) > 0 && !d.suffix:
			return nil, errors.New("nothing may follow the last bracket")
		}
		ids := []string{text}
		if open {
			var err error
			if ids, err = d.expandGroup(text, body, room/count); err != nil {
				return nil, err
			}
		}
		longest := 0
		for _, id := range ids {
			longest = max(longest, len(id))
		}
		length += longest
		if length > MaxName {
			return nil, fmt.Errorf("a name is longer than %d bytes", MaxName)
		}
		groups = append(groups, ids)
		count = count * len(ids)
		rest = after
		if rest == "" {
			return product(groups, count), nil
		}
	}
}

// product joins one piece of each group in every way, the last varying fastest.
func product(groups [][]string, count int) []string {
	if len(groups) == 1 {
		return groups[0]
	}
	names := make([]string, count)
	var b []byte
	for i := range names {
		b = b[:0]
		stride := count
		for _, g := range groups {
			stride /= len(g)
			b = append(b, g[i/stride%len(g)]...)
		}
		names[i] = string(b)
	}
	return names
}

func (d dialect) expandGroup(prefix, body string, room int) ([]string, error) {
	if len(prefix) > MaxName {
		return nil, fmt.Errorf("a name is longer than %d bytes", MaxName)
	}
	var ids []string
	width := 0
	for part := range strings.SplitSeq(body, ",") {
		lo, hi, isRange := strings.Cut(part, "-")
		if !isRange {
			hi = lo
		}
		lo, hi = strings.TrimSpace(lo), strings.TrimSpace(hi)
		first, ok1 := number(lo)
		last, ok2 := number(hi)
		switch {
		case !ok1 || !ok2:
			return nil, fmt.Errorf("%.40q is not a number or a range such as 01-16", part)
		case first > last:
			return nil, fmt.Errorf("the range %s runs backwards", part)
		case last-first >= uint64(room-len(ids)):
			return nil, errTooMany
		}
		if len(ids) == 0 || !d.firstPads {
			width = padding(lo)
		}
		for n := first; n <= last; n++ {
			ids = append(ids, prefix+pad(n, width))
		}
	}
	return ids, nil
}

func number(digits string) (uint64, bool) {
	n, err := strconv.ParseUint(digits, 10, 64)
	return n, err == nil && len(digits) <= maxDigits
}

// padding returns the width that a number's leading zeros ask for.
func padding(digits string) int {
	if digits[0] == '0' {
		return len(digits)
	}
	return 1
}

func pad(n uint64, width int) string {
	s := strconv.FormatUint(n, 10)
	return strings.Repeat("0", max(0, width-len(s))) + s
}

// Compress returns a short form of hosts that means the same in all three
// dialects. For that, only a number at the end of a name is folded.
func Compress(hosts []string) string {
	var b strings.Builder
	for len(hosts) > 0 {
		if b.Len() > 0 {
			b.WriteByte(',')
		}
		prefix, width, ids := leadingGroup(hosts)
		if len(ids) < 2 {
			b.WriteString(hosts[0])
			hosts = hosts[1:]
			continue
		}
		hosts = hosts[len(ids):]
		b.WriteString(prefix + "[")
		for i, id := range ids {
			follows := i > 0 && ids[i-1]+1 == id
			switch {
			case i == 0:
				b.WriteString(pad(id, width))
			case !follows:
				b.WriteString("," + pad(id, width))
			case i+1 == len(ids) || ids[i+1] != id+1:
				b.WriteString("-" + pad(id, width))
			}
		}
		b.WriteByte(']')
	}
	return b.String()
}

// leadingGroup returns the numbers of the first hosts that share a prefix and a padding.
func leadingGroup(hosts []string) (prefix string, width int, ids []uint64) {
	prefix = strings.TrimRight(hosts[0], "0123456789")
	if prefix == hosts[0] || strings.Contains(prefix, ":") { // no number, or an IPv6 address
		return "", 0, nil
	}
	width = padding(hosts[0][len(prefix):])
	for _, h := range hosts {
		digits, samePrefix := strings.CutPrefix(h, prefix)
		n, ok := number(digits)
		if !samePrefix || !ok || pad(n, width) != digits {
			break
		}
		ids = append(ids, n)
	}
	return prefix, width, ids
}

// WithoutDomain returns a host's short name. An IP address has no domain.
func WithoutDomain(name string) string {
	short, _, dotted := strings.Cut(name, ".")
	if dotted {
		if _, err := netip.ParseAddr(name); err == nil {
			return name
		}
	}
	return short
}
