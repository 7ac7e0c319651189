package client

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"syscall"

	"github.com/goprte/goprte/internal/api"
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
	// true, and Detach as false. After names earlier tasks, and waits for all that
	// have such a Name.
	Spec Spec
	// Job, unless empty, is the id under which an earlier run has submitted the task, which is then
	// followed and not submitted. Result is set instead if it has ended.
	Job    string
	Result *Result
	// Words say what the task is, so that a resumed run can tell that it has not
	// changed. Nil means the commands of its apps.
	Words []string
	// Err, if set, is why the task cannot run. It becomes its result. Nil lets it run.
	Err *Error
}

// TaskOptions say how to run tasks. The zero value is fine.
type TaskOptions struct {
	// Retries is how often a failed task is run again, unless its Spec says. Zero is never.
	Retries int
	// HaltOnError starts no more tasks once one has failed for good. False runs
	// them all.
	HaltOnError bool
	// Lookahead is how many more tasks are read than can be submitted, so that a later one
	// with a higher Priority can go first. If it is negative, the whole list is read before
	// any task starts. Zero reads none but those that wait for other tasks.
	Lookahead int
	// Terse spares Update the ends of jobs, and their waits for anything but a node. False gives
	// it every event.
	Terse bool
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
	// taken tells the reader of the list that there may be room for it.
	wake, taken chan struct{}
	done        chan struct{}
	// calls keeps the log's and the options' calls apart.
	calls sync.Mutex

	mu          sync.Mutex
	progress    TaskProgress
	backlog     backlog
	listed      bool // the list has ended
	window      window
	submissions map[*submission]struct{}
	ranks       int   // the sum of their ranks
	halted      bool  // no more tasks are to start
	err         error // why the run was stopped
	cause       *Error
}

// A submission is a task from its reading to its result.
type submission struct {
	task  *Task
	ranks int
	// after names the tasks that it comes after, of whose stages unmet have not ended.
	after []string
	unmet int
	stage *stage
	// refusal is why those keep it from running.
	refusal *Error
	// These are guarded by the run's mu. Withdrawn means that the run asked
	// for the job's end.
	job                 string
	launched, withdrawn bool
}

// RunTasks starts to run the tasks that list yields, in their order. An error
// from list lets those that were submitted finish, and ends the run.
//
// Only about twice as many tasks as the DVM has slots are submitted ahead, or up to
// 120 more while they end in quick succession, so a list may be of any length. It is
// read in a goroutine of its own, which a run that was stopped does not wait for.
func (c *Client) RunTasks(list iter.Seq2[*Task, error], opts TaskOptions) *TaskRun {
	r := &TaskRun{
		client:      c,
		opts:        opts,
		wake:        make(chan struct{}, 1),
		taken:       make(chan struct{}, 1),
		done:        make(chan struct{}),
		submissions: map[*submission]struct{}{},
	}
	go func() {
		defer close(r.done)
		var running sync.WaitGroup
		err := r.dispatch(list, &running)
		running.Wait()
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
	for _, s := range r.jobs(func(s *submission) bool { return s.launched }) {
		_ = r.client.Signal(ctx, s.job, sig) // It may just have ended.
	}
}

// Stop ends the run and its tasks, as Client.Stop does a job. Wait then returns
// cause, which must not be nil.
func (r *TaskRun) Stop(ctx context.Context, cause *Error) { r.abort(ctx, cause, cause, false) }

// Kill is Stop without the grace.
func (r *TaskRun) Kill(ctx context.Context, cause *Error) { r.abort(ctx, cause, cause, true) }

func (r *TaskRun) abort(ctx context.Context, err error, cause *Error, now bool) {
	r.mu.Lock()
	r.halted = true
	r.err = cmp.Or(r.err, err)
	r.cause = cmp.Or(r.cause, cause)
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

// withdraw ends the jobs that wait and, if all is set, those that run. None is retried.
// The last go first, so that none takes the slots that another has just given up.
func (r *TaskRun) withdraw(ctx context.Context, cause *Error, now, all bool) {
	r.wakeDispatch()
	markWithdrawn := func(s *submission) bool {
		s.withdrawn = true
		return true
	}
	for _, s := range r.jobs(markWithdrawn) {
		stop := &wire.StopJob{Job: s.job, Cause: cause, Now: now, IfWaiting: !all}
		_ = r.client.do(ctx, stop) // It may just have ended.
	}
}

// jobs returns copies of the submissions that have a job and pass the test, which
// is called under the lock. Those that wait come first, and then the latest.
func (r *TaskRun) jobs(test func(*submission) bool) []submission {
	r.mu.Lock()
	defer r.mu.Unlock()
	var waiting, running []submission
	latestFirst := func(a, b *submission) int { return b.task.Line - a.task.Line }
	for _, s := range slices.SortedFunc(maps.Keys(r.submissions), latestFirst) {
		switch {
		case !test(s) || s.job == "":
		case s.launched:
			running = append(running, *s)
		default:
			waiting = append(waiting, *s)
		}
	}
	return append(waiting, running...)
}

func (r *TaskRun) wakeDispatch() { nudge(r.wake) }
