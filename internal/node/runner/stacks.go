package runner

import (
	"github.com/goprte/goprte/internal/node/stacks"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/wire"
)

// sampleStacks answers a question about a job's stacks, from a goroutine that does so within
// wire.SampleLimit.
func (n *Node) sampleStacks(ask *wire.AskStacks) {
	if j := n.job(ask.Job); j != nil {
		go j.sampleStacks(ask)
	} else {
		n.Send(ask.NotRunning())
	}
}

func (j *job) sampleStacks(ask *wire.AskStacks) {
	var live []stacks.Rank
	unstarted := wire.StackClass{Note: "not started"}
	ended := wire.StackClass{Note: wire.NoteEnded}
	singleton := role.StoodFor(j.Spec.ExecAgent)
	j.mu.Lock()
	family := j.family
	for local, r := range j.ranks {
		position := ask.Subtree[0].First + local
		switch {
		case r.process == nil:
			unstarted.Add(position)
		case r.status != nil:
			ended.Add(position)
		case singleton != 0:
			live = append(live, stacks.Rank{Position: position, Pid: singleton, Unwrapped: true})
		default:
			search := j.programs[r.app].env.get("PATH")
			live = append(live, stacks.Rank{Position: position, Pid: r.process.Pid, Search: search})
		}
	}
	j.mu.Unlock()
	j.sampler.Sample(family, live, ask.Options, func(classes []wire.StackClass) {
		j.node.Send(&wire.Stacks{Question: ask.Question, Classes: wire.MergeStacks(append(classes, unstarted, ended))})
	})
}
