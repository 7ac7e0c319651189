// Package hostfile parses --host values and hostfiles. It does no I/O and
// resolves no name; docs/hosts.md gives the grammar.
//
// Parsing yields entries in the order written, which is what sequential
// mapping and selection within an allocation need. Merge turns entries into
// the nodes of a new allocation.
package hostfile

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode"

	"github.com/goprte/goprte/internal/resource/hostlist"
)

const (
	// MaxEntries is the most entries that one value or file may expand to.
	MaxEntries = hostlist.MaxHosts
	// MaxCount is the largest slot count or weight.
	MaxCount = 1 << 24
)

// Count says how an entry gave its slots.
type Count uint8

const (
	Unstated Count = iota // a bare name
	Added                 // "name:N", which adds up over repeats
	Stated                // "slots=N", which only a node's first entry may give
	AllCores              // "name:*"
	Adjusted              // "name:+N" or "name:-N": a change to a node of a running DVM
)

// Relative says which nodes of an allocation an entry without a name means.
type Relative uint8

const (
	Named Relative = iota // not relative
	Nth                   // "+nK": node Index, counted from 0
	Empty                 // "+e:K": Index nodes that are not yet used; all of them if Index is 0
)

// An Entry is one mention of a node.
type Entry struct {
	Name     string   `msgpack:",omitempty"` // as written, less user and count
	User     string   `msgpack:",omitempty"`
	Port     int      `msgpack:",omitempty"`
	Count    Count    `msgpack:",omitempty"`
	Slots    int      `msgpack:",omitempty"` // the N of Count, with its sign if Adjusted
	MaxSlots int      `msgpack:",omitempty"` // 0 is no limit
	Weight   int      `msgpack:",omitempty"`
	Binding  string   `msgpack:",omitempty"` // as Hydra's -bind-to takes it
	Exclude  bool     `msgpack:",omitempty"` // "^name"
	Relative Relative `msgpack:",omitempty"`
	Index    int      `msgpack:",omitempty"`
	File     string   `msgpack:",omitempty"` // the hostfile, or "--host"
	Line     int      `msgpack:",omitempty"` // 0 on the command line, where a bare name is one slot
}

// Where names the entry's origin for a message: "hosts:3" or "--host".
func (e Entry) Where() string {
	switch {
	case e.Line > 0:
		return e.File + ":" + strconv.Itoa(e.Line)
	case e.File == "":
		return "--host"
	}
	return e.File
}

// NoSlots reports whether the entry gives a count of zero.
func (e Entry) NoSlots() bool { return e.Slots == 0 && (e.Count == Added || e.Count == Stated) }

// String returns the node's name, or its relative name.
func (e Entry) String() string {
	switch {
	case e.Relative == Nth:
		return "+n" + strconv.Itoa(e.Index)
	case e.Relative == Empty && e.Index > 0:
		return "+e:" + strconv.Itoa(e.Index)
	case e.Relative == Empty:
		return "+e"
	}
	return e.Name
}

// ParseHosts reads the value of --host: items of the form
// [^][user@]name[:count], separated by commas.
func ParseHosts(value string) ([]Entry, error) {
	var entries []Entry
	for _, item := range hostlist.Split(tighten(value)) {
		var err error
		if entries, err = appendItem(entries, item, Entry{File: "--host"}); err != nil {
			return nil, fmt.Errorf("--host: %w", err)
		}
	}
	if len(entries) == 0 {
		return nil, errors.New("--host: no host is named")
	}
	return entries, nil
}

// ParseName reads the name of exactly one node, or "+nK", as a rankfile gives it.
func ParseName(name string) (Entry, error) {
	entries, err := appendItem(nil, name, Entry{})
	if err != nil {
		return Entry{}, err
	}
	if len(entries) != 1 || entries[0].Exclude || entries[0].Count != Unstated || entries[0].Relative == Empty {
		return Entry{}, fmt.Errorf("%.80q is not the name of one node, or +nK", name)
	}
	return entries[0], nil
}

