package sim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/resource/rset"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

// chaos is one random history of requests and faults.
type chaos struct {
	*World
	dice         *rand.Rand
	names        []string
	calls        []*Call
	jobs         []string
	reservations uint32
}

// Chaos runs the history that a seed gives: requests of every kind from tools on
// any node, with crashes, cuts, congestion and delays between. It then stops the faults and
// checks that everything ends. trace may be nil.
func Chaos(seed uint64, trace func(string)) *World { return runChaos(seed, false, trace) }

// ChaosWithJournal is Chaos for a DVM with a journal, whose controllers and disk fail too.
func ChaosWithJournal(seed uint64, trace func(string)) *World { return runChaos(seed, true, trace) }

func runChaos(seed uint64, journal bool, trace func(string)) *World {
	c := &chaos{dice: rand.New(rand.NewPCG(seed, 2)), names: []string{"a", "b", "c", "d", "e", "f", "g", "h"}}
	options := c.options(seed)
	options.Journal = journal
	c.World = New(options)
	c.Trace = trace
	if c.chance(80) {
		c.Settle()
	}
	for range 20 + c.dice.IntN(30) {
		if journal && c.chance(15) {
			c.controllerFault()
		} else if c.chance(20) {
			c.fault()
		} else {
			c.request()
		}
		c.Run(pick(c, pauses))
	}
	c.calm()
	c.CheckAtRest()
	c.Shutdown()
	c.Run(2 * time.Minute)
	for name, h := range c.hosts {
		if h.Running() {
			c.violated("a daemon on %s outlived the DVM", name)
		}
	}
	if journal {
		c.checkJournal()
	}
	return c.World
}

// pauses are the times between one step and the next.
var pauses = []time.Duration{
	0, 0, time.Millisecond, 5 * time.Millisecond, 40 * time.Millisecond, time.Second, 6 * time.Second,
}

func (c *chaos) chance(percent int) bool { return c.dice.IntN(100) < percent }

func pick[T any](c *chaos, from []T) T { return from[c.dice.IntN(len(from))] }

func (c *chaos) options(seed uint64) Options {
	o := Options{Seed: seed, Callback: c.chance(40)}
	o.Config = state.Config{Radix: 1 + c.dice.IntN(3), CanAcquire: c.chance(30)}
	o.Config.Rejoin = pick(c, []time.Duration{0, 0, 20 * time.Second})
	o.Config.Nodes = Nodes(2, c.names[:1+c.dice.IntN(6)]...)
	if c.chance(25) {
		r := &rset.R{Nodes: make([]rset.Node, len(o.Config.Nodes))}
		for i := range r.Nodes {
			r.Nodes[i] = rset.Node{Rank: 2 * i, Name: c.names[i], Cores: idset.First(2)}
			o.Config.Nodes[i].Promise = &r.Nodes[i]
		}
		o.Config.Resources, o.Config.Configured = r, true
	} else if c.chance(50) {
		o.Config.Nodes = append(o.Config.Nodes, Nodes(2, "head")...)
	}
	// In half of the histories, fences leave all data where it is.
	o.Config.Settings = &wire.Settings{Broadcast: int(seed % 2), Features: &features.Config{
		Features:  []features.Feature{{Name: "quick", Helper: "/h", Rebootless: true}, {Name: "slow", Helper: "/h"}},
		Exclusive: [][]string{{"quick", "slow"}},
		ExecTime:  time.Second, BootTime: 20 * time.Second, RebootProgram: []string{"/r"},
	}}
	return o
}

func (c *chaos) fault() {
	name := pick(c, c.names)
	h := c.Host(name)
	switch c.dice.IntN(12) {
	case 0, 1:
		c.Crash(name)
	case 2:
		c.Cut(name)
	case 3:
		c.Mend(name)
	case 4:
		h.Refusal = pick(c, []string{"", "no route to host"})
	case 5:
		h.Delay = pick(c, []time.Duration{0, 3 * time.Second, 70 * time.Second})
	case 6:
		h.Shy, h.Lies = c.chance(50), c.chance(50)
	case 7:
		if len(c.tools) > 0 {
			pick(c, c.tools).Close()
		}
	case 8:
		if len(c.calls) > 0 {
			pick(c, c.calls).Cancel()
		}
	case 9:
		c.Congest(name, pick(c, []time.Duration{time.Second, 5 * time.Second, 12 * time.Second}))
	case 10:
		c.Suspend(pick(c, []time.Duration{time.Second, 15 * time.Second}))
	case 11:
		h.Sick = !h.Sick
	}
}

