package client

import (
	"cmp"
	"container/heap"
	"context"
	"iter"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/taskfile"
)

// dispatch submits the tasks one after another, which keeps their order, and
// gives each a goroutine that running counts.
func (r *TaskRun) dispatch(list iter.Seq2[*Task, error], running *sync.WaitGroup) error {
	quit := make(chan struct{})
	defer close(quit)
	var listErr error
	go func() {
		err := r.read(list, quit)
		r.mu.Lock()
		listErr = err
		r.listed = true
		r.mu.Unlock()
		r.wakeDispatch()
	}()

	// The DVM may grow while every submitted task is a long one.
	recount := time.NewTicker(time.Second)
	defer recount.Stop()
	slots, err := r.slots()
	for err == nil {
		r.mu.Lock()
		s := r.admit(slots)
		halted, full := r.halted, len(r.backlog.ready) > 0
		finished := r.listed && !full && r.backlog.blocked == 0
		r.mu.Unlock()
		var tick <-chan time.Time
		switch {
		case s != nil:
			nudge(r.taken)
			asked := r.submit(s)
			running.Go(func() { r.see(s, asked) })
			continue
		case halted:
			return nil
		case finished:
			return listErr
		case full:
			tick = recount.C
		}
		select {
		case <-r.wake:
		case <-tick:
			slots, err = r.slots()
		case <-r.client.Done():
			_, err = r.slots()
		}
	}
	return err
}

func (r *TaskRun) slots() (int, error) {
	status, err := r.client.Ready(context.Background())
	if err != nil {
		return 0, err
	}
	return max(status.Slots, 1), nil
}

// read numbers the tasks, and puts those that are still to be run in the backlog.
func (r *TaskRun) read(list iter.Seq2[*Task, error], quit <-chan struct{}) error {
	line := 0
	for given, err := range list {
		if err != nil {
			return err
		}
		s := r.newSubmission(given, line+1)
		line = s.task.Line
		succeeded := r.opts.Log != nil && r.opts.Log.file().Succeeded(line, taskfile.DigestOf(s.task.Words))
		r.mu.Lock()
		if succeeded {
			r.progress.Skipped++
			r.backlog.skip(s.task)
		} else {
			r.backlog.add(s)
		}
		r.mu.Unlock()
		if r.opts.Lookahead >= 0 {
			r.wakeDispatch()
		}
		if !r.awaitRoom(quit) {
			return nil
		}
	}
	return nil
}

func (r *TaskRun) newSubmission(given *Task, line int) *submission {
	task := *given
	task.Line = cmp.Or(task.Line, line)
	s := &submission{task: &task, after: task.Spec.After}
	spec := &task.Spec
	spec.Queue, spec.Task, spec.Detach, spec.After = true, true, false, nil
	spec.Retries = cmp.Or(spec.Retries, max(r.opts.Retries, 0))
	if task.Words == nil {
		for _, app := range spec.Apps {
			task.Words = append(task.Words, app.Command...)
		}
	}
	return s
}

// awaitRoom waits until the backlog may take another task, and reports whether the run goes on.
func (r *TaskRun) awaitRoom(quit <-chan struct{}) bool {
	for {
		r.mu.Lock()
		halted, room := r.halted, r.opts.Lookahead < 0 || len(r.backlog.ready) <= r.opts.Lookahead+1
		r.mu.Unlock()
		if room || halted {
			return !halted
		}
		select {
		case <-r.taken:
		case <-quit:
			return false
		}
	}
}

// admit returns the next task if there is room for it. Under HaltOnError none may wait
// for slots, since the DVM would start it before we had heard of the failure.
func (r *TaskRun) admit(slots int) *submission {
	if len(r.backlog.ready) == 0 || r.halted || r.opts.Lookahead < 0 && !r.listed {
		return nil
	}
	s := r.backlog.ready[0]
	s.ranks = 0
	for _, app := range s.task.Spec.Apps {
		s.ranks += cmp.Or(app.Procs, slots)
	}
	full := !r.window.admits(time.Now(), slots, len(r.submissions))
	if r.opts.HaltOnError {
		full = len(r.submissions) > 0 && r.ranks+s.ranks > slots
	}
	if full {
		return nil
	}
	heap.Pop(&r.backlog.ready)
	r.submissions[s] = struct{}{}
	r.ranks += s.ranks
	return s
}

// nudge wakes the reader of a channel that holds one value, now or when it next looks.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
