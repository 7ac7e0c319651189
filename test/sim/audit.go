package sim

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/state"
)

// An audit is what the world remembers in order to check the invariants.
type audit struct {
	measure bool
	tools   []*Tool
	// routed has the parent of each vpid in use, and owners the node and launch that
	// each was ever planned for.
	routed map[wire.Vpid]wire.Vpid
	owners map[wire.Vpid]planned
	// shares is how many nodes each job was sent to, and started on how many its
	// ranks did start.
	shares, started map[string]int
	// untold says that a controller has run on without its journal.
	untold bool
	// launches has each job's, with a journal.
	launches map[string]*wire.Launch
	launched map[[2]string]bool
	// outcomes has the status of each job that has ended, and retried the attempt that followed it.
	outcomes map[string]int
	retried  map[string]string
	// raised counts each job's events by type.
	raised map[raising]int
	// entered counts the ranks that have entered each fence, and missed says why a job
	// must not succeed: a get found nothing, or a fence could not complete.
	entered map[round]int
	missed  map[string]string
	// congestions counts the latest run of them, which ends at lastClear.
	congestions int
	lastClear   time.Time
	// watching says that the listener has subscribed, and changed that the state has.
	watching, changed bool
}

type planned struct {
	node   string
	launch uint32
}

type raising struct {
	job  string
	kind api.EventType
}

// The auditor's own tools on the controller's daemon. One hears all events.
const (
	listener = 1<<64 - 1
	enquirer = 1<<64 - 2
)

func newAudit(measure bool) audit {
	return audit{
		measure: measure, routed: map[wire.Vpid]wire.Vpid{}, owners: map[wire.Vpid]planned{},
		shares: map[string]int{}, started: map[string]int{}, raised: map[raising]int{},
		launches: map[string]*wire.Launch{}, launched: map[[2]string]bool{},
		outcomes: map[string]int{}, retried: map[string]string{},
		entered: map[round]int{}, missed: map[string]string{},
	}
}

func (w *World) violated(format string, args ...any) {
	w.Violations = append(w.Violations, w.Now.Format("04:05.000000 ")+fmt.Sprintf(format, args...))
}

func (w *World) check(err error) {
	if err != nil {
		w.violated("%v", err)
	}
}

func (w *World) checkLog(line state.Log) {
	if line.Level >= slog.LevelError || strings.HasPrefix(line.Text, "dropped a message") {
		w.violated("the controller logged a fault: %s", line.Text)
	}
}

func (w *World) checkActions(e state.Event, actions []state.Action) {
	received, _ := e.(state.Received)
	_, isOutput := received.Message.(*wire.Output)
	w.changed = len(actions) > 0 && !isOutput
	for _, a := range actions {
		w.checkAction(a)
		if w.Violations != nil {
			clear(actions) // They could send a message round a loop for ever.
			return
		}
	}
}

func (w *World) checkAction(action state.Action) {
	switch a := action.(type) {
	case state.Route:
		for above := a.Parent; above != 0; above = w.routed[above] {
			if above == a.Daemon.Vpid {
				w.violated("vpid %d was used for a daemon and for its ancestor", above)
				return
			}
		}
		w.routed[a.Daemon.Vpid] = a.Parent
	case state.Forget:
		delete(w.routed, a.Vpid)
	case state.Launch:
		w.checkPlan(a.Plan, false)
	case state.Send:
		switch m := a.Message.(type) {
		case *wire.StartDaemons:
			w.checkPlan(planOf(m), m.Rejoin)
		case *wire.Launch:
			w.shares[m.Namespace] = len(m.Layout.Shares)
			for _, vpid := range a.To {
				if _, routed := w.routed[vpid]; vpid != 0 && !routed {
					w.violated("job %s was sent to daemon %d, which is not in the DVM", m.Namespace, vpid)
				}
			}
		case *wire.ToTool:
			if event, ok := m.Reply.Body.Message.(*api.Event); ok && m.Tool == listener {
				w.checkEvent(event)
			}
		}
	}
}

