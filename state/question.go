package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/timers"
)

// questionLimit bounds the wait for daemons to say what their ranks are doing.
const questionLimit = 3 * time.Second

// A question asks a job's daemons about its ranks.
type question struct {
	id    uint64
	job   *job
	ranks []api.RankInfo
	// silent has the daemons that have yet to answer.
	silent map[wire.Vpid]bool
	timer  *timers.Timer
	// call is the query to answer. It is nil if the job has reached its time limit, and
	// is to fail with a report.
	call *call
}

// askRanks finds out what each rank of a launched job is doing, for a question's call.
func (m *Machine) askRanks(j *job, c *call) {
	q := &question{id: m.next(), job: j, ranks: make([]api.RankInfo, j.size), silent: map[wire.Vpid]bool{}, call: c}
	for _, s := range j.shares {
		state := api.RankExited
		if !s.done {
			state = api.RankUnknown
			q.silent[s.Vpid] = true
		}
		for _, rank := range s.Ranks() {
			app, _ := j.launch.AppOf(rank)
			program := j.spec.Apps[app].Command[0]
			q.ranks[rank] = api.RankInfo{Rank: rank, App: app, Node: s.Node, Program: program, State: state}
		}
	}
	m.questions[q.id] = q
	q.timer = m.after(questionLimit, questionTimeout{q})
	m.out.sendJob(j, &wire.AskRanks{Job: j.id, Question: q.id, Usage: c != nil})
}

// answer takes a daemon's answer, and reports whether all have come.
func (q *question) answer(from wire.Vpid, ranks []api.RankInfo) (complete bool) {
	for _, info := range ranks {
		if info.Rank >= 0 && info.Rank < len(q.ranks) {
			q.ranks[info.Rank] = info
		}
	}
	delete(q.silent, from)
	return len(q.silent) == 0
}

// shareEnded stops waiting for a share, and reports whether it was the last.
func (q *question) shareEnded(s *share) (complete bool) {
	if q.job != s.job || !q.silent[s.Vpid] {
		return false
	}
	for _, rank := range s.Ranks() {
		q.ranks[rank].State = api.RankExited
	}
	return q.answer(s.Vpid, nil)
}

// closeQuestion acts on the answers that have come.
func (m *Machine) closeQuestion(q *question) {
	m.timers.Stop(q.timer)
	delete(m.questions, q.id)
	j := q.job
	if q.call != nil {
		m.out.finish(q.call, j.facts(q.ranks))
		return
	}
	if j.state != api.JobEnded && j.err.Code == api.CodeTimeout {
		j.explain(summarize(q.ranks)...)
	}
	m.fail(j, j.err)
	hurry(&m.out, j.affected())
}

// summarize says, in a line for each state, which ranks are in it. If some wait
// in a fence, it says which have not come.
func summarize(ranks []api.RankInfo) (lines []string) {
	fenced := slices.ContainsFunc(ranks, func(r api.RankInfo) bool { return r.State == api.RankInFence })
	for _, group := range []struct {
		state  api.RankState
		phrase string
		absent bool
	}{
		{api.RankInFence, "waiting in a fence", false},
		{api.RankInitialized, "running, initialized", true},
		{api.RankRunning, "running, not initialized", true},
		{api.RankStarting, "not started", false},
		{api.RankFinalized, "finalized", false},
		{api.RankExited, "exited", false},
		{api.RankUnknown, "no answer from the node", false},
	} {
		var members []int
		for _, r := range ranks {
			if r.State == group.state {
				members = append(members, r.Rank)
			}
		}
		if len(members) == 0 {
			continue
		}
		line := fmt.Sprintf("  %s: %s", rankList(members), group.phrase)
		if fenced && group.absent {
			first := ranks[members[0]]
			line += fmt.Sprintf(", not yet at the fence (the first is pid %d on %s)", first.Pid, first.Node)
		}
		lines = append(lines, line)
	}
	return lines
}

// rankList names ranks for a message: "rank 3" or "ranks 0-2,5".
func rankList(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	list := idset.Of(ranks...).String()
	if len(list) > 200 {
		return fmt.Sprintf("%d ranks (%s...)", len(ranks), list[:60])
	}
	return "ranks " + list
}
