package rankconn

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func pair(t *testing.T, handle Handler) (*Conn, *os.File) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
	require.NoError(t, err)
	c, err := New(os.NewFile(uintptr(fds[0]), "ours"), handle)
	require.NoError(t, err)
	peer := os.NewFile(uintptr(fds[1]), "theirs")
	t.Cleanup(func() { peer.Close() })
	return c, peer
}

func TestDrainHandlesWholeMessagesWithoutServe(t *testing.T) {
	var lines []string
	c, peer := pair(t, func(data []byte) (int, error) {
		n := bytes.IndexByte(data, '\n') + 1
		if n > 0 {
			lines = append(lines, string(data[:n]))
		}
		return n, nil
	})
	for _, piece := range []string{"one\ntw", "o", "\nthree\nfo"} {
		_, err := peer.WriteString(piece)
		require.NoError(t, err)
		c.Drain()
	}
	assert.Equal(t, []string{"one\n", "two\n", "three\n"}, lines)
	peer.Close()
	assert.NoError(t, c.Serve())
}

func TestAHandlersPanicEndsOnlyItsConnection(t *testing.T) {
	c, peer := pair(t, func(data []byte) (int, error) { return int(data[len(data)]), nil })
	_, err := peer.WriteString("short")
	require.NoError(t, err)
	require.ErrorContains(t, c.Serve(), "internal error")
	_, err = peer.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}

func TestAHandlersErrorEndsServe(t *testing.T) {
	bad := errors.New("bad")
	c, peer := pair(t, func([]byte) (int, error) { return 0, bad })
	_, err := peer.WriteString("x")
	require.NoError(t, err)
	go c.Drain()
	assert.ErrorIs(t, c.Serve(), bad)
}

func TestSendDoesNotWaitForThePeer(t *testing.T) {
	c, peer := pair(t, nil)
	served := make(chan error)
	go func() { served <- c.Serve() }()
	var want []byte
	for i := range 8 {
		part := bytes.Repeat([]byte{byte(i)}, 1<<20)
		c.Send(part[:10], part[10:])
		want = append(want, part...)
	}
	go func() {
		c.Flush()
		c.Close()
	}()
	got, err := io.ReadAll(peer)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want, got))
	assert.NoError(t, <-served)
}
