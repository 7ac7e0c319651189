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

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/output"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/wire"
)

// maxForkers bounds the threads that start one job's ranks. Forks contend in the
// kernel, so more do not help.
const maxForkers = 8

// startAll starts the ranks, and returns how many it did.
func (j *job) startAll() int {
	var next, live atomic.Int64
	if r, err := j.prepare(); err != nil {
		j.cannotStart(r, err)
	} else {
		fork := func() {
			for i := next.Add(1); i <= int64(len(j.ranks)) && j.start(j.ranks[i-1]); i = next.Add(1) {
				live.Add(1)
			}
		}
		var others sync.WaitGroup
		for range min(len(j.ranks), 2*runtime.GOMAXPROCS(0), maxForkers) - 1 {
			others.Go(fork)
		}
		fork()
		others.Wait()
	}
	if int(live.Load()) == len(j.ranks) {
		j.node.Send(&wire.Started{Job: j.Job})
	}
	close(j.started)

	j.mu.Lock()
	early := j.early
	j.early, j.launched = nil, true
	j.mu.Unlock()
	for _, s := range early {
		j.signal(s)
	}
	return int(live.Load())
}

// start starts one rank, or reports why not.
func (j *job) start(r *rank) bool {
	j.mu.Lock()
	halted := j.halted
	j.mu.Unlock()
	if halted {
		return false
	}
	var p plumbing
	err := p.open(j, r)
	var process *proc.Process
	if err == nil {
		process, err = j.fork(r, &p)
	}
	if p.closeTheirs(); err != nil {
		p.closeOurs()
		j.cannotStart(r, err)
		return false
	}

	j.exchange.ServePMI(r.number, p.take(pmiFd))
	j.mu.Lock()
	defer j.mu.Unlock()
	r.process, r.stdin, r.status = process, p.take(0), nil
	for _, stream := range []api.Stream{api.Stdout, api.Stderr} {
		if from := p.take(int(stream)); from != nil {
			j.pump(from, api.Output{Rank: r.number, Pid: process.Pid, Stream: stream})
		}
	}
	if j.halted && j.stopping {
		process.Signal(syscall.SIGKILL)
	} else if j.stopping {
		r.terminate()
	}
	return true
}

// pump needs the lock.
func (j *job) pump(from *os.File, origin api.Output) {
	p := &output.Pump{From: from, Prompt: j.Spec.Output.Prompt, Raw: j.Spec.Output.Raw, Room: j.window.Wait}
	p.Emit = func(data []byte, continued bool, recycle func()) {
		o := &wire.Output{Output: origin, Recycle: recycle}
		o.Data, o.Continued = data, continued
		j.emit(o)
	}
	j.pumps = append(j.pumps, p)
	j.pumping.Go(p.Run)
}

