package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/taskfile"
	"github.com/goprte/goprte/internal/transport/wire"
)

// submit asks for a task's job, and does not wait. It returns nil if the task is to have none.
func (r *TaskRun) submit(s *submission) *call {
	switch task := s.task; {
	case task.Err != nil || s.refusal != nil || task.Result != nil:
		return nil
	case task.Job != "":
		return r.client.open(&wire.Follow{Job: task.Job, Output: true})
	}
	return r.client.spawnTask(&s.task.Spec, r.opts.Terse || r.opts.Update == nil)
}

// await returns the job that submit has asked for, or why there is none. It returns neither if
// the task has a Result.
func (r *TaskRun) await(s *submission, asked *call) (*Job, error) {
	if refusal := cmp.Or(s.task.Err, s.refusal); refusal != nil {
		return nil, refusal
	} else if asked == nil {
		return nil, nil
	}
	accepted, err := answerAs[wire.Accepted](context.Background(), asked)
	if err != nil {
		return nil, err
	}
	if accepted.Respawns {
		r.client.pattern.understood.Store(true)
	}
	job := &Job{ID: accepted.Job, call: asked}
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

// see sees a task through to its result, and reports that.
func (r *TaskRun) see(s *submission, asked *call) {
	failed := s.task
	defer func() {
		r.mu.Lock()
		delete(r.submissions, s)
		r.window.taskEnded(time.Now())
		r.ranks -= s.ranks
		r.backlog.finish(s.stage, failed)
		r.mu.Unlock()
		r.wakeDispatch()
	}()
	job, err := r.await(s, asked)
	result := s.task.Result
	if job != nil {
		result, err = r.watch(s, job)
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		result = &Result{Exit: refusal.Status, Err: refusal}
	} else if err != nil {
		r.fail(err)
		return
	}
	r.setLaunched(s, false)
	r.mu.Lock()
	s.job = ""
	withdrawn := s.withdrawn
	r.mu.Unlock()
	switch {
	case result.Err == nil:
		failed = nil
	case result.Err.Code == CodeDVMLost:
		r.fail(result.Err)
		return
	case result.Err.Code == CodeStopped && withdrawn:
		return
	}
	r.report(s, result)
}

func (r *TaskRun) setLaunched(s *submission, launched bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if launched && !s.launched {
		r.progress.Running++
	} else if !launched && s.launched {
		r.progress.Running--
	}
	s.launched = launched
}

// watch passes on a job's updates, and returns its result.
func (r *TaskRun) watch(s *submission, job *Job) (*Result, error) {
	for attempt := job.ID; ; {
		update, err := job.Next(context.Background())
		if err != nil || update.Result != nil {
			return update.Result, err
		}
		switch e := update.Event; {
		case e == nil || e.Job != attempt:
		case e.Type == EventLaunchComplete:
			r.setLaunched(s, true)
		case e.Type == EventJobRetried:
			attempt = e.Next
			r.setLaunched(s, false)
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

// recordOf returns a task's line in the log.
func recordOf(s *submission, result *Result) taskfile.Record {
	task := s.task
	attempts := max(result.Attempts, 1)
	if s.refusal != nil {
		attempts = 0
	}
	now := time.Now() // A task that was refused has no other time.
	record := taskfile.Record{
		Line: task.Line, Exit: result.Exit, Nodes: result.Nodes, Seconds: float64(result.Elapsed.Microseconds()) / 1e6,
		Name: task.Spec.Name, Job: result.Job, Attempts: attempts, Digest: taskfile.DigestOf(task.Words),
		Submitted: cmp.Or(result.Submitted, now), Ended: cmp.Or(result.Ended, now),
		Earlier: result.Earlier, CPUSeconds: result.Usage.CPU.Seconds(), MaxRSS: result.Usage.Heaviest.MaxRSS,
	}
	if len(task.Spec.Apps) > 0 {
		record.Command = task.Spec.Apps[0].Command
	}
	if !result.Started.IsZero() {
		record.Started = &result.Started
	}
	if result.Err != nil {
		record.Error = result.Err.Message
	}
	return record
}

func (r *TaskRun) report(s *submission, result *Result) {
	task := s.task
	r.mu.Lock()
	halt := result.Err != nil && r.opts.HaltOnError && !r.halted
	r.halted = r.halted || halt
	if result.Err == nil {
		r.progress.Succeeded++
	} else {
		r.progress.Failed++
	}
	r.mu.Unlock()
	if halt {
		r.withdraw(context.Background(), api.Errorf(CodeStopped, "task %d has failed", task.Line), false, false)
	}

	var err error
	r.calls.Lock()
	if r.opts.Log != nil {
		err = r.opts.Log.file().Append(recordOf(s, result))
	}
	if r.opts.Done != nil && err == nil {
		err = r.opts.Done(task, result)
	}
	r.calls.Unlock()
	if err != nil {
		r.fail(err)
	}
}
