package tree

import (
	"slices"

	"github.com/goprte/goprte/internal/transport/wire"
)

// A Root is the controller's end of the streams of all other daemons. It knows
// the whole tree, and puts each message's path in the message, so that no other
// daemon needs a routing table. The zero Root is ready to use.
type Root struct{ peers map[wire.Vpid]*peer }

type peer struct {
	end
	incarnation uint32
	parent      wire.Vpid
}

// Route notes a daemon's parent. A new incarnation starts new streams. Vpid 0 has them too,
// once it is routed, which is for a controller that is a process apart from its daemon.
func (r *Root) Route(id wire.Identity, parent wire.Vpid) {
	if r.peers == nil {
		r.peers = map[wire.Vpid]*peer{}
	}
	p := r.peers[id.Vpid]
	if p == nil || p.incarnation != id.Incarnation {
		p = &peer{incarnation: id.Incarnation}
		r.peers[id.Vpid] = p
	}
	p.parent = parent
}

// Forget ends a daemon's streams. Nothing that it sends later is delivered.
func (r *Root) Forget(vpid wire.Vpid) { delete(r.peers, vpid) }

// Send returns the Down that takes m to those of the daemons that it knows, or
// nil if there are none.
func (r *Root) Send(to []wire.Vpid, m wire.Message) (*wire.Down, error) {
	var down *wire.Down
	for _, vpid := range to {
		p := r.peers[vpid]
		if p == nil {
			continue
		}
		if down == nil {
			body, err := wire.Append(nil, m)
			if err != nil {
				return nil, err
			}
			down = &wire.Down{Lane: wire.LaneOf(m), Body: body, To: make([]wire.Address, 0, len(to))}
		}
		down.To = append(down.To, r.address(vpid, p.keep(down.Lane, down.Body, nil)))
	}
	return down, nil
}

// Receive takes an Up. It returns the message to deliver, if there is one, and
// what to send in return.
func (r *Root) Receive(up *wire.Up) (m wire.Message, back []*wire.Down, err error) {
	vpid := up.From.Vpid
	p := r.peers[vpid]
	if p == nil || p.incarnation != up.From.Incarnation {
		return nil, nil, nil
	}
	fresh := p.accept(up.Lane, up.Stamp, len(up.Body))
	if up.Resume {
		for _, k := range p.replay() {
			back = append(back, &wire.Down{To: []wire.Address{r.address(vpid, k)}, Lane: k.lane, Body: k.body})
		}
	}
	if p.owesAck() {
		back = append(back, &wire.Down{To: []wire.Address{r.address(vpid, kept{})}})
	}
	if !fresh {
		return nil, back, nil
	}
	m, err = wire.Decode(up.Body)
	if report, ok := m.(*wire.Report); ok {
		report.Topology = up.Topology
	}
	return m, back, err
}

func (r *Root) address(vpid wire.Vpid, k kept) wire.Address {
	p := r.peers[vpid]
	if vpid == 0 {
		return wire.Address{Incarnation: p.incarnation, Stamp: p.stamp(k)}
	}
	path := []wire.Vpid{vpid}
	for above := p; above != nil && above.parent != 0; above = r.peers[above.parent] {
		path = append(path, above.parent)
	}
	slices.Reverse(path)
	return wire.Address{Path: path, Incarnation: p.incarnation, Stamp: p.stamp(k)}
}
