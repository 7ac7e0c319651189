package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/transport/wire"
)

// fitFeatures places a job on the first set of r's nodes that meets its
// constraint, now or after a change of features.
func (m *Machine) fitFeatures(j *job, r *reach) (*fit, *api.Error) {
	candidates := make([]features.Node, len(r.nodes))
	for i, n := range r.nodes {
		candidates[i] = features.Node{
			Name: n.Name, Static: n.properties(), State: n.features, Weight: int64(n.Weight),
			Unread: n.topology == nil, Idle: len(n.shares) == 0 && !r.claimed[n],
		}
	}
	if err := j.constraint.Possible(candidates); err != nil {
		return nil, api.Errorf(api.CodeNoRoom, "%v%s", err, m.missing(j))
	}
	alternatives := j.constraint.Alternatives
	if r.idle {
		alternatives = j.constraint.Eventually
	}
	refusal := api.Errorf(api.CodeNoRoom, "no idle node can have the features %q", j.constraint)
	for _, a := range alternatives(candidates) {
		f, err := m.fitAlternative(j, r, a)
		if err == nil {
			return f, nil
		}
		refusal = api.Errorf(err.Code, "with the constraint %q: %s", j.constraint, err.Message)
	}
	return nil, refusal
}

func (m *Machine) fitAlternative(j *job, r *reach, a features.Alternative) (*fit, *api.Error) {
	narrowed := &reach{scope: r.scope, idle: r.idle, claimed: r.claimed}
	choices := map[*node]features.Choice{}
	for _, choice := range a.Nodes {
		// The DVM would not outlive a reboot of its controller.
		if n, _ := m.pool.Find(choice.Node); !choice.Reboot || !n.Local {
			narrowed.nodes, choices[n] = append(narrowed.nodes, n), choice
		}
	}
	if len(narrowed.nodes) == 0 {
		return nil, api.Errorf(api.CodeNoRoom, "the controller's own node would have to reboot")
	}
	// A job that fills its first nodes can miss a count that it meets when spread.
	byNode, _ := place.ParsePolicy("node", "", "", "", nil)
	var unmet error
	for _, fallback := range []place.Policy{j.request.Default, byNode} {
		f, err := m.fitOn(j, narrowed, fallback)
		if err != nil {
			return nil, err
		}
		var names []string
		for _, n := range f.used() {
			if names = append(names, n.Name); len(choices[n].Set) > 0 {
				f.changes = append(f.changes, choices[n])
			}
		}
		if unmet = a.Check(names); unmet == nil {
			return f, nil
		}
	}
	return nil, api.Errorf(api.CodeNoRoom, "%v", unmet)
}

// changeFeatures keeps a fit's nodes for the job while some of them are changed.
// The job is then placed afresh.
func (m *Machine) changeFeatures(j *job, f *fit) {
	m.unhold(j)
	j.held = f.used()
	for _, n := range j.held {
		n.heldFor = j
	}
	var names, sets []string
	for _, choice := range f.changes {
		n, _ := m.pool.Find(choice.Node)
		n.changing, n.want = true, choice.Want
		if choice.Reboot {
			m.expectReboot(n, len(choice.Set))
		}
		m.send(n.daemon.Vpid, &wire.SetFeatures{Set: choice.Set, Reboot: choice.Reboot})
		names, sets = append(names, n.Name), append(sets, choice.Set...)
	}
	slices.Sort(sets)
	m.wait(j, fmt.Sprintf("%s to be set on %s", strings.Join(slices.Compact(sets), ","), hostlist.Compress(names)))
}

// expectReboot allows a node the time to run its helpers, go and return.
func (m *Machine) expectReboot(n *node, helpers int) {
	conf := m.Settings.Features
	by := m.now.Add(conf.BootTime + time.Duration(helpers)*conf.ExecTime)
	n.bootBy = by
	m.timers.add(by, func() {
		if n.bootBy.Equal(by) {
			m.featuresSet(n, n.features, fmt.Sprintf("it did not come back from a reboot within BootTime (%v)", conf.BootTime))
		}
	})
}

// featuresSet ends a node's change of features. One that failed, or did not come
// to what was wanted, drains the node.
func (m *Machine) featuresSet(n *node, state features.State, fault string) {
	if n == nil || !n.changing {
		return
	}
	if fault == "" {
		n.features = state
		if err := state.Verify(n.want); err != nil {
			fault = err.Error()
		}
	}
	if fault != "" {
		m.drainNode(n, fault)
		m.abandonFeatures(n, fault)
		return
	}
	n.changing, n.want, n.bootBy, m.nodesChanged = false, nil, time.Time{}, true
	m.emit(api.Event{Type: api.EventFeaturesChanged, Node: n.Name, Message: strings.Join(state.Active, ",")})
}

// abandonFeatures gives up a change of features, and tells its job why.
func (m *Machine) abandonFeatures(n *node, cause string) {
	if n.changing && n.heldFor != nil {
		n.heldFor.setback = fmt.Sprintf("changing the features of %s failed: %s", n.Name, cause)
	}
	n.changing, n.want, n.bootBy, m.nodesChanged = false, nil, time.Time{}, true
}

func (m *Machine) unhold(j *job) {
	for _, n := range j.held {
		n.heldFor, m.roomChanged = nil, true
	}
	j.held = nil
}
