package state

import (
	"fmt"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/session"
	"github.com/goprte/goprte/state/internal/timers"
)

// A timeout says what a timer is for. It is one of the types below.
type timeout interface{ timeout() }

type (
	// launchTimeout ends the wait for the daemons of a launch that makes no progress.
	launchTimeout struct{ launch *launch }
	// rejoinTimeout gives an orphan up.
	rejoinTimeout struct{ daemon *daemon }
	// retryTimeout tries again to start the daemon of a node that is expected back.
	retryTimeout struct{ node *node }
	// bootTimeout ends the wait for a reboot, if the node must still be back by then.
	bootTimeout struct {
		node *node
		by   time.Time
	}
	// ticketTimeout ends the wait for the resource manager.
	ticketTimeout struct{ ticket *ticket }
	// spawnTimeout and runTimeout are a job's limits on starting and on running.
	spawnTimeout struct{ job *job }
	runTimeout   struct{ job *job }
	// stallTimeout ends a group that has been silent for too long.
	stallTimeout struct{ group *jobGroup }
	// pauseTimeout puts a task's next attempt in the queue.
	pauseTimeout struct{ job *job }
	// absenceTimeout ends the wait for a node that was lost, or is sick.
	absenceTimeout struct{ node *node }
	// questionTimeout ends the wait for daemons to say what their ranks are doing.
	questionTimeout struct{ question *question }
	// reservationTimeout warns of a reservation's end, or ends it, if it still
	// expires then.
	reservationTimeout struct {
		reservation *session.Reservation
		expires     time.Time
		warning     bool
	}
)

func (launchTimeout) timeout()      {}
func (rejoinTimeout) timeout()      {}
func (retryTimeout) timeout()       {}
func (bootTimeout) timeout()        {}
func (ticketTimeout) timeout()      {}
func (spawnTimeout) timeout()       {}
func (runTimeout) timeout()         {}
func (stallTimeout) timeout()       {}
func (pauseTimeout) timeout()       {}
func (absenceTimeout) timeout()     {}
func (questionTimeout) timeout()    {}
func (reservationTimeout) timeout() {}

func (m *Machine) after(d time.Duration, t timeout) *timers.Timer {
	return m.timers.Add(m.now.Add(d), t)
}

// tick acts on every timeout that is due, including those that it sets itself.
func (m *Machine) tick() {
	if m.now.Before(m.catchingUp) {
		return
	}
	for {
		t, due := m.timers.PopDue(m.now)
		if !due {
			break
		}
		m.fire(t)
	}
	m.applyEffects(m.board.Expire(m.now))
}

func (m *Machine) fire(t timeout) {
	switch t := t.(type) {
	case launchTimeout:
		late := t.launch.Late()
		m.boundLaunch(t.launch) // Their children get their turn.
		for _, d := range late {
			m.lose(d, fmt.Sprintf("its daemon did not report within %v", m.LaunchTimeout))
		}
	case rejoinTimeout:
		limit := m.Settings.AdoptionTimeout()
		m.lose(t.daemon, fmt.Sprintf("its daemon did not rejoin within %v of losing its parent", limit))
	case retryTimeout:
		if t.node.phase == down && !m.closing {
			m.startGrowth(newGrowth([]*node{t.node}, nil))
		}
	case bootTimeout:
		if t.node.bootBy.Equal(t.by) {
			fault := fmt.Sprintf("it did not come back from a reboot within BootTime (%v)", m.Settings.Features.BootTime)
			m.pool.featuresSet(t.node, t.node.features, fault)
		}
	case ticketTimeout:
		const format = "the resource manager did not grant %d nodes within %v"
		m.withdraw(t.ticket, api.Errorf(api.CodeTimeout, format, t.ticket.count, acquireLimit))
	case spawnTimeout:
		const format = "the job did not start within %v; it waited for %s"
		m.fail(t.job, api.Errorf(api.CodeTimeout, format, t.job.spec.SpawnTimeout, t.job.launchWaitsFor()))
	case stacksTimeout:
		m.closeStackPoll(t.poll, nil)
	case runTimeout:
		m.timedOut(t.job)
	case stallTimeout:
		m.stalled(t.group)
	case pauseTimeout:
		m.enqueue(t.job)
	case absenceTimeout:
		m.giveUpOn(t.node)
	case questionTimeout:
		m.closeQuestion(t.question)
	case loadTimeout:
		m.closeLoadPoll(t.poll)
	case reservationTimeout:
		m.reservationDue(t)
	}
}
