package state

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/fact"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/session"
	"github.com/goprte/goprte/state/internal/fileclaims"
)

// The facts that a journal is given, and the forming of a DVM from them when all else was lost.

func (m *Machine) noteAccepted(j *job) {
	if !m.out.journalled {
		return
	}
	accepted := &fact.Accepted{Number: j.id, Spec: j.spec, Info: j.describe()}
	accepted.Info.Reason = ""
	if partOfAnother(j.spec) || leftToResume(j.spec) {
		accepted.Spec = nil
	}
	for _, g := range j.after {
		if len(g.live) > 0 {
			accepted.After = append(accepted.After, g.head.Arrival())
		}
	}
	if r := j.group.retry; r != nil && r.attempt > 1 && r.submission == j.submission {
		accepted.Retry = &fact.Retry{First: r.first.id, Attempt: r.attempt, Earlier: r.earlier}
	}
	m.out.note(fact.Fact{Accepted: accepted})
}

func (m *Machine) notePlaced(j *job) {
	if m.out.journalled {
		m.out.note(fact.Fact{Placed: &fact.Placed{Number: j.id, Size: j.size, Nodes: j.account().Nodes, Started: j.began}})
	}
}

// noteEnded is for a job whose result is final, which that of a group's head is only with the group's end.
func (m *Machine) noteEnded(j *job) {
	if !m.out.journalled || j.carriedOver {
		return
	}
	info := j.describe()
	if err := j.result.Err; err != nil {
		info.Reason = err.Message
	}
	m.out.note(fact.Fact{Ended: &fact.Ended{Number: j.id, Info: info, Origin: j.origin}})
}

func (m *Machine) noteEnd() {
	m.out.note(fact.Fact{Event: &api.Event{Type: api.EventDVMEnded, Time: m.now, Message: m.whyClosing().Message}})
	m.out.note(fact.Fact{DVM: &fact.DVM{Name: m.Status.Name, Closed: true}})
}

// suspend ends the DVM. With a journal, the jobs that wait or could run again are left for the
// next DVM: it is a signal that ends a batch job, and the user has not given them up.
func (m *Machine) suspend() {
	if m.out.journalled && !m.closing {
		m.suspended = true
		for _, j := range m.jobs.live {
			head := j.group.head
			head.carriedOver = head.Waiting() || head.mayRunAgain()
		}
	}
	m.shutDown()
}

// recall begins a DVM that has a journal, with what that holds of earlier ones.
func (m *Machine) recall(past *fact.Ledger) {
	if past == nil {
		return
	}
	m.out.note(fact.Fact{DVM: &fact.DVM{Name: m.Status.Name, BatchJob: m.Status.BatchJob}})
	m.announceController("has begun " + m.Status.Name)
	m.jobs.lastID = past.Numbers.Job
	m.tree.ReserveVpids(past.Numbers.Vpid)
	m.pastDrains = past.Drained
	m.jobs.recalled = map[string]wire.JobID{}
	for _, f := range past.History {
		if f.Ended != nil {
			m.jobs.recallEnded(f.Ended)
		}
	}

	// Each is taken in before any ends, so that those that come after it hear of that.
	user := &tool{Requester: session.Requester{Name: m.Status.Name + "@journal", User: true}}
	user.files = new(fileclaims.Group).Join()
	groups := map[wire.JobID]*jobGroup{}
	var lost []*job
	for _, old := range past.Jobs() {
		j := m.recallJob(old, user)
		groups[j.Arrival()] = j.group
		if j.err != nil {
			lost = append(lost, j)
		}
	}
	for _, old := range past.Jobs() {
		j := m.jobs.live[old.Number]
		for _, first := range old.After {
			if g := groups[first]; g != nil { // Any other has succeeded, or this would have failed.
				j.after = append(j.after, g)
			}
		}
		if j.after == nil {
			m.enqueue(j)
		}
		m.runAfter(j)
	}
	for _, j := range lost {
		m.fail(j, j.err)
	}
}

