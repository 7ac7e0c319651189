package features

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Node is a candidate for a job.
type Node struct {
	Name   string
	Static []string
	State
	// Unread says that the node has not reported a State yet. It may then
	// support any value of a key.
	Unread bool
	// Idle says that nothing runs there, so its features may change.
	Idle bool
	// Weight orders the nodes: the lightest is used first.
	Weight int64
}

// An Alternative is one way to give a job its features.
type Alternative struct {
	// Nodes are all those that the job may use, best first. Only those that
	// it does use are to be changed.
	Nodes []Choice
	// Required is how many of the leading Nodes it takes to meet the
	// constraint's counts: a job with a rank on each of them passes Check.
	Required int

	quotas []quota
}

// A Choice is a node and what it must go through before the job starts there.
type Choice struct {
	Node string
	// Set are the features to set, one helper call each; none if it is ready.
	Set []string
	// Reboot says that the node must then reboot.
	Reboot bool
	// Want are the changeable features that must be active afterwards; see
	// State.Verify.
	Want []string

	weight int64 // the node's own
	counts []int // the quotas that it counts towards
}

// Check reports whether a job placed on the named nodes meets the counts.
func (a Alternative) Check(used []string) error {
	if len(a.quotas) == 0 {
		return nil
	}
	isUsed := make(map[string]bool, len(used))
	for _, name := range used {
		isUsed[name] = true
	}
	have := make([]int, len(a.quotas))
	for _, n := range a.Nodes {
		for _, q := range n.counts {
			if isUsed[n.Node] {
				have[q]++
			}
		}
	}
	for i, q := range a.quotas {
		if have[i] < q.count {
			return fmt.Errorf("the constraint asks for %d nodes with %s, but the job's ranks are on %d; "+
				"start more ranks, or spread them with --map-by node", q.count, q.all, have[i])
		}
	}
	return nil
}

// Possible reports whether the constraint could hold once all of the nodes
// were idle, and if not, why.
func (c *Constraint) Possible(nodes []Node) error {
	nodes = allIdle(nodes)
	var reasons []string
	for _, t := range c.terms {
		if _, ok := c.solve(t, nodes); ok {
			return nil
		}
		if reason := c.explain(t, nodes); !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return fmt.Errorf("constraint %q can never hold: %s", c.text, strings.Join(reasons, "; "))
}

// Alternatives returns the ways to meet the constraint now, best first. The
// caller takes the first on which the job can be placed. Those that change
// nothing lead, in the order written, and leave out any node that outweighs
// Config.RebootWeight. Nodes that tie keep the caller's order.
func (c *Constraint) Alternatives(nodes []Node) []Alternative {
	var light []Node
	for _, n := range nodes {
		if n.Weight <= c.conf.RebootWeight {
			n.Idle = false // so that it is taken only as it is
			light = append(light, n)
		}
	}
	var ready, changing []Alternative
	for _, t := range c.terms {
		a, ok := c.solve(t, nodes)
		if !ok {
			continue
		}
		if !slices.ContainsFunc(a.Nodes, func(n Choice) bool { return len(n.Set) > 0 }) {
			ready = append(ready, a)
			continue
		}
		changing = append(changing, a)
		if a, ok := c.solve(t, light); ok {
			ready = append(ready, a)
		}
	}
	return append(ready, changing...)
}

// Eventually returns what Alternatives would if every node were idle. A job
// that fits none of them is refused rather than left to wait.
func (c *Constraint) Eventually(nodes []Node) []Alternative {
	return c.Alternatives(allIdle(nodes))
}

func allIdle(nodes []Node) []Node {
	nodes = slices.Clone(nodes)
	for i := range nodes {
		nodes[i].Idle = true
	}
	return nodes
}

// Why a node cannot take a feature.
var (
	errLacks    = errors.New("no node has it")
	errBusy     = errors.New("the node is busy")
	errConflict = errors.New("it excludes a feature that the node must keep")
	errUser     = errors.New("it is not active, and AllowUserBoot does not let this user change features")
	errNoReboot = errors.New("it is not active, setting it takes a reboot, and the features file names no RebootProgram")
)

// fit works out what it takes for all to hold on n.
func (c *Constraint) fit(all conjunction, n *Node) (Choice, error) {
	choice := Choice{Node: n.Name, weight: n.Weight}
	for _, e := range all {
		if e.holds(n.Static) || slices.Contains(choice.Want, e.name) {
			continue
		}
		f, found := c.conf.Find(n.Name, e.name)
		if !found {
			return Choice{}, errLacks
		}
		choice.Want = append(choice.Want, e.name)
		switch {
		case slices.Contains(n.Active, e.name):
			continue
		case f.KeyValue && !n.Unread && !slices.Contains(n.Available, e.name):
			return Choice{}, errLacks
		case slices.ContainsFunc(n.Static, func(s string) bool { return c.conf.conflicts(s, e.name) }):
			return Choice{}, errConflict
		case !c.conf.allows(c.user):
			return Choice{}, errUser
		case !f.Rebootless && len(c.conf.RebootProgram) == 0:
			return Choice{}, errNoReboot
		case !n.Idle:
			return Choice{}, errBusy
		}
		choice.Set = append(choice.Set, e.name)
		choice.Reboot = choice.Reboot || !f.Rebootless
	}
	return choice, nil
}

// compare orders choices by weight, and then by how much they disturb.
func (c *Constraint) compare(a, b Choice) int {
	rank := func(n Choice) (weight int64, disruption int) {
		switch {
		case n.Reboot:
			return c.conf.RebootWeight, 2
		case len(n.Set) > 0:
			return c.conf.RebootWeight, 1
		}
		return n.weight, 0
	}
	wa, ua := rank(a)
	wb, ub := rank(b)
	return cmp.Or(cmp.Compare(wa, wb), ua-ub, cmp.Compare(a.weight, b.weight), len(a.Set)-len(b.Set))
}

// explain says why t has no solution on nodes, which are all idle.
func (c *Constraint) explain(t term, nodes []Node) string {
	if len(nodes) == 0 {
		return "there are no nodes"
	}
	count := func(all conjunction) (n int, why error) {
		why = errLacks
		for i := range nodes {
			if _, err := c.fit(all, &nodes[i]); err == nil {
				n++
			} else if !errors.Is(err, errLacks) {
				why = err
			}
		}
		return n, why
	}
	for _, q := range append([]quota{{count: 1}}, t.quotas...) {
		all := slices.Concat(t.all, q.all)
		for _, e := range all {
			if n, why := count(conjunction{e}); n == 0 && errors.Is(why, errLacks) {
				return fmt.Sprintf("no node has the feature %s%s", e, c.describeAvailable(nodes))
			} else if n == 0 {
				return fmt.Sprintf("%s: %v", e, why)
			}
		}
		if n, _ := count(all); n == 0 {
			return fmt.Sprintf("no node can have all of %s", all)
		} else if n < q.count {
			return fmt.Sprintf("it asks for %d nodes with %s, and only %d can have that", q.count, all, n)
		}
	}
	return "there are too few nodes to meet all of its counts at once"
}

// describeAvailable lists the features that the nodes do have, for an error message.
func (c *Constraint) describeAvailable(nodes []Node) string {
	const most = 20
	var names []string
	for _, n := range nodes {
		names = append(append(names, n.Static...), n.Available...)
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) == 0 {
		return ""
	} else if len(names) > most {
		names = append(names[:most], "...")
	}
	return " (there are: " + strings.Join(names, ", ") + ")"
}
