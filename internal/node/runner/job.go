package runner

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/mailbox"
	"github.com/goprte/goprte/internal/node/claims"
	"github.com/goprte/goprte/internal/node/iof"
	"github.com/goprte/goprte/internal/node/life"
	"github.com/goprte/goprte/internal/node/stacks"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/rank/service"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A job is the part of a job that runs on this node. It does what its life.Job decides.
//
// Whatever a hung file system could block is done by one goroutine, in run. Nothing
// that holds the lock waits for that goroutine, so the job can end without it.
type job struct {
	node *Node
	*wire.Launch
	service *service.Job
	ranks   []*rank
	// programs has one for each app with ranks here.
	programs []*program
	sampler  stacks.Sampler

	window *iof.Window
	// files is nil unless output goes to files.
	files *iof.Files
	// pumping counts the goroutines that read the ranks' output.
	pumping sync.WaitGroup
	// passed counts the bytes of output that were passed on. Once discarding is set
	// no more are.
	passed     atomic.Int64
	discarding atomic.Bool
	// wrote is set by each write of a rank, until the controller is told.
	wrote atomic.Bool

	// work has what run is to do for ranks. It is closed when the last has gone.
	work mailbox.Box[rankWork]
	// stillServed has the ranks that ended when told to. Each may have been a wrapper,
	// whose program would not survive the loss of its PMIx connection for long enough
	// to save its state. It belongs to run.
	stillServed []int
	// claimed takes the controller's answer about the output files.
	claimed chan []uint64
	// cores is nil if it claims none. proceed takes the controller's Proceed, which
	// run keeps as meeting. masterPort is the one that was offered for that, if any.
	cores      *claims.Claim
	proceed    chan *wire.Proceed
	meeting    *wire.Proceed
	masterPort int
	// started is closed when every rank that is going to start has, and processesOver
	// when no process is waited for any longer.
	started, processesOver chan struct{}

	mu    sync.Mutex
	life  *life.Job
	cargo cargo
	// alarm gives the life a Tick at due. It is made for the first deadline that counts.
	alarm *time.Timer
	due   time.Time
	// family is set before the first rank starts.
	family *proc.Family
	pumps  []*iof.Pump
	// early holds the signals that came while ranks were still starting.
	early    []*wire.Signal
	launched bool
	ending
	// cleanups are run at the end, last first.
	cleanups []func()
}

// A rank is one of a job's processes, and any that replace it.
type rank struct {
	number, app int
	binding     wire.Binding

	// The rest is guarded by the job's lock. status is nil until it has ended.
	process *proc.Process
	stdin   *os.File
	status  *proc.Status
	meter
}

// A rankWork is the end of a rank's process to look into or, if there is a notice
// for that, a rank to start again.
type rankWork struct {
	rank   *rank
	status proc.Status
	at     time.Time
	notice string
}

func newJob(n *Node, l *wire.Launch) *job {
	index := l.Layout.On(n.Vpid)
	share := &l.Layout.Shares[index]
	j := &job{
		node: n, Launch: l, life: life.New(l, share), window: iof.NewWindow(l.Window),
		started: make(chan struct{}), processesOver: make(chan struct{}), cargo: newCargo(l),
	}
	for local, number := range share.Ranks() {
		app, _ := l.AppOf(number)
		j.ranks = append(j.ranks, &rank{number: number, app: app, binding: l.Layout.Binding(index, local)})
	}
	if l.AwaitProceed {
		j.proceed = make(chan *wire.Proceed, 1)
	}
	if o := l.Spec.Output; o.File != "" || o.Dir != "" {
		j.files = &iof.Files{Options: o, Dir: l.Spec.Dir, Job: l.Namespace, Size: l.Layout.Size, Node: n.Node}
		j.claimed = make(chan []uint64, 1)
	}
	return j
}

func (j *job) rank(number int) *rank {
	i, _ := slices.BinarySearchFunc(j.ranks, number, func(r *rank, n int) int { return cmp.Compare(r.number, n) })
	return j.ranks[i]
}

// run does the job's slow work, from starting its ranks to removing its files.
func (j *job) run() {
	growStack()
	if j.Spec.StallTimeout > 0 {
		go j.reportActivity()
	}
	j.startAll()
	for {
		w, more := j.work.Take(nil)
		if !more {
			break
		}
		if w.notice == "" {
			j.reaped(w.rank, w.status, w.at)
			continue
		}
		j.logged(w.rank.number, api.Stderr, w.notice)
		j.service.RankRestarted(w.rank.number)
		j.start(w.rank)
	}
	j.drain()
	for _, number := range j.stillServed {
		j.service.RankExited(number, true)
	}
	j.service.Close()
	j.flush()
	j.cleanUp()
	j.apply(life.Flushed{})
}

// growStack gives a new goroutine the stack that starting a rank needs, while there is
// nothing on it to copy. Growing it by steps takes a hundredth of a short task's time.
//
//go:noinline
func growStack() {
	var room [10 << 10]byte
	runtime.KeepAlive(&room)
}

