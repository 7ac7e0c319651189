package state

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/session"
)

// spawn vets a job, names it, and commits it: to its nodes, to the queue, or to
// the growth that it asks for.
func (m *Machine) spawn(c *call, spec *api.Spec) *api.Error {
	parent := m.jobs.findLive(c.tool.Name)
	j, err := m.placer.vet(spec, c.tool, parent)
	if err != nil {
		return err
	}
	if err := m.jobs.vetBeside(j, c.tool); err != nil {
		return err
	}
	if m.journalFault != "" && !partOfAnother(spec) {
		return api.Errorf(api.CodeNoRoom, "no new job is taken while the journal cannot be written: %s", m.journalFault)
	}
	hosts, err := m.pool.additions(api.Change{Hosts: spec.AddHosts, Activate: spec.Activate})
	if err != nil {
		return err
	}
	j.after, err = m.jobs.predecessors(spec.After)
	switch {
	case err != nil:
		return err
	case len(j.after) > 0:
		m.accept(j, c, parent)
		m.runAfter(j)
		return nil
	case len(hosts) > 0:
		m.accept(j, c, parent)
		m.wait(j, "the nodes that it adds")
		m.addHosts(&addition{hosts: hosts, by: growingJob{j, j.targets}})
		return nil
	}
	d := m.decideNew(j)
	if d.refusal != nil {
		return d.refusal
	}
	m.accept(j, c, parent)
	m.carryOut(j, d)
	if j.Waiting() && m.queueUp(j) {
		m.roomChanged = true
	}
	return nil
}

func (m *Machine) respawn(c *call, r *wire.Respawn) *api.Error {
	pattern := c.tool.pattern
	if pattern == nil || c.tool.patternID != r.Like || pattern.Spec == nil || len(pattern.Spec.Apps) != 1 {
		return api.Errorf(api.CodeInvalid, "the job is to be like that of call %d, which was not kept", r.Like)
	}
	spec := *pattern.Spec
	spec.Name, spec.Origin, spec.Apps = r.Name, r.Origin, slices.Clone(spec.Apps)
	spec.Apps[0].Command = r.Command
	c.terse = pattern.Terse
	return m.spawn(c, &spec)
}

// enqueue puts an accepted job in the queue, unless it has been stopped meanwhile.
func (m *Machine) enqueue(j *job) {
	if j.Waiting() {
		m.queueUp(j)
		m.roomChanged = true
	}
}

// queueUp puts a job in the queue, and reports whether it has begun a new line.
func (m *Machine) queueUp(j *job) bool {
	j.line = j.shape()
	return m.queue.Add(j.line, j)
}

// accept commits to a job that a tool has asked for.
func (m *Machine) accept(j *job, c *call, parent *job) {
	j.descendFrom(c.tool, parent)
	j.allowRetries(c.tool.Requester)
	m.enter(j, c.tool.Requester, j.lineage)
	m.out.notify(c, &wire.Accepted{Job: j.name, Respawns: c.tool.patternID == c.id})
	detached := j.spec.Detach || j.spec.Joined
	c.follow(j, !detached, !detached)
}

// enter names a job, and only then grants it what it targets.
func (m *Machine) enter(j *job, by session.Requester, ancestors session.Lineage) {
	m.jobs.add(j)
	j.accepted = m.now
	m.takeIn(j, by, ancestors)
	m.noteAccepted(j)
}

// takeIn is enter for a job that has its name.
func (m *Machine) takeIn(j *job, by session.Requester, ancestors session.Lineage) {
	j.giveInput()
	j.origin = j.spec.Origin
	j.label = j.spec.Name
	j.priority = j.spec.Priority
	j.command = j.spec.Apps[0].Command
	for _, app := range j.request.Apps {
		j.size += app.Procs
	}
	j.lineage = m.book.JobStarted(j.name, by, ancestors, j.targets)
	if limit := j.spec.SpawnTimeout; limit > 0 {
		j.spawnTimer = m.after(limit, spawnTimeout{j})
	}
}

// descendFrom links a job to the job that spawns it or, if that is nil, to its tool.
func (j *job) descendFrom(by *tool, parent *job) {
	if parent == nil {
		j.files = by.files.Join()
	} else {
		j.parent = parent.name
		j.lineage = parent.lineage
		j.files = parent.files.Join()
	}
	if j.spec.Joined {
		j.group = parent.group
	} else {
		j.group = &jobGroup{head: j, separate: j.spec.SeparateChildren, stallLimit: j.spec.StallTimeout}
	}
	j.group.live = append(j.group.live, j)
	if j.spec.Within {
		parent.nested = append(parent.nested, j)
	}
}
