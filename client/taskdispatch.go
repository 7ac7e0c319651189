package client

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/taskfile"
)

// dispatch submits the tasks one after another, which keeps their order, and
// gives each a goroutine that running counts.
func (r *TaskRun) dispatch(list iter.Seq2[*Task, error], running *sync.WaitGroup) error {
	quit := make(chan struct{})
	defer close(quit)
	incoming := make(chan *Task)
	var listErr error
	go func() {
		defer close(incoming)
		listErr = r.read(list, incoming, quit)
	}()

	// The DVM may grow while every submitted task is a long one.
	recount := time.NewTicker(time.Second)
	defer recount.Stop()
	slots, err := r.slots()
	var next *submission
	for err == nil {
		r.mu.Lock()
		halted := r.halted
		admitted := next != nil && r.admit(next, slots)
		r.mu.Unlock()
		from := incoming
		var tick <-chan time.Time
		switch {
		case halted:
			return nil
		case admitted:
			s := next
			job, refusal := r.submit(s)
			running.Go(func() { r.runAttempts(s, job, refusal) })
			next = nil
		case next != nil:
			from = nil
			tick = recount.C
		}
		select {
		case task, more := <-from:
			if !more {
				return listErr
			}
			next = &submission{task: task}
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

// read numbers the tasks, and passes on those that are still to be run.
func (r *TaskRun) read(list iter.Seq2[*Task, error], to chan<- *Task, quit <-chan struct{}) error {
	line := 0
	for given, err := range list {
		if err != nil {
			return err
		}
		task := *given
		task.Line = cmp.Or(task.Line, line+1)
		task.Spec.Queue = true
		task.Spec.Detach = false
		line = task.Line
		if task.Words == nil {
			for _, app := range task.Spec.Apps {
				task.Words = append(task.Words, app.Command...)
			}
		}
		if r.opts.Log != nil {
			succeeded, err := r.opts.Log.file().Succeeded(line, taskfile.DigestOf(task.Words))
			if err != nil {
				return api.Errorf(CodeInvalid, "%v", err)
			}
			if succeeded {
				r.mu.Lock()
				r.progress.Skipped++
				r.mu.Unlock()
				continue
			}
		}
		select {
		case to <- &task:
		case <-quit:
			return nil
		}
	}
	return nil
}

// admit adds a submission if there is room for it. Under HaltOnError none may wait
// for slots, since the DVM would start it before we had heard of the failure.
func (r *TaskRun) admit(s *submission, slots int) bool {
	s.ranks = 0
	for _, app := range s.task.Spec.Apps {
		s.ranks += cmp.Or(app.Procs, slots)
	}
	full := len(r.submissions) >= 2*slots+8
	if r.opts.HaltOnError {
		full = len(r.submissions) > 0 && r.ranks+s.ranks > slots
	}
	if full || r.halted {
		return false
	}
	r.submissions[s] = struct{}{}
	r.ranks += s.ranks
	return true
}