func (t *jobTable) recallEnded(e *fact.Ended) {
	info := &e.Info
	j := &job{
		id: e.Number, name: info.ID, state: api.JobEnded, parent: info.Parent, result: e.Result(),
		label: info.Name, command: info.Command, size: info.Size,
	}
	j.err = j.result.Err
	j.group = &jobGroup{head: j, err: j.err}
	t.recalled[j.name] = j.id
	t.ended.Add(j.id, j)
}

// partOfAnother reports whether a job makes no sense without one that runs. No later DVM runs it.
func partOfAnother(spec *api.Spec) bool { return spec.Joined || spec.Within || spec.Beside != nil }

// leftToResume reports whether a job is a task of a prun that is not detached. If that is lost with
// the controller, its --resume runs the task, so the DVM must not.
func leftToResume(spec *api.Spec) bool { return spec.Task && spec.Origin == "" }

// diesWithItsHost reports whether a job that is being placed would leave nothing to run again or to
// go on, were the controller's host lost: it runs only there, for a prun that does too.
func (j *job) diesWithItsHost() bool {
	followers := j.group.flow.Followers()
	local := len(followers) > 0 && followers[0].Owner && followers[0].Call.tool.daemon == 0
	return local && leftToResume(j.spec) && len(j.shares) == 1 && j.shares[0].Vpid == 0
}

// recallJob makes a job that had not ended wait, with no tool. It has an error if it is to end.
func (m *Machine) recallJob(old *fact.Job, user *tool) *job {
	var j *job
	var refusal *api.Error
	bare := &api.Spec{Name: old.Info.Name, Apps: []api.App{{Command: old.Info.Command}}}
	if old.Spec != nil {
		bare.Origin = old.Spec.Origin
		j, refusal = m.placer.vet(unattended(*old.Spec), user, nil)
	}
	if j == nil || refusal != nil {
		j = &job{state: api.JobWaiting, submission: &submission{spec: bare}, size: old.Info.Size}
	}
	if old.Placed != nil || old.Spec == nil {
		j.err = api.Errorf(api.CodeNodeLost, "the job was lost with its DVM")
	} else if refusal != nil {
		j.err = api.Errorf(refusal.Code, "the job cannot run in the DVM that was formed afresh: %s", refusal.Message)
	}
	j.descendFrom(user, nil)
	j.allowRetries(user.Requester)
	m.jobs.addAs(j, old.Number)
	j.accepted, j.parent, j.formerly = *old.Info.Submitted, old.Info.Parent, old.Placed
	m.takeIn(j, user.Requester, nil)
	if old.Placed != nil {
		j.size = old.Placed.Size
	}
	if r := j.retries(); r != nil && old.Retry != nil {
		m.jobs.recallAttempts(r, j.group, old.Retry)
	}
	return j
}

// unattended returns a job's spec for a DVM that has neither its tool nor the nodes that it added.
func unattended(spec api.Spec) *api.Spec {
	spec.Detach, spec.Queue = true, true
	spec.AddHosts, spec.Activate, spec.After = api.Hosts{}, api.Hosts{}, nil
	if spec.Input == nil {
		spec.Stdin = api.StdinNone
	}
	return &spec
}

// recallAttempts has a group's first attempt stand for its latest again.
func (t *jobTable) recallAttempts(r *retry, g *jobGroup, old *fact.Retry) {
	r.attempt, r.left, r.earlier = old.Attempt, r.spec.Retries+1-old.Attempt, slices.Clone(old.Earlier)
	last := r.earlier[len(r.earlier)-1]
	r.lastErr = api.Errorf(api.CodeFailed, "%s", last.Error).WithStatus(last.Exit).WithNode(last.Node)
	if r.first = t.ended.Find(old.First); r.first == nil {
		r.first = &job{state: api.JobEnded, result: &api.Result{Exit: r.earlier[0].Exit}}
		t.addAs(r.first, old.First)
		delete(t.live, old.First)
	}
	r.first.group, r.first.superseded, r.first.accepted = g, true, g.head.accepted
	t.attempts[old.First] = r.first
}

// recallDrains keeps the nodes drained that an earlier DVM had so.
func (m *Machine) recallDrains() {
	for _, n := range m.pool.All() {
		n.drained = m.pastDrains[n.Name]
	}
	m.pastDrains = nil
}
