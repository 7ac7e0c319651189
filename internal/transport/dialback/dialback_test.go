package dialback

import (
	"bufio"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/transport/secure"
)

func open(t *testing.T, l *Listener) *Call {
	call, err := l.Open()
	require.NoError(t, err)
	t.Cleanup(call.Close)
	return call
}

func onLoopback() *Listener { return &Listener{Network: Network{Include: []string{"127.0.0.0/8"}}} }

// startDaemon returns the name that it announces, and later its error. Once linked,
// it writes word.
func startDaemon(t *testing.T, args []string, word string) (string, <-chan error) {
	ours, theirs := net.Pipe()
	result := make(chan error, 1)
	go func() {
		link, err := Greet(theirs, args)
		if err == nil {
			_, err = io.WriteString(link, word)
			link.Close()
		}
		result <- err
	}()
	lines := bufio.NewScanner(ours)
	for lines.Scan() {
		if name, ok := strings.CutPrefix(lines.Text(), Announcement); ok {
			go func() { _, _ = io.Copy(io.Discard, ours) }()
			return name, result
		}
	}
	t.Fatal("the daemon announced nothing")
	return "", nil
}

func heard(t *testing.T, call *Call) string {
	conn, err := call.Accept(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	word, err := io.ReadAll(conn)
	require.NoError(t, err)
	return string(word)
}

func TestEachCallGetsTheDaemonThatItExpects(t *testing.T) {
	l := onLoopback()
	first := open(t, l)
	second := open(t, l)
	require.Equal(t, first.Args, second.Args, "one port serves both")
	// Every address answers, and each daemon keeps one connection.
	args := slices.Clone(first.Args)
	args[2] += "," + args[2]
	startDaemon(t, args, "never announced")
	a, _ := startDaemon(t, args, "a")
	b, _ := startDaemon(t, args, "b")
	first.Expect(b)
	second.Expect(a)
	require.Equal(t, "b", heard(t, first))
	require.Equal(t, "a", heard(t, second))
}

func TestArgumentsLetNobodyIn(t *testing.T) {
	t.Parallel()
	call := open(t, onLoopback())
	key, _, err := secure.NewPair(func(name string) bool { return name == call.Args[1] })
	require.NoError(t, err)
	conn, err := key.Dial(t.Context(), strings.Split(call.Args[2], ","))
	require.NoError(t, err, "a client's side of the handshake ends before it is judged")
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	require.ErrorContains(t, err, "bad certificate")
}

func TestDaemonTakesNoOtherParent(t *testing.T) {
	ours := open(t, onLoopback())
	other := open(t, onLoopback())
	_, result := startDaemon(t, []string{flag, ours.Args[1], other.Args[2]}, "")
	require.ErrorContains(t, <-result, "not the one expected")
}

func TestPortClosesWithTheLastCall(t *testing.T) {
	call, err := onLoopback().Open()
	require.NoError(t, err)
	port := call.listener.port
	call.Close()
	_, err = port.Accept()
	require.ErrorIs(t, err, net.ErrClosed)
}
