package core

import (
	"slices"
	"time"

	"github.com/goprte/goprte/internal/transport/wire"
)

// A gathering merges the stacks of this node and of those below it into one answer.
type gathering struct {
	question uint64
	due      time.Time
	// awaited has those that have yet to answer: children, and this daemon for its node.
	awaited []wire.Vpid
	classes []wire.StackClass
}

// gatherStacks passes a question on to the node, and to the children that it is for.
func (d *Daemon) gatherStacks(ask *wire.AskStacks) {
	own := ask.Subtree[0]
	g := &gathering{question: ask.Question, due: d.now.Add(wire.StacksTimeout(own.Height))}
	for rest := ask.Subtree[1:]; len(rest) > 0; rest = rest[1+rest[0].Below:] {
		if child := d.children[rest[0].Vpid]; child != nil {
			part := *ask
			part.Subtree = rest[:1+rest[0].Below]
			d.do(Send{child.link, wire.Control, &part})
			g.awaited = append(g.awaited, child.id.Vpid)
		}
	}
	if own.Count > 0 {
		d.do(ToNode{ask})
		g.awaited = append(g.awaited, d.branch.Identity.Vpid)
	}
	d.gatherings = append(d.gatherings, g)
	d.closeGatherings()
}

// stacksCame takes the answer of a child, or of this node.
func (d *Daemon) stacksCame(from wire.Vpid, answer *wire.Stacks) {
	for _, g := range d.gatherings {
		if g.question == answer.Question && g.stopAwaiting(from) {
			g.classes = append(g.classes, answer.Classes...)
		}
	}
	d.closeGatherings()
}

// stacksLost stops waiting for a child whose link has ended.
func (d *Daemon) stacksLost(child wire.Vpid) {
	for _, g := range d.gatherings {
		g.stopAwaiting(child)
	}
	d.closeGatherings()
}

func (g *gathering) stopAwaiting(vpid wire.Vpid) (wasAwaited bool) {
	i := slices.Index(g.awaited, vpid)
	if i >= 0 {
		g.awaited = slices.Delete(g.awaited, i, i+1)
	}
	return i >= 0
}

// closeGatherings sends up the answers that are complete, or can wait no longer.
func (d *Daemon) closeGatherings() {
	d.gatherings = slices.DeleteFunc(d.gatherings, func(g *gathering) bool {
		if len(g.awaited) > 0 && d.now.Before(g.due) {
			return false
		}
		answer := &wire.Stacks{Question: g.question, Classes: wire.MergeStacks(g.classes)}
		if d.isRoot() {
			d.stream(answer)
		} else if d.parent != nil {
			d.do(Send{d.parent.link, wire.Bulk, answer})
		}
		return true
	})
}

// orGatheringDue returns the first of a time, which may be zero, and the gatherings' limits.
func (d *Daemon) orGatheringDue(due time.Time) time.Time {
	for _, g := range d.gatherings {
		if due.IsZero() || g.due.Before(due) {
			due = g.due
		}
	}
	return due
}
