package runner

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/node/iof"
	"github.com/goprte/goprte/internal/node/life"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/transport/wire"
)

// claimFiles empties those of the job's output files that no other job of its run has
// written to. Only the controller knows which those are.
func (j *job) claimFiles() {
	if j.files == nil {
		return
	}
	for _, r := range j.ranks {
		j.cannotWrite(r.number, j.files.Prepare(r.number))
	}
	if !j.files.Reusable() {
		return
	}
	ranks := map[uint64]int{}
	claim := &wire.ClaimFiles{Job: j.Job}
	for _, r := range j.ranks {
		name := j.files.Claim(r.number)
		ranks[name] = r.number
		claim.Names = append(claim.Names, name)
	}
	claim.Names = slices.Compact(claim.Names)
	j.node.Send(claim)
	select {
	case fresh := <-j.claimed:
		for _, name := range fresh {
			j.files.Empty(ranks[name])
		}
	case <-j.processesOver:
	}
}

// pump passes on one stream of a rank, in a goroutine that flush ends. It needs the lock.
func (j *job) pump(from *os.File, origin api.Output) {
	options := &j.Spec.Output
	p := &iof.Pump{From: from, Raw: options.Raw, Room: j.window.Wait, Wrote: &j.wrote}
	p.Prompt = options.Prompt && (options.PromptOn == 0 || options.PromptOn == origin.Stream)
	p.Emit = func(data []byte, continued bool, recycle func()) {
		o := &wire.Output{Output: origin, Recycle: recycle}
		o.Data = data
		o.Continued = continued
		j.emit(o)
	}
	j.pumps = append(j.pumps, p)
	j.pumping.Go(p.Run)
}

// reportActivity tells the controller that the job is not silent, for as long as it has
// processes. Output may go to files alone, or wait for the end of its line or for a reader.
func (j *job) reportActivity() {
	period := time.NewTicker(wire.ActivityPeriod(j.Spec.StallTimeout))
	defer period.Stop()
	for {
		select {
		case <-period.C:
			if j.wrote.Swap(false) || j.window.Full() {
				j.node.Send(&wire.Active{Job: j.Job})
			}
		case <-j.processesOver:
			return
		}
	}
}

// emit passes on a piece of output.
func (j *job) emit(o *wire.Output) {
	if j.discarding.Load() {
		return
	}
	defer j.passed.Add(int64(len(o.Data)))
	o.Job = j.Job
	o.Output.Job = j.Namespace
	o.Node = j.node.Node
	if j.files != nil {
		j.cannotWrite(o.Rank, j.files.Write(&o.Output))
	}
	if j.files != nil && j.Spec.Output.NoCopy {
		wire.Recycle(o)
		return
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
		const text = "cannot write the output of rank %d on %s: %v"
		j.apply(life.CannotWrite{Rank: rank, Err: api.Errorf(api.CodeFailed, text, rank, j.node.Node, proc.Explain(err))})
	}
}

// flush passes on what the ranks' pipes still hold. It may overdraw the window by as
// much again, so that most jobs end without waiting for a slow reader.
func (j *job) flush() {
	j.mu.Lock()
	pumps := j.pumps
	j.mu.Unlock()
	j.window.Add(j.Window)
	for _, p := range pumps {
		p.Finish()
	}
	j.pumping.Wait()
	if j.files != nil {
		j.cannotWrite(j.ranks[0].number, j.files.Close())
	}
}

// discard drops the rest of the output, and says what it was waiting for.
func (j *job) discard(stalled bool) {
	j.discarding.Store(true)
	j.window.Open()
	switch {
	case j.files != nil && j.files.InUse() != "":
		j.warn(fmt.Sprintf("gave up on writing %s on %s, where the file system may have hung", j.files.InUse(), j.node.Node))
	case stalled:
		j.warn(fmt.Sprintf("dropped the last output of the ranks on %s, which was not being read", j.node.Node))
	default:
		j.warn(fmt.Sprintf("gave up on removing the job's files on %s, where a file system may have hung", j.node.Node))
	}
}
