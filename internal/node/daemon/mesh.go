package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/tree"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A link's timeout is counted in beats. Counting beats that this process has
// seen, and not time, means that being suspended or starved of CPU never makes
// it blame a peer.
const (
	beatsPerTimeout = 10
	// silentBeats leaves one for the beat in which the link was last heard, and one
	// spare, so that a cut is noticed within the timeout.
	silentBeats = beatsPerTimeout - 2
)

// A peer is a link to the parent or to a child. Each has a goroutine that reads
// it until it ends.
type peer struct {
	*link.Link
	id wire.Identity
	// silence counts the beats since it was heard. While paused it grows only if the
	// peer's host does not answer either.
	silence int
	paused  bool
	packer  tree.Packer
}

// A mesh is a daemon's place in the tree. It forwards what is for others.
type mesh struct {
	timeout time.Duration
	// login carries the link to the parent, if sshd started this daemon.
	login link.Carrier
	// toController is set only on the controller's own daemon, which has no parent.
	toController func(wire.Message)
	// deliver takes a message for this daemon, and parentLost hears that the link
	// to the parent has ended. They are called one at a time.
	deliver    func(wire.Message)
	parentLost func(parent wire.Vpid, cause error)
	delivering sync.Mutex

	mu       sync.Mutex
	branch   tree.Branch
	parent   *peer
	children map[wire.Vpid]*peer
	// stop ends the goroutine that beats, which runs from the first link on.
	stop   chan struct{}
	closed bool
	// hushed counts the beats to skip, so that none ends a pause before it began.
	hushed int
}

// send sends a message to the controller. It never blocks. While the daemon is an
// orphan the message is only kept.
func (m *mesh) send(message wire.Message) {
	if m.toController != nil {
		m.toController(message)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if up, err := m.branch.Send(message); err == nil {
		m.sendUp(up)
		wire.Recycle(message)
	} else if m.parent != nil {
		_ = m.parent.Abort(err)
	}
}

// sendUp needs the lock, which keeps the numbers on the link in order.
func (m *mesh) sendUp(up *wire.Up) {
	if m.parent != nil {
		m.parent.send(up.Lane, m.parent.packer.Pack(up))
	}
}

func (p *peer) send(lane wire.Lane, message wire.Message) {
	if lane == wire.Bulk {
		p.SendBulk(message)
	} else {
		p.Send(message)
	}
}

// forward passes a Down on to the children that it is for.
func (m *mesh) forward(down *wire.Down) {
	hops := tree.Split(down)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, hop := range hops {
		if child := m.children[hop.Child]; child != nil {
			child.send(down.Lane, hop.Down)
		}
	}
}

// attach makes l the link to the parent, in place of any other, and makes good
// what the old one may have lost.
func (m *mesh) attach(l *link.Link, parent wire.Vpid, again bool) {
	p := &peer{Link: l, id: wire.Identity{Vpid: parent}}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		l.Close()
		return
	}
	if m.parent != nil {
		_ = m.parent.Abort(link.ErrClosed)
	}
	if m.parent = p; again {
		m.replay()
	}
	m.startBeating()
	go m.readParent(p)
}

func (m *mesh) replay() {
	for _, up := range m.branch.Resume() {
		m.sendUp(up)
	}
	for _, child := range m.children {
		child.Send(&wire.Replay{})
	}
}

func (m *mesh) readParent(p *peer) {
	for more := true; more; {
		message, err := p.Recv()
		m.delivering.Lock()
		if err == nil {
			err = m.fromParent(p, message)
		}
		if more = err == nil; !more && m.detach(p) {
			m.parentLost(p.id.Vpid, p.Abort(err))
		}
		m.delivering.Unlock()
	}
}

// detach reports whether p was still the parent.
func (m *mesh) detach(p *peer) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.parent != p || m.closed {
		return false
	}
	m.parent = nil
	return true
}

func (m *mesh) fromParent(p *peer, message wire.Message) (err error) {
	var own wire.Message
	isOurs := false
	m.mu.Lock()
	if m.parent != p {
		m.mu.Unlock()
		return link.ErrClosed
	}
	down, isDown := message.(*wire.Down)
	switch message.(type) {
	case *wire.Down:
		var ack *wire.Up
		if isOurs, ack = m.branch.Receive(down); ack != nil {
			m.sendUp(ack)
		}
	case *wire.Replay:
		m.replay()
	case *wire.Pause:
		p.paused = true
	case *wire.Heartbeat:
		p.paused = false
	default:
		own = message
	}
	m.mu.Unlock()
	if isDown {
		m.forward(down)
	}
	if isOurs {
		own, err = wire.Decode(down.Body)
	}
	if own != nil {
		m.deliver(own)
	}
	return err
}

