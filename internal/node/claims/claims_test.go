package claims

import (
	"crypto/rand"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A host is a made-up node. Each of its Tables stands for a daemon, since locks belong
// to a descriptor.
type host struct {
	*topo.Topology
	t     *testing.T
	scope string
}

// newHost has 2 packages of 4 cores. Core n has the CPUs n and n+8.
func newHost(t *testing.T) *host {
	data, err := os.ReadFile("../../resource/place/testdata/2pkg-8core-smt2.xml")
	require.NoError(t, err)
	node, _, err := topo.ParseXML("node", data, "")
	require.NoError(t, err)
	return &host{Topology: node, t: t, scope: rand.Text()}
}

func (h *host) daemon() *Table { return &Table{Scope: h.scope} }

// onCores plans a movable rank on each core.
func (h *host) onCores(cores ...int) (planned []wire.Binding) {
	for _, core := range cores {
		cpus := h.Objects(topo.Core)[core].CPUs
		planned = append(planned, wire.Binding{CPUs: cpus, Held: cpus, Leeway: h.CPUs()})
	}
	return planned
}

// take returns the claim, and each rank's CPUs or "-".
func (h *host) take(daemon *Table, planned []wire.Binding) (*Claim, string) {
	c, err := daemon.Take(h.Topology, planned)
	assert.NoError(h.t, err)
	if c.Moved != nil {
		planned = c.Moved
	}
	var words []string
	for _, b := range planned {
		if b.CPUs == nil {
			words = append(words, "-")
		} else {
			words = append(words, cpuset.Set(b.CPUs).String())
		}
	}
	return c, strings.Join(words, " ")
}

func (h *host) expect(want string, daemon *Table, planned []wire.Binding) *Claim {
	h.t.Helper()
	c, got := h.take(daemon, planned)
	assert.Equal(h.t, want, got)
	return c
}

func TestRanksMoveIntoTheGaps(t *testing.T) {
	h := newHost(t)
	h.expect("5,13", h.daemon(), h.onCores(5))
	h.expect("0,8 2,10", h.daemon(), h.onCores(0, 2))
	h.expect("1,9 3,11 4,12 6,14", h.daemon(), h.onCores(0, 1, 2, 3))
	h.expect("- -", h.daemon(), h.onCores(0, 1))
	h.expect("7,15", h.daemon(), h.onCores(0))
}

func TestAMovedRankKeepsItsShape(t *testing.T) {
	h := newHost(t)
	thread := []wire.Binding{{CPUs: cpuset.Of(0), Held: cpuset.Of(0), Leeway: h.CPUs(), CountsThreads: true}}
	h.expect("0", h.daemon(), thread)
	h.expect("1", h.daemon(), thread)
	three := cpuset.Of(0, 1, 2, 8, 9, 10)
	h.expect("4-6,12-14", h.daemon(), []wire.Binding{{CPUs: three, Held: three, Leeway: h.CPUs()}})

	wide := h.onCores(0)
	wide[0].CPUs = h.Objects(topo.Package)[0].CPUs
	h.expect("0-3,8-11", h.daemon(), wide)
	confined := h.onCores(0)
	confined[0].Leeway = cpuset.Of(0, 8, 1, 9)
	h.expect("-", h.daemon(), confined)
	h.expect("0-3,8-11", h.daemon(), wide)
	h.expect("4-7,12-15", h.daemon(), wide)
}

func TestChosenCPUsStayAndAreKeptOff(t *testing.T) {
	h := newHost(t)
	h.expect("0,8 2,10", h.daemon(), h.onCores(0, 2))
	mixed := h.onCores(0, 1, 2)
	mixed[0].Leeway, mixed[1].Leeway = nil, nil
	h.expect("0,8 1,9 3,11", h.daemon(), mixed)
	h.expect("4,12", h.daemon(), h.onCores(1))
}

func TestOneDaemonsJobs(t *testing.T) {
	h := newHost(t)
	ours, theirs := h.daemon(), h.daemon()
	first := h.expect("0,8", ours, h.onCores(0))
	sharing := h.expect("0,8", ours, h.onCores(0))
	ours.Release(first)
	h.expect("1,9", theirs, h.onCores(0))
	h.expect("2,10", theirs, h.onCores(1)) // planned before the controller heard of that move
	ours.Release(sharing)
	h.expect("0,8", theirs, h.onCores(0))
}

func TestDaemonsThatClaimAtOnce(t *testing.T) {
	for range 30 {
		h := newHost(t)
		got := make([]string, 4)
		var all sync.WaitGroup
		for i := range got {
			all.Go(func() { _, got[i] = h.take(h.daemon(), h.onCores(0, 1)) })
		}
		all.Wait()
		require.ElementsMatch(t, []string{"0,8 1,9", "2,10 3,11", "4,12 5,13", "6,14 7,15"}, got)
	}
}
