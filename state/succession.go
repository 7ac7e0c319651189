package state

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/daemontree"
)

// A recovery is the part of a Machine that only one with a journal uses.
type recovery struct {
	// catchingUp is the time before which nothing times out, since what daemons said while there
	// was no controller has yet to be heard.
	catchingUp time.Time
	// takingOver is set until each daemon under a new host has rejoined or is lost.
	takingOver bool
	// suspended says that the DVM ends and leaves its queue.
	suspended bool
	// journalFault is why the journal cannot be written, if it cannot.
	journalFault string
	pastDrains   map[string]string
}

func (m *Machine) announceController(what string) {
	text := fmt.Sprintf("pid %d on %s %s", m.Status.Pid, m.Status.Host, what)
	m.out.emit(api.Event{Type: api.EventControllerStarted, Message: text})
}

// succeed carries on where the last controller left off. If the controller's daemon is the same,
// the streams make good all that was lost.
func (m *Machine) succeed(e Succeeded) {
	another := m.Status.Pid != e.Pid // One that has gone back to its journal is its own successor.
	m.Status.Pid = e.Pid
	if m.journalFault != "" {
		m.journalFailed("")
	}
	if e.Host != nil {
		m.takeOver(e.Host)
		return
	}
	if another {
		m.announceController("has taken the place of one that died")
	}
	m.catchUp(m.Settings.CatchUpTime())
}

func (m *Machine) catchUp(d time.Duration) {
	if until := m.now.Add(d); until.After(m.catchingUp) {
		m.catchingUp = until
	}
}

// takeOver treats the last controller's host as lost, and seeks out the daemons that were under it.
// No job is placed until it is known whether any lives.
func (m *Machine) takeOver(host *NewHost) {
	if !m.formed && !m.takingOver {
		m.desert()
		return
	}
	cause := "the controller's host was lost, or its prte was"
	m.Status.Host, m.Status.PrtePid, m.LocalNames = host.Name, host.PrtePid, host.Names
	m.announceController("is taking the DVM over")
	m.formed, m.takingOver = false, true
	m.catchUp(m.Settings.AdoptionTimeout())
	root := m.tree.Root()
	m.disown(root)
	for _, t := range inOrder(m.tickets) {
		m.withdraw(t, api.Errorf(api.CodeDVMLost, "the request for nodes was lost with the controller's host"))
	}
	for _, n := range m.pool.All() {
		n.Local = false
	}
	if root.Node != nil {
		m.nodeGone(root.Node, cause)
	}
	for _, s := range slices.Clone(m.placer.home.shares) {
		m.shareLost(s, cause)
	}
	m.placer.home.Name = host.Name
	m.pool.localReport, root.Addresses = host.Report, host.Report.Addresses

	var survivors []wire.Vpid
	for _, d := range m.tree.All() {
		survivors = append(survivors, d.Vpid)
	}
	m.out.do(Send{To: survivors, Message: &wire.Succession{Epoch: host.Epoch}})
	for _, d := range m.tree.All() {
		if d.Phase() == daemontree.Expected {
			m.lose(d, "the controller's host was lost while its daemon was starting")
		}
	}
	m.reparent(root, root.Children())
}

// disown ends the tools of a daemon that was lost with the controller, and lets their jobs go on,
// but for the tasks that are leftToResume and have not started.
func (m *Machine) disown(d *daemon) {
	for _, t := range m.tools.where(func(t *tool) bool { return t.daemon == d.Vpid }) {
		for _, c := range inOrder(t.calls) {
			j := c.followed
			if c.follower == nil || !c.follower.Owner || j.Waiting() && leftToResume(j.spec) {
				continue
			}
			c.follower.Owner = false
			if j.state != api.JobEnded {
				j.endInput()
				j.feedInput(&m.out)
			}
		}
		m.toolGone(t)
	}
}

// countSurvivors ends a takeover once no daemon is waited for.
func (m *Machine) countSurvivors() {
	if !m.takingOver {
		return
	}
	children := m.tree.Root().Children()
	if slices.ContainsFunc(children, func(d *daemon) bool { return d.Phase() == daemontree.Orphaned }) {
		return
	}
	m.takingOver = false
	if len(children) == 0 {
		m.desert()
		return
	}
	m.formed, m.pool.changed = true, true
	m.catchingUp = m.now.Add(m.Settings.CatchUpTime())
	m.out.do(TookOver{})
	for _, n := range m.pool.All() {
		isHere := func(name string) bool { return strings.EqualFold(name, n.Name) }
		if n.daemon == nil && n.settled() && !m.closing && slices.ContainsFunc(m.LocalNames, isHere) {
			n.Local = true
			if n.phase == down {
				m.startGrowth(newGrowth([]*node{n}, nil))
			}
			return
		}
	}
}

// desert ends a DVM that has no daemon left, for one to be formed afresh from the journal's facts.
func (m *Machine) desert() {
	m.formed, m.ended = false, true
	m.out.do(End{Deserted: true})
}

// journalFailed keeps jobs from starting that a later DVM would not know to have run.
func (m *Machine) journalFailed(fault string) {
	m.journalFault = fault
	m.queue.WakeAll()
	m.roomChanged = true
	text := "the journal is being written again"
	if fault != "" {
		text = "no new job starts, and running ones would not outlive the controller: " + fault
	}
	m.out.emit(api.Event{Type: api.EventJournal, Message: text})
	m.out.logf(slog.LevelWarn, "%s", text)
}

// undigested gives up a message that would crash every controller in turn, and with it as little
// else as is safe: a tool's call, or else the daemon that waits for what it would have led to.
func (m *Machine) undigested(e Undigested) {
	m.out.logf(slog.LevelWarn, "dropped a %T from daemon %d: %s", e.Message, e.From, e.Cause)
	d := m.tree.Find(e.From)
	if from, ok := e.Message.(*wire.FromTool); ok && d != nil {
		if request, ok := from.Message.Message.(*wire.Call); ok {
			c := &call{tool: m.newTool(d, from), id: request.ID}
			m.out.refuse(c, api.Errorf(api.CodeFailed, "%s", e.Cause))
			return
		}
	}
	if d == m.tree.Root() {
		m.failure = api.Errorf(api.CodeDVMLost, "%s", e.Cause)
		m.suspend()
	} else if d != nil {
		m.lose(d, e.Cause)
	}
}
