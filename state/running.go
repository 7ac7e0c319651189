package state

import (
	"cmp"
	"slices"
	"strings"
	"syscall"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/collective"
	"github.com/goprte/goprte/internal/transport/wire"
)

// launch commits a job to a fit.
func (m *Machine) launch(j *job, f *fit) {
	m.unhold(j)
	j.size = len(f.Ranks)
	if j.spec.WantMap || j.spec.WantTopologies {
		m.tell(j, f.describe(j))
	}
	for _, note := range f.Notes {
		m.raise(j, api.Event{Type: api.EventNote, Message: note})
	}
	if j.spec.DoNotLaunch || m.Mode == OnPaper {
		m.end(j)
		return
	}
	j.run = m.lay(j, f)
	j.phases = []api.Phase{{Name: "wait for nodes", Duration: m.now.Sub(j.accepted)}}
	for _, s := range j.shares {
		s.occupy()
	}
	m.moveJob(j, placed)
	m.sendJob(j, j.launch)
	m.effect(m.board.JobStarted(j.launch))
	if limit := j.spec.Timeout; limit > 0 {
		j.timeout = m.after(limit, func() { m.timedOut(j) })
	}
	m.feedInput(j)
}

// sendJob sends a message to each daemon that still has ranks of a job.
func (m *Machine) sendJob(j *job, message wire.Message) {
	to := make([]wire.Vpid, 0, j.undone)
	for _, s := range j.shares {
		if !s.done {
			to = append(to, s.Vpid)
		}
	}
	m.do(Send{To: to, Message: message})
}

func (m *Machine) started(s *share) {
	if s == nil || s.started {
		return
	}
	j := s.job
	m.filesEmptied(s)
	s.started, j.unstarted = true, j.unstarted-1
	if j.unstarted > 0 {
		return
	}
	j.wasLaunched, j.started = true, m.now
	j.spawnTimeout.stop()
	j.phases = append(j.phases, api.Phase{Name: "start ranks", Duration: m.now.Sub(j.began), Slowest: s.Node})
	m.moveJob(j, launched)
	m.raise(j, api.Event{Type: api.EventLaunchComplete})
}

func (m *Machine) warned(s *share, text string) {
	if s != nil {
		m.raise(s.job, api.Event{Type: api.EventNote, Node: s.Node, Message: "warning: " + text})
	}
}

// vacated gives a job's slots back once none of its processes is left anywhere, so
// that a stalled reader of its output does not keep them from other jobs.
func (m *Machine) vacated(s *share) {
	if s == nil || s.vacated {
		return
	}
	j := s.job
	s.vacated, j.occupied = true, j.occupied-1
	if j.occupied > 0 || len(j.helpers) > 0 {
		return
	}
	for _, s := range j.shares {
		s.freeSlots()
	}
	m.roomChanged = true
}

func (m *Machine) done(s *share, succeeded bool) {
	if s == nil {
		return
	}
	j := s.job
	if !s.started {
		m.fail(j, api.Errorf(api.CodeCannotStart, "the ranks on %s did not start", s.Node))
	}
	s.done, j.undone, j.succeeded = true, j.undone-1, j.succeeded || succeeded
	m.vacated(s)
	m.filesEmptied(s)
	m.stdinTaken(s, false)
	m.unanswered(s)
	if j.undone == 0 {
		if j.wasLaunched {
			j.phases = append(j.phases, api.Phase{Name: "run", Duration: m.now.Sub(j.started), Slowest: s.Node})
		}
		m.end(j)
	}
}

func (m *Machine) stop(j *job, err *api.Error) {
	if j.state == api.JobStopping || j.state == api.JobEnded {
		return
	}
	j.err = cmp.Or(j.err, err)
	if m.moveJob(j, failed); j.run == nil {
		m.end(j)
		return
	}
	m.sendJob(j, &wire.Stop{Job: j.id})
}

// hurry has the end of stopped jobs wait for no reader of their output, since
// somebody waits for that end.
func (m *Machine) hurry(jobs []*job) {
	for _, j := range jobs {
		if j.state == api.JobStopping && j.run != nil && !j.hurried {
			j.hurried = true
			m.sendJob(j, &wire.Stop{Job: j.id, Hurry: true})
		}
	}
}

// end gives back all that a job held, and tells everyone how it fared.
func (m *Machine) end(j *job) {
	m.moveJob(j, emptied)
	delete(m.jobs, j.id)
	j.spawnTimeout.stop()
	j.timeout.stop()
	m.unhold(j)
	m.closeInput(j)
	m.files.leave(j.files)
	m.roomChanged = true

	j.result = &api.Result{Job: j.name}
	var shares []*share
	if j.run != nil {
		if shares = j.shares; !j.succeeded {
			j.err = cmp.Or(j.err, j.forgiven)
		}
		j.result.Elapsed, j.result.Phases = m.now.Sub(j.began), j.phases
	}
	for _, s := range shares {
		s.leave()
		j.result.Nodes = append(j.result.Nodes, s.Node)
	}
	ending := api.Event{Type: api.EventFailedToLaunch, Exit: new(int)}
	if j.err != nil {
		j.result.Exit, j.result.Err = j.err.Status, j.err
		if *ending.Exit, ending.Message = j.err.Status, j.err.Message; !j.wasLaunched {
			m.raise(j, ending)
		}
	}
	ending.Type = api.EventJobEnded
	m.raise(j, ending)
	m.conclude(j)

	helpers, lineage := j.helpers, j.lineage
	if j.helpers = nil; j.host != nil {
		j.host.helpers = without(j.host.helpers, j)
	}
	m.remember(j)
	if shares != nil {
		m.effect(m.board.JobEnded(j.id))
	}
	for _, helper := range helpers {
		m.fail(helper, api.Errorf(api.CodeStopped, "job %s, within which it ran, has ended", j.name))
	}
	m.expire(m.book.JobEnded(j.name, lineage))
	for _, s := range shares {
		m.depart(s.node)
	}
}

