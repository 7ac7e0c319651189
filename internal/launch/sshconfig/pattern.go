package sshconfig

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// Match reports whether text matches one of the patterns and none of those that
// begin with "!". In a pattern, "*" is any text and "?" any byte.
func Match(patterns []string, text string) bool {
	return matchAny(slices.Values(patterns), text)
}

// matchList is Match for patterns separated by commas.
func matchList(list, text string) bool { return matchAny(strings.SplitSeq(list, ","), text) }

func matchAny(patterns func(func(string) bool), text string) (matched bool) {
	for pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if wildcard(pattern, text) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// wildcard returns only to the latest star, so it never takes exponential time.
func wildcard(pattern, text string) bool {
	p := 0
	t := 0
	star := -1
	resume := 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, t
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == text[t]):
			p, t = p+1, t+1
		case star >= 0:
			resume++
			p, t = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// Algorithms is the value of a keyword such as Ciphers: a list that replaces the
// default, or with a leading "+", "^" or "-", one that changes it.
type Algorithms string

// Filter returns those of names that a allows, in the order of names. All of
// names must be in ssh's default set.
func (a Algorithms) Filter(names ...string) []string {
	if a == "" || a[0] == '+' || a[0] == '^' {
		return names
	}
	list, excluded := strings.CutPrefix(string(a), "-")
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return matchList(list, name) == excluded
	})
}

// tokens gives the text of each %-token.
type tokens map[byte]string

// expand replaces a leading "~", ${VARIABLES} and %-tokens.
func expand(text, home string, known tokens) (string, error) {
	var out strings.Builder
	rest := text
	if rest == "~" || strings.HasPrefix(rest, "~/") {
		out.WriteString(home)
		rest = rest[1:]
	} else if strings.HasPrefix(rest, "~") {
		return "", fmt.Errorf("cannot expand %q", text)
	}
	for rest != "" {
		value := rest[:1]
		ok := true
		switch {
		case strings.HasPrefix(rest, "%%"):
			rest = rest[2:]
		case rest[0] == '%' && len(rest) > 1:
			value, ok = known[rest[1]]
			rest = rest[2:]
		case strings.HasPrefix(rest, "${"):
			var name string
			if name, rest, ok = strings.Cut(rest[2:], "}"); ok {
				value, ok = os.LookupEnv(name)
			}
		default:
			rest = rest[1:]
		}
		if !ok {
			return "", fmt.Errorf("cannot expand %q", text)
		}
		out.WriteString(value)
	}
	return out.String(), nil
}
