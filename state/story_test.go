package state_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
	"github.com/goprte/goprte/test/sim"
)

// A story is a simulated DVM, and a tool of the user's on its controller. Besides
// what each test asks, the simulator's invariants must hold throughout.
type story struct {
	*sim.World
	t    *testing.T
	user *sim.Tool
	// events has all that the DVM raised once it had formed.
	events *sim.Call
}

// Programs that the stories run.
var (
	brief   = sim.Program{Runs: time.Millisecond, Lines: 1}
	lasting = sim.Program{}
)

func begin(t *testing.T, o sim.Options) *story {
	s := &story{World: sim.New(o), t: t}
	t.Cleanup(func() { require.Empty(t, s.Violations) })
	return s
}

func (s *story) formed() *story {
	s.Settle()
	s.user = s.Tool("head", "")
	s.events = s.user.Do(&wire.Subscribe{})
	return s
}

// dvm forms a DVM of the named nodes, with two slots each.
func dvm(t *testing.T, names ...string) *story {
	return begin(t, sim.Options{Config: state.Config{Nodes: sim.Nodes(2, names...)}}).formed()
}

// underBothLaunchers tells a story with daemons that are logged in to, and again
// with daemons that dial in.
func underBothLaunchers(t *testing.T, config func() state.Config, tell func(*story)) {
	for name, callback := range map[string]bool{"login": false, "callback": true} {
		t.Run(name, func(t *testing.T) { tell(begin(t, sim.Options{Config: config(), Callback: callback}).formed()) })
	}
}

func hosts(list string) api.Hosts { return api.Hosts{Lists: []string{list}} }

func grow(list string) *wire.Grow { return &wire.Grow{Change: api.Change{Hosts: hosts(list)}} }

// An option changes a job.
type option func(*api.Spec)

func on(list string) option     { return func(s *api.Spec) { s.Apps[0].Hosts = hosts(list) } }
func adding(list string) option { return func(s *api.Spec) { s.AddHosts = hosts(list) } }
func queued(s *api.Spec)        { s.Queue = true }
func detached(s *api.Spec)      { s.Detach = true }
func joined(s *api.Spec)        { s.Joined = true }

func in(reservations ...*api.Reservation) option {
	return func(s *api.Spec) {
		for _, r := range reservations {
			s.Targets = append(s.Targets, api.Target{ID: r.ID})
		}
	}
}

func job(p sim.Program, procs int, options ...option) *wire.Spawn {
	spec := p.Spec(procs)
	for _, o := range options {
		o(spec)
	}
	return &wire.Spawn{Spec: spec}
}

// succeeded requires that a job has ended well, on just those nodes.
func (s *story) succeeded(c *sim.Call, nodes ...string) {
	s.t.Helper()
	require.Nil(s.t, c.Err)
	require.NotNil(s.t, c.Result, "the job has not ended: %+v", c.Events)
	require.Nil(s.t, c.Result.Err)
	require.Equal(s.t, nodes, c.Result.Nodes)
}

func (s *story) failed(c *sim.Call, status int, phrase string) {
	s.t.Helper()
	require.NotNil(s.t, c.Result, "the job has not ended: %v %+v", c.Err, c.Events)
	require.Equal(s.t, status, c.Result.Exit)
	require.ErrorContains(s.t, c.Result.Err, phrase)
}

func (s *story) running(c *sim.Call) {
	s.t.Helper()
	require.Contains(s.t, c.Types(), api.EventLaunchComplete, "%v", c.Err)
	require.False(s.t, c.Over, "%+v", c.Result)
}

func (s *story) waiting(c *sim.Call) {
	s.t.Helper()
	require.NotEmpty(s.t, c.Job, "%v", c.Err)
	require.NotContains(s.t, c.Types(), api.EventLaunchComplete)
	require.False(s.t, c.Over, "%+v", c.Result)
}

func (s *story) refused(c *sim.Call, code api.Code, phrase string) {
	s.t.Helper()
	require.NotNil(s.t, c.Err, "it was accepted")
	require.Equal(s.t, code, c.Err.Code, c.Err.Message)
	require.ErrorContains(s.t, c.Err, phrase)
}

// changed requires that a change was accepted, and then ended in that one event.
func (s *story) changed(c *sim.Call, kind api.EventType) {
	s.t.Helper()
	require.Nil(s.t, c.Err)
	require.True(s.t, c.Over)
	require.Equal(s.t, []api.EventType{kind}, c.Types())
}

// nodes requires the pool to be as listed, each "NAME STATE VPID" or "NAME STATE".
func (s *story) nodes(want ...string) {
	s.t.Helper()
	var got []string
	for _, n := range s.Ask(wire.TopicNodes).Nodes {
		line := n.Name + " " + string(n.State)
		if n.Vpid != nil {
			line += fmt.Sprint(" ", *n.Vpid)
		}
		got = append(got, line)
	}
	require.Equal(s.t, want, got)
}

func (s *story) node(name string) api.Node {
	s.t.Helper()
	for _, n := range s.Ask(wire.TopicNodes).Nodes {
		if n.Name == name {
			return n
		}
	}
	s.t.Fatalf("%s is not in the pool", name)
	return api.Node{}
}

func (s *story) stop(c *sim.Call) { s.user.Do(&wire.StopJob{Job: c.Job}) }
