package state

import (
	"cmp"
	"fmt"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/state/internal/timers"
)

const (
	// strikesToDrain is how many tasks in a row must fail on a node, and succeed elsewhere.
	strikesToDrain = 3
	// defaultAbsence is how long tasks wait for a node that the DVM had, without Config.Rejoin.
	defaultAbsence = 30 * time.Second
)

// A health is what is known against a node.
type health struct {
	// successes counts the tasks that have succeeded on it, and strikes those since the last
	// that failed on it and succeeded elsewhere.
	successes, strikes int
	// sick is set while it is drained for those.
	sick bool
	// absence runs while jobs wait for it, because it was lost or is sick.
	absence *timers.Timer
}

// A strike is a task's failure on a node, which counts once the task succeeds elsewhere.
type strike struct {
	node *node
	// successes is the node's count at the time.
	successes int
	cause     string
}

// taskSucceeded clears a node, even one that was drained for its failures.
func (p *nodePool) taskSucceeded(n *node) {
	n.successes++
	n.strikes = 0
	if n.sick {
		p.undrainNode(n, "a task has succeeded on it after all")
	}
}

// upholdStrikes counts the earlier failures of a task that has succeeded.
func (m *Machine) upholdStrikes(j *job, r *retry) {
	for _, s := range r.strikes {
		n := s.node
		if n.successes != s.successes || !n.usable() {
			continue
		}
		n.strikes++
		if n.strikes < strikesToDrain {
			continue
		}
		reason := fmt.Sprintf("%d tasks in a row failed on it and then succeeded elsewhere, the last with: %s", n.strikes,
			s.cause)
		m.pool.drainNode(n, reason)
		n.sick = true
		m.await(n)
		note := fmt.Sprintf("node %s is drained: %s", n.Name, reason)
		m.out.raise(j, api.Event{Type: api.EventNote, Node: n.Name, Message: note})
	}
}

func (c *Config) absenceLimit() time.Duration { return cmp.Or(c.Rejoin, defaultAbsence) }

// await lets the jobs that need a node wait a while for it.
func (m *Machine) await(n *node) {
	m.timers.Stop(n.absence)
	n.absence = m.after(m.absenceLimit(), absenceTimeout{n})
}

// giveUpOn ends the wait for a node.
func (m *Machine) giveUpOn(n *node) {
	if n.absence == nil {
		return
	}
	m.timers.Stop(n.absence)
	n.absence = nil
	m.pool.changed = true
	if !n.expectedBack() && !n.changing {
		m.timers.Stop(n.retry)
	}
}

// awaitsAbsentNodes reports whether a job waits for nodes that the DVM has just had.
func (p *placer) awaitsAbsentNodes(j *job) bool {
	// When a batch job ends, its nodes go a moment before the controller, and a journal's queue
	// must not fail for that.
	patient := p.config.Rejoin > 0 && (j.spec.Queue || j.isRetry()) || p.config.Settings.Journalled() && j.spec.Queue
	return j.spec.Task || patient
}

// absent says which of a job's nodes it waits for, and names the first.
func (p *placer) absent(nodes []*node) (text, first string) {
	var names []string
	for _, n := range nodes {
		if n.absence != nil && !n.usable() {
			names = append(names, n.Name)
		}
	}
	if names == nil {
		return "free resources", ""
	}
	list := hostlist.Compress(names)
	return fmt.Sprintf("node %s to come back, for up to %v", list, p.config.absenceLimit()), names[0]
}
