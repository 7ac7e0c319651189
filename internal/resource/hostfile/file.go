package hostfile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/textfile"
)

// Parse reads a hostfile. The name is for errors and for Entry.File. A file
// that names no host is an error, since running locally instead would surprise.
func Parse(name string, data []byte) ([]Entry, error) {
	lines, err := Lines(name, data)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, line := range lines {
		if entries, err = appendLine(entries, line.Text, Entry{File: name, Line: line.Number}); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, line.Number, err)
		}
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("%s: the file names no host", name)
	}
	return entries, nil
}

// Lines returns the lines of a hostfile or rankfile that say something, with
// comments removed, single spaces between words and none around "=".
func Lines(name string, data []byte) ([]textfile.Line, error) {
	lines, err := textfile.Lines(name, data)
	if err != nil {
		return nil, err
	}
	kept := lines[:0]
	opened := 0 // the line on which the current /* comment began
	for _, line := range lines {
		var b strings.Builder
		for rest := line.Text; rest != ""; {
			switch {
			case opened > 0:
				var closed bool
				if _, rest, closed = strings.Cut(rest, "*/"); closed {
					opened = 0
				}
			case rest[0] == '#' || strings.HasPrefix(rest, "//"):
				rest = ""
			case strings.HasPrefix(rest, "/*"):
				opened = line.Number
				rest = rest[2:]
				b.WriteByte(' ')
			default:
				b.WriteByte(rest[0])
				rest = rest[1:]
			}
		}
		if line.Text = tighten(b.String()); line.Text != "" {
			kept = append(kept, line)
		}
	}
	if opened > 0 {
		return nil, fmt.Errorf("%s:%d: this /* comment is never closed", name, opened)
	}
	return kept, nil
}

// appendLine reads "HOSTS [keyword=value]...", where commas join the items of HOSTS.
func appendLine(entries []Entry, text string, e Entry) ([]Entry, error) {
	// This is the one value that a comma does not end.
	if before, after, found := strings.Cut(text, " binding=user:"); found {
		list, rest, _ := strings.Cut(after, " ")
		e.Binding = "user:" + list
		text = strings.TrimSpace(before + " " + rest)
	}
	words := hostlist.Split(text)
	hosts := 0
	for rest := text; hosts < len(words) && !strings.Contains(words[hosts], "="); {
		_, rest, _ = strings.Cut(rest, words[hosts])
		hosts++
		if !strings.HasPrefix(strings.TrimLeft(rest, " "), ",") || hosts < len(words) && isNumber(words[hosts]) {
			break
		}
	}
	if hosts == 0 && len(words) > 0 {
		return nil, fmt.Errorf("the line must start with a host name, not %.40q", words[0])
	}
	seen := make([]keyword, 0, 8)
	for _, word := range words[hosts:] {
		key, err := e.setOption(word)
		if err != nil {
			return nil, err
		}
		for _, k := range seen {
			if k == key {
				return nil, fmt.Errorf("%s is given twice", key)
			}
		}
		seen = append(seen, key)
	}
	first := len(entries)
	for _, item := range words[:hosts] {
		var err error
		if entries, err = appendItem(entries, item, e); err != nil {
			return nil, err
		}
	}
	for _, e := range entries[first:] {
		if e.MaxSlots > 0 && e.Count != Adjusted && e.Slots > e.MaxSlots {
			return nil, fmt.Errorf("max_slots=%d is below the %d slots of %s", e.MaxSlots, e.Slots, e)
		}
	}
	return entries, nil
}

func isNumber(word string) bool { return strings.Trim(word, "0123456789") == "" }

type keyword string

const (
	keySlots    keyword = "slots"
	keyMaxSlots keyword = "max_slots"
	keyPort     keyword = "port"
	keyUser     keyword = "username"
	keyWeight   keyword = "weight"
	keyBinding  keyword = "binding"
)

func (e *Entry) setOption(word string) (key keyword, err error) {
	name, value, ok := strings.Cut(word, "=")
	switch {
	case !ok && isNumber(word):
		return "", fmt.Errorf("%.40q has no keyword; for a slot count write slots=%.40s", word, word)
	case !ok:
		return "", fmt.Errorf("%.40q is not keyword=value; put each host on its own line", word)
	}
	if n := len(value); n >= 2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
		value = value[1 : n-1]
	}
	switch strings.ReplaceAll(strings.ToLower(name), "-", "_") {
	case "slots", "cpu", "count":
		return keySlots, e.setCount(Stated, value)
	case "max_slots", "slots_max", "max_cpu", "cpu_max", "max_count", "count_max":
		e.MaxSlots, err = parseNumber("max_slots", value, 1, MaxCount)
		return keyMaxSlots, err
	case "port":
		e.Port, err = parseNumber("the port", value, 1, 65535)
		return keyPort, err
	case "username", "user_name", "user":
		return keyUser, e.setUser(value)
	case "binding":
		e.Binding = value
		return keyBinding, nil
	case "weight":
		e.Weight, err = parseNumber("the weight", value, 0, MaxCount)
		return keyWeight, err
	case "":
		return "", errors.New("a keyword is missing before =")
	}
	const keywords = "slots, max_slots, port, username, weight and binding"
	return "", fmt.Errorf("unknown keyword %.40q; the keywords are %s", name, keywords)
}
