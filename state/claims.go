package state

import (
	"slices"

	"github.com/goprte/goprte/internal/transport/wire"
)

// fileClaims says which output files are in use, by the hashes of their names. A file
// is emptied by the first job that claims it, and stays claimed until that job's run
// has ended, so that no job destroys the output of another that runs, or of its own run.
type fileClaims struct {
	byName map[uint64]*fileClaim
	// waiting has the claims of files that an earlier job may be emptying just now.
	waiting []pendingClaim
}

type fileClaim struct {
	// runs counts the fileRuns that hold it.
	runs int
	// emptying holds until the share that was told to empty it has started.
	emptying bool
}

type pendingClaim struct {
	share *share
	names []uint64
}

// A fileRun is a tool, the jobs that it starts and those that they do.
type fileRun struct {
	// members counts those of them that have not ended.
	members int
	names   map[uint64]bool
}

// join returns the run, with one more member.
func (r *fileRun) join() *fileRun {
	r.members++
	return r
}

// leave takes a member from a run, whose files are free once the last has gone.
func (c *fileClaims) leave(r *fileRun) {
	r.members--
	if r.members > 0 {
		return
	}
	for name := range r.names {
		c.byName[name].runs--
		if c.byName[name].runs == 0 {
			delete(c.byName, name)
		}
	}
	r.names = nil
}

// blocked reports whether one of the files may be being emptied.
func (c *fileClaims) blocked(names []uint64) bool {
	return slices.ContainsFunc(names, func(name uint64) bool {
		claim := c.byName[name]
		return claim != nil && claim.emptying
	})
}

// take claims files for a share, and returns those that it may empty.
func (c *fileClaims) take(s *share, names []uint64) (fresh []uint64) {
	run := s.job.files
	if c.byName == nil {
		c.byName = map[uint64]*fileClaim{}
	}
	if run.names == nil {
		run.names = map[uint64]bool{}
	}
	for _, name := range names {
		claim := c.byName[name]
		if claim == nil {
			claim = &fileClaim{emptying: true}
			c.byName[name] = claim
			fresh = append(fresh, name)
		}
		if !run.names[name] {
			run.names[name] = true
			claim.runs++
		}
	}
	s.emptied = fresh
	return fresh
}

func (m *Machine) claimFiles(s *share, names []uint64) {
	switch {
	case s == nil || s.done:
	case m.files.blocked(names):
		m.files.waiting = append(m.files.waiting, pendingClaim{s, names})
	default:
		m.send(s.Vpid, &wire.FilesClaimed{Job: s.job.id, Fresh: m.files.take(s, names)})
	}
}

// filesEmptied lets those go on that waited for a share, which has started or ended.
func (m *Machine) filesEmptied(s *share) {
	if s.emptied == nil {
		return
	}
	for _, name := range s.emptied {
		m.files.byName[name].emptying = false
	}
	waiting := m.files.waiting
	s.emptied, m.files.waiting = nil, nil
	for _, claim := range waiting {
		m.claimFiles(claim.share, claim.names)
	}
}
