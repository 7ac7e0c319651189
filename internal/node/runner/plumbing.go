package runner

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/proc"
)

// pmiSocket is the place of the PMI socket in a plumbing, after the standard
// descriptors. The rank has it as proc.AsideFd.
const pmiSocket = 3

// plumbing is a rank's first descriptors, and our ends of them.
type plumbing struct {
	theirs [pmiSocket + 1]uintptr
	// pairs has our end and theirs of each that was made for this rank.
	pairs [pmiSocket + 1]*[2]int
}

func (p *plumbing) open(j *job, r *rank) error {
	null, err := proc.Null()
	if err != nil {
		return err
	}
	stdout := outPipe
	if j.programs[r.app].terminal {
		stdout = terminal
	}
	makers := [...]func() (ours, theirs int, err error){nil, stdout, outPipe, socket}
	reads := j.Spec.Stdin == api.StdinAll || j.Spec.Stdin == api.StdinOne && j.Spec.StdinRank == r.number
	if reads && r.process == nil { // The input of one that is restarted has ended, or is half read.
		makers[0] = inPipe
	}
	if j.Spec.Output.Merge {
		makers[2] = nil
	}
	for fd, maker := range makers {
		p.theirs[fd] = null
		if maker == nil {
			continue
		}
		ours, theirs, err := maker()
		if err != nil {
			return err
		}
		p.pairs[fd] = &[2]int{ours, theirs}
		p.theirs[fd] = uintptr(theirs)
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
