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

// The layouts of the kernel's struct inet_diag_req_v2 and struct inet_diag_msg.
const (
	diagReqAddressFamily = 0
	diagReqProtocol      = 1
	diagReqStates        = 4
	diagReqSourcePort    = 8
	diagReqDestPort      = 10
	diagReqSource        = 12
	diagReqDest          = 28
	diagReqCookie        = 48
	diagReqSize          = 56

	diagMsgState = 1
	diagMsgUID   = 64
	diagMsgSize  = 72
)

var errNoOwner = errors.New("the kernel does not say who is at the other end")

// checkOwner fails unless this user owns the far end of a loopback connection.
// TCP has no SO_PEERCRED, and the credential in a hello is only a claim.
func checkOwner(socket *net.TCPConn) error {
	far := socket.RemoteAddr().(*net.TCPAddr)
	near := socket.LocalAddr().(*net.TCPAddr)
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

	var request [unix.SizeofNlMsghdr + diagReqSize]byte
	binary.NativeEndian.PutUint32(request[0:], uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST)
	body := request[unix.SizeofNlMsghdr:] // struct inet_diag_req_v2
	body[diagReqAddressFamily] = unix.AF_INET
	body[diagReqProtocol] = unix.IPPROTO_TCP
	binary.NativeEndian.PutUint32(body[diagReqStates:], 1<<tcpEstablished)
	binary.BigEndian.PutUint16(body[diagReqSourcePort:], uint16(from.Port))
	binary.BigEndian.PutUint16(body[diagReqDestPort:], uint16(to.Port))
	copy(body[diagReqSource:], from.IP.To4())
	copy(body[diagReqDest:], to.IP.To4())
	binary.NativeEndian.PutUint64(body[diagReqCookie:], ^uint64(0)) // any cookie
	if err := unix.Sendto(fd, request[:], 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return 0, err
	}

	// The kernel has answered by the time Sendto returns.
	var reply [512]byte
	n, _, err := unix.Recvfrom(fd, reply[:], unix.MSG_DONTWAIT)
	body = reply[unix.SizeofNlMsghdr:] // struct inet_diag_msg
	if err != nil || n < unix.SizeofNlMsghdr+diagMsgSize ||
		binary.NativeEndian.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY || body[diagMsgState] != tcpEstablished {
		return 0, errNoOwner
	}
	return binary.NativeEndian.Uint32(body[diagMsgUID:]), nil
}

func ownerByProc(from, to *net.TCPAddr) (uint32, error) {
	table, err := os.ReadFile("/proc/net/tcp")
	if err != nil {
		return 0, err
	}
	address := func(a *net.TCPAddr) string {
		return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(a.IP.To4()), a.Port)
	}
	want := fmt.Appendf(nil, ": %s %s %02X ", address(from), address(to), tcpEstablished)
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