// checkPlan checks that no vpid serves two launches, except a configured node's.
func (w *World) checkPlan(plan plm.Plan, rejoin bool) {
	for _, t := range plan.Targets {
		now := planned{t.Node, plan.ID}
		before, used := w.owners[t.Vpid]
		if used && (before.node != now.node || before != now && !rejoin && !w.config.Configured) {
			const text = "vpid %d was used for %s in launch %d, and again for %s in launch %d"
			w.violated(text, t.Vpid, before.node, before.launch, now.node, now.launch)
		}
		if !rejoin {
			w.owners[t.Vpid] = now
		}
	}
}

func (w *World) checkEvent(e *api.Event) {
	count := func(kind api.EventType) int { return w.raised[raising{e.Job, kind}] }
	w.raised[raising{e.Job, e.Type}]++
	switch e.Type {
	case api.EventLaunchComplete:
		if w.shares[e.Job] == 0 || w.started[e.Job] != w.shares[e.Job] {
			const text = "job %s: launch complete, with ranks started on %d of %d nodes"
			w.violated(text, e.Job, w.started[e.Job], w.shares[e.Job])
		}
	case api.EventJobRetried:
		if count(api.EventJobEnded) != 1 || count(api.EventJobRetried) > 1 {
			w.violated("job %s was run again before it had ended, or twice", e.Job)
		}
		w.retried[e.Job] = e.Next
	case api.EventJobEnded:
		w.outcomes[e.Job] = *e.Exit
		outcomes := count(api.EventLaunchComplete) + count(api.EventFailedToLaunch)
		if count(api.EventJobEnded) > 1 || outcomes > 1 || outcomes == 0 && (w.shares[e.Job] > 0 || *e.Exit != 0) {
			w.violated("job %s ended %d times, after %d outcomes of its launch", e.Job, count(api.EventJobEnded), outcomes)
		}
		if count(api.EventFailedToLaunch) > 0 && *e.Exit == 0 {
			w.violated("job %s failed to launch, and ended with status 0", e.Job)
		}
	}
}

// checkResult checks that a job that succeeded lost no output, and hid no failure.
func (w *World) checkResult(c *Call) {
	spawn, ok := c.Request.(*wire.Spawn)
	if (c.Result.Exit == 0) != (c.Result.Err == nil) {
		w.violated("job %s has the status %d and the error %v", c.Job, c.Result.Exit, c.Result.Err)
	}
	if ok && w.disk == nil { // Otherwise the events are read at the end.
		w.checkOrder(spawn.Spec, c.Result)
	}
	if !ok || c.Result.Exit != 0 || spawn.Spec.DoNotLaunch || spawn.Spec.Recover {
		return
	}
	program := programOf(spawn.Spec)
	mended := program.Fails > 0 && (c.Result.Attempts > program.Fails || spawn.Spec.Joined)
	if program.Exit != 0 && !mended || program.Missing || program.Runs == 0 {
		w.violated("job %s succeeded, though its program was %+v", c.Job, program)
	}
	if miss := w.missed[c.Attempt]; miss != "" {
		w.violated("job %s succeeded, though %s", c.Job, miss)
	}
	for _, node := range c.Result.Nodes {
		if c.Lines[node] != program.Lines && !spawn.Spec.Detach && !spawn.Spec.Joined {
			w.violated("job %s succeeded with %d of its %d lines from %s", c.Job, c.Lines[node], program.Lines, node)
		}
	}
}

// checkOrder checks that a job ran no more often than it may, and only after those that it names.
func (w *World) checkOrder(spec *api.Spec, result *api.Result) {
	if result.Attempts > spec.Retries+1 || len(result.Earlier) > result.Attempts {
		w.violated("job %s, with %d retries, had %d attempts: %+v", result.Job, spec.Retries, result.Attempts, result.Earlier)
	}
	for _, before := range spec.After {
		for w.retried[before] != "" {
			before = w.retried[before]
		}
		if status, ended := w.outcomes[before]; !result.Started.IsZero() && (!ended || status != 0) {
			w.violated("job %s ran, though job %s had not succeeded", result.Job, before)
		}
	}
}

func (w *World) inject(tool uint64, request wire.Message) []state.Action {
	call := &wire.Call{ID: 1, Request: wire.Any{Message: request}}
	message := &wire.FromTool{Tool: tool, Message: wire.Any{Message: call}}
	if w.disk != nil { // The user's tools are numbered, which the journal would not know of.
		message.Job = "auditor"
	}
	return w.machine().Apply(w.Now, state.Received{Message: message})
}

