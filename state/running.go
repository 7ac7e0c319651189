package state

import (
	"cmp"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/collective"
	"github.com/goprte/goprte/internal/transport/wire"
)

// launch commits a job to a fit.
func (m *Machine) launch(j *job, f *fit) {
	m.unhold(j)
	m.giveUpPlace(j)
	j.size = len(f.Ranks)
	m.placer.widen(j, f)
	var described *api.Map
	if j.spec.WantMap || j.spec.WantTopologies {
		described = f.describe(j)
	}
	if j.spec.DoNotLaunch || m.Mode == OnPaper {
		m.tellPlacement(j, described, f.Notes)
		m.end(j)
		return
	}
	j.run = newRun(&m.Config, j, f, m.now)
	if !j.closeGate(described, f.Notes) {
		m.tellPlacement(j, described, f.Notes)
	}
	j.phases = []api.Phase{{Name: "wait for nodes", Duration: m.now.Sub(j.accepted)}}
	for _, s := range j.shares {
		s.occupy()
	}
	j.move(&m.out, placed)
	m.notePlaced(j)
	j.shipment = unload(j.launch)
	if m.out.journalled && j.diesWithItsHost() && len(m.jobs.live) > len(j.shares[0].node.shares) {
		m.out.do(Send{To: []wire.Vpid{0}, Message: j.launch, Hasty: true})
	} else {
		m.out.sendJob(j, j.launch)
	}
	j.ship(&m.out)
	m.applyEffects(m.board.JobStarted(j.launch))
	if limit := j.spec.Timeout; limit > 0 {
		j.runTimer = m.after(limit, runTimeout{j})
	}
	j.feedInput(&m.out)
}

// tellPlacement sends a job's map, unless that is nil, and the notes on it.
func (m *Machine) tellPlacement(j *job, described *api.Map, notes []string) {
	if described != nil {
		m.out.tell(j, described)
	}
	for _, note := range notes {
		m.out.raise(j, api.Event{Type: api.EventNote, Message: note})
	}
}

func (m *Machine) claimFiles(s *share, names []uint64) {
	if s == nil || s.done {
		return
	}
	if fresh, granted := m.files.Claim(s, s.job.files, names); granted {
		m.out.send(s.Vpid, &wire.FilesClaimed{Job: s.job.id, Fresh: fresh})
	}
}

// filesEmptied lets those go on that waited for a share, which has started or ended.
func (m *Machine) filesEmptied(s *share) {
	for _, request := range m.files.Emptied(s) {
		m.claimFiles(request.Writer, request.Names)
	}
}

func (m *Machine) started(s *share) {
	if s == nil || s.started {
		return
	}
	j := s.job
	m.filesEmptied(s)
	s.started = true
	j.unstarted--
	if j.unstarted > 0 {
		return
	}
	j.wasLaunched = true
	j.started = m.now
	m.timers.Stop(j.spawnTimer)
	j.phases = append(j.phases, api.Phase{Name: "start ranks", Duration: m.now.Sub(j.began), Slowest: s.Node})
	j.move(&m.out, launched)
	m.heard(j.group)
	m.out.raise(j, api.Event{Type: api.EventLaunchComplete})
}

// vacated gives a job's slots back once none of its processes is left anywhere, so
// that a stalled reader of its output does not keep them from other jobs.
func (m *Machine) vacated(s *share) {
	if s == nil || s.vacated {
		return
	}
	j := s.job
	s.vacated = true
	j.occupied--
	if j.occupied > 0 || len(j.nested) > 0 || j.keepsItsPlace() {
		return
	}
	for _, s := range j.shares {
		s.freeSlots()
	}
	m.roomChanged = true
}