// effect does what the board of collectives asks.
func (m *Machine) effect(e collective.Effects) {
	for _, s := range e.Sends {
		m.do(Send{To: s.To, Message: s.Msg})
	}
	for _, f := range e.Failures {
		j := m.jobs[f.Job]
		if j == nil || j.run == nil {
			continue
		}
		node := "a node"
		if i, _ := j.launch.Layout.Find(f.Rank); i >= 0 {
			node = j.shares[i].Node
		}
		err := api.Errorf(api.CodeRankFailed, "rank %d on %s %s", f.Rank, node, f.Reason)
		m.failOf(j, wire.Exited, err.WithStatus(f.Status))
	}
}

func (m *Machine) timedOut(j *job) {
	message := "the job was stopped at its time limit of " + j.spec.Timeout.String()
	if !j.spec.ReportState {
		m.fail(j, api.Errorf(api.CodeTimeout, "%s", message))
		m.hurry(j.kin())
		return
	}
	j.err = cmp.Or(j.err, api.Errorf(api.CodeTimeout, "%s", message))
	m.askRanks(j, func(ranks []api.RankInfo) {
		if j.state != api.JobEnded && j.err.Code == api.CodeTimeout {
			j.err = api.Errorf(api.CodeTimeout, "%s\n%s", message, strings.Join(summarize(ranks), "\n"))
		}
		m.fail(j, j.err)
		m.hurry(j.kin())
	})
}

// steer finds a job that a tool may signal or stop. A job's tools may do that to
// the job itself and to those that descend from it.
func (m *Machine) steer(c *call, name string) (*job, *api.Error) {
	j, err := m.find(name)
	if err == nil && !c.tool.User && j.state != api.JobEnded && j.name != c.tool.Name && !slices.Contains(j.lineage, c.tool.Name) {
		return nil, api.Errorf(api.CodeNoPermission, "no permission: job %s did not spawn job %s", c.tool.Name, j.name)
	}
	return j, err
}

// kin lists the live jobs that a request about j applies to.
func (j *job) kin() []*job {
	if j == j.family.head {
		return slices.Clone(j.family.live)
	}
	if j.state == api.JobEnded {
		return nil
	}
	return []*job{j}
}

func (m *Machine) stopJob(c *call, r *wire.StopJob) *api.Error {
	j, err := m.steer(c, r.Job)
	if err != nil {
		return err
	}
	if m.finish(c, nil); r.IfWaiting && j.state != api.JobWaiting {
		return nil
	}
	cause := stoppedBy(syscall.SIGTERM)
	if r.Cause != nil {
		cause = api.Errorf(r.Cause.Code, "%s", r.Cause.Message).WithStatus(r.Cause.Status)
	}
	m.halt(j, cause)
	for _, member := range j.kin() {
		if r.Now && !member.killed {
			member.killed = true
			m.sendJob(member, &wire.Stop{Job: member.id, Now: true})
		}
	}
	return nil
}

// halt stops a job on request. For the head of a family that is the whole of it,
// even once the head's own ranks have ended.
func (m *Machine) halt(j *job, cause *api.Error) {
	if f := j.family; j == f.head && len(f.live) > 0 {
		f.err = cmp.Or(f.err, j.err, cause)
	}
	for _, member := range j.kin() {
		m.stop(member, cause)
	}
	m.hurry(j.kin())
}

func stoppedBy(sig syscall.Signal) *api.Error {
	return api.Errorf(api.CodeStopped, "the job was stopped on request").WithStatus(api.StatusSignalBase + int(sig))
}

func (m *Machine) signalJob(c *call, r *wire.SignalJob) *api.Error {
	j, err := m.steer(c, r.Job)
	switch {
	case err != nil:
		return err
	case r.Signal < 1 || r.Signal > 64:
		return api.Errorf(api.CodeInvalid, "there is no signal %d", r.Signal)
	case len(r.Ranks) > 0 && (slices.Min(r.Ranks) < 0 || slices.Max(r.Ranks) >= j.size):
		return api.Errorf(api.CodeInvalid, "job %s has only the ranks 0 to %d", j.name, j.size-1)
	}
	defer m.finish(c, nil) // A tool may suspend this process as soon as it has its answer.
	for _, member := range j.kin() {
		switch sig := syscall.Signal(r.Signal); {
		case member != j && len(r.Ranks) > 0 || member.state == api.JobEnded:
		case member.run != nil:
			m.sendJob(member, &wire.Signal{Job: member.id, Signal: r.Signal, Ranks: r.Ranks})
		case sig == syscall.SIGHUP || sig == syscall.SIGINT || sig == syscall.SIGQUIT || sig == syscall.SIGABRT || sig == syscall.SIGKILL || sig == syscall.SIGTERM:
			m.fail(member, stoppedBy(sig))
		}
	}
	return nil
}
