package runner

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/limits"
	"github.com/goprte/goprte/internal/node/life"
	"github.com/goprte/goprte/internal/proc"
)

// maxForkers bounds the threads that start one job's ranks. Forks contend in the
// kernel, so more do not help.
const maxForkers = 8

func (j *job) startAll() {
	if r, err := j.prepare(); err != nil {
		j.cannotStart(r, err)
	} else {
		j.forkAll()
	}
	close(j.started)

	j.mu.Lock()
	j.applyLocked(life.Launched{})
	early := j.early
	j.early = nil
	j.launched = true
	whole := j.life.MayStart()
	j.mu.Unlock()
	if whole && j.Spec.Hold != api.HoldNever {
		j.service.Started()
	}
	for _, s := range early {
		j.signal(s)
	}
}

func (j *job) forkAll() {
	var next atomic.Int64
	fork := func() {
		for i := next.Add(1); i <= int64(len(j.ranks)) && j.mayStart(); i = next.Add(1) {
			j.start(j.ranks[i-1])
		}
	}
	var others sync.WaitGroup
	for range min(len(j.ranks), 2*runtime.GOMAXPROCS(0), maxForkers) - 1 {
		others.Go(fork)
	}
	fork()
	others.Wait()
}

func (j *job) mayStart() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.life.MayStart()
}

// start starts one rank, or reports why not.
func (j *job) start(r *rank) {
	began := time.Now()
	var p plumbing
	err := p.open(j, r)
	var process *proc.Process
	if err == nil {
		process, err = j.fork(r, &p)
	}
	p.closeTheirs()
	if err != nil {
		p.closeOurs()
		j.cannotStart(r, err)
		return
	}

	j.service.ServePMI(r.number, p.take(pmiSocket))
	j.mu.Lock()
	defer j.mu.Unlock()
	if r.process == nil {
		r.started = began
	}
	r.process = process
	r.stdin = p.take(0)
	r.status = nil
	for _, stream := range []api.Stream{api.Stdout, api.Stderr} {
		if from := p.take(int(stream)); from != nil {
			j.pump(from, api.Output{Rank: r.number, Pid: process.Pid, Stream: stream})
		}
	}
	j.applyLocked(life.RankStarted{Rank: r.number})
}

func (j *job) fork(r *rank, p *plumbing) (*proc.Process, error) {
	program := j.programs[r.app]
	c := &proc.Command{
		Path: program.path, Args: program.args, Dir: program.dir, Env: j.rankEnv(program, r),
		Fds: p.theirs[:pmiSocket], Aside: p.theirs[pmiSocket],
		CPUs: j.node.Hardware.Binding(r.binding.CPUs), Family: j.family,
		Memory: memoryPolicy(j.Spec.Memory),
		Limits: limits.ToReach(j.Spec.Limits),
		Hold:   j.Spec.Hold == api.HoldAtExec && !j.Spec.Apps[r.app].Debugger,
		Exited: func(status proc.Status) { j.work.Put(rankWork{rank: r, status: status, at: time.Now()}) },
	}
	process, err := proc.Start(c)
	if errors.Is(err, syscall.ENOEXEC) && isText(program.path) {
		// A shell runs a script that does not name its interpreter, and so do we.
		c.Path = "/bin/sh"
		c.Args = slices.Concat([]string{"sh", program.path}, program.args[1:])
		return proc.Start(c)
	}
	return process, err
}

func isText(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, 128)
	n, _ := f.Read(head) // An empty file is an empty script.
	return !slices.Contains(head[:n], 0)
}

func (j *job) cannotStart(r *rank, err error) {
	j.apply(life.CannotStart{Rank: r.number, Err: startFailure(r.number, j.node.Node, err)})
}

// startFailure explains why a rank could not start, with the status that a shell would give.
func startFailure(rank int, node string, err error) *api.Error {
	status := api.StatusFailure
	cause := proc.Explain(err).Error()
	failure, isPath := errors.AsType[*os.PathError](err)
	switch {
	case !isPath || failure.Op != "find" && failure.Op != "start":
	case errors.Is(err, os.ErrNotExist) && failure.Op == "find":
		status = api.StatusNotFound
		cause = failure.Path + ": program not found; check the name and PATH, or send it with --preload-binary"
	case errors.Is(err, os.ErrNotExist):
		status = api.StatusNotFound
		cause = failure.Path + `: its interpreter or loader was not found; check its "#!" line, and for CRLF line ends`
	case errors.Is(err, os.ErrPermission):
		status = api.StatusNotExecutable
		cause = filepath.Clean(failure.Path) + ": not executable (permission denied); if it is a program, run chmod +x on it"
	case errors.Is(err, syscall.ENOEXEC):
		status = api.StatusNotExecutable
		cause = failure.Path + ": not executable on this machine; is it for another architecture?"
	}
	explained := api.Errorf(api.CodeCannotStart, "cannot start rank %d on %s: %s", rank, node, cause)
	return explained.WithStatus(status).WithNode(node)
}
