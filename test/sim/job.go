package sim

import (
	"strconv"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A Program is what the ranks of a simulated job do.
type Program struct {
	// Runs is for how long. Zero means until they are stopped.
	Runs time.Duration
	// Lines is how many the first rank on each node prints, numbered from 0.
	Lines int
	// Exit is rank 0's status, and Missing says that no rank can start.
	Exit    int
	Missing bool
}

// Spec returns a job of that many ranks of the program.
func (p Program) Spec(procs int) *api.Spec {
	command := []string{"program", p.Runs.String(), strconv.Itoa(p.Lines), strconv.Itoa(p.Exit), strconv.FormatBool(p.Missing)}
	return &api.Spec{Apps: []api.App{{Command: command, Procs: procs}}}
}

func programOf(spec *api.Spec) (p Program) {
	// Only Program.Spec makes these words.
	words := spec.Apps[0].Command
	p.Runs, _ = time.ParseDuration(words[1])
	p.Lines, _ = strconv.Atoi(words[2])
	p.Exit, _ = strconv.Atoi(words[3])
	p.Missing, _ = strconv.ParseBool(words[4])
	return p
}

// A job is the pretended ranks of a job on one node.
type job struct {
	*wire.Launch
	Program
	daemon *daemon
	// first is its lowest rank here.
	first, printed, room int
	timeUp               bool
}

// lineCost makes a few dozen lines fill a window.
const lineCost = 16 << 10

func (d *daemon) handleJob(m wire.Message) {
	switch m := m.(type) {
	case *wire.Launch:
		d.start(m)
	case *wire.Stop:
		d.jobs[m.Job].stop(0)
	case *wire.Signal:
		if sig := syscall.Signal(m.Signal); sig == syscall.SIGKILL || sig == syscall.SIGTERM {
			d.jobs[m.Job].stop(sig)
		}
	case *wire.Credit:
		if j := d.jobs[m.Job]; j != nil {
			j.room += m.Cost
			j.print()
		}
	case *wire.Stdin:
		if d.jobs[m.Job] != nil {
			d.send(&wire.StdinTaken{Job: m.Job, Open: true})
		}
	case *wire.AskRanks:
		if j := d.jobs[m.Job]; j != nil {
			d.send(&wire.RankStates{Question: m.Question, Ranks: []api.RankInfo{{Rank: j.first, Node: d.host.Name, State: api.RankRunning}}})
		}
	}
}

func (d *daemon) start(l *wire.Launch) {
	w := d.world
	j := &job{Launch: l, Program: programOf(l.Spec), daemon: d, room: l.Window}
	j.first = l.Layout.Shares[l.Layout.On(d.vpid())].Runs[0].First
	if j.Missing {
		j.fail(wire.Fatal, api.Errorf(api.CodeCannotStart, "program not found").WithStatus(api.StatusNotFound))
		d.send(&wire.Done{Job: l.Job})
		return
	}
	d.jobs[l.Job] = j
	w.started[l.Namespace]++
	d.send(&wire.Started{Job: l.Job})
	if j.print(); j.Runs > 0 {
		w.after(j.Runs, func() {
			j.timeUp = true
			j.print()
		})
	}
}

// print prints as far as there is room, and ends the ranks once they are through.
func (j *job) print() {
	d := j.daemon
	if d.jobs[j.Job] != j {
		return
	}
	for ; j.printed < j.Lines && j.room > 0; j.printed++ {
		line := strconv.AppendInt(nil, int64(j.printed), 10)
		if j.Lines > 20 {
			line = append(line, make([]byte, lineCost)...)
		}
		o := &wire.Output{Job: j.Job, Output: api.Output{Job: j.Namespace, Rank: j.first, Node: d.host.Name, Stream: api.Stdout, Data: line}}
		j.room -= o.Cost()
		d.send(o)
	}
	if j.timeUp && j.printed == j.Lines {
		if j.first == 0 && j.Exit != 0 {
			j.fail(wire.Exited, api.Errorf(api.CodeRankFailed, "rank 0 exited").WithStatus(j.Exit))
		}
		j.end(true)
	}
}

func (j *job) fail(how wire.Failure, err *api.Error) {
	j.daemon.send(&wire.RankFailed{Job: j.Job, Rank: j.first, How: how, Err: err})
}

// stop ends the ranks: of a signal, or if that is 0 because they were told to.
func (j *job) stop(sig syscall.Signal) {
	if j == nil {
		return
	}
	if sig != 0 {
		j.fail(wire.Signalled, api.Errorf(api.CodeRankFailed, "rank %d was killed", j.first).WithStatus(api.StatusSignalBase+int(sig)))
	}
	j.end(false)
}

func (j *job) end(succeeded bool) {
	delete(j.daemon.jobs, j.Job)
	j.daemon.send(&wire.Done{Job: j.Job, Succeeded: succeeded})
}