func (j *job) fork(r *rank, p *plumbing) (*proc.Process, error) {
	program := j.programs[r.app]
	c := &proc.Command{
		Path: program.path, Args: program.args, Dir: program.dir, Env: j.rankEnv(program, r),
		Fds: p.theirs[:], CPUs: j.node.Hardware.Binding(r.seat.CPUs), Family: j.family,
		Hold:   j.Spec.Hold == api.HoldAtExec,
		Exited: func(status proc.Status) { j.exits.Put(exit{r, status}) },
	}
	process, err := proc.Start(c)
	if errors.Is(err, syscall.ENOEXEC) && isText(program.path) {
		// A shell runs a script that does not name its interpreter, and so do we.
		c.Path, c.Args = "/bin/sh", slices.Concat([]string{"sh", program.path}, program.args[1:])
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

// cannotStart fails the job, with the status that a shell would give.
func (j *job) cannotStart(r *rank, err error) {
	status, cause := api.StatusFailure, proc.Explain(err).Error()
	if failure, ok := errors.AsType[*os.PathError](err); ok && (failure.Op == "find" || failure.Op == "start") {
		switch {
		case errors.Is(err, os.ErrNotExist) && failure.Op == "find":
			status, cause = api.StatusNotFound, failure.Path+": program not found; check the name and PATH, or send it with --preload-binary"
		case errors.Is(err, os.ErrNotExist):
			status, cause = api.StatusNotFound, failure.Path+`: its interpreter or loader was not found; check its "#!" line, and for CRLF line ends`
		case errors.Is(err, os.ErrPermission):
			status, cause = api.StatusNotExecutable, filepath.Clean(failure.Path)+": not executable (permission denied); if it is a program, run chmod +x on it"
		case errors.Is(err, syscall.ENOEXEC):
			status, cause = api.StatusNotExecutable, failure.Path+": not executable on this machine; is it for another architecture?"
		}
	}
	j.mu.Lock()
	j.halted = true
	j.mu.Unlock()
	j.fail(r.number, wire.Fatal, api.Errorf(api.CodeCannotStart, "cannot start rank %d on %s: %s", r.number, j.node.Node, cause).WithStatus(status))
}

// pmiFd is the descriptor on which a rank finds its PMI socket.
const pmiFd = 3

// plumbing is a rank's first descriptors, and our ends of them.
type plumbing struct {
	theirs [pmiFd + 1]uintptr
	// pairs has our end and theirs of each that was made for this rank.
	pairs [pmiFd + 1]*[2]int
}

func (p *plumbing) open(j *job, r *rank) error {
	null, err := proc.Null()
	if err != nil {
		return err
	}
	stdout := outPipe
	if j.Spec.Output.PTY {
		stdout = terminal
	}
	makers := [...]func() (ours, theirs int, err error){nil, stdout, outPipe, socket}
	if j.Spec.Stdin == api.StdinAll || j.Spec.Stdin == api.StdinOne && j.Spec.StdinRank == r.number {
		if r.restarts == 0 { // Its input has ended, or is half read.
			makers[0] = inPipe
		}
	}
	if j.Spec.Output.Merge {
		makers[2] = nil
	}
	for fd, maker := range makers {
		if p.theirs[fd] = null; maker == nil {
			continue
		}
		ours, theirs, err := maker()
		if err != nil {
			return err
		}
		p.pairs[fd], p.theirs[fd] = &[2]int{ours, theirs}, uintptr(theirs)
		// Only our end: the rank's must block.
		if _, err := unix.FcntlInt(uintptr(ours), unix.F_SETFL, unix.O_NONBLOCK); err != nil {
			return err
		}
	}
	if j.Spec.Output.Merge {
		p.theirs[2] = p.theirs[1]
	}
	return nil
}

func (p *plumbing) closeOurs()   { p.close(0) }
func (p *plumbing) closeTheirs() { p.close(1) }

func (p *plumbing) close(end int) {
	for _, pair := range p.pairs {
		if pair != nil {
			_ = unix.Close(pair[end]) // Nothing was written through it.
		}
	}
}

// take returns our end of one of the rank's descriptors, or nil.
func (p *plumbing) take(fd int) *os.File {
	if p.pairs[fd] == nil {
		return nil
	}
	return os.NewFile(uintptr(p.pairs[fd][0]), "rank")
}

func outPipe() (ours, theirs int, err error) {
	var pipe [2]int
	err = syscall.Pipe2(pipe[:], syscall.O_CLOEXEC)
	return pipe[0], pipe[1], err
}

func inPipe() (ours, theirs int, err error) {
	theirs, ours, err = outPipe()
	return ours, theirs, err
}

func socket() (ours, theirs int, err error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	return pair[0], pair[1], err
}

// terminal makes a pseudo-terminal that leaves what is written to it unchanged.
// Where the system has none to give, a pipe does.
func terminal() (ours, theirs int, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	if ours, err = unix.Open("/dev/ptmx", flags, 0); err != nil {
		return outPipe()
	}
	modes, err := unix.IoctlGetTermios(ours, unix.TCGETS)
	if err == nil {
		modes.Oflag &^= unix.OPOST
		err = errors.Join(unix.IoctlSetTermios(ours, unix.TCSETS, modes), unix.IoctlSetPointerInt(ours, unix.TIOCSPTLCK, 0))
	}
	if err == nil {
		if peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(ours), unix.TIOCGPTPEER, flags); errno == 0 {
			return ours, int(peer), nil
		}
	}
	_ = unix.Close(ours) // Nothing was written through it.
	return outPipe()
}
