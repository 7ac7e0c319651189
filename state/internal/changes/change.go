// Package changes accounts for a DVM's growing and shrinking: what each change still
// waits for, whose fault it is if it fails, and what work waits for the changes.
package changes

import (
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostlist"
)

// A Change is one growth or one shrink, over nodes N. Each counts only its own nodes,
// so changes that overlap in time end, and fail, apart.
//
// It is done when every step that it expects has been taken. One step is the caller's
// own, so that it cannot end while it is being set going or rolled back.
type Change[N comparable] struct {
	// nodes are those that a growth starts. It commits them all, or none.
	nodes []N
	// steps counts the reports, departures and adoptions still to come.
	steps   int
	failure *api.Error
	// blamed names all the nodes of a failure that a launcher reported as one.
	blamed  []string
	slowest string
}

// Growth returns a change that expects a step for each node's report, and the caller's.
func Growth[N comparable](nodes []N) Change[N] { return Change[N]{nodes: nodes, steps: len(nodes) + 1} }

// Shrink returns a change that expects only the caller's step so far.
func Shrink[N comparable]() Change[N] { return Change[N]{steps: 1} }

// Nodes lists the nodes that a growth still has. Drop and Fail leave a list that was
// returned as it is.
func (c *Change[N]) Nodes() []N { return c.nodes }

// Failure says why the change is being rolled back, or is nil.
func (c *Change[N]) Failure() *api.Error { return c.failure }

// Slowest names the node that reported last.
func (c *Change[N]) Slowest() string { return c.slowest }

// Expect adds a step.
func (c *Change[N]) Expect() { c.steps++ }

// Step takes a step, and reports whether the change is done.
func (c *Change[N]) Step() (done bool) {
	c.steps--
	return c.steps <= 0
}

// Reported notes which node's report the next Step is.
func (c *Change[N]) Reported(name string) { c.slowest = name }

// Blame names the nodes for a Fail that is about to come. The first names stand.
func (c *Change[N]) Blame(names []string) {
	if c.blamed == nil {
		c.blamed = names
	}
}

// Drop has a growth go on without a node, which is then nobody's fault. The caller
// owes a Step in its place.
func (c *Change[N]) Drop(node N, hadReported bool) {
	c.remove(node)
	c.blamed = nil
	if hadReported {
		c.steps++
	}
}

// Fail rolls a growth back because it has lost a node of that name. It returns the
// others, which must leave, and then expects only the caller's step.
func (c *Change[N]) Fail(node N, name, cause string) (others []N) {
	c.remove(node)
	c.Blame([]string{name})
	c.failure = api.Errorf(api.CodeCannotStart, "cannot start a daemon on %s: %s", hostlist.Compress(c.blamed), cause)
	c.failure.Node = name
	others = c.nodes
	c.nodes = nil
	c.steps = 1
	return others
}

func (c *Change[N]) remove(node N) {
	if i := slices.Index(c.nodes, node); i >= 0 {
		c.nodes = slices.Concat(c.nodes[:i], c.nodes[i+1:])
	}
}
