package client

import (
	"cmp"
	"container/heap"
	"fmt"

	"github.com/goprte/goprte/internal/api"
)

// A backlog holds the tasks that have been read and not submitted. The zero backlog is empty.
type backlog struct {
	// ready are those that wait for no other task, and blocked counts the rest.
	ready   byTurn
	blocked int
	// stages has the latest of each name.
	stages map[string]*stage
}

// A stage is tasks of one name. A task that comes after the name waits for all that have it
// so far, so one that comes later still begins a new stage, which waits for this.
type stage struct {
	unfinished int
	// failed is the first that did not succeed, or nil.
	failed  *Task
	waiters []*submission
	next    *stage
}

// add takes the next task of the list.
func (b *backlog) add(s *submission) {
	for _, name := range s.after {
		switch before := b.stages[name]; {
		case before == nil:
			s.refusal = api.Errorf(CodeInvalid, "--after: no earlier task has the name %q", name)
		case before.unfinished > 0:
			before.waiters = append(before.waiters, s)
			s.unmet++
		default:
			s.follow(before)
		}
	}
	s.stage = b.join(s.task.Spec.Name)
	if s.unmet > 0 {
		b.blocked++
	} else {
		heap.Push(&b.ready, s)
	}
}

// skip takes a task that has succeeded in an earlier run.
func (b *backlog) skip(task *Task) { b.finish(b.join(task.Spec.Name), nil) }

// join counts a task into the stage of its name. It returns nil for no name.
func (b *backlog) join(name string) *stage {
	if name == "" {
		return nil
	}
	if b.stages == nil {
		b.stages = map[string]*stage{}
	}
	current := b.stages[name]
	switch {
	case current == nil:
		current = &stage{}
	case len(current.waiters) > 0:
		current.next = &stage{unfinished: 1}
		current = current.next
	}
	b.stages[name] = current
	current.unfinished++
	return current
}

// finish counts a task out of its stage, which may be nil. failed is nil if it succeeded.
func (b *backlog) finish(done *stage, failed *Task) {
	for ; done != nil; done, failed = done.next, done.failed {
		done.failed = cmp.Or(done.failed, failed)
		done.unfinished--
		if done.unfinished > 0 {
			return
		}
		for _, s := range done.waiters {
			s.follow(done)
			s.unmet--
			if s.unmet == 0 {
				b.blocked--
				heap.Push(&b.ready, s)
			}
		}
		done.waiters = nil
	}
}

// follow keeps a task from running if one that it comes after has failed.
func (s *submission) follow(before *stage) {
	if t := before.failed; t != nil && s.refusal == nil {
		which := fmt.Sprintf("task %s of line %d", t.Spec.Name, t.Line)
		s.refusal = api.Errorf(CodeFailed, "it was not run, since it comes after %s, which did not succeed", which)
	}
}

// byTurn is a heap of tasks, by priority and then by line.
type byTurn []*submission

func (h byTurn) Len() int      { return len(h) }
func (h byTurn) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h byTurn) Less(i, j int) bool {
	a, b := h[i].task, h[j].task
	return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Line, b.Line)) < 0
}

func (h *byTurn) Push(s any) { *h = append(*h, s.(*submission)) }

func (h *byTurn) Pop() any {
	last := len(*h) - 1
	s := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return s
}