// Ask puts a question straight to the controller, and lets no time pass.
func (w *World) Ask(topic wire.Topic) *wire.Facts {
	actions := w.inject(enquirer, &wire.Query{Topic: topic})
	return actions[0].(state.Send).Message.(*wire.ToTool).Reply.Body.Message.(*wire.Facts)
}

// checkState checks the DVM as its tools see it, after an event.
func (w *World) checkState() {
	if !w.watching && w.disk == nil {
		w.watching = true
		w.take(&wire.FromTool{Tool: listener, Message: wire.Any{Message: &wire.Call{
			ID: 1, Request: wire.Any{Message: &wire.Subscribe{}},
		}}})
	}
	if w.measure || !w.changed {
		return
	}
	w.changed = false
	nodes := w.Ask(wire.TopicNodes).Nodes
	for i, n := range nodes {
		if n.Used < 0 || n.Used > n.Slots && n.Slots > 0 || n.Used > 0 && n.Vpid == nil {
			w.violated("node %s has %d of its %d slots in use, and the vpid %v", n.Name, n.Used, n.Slots, n.Vpid)
		}
		sameVpid := func(other api.Node) bool { return other.Vpid != nil && *other.Vpid == *n.Vpid }
		if n.Vpid != nil && slices.ContainsFunc(nodes[:i], sameVpid) {
			w.violated("vpid %d is held by two nodes", *n.Vpid)
		}
	}
	var reserved []string
	for _, r := range w.Ask(wire.TopicReservations).Reservations {
		if slices.Contains(r.Owners, "") {
			w.violated("reservation %d has an empty owner", r.Number)
		}
		for _, name := range r.Nodes {
			inPool := slices.ContainsFunc(nodes, func(n api.Node) bool { return n.Name == name })
			if slices.Contains(reserved, name) || !inPool {
				w.violated("node %s of reservation %d is in another too, or not in the pool", name, r.Number)
			}
			reserved = append(reserved, name)
		}
	}
}

// CheckAtRest checks that nothing is left waiting or held. The faults must have
// stopped, and every job must have had the time to end.
func (w *World) CheckAtRest() {
	for _, t := range w.tools {
		for _, c := range t.calls {
			_, subscribes := c.Request.(*wire.Subscribe)
			_, acquires := c.Request.(*wire.Acquire)
			if t.daemon.alive && !t.closed && !c.cancelled && (!c.Answered || !c.Over && !subscribes && !acquires) {
				if w.Trace != nil && !w.Ended {
					w.Trace(fmt.Sprintf("nodes: %+v\njobs: %+v", w.Ask(wire.TopicNodes).Nodes, w.Ask(wire.TopicJobs).Jobs))
				}
				w.violated("a %T (job %q) was left waiting: %+v", c.Request, c.Job, c.Events[max(len(c.Events)-1, 0):])
			}
		}
	}
	if w.Ended {
		return
	}
	if s := w.Ask(wire.TopicStatus).Status; s.Used != 0 || s.Running != 0 || s.Waiting != 0 || len(s.Pending) != 0 {
		const text = "at rest, %d slots are in use, %d jobs run, %d wait, and %v are starting"
		w.violated(text, s.Used, s.Running, s.Waiting, s.Pending)
	}
	inDVM := map[string]bool{}
	for _, n := range w.Ask(wire.TopicNodes).Nodes {
		inDVM[n.Name] = inDVM[n.Name] || n.Vpid != nil
		running := w.Host(n.Name).Running()
		if n.Vpid != nil && !running || n.State == api.NodeInactive && n.Reason != "" {
			w.violated("at rest, node %s is %s (%s), and its daemon runs: %v", n.Name, n.State, n.Reason, running)
		}
	}
	for name, h := range w.hosts {
		others := slices.DeleteFunc(slices.Clone(h.daemons), func(d *daemon) bool {
			return d == w.self || w.prte != nil && d == w.prte.controller.daemon
		})
		if len(others) > 1 || len(others) > 0 && !inDVM[name] {
			w.violated("at rest, %s has a daemon that is not in the DVM", name)
		}
	}
}
