package state

import (
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/timers"
)

// loadLimit bounds the wait for nodes to say how busy they are. It is short, since a
// view that is redrawn waits for it.
const loadLimit = 500 * time.Millisecond

// A loadPoll asks every node that is up for its load.
type loadPoll struct {
	id    uint64
	call  *call
	asked int
	loads []api.Load
	timer *timers.Timer
}

// loadTimeout ends a poll without the nodes that are silent.
type loadTimeout struct{ poll *loadPoll }

func (loadTimeout) timeout() {}

func (m *Machine) askLoads(c *call) {
	var to []wire.Vpid
	for _, n := range m.pool.All() {
		if n.phase == up && n.daemon != nil {
			to = append(to, n.daemon.Vpid)
		}
	}
	if to == nil {
		m.out.finish(c, &wire.Facts{})
		return
	}
	p := &loadPoll{id: m.next(), call: c, asked: len(to)}
	p.timer = m.after(loadLimit, loadTimeout{p})
	m.loadPolls[p.id] = p
	m.out.do(Send{To: to, Message: &wire.AskLoad{Question: p.id}})
}

func (m *Machine) loadReported(d *daemon, answer *wire.NodeLoad) {
	p := m.loadPolls[answer.Question]
	if p == nil || d.Node == nil {
		return
	}
	load := answer.Load
	load.Node = d.Node.Name
	p.loads = append(p.loads, load)
	if len(p.loads) == p.asked {
		m.closeLoadPoll(p)
	}
}

func (m *Machine) closeLoadPoll(p *loadPoll) {
	m.timers.Stop(p.timer)
	delete(m.loadPolls, p.id)
	slices.SortFunc(p.loads, func(a, b api.Load) int { return strings.Compare(a.Node, b.Node) })
	m.out.finish(p.call, &wire.Facts{Loads: p.loads})
}
