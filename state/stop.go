package state

import (
	"cmp"
	"slices"
	"strings"
	"syscall"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// stop has one job's ranks ended. err is its failure, unless it has one already.
func (m *Machine) stop(j *job, err *api.Error) {
	if j.state == api.JobStopping || j.state == api.JobEnded {
		return
	}
	j.err = cmp.Or(j.err, err)
	j.move(&m.out, failed)
	if j.run == nil {
		m.end(j)
		return
	}
	m.out.sendJob(j, &wire.Stop{Job: j.id})
}

// hurry has the end of stopped jobs wait for no reader of their output, since
// somebody waits for that end.
func hurry(out *outbox, jobs []*job) {
	for _, j := range jobs {
		if j.state == api.JobStopping && j.run != nil && !j.hurried {
			j.hurried = true
			out.sendJob(j, &wire.Stop{Job: j.id, Hurry: true})
		}
	}
}

// timedOut stops a job at its time limit.
func (m *Machine) timedOut(j *job) {
	reason := "the job was stopped at its time limit of " + j.spec.Timeout.String()
	if j.spec.ReportStacks {
		m.failWithStacks(j, reason)
		return
	}
	j.err = cmp.Or(j.err, api.Errorf(api.CodeTimeout, "%s", reason))
	m.stopHung(j)
}

// stopHung fails a job with the error that it has been given. If it is to report its
// state, that waits for its daemons to say what the ranks are doing.
func (m *Machine) stopHung(j *job) {
	if j.spec.ReportState {
		m.askRanks(j, nil)
		return
	}
	m.fail(j, j.err)
	hurry(&m.out, j.affected())
}

// explain adds lines of detail to the failure of a live job.
func (j *job) explain(lines ...string) {
	explained := *j.err
	explained.Message = strings.Join(append([]string{j.err.Message}, lines...), "\n")
	j.group.replace(j.err, &explained)
}

func (m *Machine) stopJob(c *call, r *wire.StopJob) *api.Error {
	j, err := m.jobs.findControlled(c.tool, r.Job)
	if err != nil {
		return err
	}
	m.out.finish(c, nil)
	j.noMoreAttempts()
	if r.IfWaiting && j.state != api.JobWaiting {
		return nil
	}
	cause := stoppedBy(syscall.SIGTERM)
	if r.Cause != nil {
		cause = api.Errorf(r.Cause.Code, "%s", r.Cause.Message).WithStatus(r.Cause.Status).WithNode(r.Cause.Node)
	}
	m.halt(j, cause)
	for _, member := range j.affected() {
		if r.Now && !member.killed {
			member.killed = true
			m.out.sendJob(member, &wire.Stop{Job: member.id, Now: true})
		}
	}
	return nil
}

// halt stops a job on request. For the head of a group that is the whole of it,
// even once the head's own ranks have ended.
func (m *Machine) halt(j *job, cause *api.Error) {
	j.noMoreAttempts()
	if g := j.group; j == g.head && len(g.live) > 0 {
		g.err = cmp.Or(g.err, j.err, cause)
	}
	for _, member := range j.affected() {
		m.stop(member, cause)
	}
	hurry(&m.out, j.affected())
}

func stoppedBy(sig syscall.Signal) *api.Error {
	return api.Errorf(api.CodeStopped, "the job was stopped on request").WithStatus(api.StatusSignalBase + int(sig))
}

// endingSignals fail a job that has no ranks yet to take them.
var endingSignals = []syscall.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGKILL, syscall.SIGTERM,
}

func (m *Machine) signalJob(c *call, r *wire.SignalJob) *api.Error {
	j, err := m.jobs.findControlled(c.tool, r.Job)
	switch {
	case err != nil:
		return err
	case r.Signal < 1 || r.Signal > 64:
		return api.Errorf(api.CodeInvalid, "there is no signal %d", r.Signal)
	case len(r.Ranks) > 0 && (slices.Min(r.Ranks) < 0 || slices.Max(r.Ranks) >= j.size):
		return api.Errorf(api.CodeInvalid, "job %s has only the ranks 0 to %d", j.name, j.size-1)
	}
	defer m.out.finish(c, nil) // A tool may suspend this process as soon as it has its answer.
	sig := syscall.Signal(r.Signal)
	if len(r.Ranks) == 0 && slices.Contains(endingSignals, sig) {
		j.noMoreAttempts()
	}
	m.signalled(j.group, sig)
	for _, member := range j.affected() {
		switch {
		case member != j && len(r.Ranks) > 0 || member.state == api.JobEnded:
		case member.run != nil:
			m.out.sendJob(member, &wire.Signal{Job: member.id, Signal: r.Signal, Ranks: r.Ranks})
		case slices.Contains(endingSignals, sig):
			m.fail(member, stoppedBy(sig))
		}
	}
	return nil
}
