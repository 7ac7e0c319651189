package runner

import (
	"slices"

	"github.com/goprte/goprte/internal/node/claims"
	"github.com/goprte/goprte/internal/transport/wire"
)

// claimCores claims the cores of a job's ranks here. It returns the launch as it is to be
// carried out, and the claim if any.
func (n *Node) claimCores(l *wire.Launch) (*wire.Launch, *claims.Claim) {
	here := l.Layout.On(n.Vpid)
	planned := l.Layout.Bindings[l.Layout.Shares[here].BindingSet]
	var claim *claims.Claim
	if slices.ContainsFunc(planned, func(b wire.Binding) bool { return b.Held != nil }) {
		var err error
		if claim, err = n.claims.Take(n.Hardware.Topology(), planned); err != nil {
			n.Log.Info("cannot claim cores, so other runs may share them", "node", n.Node, "error", err)
		}
	}
	if claim == nil || claim.Moved == nil {
		return l, claim
	}
	changed := *l // The controller may be in this process, and share it.
	layout := &changed.Layout
	layout.Shares = slices.Clone(layout.Shares)
	layout.Shares[here].BindingSet = len(layout.Bindings)
	layout.Bindings = append(slices.Clip(layout.Bindings), claim.Moved)
	return &changed, claim
}

// reportBound tells the controller where the job's ranks are to run, if it needs to know.
func (j *job) reportBound() {
	report := &wire.Bound{Job: j.Job}
	if j.cores != nil {
		report.Moved = j.cores.Moved
	}
	if j.ForTorch() {
		j.node.offerMeeting(j.Launch, report)
		j.masterPort = report.Port
	}
	if j.AwaitProceed || report.Moved != nil {
		j.node.Send(report)
	}
}

// releaseCores is called once, when the job has no process left here.
func (j *job) releaseCores() {
	if j.cores != nil {
		j.node.claims.Release(j.cores)
	}
}

// awaitProceed keeps the ranks from starting before the job's map is shown, and before they
// can be told where to meet.
func (j *job) awaitProceed() {
	if !j.AwaitProceed {
		return
	}
	select {
	case j.meeting = <-j.proceed:
	case <-j.processesOver:
	}
}
