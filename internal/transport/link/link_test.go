package link

import (
	"bytes"
	"io"
	"net"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/goprte/goprte/internal/transport/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAnUrgentMessageOvertakesBulkAndCloseSendsAll(t *testing.T) {
	near, far := net.Pipe()
	sender, receiver := New(near), New(far)
	const pieces = 100
	for range pieces {
		sender.SendBulk(&wire.Stdin{Data: make([]byte, batchSize)})
	}
	sender.Send(&wire.Heartbeat{})
	sender.Close()

	position := -1
	for i := range pieces + 1 {
		m, err := receiver.Recv()
		require.NoError(t, err)
		if _, urgent := m.(*wire.Heartbeat); urgent {
			position = i
		}
	}
	require.Contains(t, []int{0, 1}, position, "only a write that had begun may come first")
	_, err := receiver.Recv()
	require.ErrorIs(t, err, io.EOF)
}

func TestCloseGivesUpOnAPeerThatDoesNotRead(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	l := New(near)
	l.Send(&wire.Heartbeat{})
	l.Close()
	<-l.Ended()
	_, err := l.Recv()
	require.ErrorIs(t, err, ErrClosed)
}

func TestALongBodyArrivesWholeAmongOtherMessages(t *testing.T) {
	near, far := net.Pipe()
	sender, receiver := New(near), New(far)
	defer receiver.Close()
	long := &wire.Down{To: []wire.Address{{Path: []wire.Vpid{3}}}, Body: bytes.Repeat([]byte("body"), batchSize)}
	sent := []wire.Message{&wire.Heartbeat{}, long, long, &wire.Down{Body: []byte("short")}}
	for _, m := range sent {
		sender.Send(m)
	}
	sender.Close()
	for _, want := range sent {
		m, err := receiver.Recv()
		require.NoError(t, err)
		require.Equal(t, want, m)
	}
}

func TestSilenceCountsOnlyWhileTheReaderListens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		sender, receiver := New(near), New(far)
		sender.Send(&wire.Heartbeat{})
		_, err := receiver.Recv()
		require.NoError(t, err)
		receiver.Heard()
		require.True(t, receiver.Heard(), "it is busy with that message")

		go func() { _, _ = receiver.Recv() }()
		synctest.Wait()
		require.False(t, receiver.Heard())
		sender.Close()
		<-receiver.Ended()
	})
}
