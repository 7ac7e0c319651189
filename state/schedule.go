package state

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/state/internal/queue"
)

// shape is equal for jobs that fit or fail to fit alike.
func (j *job) shape() string {
	var room [128]byte
	spec := j.spec
	key := shapeKey(room[:0]).flags(spec.Queue, j.inPool, spec.DoNotLaunch, spec.Task, spec.OnController, j.isRetry())
	key = key.numbers(int64(spec.StdinRank), int64(j.priority), spec.MemPerRank).texts(spec.Constraint)
	if j.isRetry() {
		key = key.numbers(int64(j.size), int64(len(j.retries().blamed)))
		for _, n := range j.retries().blamed {
			key = key.texts(n.Name)
		}
		if !spec.Task {
			key = key.texts(j.name) // Only it has its place.
		}
	}
	key = key.numbers(int64(len(j.targets)))
	for _, r := range j.targets {
		key = key.texts(r.ID)
	}
	key = key.flags(spec.Beside != nil)
	if spec.Beside != nil {
		key = key.texts(fmt.Sprint(*spec.Beside))
	}
	for i := range spec.Apps {
		app := &spec.Apps[i]
		key = key.flags(app.Debugger).numbers(int64(app.Procs), int64(app.PerNode))
		key = key.numbers(int64(len(app.Hosts.Lists)), int64(len(app.Hosts.Files)))
		key = key.texts(app.MapBy, app.BindTo, string(app.MapFile.Data)).texts(app.Hosts.Lists...)
		for _, file := range app.Hosts.Files {
			key = key.texts(string(file.Data))
		}
	}
	return string(key)
}

// A shapeKey is values, written so that no two series of them look the same.
type shapeKey []byte

func (key shapeKey) flags(flags ...bool) shapeKey {
	for _, flag := range flags {
		key = strconv.AppendBool(key, flag)
	}
	return key
}

func (key shapeKey) numbers(numbers ...int64) shapeKey {
	for _, n := range numbers {
		key = binary.AppendVarint(key, n)
	}
	return key
}

func (key shapeKey) texts(texts ...string) shapeKey {
	for _, text := range texts {
		key = append(key.numbers(int64(len(text))), text...)
	}
	return key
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
		return m.decide(j, &estimate{}, false)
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
		return m.decide(j, idle, false)
	}
	d := m.decide(j, idle, true)
	if d.fit != nil {
		m.queue.Overtake(j.priority)
	}
	return d
}

// decide says what can be done with a job now. With yields it keeps off the nodes that others
// have claimed. Of what concerns jobs it changes only the estimate.
func (m *Machine) decide(j *job, idle *estimate, yields bool) (d decision) {
	if !m.formed {
		return decision{waitsFor: "the DVM to form"}
	}
	if m.journalFault != "" && !partOfAnother(j.spec) {
		return decision{waitsFor: "the journal to be writable again"}
	}
	d.refusal = contained(func() *api.Error {
		d = m.placer.decide(j, idle, yields, m.changes.Growing())
		return d.refusal
	})
	return d
}

// decide is Machine.decide for a DVM that has formed, and may be growing.
func (p *placer) decide(j *job, idle *estimate, yields, growing bool) decision {
	if (j.byDevice || j.spec.MemPerRank > 0) && !p.pool.surveyed() {
		return decision{waitsFor: "the nodes to list their devices"}
	}
	if anyChanging(j.held) {
		return decision{waitsFor: j.waitsFor}
	}
	if j.isRetry() {
		p.shun(j)
	}
	f, err := p.fitNow(j, yields)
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
	if j.constraint == nil && !j.isRetry() {
		idle.Only = p.onlyNodes(j)
		idle.NeedsSlot = len(j.targets) == 0 && j.request.NeedsOpenNode()
	}
	return nil
}

// onlyNodes returns the nodes whose use alone decides whether a job fits, or nil if any node's may.
func (p *placer) onlyNodes(j *job) (nodes []*node) {
	for _, name := range j.request.NamedHosts() {
		n, found := p.pool.Find(name)
		if !found {
			return nil
		}
		nodes = append(nodes, n)
	}
	return nodes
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
	for j, idle := range m.queue.Round(m.placer.slotIsFree) {
		m.carryOut(j, m.decideInTurn(j, idle))
	}
}
