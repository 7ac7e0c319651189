package proc

import (
	"os"
	"strconv"
	"strings"
)

// Counters are what the kernel has counted of a disk or an interface, in its own order.
type Counters struct {
	Name   string
	Values []uint64
}

// DiskCounters returns the rows of /proc/diskstats.
func DiskCounters() ([]Counters, error) {
	const majorAndMinor = 2
	text, err := os.ReadFile("/proc/diskstats")
	return parseCounters(string(text), majorAndMinor), err
}

// NetworkCounters returns the rows of /proc/net/dev.
func NetworkCounters() ([]Counters, error) {
	text, err := os.ReadFile("/proc/net/dev")
	return parseCounters(strings.ReplaceAll(string(text), ":", " "), 0), err
}

// parseCounters takes each line that has a name in a column, and only numbers after it.
func parseCounters(text string, nameColumn int) (rows []Counters) {
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) <= nameColumn {
			continue
		}
		row := Counters{Name: words[nameColumn]}
		for _, word := range words[nameColumn+1:] {
			if n, err := strconv.ParseUint(word, 10, 64); err == nil {
				row.Values = append(row.Values, n)
			}
		}
		if len(row.Values) == len(words)-nameColumn-1 {
			rows = append(rows, row)
		}
	}
	return rows
}