// controllerFault may have its effect at any later step of the controller's, as it writes.
func (c *chaos) controllerFault() {
	host := c.self.host.Name
	successor := pick(c, []string{"head", "spare", "a", "b"})
	later := pick(c, []time.Duration{0, time.Second, 12 * time.Second, ControllerWait + 5*time.Second})
	succeed := func() { c.after(later, func() { c.StartPrte(successor) }) }
	switch c.dice.IntN(12) {
	case 0, 1:
		c.CrashController()
	case 2, 3, 4:
		c.disk.failAfter(c.dice.IntN(12), c.CrashController)
	case 5:
		c.disk.failAfter(c.dice.IntN(12), func() {
			c.Crash(c.self.host.Name)
			succeed()
		})
	case 6:
		c.StopController(pick(c, []time.Duration{time.Second, 20 * time.Second}), false)
	case 7:
		c.disk.failAfter(c.dice.IntN(12), func() { c.StopController(20*time.Second, true) })
		succeed()
	case 8: // The first successor is stopped as it seeks out the daemons.
		c.Crash(host)
		c.StartPrte("spare")
		c.Run(c.about(10 * time.Millisecond))
		c.StopController(2*time.Second, true)
		c.StartPrte("head")
	case 9:
		c.Cut(host)
		succeed()
	case 10:
		for _, name := range slices.Sorted(maps.Keys(c.hosts)) {
			c.Crash(name)
		}
		succeed()
	case 11:
		c.disk.full = !c.disk.full
	}
}

func (c *chaos) someHosts() api.Hosts {
	hosts := api.Hosts{}
	for range 1 + c.dice.IntN(3) {
		hosts.Lists = append(hosts.Lists, pick(c, append(c.names, "head")))
	}
	return hosts
}

func (c *chaos) someJob() string {
	for _, call := range c.calls {
		if call.Job != "" && !slices.Contains(c.jobs, call.Job) {
			c.jobs = append(c.jobs, call.Job)
		}
	}
	if len(c.jobs) == 0 {
		return "dvm@999"
	}
	return pick(c, c.jobs[max(0, len(c.jobs)-4):])
}

func (c *chaos) someTarget() api.Target {
	return api.Target{Number: 1 + c.dice.Uint32N(c.reservations+1)}
}

func (c *chaos) someClaim() api.Claim {
	claim := api.Claim{
		Share: c.chance(20), Keep: c.chance(40),
		Time: pick(c, []time.Duration{0, 0, 3 * time.Second}), Warn: time.Second,
		Inherit: pick(c, []api.Inherit{api.InheritDefault, api.InheritNone, api.InheritChild, api.InheritChildDefault}),
	}
	if c.chance(50) {
		claim.Hosts = c.someHosts()
	} else {
		claim.Nodes = 1 + c.dice.IntN(2)
	}
	return claim
}

func (c *chaos) someProgram() Program {
	program := Program{
		Runs:  pick(c, []time.Duration{1, 10 * time.Millisecond, 2 * time.Second, 15 * time.Second}),
		Lines: c.dice.IntN(4), Missing: c.chance(8), Stubborn: c.chance(15),
		Lingers: pick(c, []time.Duration{0, 0, 0, time.Second, time.Hour}),
	}
	if c.chance(15) {
		program.Exit, program.Fails = 3, c.dice.IntN(3)
	}
	if c.chance(50) {
		program.Fences = 1 + c.dice.IntN(4)
		program.Deserts = c.chance(15)
	}
	return program
}

func (c *chaos) someSpec(byJob bool) *api.Spec {
	spec := c.someProgram().Spec(c.dice.IntN(5))
	spec.Queue = c.chance(50)
	spec.Detach = c.chance(15)
	spec.Recover = c.chance(15)
	spec.Joined = byJob && c.chance(50)
	spec.Stdin = api.StdinAll
	spec.ReportState = true
	spec.ReportStacks = spec.Queue
	if c.chance(40) {
		spec.Apps[0].MapBy = "node"
	}
	if c.chance(10) {
		spec.Timeout, spec.SpawnTimeout = time.Second, 5*time.Second
	}
	if c.chance(40) {
		c.asInACampaign(spec)
	}
	switch c.dice.IntN(10) {
	case 0:
		spec.AddHosts = c.someHosts()
	case 1:
		spec.Apps[0].Hosts = c.someHosts()
	case 2, 3:
		spec.Targets = []api.Target{c.someTarget()}
	case 4:
		spec.Constraint = pick(c, []string{"quick", "slow", "quick|slow"})
	case 5:
		spec.Within = byJob
		spec.Joined = false
		spec.Apps[0].Hosts = c.someHosts()
	case 6:
		spec.Beside = &api.Colocation{Ranks: []api.JobRanks{{Job: c.someJob()}}, PerRank: c.dice.IntN(2)}
		spec.Apps[0].Debugger = c.chance(50)
		spec.Queue = false
	}
	return spec
}

