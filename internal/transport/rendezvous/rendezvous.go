// Package rendezvous is how tools find the daemons on their host.
//
// Each daemon listens on an abstract Unix socket named for its user, its DVM
// and its vpid. Such a socket is no file: it does not depend on TMPDIR, is not
// seen from a host that shares our folders, and vanishes with its daemon, so
// none is ever stale. It has no permissions either, so both ends ask the
// kernel who the other is.
package rendezvous

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// An Address is where one of this user's daemons listens.
type Address struct {
	DVM  string
	Vpid uint32
}

func prefix(uid int) string { return "@goprte/" + strconv.Itoa(uid) + "/" }

func (a Address) socket() *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: prefix(os.Geteuid()) + a.DVM + "/" + strconv.Itoa(int(a.Vpid))}
}

// Listen opens a daemon's socket.
func Listen(a Address) (*net.UnixListener, error) { return net.ListenUnix("unix", a.socket()) }

// Dial connects to a daemon, and checks that it is this user's.
func Dial(a Address) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, a.socket())
	if err != nil {
		return nil, err
	}
	if err := CheckPeer(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// CheckPeer fails, wrapping os.ErrPermission, unless the other end of conn is a
// process of this user's.
func CheckPeer(conn *net.UnixConn) error {
	peer, err := Peer(conn)
	if err == nil && int(peer.Uid) != os.Geteuid() {
		return fmt.Errorf("%w: a DVM belongs to one user, and uid %d is not uid %d", os.ErrPermission, peer.Uid, os.Geteuid())
	}
	return err
}

// Peer says who is at the other end of conn.
func Peer(conn *net.UnixConn) (*syscall.Ucred, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var peer *syscall.Ucred
	var failure error
	err = raw.Control(func(fd uintptr) {
		peer, failure = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	})
	return peer, errors.Join(err, failure)
}

// List returns an address for each DVM of this user that has a daemon on this
// host: that of its lowest vpid. Others maps the DVMs of other users to their
// uids, so that an error can say why one cannot be had.
func List() (ours []Address, others map[string]int, err error) {
	ours, others, err = All()
	return slices.CompactFunc(ours, func(a, b Address) bool { return a.DVM == b.DVM }), others, err
}

// All is List with every daemon of each DVM.
func All() (ours []Address, others map[string]int, err error) {
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, nil, fmt.Errorf("cannot list this host's sockets: %w", err)
	}
	others = map[string]int{}
	for line := range bytes.Lines(table) {
		_, name, found := bytes.Cut(line, []byte(" @goprte/"))
		if !found {
			continue
		}
		parts := strings.Split(strings.TrimSpace(string(name)), "/")
		if len(parts) != 3 {
			continue
		}
		uid, badUID := strconv.Atoi(parts[0])
		vpid, badVpid := strconv.ParseUint(parts[2], 10, 32)
		switch {
		case badUID != nil || badVpid != nil:
		case uid == os.Geteuid():
			ours = append(ours, Address{DVM: parts[1], Vpid: uint32(vpid)})
		default:
			others[parts[1]] = uid
		}
	}
	slices.SortFunc(ours, func(a, b Address) int { return cmp.Or(cmp.Compare(a.DVM, b.DVM), cmp.Compare(a.Vpid, b.Vpid)) })
	return slices.Compact(ours), others, nil
}
