package sshconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxJumps bounds a route, which a configuration may make circular.
const maxJumps = 8

// Route returns the settings of each host on the way to a destination, which
// comes last. Its arguments are those of Lookup.
func (c *Config) Route(name, user string, port int) ([]*Host, error) {
	host, err := c.Lookup(name, user, port)
	if err != nil {
		return nil, err
	}
	// The command line applies to the destination alone, and of the hosts in a
	// ProxyJump list only the nearest may have a ProxyJump of its own.
	files := &Config{account: c.account, sources: c.sources[1:]}
	route := []*Host{host}
	for len(route[0].Jumps) > 0 {
		for _, jump := range slices.Backward(route[0].Jumps) {
			if len(route) > maxJumps {
				return nil, fmt.Errorf("ProxyJump for %s goes through over %d hosts", name, maxJumps)
			}
			if host, err = files.Lookup(jump.Name, jump.User, jump.Port); err != nil {
				return nil, err
			}
			route = slices.Insert(route, 0, host)
		}
	}
	return route, nil
}

// A lookup walks the configuration for one destination and gathers what applies.
type lookup struct {
	account Account
	// original is the name as given. name is what Host lines are compared with,
	// which in the final pass is the host's real name.
	original, name    string
	final, wantsFinal bool

	first map[string]directive // by keyword
	lists map[string][]string  // for the keywords that accumulate
}

// Lookup returns the settings for the destination name. user and port override
// the configuration unless they are zero.
func (c *Config) Lookup(name, user string, port int) (*Host, error) {
	l := &lookup{
		account: c.account, original: name, name: name,
		first: map[string]directive{}, lists: map[string][]string{},
	}
	if user != "" {
		l.first["user"] = directive{args: []string{user}}
	}
	if port != 0 {
		l.first["port"] = directive{args: []string{strconv.Itoa(port)}}
	}
	for {
		for _, source := range c.sources {
			if err := l.walk(source); err != nil {
				return nil, err
			}
		}
		hostName, err := l.hostName()
		if err != nil {
			return nil, err
		}
		if l.final || !l.wantsFinal {
			return l.host(hostName)
		}
		l.final = true
		l.name = hostName
	}
}

func (l *lookup) walk(file []directive) (err error) {
	active := true
	for _, d := range file {
		switch {
		case d.keyword == "host":
			active = Match(d.args, l.name)
		case d.keyword == "match":
			active, err = l.match(d)
		case !active:
		case d.keyword == "include":
			for _, included := range d.included {
				err = cmp.Or(err, l.walk(included))
			}
		default:
			l.apply(d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *lookup) apply(d directive) {
	keyword := d.keyword
	switch keyword {
	case "identityfile", "certificatefile", "sendenv":
		for _, arg := range d.args {
			if pattern, remove := strings.CutPrefix(arg, "-"); remove && keyword == "sendenv" {
				l.lists[keyword] = slices.DeleteFunc(l.lists[keyword], func(s string) bool { return wildcard(pattern, s) })
			} else if !slices.Contains(l.lists[keyword], arg) {
				l.lists[keyword] = append(l.lists[keyword], arg)
			}
		}
		return
	case "proxyjump", "proxycommand": // whichever comes first excludes the other
		keyword = "proxyjump"
	case "pubkeyacceptedkeytypes":
		keyword = "pubkeyacceptedalgorithms"
	}
	if _, set := l.first[keyword]; !set {
		l.first[keyword] = d
	}
}

// match evaluates a Match line. A criterion that it cannot judge, such as exec,
// is an error unless another rules the block out.
func (l *lookup) match(d directive) (bool, error) {
	var unknown error
	result := true
	for args := d.args; len(args) > 0; args = args[1:] {
		criterion, negated := strings.CutPrefix(strings.ToLower(args[0]), "!")
		var holds bool
		switch criterion {
		case "all":
			holds = true
		case "final", "canonical":
			holds = l.final
			l.wantsFinal = l.wantsFinal || criterion == "final"
		default:
			if args = args[1:]; len(args) == 0 || strings.Contains(criterion, "=") {
				return false, fmt.Errorf("%s: Match %s is left to ssh", d.where, criterion)
			}
			var err error
			if holds, err = l.criterion(criterion, args[0]); err != nil {
				unknown = fmt.Errorf("%s: %w", d.where, err)
				continue
			}
		}
		result = result && holds != negated
	}
	if !result {
		return false, nil
	}
	return true, unknown
}

func (l *lookup) criterion(name, patterns string) (bool, error) {
	switch name {
	case "host":
		hostName, err := l.hostName()
		return matchList(strings.ToLower(patterns), hostName), err
	case "originalhost":
		return matchList(strings.ToLower(patterns), strings.ToLower(l.original)), nil
	case "user":
		return matchList(patterns, l.text("user", l.account.Name)), nil
	case "localuser":
		return matchList(patterns, l.account.Name), nil
	}
	return false, fmt.Errorf("Match %s is left to ssh", name) //nolint:staticcheck // a keyword
}

func (l *lookup) hostName() (string, error) {
	if l.final {
		return l.name, nil
	}
	name, err := expand(l.text("hostname", "%h"), "", tokens{'h': l.original})
	if strings.ContainsAny(name, ":%") {
		return name, err // the zone of an IPv6 address keeps its case
	}
	return strings.ToLower(name), err
}

// text is the value of a keyword that takes one.
func (l *lookup) text(keyword, fallback string) string {
	if d, set := l.first[keyword]; set {
		return d.args[0]
	}
	return fallback
}