func (c *chaos) asInACampaign(spec *api.Spec) {
	spec.Task = spec.Queue && c.chance(60)
	spec.Retries = c.dice.IntN(4)
	spec.Priority = c.dice.IntN(3) - 1
	spec.MemPerRank = pick(c, []int64{0, 0, 1 << 30, 3 << 30, 5 << 30})
	spec.StallTimeout = pick(c, []time.Duration{0, 0, time.Second, 10 * time.Second})
	spec.OnController = c.chance(5)
	for c.chance(30) {
		spec.After = append(spec.After, c.someJob())
	}
}

func (c *chaos) request() {
	job := ""
	if c.chance(20) {
		job = c.someJob()
	}
	t := c.Tool(pick(c, append(c.names, "head", "head", c.self.host.Name)), job)
	if t == nil || c.Ended {
		return
	}
	var request wire.Message
	switch c.dice.IntN(20) {
	case 0, 1, 2:
		request = &wire.Grow{Change: api.Change{Hosts: c.someHosts()}}
	case 3:
		request = &wire.Grow{Change: api.Change{Nodes: 1}}
	case 4:
		request = &wire.Shrink{Hosts: c.someHosts()}
	case 5:
		request = &wire.Drain{Hosts: c.someHosts(), Undo: c.chance(50)}
	case 6, 7:
		request = &wire.Reserve{Claim: c.someClaim()}
		c.reservations++
	case 8:
		request = pick(c, []wire.Message{
			&wire.Extend{Target: c.someTarget(), Claim: c.someClaim()}, &wire.Release{Target: c.someTarget()},
			&wire.ReleaseNodes{Hosts: c.someHosts()}, &wire.ReleaseNodes{Target: c.someTarget(), Nodes: 1},
		})
	case 9, 10:
		job := c.someJob()
		request = pick(c, []wire.Message{
			&wire.StopJob{Job: job, Now: c.chance(50)}, &wire.SignalJob{Job: job, Signal: 9},
			&wire.Follow{Job: job, Output: true}, &wire.WriteStdin{Job: job, Data: []byte("x")},
			&wire.Query{Topic: wire.TopicJob, Name: job}, &wire.Acquire{}, &wire.WaitAll{}, &wire.ShowStacks{Job: job},
		})
	default:
		request = &wire.Spawn{Spec: c.someSpec(job != "")}
	}
	c.calls = append(c.calls, t.Send(request))
}

// calm ends the faults, and gives all that waits what it is entitled to wait for:
// drained nodes, and time.
func (c *chaos) calm() {
	for _, h := range c.hosts {
		h.cut, h.Shy, h.Lies, h.Sick = false, false, false, false
		h.Refusal = ""
		h.Delay = 0
	}
	if c.disk != nil {
		c.disk.full, c.disk.failure = false, nil
		c.Run(2 * ControllerWait)
		for _, h := range c.hosts { // A successor may have come meanwhile.
			h.cut = false
		}
		if !c.self.alive {
			c.StartPrte("head")
		}
	}
	for again := true; again && c.Violations == nil; {
		c.runUntilQuiet()
		again = !c.Ended && c.undrain()
	}
}

func (c *chaos) undrain() (found bool) {
	for _, n := range c.Ask(wire.TopicNodes).Nodes {
		if n.State == api.NodeDrained {
			c.Tool(c.self.host.Name, "").Send(&wire.Drain{Hosts: api.Hosts{Lists: []string{n.Name}}, Undo: true})
			found = true
		}
	}
	return found
}

// runUntilQuiet lets time pass until the controller has been left alone for longer than
// anything in this world takes, or for far longer than a history's jobs can need.
func (c *chaos) runUntilQuiet() {
	const quiet, limit = 75 * time.Second, 20 * time.Minute
	for end := c.Now.Add(limit); c.Now.Before(end); {
		c.Run(quiet)
		if m := c.machine(); c.Now.Sub(c.lastInput) >= quiet && (m == nil || m.Deadline().IsZero()) {
			return
		}
	}
}

// Replay says how to run a seed again.
func Replay(test string, seed uint64) string {
	return fmt.Sprintf("go test ./test/sim -run '%s$' -v -args -seed %d", test, seed)
}
