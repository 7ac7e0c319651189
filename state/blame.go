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
		m.failWithBlame(j, f.How, f.Err)
		return
	case f.How == wire.Outlived && j.err != nil && j.state != api.JobStopping:
		joined := *j.err
		j.err = joined.WithStatus(joined.Status | f.Err.Status)
	case f.How == wire.Exited || f.How == wire.Unfinalized || f.How == wire.Outlived:
		j.err = cmp.Or(j.err, f.Err)
	default:
		j.tolerated = cmp.Or(j.tolerated, f.Err)
	}
	if j.state == api.JobStopping {
		return
	}
	m.out.raise(j, api.Event{Type: api.EventRankFailed, Node: s.Node, Message: f.Err.Message})
	m.applyEffects(m.board.RanksGone(j.id, []int{f.Rank}, wire.Cause{How: f.How, Status: f.Err.Status}, m.now))
}

// failWithBlame fails a job for what befell its ranks. If it has failed already, of
// what may be only an effect of this, the blame moves.
func (m *Machine) failWithBlame(j *job, how wire.Failure, err *api.Error) {
	g := j.group
	blame := how.Blame(j.spec, err.Status)
	shared := j.err != nil && j.err == g.blamed && (j.failsGroup() || j.err != g.err)
	if shared && blame.Replaces(g.blame) {
		g.replace(j.err, err)
	}
	m.fail(j, err)
	if j.err == err {
		g.blamed = err
		g.blame = blame
	}
}

// shareLost deals with the ranks that went with a node's daemon.
func (m *Machine) shareLost(s *share, cause string) {
	j := s.job
	s.leave()
	if s.done {
		return
	}
	ranks := s.rankNumbers()
	err := api.Errorf(api.CodeNodeLost, "lost node %s, which ran %s: %s", s.Node, rankList(ranks), cause).WithNode(s.Node)
	if s.started && !wire.NodeLost.Ends(j.spec) {
		j.tolerated = cmp.Or(j.tolerated, err)
		m.out.raise(j, api.Event{Type: api.EventRankFailed, Node: s.Node, Message: err.Message})
		m.applyEffects(m.board.RanksGone(j.id, ranks, wire.Cause{How: wire.NodeLost}, m.now))
	} else {
		m.failWithBlame(j, wire.NodeLost, err)
	}
	m.done(s, &wire.Done{})
}

// fail stops a job, and with it the jobs that it is joined to.
func (m *Machine) fail(j *job, err *api.Error) {
	if j.state == api.JobEnded {
		return
	}
	j.err = cmp.Or(j.err, err)
	failing := []*job{j}
	if g := j.group; j == g.head || j.failsGroup() && !j.spec.Recover {
		g.err = cmp.Or(g.err, j.err)
		failing = slices.Clone(g.live)
	}
	for _, member := range failing {
		m.stop(member, j.err)
	}
}
