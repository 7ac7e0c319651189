// Package link carries messages over a byte stream: a socket, an ssh channel or
// a pair of pipes.
package link

import (
	"bufio"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goprte/goprte/internal/transport/wire"
)

const (
	// batchSize is how much is gathered for one write, and so about how much
	// bulk an urgent message can find ahead of it.
	batchSize = 64 << 10
	// flushLimit bounds how long Close tries to send what is queued.
	flushLimit = 2 * time.Second
)

// ErrClosed is the cause of a link that this end closed.
var ErrClosed = errors.New("the connection was closed")

// A Link is a wire.Conn over a stream. It owns the stream, and a goroutine that
// writes to it until Close or the first error.
type Link struct {
	stream io.ReadWriteCloser
	reader wire.Reader
	// listening is set while the reader waits for bytes, and heard when some come.
	listening, heard atomic.Bool
	ended            chan struct{}

	mu           sync.Mutex
	work         sync.Cond
	urgent, bulk []wire.Message
	closing      bool
	cause        error
}

// New starts a link on stream, whose Close must unblock its Read and Write.
func New(stream io.ReadWriteCloser) *Link {
	l := &Link{stream: stream, ended: make(chan struct{})}
	l.work.L = &l.mu
	l.reader.From = bufio.NewReaderSize(listener{l}, 16<<10)
	go l.write()
	return l
}

// A listener notes that bytes arrive, even in the middle of a long frame.
type listener struct{ link *Link }

func (r listener) Read(p []byte) (int, error) {
	r.link.listening.Store(true)
	n, err := r.link.stream.Read(p)
	if n > 0 {
		r.link.heard.Store(true)
	}
	r.link.listening.Store(false)
	return n, err
}

// Heard reports whether anything has arrived since it was last called. That is taken to be so while
// the reader is busy with what came before, since it is then this end that does not listen.
func (l *Link) Heard() bool {
	busy := !l.listening.Load()
	return l.heard.Swap(false) || busy
}

// Send queues m ahead of all bulk.
func (l *Link) Send(m wire.Message) { l.queue(&l.urgent, m) }

// SendBulk queues m behind everything else.
func (l *Link) SendBulk(m wire.Message) { l.queue(&l.bulk, m) }

func (l *Link) queue(lane *[]wire.Message, m wire.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closing {
		*lane = append(*lane, m)
		l.work.Signal()
	}
}

// A mark in the queue is closed when all before it has been written.
type mark chan struct{}

// Flush returns a channel that is closed once the urgent messages queued so far
// have been written. If the link ends first, it may never be.
func (l *Link) Flush() <-chan struct{} {
	written := make(mark)
	l.Send(written)
	return written
}

// Backlog is the number of messages that wait to be written.
func (l *Link) Backlog() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.urgent) + len(l.bulk)
}

// Recv waits for the next message. After an error the link is closed.
func (l *Link) Recv() (wire.Message, error) {
	m, err := l.reader.Read()
	if err != nil {
		return nil, l.Abort(err)
	}
	return m, nil
}

// Close sends what is queued, for a bounded time, and then closes the stream.
func (l *Link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closing {
		l.closing = true
		l.work.Signal()
		go func() {
			select {
			case <-l.ended:
			case <-time.After(flushLimit):
				_ = l.Abort(ErrClosed)
			}
		}()
	}
}

// Abort closes the stream now. It returns the link's cause, which is err unless
// the link had already failed.
func (l *Link) Abort(err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cause == nil {
		l.cause = err
		l.closing = true
		l.urgent = nil
		l.bulk = nil
		l.work.Signal()
		go func() { // Closing an ssh channel or a TLS connection can block.
			l.stream.Close()
			close(l.ended)
		}()
	}
	return l.cause
}

// Ended is closed once the stream is.
func (l *Link) Ended() <-chan struct{} { return l.ended }

func (l *Link) write() {
	var batch []byte
	for {
		m, open := l.next(len(batch) == 0)
		written, flush := m.(mark)
		if flush {
			m = nil
		}
		var tail []byte
		if m != nil {
			var err error
			if batch, tail, err = wire.AppendFrameHead(batch, m); err != nil {
				_ = l.Abort(err)
				return
			}
			wire.Recycle(m)
		}
		if len(batch) >= batchSize || tail != nil || m == nil && len(batch) > 0 {
			_, err := l.stream.Write(batch)
			if err == nil && tail != nil {
				_, err = l.stream.Write(tail)
			}
			if err != nil {
				l.mute(err)
				return
			}
			if batch = batch[:0]; cap(batch) > 4<<20 {
				batch = nil
			}
		}
		if flush {
			close(written)
		}
		if !open {
			_ = l.Abort(ErrClosed)
			return
		}
	}
}

// mute stops sending after a failed write. The peer's last words may still be
// unread, so the reader has a moment to come to the end by itself.
func (l *Link) mute(err error) {
	l.Close()
	select {
	case <-l.ended:
	case <-time.After(flushLimit / 2):
		_ = l.Abort(err)
	}
}

// next takes the most urgent message, waiting for one if wait is set. It
// reports false when the link is closing and nothing is left.
func (l *Link) next(wait bool) (m wire.Message, open bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for wait && !l.closing && len(l.urgent)+len(l.bulk) == 0 {
		l.work.Wait()
	}
	lane := &l.urgent
	if len(l.urgent) == 0 {
		lane = &l.bulk
	}
	if len(*lane) == 0 {
		return nil, !l.closing
	}
	m, (*lane)[0], *lane = (*lane)[0], nil, (*lane)[1:]
	return m, true
}
