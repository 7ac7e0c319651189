package state

import (
	"syscall"

	"github.com/goprte/goprte/internal/transport/wire"
)

// heard gives a group with a limit on its silence that much time from now. Its daemons tell
// of output only now and then, so that is allowed for.
func (m *Machine) heard(g *jobGroup) {
	if g.stallLimit == 0 || len(g.live) == 0 {
		return
	}
	m.timers.Stop(g.stallTimer)
	if !g.suspended {
		g.stallTimer = m.after(g.stallLimit+wire.ActivityPeriod(g.stallLimit), stallTimeout{g})
	}
}

// signalled keeps the silence of a job that its user has suspended from counting.
func (m *Machine) signalled(g *jobGroup, sig syscall.Signal) {
	if sig == syscall.SIGTSTP || sig == syscall.SIGSTOP || sig == syscall.SIGCONT {
		g.suspended = sig != syscall.SIGCONT
		if g.stallTimer != nil {
			m.heard(g)
		}
	}
}

func (m *Machine) stalled(g *jobGroup) {
	for _, j := range g.live {
		if j.run != nil && j.err == nil {
			m.failWithStacks(j, "the job was stopped as hung, having written nothing for "+g.stallLimit.String())
			return
		}
	}
}
