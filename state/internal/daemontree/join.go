package daemontree

import (
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/transport/wire"
)

// A pendingJoin is a daemon's connection that waits, at another daemon, to be told
// where to go.
type pendingJoin[N Node] struct {
	at     *Daemon[N]
	caller uint64
	// lostParent is the parent that it has lost, if any.
	lostParent *wire.Vpid
}

// An Answer is a message to send, unless Message is nil.
type Answer struct {
	To      wire.Vpid
	Message *wire.Admit
}

// Claim gives a process that has dialled in the identity of one of a launch's daemons,
// or says why not. The daemon is that of the named node, or, if name is empty because
// the process's host is not known, that of the plan's target of that index.
func (t *Tree[N]) Claim(launch uint32, name string, index int) (d *Daemon[N], refusal string) {
	l := t.launches[launch]
	if l == nil {
		return nil, fmt.Sprintf("launch %d is not under way", launch)
	}
	if name != "" {
		d = l.byName[strings.ToLower(name)]
	} else if index >= 0 && index < len(l.Daemons) {
		d = l.Daemons[index]
	}
	if d == nil || d.phase == Gone {
		return nil, fmt.Sprintf("launch %d expects no daemon on such a node", launch)
	}
	return d.Claim()
}

// Claim gives a process the daemon's identity, or says that another has it.
func (d *Daemon[N]) Claim() (claimed *Daemon[N], refusal string) {
	if d.claimed {
		return nil, d.Taken()
	}
	d.claimed = true
	return d, ""
}

// Taken is the refusal for a process that wants the daemon's place.
func (d *Daemon[N]) Taken() string { return fmt.Sprintf("vpid %d is held by a live daemon", d.Vpid) }

// Dialled notes that the daemon waits at another for Admit or Refuse. It returns the
// refusal of its earlier connection, if that still waited.
func (d *Daemon[N]) Dialled(at *Daemon[N], k *wire.JoinRequest) Answer {
	earlier := d.Refuse("it has dialled again")
	d.join = &pendingJoin[N]{at: at, caller: k.Caller, lostParent: k.Join.Lost}
	return earlier
}

// Admit answers the daemon if it waits, once it has a parent that it can reach.
func (d *Daemon[N]) Admit(settings *wire.Settings) Answer {
	join, parent := d.join, d.parent
	if join == nil || parent.phase == Expected || join.lostParent != nil && *join.lostParent == parent.Vpid {
		return Answer{}
	}
	welcome := &wire.Welcome{Identity: d.Identity, Node: d.Node.Target().Node, Parent: parent.Vpid, Settings: settings}
	if join.at != parent {
		welcome.Addresses = parent.Addresses
	}
	d.join = nil
	return Answer{join.at.Vpid, &wire.Admit{Caller: join.caller, Welcome: welcome}}
}

// Refuse turns the daemon away if it waits.
func (d *Daemon[N]) Refuse(reason string) Answer {
	join := d.join
	if join == nil {
		return Answer{}
	}
	d.join = nil
	return Answer{join.at.Vpid, &wire.Admit{Caller: join.caller, Refusal: reason}}
}
