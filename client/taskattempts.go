package client

import (
	"context"
	"errors"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/taskfile"
	"github.com/goprte/goprte/internal/transport/wire"
)

// submit makes one attempt's job, or returns why there is none.
func (r *TaskRun) submit(s *submission) (*Job, error) {
	if s.task.Err != nil {
		return nil, s.task.Err
	}
	job, err := r.client.Spawn(context.Background(), &s.task.Spec)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	s.job = job.ID
	late := s.withdrawn
	cause := r.cause
	r.mu.Unlock()
	if late {
		// With no cause the run has only been halted, and what runs may finish.
		stop := &wire.StopJob{Job: job.ID, Cause: cause, IfWaiting: cause == nil}
		_ = r.client.do(context.Background(), stop) // It may just have ended.
	}
	return job, nil
}

// runAttempts sees a task through its attempts, and reports the last.
func (r *TaskRun) runAttempts(s *submission, job *Job, err error) {
	defer func() {
		r.mu.Lock()
		delete(r.submissions, s)
		r.ranks -= s.ranks
		r.mu.Unlock()
		r.wakeDispatch()
	}()
	for attempt := 1; ; attempt++ {
		var result *Result
		if err == nil {
			result, err = r.watch(s, job)
		}
		if refusal, ok := errors.AsType[*Error](err); ok {
			result = &Result{Exit: refusal.Status, Err: refusal}
		} else if err != nil {
			r.fail(err)
			return
		}
		if result.Err != nil && result.Err.Code == CodeDVMLost {
			r.fail(result.Err)
			return
		}
		r.mu.Lock()
		if s.launched {
			r.progress.Running--
		}
		s.job = ""
		s.launched = false
		withdrawn := s.withdrawn
		halted := r.halted
		r.mu.Unlock()
		switch {
		case result.Err != nil && result.Err.Code == CodeStopped && withdrawn:
			return
		case result.Err == nil, halted, attempt > r.opts.Retries, result.Err.Code == CodeInvalid:
			r.report(s.task, result, attempt)
			return
		}
		job, err = r.submit(s)
	}
}

// watch passes on a job's updates, and returns its result.
func (r *TaskRun) watch(s *submission, job *Job) (*Result, error) {
	for {
		update, err := job.Next(context.Background())
		if err != nil || update.Result != nil {
			return update.Result, err
		}
		if e := update.Event; e != nil && e.Type == EventLaunchComplete && e.Job == job.ID {
			r.mu.Lock()
			s.launched = true
			r.progress.Running++
			r.mu.Unlock()
		}
		if r.opts.Update != nil {
			r.calls.Lock()
			err = r.opts.Update(s.task, update)
			r.calls.Unlock()
		}
		if err != nil {
			// What it printed is lost, so it must not count as done.
			r.fail(err)
			_, _ = job.Wait(context.Background(), nil, nil)
			return nil, errors.New(err.Error())
		}
	}
}

func (r *TaskRun) report(task *Task, result *Result, attempts int) {
	record := taskfile.Record{
		Line: task.Line, Exit: result.Exit, Nodes: result.Nodes, Seconds: float64(result.Elapsed.Microseconds()) / 1e6,
		Name: task.Spec.Name, Job: result.Job, Attempts: attempts, Digest: taskfile.DigestOf(task.Words),
	}
	r.mu.Lock()
	halt := result.Err != nil && r.opts.HaltOnError && !r.halted
	r.halted = r.halted || halt
	if result.Err == nil {
		r.progress.Succeeded++
	} else {
		r.progress.Failed++
		record.Error = result.Err.Message
	}
	r.mu.Unlock()
	if halt {
		r.withdraw(context.Background(), api.Errorf(CodeStopped, "task %d has failed", task.Line), false, false)
	}

	var err error
	r.calls.Lock()
	if r.opts.Log != nil {
		err = r.opts.Log.file().Append(record)
	}
	if r.opts.Done != nil && err == nil {
		err = r.opts.Done(task, result)
	}
	r.calls.Unlock()
	if err != nil {
		r.fail(err)
	}
}
