// Package localhost knows the names of this machine. None is looked up in the DNS,
// which can be slow, and wrong for a name that only ssh's configuration knows.
package localhost

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/resource/hostlist"
)

// Names are those that are known so far. They are not safe for concurrent use.
type Names struct {
	List []string
	// Whole is set once the addresses and /etc/hosts have been read, or to keep them
	// from being.
	Whole bool
}

// New returns the names that follow from the host name alone.
func New(host string) *Names {
	return &Names{List: slices.Compact([]string{host, hostlist.WithoutDomain(host), "localhost", "127.0.0.1", "::1"})}
}

// Adopt takes as this machine's the one name of a batch job's nodes that is its own but for
// the domain. Outside a job, such a name may well be another site's machine.
func (l *Names) Adopt(nodes []string) {
	short := hostlist.WithoutDomain(l.List[0])
	alike := slices.DeleteFunc(slices.Clone(nodes), func(name string) bool {
		return !strings.EqualFold(hostlist.WithoutDomain(name), short)
	})
	if len(alike) == 1 && !slices.Contains(l.List, alike[0]) {
		l.List = append(l.List, alike[0])
	}
}

// Has reports whether name is this machine's. It reads no more than it must.
func (l *Names) Has(name string) bool {
	known := func() bool {
		return slices.ContainsFunc(l.List, func(own string) bool { return strings.EqualFold(own, name) })
	}
	if known() {
		return true
	}
	l.Complete()
	return known()
}

// Complete adds the interfaces' addresses, and what /etc/hosts calls them.
func (l *Names) Complete() {
	if l.Whole {
		return
	}
	l.Whole = true
	add := func(names ...string) {
		for _, name := range names {
			if !slices.Contains(l.List, name) {
				l.List = append(l.List, name)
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
		if len(words) < 2 {
			continue
		}
		// Debian gives the host's own names a loopback address of their own.
		ownLoopback := strings.HasPrefix(words[0], "127.") && slices.Contains(words, l.List[0])
		if ownLoopback || slices.Contains(l.List, words[0]) {
			add(words...)
		}
	}
}

// IsLoopback reports whether a name means another machine on every host.
func IsLoopback(name string) bool {
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback() || strings.EqualFold(name, "localhost")
}
