// Package stacks finds out where a job's ranks on this node are in their programs.
//
// A thread that sleeps is read where it lies, since waking it may cut its system call
// short. One that runs is paused. All are paused together and before anything else is
// done, so that the daemon has the CPUs which they were spinning on.
package stacks

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/node/unwind"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A Rank is one that has a process.
type Rank struct {
	Position, Pid int
	// Search is its PATH.
	Search string
	// Unwrapped says that Pid is the program itself, whatever children it has.
	Unwrapped bool
}

// A Sampler serves one job, and keeps what it has read of that job's programs and
// libraries until it is closed. The zero Sampler is ready to use.
type Sampler struct {
	// turn is held for each sample, as a thread can have only one tracer.
	turn  sync.Mutex
	cache unwind.Cache
}

// Close lets go of the job's files.
func (s *Sampler) Close() { s.cache.Close() }

// A target is a thread to look at.
type target struct {
	proc.Thread
	rank Rank
	// found is set once it is known to be the program's, and no wrapper's.
	found bool
	tries int
}

// mostTries is how often a thread is looked at before part of its stack will do.
const mostTries = 3

// A trace is what was seen of a target.
type trace struct {
	target
	// sites has the innermost first. whole says that the last is the outermost.
	sites []unwind.Site
	whole bool
	note  string
}

// A sample is one look at all the ranks.
type sample struct {
	family  *proc.Family
	images  *unwind.Images
	options api.StackOptions
	// pauses are those of the rounds so far.
	pauses []*proc.Pause
}

// namingPause is how long threads stay paused while their frames are named. Where ranks far
// outnumber CPUs, that would otherwise take seconds.
const namingPause = 200 * time.Millisecond

// Sample calls answer with a class for each of the ranks' threads that the options ask for.
// It does so within wire.SampleLimit, even if a file system has hung.
func (s *Sampler) Sample(family *proc.Family, ranks []Rank, options api.StackOptions, answer func([]wire.StackClass)) {
	ctx, cancel := context.WithTimeout(context.Background(), wire.SampleLimit)
	defer cancel()
	s.turn.Lock()
	defer s.turn.Unlock()
	this := &sample{family: family, images: s.cache.Look(), options: options}
	var pending []target
	for _, r := range ranks {
		pending = append(pending, target{Thread: proc.Thread{Pid: r.Pid, Tid: r.Pid}, rank: r})
	}
	var traces []trace
	for len(pending) > 0 {
		round := this.round(ctx, pending)
		traces = append(traces, round.traces...)
		pending = round.next
	}
	defer this.resume()
	defer time.AfterFunc(namingPause, this.resume).Stop()
	answer(this.classes(ctx, traces))
}

func (s *sample) resume() {
	for _, pause := range s.pauses {
		pause.Resume()
	}
}

// An outcome is the traces that a look gave, and the targets that it left for the next.
type outcome struct {
	traces []trace
	next   []target
}

// round looks at each target once, and leaves paused those that it can.
func (s *sample) round(ctx context.Context, targets []target) (all outcome) {
	requests := make([]proc.PauseRequest, len(targets))
	for i, t := range targets {
		requests[i] = proc.PauseRequest{Thread: t.Thread, Wake: t.tries > 0}
	}
	pause := proc.PauseThreads(requests)
	outcomes := inParallel(ctx, len(targets), func(i int) outcome { return s.look(targets[i], pause.Stops[i], pause) })
	s.pauses = append(s.pauses, pause)
	late := slices.ContainsFunc(pause.Stops, func(s proc.Stop) bool { return errors.Is(s.Err, proc.ErrNoStop) })
	if late || !pause.Held() { // The next round must be able to attach.
		pause.Resume()
	}
	for i, o := range outcomes {
		if o == nil {
			all.traces = append(all.traces, trace{target: targets[i], note: explain(targets[i].Thread, errSlow)})
			continue
		}
		all.traces = append(all.traces, o.traces...)
		all.next = append(all.next, o.next...)
	}
	return all
}

func (s *sample) look(t target, stop proc.Stop, pause *proc.Pause) (o outcome) {
	process, err := s.images.Process(t.Pid)
	if !t.found {
		t.found = true
		program := s.program(t.rank, process)
		for _, thread := range s.threads(program) {
			if thread != t.Thread {
				o.next = append(o.next, target{Thread: thread, rank: t.rank, found: true})
			}
		}
		if program != t.Pid {
			return o
		}
	}
	seen := trace{target: t}
	switch {
	case err != nil:
	case errors.Is(stop.Err, proc.ErrAsleep), errors.Is(stop.Err, proc.ErrNoStop):
		err = seen.walkAsleep(process, t.Sleep)
	case errors.Is(stop.Err, proc.ErrTransfer):
		err = seen.walkAsleep(process, t.NextSleep)
	case stop.Err != nil:
		err = stop.Err
	default:
		seen.sites, seen.whole = process.Walk(unwind.All(stop.PC, stop.General))
		if !pause.Held() {
			err = errMoved
		}
	}
	t.tries++
	if t.tries < mostTries && (err != nil || !seen.whole && stop.Err != nil) {
		o.next = append(o.next, t)
		return o
	}
	if errors.Is(err, errMoved) {
		seen.sites = nil
	}
	seen.note = explain(t.Thread, err)
	if len(seen.sites) > 0 || t.Tid == t.Pid || seen.note != wire.NoteEnded { // Other threads come and go.
		o.traces = []trace{seen}
	}
	return o
}

func (s *sample) threads(pid int) []proc.Thread {
	if s.options.AllThreads {
		if all := proc.Threads(pid); len(all) > 0 {
			return all
		}
	}
	return []proc.Thread{{Pid: pid, Tid: pid}}
}

// walkAsleep reads the stack of a thread that is not paused, and fails unless it lay still.
func (t *trace) walkAsleep(process *unwind.Process, sleep func() (proc.Sleep, error)) error {
	before, err := sleep()
	if err != nil {
		return errMoved
	}
	t.sites, t.whole = process.Walk(unwind.Some(before.PC, before.SP))
	if after, err := sleep(); err != nil || after != before {
		return errMoved
	}
	return nil
}
