package state_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/resource/rset"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
	"github.com/goprte/goprte/test/sim"
)

// configured promises two cores on a, of rank 0, and bCores on b, of rank 5.
func configured(bCores int) state.Config {
	r := &rset.R{Nodes: []rset.Node{
		{Rank: 0, Name: "a", Cores: idset.First(2)},
		{Rank: 5, Name: "b", Cores: idset.First(bCores)},
	}}
	c := state.Config{Nodes: sim.Nodes(2, "a", "b"), Resources: r, Configured: true}
	c.Nodes[0].Promise = &r.Nodes[0]
	c.Nodes[1].Promise = &r.Nodes[1]
	return c
}

func TestAConfiguredNodeThatIsOfflineJoinsUnderItsFixedVpid(t *testing.T) {
	s := begin(t, sim.Options{Config: configured(2)})
	s.Host("b").Refusal = "connection refused"
	s.formed().nodes("a up 1", "b down")
	require.True(t, s.Ask(wire.TopicStatus).Status.Ready)

	s.Host("b").Refusal = ""
	s.Run(5 * time.Second)
	s.user.Do(grow("c"))
	s.nodes("a up 1", "b up 6", "c up 7")

	s.Crash("b")
	s.Run(5 * time.Second)
	s.nodes("a up 1", "b up 6", "c up 7")
}

func TestANodeThatHasLessThanItPromisedIsDrained(t *testing.T) {
	s := begin(t, sim.Options{Config: configured(8)}).formed()
	s.nodes("a up 1", "b drained 6")
	require.Contains(t, s.node("b").Reason, "resource verification failed")
}

func TestDaemonsThatTheSiteStartsTakeTheirRanksVpids(t *testing.T) {
	config := configured(2)
	config.Mode = state.BySite
	s := begin(t, sim.Options{Config: config, Callback: true}).formed()
	for range 2 {
		s.Crash("b")
		s.Settle()
		s.Dial("b", wire.Join{Node: "b", Index: -1})
		s.Dial("stranger", wire.Join{Node: "stranger", Index: -1})
		s.Settle()
		s.nodes("a down", "b up 6")
	}
}

func TestASchedulerIsToldOfEveryChangeToTheInventory(t *testing.T) {
	config := state.Config{Nodes: sim.Nodes(2, "a", "b", "login")}
	config.Nodes[2].Excluded = true
	s := begin(t, sim.Options{Config: config}).formed()
	stream := s.user.Do(&wire.Acquire{})
	s.user.Do(&wire.Drain{Hosts: hosts("a")})
	s.user.Do(grow("c"))
	s.user.Do(&wire.Shrink{Hosts: hosts("c")})

	u := stream.Updates
	require.Len(t, u, 5)
	const whole = `{"version":1,"execution":{"R_lite":[{"rank":"0-1","children":{"core":"0-3"}}],"nodelist":["a,b"]}}`
	require.JSONEq(t, whole, withoutTimes(t, u[0].Resources))
	require.Equal(t, "0-1", *u[0].Up)
	require.Equal(t, api.ResourceUpdate{Down: "0"}, u[1])
	require.Contains(t, string(u[2].Grow), `"rank":"3"`)
	require.Equal(t, "3", *u[2].Up)
	require.Equal(t, api.ResourceUpdate{Down: "3"}, u[3])
	require.Equal(t, api.ResourceUpdate{Down: "3", Shrink: "3"}, u[4])
}

func withoutTimes(t *testing.T, document []byte) string {
	r, err := rset.Parse("R", document)
	require.NoError(t, err)
	return string(r.Encode())
}

func withFeatures(t *testing.T) *story {
	config := twoNodes()
	config.Settings = &wire.Settings{Features: &features.Config{
		Features: []features.Feature{{Name: "turbo", Helper: "/h", Rebootless: true}, {Name: "nps4", Helper: "/h"}},
		ExecTime: time.Second, BootTime: time.Minute, RebootProgram: []string{"/r"},
	}}
	return begin(t, sim.Options{Config: config})
}

func needing(constraint string) option { return func(s *api.Spec) { s.Constraint = constraint } }

func TestANodeThatHasTheFeatureIsPreferred(t *testing.T) {
	s := withFeatures(t)
	s.Host("b").Active = []string{"turbo"}
	s.formed().succeeded(s.user.Do(job(brief, 1, needing("turbo"))), "b")
	require.Empty(t, s.Host("a").Active)
	s.refused(s.user.Do(job(brief, 1, needing("warp"))), api.CodeNoRoom, "warp")
}

func TestFeaturesChangeOnlyWhileTheNodeIsIdle(t *testing.T) {
	s := withFeatures(t).formed()
	busy := s.user.Do(job(lasting, 2, on("a,b")))
	c := s.user.Do(job(brief, 1, needing("turbo")))
	s.waiting(c)
	s.stop(busy)
	s.succeeded(c, "a")
	require.Equal(t, "waiting for turbo to be set on a", c.Events[1].Message)
}

func TestAFeatureThatNeedsARebootGetsANewDaemon(t *testing.T) {
	s := withFeatures(t).formed()
	c := s.user.Do(job(brief, 1, needing("nps4")))
	s.waiting(c)
	s.Run(10 * time.Second)
	s.succeeded(c, "a")
	require.Equal(t, 2, s.Host("a").Starts)
}

func TestAHelperThatLiesDrainsItsNodeAndTheJobTakesAnother(t *testing.T) {
	s := withFeatures(t).formed()
	s.Host("a").Lies = true
	s.succeeded(s.user.Do(job(brief, 1, needing("turbo"))), "b")
	s.nodes("a drained 1", "b up 2")

	s.Host("b").Lies = true
	c := s.user.Do(job(brief, 1, needing("nps4")))
	s.Run(10 * time.Second)
	s.failed(c, 1, "changing the features of b failed")
}

func TestADVMForOneJobReadsDevicesWhenTheyAreFirstNeeded(t *testing.T) {
	config := twoNodes()
	config.Settings = &wire.Settings{Purpose: wire.OneRun}
	s := begin(t, sim.Options{Config: config})
	for _, name := range []string{"a", "b"} {
		gpu := topo.Device{OSName: "renderD128", Type: topo.GPU, Up: true, Vendor: topo.NVIDIA, VendorID: "GPU-" + name}
		s.Host(name).Devices = []topo.Device{gpu}
	}
	s.Settle()
	s.user = s.Tool("head", "")
	s.succeeded(s.user.Do(job(brief, 0, func(spec *api.Spec) { spec.Apps[0].MapBy = "device=gpu" })), "a", "b")
	require.Len(t, s.user.Do(&wire.Query{Topic: wire.TopicDevices}).Facts.Devices, 2)
}
