// Package calltree draws a job's stacks as one tree, in which equal paths are merged and
// labelled with their ranks.
package calltree

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goprte/goprte/internal/api"
)

// widestColumn keeps one long name from pushing all the labels off the screen.
const widestColumn = 64

// A call is a node of the tree: a function as it was called from one place, or a note.
type call struct {
	function, from string
	// at is the line within it, for ranks whose stacks end here.
	at      string
	stacks  []*api.Stack
	callees []*call
}

func (c *call) callee(function, from string, s *api.Stack) *call {
	i := slices.IndexFunc(c.callees, func(other *call) bool { return other.function == function && other.from == from })
	if i < 0 {
		i = len(c.callees)
		c.callees = append(c.callees, &call{function: function, from: from})
	}
	c.callees[i].stacks = append(c.callees[i].stacks, s)
	return c.callees[i]
}

func (c *call) add(s *api.Stack) {
	line := ""
	for i, function := range s.Frames {
		c = c.callee(function, line, s)
		if i < len(s.Lines) {
			line = s.Lines[i]
		}
	}
	c.at = line
	if s.Note != "" {
		c.callee("("+s.Note+")", "", s)
	}
}

// A row is a line of the drawing.
type row struct{ function, ranks, place string }

// Draw returns the tree's lines, and then one for each set of ranks that has no frames.
// A function is labelled only if its ranks are not all of its caller's.
func Draw(stacks []api.Stack) (lines []string) {
	var root call
	var frameless []string
	for i := range stacks {
		if s := &stacks[i]; len(s.Frames) > 0 {
			root.add(s)
		} else {
			frameless = append(frameless, printable(fmt.Sprintf("%s on %s: %s", named(s), s.Nodes, s.Note)))
		}
	}
	var rows []row
	for _, c := range root.callees {
		rows = c.appendRows(rows, "", "", true)
	}
	var functions, ranks int
	for _, r := range rows {
		if r.ranks != "" || r.place != "" {
			functions = min(max(functions, utf8.RuneCountInString(r.function)), widestColumn)
			ranks = max(ranks, len(r.ranks))
		}
	}
	for _, r := range rows {
		line := fmt.Sprintf("%-*s  %-*s  %s", functions, r.function, ranks, r.ranks, r.place)
		lines = append(lines, printable(strings.TrimRight(line, " ")))
	}
	return append(lines, frameless...)
}

// appendRows draws a call after branch, and its callees after indent.
func (c *call) appendRows(rows []row, branch, indent string, labelled bool) []row {
	r := row{function: branch + c.function}
	if labelled {
		r.ranks = c.label()
	}
	var places []string
	if c.at != "" {
		places = append(places, "at "+c.at)
	}
	if c.from != "" {
		places = append(places, "called at "+c.from)
	}
	r.place = strings.Join(places, ", ")
	rows = append(rows, r)
	for i, callee := range c.callees {
		branch, under := "├─ ", "│  "
		if i == len(c.callees)-1 {
			branch, under = "└─ ", "   "
		}
		rows = callee.appendRows(rows, indent+branch, indent+under, len(callee.stacks) < len(c.stacks))
	}
	return rows
}

// label lists the call's ranks, and names their node if they have only one.
func (c *call) label() string {
	node := c.stacks[0].Nodes
	elsewhere := func(s *api.Stack) bool { return s.Nodes != node }
	if strings.ContainsAny(node, ",[") || slices.ContainsFunc(c.stacks, elsewhere) {
		return rankList(c.stacks...)
	}
	return rankList(c.stacks...) + " on " + node
}

// printable keeps the names in a program from upsetting a terminal.
func printable(line string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '?'
		}
		return r
	}, line)
}
