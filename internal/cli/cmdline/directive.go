package cmdline

import (
	"strings"
)

// directive reads "NAME[=VALUE]", where NAME is one of the names, which spaces
// separate, or the beginning of only one, in any case. The name that it
// returns is empty after a fault.
func (p *parser) directive(item, names string) (name, value string) {
	typed, value, _ := strings.Cut(strings.TrimSpace(item), "=")
	typed = strings.ToLower(typed)
	var matches []string
	for name := range strings.SplitSeq(names, " ") {
		if name == typed {
			return name, value
		}
		if typed != "" && strings.HasPrefix(name, typed) {
			matches = append(matches, name)
		}
	}
	switch {
	case len(matches) == 0:
		p.failf("%q is not one of %s", typed, strings.ReplaceAll(names, " ", ", "))
	case !allBeginWith(matches, matches[0]):
		p.failf("%q is short for several directives: %s", typed, strings.Join(matches, ", "))
	default:
		name = matches[0]
	}
	return name, value
}

func allBeginWith(names []string, prefix string) bool {
	for _, name := range names {
		if !strings.HasPrefix(name, prefix) {
			return false
		}
	}
	return true
}

// qualified cuts the qualifiers, which must be among the names, off the end of
// an item. A colon that anything else follows is part of a value.
func (p *parser) qualified(item, names string, apply func(name string, on bool)) string {
	for {
		i := strings.LastIndexByte(item, ':')
		if i < 0 {
			return item
		}
		var trial parser
		trial.directive(item[i+1:], names)
		if trial.err != nil && strings.Contains(item[:i], "=") {
			return item
		}
		name, value := p.directive(item[i+1:], names)
		apply(name, p.boolean(value))
		item = item[:i]
	}
}
