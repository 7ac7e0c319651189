package link

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// A Carrier is the TCP connection, by its ports, in which a link leaves this host.
// The zero Carrier is none that is known.
type Carrier struct{ near, far int }

// LoginCarrier returns the connection of the sshd that started this process.
func LoginCarrier() (c Carrier) {
	var client, server string
	if _, err := fmt.Sscan(os.Getenv("SSH_CONNECTION"), &client, &c.far, &server, &c.near); err != nil {
		return Carrier{}
	}
	return c
}

// Carrier returns the link's own connection, if that is TCP.
func (l *Link) Carrier() Carrier {
	conn, isConn := l.stream.(net.Conn)
	if !isConn {
		return Carrier{}
	}
	near, isTCP := conn.LocalAddr().(*net.TCPAddr)
	if !isTCP {
		return Carrier{}
	}
	return Carrier{near.Port, conn.RemoteAddr().(*net.TCPAddr).Port}
}

// Unanswered reports whether the other host has left what was sent unacknowledged.
// Its kernel answers for a process that is suspended, so this tells that from a cut.
func (c Carrier) Unanswered() bool {
	if c == (Carrier{}) {
		return false
	}
	const nearField, farField, retransmitsField, probesField = 1, 2, 6, 8
	near := fmt.Sprintf(":%04X", c.near)
	far := fmt.Sprintf(":%04X", c.far)
	for _, name := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(name) // Without it, nothing speaks against the peer.
		for line := range strings.Lines(string(table)) {
			f := strings.Fields(line)
			if len(f) > probesField && strings.HasSuffix(f[nearField], near) && strings.HasSuffix(f[farField], far) {
				retransmits, _ := strconv.ParseUint(f[retransmitsField], 16, 32)
				return retransmits > 0 || f[probesField] != "0"
			}
		}
	}
	return false
}
