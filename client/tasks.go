package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/taskfile"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A Task is one job of many, which waits its turn in the DVM's queue. NewTask
// makes one with the defaults of a line of a task file.
type Task struct {
	// Line numbers the task, from 1, as its line in a file does. Zero means one
	// more than the task before.
	Line int
	// Spec is the job, whose zero values mean what they always do: an App without
	// Procs fills every slot, so that such tasks run one at a time. Queue counts as
	// true, and Detach as false.
	Spec Spec
	// Words say what the task is, so that a resumed run can tell that it has not
	// changed. Nil means the commands of its apps.
	Words []string
	// Err, if set, is why the task cannot run. It becomes its result. Nil lets it run.
	Err *Error
}

// A TaskLog is a file of results, a JSON line for each task that has ended. The
// manual gives the format. Its user must Close it.
type TaskLog taskfile.Log

// Close flushes the results to their disk, where a full one may only now show.
func (l *TaskLog) Close() error { return l.file().Close() }

func (l *TaskLog) file() *taskfile.Log { return (*taskfile.Log)(l) }

// OpenTaskLog opens or makes a file of results. With resume, a run that is given
// the log skips the tasks that have a successful result there; without, the file
// must be empty.
func OpenTaskLog(path string, resume bool) (*TaskLog, error) {
	log, err := taskfile.OpenLog(path, resume)
	return (*TaskLog)(log), err
}

// TaskOptions say how to run tasks. The zero value is fine.
type TaskOptions struct {
	// Retries is how often a failed task is run again. Zero is never.
	Retries int
	// HaltOnError starts no more tasks once one has failed for good. False runs
	// them all.
	HaltOnError bool
	// Log takes the results. Nil records none, and skips no task.
	Log *TaskLog
	// Update is given the output and events of tasks, and Done the last result
	// of each, once it is in the log. No two calls overlap, and an error from
	// either stops the run. A task that Stop cuts short has no result. Nil drops
	// what it would be given.
	Update func(*Task, Update) error
	Done   func(*Task, *Result) error
}

// TaskProgress counts the tasks of a run.
type TaskProgress struct {
	// Running counts the tasks whose ranks have started, and have not yet ended.
	// Succeeded and Failed count those that have had their last attempt.
	Running, Succeeded, Failed int
	// Skipped tasks had succeeded in the run that was resumed.
	Skipped int
}

// A TaskRun is a run of tasks. Its methods may be called from any goroutine.
type TaskRun struct {
	client *Client
	opts   TaskOptions
	// wake tells dispatch that there may be room, or that the run is ending.
	wake chan struct{}
	done chan struct{}
	// calls keeps the log's and the options' calls apart.
	calls sync.Mutex

	mu       sync.Mutex
	progress TaskProgress
	flights  map[*flight]struct{}
	ranks    int   // the sum of the flights' ranks
	halted   bool  // no more tasks are to start
	err      error // why the run was stopped
	cause    *Error
}

// A flight is a task from its submission to its last result.
type flight struct {
	task  *Task
	ranks int
	// These are guarded by the run's mu. Withdrawn means that the run asked
	// for the job's end.
	job                 string
	launched, withdrawn bool
}

// RunTasks starts to run the tasks that list yields, in their order. An error
// from list lets those that were submitted finish, and ends the run.
//
// Only about twice as many tasks as the DVM has slots are submitted ahead, so a
// list may be of any length. It is read in a goroutine of its own, which a run
// that was stopped does not wait for.
func (c *Client) RunTasks(list iter.Seq2[*Task, error], opts TaskOptions) *TaskRun {
	r := &TaskRun{client: c, opts: opts, flights: map[*flight]struct{}{}}
	r.wake, r.done = make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(r.done)
		var flying sync.WaitGroup
		err := r.dispatch(list, &flying)
		flying.Wait()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.err = cmp.Or(r.err, err)
	}()
	return r
}

// Wait waits for the run to end. The error says why it was cut short; tasks that
// fail do not make one, but are counted.
func (r *TaskRun) Wait() (TaskProgress, error) {
	<-r.done
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress, r.err
}

// Progress counts the tasks so far.
func (r *TaskRun) Progress() TaskProgress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress
}

// Signal sends a signal to the ranks of the tasks that are running.
func (r *TaskRun) Signal(ctx context.Context, sig syscall.Signal) {
	for _, f := range r.jobs(func(f *flight) bool { return f.launched }) {
		_ = r.client.Signal(ctx, f.job, sig) // It may just have ended.
	}
}

// Stop ends the run and its tasks, as Client.Stop does a job. Wait then returns
// cause, which must not be nil.
func (r *TaskRun) Stop(ctx context.Context, cause *Error) { r.abort(ctx, cause, cause, false) }

// Kill is Stop without the grace.
func (r *TaskRun) Kill(ctx context.Context, cause *Error) { r.abort(ctx, cause, cause, true) }

func (r *TaskRun) abort(ctx context.Context, err error, cause *Error, now bool) {
	r.mu.Lock()
	r.halted, r.err, r.cause = true, cmp.Or(r.err, err), cmp.Or(r.cause, cause)
	r.mu.Unlock()
	r.withdraw(ctx, cause, now, true)
}

// fail stops the run for a fault of its own, once.
func (r *TaskRun) fail(err error) {
	r.mu.Lock()
	first := r.cause == nil
	r.mu.Unlock()
	if first {
		r.abort(context.Background(), err, api.Errorf(CodeStopped, "its run of tasks has failed: %v", err), false)
	}
}

