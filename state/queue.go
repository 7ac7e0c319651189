package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
)

// A queue holds the jobs that wait, in one line for each shape of request. When
// the first of a line does not fit, none behind it would, so what it costs to
// start a job does not depend on how many wait.
//
// Jobs start in order of arrival, except that one that fits may pass those that
// do not. A job that has been passed as many times as it has ranks claims the
// nodes that it would have if they were idle, and no later job in the queue gets
// those until it has started.
type queue struct {
	lines map[string]*line
	// blocked are the first jobs of the lines, when they were last tried.
	blocked []*line
	// roomChanged is set when a waiting job might now fit, until followUp has run.
	roomChanged bool
}

// A line is the jobs of one shape. It may still hold some that have ended.
type line struct {
	shape string
	jobs  []*job
	// ideal is where they would go on idle nodes, and size their ranks there, as
	// of that epoch of the nodes.
	ideal []*node
	size  int
	epoch uint64
}

// first returns the first job that still waits, or nil.
func (l *line) first() *job {
	for len(l.jobs) > 0 && (l.jobs[0].state != api.JobWaiting) {
		l.jobs[0], l.jobs = nil, l.jobs[1:]
	}
	if len(l.jobs) == 0 {
		return nil
	}
	return l.jobs[0]
}

// shape is equal for jobs that fit or fail to fit alike.
func (j *job) shape() string {
	var b strings.Builder
	fmt.Fprint(&b, j.spec.Queue, j.inPool, j.spec.DoNotLaunch, j.spec.StdinRank, " ", j.spec.Constraint)
	for _, r := range j.targets {
		b.WriteString(r.ID)
	}
	for _, app := range j.spec.Apps {
		fmt.Fprintf(&b, "|%d %d %q %q %q %q", app.Procs, app.PerNode, app.MapBy, app.BindTo, app.MapFile.Data, app.Hosts.Lists)
		for _, file := range app.Hosts.Files {
			b.Write(file.Data)
		}
	}
	return b.String()
}

// A verdict is what can be done with a job now. Exactly one field is set.
type verdict struct {
	fit      *fit
	waitsFor string
	refusal  *api.Error
}

// considerNew is consider for a job that has just come, and has no name yet.
func (m *Machine) considerNew(j *job) verdict {
	if !j.spec.Queue || len(m.lines) == 0 {
		return m.consider(j, &line{}, nil)
	}
	if l := m.lines[j.shape()]; l != nil && l.first() != nil {
		return verdict{waitsFor: cmp.Or(l.first().waitsFor, "its turn")}
	}
	v := m.consider(j, &line{}, claims(m.blocked))
	if v.fit != nil {
		pass(m.blocked)
	}
	return v
}

// consider decides about the first job of a line, and changes nothing but what
// the line remembers.
func (m *Machine) consider(j *job, l *line, claimed map[*node]bool) (v verdict) {
	v.refusal = harmless(func() *api.Error {
		v = m.weigh(j, l, claimed)
		return v.refusal
	})
	return v
}

func (m *Machine) weigh(j *job, l *line, claimed map[*node]bool) verdict {
	if !m.formed {
		return verdict{waitsFor: "the DVM to form"}
	}
	if j.byDevice && !m.surveyed() {
		return verdict{waitsFor: "the nodes to list their devices"}
	}
	if changing := slices.IndexFunc(j.held, func(n *node) bool { return n.changing }); changing >= 0 {
		return verdict{waitsFor: j.waitsFor}
	}
	f, err := m.fitNow(j, claimed)
	if err == nil {
		return verdict{fit: f}
	}
	if j.spec.Queue || j.constraint != nil && m.Settings.Features != nil {
		if l.ideal == nil || l.epoch != m.epoch {
			if l.ideal = nil; j.host == nil {
				f, err = m.fitEver(j)
			}
			if err == nil {
				l.ideal, l.size, l.epoch = f.used(), len(f.Ranks), m.epoch
			}
		}
		if l.ideal != nil && j.constraint != nil {
			return verdict{waitsFor: "free nodes that have, or can change to, the features " + j.spec.Constraint}
		} else if l.ideal != nil {
			return verdict{waitsFor: "free resources"}
		}
	}
	if j.host == nil && (m.growing > 0 || slices.ContainsFunc(m.pool.All(), func(n *node) bool { return n.changing })) {
		return verdict{waitsFor: "a change of the DVM to finish"}
	}
	if j.setback != "" {
		err = api.Errorf(api.CodeNoRoom, "%s, and no other node will do: %s", j.setback, err.Message)
	}
	return verdict{refusal: err}
}

// claims returns the nodes that the starving among the lines' first jobs keep.
func claims(blocked []*line) (claimed map[*node]bool) {
	for _, l := range blocked {
		if j := l.first(); j != nil && j.passed >= l.size && l.ideal != nil {
			if claimed == nil {
				claimed = map[*node]bool{}
			}
			for _, n := range l.ideal {
				claimed[n] = true
			}
		}
	}
	return claimed
}

func pass(blocked []*line) {
	for _, l := range blocked {
		if j := l.first(); j != nil {
			j.passed++
		}
	}
}

// act carries out the verdict on a job that is not in a line.
func (m *Machine) act(j *job, v verdict) {
	if m.resolve(j, v); j.state == api.JobWaiting {
		m.enqueue(j)
	}
}

func (m *Machine) resolve(j *job, v verdict) {
	switch {
	case v.refusal != nil:
		m.fail(j, v.refusal)
	case v.fit == nil:
		if !slices.ContainsFunc(j.held, func(n *node) bool { return n.changing }) {
			m.unhold(j)
		}
		m.wait(j, v.waitsFor)
	case len(v.fit.changes) > 0 && !j.spec.DoNotLaunch:
		m.changeFeatures(j, v.fit)
	default:
		m.launch(j, v.fit)
	}
}

func (m *Machine) wait(j *job, what string) {
	if j.waitsFor != what {
		if j.waitsFor = what; m.formed {
			m.raise(j, api.Event{Type: api.EventJobWaiting, Message: "waiting for " + what})
		}
	}
}

func (m *Machine) enqueue(j *job) {
	shape := j.shape()
	l := m.lines[shape]
	if l == nil {
		l = &line{shape: shape}
		m.lines[shape], m.roomChanged = l, true
	}
	l.jobs = append(l.jobs, j)
}

// schedule starts every waiting job that can start, and fails those that now
// never could.
func (m *Machine) schedule() {
	m.blocked = m.blocked[:0]
	var open []*line
	offer := func(l *line) {
		if l.first() == nil {
			delete(m.lines, l.shape)
			return
		}
		i, _ := slices.BinarySearchFunc(open, l.jobs[0].id, func(other *line, id uint32) int { return cmp.Compare(other.jobs[0].id, id) })
		open = slices.Insert(open, i, l)
	}
	for _, l := range m.lines {
		offer(l)
	}
	for len(open) > 0 {
		l := open[0]
		open = open[1:]
		if j := l.jobs[0]; j.state == api.JobWaiting {
			v := m.consider(j, l, claims(m.blocked))
			if v.fit != nil {
				pass(m.blocked)
			}
			if m.resolve(j, v); j.state == api.JobWaiting {
				m.blocked = append(m.blocked, l)
				continue
			}
		}
		offer(l)
	}
}
