package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/transport/wire"
)

// changeFeatures keeps a fit's nodes for the job while some of them are changed.
// The job is then placed afresh.
func (m *Machine) changeFeatures(j *job, f *fit) {
	m.unhold(j)
	j.held = f.used()
	for _, n := range j.held {
		n.heldFor = j
	}
	m.pool.holdsChanged()
	var names, sets []string
	for _, choice := range f.changes {
		n, _ := m.pool.Find(choice.Node)
		n.changing = true
		n.want = choice.Want
		if choice.Reboot {
			m.expectReboot(n, len(choice.Set))
		}
		m.out.send(n.daemon.Vpid, &wire.SetFeatures{Set: choice.Set, Reboot: choice.Reboot})
		names = append(names, n.Name)
		sets = append(sets, choice.Set...)
	}
	slices.Sort(sets)
	m.wait(j, fmt.Sprintf("%s to be set on %s", strings.Join(slices.Compact(sets), ","), hostlist.Compress(names)))
}

// expectReboot allows a node the time to run its helpers, go and return.
func (m *Machine) expectReboot(n *node, helpers int) {
	conf := m.Settings.Features
	n.bootBy = m.now.Add(conf.BootTime + time.Duration(helpers)*conf.ExecTime)
	m.timers.Add(n.bootBy, bootTimeout{node: n, by: n.bootBy})
}

// unhold frees the nodes that were kept for a job.
func (m *Machine) unhold(j *job) {
	if len(j.held) == 0 {
		return
	}
	for _, n := range j.held {
		n.heldFor = nil
	}
	j.held = nil
	m.pool.holdsChanged()
	m.roomChanged = true
}

// anyChanging reports whether the features of one of the nodes are being changed.
func anyChanging(nodes []*node) bool {
	return slices.ContainsFunc(nodes, func(n *node) bool { return n.changing })
}

// featuresSet ends a node's change of features. One that failed, or did not come
// to what was wanted, drains the node.
func (p *nodePool) featuresSet(n *node, state features.State, fault string) {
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
		p.drainNode(n, fault)
		p.abandonFeatures(n, fault)
		return
	}
	p.endFeatureChange(n)
	p.out.emit(api.Event{Type: api.EventFeaturesChanged, Node: n.Name, Message: strings.Join(state.Active, ",")})
}

// abandonFeatures gives up a change of features, and tells its job why.
func (p *nodePool) abandonFeatures(n *node, cause string) {
	if n.changing && n.heldFor != nil {
		n.heldFor.featureFault = fmt.Sprintf("changing the features of %s failed: %s", n.Name, cause)
	}
	p.endFeatureChange(n)
}

func (p *nodePool) endFeatureChange(n *node) {
	n.changing = false
	n.want = nil
	n.bootBy = time.Time{}
	p.touch(n)
}
