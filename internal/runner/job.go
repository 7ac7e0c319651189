package runner

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/mailbox"
	"github.com/goprte/goprte/internal/output"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/rankserver"
	"github.com/goprte/goprte/internal/wire"
)

// killLimit is how long ranks get to die of SIGKILL. One that is stuck in the
// kernel may never, and the job must end all the same.
const killLimit = 10 * time.Second

// A job is the part of a job that runs on this node.
type job struct {
	node *Node
	*wire.Launch
	exchange *rankserver.Job
	ranks    []*rank
	family   *proc.Family
	// programs has one for each app with ranks here.
	programs []*program

	window *output.Window
	files  *output.Files
	// pumping counts the goroutines that read the ranks' output.
	pumping sync.WaitGroup
	// exits has the ranks that have been reaped. It is closed to give up on the rest.
	exits mailbox.Box[exit]
	// started is closed when every rank that is going to start has.
	started chan struct{}
	// abandoned says that the daemon ended the ranks unasked. The job is then never
	// reported done, which would pass for success: it is lost with its node.
	abandoned atomic.Bool

	mu    sync.Mutex
	pumps []*output.Pump
	// early holds the signals that came while ranks were still starting.
	early []*wire.Signal
	// failed is set once a failure that ends the job has been reported, and
	// stopping once the ranks have been told to go. Their ends are then no news.
	failed, stopping bool
	// toldOfKill is set once a SIGKILL has been reported after all.
	toldOfKill bool
	// halted says that no more ranks are to be started.
	halted, launched, over bool
	timers                 []*time.Timer
	litter                 []string
}

// A rank is one of a job's processes, and any that replace it.
type rank struct {
	number, app int
	seat        wire.Seat
	restarts    int

	// The rest is guarded by the job's lock. status is nil until it has ended.
	process *proc.Process
	stdin   *os.File
	status  *proc.Status
	// excused says that it has aborted or was asked to end, so that how it dies
	// explains nothing.
	excused bool
}

type exit struct {
	rank   *rank
	status proc.Status
}

func newJob(n *Node, l *wire.Launch) *job {
	j := &job{node: n, Launch: l, window: output.NewWindow(l.Window), started: make(chan struct{})}
	share := l.Layout.On(n.Vpid)
	for local, number := range l.Layout.Shares[share].Ranks() {
		app, _ := l.AppOf(number)
		j.ranks = append(j.ranks, &rank{number: number, app: app, seat: l.Layout.Seat(share, local)})
	}
	return j
}

// run is the job's whole life here. It reports whether any rank ended well.
func (j *job) run() (succeeded bool) {
	for live := j.startAll(); live > 0; {
		e, ok := j.exits.Take(nil)
		if !ok {
			j.node.Log.Warn("ranks did not die of SIGKILL, and were left", "job", j.Namespace, "ranks", live)
			break
		}
		well, restarted := j.reaped(e)
		if succeeded = succeeded || well; !restarted {
			live--
		}
	}
	if j.family != nil {
		j.family.Sweep()
	}
	j.exchange.Close()

	j.mu.Lock()
	j.over = true
	for _, t := range j.timers {
		t.Stop()
	}
	pumps, litter := j.pumps, j.litter
	j.mu.Unlock()
	j.window.Open()
	for _, p := range pumps {
		p.Finish()
	}
	j.pumping.Wait()
	if j.files != nil {
		j.cannotWrite(j.ranks[0].number, j.files.Close())
	}
	if keeper, ok := j.node.keeper.peek(); ok {
		for _, path := range slices.Backward(litter) {
			keeper.Remove(path)
		}
	}
	return succeeded
}

// cleanUpLater has a path removed when the job ends, or its daemon dies.
func (j *job) cleanUpLater(path string, recursive bool) {
	keeper, ok := j.node.keeper.peek()
	if !ok {
		return // No rank has started without it.
	}
	keeper.Remember(path, recursive)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.litter = append(j.litter, path)
}

