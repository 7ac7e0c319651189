package sim

import (
	"strconv"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/node/life"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A job is the pretended processes of a job on one node, around its real life.
type job struct {
	*wire.Launch
	Program
	daemon *daemon
	share  *wire.Share
	life   *life.Job
	store  *store.Job
	alarm  *appointment

	// exited has the ranks that have, and fenced counts those that are through their fences.
	exited map[int]bool
	fenced int
	timeUp bool
	// missing counts the bytes of its files that are still to come.
	missing int
	// first is its lowest rank here, which prints. room is the rest of its window.
	first, printed, room int
	// draining says that the last rank has gone, and killed that all else has.
	draining, killed bool
}

// lineCost makes a few dozen lines fill a window.
const lineCost = 16 << 10

func (d *daemon) deliverToJob(message wire.Message) {
	with := func(id wire.JobID, f func(*job)) {
		if j := d.jobs[id]; j != nil {
			f(j)
		}
	}
	switch m := message.(type) {
	case *wire.Stop:
		with(m.Job, func(j *job) { j.apply(life.StopOrder(m, j.Launch.Spec)) })
	case *wire.Signal:
		with(m.Job, func(j *job) { j.signal(syscall.Signal(m.Signal)) })
	case *wire.Cargo:
		with(m.Job, func(j *job) { j.takeCargo(m) })
	case *wire.Credit:
		with(m.Job, func(j *job) {
			j.room += m.Cost
			j.print()
		})
	case *wire.Stdin:
		with(m.Job, func(*job) { d.send(&wire.StdinTaken{Job: m.Job, Open: true}) })
	case *wire.AskStacks:
		if j := d.jobs[m.Job]; j != nil {
			d.after(d.world.about(50*time.Millisecond), func() { d.send(j.stacks(m)) })
		} else {
			d.send(m.NotRunning())
		}
	case *wire.AskRanks:
		with(m.Job, func(j *job) {
			first := api.RankInfo{Rank: j.first, Node: d.host.Name, State: j.store.Peer(j.first).Phase()}
			d.send(&wire.RankStates{Question: m.Question, Ranks: []api.RankInfo{first}})
		})
	}
}

func (d *daemon) start(l *wire.Launch) {
	j := &job{Launch: l, Program: programOf(l.Spec), daemon: d, room: l.Window, exited: map[int]bool{}}
	d.world.checkLaunch(d, l)
	j.store = d.store.AddJob(l)
	j.share = j.store.Share()
	j.life = life.New(l, j.share)
	j.first = j.share.Runs[0].First
	if d.host.Sick {
		j.Runs, j.Exit = 1, 1
	} else if l.Retried >= j.Fails && j.Fails > 0 {
		j.Exit = 0
	}
	d.jobs[l.Job] = j
	for _, size := range l.CargoSizes {
		j.missing += size
	}
	if j.missing == 0 {
		j.begin()
	}
}

func (j *job) takeCargo(piece *wire.Cargo) {
	if j.missing == 0 {
		return
	}
	j.daemon.send(&wire.CargoTaken{Job: j.Job})
	j.missing -= len(piece.Data)
	if j.missing == 0 {
		j.begin()
	}
}

// begin starts the ranks, unless the job has been stopped while it waited for its files.
func (j *job) begin() {
	d, l := j.daemon, j.Launch
	j.Missing = j.Missing || !j.life.MayStart()
	if j.Missing {
		err := api.Errorf(api.CodeCannotStart, "program not found").WithStatus(api.StatusNotFound)
		j.apply(life.CannotStart{Rank: j.first, Err: err})
		j.apply(life.Launched{})
		return
	}
	d.world.started[l.Namespace]++
	for _, rank := range j.share.Ranks() {
		j.apply(life.RankStarted{Rank: rank})
	}
	j.apply(life.Launched{})
	j.print()
	switch {
	case j.Exchange != nil:
		j.startExchange()
	case j.Fences == 0:
		j.work()
	default:
		j.startFences()
	}
}

func (j *job) apply(event life.Event) {
	w := j.daemon.world
	for _, action := range j.life.Apply(w.Now, event) {
		j.do(action)
	}
	if j.missing > 0 && !j.life.MayStart() {
		j.missing = 0
		defer j.begin()
	}
	if j.alarm != nil {
		j.alarm.Stop()
	}
	if due := j.life.Deadline(); !due.IsZero() {
		j.alarm = j.daemon.after(due.Sub(w.Now), func() { j.apply(life.Tick{}) })
	}
}

// do takes no time, so whatever follows from an action comes soon after.
func (j *job) do(action life.Action) {
	d := j.daemon
	soon := func(f func()) { d.after(d.world.about(200*time.Microsecond), f) }
	switch a := action.(type) {
	case life.Send:
		d.world.checkReport(j, a.Message)
		d.send(a.Message)
	case life.Terminate:
		soon(j.terminate)
	case life.Kill:
		soon(j.kill)
	case life.Drain:
		j.draining = true
		if j.killed {
			soon(j.kill)
		} else {
			d.after(j.Lingers, j.kill)
		}
	case life.Flush:
		j.store.Close()
		d.after(0, func() { j.apply(life.Flushed{}) })
	case life.End:
		delete(d.jobs, j.Job)
	}
}

func (j *job) terminate() {
	for _, rank := range j.share.Ranks() {
		j.apply(life.RankExcused{Rank: rank})
	}
	if !j.Stubborn {
		j.signal(syscall.SIGTERM)
	}
}

func (j *job) kill() {
	j.killed = true
	j.signal(syscall.SIGKILL)
	if j.draining {
		j.apply(life.Emptied{})
	}
}

func (j *job) signal(sig syscall.Signal) {
	if sig != syscall.SIGKILL && sig != syscall.SIGTERM {
		return
	}
	for _, rank := range j.share.Ranks() {
		j.exit(rank, life.Exit{Status: api.StatusSignalBase + int(sig), Signalled: true, Text: "was killed"})
	}
}

func (j *job) exit(rank int, exit life.Exit) {
	if j.exited[rank] || j.Missing {
		return
	}
	j.exited[rank] = true
	unfinalized := j.store.Peer(rank).Exited(j.life.Fails(rank, exit))
	j.apply(life.RankExited{Rank: rank, Exit: exit, Unfinalized: unfinalized})
}

func (j *job) work() {
	if j.Runs > 0 {
		j.daemon.after(j.Runs, func() {
			j.timeUp = true
			j.print()
		})
	}
}

// print prints as far as there is room, and ends the ranks once they are through.
func (j *job) print() {
	d := j.daemon
	for ; j.printed < j.Lines && j.room > 0 && !j.exited[j.first] && !j.Missing; j.printed++ {
		line := strconv.AppendInt(nil, int64(j.printed), 10)
		if j.Lines > 20 {
			line = append(line, make([]byte, lineCost)...)
		}
		o := &wire.Output{Job: j.Job}
		o.Output = api.Output{Job: j.Namespace, Rank: j.first, Node: d.host.Name, Stream: api.Stdout, Data: line}
		j.room -= o.Cost()
		d.send(o)
		if j.Launch.Spec.StallTimeout > 0 {
			d.send(&wire.Active{Job: j.Job})
		}
	}
	if !j.timeUp || j.printed < j.Lines && !j.exited[j.first] {
		return
	}
	for _, rank := range j.share.Ranks() {
		exit := life.Exit{Text: "exited"}
		if rank == 0 || d.host.Sick {
			exit.Status = j.Exit
		}
		j.exit(rank, exit)
	}
}
