package pmix

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const tcpEstablished = 1

var errNoOwner = errors.New("the kernel does not say who is at the other end")

// checkOwner fails unless this user owns the far end of a loopback connection.
// TCP has no SO_PEERCRED, and the credential in a hello is only a claim.
func checkOwner(socket *net.TCPConn) error {
	far, near := socket.RemoteAddr().(*net.TCPAddr), socket.LocalAddr().(*net.TCPAddr)
	uid, err := ownerByNetlink(far, near)
	if err != nil { // some kernels and containers have no socket diagnostics
		uid, err = ownerByProc(far, near)
	}
	if err == nil && int(uid) != os.Geteuid() {
		return fmt.Errorf("a DVM belongs to one user, and uid %d is not uid %d", uid, os.Geteuid())
	}
	return err
}

// ownerByNetlink asks about one socket, as sock_diag(7) describes.
func ownerByNetlink(from, to *net.TCPAddr) (uint32, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)

	var request [unix.SizeofNlMsghdr + 56]byte
	binary.NativeEndian.PutUint32(request[0:], uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST)
	body := request[unix.SizeofNlMsghdr:] // struct inet_diag_req_v2
	body[0], body[1] = unix.AF_INET, unix.IPPROTO_TCP
	binary.NativeEndian.PutUint32(body[4:], 1<<tcpEstablished)
	binary.BigEndian.PutUint16(body[8:], uint16(from.Port))
	binary.BigEndian.PutUint16(body[10:], uint16(to.Port))
	copy(body[12:], from.IP.To4())
	copy(body[28:], to.IP.To4())
	binary.NativeEndian.PutUint64(body[48:], ^uint64(0)) // any cookie
	if err := unix.Sendto(fd, request[:], 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return 0, err
	}

	// The kernel has answered by the time Sendto returns.
	var reply [512]byte
	n, _, err := unix.Recvfrom(fd, reply[:], unix.MSG_DONTWAIT)
	body = reply[unix.SizeofNlMsghdr:] // struct inet_diag_msg
	if err != nil || n < unix.SizeofNlMsghdr+72 ||
		binary.NativeEndian.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY || body[1] != tcpEstablished {
		return 0, errNoOwner
	}
	return binary.NativeEndian.Uint32(body[64:]), nil
}

func ownerByProc(from, to *net.TCPAddr) (uint32, error) {
	table, err := os.ReadFile("/proc/net/tcp")
	if err != nil {
		return 0, err
	}
	want := fmt.Appendf(nil, ": %08X:%04X %08X:%04X %02X ",
		binary.NativeEndian.Uint32(from.IP.To4()), from.Port, binary.NativeEndian.Uint32(to.IP.To4()), to.Port, tcpEstablished)
	for line := range bytes.Lines(table) {
		// The queues, the timer and the retransmissions come before the uid.
		if _, rest, ok := bytes.Cut(line, want); ok {
			if fields := bytes.Fields(rest); len(fields) > 3 {
				uid, err := strconv.ParseUint(string(fields[3]), 10, 32)
				return uint32(uid), err
			}
		}
	}
	return 0, errNoOwner
}
