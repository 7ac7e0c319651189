package state

import (
	"cmp"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

func (m *Machine) rankFailed(s *share, f *wire.RankFailed) {
	if s == nil || f.Err == nil {
		return
	}
	j := s.job
	switch {
	case f.How.Ends(j.spec):
		m.failOf(j, f.How, f.Err)
		return
	case f.How == wire.Exited || f.How == wire.Unfinalized:
		j.err = cmp.Or(j.err, f.Err)
	default:
		j.forgiven = cmp.Or(j.forgiven, f.Err)
	}
	if j.state == api.JobStopping {
		return
	}
	m.raise(j, api.Event{Type: api.EventRankFailed, Node: s.Node, Message: f.Err.Message})
	m.effect(m.board.RanksGone(j.id, []int{f.Rank}, j.spec.Recover))
}

// failOf fails a job for what befell its ranks. If it has failed already, of what may
// be only an effect of this, the blame moves.
func (m *Machine) failOf(j *job, how wire.Failure, err *api.Error) {
	f, blame := j.family, how.Blame(j.spec, err.Status)
	shared := j.err != nil && j.err == f.blamed && (j.counts() || j.err != f.err)
	if shared && blame.Replaces(f.blame) {
		f.replace(j.err, err)
	}
	m.fail(j, err)
	if j.err == err {
		f.blamed, f.blame = err, blame
	}
}

// replace changes a failure for all of the family that share it.
func (f *family) replace(old, err *api.Error) {
	if f.err == old {
		f.err = err
	}
	for _, member := range f.live {
		if member.err == old {
			member.err = err
		}
	}
}

// shareLost deals with the ranks that went with a node's daemon.
func (m *Machine) shareLost(s *share, cause string) {
	j := s.job
	s.leave()
	if s.done {
		return
	}
	var ranks []int
	for _, rank := range s.Ranks() {
		ranks = append(ranks, rank)
	}
	err := api.Errorf(api.CodeNodeLost, "lost node %s, which ran %s: %s", s.Node, rankList(ranks), cause)
	if s.started && !wire.NodeLost.Ends(j.spec) {
		j.forgiven = cmp.Or(j.forgiven, err)
		m.raise(j, api.Event{Type: api.EventRankFailed, Node: s.Node, Message: err.Message})
		m.effect(m.board.RanksGone(j.id, ranks, true))
	} else {
		m.failOf(j, wire.NodeLost, err)
	}
	m.done(s, false)
}

// fail stops a job, and with it the jobs that it is joined to.
func (m *Machine) fail(j *job, err *api.Error) {
	if j.state == api.JobEnded {
		return
	}
	j.err = cmp.Or(j.err, err)
	doomed := []*job{j}
	if f := j.family; j == f.head || j.counts() && !j.spec.Recover {
		f.err, doomed = cmp.Or(f.err, j.err), slices.Clone(f.live)
	}
	for _, member := range doomed {
		m.stop(member, j.err)
	}
}

// counts reports whether a job's failure is its family's. A job that could not
// start has failed only the call that spawned it.
func (j *job) counts() bool {
	ran := j.run != nil && j.err != nil && j.err.Code != api.CodeCannotStart
	return j == j.family.head || !j.family.separate && ran
}