func (j *job) signal(s *wire.Signal) {
	j.mu.Lock()
	if !j.launched {
		j.early = append(j.early, s)
		j.mu.Unlock()
		return
	}
	j.kill(syscall.Signal(s.Signal), s.Ranks)
	j.mu.Unlock()
	if syscall.Signal(s.Signal) == syscall.SIGCONT {
		j.exchange.Continue()
	}
}

// kill signals the listed ranks, or all. It needs the lock.
func (j *job) kill(sig syscall.Signal, only []int) {
	for _, r := range j.ranks {
		if r.process != nil && (len(only) == 0 || slices.Contains(only, r.number)) {
			r.process.Signal(sig)
		}
	}
}

func (j *job) grace(none bool) time.Duration {
	if none {
		return 0
	}
	return max(0, cmp.Or(j.Spec.Grace, api.DefaultGrace))
}

// stop ends the ranks. Unless there is no grace, those that are still to start do
// so first, so that whether a job was launched does not depend on how soon one of
// its ranks failed.
func (j *job) stop(grace time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.over {
		return
	}
	if !j.stopping && grace > 0 {
		for _, r := range j.ranks {
			r.terminate()
		}
	}
	j.stopping = true
	j.timers = append(j.timers, time.AfterFunc(grace+killLimit, j.exits.Close), time.AfterFunc(grace, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.halted = true
		j.kill(syscall.SIGKILL, nil)
	}))
}

// abandon stops the job because its daemon is going.
func (j *job) abandon(grace time.Duration) {
	j.mu.Lock()
	j.abandoned.Store(!j.over && !j.stopping)
	j.mu.Unlock()
	j.stop(grace)
}

// terminate asks a rank to end, waking it if it is stopped. It needs the job's lock.
func (r *rank) terminate() {
	if r.process != nil && r.status == nil {
		r.excused = r.excused || !r.process.Ending()
		r.process.Signal(syscall.SIGTERM)
		r.process.Signal(syscall.SIGCONT)
	}
}

// feed gives the ranks a piece of input, and says when they have taken it. It ends
// at the latest when they do.
func (j *job) feed(in *wire.Stdin) {
	<-j.started
	open := false
	for _, r := range j.ranks {
		j.mu.Lock()
		stdin := r.stdin
		j.mu.Unlock()
		if stdin == nil {
			continue
		}
		if _, err := stdin.Write(in.Data); err != nil || in.EOF {
			stdin.Close()
			open = open || err == nil
		} else {
			open = true
		}
	}
	j.node.Send(&wire.StdinTaken{Job: j.Job, Open: open})
}

func (j *job) describe() []api.RankInfo {
	infos := make([]api.RankInfo, len(j.ranks))
	for i, r := range j.ranks {
		infos[i] = api.RankInfo{Rank: r.number, App: r.app, Node: j.node.Node, Program: j.Spec.Apps[r.app].Command[0], State: j.exchange.Phase(r.number)}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, r := range j.ranks {
		if r.process == nil {
			infos[i].State = api.RankStarting
			continue
		}
		infos[i].Pid = r.process.Pid
		if r.status != nil {
			infos[i].State, infos[i].Exit = api.RankExited, new(r.status.Code)
		}
	}
	return infos
}

// emit passes on a piece of output.
func (j *job) emit(o *wire.Output) {
	o.Job, o.Output.Job, o.Node = j.Job, j.Namespace, j.node.Node
	if j.files != nil {
		if j.cannotWrite(o.Rank, j.files.Write(&o.Output)); j.Spec.Output.NoCopy {
			wire.Recycle(o)
			return
		}
	}
	j.window.Add(-o.Cost())
	j.node.Send(o)
}

// logged adds to a rank's output what it, or the runtime, says by another way.
func (j *job) logged(rank int, stream api.Stream, text string) {
	if j.Spec.Output.Merge {
		stream = api.Stdout
	}
	j.emit(&wire.Output{Output: api.Output{Rank: rank, Stream: stream, Data: []byte(text)}})
}

func (j *job) cannotWrite(rank int, err error) {
	if err != nil {
		j.fail(rank, wire.Fatal, api.Errorf(api.CodeFailed, "cannot write the output of rank %d on %s: %v", rank, j.node.Node, proc.Explain(err)))
	}
}
