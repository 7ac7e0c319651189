package core

import (
	"errors"
	"io"

	"github.com/goprte/goprte/internal/transport/tree"
	"github.com/goprte/goprte/internal/transport/wire"
)

// errReplaced is the cause of a link that another to the same daemon has replaced.
var errReplaced = errors.New("the connection was replaced")

// send sends a message to the controller. An orphan only keeps it.
func (d *Daemon) send(message wire.Message) {
	if stacks, ok := message.(*wire.Stacks); ok {
		d.stacksCame(d.branch.Identity.Vpid, stacks)
		return
	}
	if to, direct := wire.DirectTo(message); direct {
		d.sendDirect(to, message)
		return
	}
	d.stream(message)
}

// stream is send for what is not merged on the way.
func (d *Daemon) stream(message wire.Message) {
	if d.inController() {
		d.do(ToController{message})
		return
	}
	up, err := d.branch.Send(message)
	if err != nil {
		d.abort(d.parent, err)
		return
	}
	d.sendUp(up)
}

func (d *Daemon) sendUp(up *wire.Up) {
	switch {
	case d.inController():
		d.do(ToController{up})
	case d.parent != nil:
		d.do(Send{d.parent.link, up.Lane, d.parent.packer.Pack(up)})
	}
}

// forward passes a Down on to the children that it is for.
func (d *Daemon) forward(down *wire.Down) {
	for _, hop := range tree.Split(down) {
		if child := d.children[hop.Child]; child != nil {
			d.do(Send{child.link, down.Lane, hop.Down})
		}
	}
}

// replay makes good what a broken link above may have lost, for the whole subtree.
func (d *Daemon) replay() {
	if d.settings.Journalled() {
		d.do(ToNode{&wire.Replay{}})
	}
	for _, up := range d.branch.Resume() {
		d.sendUp(up)
	}
	for _, child := range d.Children() {
		d.do(Send{child, wire.Control, &wire.Replay{}})
	}
	d.do(ToNode{&wire.Rerouted{}})
}

func (d *Daemon) received(from *peer, message wire.Message) {
	switch relay, isRelay := message.(*wire.Relay); {
	case from == nil:
	case isRelay:
		d.relay(from, relay)
	case from == d.parent:
		d.fromParent(message)
	default:
		d.fromChild(from, message)
	}
}

func (d *Daemon) fromParent(message wire.Message) {
	switch m := message.(type) {
	case *wire.Down:
		ours, ack := d.branch.Receive(m)
		if ack != nil {
			d.sendUp(ack)
		}
		d.forward(m)
		if ours {
			d.do(Decode{d.parent.link, m.Body})
		}
	case *wire.Replay:
		d.replay()
	case *wire.Pause:
		d.parent.paused = true
	case *wire.Heartbeat:
		d.parent.paused = false
	default:
		d.obey(message)
	}
}

func (d *Daemon) fromChild(child *peer, message wire.Message) {
	if stacks, ok := message.(*wire.Stacks); ok {
		d.stacksCame(child.id.Vpid, stacks)
		return
	}
	up, isUp := message.(*wire.Up)
	if !isUp { // A heartbeat has done its work by being heard.
		return
	}
	if err := child.unpacker.Unpack(up); err != nil {
		d.abort(child, err)
		return
	}
	d.learnRoute(up.From.Vpid, child)
	d.sendUp(up)
}

// link takes on a peer, in place of old if that is not nil.
func (d *Daemon) link(p, old *peer) {
	if old != nil {
		delete(d.peers, old.link)
		d.do(Abort{old.link, errReplaced})
	}
	d.peers[p.link] = p
	d.startBeating()
}

func (d *Daemon) abort(p *peer, cause error) {
	if p != nil {
		d.do(Abort{p.link, cause})
		d.linkEnded(p, cause)
	}
}

func (d *Daemon) linkEnded(p *peer, cause error) {
	if p == nil {
		return
	}
	delete(d.peers, p.link)
	if p == d.parent {
		d.parent = nil
		d.parentLost(p.id.Vpid, cause)
		return
	}
	delete(d.children, p.id.Vpid)
	d.stacksLost(p.id.Vpid)
	if d.phase != ending {
		d.send(&wire.ChildLost{Child: p.id, Reason: describe(cause)})
	}
}

func describe(cause error) string {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return "its daemon has died, or the connection to it was closed"
	}
	return "the connection to its daemon failed: " + cause.Error()
}
