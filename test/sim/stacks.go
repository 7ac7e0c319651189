package sim

import "github.com/goprte/goprte/internal/transport/wire"

// stacks pretends a deadlock of three classes: rank 0, the other even ranks, and the odd.
func (j *job) stacks(ask *wire.AskStacks) *wire.Stacks {
	var classes []wire.StackClass
	for local, rank := range j.share.Ranks() {
		c := wire.StackClass{Frames: []string{"main", "exchange_halo", "PMPI_Send"}}
		switch {
		case j.exited[rank]:
			c = wire.StackClass{Note: wire.NoteEnded}
		case rank == 0:
			c.Frames = []string{"main", "write_checkpoint", "fsync"}
		case rank%2 == 1:
			c.Frames[2] = "PMPI_Recv"
		}
		c.Add(ask.Subtree[0].First + local)
		classes = append(classes, c)
	}
	return &wire.Stacks{Question: ask.Question, Classes: wire.MergeStacks(classes)}
}
