package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/transport/wire"
)

// questionLimit bounds the wait for daemons to say what their ranks are doing.
const questionLimit = 3 * time.Second

// A question asks a job's daemons about its ranks.
type question struct {
	id      uint64
	job     *job
	ranks   []api.RankInfo
	silent  map[wire.Vpid]bool
	timeout *timer
	then    func([]api.RankInfo)
}

// askRanks calls then with what each rank of a launched job is doing.
func (m *Machine) askRanks(j *job, then func([]api.RankInfo)) {
	q := &question{id: m.next(), job: j, ranks: make([]api.RankInfo, j.size), silent: map[wire.Vpid]bool{}, then: then}
	for _, s := range j.shares {
		state := api.RankExited
		if !s.done {
			state, q.silent[s.Vpid] = api.RankUnknown, true
		}
		for _, rank := range s.Ranks() {
			app, _ := j.launch.AppOf(rank)
			q.ranks[rank] = api.RankInfo{Rank: rank, App: app, Node: s.Node, Program: j.spec.Apps[app].Command[0], State: state}
		}
	}
	m.questions[q.id] = q
	q.timeout = m.after(questionLimit, func() { m.closeQuestion(q) })
	m.sendJob(j, &wire.AskRanks{Job: j.id, Question: q.id})
}

func (m *Machine) rankStates(d *daemon, states *wire.RankStates) {
	if q := m.questions[states.Question]; q != nil {
		for _, info := range states.Ranks {
			if info.Rank >= 0 && info.Rank < len(q.ranks) {
				q.ranks[info.Rank] = info
			}
		}
		m.answered(q, d.Vpid)
	}
}

// unanswered stops waiting for a share that has ended.
func (m *Machine) unanswered(s *share) {
	for _, q := range inOrder(m.questions) {
		if q.job == s.job && q.silent[s.Vpid] {
			for _, rank := range s.Ranks() {
				q.ranks[rank].State = api.RankExited
			}
			m.answered(q, s.Vpid)
		}
	}
}

func (m *Machine) answered(q *question, by wire.Vpid) {
	if delete(q.silent, by); len(q.silent) == 0 {
		m.closeQuestion(q)
	}
}

func (m *Machine) closeQuestion(q *question) {
	q.timeout.stop()
	delete(m.questions, q.id)
	q.then(q.ranks)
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
			line += fmt.Sprintf(", not yet at the fence (the first is pid %d on %s)", ranks[members[0]].Pid, ranks[members[0]].Node)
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
