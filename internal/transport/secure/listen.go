package secure

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Listen listens on all addresses, at the first free port of a list such as
// "7000-7010,7100", or at any port if the list is empty.
func Listen(ports string) (net.Listener, error) {
	if ports == "" {
		return net.Listen("tcp", ":0")
	}
	var last error
	for item := range strings.SplitSeq(ports, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		low, badLow := strconv.ParseUint(from, 10, 16)
		high, badHigh := strconv.ParseUint(to, 10, 16)
		if badLow != nil || badHigh != nil || low > high {
			return nil, fmt.Errorf("%q is not a port or a range of ports", item)
		}
		for port := low; port <= high; port++ {
			var l net.Listener
			if l, last = net.Listen("tcp", ":"+strconv.FormatUint(port, 10)); last == nil {
				return l, nil
			}
		}
	}
	return nil, fmt.Errorf("none of the ports %s is free: %w", ports, last)
}

// Addresses lists where other hosts may reach a listener, on the Networks that the lists leave.
func Addresses(l net.Listener, include, exclude []string) (addresses []string, err error) {
	networks, err := Networks(include, exclude)
	port := l.Addr().(*net.TCPAddr).AddrPort().Port()
	for _, network := range networks {
		addresses = append(addresses, netip.AddrPortFrom(network.Addr(), port).String())
	}
	return addresses, err
}

// Networks lists this host's addresses with their prefixes. include and exclude
// hold interface names, patterns of them, and CIDR blocks. Loopback is listed
// only if it is included, or if there is nothing else.
func Networks(include, exclude []string) ([]netip.Prefix, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var outer, loopback []netip.Prefix
	for _, i := range interfaces {
		addresses, _ := i.Addrs() // An interface may vanish while it is listed.
		for _, a := range addresses {
			prefix, err := netip.ParsePrefix(a.String())
			ip := prefix.Addr()
			if err != nil || i.Flags&net.FlagUp == 0 || ip.Is6() && ip.IsLinkLocalUnicast() ||
				matches(exclude, i.Name, ip) || len(include) > 0 && !matches(include, i.Name, ip) {
				continue
			}
			if ip.IsLoopback() && len(include) == 0 {
				loopback = append(loopback, prefix)
			} else {
				outer = append(outer, prefix)
			}
		}
	}
	switch {
	case len(outer) > 0:
		return outer, nil
	case len(loopback) > 0:
		return loopback, nil
	}
	return nil, errors.New("no network interface is left by prte_if_include and prte_if_exclude")
}

func matches(list []string, name string, ip netip.Addr) bool {
	return slices.ContainsFunc(list, func(item string) bool {
		if block, err := netip.ParsePrefix(item); err == nil {
			return block.Contains(ip)
		}
		matched, _ := path.Match(item, name) // A malformed pattern matches nothing.
		return matched
	})
}

// ReadSecret reads a secret from a file that only its owner can read.
func ReadSecret(name string) (string, error) {
	info, err := os.Stat(name)
	if err != nil {
		return "", fmt.Errorf("cannot read the key: %w", err)
	}
	if info.Mode().Perm()&0o077 != 0 {
		return "", fmt.Errorf("others may read or change the key file %s; run chmod 600 on it", name)
	}
	if !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return "", fmt.Errorf("%s is not a key file: that is a plain file of at most 1 MiB", name)
	}
	data, err := os.ReadFile(name)
	if data = bytes.TrimSpace(data); err == nil && len(data) < 16 {
		err = fmt.Errorf("the key in %s is shorter than 16 bytes; make one with: head -c 32 /dev/urandom | base64", name)
	}
	return string(data), err
}