// done ends a share, and with the last its job.
func (m *Machine) done(s *share, report *wire.Done) {
	if s == nil {
		return
	}
	j := s.job
	if !s.started {
		m.fail(j, api.Errorf(api.CodeCannotStart, "the ranks on %s did not start", s.Node).WithNode(s.Node))
	}
	s.done = true
	m.bound(s, &wire.Bound{}) // Its daemon may have been lost before it could say.
	j.undone--
	j.succeeded = j.succeeded || report.Succeeded
	j.usage = api.SumUsage(j.usage, report.Usage)
	if report.Usage.Ranks > 0 {
		j.usage.Cores += s.coresHeld()
	}
	s.sender.Close()
	m.vacated(s)
	m.filesEmptied(s)
	s.stdinTaken(&m.out, false)
	for _, q := range inOrder(m.questions) {
		if q.shareEnded(s) {
			m.closeQuestion(q)
		}
	}
	if j.undone == 0 {
		if j.wasLaunched {
			j.phases = append(j.phases, api.Phase{Name: "run", Duration: m.now.Sub(j.started), Slowest: s.Node})
		}
		m.end(j)
	}
}

// end gives back all that a job held, and tells everyone how it fared.
func (m *Machine) end(j *job) {
	j.move(&m.out, emptied)
	delete(m.jobs.live, j.id)
	if j.run == nil {
		m.queue.Left(j.line)
	}
	m.timers.Stop(j.spawnTimer)
	m.timers.Stop(j.runTimer)
	m.unhold(j)
	m.files.Leave(j.files)
	m.roomChanged = true
	j.settleResult(m.now)
	var shares []*share
	if j.run != nil {
		shares = j.shares
		m.leaveNodes(j)
	}
	if j.retries() == nil {
		j.closeInput(&m.out)
	}
	j.raiseEnd(&m.out)
	g := j.group
	g.jobEnded(j)
	if j != g.head {
		m.noteEnded(j)
	}

	nested, lineage := j.nested, j.lineage
	j.nested = nil
	if j.outer != nil {
		j.outer.nested = without(j.outer.nested, j)
	}
	m.jobs.remember(j)
	dependents := m.settleGroup(g)

	// What follows may end other jobs, so this one is wholly gone first.
	if shares != nil {
		m.applyEffects(m.board.JobEnded(j.id))
	}
	for _, inner := range nested {
		m.fail(inner, api.Errorf(api.CodeStopped, "job %s, within which it ran, has ended", j.name))
	}
	m.ownersEnded(m.book.JobEnded(j.name, lineage))
	for _, s := range shares {
		m.depart(s.node)
	}
	for _, dependent := range dependents {
		m.predecessorEnded(dependent, g)
	}
}

// leaveNodes takes an ended job off its nodes, except for the slots that its next attempt keeps.
func (m *Machine) leaveNodes(j *job) {
	r := j.retries()
	for _, s := range j.shares {
		keep := s.slots > 0 && j.keepsItsPlace()
		s.leave()
		if keep {
			s.takeSlots()
			r.kept = append(r.kept, s)
		}
		if j.spec.Task && j.err == nil {
			m.pool.taskSucceeded(s.node)
		}
	}
	if r == nil {
		return
	}
	r.remember(j)
	if j.err == nil {
		m.upholdStrikes(j, r)
	}
}

// settleGroup runs a group again, or sends the results that are due now that one of its jobs
// has ended. If it has ended for good, it returns the jobs that waited for that.
func (m *Machine) settleGroup(g *jobGroup) (dependents []*job) {
	defer g.sendResults(&m.out)
	if len(g.live) > 0 {
		return nil
	}
	m.timers.Stop(g.stallTimer)
	if m.worthRetrying(g) {
		m.runAgain(g)
		return nil
	}
	if g.retry != nil {
		m.lastAttemptEnded(g)
	}
	m.noteEnded(g.head)
	m.allWait.groupEnded(g)
	dependents, g.dependents = g.dependents, nil
	return dependents
}

// applyEffects does what the board of collectives asks.
func (m *Machine) applyEffects(e collective.Effects) {
	for _, s := range e.Sends {
		m.out.do(Send{To: s.To, Message: s.Msg})
	}
	for _, f := range e.Failures {
		j := m.jobs.live[f.Job]
		if j == nil || j.run == nil {
			continue
		}
		var node string
		if i, _ := j.launch.Layout.Find(f.Rank); i >= 0 {
			node = j.shares[i].Node
		}
		err := api.Errorf(api.CodeRankFailed, "rank %d on %s %s", f.Rank, cmp.Or(node, "a node"), f.Reason)
		m.failWithBlame(j, wire.Exited, err.WithStatus(f.Status).WithNode(node))
	}
}
