package params

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An export is a "-x" of a file.
type export struct {
	source Source
	text   string
}

// Exports returns what the -x of files pass to the ranks, the weakest first.
// Each is NAME=VALUE, or the NAME of one of our own variables.
func (s *Set) Exports() (list []string) {
	bySource := func(a, b export) int { return cmp.Compare(a.source, b.source) }
	for _, e := range slices.SortedStableFunc(slices.Values(s.exports), bySource) {
		list = append(list, e.text)
	}
	return list
}

// fileFlags are the options that a file of parameters may hold.
const fileFlags = "x mca gmca"

// cutWord returns the first word of a line, in which quotes keep spaces, and what follows it.
func cutWord(line string) (word, rest string) {
	line = strings.TrimLeft(line, " \t")
	var quote byte
	for i := range len(line) {
		switch c := line[i]; {
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == ' ' || c == '\t':
			return line[:i], line[i:]
		}
	}
	return line, ""
}

// beginsWithFlag reports whether text begins with one of fileFlags and then a name.
func beginsWithFlag(text string) bool {
	flag, rest := cutWord(text)
	name, _ := cutWord(rest)
	return strings.HasPrefix(flag, "-") && hasWord(fileFlags, strings.TrimLeft(flag, "-")) && name != "" && name[0] != '-'
}

// cutValue returns what precedes the next flag or a comment, and the line from that flag on.
// A value of several words thus needs no quotes.
func cutValue(line string) (value, rest string) {
	word, rest := cutWord(line)
	for word != "" && !beginsWithFlag(rest) {
		before := rest
		if word, rest = cutWord(rest); strings.HasPrefix(word, "#") {
			return line[:len(line)-len(before)], ""
		}
	}
	return line[:len(line)-len(rest)], rest
}

// parseFlags reads a line of "--mca NAME VALUE" and "-x NAME[=VALUE]", any number of each.
func (s *Set) parseFlags(line string, source Source) (err error) {
	for line != "" && err == nil {
		flag, rest := cutWord(line)
		var name, text string
		if strings.TrimLeft(flag, "-") == "x" {
			text, line = cutValue(rest)
			err = s.export(fileValue(text), source)
			continue
		}
		name, rest = cutWord(rest)
		text, line = cutValue(rest)
		if text = strings.TrimSpace(text); text == "" || CheckName(name) != nil || beginsWithFlag(rest) {
			return fmt.Errorf("expected %s NAME VALUE, found %.60q", flag, strings.TrimSpace(name+rest))
		}
		err = s.putFromFile(name, fileValue(text), source)
	}
	return err
}

func (s *Set) export(text string, source Source) error {
	name, value, valued := strings.Cut(text, "=")
	if name = strings.TrimSpace(name); CheckName(name) != nil {
		return fmt.Errorf("expected -x NAME or -x NAME=VALUE, found %.60q", text)
	}
	if valued {
		name += "=" + fileValue(value)
	}
	s.exports = append(slices.Clip(s.exports), export{source, name})
	return nil
}