// adopt makes l the link to a child, and welcomes it.
func (m *mesh) adopt(l *link.Link, welcome *wire.Welcome) {
	p := &peer{Link: l, id: welcome.Identity}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		l.Close()
		return
	}
	if old := m.children[p.id.Vpid]; old != nil {
		_ = old.Abort(link.ErrClosed)
	}
	m.children[p.id.Vpid] = p
	p.Send(welcome)
	m.startBeating()
	go m.readChild(p)
}

func (m *mesh) readChild(p *peer) {
	var unpacker tree.Unpacker
	var err error
	for err == nil {
		var message wire.Message
		message, err = p.Recv()
		up, isUp := message.(*wire.Up)
		if !isUp {
			continue
		}
		switch err = unpacker.Unpack(up); {
		case err != nil:
		case m.toController != nil:
			m.toController(up)
		default:
			m.mu.Lock()
			m.sendUp(up)
			m.mu.Unlock()
		}
	}
	if err = p.Abort(err); m.disown(p.id, p) != nil {
		m.send(&wire.ChildLost{Child: p.id, Reason: describe(err)})
	}
}

func describe(cause error) string {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return "its daemon has died, or the connection to it was closed"
	}
	return "the connection to its daemon failed: " + cause.Error()
}

// disown forgets the child of that identity, if its link is only or only is nil,
// and returns it.
func (m *mesh) disown(id wire.Identity, only *peer) *peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.children[id.Vpid]
	if p == nil || p.id != id || only != nil && p != only || m.closed {
		return nil
	}
	delete(m.children, id.Vpid)
	return p
}

func (m *mesh) startBeating() {
	if m.stop != nil {
		return
	}
	m.stop = make(chan struct{})
	go func() {
		ticker := time.NewTicker(m.timeout / beatsPerTimeout)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				m.beat()
			case <-m.stop:
				return
			}
		}
	}()
}

// errSilent is the cause of a link that timed out.
var errSilent = errors.New("nothing was heard")

func (m *mesh) beat() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hushed > 0 {
		m.hushed--
		return
	}
	for _, p := range m.peers() {
		p.silence++
		if p.Heard() || p.paused && !cmp.Or(p.Carrier(), m.login).Unanswered() {
			p.silence = 0
		}
		if p.silence >= silentBeats {
			_ = p.Abort(fmt.Errorf("%w for %v", errSilent, m.timeout*silentBeats/beatsPerTimeout))
		} else if p.Backlog() == 0 {
			p.Send(&wire.Heartbeat{})
		}
	}
}

func (m *mesh) peers() []*peer {
	peers := make([]*peer, 0, len(m.children)+1)
	for _, child := range m.children {
		peers = append(peers, child)
	}
	if m.parent != nil {
		peers = append(peers, m.parent)
	}
	return peers
}

// pause warns the children of a silence, and waits a little for that to be sent.
// The next heartbeat ends the pause.
func (m *mesh) pause() {
	m.mu.Lock()
	defer m.mu.Unlock()
	var flushes []<-chan struct{}
	for _, child := range m.children {
		child.Send(&wire.Pause{})
		flushes = append(flushes, child.Flush())
	}
	m.hushed = 2
	awaitAll(flushes, time.Second)
}

// release lets the children go: for good with farewell, and otherwise to be
// adopted. It returns channels that are closed as their links end.
func (m *mesh) release(farewell bool) (ended []<-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed = true; m.stop != nil {
		close(m.stop)
	}
	for _, child := range m.children {
		if ended = append(ended, child.Ended()); farewell {
			child.SendBulk(&wire.Farewell{}) // It follows the last replies to tools.
		} else {
			child.Close()
		}
	}
	return ended
}

// close ends the links to the children and then, after calling between, the link
// to the parent, which takes that to mean that all below it have cleaned up.
func (m *mesh) close(between func()) {
	m.mu.Lock()
	children, parent := slices.Collect(maps.Values(m.children)), m.parent
	m.mu.Unlock()
	for _, child := range children {
		_ = child.Abort(link.ErrClosed)
	}
	if between(); parent != nil {
		_ = parent.Abort(link.ErrClosed)
		awaitAll([]<-chan struct{}{parent.Ended()}, time.Second)
	}
}

// awaitAll waits until all the channels are closed, or the limit has passed.
func awaitAll(channels []<-chan struct{}, limit time.Duration) {
	if len(channels) == 0 {
		return
	}
	timeout := time.After(limit)
	for _, c := range channels {
		select {
		case <-c:
		case <-timeout:
			return
		}
	}
}
