package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/session"
)

// addTime gives r the claim's time, on top of any that it has left. Its timers
// are not stopped when that changes again; reservationDue ignores stale ones.
func (m *Machine) addTime(r *session.Reservation, claim api.Claim) {
	if claim.Time == 0 {
		return
	}
	if r.Expires.IsZero() {
		r.Expires = m.now
	}
	r.Expires = r.Expires.Add(claim.Time)
	r.Warn = cmp.Or(claim.Warn, r.Warn)
	if r.Warn > 0 {
		m.timers.Add(r.Expires.Add(-r.Warn), reservationTimeout{reservation: r, expires: r.Expires, warning: true})
	}
	m.timers.Add(r.Expires, reservationTimeout{reservation: r, expires: r.Expires})
}

func (m *Machine) reservationDue(t reservationTimeout) {
	r := t.reservation
	if !m.book.Live(r) || !r.Expires.Equal(t.expires) {
		return
	}
	if !t.warning {
		m.endReservation(r, true, "expired", nil)
		return
	}
	message := fmt.Sprintf("reservation %s expires in %v", r.ID, r.Expires.Sub(m.now).Round(100*time.Millisecond))
	event := m.out.emit(api.Event{Type: api.EventReservationWarning, Reservation: r.ID, Message: message})
	for _, j := range m.jobs.allLive() {
		if slices.Contains(j.targets, r) {
			m.out.tell(j, event)
		}
	}
}

func (m *Machine) release(c *call, target api.Target) *api.Error {
	r, err := m.book.Find(c.tool.Requester, target)
	if err == nil {
		m.endReservation(r, true, "was released", c)
	}
	return err
}

// ownersEnded ends reservations whose owners have ended, as their inheritance says.
func (m *Machine) ownersEnded(due []*session.Reservation) {
	for _, r := range due {
		if m.book.Live(r) {
			release := r.Inherit == api.InheritNone || r.Inherit == api.InheritChild
			m.endReservation(r, release, "ended with its owner", nil)
		}
	}
}

// endReservation returns r's nodes to the default pool, except that with release
// those that it brought in leave the DVM. c, if not nil, is answered once they have.
func (m *Machine) endReservation(r *session.Reservation, release bool, why string, c *call) {
	m.book.Close(r)
	m.pool.changed = true
	m.out.emit(api.Event{Type: api.EventReservationEnded, Reservation: r.ID, Message: "it " + why})
	names := slices.DeleteFunc(r.Nodes(), func(name string) bool { return !release || !r.Brought(name) })
	m.attempt(&removal{names: names, why: fmt.Sprintf("left the DVM when reservation %s %s", r.ID, why), call: c})
}
