// Package batchsys has helpers for reading a resource manager's variables and files, and for querying it.
//
// The packages under ras and plm use it to count slots, to run commands such as squeue
// within a bound, and to undo things after a crash. It starts no daemon and knows no
// particular manager.
package batchsys

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/textfile"
	"github.com/goprte/goprte/ras"
)

// A Tally adds up slots by node, in the order in which nodes first appear.
type Tally struct {
	Nodes []ras.Grant
	index map[string]int
}

// Add counts a grant. A node that two jobs share stays with the first.
func (t *Tally) Add(g ras.Grant) {
	if i, seen := t.index[g.Name]; seen {
		t.Nodes[i].Slots += g.Slots
		return
	}
	if t.index == nil {
		t.index = map[string]int{}
	}
	t.index[g.Name] = len(t.Nodes)
	t.Nodes = append(t.Nodes, g)
}

// MaxCount is the largest number that Count accepts.
const MaxCount = 1 << 20

// Count reads a number of slots, CPUs or nodes.
func Count(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil || n < 1 || n > MaxCount {
		return 0, fmt.Errorf("%.40q is not a count from 1 to %d", text, MaxCount)
	}
	return int(n), nil
}

// Malformed blames a variable for err.
func Malformed(name, value string, err error) error {
	return fmt.Errorf("the variable %s=%.100q is malformed: %w", name, value, err)
}

// EachLine calls f with the words of each line of the file that a variable
// names, leaving out blank lines and comments. Errors name the variable.
func EachLine(getenv func(string) string, variable string, f func(words []string) error) error {
	path := getenv(variable)
	if path == "" {
		return fmt.Errorf("the variable %s is not set", variable)
	}
	data, err := textfile.Read(path)
	if err != nil {
		return fmt.Errorf("cannot read $%s: %w", variable, err)
	}
	lines, err := textfile.Lines(path, data)
	if err != nil {
		return fmt.Errorf("$%s: %w", variable, err)
	}
	for _, line := range lines {
		text, _, _ := strings.Cut(line.Text, "#")
		if words := strings.Fields(text); len(words) > 0 {
			if err := f(words); err != nil {
				return fmt.Errorf("$%s: %s:%d: %w", variable, path, line.Number, err)
			}
		}
	}
	return nil
}

// SlotPerLine reads a file that names a node once for each of its slots.
func SlotPerLine(getenv func(string) string, variable string) ([]ras.Grant, error) {
	var t Tally
	err := EachLine(getenv, variable, func(words []string) error {
		if len(words) > 1 {
			return fmt.Errorf("expected one host name, found %.40q after it", words[1])
		}
		t.Add(ras.Grant{Name: words[0], Slots: 1})
		return nil
	})
	if err == nil && len(t.Nodes) == 0 {
		err = fmt.Errorf("$%s: %s names no host", variable, getenv(variable))
	}
	return t.Nodes, err
}