func (j *job) apply(event life.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.applyLocked(event)
}

func (j *job) applyLocked(event life.Event) {
	for _, action := range j.life.Apply(time.Now(), event) {
		j.do(action)
	}
	if !j.life.MayStart() {
		j.cargo.end()
	}
	due := j.life.Deadline()
	switch {
	case due.Equal(j.due):
	case due.IsZero():
		j.alarm.Stop()
	case j.alarm == nil:
		j.alarm = time.AfterFunc(time.Until(due), j.tick)
	default:
		j.alarm.Reset(time.Until(due))
	}
	j.due = due
}

func (j *job) tick() {
	j.apply(life.Tick{Flow: life.Flow{Passed: j.passed.Load(), Stalled: j.window.Stalled()}})
}

// do needs the lock.
func (j *job) do(action life.Action) {
	switch a := action.(type) {
	case life.Send:
		if done, isDone := a.Message.(*wire.Done); isDone {
			done.Usage = j.usage()
		}
		j.node.Send(a.Message)
	case life.Restart:
		j.work.Put(rankWork{rank: j.rank(a.Rank), notice: a.Notice})
	case life.Terminate:
		j.terminate(a.Patient)
	case life.TerminateRank:
		j.family.TerminateNew(j.rank(a.Rank).process)
	case life.TerminateFilters:
		j.terminateFilters(a.All)
	case life.Kill:
		j.killing = &a
		j.kill()
	case life.Drain:
		j.work.Close()
	case life.Flush:
		j.work.Close()
		close(j.processesOver)
		j.releaseCores()
		j.warnOfVictims()
	case life.Discard:
		j.discard(a.Stalled)
	case life.End:
		j.node.ended(j)
	}
}

// reaped deals with the end of a rank's process.
func (j *job) reaped(r *rank, status proc.Status, at time.Time) {
	exit := life.Exit{Status: status.Code, Signalled: status.Signal != 0}
	if status.Code != 0 {
		phase := j.service.Phase(r.number)
		exit.Owing = phase == api.RankInitialized || phase == api.RankInFence
		exit.Text = status.String()
		exit.Detail = status.Suspicion()
	}
	if status.Core {
		exit.Text += " and dumped core on " + j.node.Node
	}
	j.mu.Lock()
	fails := j.life.Fails(r.number, exit)
	excused := j.life.Excused(r.number)
	j.mu.Unlock()
	unfinalized := false
	if excused {
		j.stillServed = append(j.stillServed, r.number)
	} else {
		unfinalized = j.service.RankExited(r.number, fails)
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	r.status = &status
	r.used = r.used.Plus(status.Usage)
	r.ended = at
	if r.stdin != nil {
		r.stdin.Close()
		r.stdin = nil
	}
	j.applyLocked(life.RankExited{Rank: r.number, Pid: r.process.Pid, Exit: exit, Unfinalized: unfinalized})
}

// warn tells the job's user of something that does not fail it.
func (j *job) warn(text string) { j.node.Send(&wire.Warning{Job: j.Job, Text: text}) }

// atEnd has f called when the job's processes have gone.
func (j *job) atEnd(f func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.cleanups = append(j.cleanups, f)
}

// removeAtEnd has a path removed when the job ends, or its daemon dies.
func (j *job) removeAtEnd(path string, recursive bool) {
	keeper, ok := j.node.keeper.peek()
	if !ok {
		return // No rank has started without it.
	}
	keeper.Remember(path, recursive)
	j.atEnd(func() { keeper.Remove(path) })
}

func (j *job) cleanUp() {
	j.sampler.Close()
	j.mu.Lock()
	cleanups := j.cleanups
	j.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		f()
	}
}

func (j *job) signal(s *wire.Signal) {
	j.mu.Lock()
	if !j.launched {
		j.early = append(j.early, s)
		j.mu.Unlock()
		return
	}
	for _, r := range j.ranks {
		if r.process != nil && (len(s.Ranks) == 0 || slices.Contains(s.Ranks, r.number)) {
			r.process.Signal(syscall.Signal(s.Signal))
		}
	}
	j.mu.Unlock()
	if syscall.Signal(s.Signal) == syscall.SIGCONT {
		j.service.Continue()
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
		_, err := stdin.Write(in.Data)
		if err != nil || in.EOF {
			stdin.Close()
		}
		open = open || err == nil
	}
	j.node.Send(&wire.StdinTaken{Job: j.Job, Open: open})
}

func (j *job) describe() []api.RankInfo {
	infos := make([]api.RankInfo, len(j.ranks))
	for i, r := range j.ranks {
		infos[i] = api.RankInfo{
			Rank: r.number, App: r.app, Node: j.node.Node,
			Program: j.Spec.Apps[r.app].Command[0], State: j.service.Phase(r.number),
		}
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
