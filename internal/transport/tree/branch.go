package tree

import (
	"fmt"

	"github.com/goprte/goprte/internal/transport/wire"
)

// A Branch is a daemon's end of its streams with the controller.
type Branch struct {
	Identity wire.Identity
	end      end
}

// Send returns the Up that takes m to the controller.
func (b *Branch) Send(m wire.Message) (*wire.Up, error) {
	body, err := wire.Append(nil, m)
	if err != nil {
		return nil, err
	}
	var topology []byte
	report, isReport := m.(*wire.Report)
	if isReport {
		topology = report.Topology
	}
	up := b.up(b.end.keep(wire.LaneOf(m), body, topology))
	up.Resume = isReport // What was sent before the daemon had a link is lost so far.
	return up, nil
}

func (b *Branch) up(k kept) *wire.Up {
	return &wire.Up{From: b.Identity, Lane: k.lane, Stamp: b.end.stamp(k), Body: k.body, Topology: k.topology}
}

// Receive takes a Down. It reports whether its body is to be delivered here, and
// returns an acknowledgement to send if one is due.
func (b *Branch) Receive(down *wire.Down) (deliver bool, ack *wire.Up) {
	for _, to := range down.To {
		ours := len(to.Path) == 0 && to.Incarnation == b.Identity.Incarnation
		if !ours || !b.end.accept(down.Lane, to.Stamp, len(down.Body)) {
			continue
		}
		if b.end.owesAck() {
			ack = b.up(kept{})
		}
		return true, ack
	}
	return false, nil
}

// Resume returns what to send after the path to the controller was broken. The
// daemon's children must then be told to do the same.
func (b *Branch) Resume() []*wire.Up {
	ups := []*wire.Up{b.up(kept{})}
	ups[0].Resume = true
	for _, k := range b.end.replay() {
		ups = append(ups, b.up(k))
	}
	return ups
}

// A Hop is the part of a Down that goes to one child.
type Hop struct {
	Child wire.Vpid
	Down  *wire.Down
}

// Split divides a Down among the children that its paths lead through.
func Split(down *wire.Down) []Hop {
	var hops []Hop
	index := map[wire.Vpid]int{}
	for _, to := range down.To {
		if len(to.Path) == 0 {
			continue
		}
		child := to.Path[0]
		i, seen := index[child]
		if !seen {
			i = len(hops)
			index[child] = len(hops)
			hops = append(hops, Hop{child, &wire.Down{Lane: down.Lane, Body: down.Body}})
		}
		to.Path = to.Path[1:]
		hops[i].Down.To = append(hops[i].Down.To, to)
	}
	return hops
}

// A Packer, at the lower end of a link, keeps a topology from crossing it twice.
type Packer struct{ numbers map[string]int }

// Pack returns up as it is to be sent.
func (p *Packer) Pack(up *wire.Up) *wire.Up {
	if len(up.Topology) == 0 {
		return up
	}
	if number, sent := p.numbers[string(up.Topology)]; sent {
		packed := *up
		packed.Topology = nil
		packed.TopologyNumber = number
		return &packed
	}
	if p.numbers == nil {
		p.numbers = map[string]int{}
	}
	p.numbers[string(up.Topology)] = len(p.numbers) + 1
	return up
}

// An Unpacker, at the upper end of a link, undoes its Packer's work.
type Unpacker struct{ topologies [][]byte }

// Unpack gives up its topology back.
func (u *Unpacker) Unpack(up *wire.Up) error {
	switch n := up.TopologyNumber; {
	case n < 0 || n > len(u.topologies):
		return fmt.Errorf("topology %d was never sent on this link", n)
	case n > 0:
		up.Topology = u.topologies[n-1]
		up.TopologyNumber = 0
	case len(up.Topology) > 0:
		u.topologies = append(u.topologies, up.Topology)
	}
	return nil
}
