package state

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/state/internal/queue"
)

// shape is equal for jobs that fit or fail to fit alike.
func (j *job) shape() string {
	var b strings.Builder
	fmt.Fprint(&b, j.spec.Queue, j.inPool, j.spec.DoNotLaunch, j.spec.StdinRank, " ", j.spec.Constraint)
	fmt.Fprint(&b, " ", j.priority, j.spec.MemPerRank, j.spec.Task, j.spec.OnController)
	if j.isRetry() {
		fmt.Fprint(&b, " again ", j.size)
		for _, n := range j.retries().blamed {
			b.WriteString(" " + n.Name)
		}
		if !j.spec.Task {
			b.WriteString(j.name) // Only it has its place.
		}
	}
	for _, r := range j.targets {
		b.WriteString(r.ID)
	}
	if j.spec.Beside != nil {
		fmt.Fprint(&b, *j.spec.Beside)
	}
	for _, app := range j.spec.Apps {
		fmt.Fprint(&b, app.Debugger)
		const format = "|%d %d %q %q %q %q"
		fmt.Fprintf(&b, format, app.Procs, app.PerNode, app.MapBy, app.BindTo, app.MapFile.Data, app.Hosts.Lists)
		for _, file := range app.Hosts.Files {
			b.Write(file.Data)
		}
	}
	return b.String()
}

// A decision is what can be done with a job now. Exactly one of the first three is set.
type decision struct {
	fit      *fit
	waitsFor string
	refusal  *api.Error
	// absent names a node that it waits for, and that the DVM has lost.
	absent string
}

// An estimate is where a job would go on idle nodes.
type estimate = queue.Estimate[*node]

// decideNew is decide for a job that has just come, and has no name yet.
func (m *Machine) decideNew(j *job) decision {
	if !j.spec.Queue || m.queue.Empty() {
		return m.decide(j, &estimate{}, nil)
	}
	if ahead, found := m.queue.First(j.shape()); found {
		return decision{waitsFor: cmp.Or(ahead.waitsFor, "its turn")}
	}
	return m.decideInTurn(j, &estimate{})
}

// decideInTurn is decide for a job that must give way to those ahead of it.
func (m *Machine) decideInTurn(j *job, idle *estimate) decision {
	if r := j.retries(); r != nil && r.kept != nil {
		for _, s := range r.kept {
			s.freeSlots()
			defer s.takeSlots()
		}
		return m.decide(j, idle, nil)
	}
	d := m.decide(j, idle, m.queue.Claimed(j.priority))
	if d.fit != nil {
		m.queue.Overtake(j.priority)
	}
	return d
}

// decide says what can be done with a job now, keeping off the claimed nodes. Of what
// concerns jobs it changes only the estimate.
func (m *Machine) decide(j *job, idle *estimate, claimed map[*node]bool) (d decision) {
	if !m.formed {
		return decision{waitsFor: "the DVM to form"}
	}
	if m.journalFault != "" && !partOfAnother(j.spec) {
		return decision{waitsFor: "the journal to be writable again"}
	}
	d.refusal = contained(func() *api.Error {
		d = m.placer.decide(j, idle, claimed, m.changes.Growing())
		return d.refusal
	})
	return d
}

// decide is Machine.decide for a DVM that has formed, and may be growing.
func (p *placer) decide(j *job, idle *estimate, claimed map[*node]bool, growing bool) decision {
	if (j.byDevice || j.spec.MemPerRank > 0) && !p.pool.surveyed() {
		return decision{waitsFor: "the nodes to list their devices"}
	}
	if anyChanging(j.held) {
		return decision{waitsFor: j.waitsFor}
	}
	if j.isRetry() {
		p.shun(j)
	}
	f, err := p.fitNow(j, claimed)
	if err == nil {
		return decision{fit: f}
	}
	if j.spec.Queue || j.isRetry() || j.constraint != nil && p.config.Settings.Features != nil {
		err = cmp.Or(p.refresh(idle, j), err)
		if idle.Distant {
			text, first := p.absent(idle.Nodes)
			return decision{waitsFor: text, absent: first}
		}
		if idle.Nodes != nil {
			return decision{waitsFor: j.lacks()}
		}
	}
	if j.outer == nil && (growing || anyChanging(p.pool.All())) {
		return decision{waitsFor: "a change of the DVM to finish"}
	}
	if j.featureFault != "" {
		err = api.Errorf(api.CodeNoRoom, "%s, and no other node will do: %s", j.featureFault, err.Message)
	}
	return decision{refusal: err}
}

// refresh brings an estimate up to date, or says why the job would not fit even on
// idle nodes.
func (p *placer) refresh(idle *estimate, j *job) *api.Error {
	if idle.Nodes != nil && idle.Epoch == p.pool.epoch {
		return nil
	}
	*idle = estimate{}
	if j.outer != nil {
		return nil // It has no nodes of its own to wait for.
	}
	f, err := p.fitEver(j, false)
	distant := err != nil
	if distant {
		if !p.awaitsAbsentNodes(j) {
			return err
		}
		var still *api.Error
		if f, still = p.fitEver(j, true); still != nil {
			return err
		}
	}
	*idle = estimate{Nodes: f.used(), Ranks: len(f.Ranks), Epoch: p.pool.epoch, Distant: distant}
	return nil
}

// lacks says what a job that would fit on idle nodes waits for.
func (j *job) lacks() string {
	if j.constraint != nil {
		return "free nodes that have, or can change to, the features " + j.spec.Constraint
	}
	return "free resources"
}

// carryOut acts on a decision. The job may be left waiting.
func (m *Machine) carryOut(j *job, d decision) {
	switch {
	case d.refusal != nil:
		m.fail(j, d.refusal)
	case d.fit == nil:
		if !anyChanging(j.held) {
			m.unhold(j)
		}
		if d.absent == "" { // Two that each kept half of the slots would wait for ever.
			m.giveUpPlace(j)
		}
		m.waitOn(j, d.waitsFor, d.absent)
	case len(d.fit.changes) > 0 && !j.spec.DoNotLaunch:
		m.changeFeatures(j, d.fit)
	default:
		m.launch(j, d.fit)
	}
}

func (m *Machine) wait(j *job, what string) { m.waitOn(j, what, "") }

// waitOn says what a job waits for, which may be a node.
func (m *Machine) waitOn(j *job, what, node string) {
	if j.waitsFor != what {
		j.waitsFor = what
		if m.formed {
			m.out.raise(j, api.Event{Type: api.EventJobWaiting, Node: node, Message: "waiting for " + what})
		}
	}
}

// schedule starts every waiting job that can start, and fails those that now
// never could.
func (m *Machine) schedule() {
	for j, idle := range m.queue.Round() {
		m.carryOut(j, m.decideInTurn(j, idle))
	}
}