// appendItem appends the entries of one item, each starting as a copy of e.
func appendItem(entries []Entry, item string, e Entry) ([]Entry, error) {
	rest, exclude := strings.CutPrefix(item, "^")
	e.Exclude = exclude
	if user, host, ok := strings.Cut(rest, "@"); ok {
		if strings.Contains(host, "@") {
			return nil, fmt.Errorf("%.80q holds more than one @; write user@host", item)
		}
		if err := e.setUser(user); err != nil {
			return nil, err
		}
		rest = host
	}
	name, count, counted := cutCount(rest)
	names := []string{""}
	var err error
	switch {
	case strings.EqualFold(name, "+e"):
		e.Relative = Empty
		if counted {
			e.Index, err = parseNumber("the count of +e", count, 1, MaxEntries)
			counted = false
		}
	case strings.HasPrefix(name, "+n") || strings.HasPrefix(name, "+N"):
		e.Relative = Nth
		e.Index, err = parseNumber("the index of +n", name[2:], 0, MaxEntries)
	default:
		names, err = expandNames(name)
	}
	if err == nil && counted {
		err = e.setCount(Added, count)
	}
	if err != nil {
		return nil, fmt.Errorf("in %.80q, %w", item, err)
	}
	if len(entries)+len(names) > MaxEntries {
		return nil, fmt.Errorf("more than %d hosts are named", MaxEntries)
	}
	for _, e.Name = range names {
		entries = append(entries, e)
	}
	return entries, nil
}

// cutCount splits "name:count". An IPv6 address takes a count only when it is
// in brackets or cannot be read as an address with the count on it.
func cutCount(s string) (name, count string, counted bool) {
	i := strings.LastIndexByte(s, ':')
	if i < 0 || i < strings.LastIndexByte(s, ']') || isIPv6(s) {
		return s, "", false
	}
	return s[:i], s[i+1:], true
}

func isIPv6(s string) bool {
	if !strings.Contains(s, ":") {
		return false
	}
	addr, err := netip.ParseAddr(s)
	return err == nil && !strings.ContainsFunc(addr.Zone(), notInName)
}

func expandNames(pattern string) ([]string, error) {
	if addr := strings.TrimSuffix(strings.TrimPrefix(pattern, "["), "]"); isIPv6(addr) {
		return []string{addr}, nil
	}
	names, err := hostlist.Expand(pattern)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, errors.New("the host name is missing")
	}
	for _, name := range names {
		// A leading dash would make the name an option of ssh.
		if name[0] == '-' || name[0] == '+' || strings.ContainsFunc(name, notInName) {
			return nil, fmt.Errorf("%q is not a host name or an address", name)
		}
	}
	return names, nil
}

func notInName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+", r)
}

func (e *Entry) setUser(user string) error {
	odd := func(r rune) bool { return notInName(r) && !strings.ContainsRune(`\$@`, r) } // as in domain accounts
	switch {
	case user == "" || user[0] == '-' || strings.ContainsFunc(user, odd):
		return fmt.Errorf("%.80q is not a user name", user)
	case e.User != "" && e.User != user:
		return fmt.Errorf("two users are given, %s and %s", e.User, user)
	}
	e.User = user
	return nil
}

// setCount reads a slot count; a plain number is of the given kind.
func (e *Entry) setCount(kind Count, text string) (err error) {
	if e.Count != Unstated {
		return errors.New("the slot count is given twice")
	}
	switch {
	case text == "*" || strings.EqualFold(text, "auto"):
		e.Count = AllCores
	case strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-"):
		e.Count = Adjusted
		e.Slots, err = parseNumber("the change of slots", text, -MaxCount, MaxCount)
	default:
		e.Count = kind
		e.Slots, err = parseNumber("the slot count", text, 0, MaxCount)
	}
	return err
}

func parseNumber(what, text string, lo, hi int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < lo || n > hi {
		return 0, fmt.Errorf("%s must be a whole number from %d to %d, not %.40q", what, lo, hi, text)
	}
	return n, nil
}

// tighten leaves single spaces between words, and none around "=", around a
// colon that stands before a count, or after "^".
func tighten(s string) string {
	var b strings.Builder
	prev := ""
	for word := range strings.FieldsSeq(s) {
		joins := strings.HasSuffix(prev, "=") || word[0] == '=' || prev == "^" ||
			strings.HasSuffix(prev, ":") && !strings.HasSuffix(prev, "::") ||
			word[0] == ':' && !strings.HasPrefix(word, "::")
		if prev != "" && !joins {
			b.WriteByte(' ')
		}
		b.WriteString(word)
		prev = word
	}
	return b.String()
}
