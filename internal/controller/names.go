package controller

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// localNames are the names of this machine. None is looked up in the DNS, which
// can be slow, and wrong for a name that only ssh's configuration knows.
type localNames struct {
	names []string
	// whole is set once the addresses and /etc/hosts have been read.
	whole bool
}

func newLocalNames(host string) *localNames {
	short, _, _ := strings.Cut(host, ".")
	return &localNames{names: slices.Compact([]string{host, short, "localhost", "127.0.0.1", "::1"})}
}

// has reports whether name is this machine's. It reads no more than it must.
func (l *localNames) has(name string) bool {
	known := func() bool {
		return slices.ContainsFunc(l.names, func(own string) bool { return strings.EqualFold(own, name) })
	}
	if known() {
		return true
	}
	l.complete()
	return known()
}

// complete adds the interfaces' addresses, and what /etc/hosts calls them.
func (l *localNames) complete() {
	if l.whole {
		return
	}
	l.whole = true
	add := func(names ...string) {
		for _, name := range names {
			if !slices.Contains(l.names, name) {
				l.names = append(l.names, name)
			}
		}
	}
	addresses, _ := net.InterfaceAddrs() // Without them a name is only reached by ssh.
	for _, a := range addresses {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			add(prefix.Addr().String())
		}
	}
	table, _ := os.ReadFile("/etc/hosts") // Likewise.
	for line := range strings.Lines(string(table)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		// Debian gives the host's own names a loopback address of their own.
		if len(words) > 1 && (slices.Contains(l.names, words[0]) || strings.HasPrefix(words[0], "127.") && slices.Contains(words, l.names[0])) {
			add(words...)
		}
	}
}

// isLoopback reports whether a name means another machine on every host.
func isLoopback(name string) bool {
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback() || strings.EqualFold(name, "localhost")
}

// userName returns the user's login name, or nothing.
func userName() string {
	table, _ := os.ReadFile("/etc/passwd") // The user may be in a directory service instead.
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[2] == strconv.Itoa(os.Geteuid()) {
			return fields[0]
		}
	}
	return os.Getenv("USER")
}
