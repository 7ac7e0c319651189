package state_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
	"github.com/goprte/goprte/test/sim"
)

// threeLevels has c and d under a, and e and f under b.
func threeLevels() state.Config {
	return state.Config{Nodes: sim.Nodes(2, "a", "b", "c", "d", "e", "f"), Radix: 2}
}

func byNode(s *api.Spec) { s.Apps[0].MapBy = "node" }

// stacks requires an answer to be as listed, each "RANKS NODES" and the last frame or the note.
func (s *story) stacks(c *sim.Call, want ...string) {
	s.t.Helper()
	require.NotNil(s.t, c.Facts, "%v", c.Err)
	var got []string
	for _, stack := range c.Facts.Stacks {
		last := strings.Join(stack.Frames[max(len(stack.Frames)-1, 0):], "")
		got = append(got, stack.Ranks+" "+stack.Nodes+" "+last+stack.Note)
	}
	require.Equal(s.t, want, got)
}

func TestStacksComeMergedFromEveryLevel(t *testing.T) {
	underBothLaunchers(t, threeLevels, func(s *story) {
		c := s.user.Do(job(lasting, 12, byNode))
		s.stacks(s.Tool("f", "").Do(&wire.ShowStacks{Job: c.Job}),
			"0 a fsync", "1,3,5,7,9,11 b,d,f PMPI_Recv", "2,4,6,8,10 a,c,e PMPI_Send")
		s.running(c)
	})
}

func TestStacksPassThroughDaemonsThatHaveNoRanks(t *testing.T) {
	s := begin(t, sim.Options{Config: threeLevels()}).formed()
	c := s.user.Do(job(lasting, 2, on("f:2")))
	s.stacks(s.user.Do(&wire.ShowStacks{Job: c.Job}), "0 f fsync", "1 f PMPI_Recv")
}

func TestASilentNodeIsNamedAndHidesNoOther(t *testing.T) {
	s := begin(t, sim.Options{Config: threeLevels()}).formed()
	c := s.user.Do(job(lasting, 6, byNode, func(spec *api.Spec) { spec.Recover = true }))
	s.Cut("f")
	asked := s.user.Send(&wire.ShowStacks{Job: c.Job})
	s.Run(wire.StacksTimeout(2))
	s.stacks(asked, "0 a fsync", "1,3 b,d PMPI_Recv", "2,4 c,e PMPI_Send", "5 f no answer from the node")
	s.Run(sim.LinkTimeout)
	s.stacks(s.user.Do(&wire.ShowStacks{Job: c.Job}), "0 a fsync", "1,3 b,d PMPI_Recv", "2,4 c,e PMPI_Send", "5 f ended")
}

func TestOnlyALaunchedJobHasStacks(t *testing.T) {
	s := dvm(t, "a")
	ended := s.user.Do(job(brief, 1))
	s.user.Do(job(lasting, 2))
	waiting := s.user.Do(job(brief, 1, queued))
	s.refused(s.user.Do(&wire.ShowStacks{Job: ended.Job}), api.CodeNotFound, "has ended")
	s.refused(s.user.Do(&wire.ShowStacks{Job: waiting.Job}), api.CodeNotFound, "waiting for free resources")
	s.refused(s.user.Do(&wire.ShowStacks{Job: "99"}), api.CodeNotFound, "not found")
}

func TestATimeoutShowsTheStacksAndThenTheState(t *testing.T) {
	s := dvm(t, "a")
	c := s.user.Do(job(lasting, 2, func(spec *api.Spec) {
		spec.Timeout, spec.ReportStacks, spec.ReportState = 5*time.Second, true, true
	}))
	s.Run(5 * time.Second)
	s.failed(c, 110, `the job was stopped at its time limit of 5s
main                 0-1 on a
├─ write_checkpoint  0 on a
│  └─ fsync
└─ exchange_halo     1 on a
   └─ PMPI_Recv
  rank 0: running`)
}

func TestAStalledJobShowsItsStacksUnasked(t *testing.T) {
	s := dvm(t, "a")
	c := s.user.Do(job(lasting, 2, func(spec *api.Spec) { spec.StallTimeout = 5 * time.Second }))
	s.Run(10 * time.Second)
	s.failed(c, 110, "having written nothing for 5s\nmain ")
}
