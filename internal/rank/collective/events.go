package collective

import "github.com/goprte/goprte/internal/transport/wire"

// route sends an event to the nodes where somebody could want it.
func (b *Board) route(m *wire.Notification) {
	var to set[wire.Vpid]
	add := func(node wire.Vpid, _ int) { to.add(node) }
	if len(m.Targets) == 0 {
		for _, node := range b.tools {
			to.add(node)
		}
	}
	if len(m.Targets) == 0 && !m.Tools {
		for _, j := range b.jobs {
			j.countByNode(nil, add)
		}
	}
	for _, target := range m.Targets {
		if j := b.jobs[target.Job]; j != nil {
			j.countByNode(target.Ranks, add)
		} else if node, ok := b.tools[target.Job]; ok {
			to.add(node)
		}
	}
	b.send(m, sorted(to)...)
}

func (b *Board) toolPresence(from wire.Vpid, m *wire.ToolPresence) {
	if !m.Attached {
		delete(b.tools, m.Name)
		b.names.ownerEnded(m.Name)
		return
	}
	b.tools[m.Name] = from
	// A debugger may come after the job that waits for it.
	for _, id := range sorted(b.byID) {
		if j := b.byID[id]; len(j.held) == len(j.Layout.Shares) {
			event := readyForDebug(j)
			event.Tools = false
			event.Targets = []wire.Members{{Job: m.Name}}
			b.send(event, from)
		}
	}
}

func (b *Board) ranksHeld(from wire.Vpid, namespace string) {
	if j := b.jobs[namespace]; j != nil && j.held.add(from) && len(j.held) == len(j.Layout.Shares) {
		b.route(readyForDebug(j))
	}
}

func readyForDebug(j *job) *wire.Notification {
	return &wire.Notification{
		Code: wire.NotifyReadyForDebug, Tools: true,
		Source: wire.Proc{Job: j.Namespace}, Affected: wire.Members{Job: j.Namespace},
	}
}
