package pmix

import (
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
)

// hereKeys is what only this node knows of itself, for the description of one of its jobs.
func (s *Server) hereKeys(j *store.Job) pack.Infos {
	keys := pack.Infos{pack.KV("pmix.lprocs", procArray(s.node.Ranks()))}
	var system unix.Sysinfo_t
	if unix.Sysinfo(&system) == nil {
		keys = append(keys, pack.KV("pmix.pmem", pack.Uint(pack.TypeUint64, system.Totalram*uint64(system.Unit))))
	}
	// The library would take two nodes that share a name for one, as pretended ones could.
	aliases := slices.DeleteFunc(slices.Clone(s.hostNames()), func(name string) bool { return shareOn(j, name) >= 0 })
	if len(aliases) > 0 {
		keys = append(keys, pack.KV("pmix.alias", pack.Text(strings.Join(aliases, ","))))
	}
	return keys
}

// hostNames returns the host's name, in full and in short, and its addresses.
func hostNames() (names []string) {
	if host, err := os.Hostname(); err == nil {
		short, _, _ := strings.Cut(host, ".")
		names = slices.Compact([]string{host, short})
	}
	addresses, _ := net.InterfaceAddrs() // with none, the names will do
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			names = append(names, network.IP.String())
		}
	}
	return names
}

// keepsDomain reports whether a node's name has its domain.
func keepsDomain(node string) bool { return strings.Contains(node, ".") && net.ParseIP(node) == nil }
