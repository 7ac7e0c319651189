package state

import (
	"cmp"
	"slices"

	"github.com/goprte/goprte/internal/api"
)

// predecessors finds the groups that a job is to run after.
func (t *jobTable) predecessors(names []string) (groups []*jobGroup, err *api.Error) {
	for _, name := range names {
		j, err := t.find(name)
		if err != nil {
			return nil, api.Errorf(err.Code, "--after: %s", err.Message)
		}
		if head := j.group.head; j.latest() != head { // Its group's outcome need not be its own.
			const format = "--after: job %s is part of job %s, which spawned it; name that one"
			return nil, api.Errorf(api.CodeInvalid, format, j.name, head.name)
		}
		if !slices.Contains(groups, j.group) {
			groups = append(groups, j.group)
		}
	}
	return groups, nil
}

// runAfter keeps an accepted job out of the queue until those that it comes after have succeeded.
func (m *Machine) runAfter(j *job) {
	groups := j.after
	j.after = nil
	j.unmet = len(groups)
	for _, g := range groups {
		if len(g.live) == 0 {
			m.predecessorEnded(j, g)
		} else if j.Waiting() {
			g.dependents = append(g.dependents, j)
			m.wait(j, "job "+g.head.name+" to succeed")
		}
	}
}

func (m *Machine) predecessorEnded(j *job, g *jobGroup) {
	switch {
	case !j.Waiting():
	case g.err != nil:
		const format = "the job was not run, since it comes after job %s, which has failed with status %d"
		m.fail(j, api.Errorf(api.CodeFailed, format, cmp.Or(g.head.label, g.head.name), g.err.Status))
	default:
		j.unmet--
		if j.unmet == 0 {
			m.enqueue(j)
		}
	}
}

// An allWait is the calls that wait until no job is live.
type allWait struct {
	calls []*call
	// failed are the groups that failed while they waited, or earlier with no tool to hear of it.
	failed []*jobGroup
}

// unheardKept bounds the failures that are kept for a tool that may yet wait for all jobs.
const unheardKept = 1000

// groupEnded notes the failure of a group that is about to answer its followers.
func (w *allWait) groupEnded(g *jobGroup) {
	heard := len(g.flow.Followers()) > 0
	if g.err != nil && (!heard || len(w.calls) > 0) && len(w.failed) < unheardKept {
		w.failed = append(w.failed, g)
	}
}

// collected notes that a tool has asked how a group ended.
func (w *allWait) collected(g *jobGroup) {
	if len(w.calls) == 0 {
		w.failed = without(w.failed, g)
	}
}

// answer ends the calls, now that no job is live.
func (w *allWait) answer(out *outbox) {
	if len(w.calls) == 0 {
		return
	}
	result := &api.Result{}
	if len(w.failed) > 0 {
		result = w.failed[0].head.result
	}
	for _, c := range w.calls {
		out.finish(c, result)
	}
	*w = allWait{}
}