// withdraw ends the jobs that wait and, if all is set, those that run. The last
// go first, so that none takes the slots that another has just given up.
func (r *TaskRun) withdraw(ctx context.Context, cause *Error, now, all bool) {
	r.nudge()
	for _, f := range r.jobs(func(f *flight) bool {
		f.withdrawn = f.withdrawn || all || !f.launched
		return f.withdrawn
	}) {
		_ = r.client.do(ctx, &wire.StopJob{Job: f.job, Cause: cause, Now: now, IfWaiting: !all}) // It may just have ended.
	}
}

// jobs returns copies of the flights that have a job and pass the test, which
// is called under the lock. Those that wait come first, and then the latest.
func (r *TaskRun) jobs(test func(*flight) bool) []flight {
	r.mu.Lock()
	defer r.mu.Unlock()
	var waiting, running []flight
	for _, f := range slices.SortedFunc(maps.Keys(r.flights), func(a, b *flight) int { return b.task.Line - a.task.Line }) {
		switch {
		case !test(f) || f.job == "":
		case f.launched:
			running = append(running, *f)
		default:
			waiting = append(waiting, *f)
		}
	}
	return append(waiting, running...)
}

func (r *TaskRun) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// dispatch submits the tasks one after another, which keeps their order, and
// gives each a goroutine that flying counts.
func (r *TaskRun) dispatch(list iter.Seq2[*Task, error], flying *sync.WaitGroup) error {
	quit := make(chan struct{})
	defer close(quit)
	incoming := make(chan *Task)
	var listErr error
	go func() {
		defer close(incoming)
		listErr = r.read(list, incoming, quit)
	}()

	// The DVM may grow while every task in flight is a long one.
	recount := time.NewTicker(time.Second)
	defer recount.Stop()
	slots, err := r.slots()
	var next *flight
	for err == nil {
		r.mu.Lock()
		halted, admitted := r.halted, next != nil && r.admit(next, slots)
		r.mu.Unlock()
		from, tick := incoming, (<-chan time.Time)(nil)
		switch {
		case halted:
			return nil
		case admitted:
			f := next
			job, refusal := r.submit(f)
			flying.Go(func() { r.fly(f, job, refusal) })
			next = nil
		case next != nil:
			from, tick = nil, recount.C
		}
		select {
		case task, more := <-from:
			if !more {
				return listErr
			}
			next = &flight{task: task}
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
		task.Line, task.Spec.Queue, task.Spec.Detach = cmp.Or(task.Line, line+1), true, false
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

// admit adds a flight if there is room for it. Under HaltOnError none may wait
// for slots, since the DVM would start it before we had heard of the failure.
func (r *TaskRun) admit(f *flight, slots int) bool {
	f.ranks = 0
	for _, app := range f.task.Spec.Apps {
		f.ranks += cmp.Or(app.Procs, slots)
	}
	full := len(r.flights) >= 2*slots+8
	if r.opts.HaltOnError {
		full = len(r.flights) > 0 && r.ranks+f.ranks > slots
	}
	if full || r.halted {
		return false
	}
	r.flights[f] = struct{}{}
	r.ranks += f.ranks
	return true
}

// submit makes one attempt's job, or returns why there is none.
func (r *TaskRun) submit(f *flight) (*Job, error) {
	if f.task.Err != nil {
		return nil, f.task.Err
	}
	job, err := r.client.Spawn(context.Background(), &f.task.Spec)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	f.job = job.ID
	late, cause := f.withdrawn, r.cause
	r.mu.Unlock()
	if late {
		// With no cause the run has only been halted, and what runs may finish.
		_ = r.client.do(context.Background(), &wire.StopJob{Job: job.ID, Cause: cause, IfWaiting: cause == nil}) // It may just have ended.
	}
	return job, nil
}

// fly sees a task through its attempts, and reports the last.
func (r *TaskRun) fly(f *flight, job *Job, err error) {
	defer func() {
		r.mu.Lock()
		delete(r.flights, f)
		r.ranks -= f.ranks
		r.mu.Unlock()
		r.nudge()
	}()
	for attempt := 1; ; attempt++ {
		var result *Result
		if err == nil {
			result, err = r.watch(f, job)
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
		if f.launched {
			r.progress.Running--
		}
		f.job, f.launched = "", false
		withdrawn, halted := f.withdrawn, r.halted
		r.mu.Unlock()
		switch {
		case result.Err != nil && result.Err.Code == CodeStopped && withdrawn:
			return
		case result.Err == nil, halted, attempt > r.opts.Retries, result.Err.Code == CodeInvalid:
			r.report(f.task, result, attempt)
			return
		}
		job, err = r.submit(f)
	}
}

// watch passes on a job's updates, and returns its result.
func (r *TaskRun) watch(f *flight, job *Job) (*Result, error) {
	for {
		update, err := job.Next(context.Background())
		if err != nil || update.Result != nil {
			return update.Result, err
		}
		if e := update.Event; e != nil && e.Type == EventLaunchComplete && e.Job == job.ID {
			r.mu.Lock()
			f.launched = true
			r.progress.Running++
			r.mu.Unlock()
		}
		if r.opts.Update != nil {
			r.calls.Lock()
			err = r.opts.Update(f.task, update)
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
	if r.halted = r.halted || halt; result.Err == nil {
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
